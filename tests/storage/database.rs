//! The embedded database: its format, and the files that it refuses.

use std::fs;
use std::path::Path;

use atomese::storage::Storage;
use atomese::types::*;
use atomese::{Atom, AtomSpace};
use fastrand::Rng;

use crate::spaces::{assert_same, fill};
use crate::suite::{SINGLE_ATOMS, WHOLE_SPACES, check_all, loaded, saved, space_of};
use crate::{assert_fails, run};

fn url(path: &Path) -> String {
    format!("redb://{}", path.display())
}

#[test]
fn the_database_passes_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    check_all(&[WHOLE_SPACES, SINGLE_ATOMS], |name| {
        url(&folder.path().join(name))
    });
}

/// `format-1.redb.gz` holds `format-1.scm` and one frame. It must never be made again.
#[test]
fn a_file_of_format_1_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.redb");
    let mut packed = flate2::read::GzDecoder::new(&include_bytes!("samples/format-1.redb.gz")[..]);
    std::io::copy(&mut packed, &mut fs::File::create(&path).unwrap()).unwrap();
    assert_holds_format_1(&url(&path));
}

pub fn assert_holds_format_1(url: &str) {
    let (storage, expected) = (
        Storage::open(url).unwrap(),
        space_of(include_str!("samples/format-1.scm")),
    );
    // Each atom is found by its content, and by its members.
    let (space, holders) = (AtomSpace::new(), AtomSpace::new());
    for atom in expected.atoms() {
        let bare = atomese::read_atom(&format!("{atom:?}")).unwrap();
        storage.fetch_atom(&space, &bare).unwrap();
        storage.fetch_incoming(&holders, &bare, None).unwrap();
    }
    assert_same(&space, &expected);
    assert_eq!(holders.len(), expected.len());
    let top = storage.load_frames(&AtomSpace::new()).unwrap().remove(0);
    storage.load_space(&top).unwrap();
    assert_same(&top.parents()[0], &expected);
    assert_eq!(
        ["in the frame", "hidden"].map(|name| top.find_node(ItemNode, name).is_some()),
        [true, false]
    );
    // Only their hashes lead to the links that nothing holds.
    let empty = AtomSpace::new();
    for link in expected.atoms().filter(|it| it.is_a(Link)) {
        storage.delete_recursive(&empty, &link).unwrap();
    }
    storage.load_space(&empty).unwrap();
    assert_eq!(
        (
            empty.count(LambdaLink),
            empty.count(SetLink),
            empty.count(EdgeLink)
        ),
        (0, 0, 0)
    );
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let refused = |name: &str, cause| {
        let (path, before) = (
            folder.path().join(name),
            fs::read(folder.path().join(name)).unwrap(),
        );
        assert_fails(Storage::open(&url(&path)), cause);
        assert!(fs::read(&path).unwrap() == before);
    };
    for (name, table) in [("newer", "atomese"), ("foreign", "settings")] {
        let database = redb::Database::create(folder.path().join(name)).unwrap();
        let writing = database.begin_write().unwrap();
        writing
            .open_table(redb::TableDefinition::<&str, u64>::new(table))
            .unwrap()
            .insert("format", 2)
            .unwrap();
        writing.commit().unwrap();
    }
    refused("newer", "has format 2, which this release does not read");
    refused("foreign", "not an Atomese database");
    fs::write(folder.path().join("text"), "(Concept \"a\")\n".repeat(9)).unwrap();
    refused("text", "text: this is not an Atomese database");
    saved(&url(&folder.path().join("whole")), &space_of("(List)"));
    fs::write(
        folder.path().join("half"),
        &fs::read(folder.path().join("whole")).unwrap()[..8192],
    )
    .unwrap();
    refused("half", "cut off");
    assert_fails(
        Storage::open(&url(folder.path())),
        "not an Atomese database",
    );
    assert_fails(
        Storage::open(&url(&folder.path().join("no/folder"))),
        "No such file",
    );
    assert_fails(Storage::open("postgres://x"), "starts with file://");
    assert_fails(
        run(folder.path(), r#"(cog-open (FileStorage "redb://x"))"#),
        "is for a RedbStorageNode",
    );
}

#[test]
fn a_changed_byte_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    saved(&url(&path), &space_of("(Item \"needle\")"));
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(6).position(|it| it == b"needle").unwrap();
    bytes[at] = b'N';
    fs::write(&path, bytes).unwrap();
    assert_fails(
        Storage::open(&url(&path)).and_then(|storage| storage.load_space(&AtomSpace::new())),
        "damaged",
    );
}

