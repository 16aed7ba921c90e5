//! Stored bytes. An input is one value; or a mark, a table's number, and a block for that table of
//! the sample database. The block gets a sound checksum, so that the decoders behind it are reached.

#![no_main]

use std::io::Read;
use std::path::PathBuf;
use std::sync::LazyLock;

use atomese::storage::{Storage, decode, encode};
use atomese::types::{ItemNode, ListLink};
use atomese::{AtomSpace, Context, Session};
use atomese_fuzz::{ROOT, atoms_in, scratch_file, scripts, seed, timed};
use redb::{ReadableTable, TableDefinition, TableHandle, WriteTransaction};

const BLOCK: u8 = 0xdb;

fn sample() -> PathBuf {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let packed = std::fs::File::open(format!("{ROOT}/tests/storage/samples/format-1.redb.gz"));
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(packed.unwrap())
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    });
    scratch_file("db", &BYTES)
}

fn tables(writing: &WriteTransaction) -> Vec<String> {
    let names = writing
        .list_tables()
        .unwrap()
        .map(|table| table.name().to_owned());
    names.filter(|name| name != "atomese").collect()
}

fn table<'a>(writing: &'a WriteTransaction, name: &str) -> redb::Table<'a, u128, &'static [u8]> {
    writing.open_table(TableDefinition::new(name)).unwrap()
}

fn seeds() -> Vec<Vec<u8>> {
    let mut context = Context::new(&Session::confined_to(&[]), AtomSpace::new());
    let space = context.space().clone();
    atomese::load_file(&space, format!("{ROOT}/tests/storage/samples/format-1.scm")).unwrap();
    let mut values = Vec::from_iter(space.atoms().flat_map(|it| it.values()).map(|it| it.1));
    for script in scripts() {
        let atoms = atoms_in(&script)
            .into_iter()
            .filter(|it| !it.contains("Sleep"));
        values.extend(atoms.filter_map(|it| atomese::atomspace::text::read_value(&mut context, it).ok()));
    }
    let holder = space.node(ItemNode, "holder").unwrap();
    let mut seeds = Vec::from_iter(values.iter().filter_map(|it| encode(&holder, it).ok()));
    let database = redb::Database::open(sample()).unwrap();
    let writing = database.begin_write().unwrap();
    for (name, at) in tables(&writing).iter().zip(0..) {
        let table = table(&writing, name);
        for block in table
            .iter()
            .unwrap()
            .map(|entry| entry.unwrap().1.value().to_vec())
        {
            seeds.push([&[BLOCK, at], &block[..block.len() - 4]].concat());
        }
    }
    seeds
}

/// What was read, if it can be stored again, must be read again.
fn read_value(bytes: &[u8]) {
    let session = Session::confined_to(&[]);
    let mut context = Context::new(&session, AtomSpace::new());
    let holder = context.space().node(ItemNode, "holder").unwrap();
    let spaces = |name: &str, _: &AtomSpace| AtomSpace::with_parents(Some(name), &[]);
    timed(&session, || {
        let value = decode(&mut context, &spaces, &mut |_| true, bytes);
        if let Ok(again) = value.and_then(|value| encode(&holder, &value)) {
            let outcome = decode(&mut context, &spaces, &mut |_| true, &again);
            assert!(outcome.is_ok() || session.is_interrupted(), "{outcome:?}");
        }
    });
}

fn read_database(at: u8, block: &[u8]) -> atomese::Result<()> {
    let (path, mut sum) = (sample(), flate2::Crc::new());
    sum.update(block);
    let database = redb::Database::open(&path).unwrap();
    let writing = database.begin_write().unwrap();
    let names = tables(&writing);
    let mut changed = table(&writing, &names[usize::from(at) % names.len()]);
    changed.retain(|_, _| false).unwrap();
    changed
        .insert(u128::MAX - 1, &*[block, &sum.sum().to_le_bytes()].concat())
        .unwrap();
    drop(changed);
    writing.commit().unwrap();
    drop(database);

    let (storage, space) = (Storage::open(path.to_str().unwrap())?, AtomSpace::new());
    storage
        .load_frames(&space)?
        .iter()
        .try_for_each(|top| storage.load_space(top))?;
    storage.load_type(&space, ListLink)?;
    let node = space.node(ItemNode, "mended")?;
    storage.fetch_incoming(&space, &node, None)?;
    storage.increment(&space.link(ListLink, &[&node])?, &node, &[1.0])?;
    storage.delete_recursive(&space, &node)?;
    storage.close()
}

fn start() {
    // Opening a store makes device values and matrices known.
    Storage::open(sample().to_str().unwrap()).unwrap();
    seed(seeds);
}

libfuzzer_sys::fuzz_target!(init: start(), |bytes: &[u8]| {
    match bytes {
        [BLOCK, at, block @ ..] => drop(read_database(*at, block)),
        value => read_value(value),
    }
});
