//! The changes to one shard's values since the last flush of a frame's change log.
//!
//! Two kinds are kept apart. An atom that gains or loses a key changes the key's *owners*. An
//! *overwrite* replaces a value. An overwritten row is marked, so that it is logged once however
//! often it changes before the next flush.

use std::sync::Arc;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::cells::Cell;
use super::shard::{SHARDS, Shard};
use crate::hash::widen;
use crate::store::changes::{Log, ValueChange};
use crate::store::sync::MutexGuard;
use crate::store::{Atom, Id};
use crate::tuning::{COLUMN_SHARDS, MIN_VALUE_BUFFER};
use crate::types;

/// The values whose changes are recorded.
#[derive(Clone, Default, PartialEq)]
pub(in crate::store) struct WatchedValues {
    /// All of them, without a limit.
    pub is_everything: bool,
    /// Sorted by hash.
    keys: SmallVec<[WatchedKey; 2]>,
}

#[derive(Clone, PartialEq)]
struct WatchedKey {
    hash: u32,
    /// How many changes one shard buffers. After more, the key's subscribers start over.
    limits: Counts,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    owners: usize,
    overwrites: usize,
}

impl WatchedValues {
    pub fn is_empty(&self) -> bool {
        !self.is_everything && self.keys.is_empty()
    }

    /// Records up to so many changes under a key, in all shards together.
    pub fn watch(&mut self, hash: u32, max_owners: usize, max_overwrites: usize) {
        let index = match self.keys.binary_search_by_key(&hash, |key| key.hash) {
            Ok(index) => index,
            Err(index) => {
                let limits = Counts::default();
                self.keys.insert(index, WatchedKey { hash, limits });
                index
            }
        };
        let limits = &mut self.keys[index].limits;
        limits.owners = limits.owners.max(limit_per_shard(max_owners));
        limits.overwrites = limits.overwrites.max(limit_per_shard(max_overwrites));
    }
}

fn limit_per_shard(limit: usize) -> usize {
    match limit {
        0 => 0,
        _ => MIN_VALUE_BUFFER.max(limit / COLUMN_SHARDS),
    }
}

pub(super) struct ValueBuffer {
    frame: Id,
    log: Arc<Log>,
    watched: WatchedValues,
    /// For each watched key, its changes since the last flush.
    counts: SmallVec<[Counts; 2]>,
    /// One for each cell whose row is marked as logged.
    overwrites: Vec<Overwrite>,
    owners: Vec<ValueChange>,
}

/// It holds no handle, which would cost an overwrite two atomic operations.
struct Overwrite {
    atom: Id,
    key_hash: u32,
}

/// What a flush takes from the buffers of one frame.
#[derive(Default)]
pub(in crate::store) struct FlushedValues {
    pub overwrites: Vec<ValueChange>,
    pub owners: Vec<ValueChange>,
    /// The hashes of the keys for which `overwrites` is incomplete.
    pub lost_overwrites: SmallVec<[u32; 2]>,
    /// The same for `owners`.
    pub lost_owners: SmallVec<[u32; 2]>,
}

/// The frame whose log has an atom's values. Those of a space are in its own.
#[inline]
pub(super) fn logging_frame(atom: Id) -> Option<Id> {
    if atom.ty() == types::AtomSpace {
        Some(atom)
    } else {
        atom.home()
    }
}

#[inline]
fn buffer_of(buffers: &mut HashTable<ValueBuffer>, frame: Id) -> Option<&mut ValueBuffer> {
    buffers.find_mut(widen(frame.number()), |buffer| buffer.frame == frame)
}

impl ValueBuffer {
    #[inline]
    fn index_of(&self, key_hash: u32) -> Option<usize> {
        self.watched
            .keys
            .iter()
            .position(|key| key.hash == key_hash)
    }

    /// Counts so many overwrites, and says whether they are to be recorded.
    #[inline]
    fn admit_overwrites(&mut self, key_hash: u32, count: usize) -> bool {
        let mut has_room = false;
        if let Some(index) = self.index_of(key_hash) {
            let limit = self.watched.keys[index].limits.overwrites;
            if limit > 0 {
                self.counts[index].overwrites += count;
                has_room = self.counts[index].overwrites <= limit;
                self.log.mark_dirty();
            }
        }
        has_room || self.watched.is_everything
    }

    /// Counts a change of owners, and says whether it is to be recorded for a watched key.
    fn admit_owner(&mut self, key_hash: u32) -> bool {
        let Some(index) = self.index_of(key_hash) else {
            return false;
        };
        self.counts[index].owners += 1;
        self.log.mark_dirty();
        self.counts[index].owners <= self.watched.keys[index].limits.owners
    }
}

/// `None` if the atom is being freed.
fn value_change(atom: Id, key: &Atom) -> Option<ValueChange> {
    let atom = Atom::from_id(atom)?;
    Some(ValueChange {
        atom,
        key: key.clone(),
    })
}

impl Shard {
    #[inline]
    pub(super) fn is_logged(&self, cell: Cell) -> bool {
        self.columns[cell.column].is_logged(cell.row)
    }

    #[inline]
    pub(super) fn set_logged(&mut self, cell: Cell, is_logged: bool) {
        self.columns[cell.column].set_logged(cell.row, is_logged);
    }

