//! Scripts that were written for OpenCog's `RocksStorageNode`.

use std::fs;

use atomese::storage::Storage;

use crate::{assert_fails, atomese, outcome, run};

fn opening(path: &str) -> String {
    format!(
        r#"(use-modules (opencog persist-rocks)) (cog-open (RocksStorageNode "rocks://{path}"))"#
    )
}

#[test]
fn a_new_or_empty_folder_gets_a_database() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("empty")).unwrap();
    for name in ["new@home.rdb", "empty"] {
        let open = opening(name);
        run(
            folder.path(),
            &format!(r#"{open} (store-atom (Item "rice"))"#),
        )
        .unwrap();
        let count = "(display (cog-count-atoms 'Item))";
        let loaded = run(folder.path(), &format!("{open} (load-atomspace) {count}"));
        assert_eq!(loaded.unwrap(), "1");
        let file = format!("{name}/atoms.redb");
        let kept = outcome(atomese(folder.path(), &["--db", &file], count));
        assert_eq!(kept.unwrap(), "1");
    }

    let absent = folder.path().join("absent");
    let url = format!("rocks://{}", absent.display());
    assert_fails(Storage::open_read_only(&url), "no such database");
    assert!(!absent.exists());
}

#[test]
fn a_folder_of_rocksdb_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let real = folder.path().join("real");
    fs::create_dir(&real).unwrap();
    fs::write(real.join("CURRENT"), "MANIFEST-000005\n").unwrap();
    let cause = "this is a RocksDB database";
    assert_fails(run(folder.path(), &opening("real")), cause);
    assert_fails(
        outcome(atomese(folder.path(), &["--db", "real"], "")),
        cause,
    );
    assert_eq!(fs::read_dir(&real).unwrap().count(), 1);
}
