//! How much disk a database takes.

use std::path::Path;

use atomese::storage::Database;
use atomese::types::*;
use atomese::{Atom, Value};

fn embed(path: &Path, key: &str, width: usize, rows: impl Iterator<Item = usize>) {
    let database = Database::open(path).unwrap();
    let key = Atom::node(PredicateNode, key).unwrap();
    for row in rows {
        let atom = Atom::node(ItemNode, &row.to_string()).unwrap();
        database
            .space()
            .set_value(&atom, &key, Value::from(vec![row as f32; width]))
            .unwrap();
    }
    database.close().unwrap();
}

#[test]
fn embeddings_take_little_more_than_their_bytes() {
    const BYTES: usize = 12 << 20;
    for width in [128, 300, 512, 1024, 1536, 20_000] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let rows = BYTES / 4 / width;
        let assert_holds = |bytes: usize, when: &str| {
            let ratio = path.metadata().unwrap().len() as f64 / bytes as f64;
            assert!(ratio < 1.2, "{width} wide, {when}: {ratio}");
        };
        embed(&path, "first", width, 0..rows);
        assert_holds(BYTES, "new");
        embed(&path, "first", width, 0..rows);
        assert_holds(BYTES, "written again");
        embed(&path, "second", width, 0..rows);
        assert_holds(2 * BYTES, "with a second key");
    }
}

#[test]
fn deletions_give_space_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    embed(&path, "key", 1024, 0..2000);
    let full = path.metadata().unwrap().len();
    let database = Database::open(&path).unwrap();
    for atom in database
        .space()
        .atoms_of_type(ItemNode)
        .filter(|atom| !atom.name().ends_with("00"))
    {
        database.space().extract(&atom).unwrap();
    }
    database.close().unwrap();
    assert!(path.metadata().unwrap().len() < full / 10);
    assert_eq!(Database::open(&path).unwrap().space().count(ItemNode), 19);
}
