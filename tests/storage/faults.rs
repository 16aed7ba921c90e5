//! Power cuts, flipped bits and full disks, on a disk in memory.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use atomese::storage::{OpenError, Storage};
use atomese::types::*;
use atomese::{Atom, AtomSpace};
use fastrand::Rng;

use crate::spaces::{assert_same, describe, fill};
use crate::suite::{loaded, saved, space_of};

const SECTOR: usize = 512;

#[derive(Clone, Debug)]
enum Event {
    Write(usize, Vec<u8>),
    Resize(usize),
    Sync,
}

impl Event {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Write(offset, data) => {
                if let Some(place) = bytes.get_mut(*offset..offset + data.len()) {
                    place.copy_from_slice(data);
                }
            }
            Self::Resize(length) => {
                bytes.truncate(*length);
                bytes.extend_from_slice(&vec![0; length - bytes.len()]);
            }
            Self::Sync => {}
        }
    }
}

#[derive(Debug, Default)]
struct Contents {
    bytes: Vec<u8>,
    events: Vec<Event>,
    /// The number of events after which it takes no more.
    limit: Option<usize>,
    bytes_read: usize,
}

#[derive(Debug)]
struct Disk(Mutex<Contents>);

impl Disk {
    fn of(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self(
            Contents {
                bytes,
                ..Contents::default()
            }
            .into(),
        ))
    }

    fn contents(&self) -> std::sync::MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    fn take(&self, event: Event) -> io::Result<()> {
        let mut contents = self.contents();
        if contents
            .limit
            .is_some_and(|limit| contents.events.len() >= limit)
        {
            return Err(ErrorKind::StorageFull.into());
        }
        event.apply(&mut contents.bytes);
        contents.events.push(event);
        Ok(())
    }
}

impl redb::StorageBackend for Disk {
    fn len(&self) -> io::Result<u64> {
        Ok(self.contents().bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let mut contents = self.contents();
        contents.bytes_read += out.len();
        io::Read::read_exact(
            &mut contents.bytes.get(offset as usize..).unwrap_or_default(),
            out,
        )
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        self.take(Event::Resize(length as usize))
    }

    fn sync_data(&self) -> io::Result<()> {
        self.take(Event::Sync)
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.take(Event::Write(offset as usize, data.into()))
    }
}

/// How many faults of a kind to try, unless `ATOMESE_FAULTS` says otherwise.
fn faults(usual: usize) -> usize {
    std::env::var("ATOMESE_FAULTS").map_or(usual, |count| count.parse().unwrap())
}

fn file_of(space: &AtomSpace) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    saved(&format!("redb://{}/db", folder.path().display()), space);
    std::fs::read(folder.path().join("db")).unwrap()
}

/// Adds and removes atoms, some with values that make the file grow.
fn change(space: &AtomSpace, random: &mut Rng) {
    let key = Atom::node(ItemNode, "key").unwrap();
    for _ in 0..random.usize(1..30) {
        let atom = space
            .node(ItemNode, &random.usize(..40).to_string())
            .unwrap();
        match random.usize(..4) {
            0 => _ = space.extract_recursive(&atom).unwrap(),
            1 => _ = space.link(ListLink, &[&atom, &key]).unwrap(),
            _ => {
                _ = space
                    .set_value(&atom, &key, vec![random.f64(); 1 << random.usize(..11)])
                    .unwrap()
            }
        }
    }
    space.increment(&key, &key, 0, &[1.0]).unwrap();
}

/// What is on the disk if the power fails after these events: all that was synced, and any sectors of the rest.
fn after_power_cut(start: &[u8], events: &[Event], random: &mut Rng) -> Vec<u8> {
    let synced = events
        .iter()
        .rposition(|event| matches!(event, Event::Sync))
        .unwrap_or(0);
    let mut bytes = start.to_vec();
    events[..synced]
        .iter()
        .for_each(|event| event.apply(&mut bytes));
    let mut pieces = Vec::new();
    for event in &events[synced..] {
        match event {
            Event::Write(offset, data) => {
                pieces.extend(
                    data.chunks(SECTOR).zip(0..).map(|(sector, number)| {
                        Event::Write(offset + number * SECTOR, sector.into())
                    }),
                );
            }
            other => pieces.push(other.clone()),
        }
    }
    random.shuffle(&mut pieces);
    let chance = [0.0, 0.5, 0.9, 0.99, 1.0][random.usize(..5)];
    pieces
        .iter()
        .filter(|_| random.f64() < chance)
        .for_each(|piece| piece.apply(&mut bytes));
    bytes
}

#[test]
fn power_cuts_lose_nothing_that_was_acknowledged() {
    let start = file_of(&space_of("(List)"));
    for seed in 0..faults(100).div_ceil(50) {
        let mut random = Rng::with_seed(seed as u64);
        let disk = Disk::of(start.clone());
        // Each state, with the number of events by which it was acknowledged.
        let mut states = vec![(0, describe(&space_of("(List)")))];
        for _opening in 0..3 {
            let database = storage::internal::open_on_disk(disk.clone()).unwrap();
            for _commit in 0..4 {
                change(database.space(), &mut random);
                database.commit().unwrap();
                let events = disk.contents().events.len();
                states.push((events, describe(database.space())));
            }
        }
        let events = disk.contents().events.clone();
        // The moments around a sync are few, and matter most.
        let syncs =
            Vec::from_iter((0..events.len()).filter(|&at| matches!(events[at], Event::Sync)));
        for _cut in 0..50 {
            let moment = if random.bool() {
                random.usize(..=events.len())
            } else {
                syncs[random.usize(..syncs.len())]
            };
            let survivor = Disk::of(after_power_cut(&start, &events[..moment], &mut random));
            let database = storage::internal::open_on_disk(survivor.clone())
                .unwrap_or_else(|error| panic!("seed {seed}, event {moment}: {error}"));
            let found = describe(database.space());
            let acknowledged = states
                .iter()
                .rposition(|(events, _)| *events <= moment)
                .unwrap();
            assert!(
                states[acknowledged..]
                    .iter()
                    .take(2)
                    .any(|(_, state)| *state == found),
                "seed {seed}, event {moment}"
            );

            change(database.space(), &mut random);
            let expected = describe(database.space());
            database.close().unwrap();
            assert!(
                describe(storage::internal::open_on_disk(survivor).unwrap().space()) == expected,
                "seed {seed}, after event {moment}"
            );
        }
    }
}

