//! Tells those who keep a copy of a column which atoms have changed since.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{SHARD_COUNT, SHARDS, Shard};
use crate::store::{Atom, Id};

/// One shard's journals. There is one for each watch, and usually none.
pub(super) struct Journals(Vec<Journal>);

struct Journal {
    watch: u64,
    key_hash: u32,
    /// Content hashes, which outlive an extracted atom and are the same in every frame.
    /// `None` once there were too many.
    changed: Option<Vec<u32>>,
    /// 0 for a journal that only asks whether any atom gained or lost the key.
    room: usize,
}

impl Journals {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Notes that the atom's value was replaced.
    #[inline]
    pub fn note(&mut self, key_hash: u32, atom: Id) {
        let journals = self.0.iter_mut().filter(|it| it.key_hash == key_hash && it.room > 0);
        journals.for_each(|journal| journal.note(atom));
    }

    /// Notes that the atom gained or lost its value.
    #[inline]
    pub fn note_owner(&mut self, key_hash: u32, atom: Id) {
        self.0
            .iter_mut()
            .filter(|it| it.key_hash == key_hash)
            .for_each(|journal| journal.note(atom));
    }
}

impl Journal {
    fn note(&mut self, atom: Id) {
        let Some(changed) = &mut self.changed else { return };
        changed.push(atom.hash());
        if changed.len() > 2 * self.room {
            changed.sort_unstable();
            changed.dedup();
            self.changed.take_if(|changed| changed.len() > self.room);
        }
    }
}

/// Collects the changes under one key, in all spaces, until it is dropped.
pub(crate) struct Watch {
    number: u64,
    key_hash: u32,
    room: usize,
}

impl Watch {
    /// A watch that gives up when about a quarter of so many `rows` have changed.
    pub fn start(key: &Atom, rows: usize) -> Self {
        Self::dormant(key, rows).begun()
    }

    /// A watch that gives up as soon as any atom gains or loses the key.
    pub fn on_owners(key: &Atom) -> Self {
        let mut watch = Self::dormant(key, 0);
        watch.room = 0;
        watch.begun()
    }

    fn begun(self) -> Self {
        SHARDS.iter().for_each(|shard| self.begin_in(&mut shard.0.lock()));
        self
    }

    /// A watch for a bulk write to start, shard by shard.
    pub fn dormant(key: &Atom, rows: usize) -> Self {
        static WATCHES: AtomicU64 = AtomicU64::new(0);
        let room = (rows / SHARD_COUNT / 4).max(1024);
        Self { number: WATCHES.fetch_add(1, Relaxed), key_hash: key.content_hash(), room }
    }

    pub(super) fn begin_in(&self, shard: &mut Shard) {
        let Self { number: watch, key_hash, room } = *self;
        shard.journals.0.push(Journal { watch, key_hash, changed: Some(Vec::new()), room });
    }

    /// The content hashes of the atoms that changed since the last call, each once.
    /// `None` if there were too many, after which the watch is of no more use.
    pub fn changes(&self) -> Option<Vec<u32>> {
        let mut all = Vec::new();
        for shard in &SHARDS {
            let journals = &mut shard.0.lock().journals.0;
            all.append(journals.iter_mut().find(|it| it.watch == self.number)?.changed.as_mut()?);
        }
        all.sort_unstable();
        all.dedup();
        Some(all)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        SHARDS.iter().for_each(|it| it.0.lock().journals.0.retain(|it| it.watch != self.number));
    }
}