    /// Logs that the value in a cell was replaced. Until the next flush, doing so again costs one
    /// test.
    #[inline]
    pub(super) fn log_overwrite(&mut self, atom: Id, cell: Cell) {
        if !self.buffers.is_empty()
            && !self.is_logged(cell)
            && let Some(frame) = logging_frame(atom)
            && let Some(buffer) = buffer_of(&mut self.buffers, frame)
            && buffer.admit_overwrites(cell.key_hash, 1)
        {
            buffer.log.mark_dirty();
            buffer.overwrites.push(Overwrite {
                atom,
                key_hash: cell.key_hash,
            });
            self.set_logged(cell, true);
        }
    }

    /// Logs that a value was replaced by one in another column, where it is now in `cell`.
    pub(super) fn log_move(&mut self, atom: Id, cell: Cell, was_logged: bool) {
        if was_logged {
            self.set_logged(cell, true);
        } else {
            self.log_overwrite(atom, cell);
        }
    }

    /// Spares a scatter of so many values from recording overwrites that would be lost anyway.
    pub(super) fn expect_overwrites(&mut self, frame: Id, key_hash: u32, count: usize) {
        if let Some(buffer) = buffer_of(&mut self.buffers, frame)
            && let Some(index) = buffer.index_of(key_hash)
            && count > buffer.watched.keys[index].limits.overwrites
        {
            buffer.admit_overwrites(key_hash, count);
        }
    }

    /// Logs that an atom gained a key.
    #[inline]
    pub(super) fn log_gain(&mut self, atom: Id, cell: Cell) {
        if !self.buffers.is_empty()
            && let Some(frame) = logging_frame(atom)
            && let Some(buffer) = buffer_of(&mut self.buffers, frame)
        {
            if buffer.admit_owner(cell.key_hash) {
                buffer
                    .owners
                    .extend(value_change(atom, &self.columns[cell.column].key));
            } else if buffer.watched.is_everything {
                self.log_overwrite(atom, cell);
            }
        }
    }

    /// Logs that an atom of this frame is about to lose a key.
    pub(super) fn log_loss(&mut self, atom: Id, cell: Cell, frame: Id) {
        let Some(buffer) = buffer_of(&mut self.buffers, frame) else {
            return;
        };
        // If the atom has left the frame, a subscriber to everything hears of that instead.
        let concerns_feed = buffer.watched.is_everything && logging_frame(atom) == Some(frame);
        if buffer.admit_owner(cell.key_hash) || concerns_feed {
            buffer
                .owners
                .extend(value_change(atom, &self.columns[cell.column].key));
            buffer.log.mark_dirty();
            buffer.log.count_removal();
        }
    }

    fn drain_buffer(&mut self, frame: Id, flushed: &mut FlushedValues) {
        let Some(buffer) = buffer_of(&mut self.buffers, frame) else {
            return;
        };
        for (WatchedKey { hash, limits }, counts) in
            buffer.watched.keys.iter().zip(&mut buffer.counts)
        {
            let counts = std::mem::take(counts);
            if counts.owners > limits.owners && !flushed.lost_owners.contains(hash) {
                flushed.lost_owners.push(*hash);
            }
            if counts.overwrites > limits.overwrites && !flushed.lost_overwrites.contains(hash) {
                flushed.lost_overwrites.push(*hash);
            }
        }
        flushed.owners.extend(std::mem::take(&mut buffer.owners));

        for Overwrite { atom, key_hash } in std::mem::take(&mut buffer.overwrites) {
            // The atom may be gone, and its slot may be that of another frame's atom by now.
            if logging_frame(atom) == Some(frame)
                && let Some(cell) = self
                    .cells
                    .find(atom, key_hash, |&cell| self.is_logged(cell))
            {
                self.set_logged(cell, false);
                flushed
                    .overwrites
                    .extend(value_change(atom, &self.columns[cell.column].key));
            }
        }
    }
}

/// Every shard, locked. No value changes meanwhile, and no atom may be dropped.
pub(in crate::store) struct AllShards {
    shards: Vec<MutexGuard<'static, Shard>>,
}

impl AllShards {
    pub fn lock() -> Self {
        let shards = SHARDS.iter().map(|shard| shard.lock()).collect();
        Self { shards }
    }

    pub fn drain_buffers(&mut self, frame: Id) -> FlushedValues {
        let mut flushed = FlushedValues::default();
        for shard in &mut self.shards {
            shard.drain_buffer(frame, &mut flushed);
        }
        flushed
    }

    /// Replaces the frame's buffers, which must have been drained.
    pub fn install_buffers(&mut self, frame: Id, log: &Arc<Log>, watched: &WatchedValues) {
        let hash = widen(frame.number());
        for shard in &mut self.shards {
            if let Ok(entry) = shard
                .buffers
                .find_entry(hash, |buffer| buffer.frame == frame)
            {
                entry.remove();
            }
            if watched.is_empty() {
                continue;
            }
            let buffer = ValueBuffer {
                frame,
                log: log.clone(),
                watched: watched.clone(),
                counts: SmallVec::from_elem(Counts::default(), watched.keys.len()),
                overwrites: Vec::new(),
                owners: Vec::new(),
            };
            shard
                .buffers
                .insert_unique(hash, buffer, |buffer| widen(buffer.frame.number()));
        }
    }
}
