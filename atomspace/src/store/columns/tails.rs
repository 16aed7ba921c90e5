//! The unsealed changes to the values in one shard: a tail for each frame that has a listener.

use std::sync::Arc;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::cells::Cell;
use super::{SHARD_COUNT, SHARDS, Shard};
use crate::hash::widen;
use crate::store::changes::{Log, ValueChange};
use crate::store::sync::MutexGuard;
use crate::store::{Atom, Id};
use crate::types;

/// Consecutive atoms share a shard, so a tail has room for more than its share of a limit.
const MIN_ROOM: usize = 1024;

/// The values whose changes are recorded.
#[derive(Clone, Default, PartialEq)]
pub(in crate::store) struct Watched {
    /// All of them, without a limit.
    pub is_everything: bool,
    keys: SmallVec<[WatchedKey; 2]>,
}

#[derive(Clone, PartialEq)]
struct WatchedKey {
    hash: u32,
    /// How many atoms may gain or lose the key, in one shard, before its listeners start over.
    max_owners: usize,
    /// Likewise for values that are replaced.
    max_sets: usize,
}

impl Watched {
    pub fn is_empty(&self) -> bool {
        !self.is_everything && self.keys.is_empty()
    }

    pub fn watch(&mut self, hash: u32, max_owners: usize, max_sets: usize) {
        let share = |limit: usize| {
            if limit == 0 {
                0
            } else {
                MIN_ROOM.max(limit / SHARD_COUNT)
            }
        };
        let position = self
            .keys
            .binary_search_by_key(&hash, |key| key.hash)
            .unwrap_or_else(|position| {
                self.keys.insert(
                    position,
                    WatchedKey {
                        hash,
                        max_owners: 0,
                        max_sets: 0,
                    },
                );
                position
            });
        let key = &mut self.keys[position];
        key.max_owners = key.max_owners.max(share(max_owners));
        key.max_sets = key.max_sets.max(share(max_sets));
    }
}

/// How many changes a watched key has had since the last seal.
#[derive(Clone, Copy, Default)]
struct Tally {
    owners: usize,
    sets: usize,
}

pub(super) struct Tail {
    frame: Id,
    log: Arc<Log>,
    watched: Watched,
    /// One for each watched key.
    tallies: SmallVec<[Tally; 2]>,
    /// An atom and a key's hash for each cell whose row is marked as logged.
    sets: Vec<(Id, u32)>,
    owners: Vec<ValueChange>,
}

/// What a seal takes from the tails of one frame.
#[derive(Default)]
pub(in crate::store) struct SealedValues {
    pub sets: Vec<ValueChange>,
    /// Atoms that gained or lost a key.
    pub owners: Vec<ValueChange>,
    /// The hashes of the keys of which `sets` is incomplete.
    pub lost_sets: SmallVec<[u32; 2]>,
    pub lost_owners: SmallVec<[u32; 2]>,
}

/// The frame whose log has an atom's values. Those of a space are in its own.
#[inline]
pub(super) fn frame_of(atom: Id) -> Option<Id> {
    if atom.ty() == types::AtomSpace {
        Some(atom)
    } else {
        atom.home()
    }
}

#[inline]
fn tail_of(tails: &mut HashTable<Tail>, frame: Id) -> Option<&mut Tail> {
    tails.find_mut(widen(frame.number()), |tail| tail.frame == frame)
}

impl Tail {
    #[inline]
    fn position_of(&self, key_hash: u32) -> Option<usize> {
        self.watched
            .keys
            .iter()
            .position(|key| key.hash == key_hash)
    }

    /// Counts so many replaced values, and says whether they are to be recorded.
    #[inline]
    fn takes_sets(&mut self, key_hash: u32, count: usize) -> bool {
        let mut has_room = false;
        if let Some(position) = self
            .position_of(key_hash)
            .filter(|&at| self.watched.keys[at].max_sets > 0)
        {
            self.tallies[position].sets += count;
            has_room = self.tallies[position].sets <= self.watched.keys[position].max_sets;
            self.log.note_news();
        }
        has_room || self.watched.is_everything
    }

    fn takes_owner(&mut self, key_hash: u32) -> bool {
        self.position_of(key_hash).is_some_and(|position| {
            self.tallies[position].owners += 1;
            self.log.note_news();
            self.tallies[position].owners <= self.watched.keys[position].max_owners
        })
    }
}

impl Shard {
    /// Notes that the value in a cell was replaced. Until the next seal, doing so again costs one test.
    #[inline]
    pub(super) fn note_set(&mut self, atom: Id, cell: Cell) {
        if self.tails.is_empty() || self.columns[cell.column].is_logged(cell.row) {
            return;
        }
        let Some(tail) = frame_of(atom).and_then(|frame| tail_of(&mut self.tails, frame)) else {
            return;
        };
        if tail.takes_sets(cell.key_hash, 1) {
            tail.log.note_news();
            tail.sets.push((atom, cell.key_hash));
            self.columns[cell.column].set_logged(cell.row, true);
        }
    }