#[test]
fn a_flipped_bit_gives_all_the_data_or_an_error() {
    let mut random = Rng::with_seed(7);
    let space = AtomSpace::new();
    (0..600).for_each(|number| {
        _ = space
            .link(ListLink, &[space.number([f64::from(number)]).unwrap()])
            .unwrap()
    });
    let disk = Disk::of(file_of(&space));
    let database = storage::internal::open_on_disk(disk.clone()).unwrap();
    for _commit in 0..3 {
        change(database.space(), &mut random);
        database.commit().unwrap();
    }
    let expected = describe(database.space());
    let killed = disk.contents().bytes.clone();
    database.close().unwrap();
    let closed = disk.contents().bytes.clone();

    let mut outcomes = BTreeSet::new();
    for flip in 0..faults(200) {
        let mut bytes = [&killed, &closed][flip % 2].clone();
        // The header's flags, the header, the starts of pages, and anywhere.
        let (offset, bit) = match flip / 2 {
            bit @ 0..8 => (9, bit),
            _ => {
                let page = random.usize(..bytes.len() / 4096) * 4096;
                let offsets = [
                    random.usize(..320),
                    page + random.usize(..32),
                    page + random.usize(..256),
                    page + random.usize(..4096),
                ];
                (offsets[random.usize(..4)], random.usize(..8))
            }
        };
        bytes[offset] ^= 1 << bit;
        outcomes.insert(match storage::internal::open_on_disk(Disk::of(bytes)) {
            Ok(database) => {
                assert!(
                    describe(database.space()) == expected,
                    "flip {flip}: bit {bit} of byte {offset}"
                );
                "whole"
            }
            Err(OpenError::Damaged { .. }) => "damaged",
            Err(OpenError::Foreign { .. }) if offset < 9 => "damaged",
            Err(error) => panic!("flip {flip}: bit {bit} of byte {offset}: {error}"),
        });
    }
    assert_eq!(outcomes.len(), 2);
}

#[test]
fn after_a_full_disk_the_file_is_as_it_was_and_the_next_commit_succeeds() {
    let mut random = Rng::with_seed(3);
    let disk = Disk::of(file_of(&space_of("(List)")));
    let database = storage::internal::open_on_disk(disk.clone()).unwrap();
    let reopened = || {
        describe(
            storage::internal::open_on_disk(Disk::of(disk.contents().bytes.clone()))
                .unwrap()
                .space(),
        )
    };
    let mut failures = 0;
    for room in 0..24 {
        change(database.space(), &mut random);
        let events = disk.contents().events.len();
        disk.contents().limit = Some(events + room);
        let before = reopened();
        if database.commit().is_err() {
            failures += 1;
            assert!(
                [before, describe(database.space())].contains(&reopened()),
                "with room for {room}"
            );
            change(database.space(), &mut random);
        }
        disk.contents().limit = None;
        database.commit().unwrap();
        assert!(
            reopened() == describe(database.space()),
            "with room for {room}"
        );
    }
    assert!(failures > 5, "{failures}");
}

#[test]
fn reading_writes_nothing_even_after_a_crash() {
    let disk = Disk::of(file_of(&space_of("(List)")));
    let writer = storage::internal::open_on_disk(disk.clone()).unwrap();
    assert!(disk.contents().events.is_empty());
    writer.space().node(ItemNode, "new").unwrap();
    writer.commit().unwrap();
    let crashed = Disk::of(disk.contents().bytes.clone());
    assert_eq!(
        storage::internal::open_on_disk(crashed.clone())
            .unwrap()
            .space()
            .len(),
        2
    );
    assert!(crashed.contents().events.is_empty() && crashed.contents().bytes_read > 0);
}

#[test]
fn a_node_checks_the_pages_that_it_reads() {
    let space = AtomSpace::new();
    fill(&space, &mut Rng::with_seed(5), 1500);
    let whole = file_of(&space);
    let folder = tempfile::tempdir().unwrap();
    let url = format!("redb://{}/db", folder.path().display());
    let mut refusals = 0;
    for page in (1..whole.len() / 4096).filter(|page| whole[page * 4096] == 2) {
        // A branch that has one child fewer.
        let mut bytes = whole.clone();
        bytes[page * 4096 + 2] ^= 1;
        std::fs::write(folder.path().join("db"), bytes).unwrap();
        match Storage::open(&url).and_then(|storage| storage.load_space(&AtomSpace::new())) {
            Ok(()) => assert_same(&loaded(&url), &space),
            Err(error) => refusals += usize::from(error.to_string().contains("damaged")),
        }
    }
    assert!(refusals > 0);
}