#[test]
fn a_writer_is_alone_and_readers_share() {
    let folder = tempfile::tempdir().unwrap();
    let url = url(&folder.path().join("db"));
    assert_fails(Storage::open_read_only(&url), "no such database");
    let writer = Storage::open(&url).unwrap();
    assert_fails(Storage::open(&url), "open elsewhere");
    assert_fails(
        run(folder.path(), r#"(cog-open (RedbStorage "redb://db"))"#),
        "open elsewhere",
    );
    writer.store_space(&space_of("(List)")).unwrap();
    drop(writer);
    let reader = Storage::open_read_only(&url).unwrap();
    let read = r#"(cog-open (RedbStorage "redb://db") #:read-only #t) (load-atomspace) (display (cog-count-atoms 'List))"#;
    assert_eq!(run(folder.path(), read).unwrap(), "1");
    assert_fails(reader.erase(), "reading only");
}

#[test]
fn atoms_with_one_hash_stay_apart() {
    let (folder, mut seen) = (
        tempfile::tempdir().unwrap(),
        std::collections::HashMap::new(),
    );
    let mut nodes = (0..).map(|number: u32| Atom::node(ItemNode, &number.to_string()).unwrap());
    let pair = nodes
        .find_map(|node| Some([seen.insert(node.content_hash(), node.clone())?, node]))
        .unwrap();
    let (storage, space) = (
        Storage::open(&url(&folder.path().join("db"))).unwrap(),
        AtomSpace::new(),
    );
    for (node, amount) in pair.iter().zip([1.0, 2.0]) {
        storage
            .increment(node, node, &[amount])
            .and_then(|()| storage.barrier())
            .unwrap();
    }
    let values = pair.map(|node| {
        Vec::from_iter(
            storage
                .fetch_atom(&space, &node)
                .unwrap()
                .values()
                .map(|it| it.1),
        )
    });
    assert_eq!(values, [[[1.0].into()], [[2.0].into()]]);
}

#[test]
fn random_writes_and_deletions_match_memory() {
    let (folder, space, mut rng) = (
        tempfile::tempdir().unwrap(),
        AtomSpace::new(),
        Rng::with_seed(9),
    );
    let url = url(&folder.path().join("db"));
    let (storage, key) = (
        Storage::open(&url).unwrap(),
        Atom::node(ItemNode, "key").unwrap(),
    );
    fill(&space, &mut rng, 2000);
    space.atoms().for_each(|atom| {
        atom.values()
            .for_each(|(key, _)| _ = space.remove_value(&atom, &key))
    });
    storage.store_space(&space).unwrap();
    let mut atoms = Vec::from_iter(space.atoms());
    for _ in 0..600 {
        let [one, other] = [(); 2].map(|()| {
            space
                .add(&atoms[rng.usize(atoms.len() / 2..atoms.len())])
                .unwrap()
        });
        [&one, &other]
            .iter()
            .for_each(|atom| storage.store_atom(atom).unwrap());
        match rng.u8(..3) {
            0 => storage.delete_recursive(&space, &one).unwrap(),
            1 => storage
                .store_atom(
                    &space
                        .set_value(&one, &key, vec![1.5; rng.usize(..900)])
                        .unwrap(),
                )
                .unwrap(),
            _ => atoms.push(
                space
                    .link(ListLink, &[one, other])
                    .inspect(|it| storage.store_atom(it).unwrap())
                    .unwrap(),
            ),
        }
    }
    storage.close().unwrap();
    assert_same(&loaded(&url), &space);
}

#[test]
fn a_query_fetches_only_what_it_could_match_and_keeps_values_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let text = r#"(Member (Item "cat") (Item "pet") (alist (cons (Item "k") (FloatValue 1)))) (Member (Item "dog") (Item "pet")) (Member (Item "oak") (Item "tree"))"#;
    saved(&url(&folder.path().join("db")), &space_of(text));
    let code = r#"(cog-open (RedbStorage "db"))
        (define cat (cog-set-value! (Member (Item "cat") (Item "pet")) (Item "k") (FloatValue 2))) (Member (Item "rat") (Item "pet"))
        (define query (fetch-query (Meet (Present (Member (Variable "$x") (Item "pet")))) (Item "found")))
        (write (list (cog-arity (cog-value query (Item "found"))) (cog-node 'Item "oak") (cog-value-ref cat (Item "k") 0)))"#;
    assert_eq!(run(folder.path(), code).unwrap(), "(3 #f 2.0)");
}

#[test]
fn several_roots_stay_apart() {
    let folder = tempfile::tempdir().unwrap();
    let roots = ["left", "right"].map(|name| AtomSpace::with_parents(Some(name), &[]).unwrap());
    let (top, storage) = (
        AtomSpace::with_parents(None, &roots).unwrap(),
        Storage::open(&url(&folder.path().join("db"))).unwrap(),
    );
    let atoms = roots
        .each_ref()
        .map(|root| root.node(ItemNode, root.name()).unwrap());
    storage.store_atom(&atoms[1]).unwrap();
    storage.store_space(&top).unwrap();
    let again = storage.load_frames(&AtomSpace::new()).unwrap().remove(0);
    storage.load_space(&again).unwrap();
    again
        .parents()
        .iter()
        .zip(&roots)
        .for_each(|(loaded, root)| assert_same(loaded, root));
}

#[test]
fn a_nameless_root_that_was_stored_as_the_base_cannot_become_another() {
    let folder = tempfile::tempdir().unwrap();
    let roots = [AtomSpace::new(), AtomSpace::new()];
    let storage = Storage::open(&url(&folder.path().join("db"))).unwrap();
    storage
        .store_atom(&roots[1].node(ItemNode, "a").unwrap())
        .unwrap();
    let top = AtomSpace::with_parents(None, &roots).unwrap();
    assert_fails(storage.store_frames(&top), "call store-frames first");
}

#[test]
fn a_block_with_a_sound_checksum_and_absurd_keys_is_noticed() {
    let greatest = [[0xff; 9].as_slice(), &[1]].concat();
    let falling = [&greatest[..], &[0, 0], &[2, 0, 0]].concat();
    for (table, block) in [
        ("hashes +", falling),
        ("count +", [&[0], &greatest[..], &[0]].concat()),
    ] {
        let (folder, mut sum) = (tempfile::tempdir().unwrap(), flate2::Crc::new());
        let path = folder.path().join("db");
        saved(&url(&path), &space_of("(List)"));
        sum.update(&block);
        let database = redb::Database::open(&path).unwrap();
        let writing = database.begin_write().unwrap();
        let mut blocks = writing
            .open_table(redb::TableDefinition::<u128, &[u8]>::new(table))
            .unwrap();
        blocks.retain(|_, _| false).unwrap();
        blocks
            .insert(
                u128::MAX - 1,
                &*[&block[..], &sum.sum().to_le_bytes()].concat(),
            )
            .unwrap();
        drop(blocks);
        writing.commit().unwrap();
        drop(database);
        let stored = Storage::open(&url(&path))
            .unwrap()
            .store_space(&space_of("(Set)"));
        assert_fails(stored, "a stored record is damaged");
    }
}

#[test]
fn a_database_opens_while_other_threads_start_programs() {
    let folder = tempfile::tempdir().unwrap();
    let url = url(&folder.path().join("db"));
    std::thread::scope(|scope| {
        let opener =
            scope.spawn(|| (0..100).for_each(|_| Storage::open(&url).unwrap().close().unwrap()));
        while !opener.is_finished() {
            std::process::Command::new("true").status().unwrap();
        }
    });
}

#[test]
fn a_saved_matrix_remembers_that_it_summed_parallel_edges() {
    let folder = tempfile::tempdir().unwrap();
    let save = r#"(use-modules (atomese matrix) (atomese query))
        (for-each (lambda (name) (Edge (Predicate "by") (List (Concept "a") (Concept "b") (Item name)))) '("rail" "road"))
        (define (keep key pattern) (cog-set-value! (Item "graph") (Item key) (cog-execute! (SparseMatrix pattern))))
        (define-values (x y z) (apply values (map Variable '("x" "y" "z"))))
        (keep "summed" (Meet (VariableList x y z) (Edge (Predicate "by") (List x y z))))
        (keep "single" (Meet (VariableList x y) (Edge (Predicate "by") (List x y (Item "rail")))))
        (save-file "text.scm") (cog-open (RedbStorage "db")) (store-atom (Item "graph"))"#;
    run(folder.path(), save).unwrap();
    for load in [
        r#"(load-file "text.scm")"#,
        r#"(cog-open (RedbStorage "db")) (load-atomspace)"#,
    ] {
        let distances = |key: &str| {
            let code = format!(
                r#"(use-modules (atomese matrix)) {load}
                (define graph (cog-value (Item "graph") (Item "{key}")))
                (display (map cdr (matrix->list (weighted-distances graph (Concept "a")))))"#
            );
            run(folder.path(), &code)
        };
        assert_eq!(distances("single").unwrap(), "(0.0 1.0)");
        assert_fails(distances("summed"), "parallel edges");
    }
}
