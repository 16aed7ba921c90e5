//! Files that are replaced or made keep what their users gave them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use atomese::storage::{Database, OpenError, Storage};
use atomese::types::*;

use crate::suite::space_of;
use crate::{ATOMESE, Process, assert_fails, atomese, outcome, run};

const NOBODY: u32 = 65534;
const SETUP: &str = r#"(use-modules (opencog) (opencog persist) (opencog persist-file) (opencog interchange))
    (define atom (cog-set-value! (Concept "a") (Predicate "k") (FloatValue 1)))"#;
/// Each writes the file `f.csv`.
const WRITERS: [&str; 4] = [
    r#"(save-file "f.csv")"#,
    r#"(export-columns "f.csv" (list atom) (Predicate "k"))"#,
    r#"(cog-open (FileStorage "f.csv")) (store-atomspace)"#,
    r#"(cog-open (RedbStorage "f.csv")) (store-atomspace)"#,
];

#[test]
fn a_file_keeps_its_mode_its_owner_and_its_link() {
    for writer in WRITERS {
        for exists in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("disk/target");
            fs::create_dir(folder.path().join("disk")).unwrap();
            symlink("disk/target", folder.path().join("f.csv")).unwrap();
            let about = || {
                target
                    .metadata()
                    .map(|about| (about.mode(), about.uid(), about.gid()))
                    .ok()
            };
            if exists {
                fs::write(&target, "").unwrap();
                fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
                let _only_root_can = chown(&target, Some(NOBODY), Some(NOBODY));
            }
            let before = about();
            run(folder.path(), &format!("{SETUP} {writer}")).unwrap();
            assert!(
                target.metadata().unwrap().len() > 0 && folder.path().join("f.csv").is_symlink(),
                "{writer}"
            );
            assert!(before.is_none() || about() == before, "{writer}");
            assert_eq!(
                fs::read_dir(folder.path().join("disk")).unwrap().count(),
                1,
                "{writer}"
            );
        }
    }
}

#[test]
fn a_protected_file_stays() {
    let folder = tempfile::tempdir().unwrap();
    let [file, program] = ["f.csv", "atomese"].map(|name| folder.path().join(name));
    // Another user may not be able to reach the build folder.
    assert!(
        Command::new("cp")
            .arg(ATOMESE)
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    fs::write(&file, "; precious\n").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    for writer in WRITERS {
        let mut command = Command::new(&program);
        command
            .current_dir(&folder)
            .args(["-c", &format!("{SETUP} {writer}")]);
        if file.metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        assert_fails(outcome(command), "Permission denied");
        assert_eq!(fs::read_to_string(&file).unwrap(), "; precious\n");
    }
}

#[test]
fn a_killed_writer_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(do ((n 0 (+ n 1))) ((= n 20000)) (Item (number->string n)))
        (save-file "dump") (display "ready\n" (current-error-port)) (force-output (current-error-port))
        (while #t (save-file "dump"))"#;
    let (process, _) = Process::start(atomese(folder.path(), &[], code));
    let descriptors = format!("/proc/{}/fd", process.0.id());
    let is_draft = |link: fs::DirEntry| {
        link.path().read_link().is_ok_and(|file| {
            file.starts_with(&folder)
                && file != folder.path()
                && !file.ends_with("dump")
                && link.path().metadata().is_ok_and(|about| about.len() == 0)
        })
    };
    while !fs::read_dir(&descriptors).unwrap().flatten().any(is_draft) {}
    drop(process);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_second_writer_of_a_text_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let first = Storage::open(&format!("file://{}/f.csv", folder.path().display())).unwrap();
    first.store_space(&space_of(r#"(Item "first")"#)).unwrap();
    for writer in [
        WRITERS[0],
        WRITERS[1],
        WRITERS[2],
        r#"(cog-open (FileStorage "f.csv")) (store-atom atom)"#,
    ] {
        assert_fails(
            run(folder.path(), &format!("{SETUP} {writer}")),
            "is writing it",
        );
    }
    let read =
        r#"(cog-open (FileStorage "f.csv")) (load-atomspace) (display (cog-count-atoms 'Item))"#;
    assert_eq!(run(folder.path(), read).unwrap(), "1");
    first.close().unwrap();
    run(folder.path(), &format!("{SETUP} {}", WRITERS[2])).unwrap();
}

#[test]
fn a_caller_can_tell_why_a_database_does_not_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    assert!(matches!(
        Database::open_existing(&path),
        Err(OpenError::Missing { .. })
    ));
    assert!(matches!(
        Database::open_read_only(&path),
        Err(OpenError::Missing { .. })
    ));
    assert!(matches!(
        Database::open(path.join("db")),
        Err(OpenError::Io { .. })
    ));

    // Both begin without a file, so the second has not seen what the first commits.
    let [first, second] = [(); 2].map(|()| Database::open(&path).unwrap());
    assert!(!path.exists());
    first.space().node(ItemNode, "first").unwrap();
    second.space().node(ItemNode, "second").unwrap();
    first.commit().unwrap();
    assert!(matches!(
        Database::open(&path),
        Err(OpenError::Locked { .. })
    ));
    drop(first);
    assert_fails(second.close(), "another program has made the database");

    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..8192]).unwrap();
    assert!(matches!(
        Database::open(&path),
        Err(OpenError::Damaged { .. })
    ));
    fs::write(&path, "(Item \"text\")").unwrap();
    assert!(matches!(
        Database::open(&path),
        Err(OpenError::Foreign { .. })
    ));
}