    /// Spares a bulk write of so many values from recording those that would be lost anyway.
    pub(super) fn expect_sets(&mut self, frame: Id, key_hash: u32, count: usize) {
        if let Some(tail) = tail_of(&mut self.tails, frame)
            && tail
                .position_of(key_hash)
                .is_some_and(|at| count > tail.watched.keys[at].max_sets)
        {
            tail.takes_sets(key_hash, count);
        }
    }

    /// Notes that an atom gained a key.
    #[inline]
    pub(super) fn note_gain(&mut self, atom: Id, cell: Cell) {
        if self.tails.is_empty() {
            return;
        }
        let Some(tail) = frame_of(atom).and_then(|frame| tail_of(&mut self.tails, frame)) else {
            return;
        };
        if tail.takes_owner(cell.key_hash) {
            let key = self.columns[cell.column].key.clone();
            tail.owners
                .extend(Atom::from_id(atom).map(|atom| ValueChange { atom, key }));
        } else if tail.watched.is_everything {
            self.note_set(atom, cell);
        }
    }

    /// Notes that an atom of this frame is about to lose a key.
    pub(super) fn note_loss(&mut self, atom: Id, cell: Cell, frame: Id) {
        let Some(tail) = tail_of(&mut self.tails, frame) else {
            return;
        };
        // Whoever hears of everything also hears that the atom was removed.
        let is_news_to_all = tail.watched.is_everything && frame_of(atom) == Some(frame);
        if tail.takes_owner(cell.key_hash) || is_news_to_all {
            let key = self.columns[cell.column].key.clone();
            tail.owners
                .extend(Atom::from_id(atom).map(|atom| ValueChange { atom, key }));
            tail.log.note_news();
            tail.log.note_removal();
        }
    }

    fn drain_tail(&mut self, frame: Id, sealed: &mut SealedValues) {
        let Some(tail) = tail_of(&mut self.tails, frame) else {
            return;
        };
        for (key, tally) in tail.watched.keys.iter().zip(&mut tail.tallies) {
            let Tally { owners, sets } = std::mem::take(tally);
            if owners > key.max_owners && !sealed.lost_owners.contains(&key.hash) {
                sealed.lost_owners.push(key.hash);
            }
            if sets > key.max_sets && !sealed.lost_sets.contains(&key.hash) {
                sealed.lost_sets.push(key.hash);
            }
        }
        sealed.owners.extend(std::mem::take(&mut tail.owners));
        for (atom, key_hash) in std::mem::take(&mut tail.sets) {
            // The atom may be gone, and its slot may be that of another frame's atom by now.
            if frame_of(atom) != Some(frame) {
                continue;
            }
            let is_logged = |cell: &Cell| self.columns[cell.column].is_logged(cell.row);
            let Some(cell) = self.cells.find(atom, key_hash, is_logged) else {
                continue;
            };
            let column = &mut self.columns[cell.column];
            column.set_logged(cell.row, false);
            sealed
                .sets
                .extend(Atom::from_id(atom).map(|atom| ValueChange {
                    atom,
                    key: column.key.clone(),
                }));
        }
    }
}

/// Every shard, locked. No value changes meanwhile, and no atom may be dropped.
pub(in crate::store) struct AllShards(pub(super) Vec<MutexGuard<'static, Shard>>);

impl AllShards {
    pub fn lock() -> Self {
        Self(SHARDS.iter().map(|shard| shard.0.lock()).collect())
    }

    pub fn drain_tails(&mut self, frame: Id) -> SealedValues {
        let mut sealed = SealedValues::default();
        for shard in &mut self.0 {
            shard.drain_tail(frame, &mut sealed);
        }
        sealed
    }

    /// Replaces the frame's tails, which must have been drained.
    pub fn install_tails(&mut self, frame: Id, log: &Arc<Log>, watched: &Watched) {
        let hash = widen(frame.number());
        for shard in &mut self.0 {
            if let Ok(entry) = shard.tails.find_entry(hash, |tail| tail.frame == frame) {
                entry.remove();
            }
            if !watched.is_empty() {
                let tail = Tail {
                    frame,
                    log: log.clone(),
                    watched: watched.clone(),
                    tallies: watched.keys.iter().map(|_| Tally::default()).collect(),
                    sets: Vec::new(),
                    owners: Vec::new(),
                };
                shard
                    .tails
                    .insert_unique(hash, tail, |tail| widen(tail.frame.number()));
            }
        }
    }
}
