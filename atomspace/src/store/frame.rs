//! The state behind one space: its settings, its parents, and its own atoms in locked shards.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::arena::{Flag, prefetch};
use super::chain::ChainPosition;
use super::changes::Log;
use super::count_delta::CountDelta;
use super::draft::Probe;
use super::lazy::LazyLinks;
use super::shard::Shard;
use super::sync::{AtomicBool, Mutex, MutexGuard};
use super::transaction::Isolation;
use super::{Atom, AtomSpace, Id, columns, incoming};
use crate::tuning::SHARD_SPINS;
use crate::types;
use crate::unique_id::unique_id;

const CACHE_LINE: usize = 64;

pub(super) struct Frame {
    pub name: Box<str>,
    pub parents: Box<[AtomSpace]>,
    /// With several parents: every ancestor once, nearest first. Otherwise empty.
    pub merged_ancestors: Box<[AtomSpace]>,
    pub is_read_only: AtomicBool,
    pub is_copy_on_write: AtomicBool,
    /// Whether any atom was ever hidden here. Most spaces skip all checks for that.
    pub has_hidden_atoms: AtomicBool,
    /// Unlike the frame's id, this is never reused.
    pub serial: u64,
    /// How many frames lie between this one and a space without parents, by way of first parents.
    pub depth: usize,
    /// Shared with the first parent.
    pub isolation: Arc<Isolation>,
    /// Set if the frame is deep enough to be in a chain.
    pub chain_position: OnceLock<ChainPosition>,
    /// Made for the first subscriber.
    pub log: OnceLock<Arc<Log>>,
    /// The cached counts of lineages that end in this frame, least recently used first.
    pub count_deltas: Mutex<Vec<CountDelta>>,
    /// Held while another space lists this one as an atom, so that only one does.
    pub being_listed: Mutex<()>,
    /// Made for the first block of rows.
    pub lazy: OnceLock<LazyLinks>,
    pub lazy_version: AtomicU64,
    /// Their number is a power of two, and at most 256.
    shards: Box<[AlignedShard]>,
    next_to_grow: Box<AlignedCounter>,
}

/// It has a cache line of its own, apart from the fields that every thread reads.
#[repr(align(64))]
#[derive(Default)]
struct AlignedCounter {
    count: AtomicUsize,
}

#[repr(align(64))]
#[derive(Default)]
struct AlignedShard {
    mutex: Mutex<Shard>,
}

impl Frame {
    pub fn new(name: &str, parents: &[AtomSpace], shard_count: usize) -> Self {
        let first_parent = parents.first().map(AtomSpace::frame);
        Self {
            name: name.into(),
            parents: parents.into(),
            merged_ancestors: merge_ancestors(parents).into(),
            is_read_only: false.into(),
            is_copy_on_write: first_parent.is_some().into(),
            has_hidden_atoms: false.into(),
            serial: unique_id(),
            depth: first_parent.map_or(0, |parent| parent.depth + 1),
            isolation: match first_parent {
                Some(parent) => parent.isolation.clone(),
                None => Arc::default(),
            },
            chain_position: OnceLock::new(),
            log: OnceLock::new(),
            count_deltas: Mutex::default(),
            being_listed: Mutex::default(),
            lazy: OnceLock::new(),
            lazy_version: 0.into(),
            shards: (0..shard_count).map(|_| AlignedShard::default()).collect(),
            next_to_grow: Box::default(),
        }
    }

    #[inline]
    pub fn has_hidden_atoms(&self) -> bool {
        self.has_hidden_atoms.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn shard_index(&self, hash: u32) -> usize {
        (hash >> 24) as usize & (self.shards.len() - 1)
    }

    /// Locks the shard of the atoms with this hash.
    #[inline]
    pub fn shard(&self, hash: u32) -> MutexGuard<'_, Shard> {
        let shard = &self.shards[self.shard_index(hash)];
        // The lock brings the first cache line. The others are fetched meanwhile.
        for offset in (CACHE_LINE..size_of::<AlignedShard>()).step_by(CACHE_LINE) {
            prefetch(std::ptr::from_ref(shard).cast::<u8>().wrapping_add(offset));
        }
        shard
            .mutex
            .try_lock()
            .unwrap_or_else(|| self.wait_for(&shard.mutex))
    }

    /// Locks the shard in which such an atom would lie. It may be a lazy link instead.
    #[inline]
    pub fn shard_for(&self, probe: &impl Probe) -> MutexGuard<'_, Shard> {
        self.shard(probe.hash())
    }

    /// A shard that stays locked is most often growing, and then all others are about to. Threads
    /// would queue behind each in turn, so they use the wait to grow those.
    #[cold]
    fn wait_for<'a>(&self, wanted: &'a Mutex<Shard>) -> MutexGuard<'a, Shard> {
        for round in 0..SHARD_SPINS + self.shards.len() {
            if round < SHARD_SPINS {
                std::hint::spin_loop();
            } else {
                let next = self.next_to_grow.count.fetch_add(1, Ordering::Relaxed);
                if let Some(mut other) = self.shards[next % self.shards.len()].mutex.try_lock() {
                    other.grow_early();
                }
            }
            if let Some(shard) = wanted.try_lock() {
                return shard;
            }
        }
        wanted.lock()
    }

    /// Locks each shard in turn.
    pub fn shards(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        self.shards.iter().map(|shard| shard.mutex.lock())
    }

    /// Reads each shard under its lock, on all cores.
    pub fn par_map_shards<T: Send>(&self, read: impl Fn(&Shard) -> T + Sync) -> Vec<T> {
        self.shards
            .par_iter()
            .map(|shard| read(&shard.mutex.lock()))
            .collect()
    }

    /// Makes every atom of this frame stale, and returns them. `id` is the frame's own.
    pub fn remove_all(&self, id: Id) -> Vec<Atom> {
        self.drop_blocks();
        let mut removed = Vec::new();
        for mut shard in self.shards() {
            let taken = shard.take_all();
            for atom in taken.atoms(|_| true).chain(taken.hidden.iter()) {
                if atom.home() == Some(id) {
                    atom.handle.with_incoming(|_| mark_removed(atom));
                    incoming::unlink_members(atom, atom.members(), id);
                    removed.push(atom.clone());
                }
            }
            // `taken` may have the last handle to a hidden atom.
            drop(shard);
        }
        for atom in &removed {
            remove_values(atom, id);
        }
        removed
    }

    /// Lets go of everything, after the last handle to the frame `id` was dropped.
    pub fn dispose(&self, id: Id) {
        if let Some(log) = self.log.get() {
            log.close();
            for mut shard in self.shards() {
                let unread = shard.changes.take();
                drop(shard);
                drop(unread);
            }
        }

        let atom_count = self.remove_all(id).len();
        if let Some(position) = self.chain_position.get() {
            position.leave();
        }
        for parent in &self.parents {
            let handle = &parent.atom.handle;
            handle.with_incoming(|children| children.remove(id, types::AtomSpace, true));
        }
        if let Some(parent) = self.parents.last() {
            parent.forget_dropped_frame(self.serial, atom_count);
        }
        columns::remove_all(id, id);
    }
}

/// Keeps the last occurrence of each ancestor, so that it comes after all of its children.
fn merge_ancestors(parents: &[AtomSpace]) -> Vec<AtomSpace> {
    if parents.len() < 2 {
        return Vec::new();
    }
    let mut ancestors: Vec<&AtomSpace> = parents.iter().flat_map(AtomSpace::lineage).collect();
    let mut seen = foldhash::HashSet::default();
    ancestors.reverse();
    ancestors.retain(|ancestor| seen.insert(ancestor.id()));
    ancestors.into_iter().rev().cloned().collect()
}

/// Takes an atom's home away. The caller holds the atom's lock, so no link can take hold of it
/// meanwhile.
pub(super) fn mark_removed(atom: &Atom) {
    // A space goes on working wherever it is listed.
    if !atom.is_space() {
        atom.handle.set(Flag::Stale);
    }
    atom.handle.set_home(None);
}

/// Removes the values of an atom that has just left `frame`.
pub(super) fn remove_values(atom: &Atom, frame: Id) {
    if atom.handle.has(Flag::HasValues) {
        // The values of a space are in its own change log.
        let logged_in = if atom.is_space() { atom.id() } else { frame };
        columns::remove_all(atom.id(), logged_in);
    }
}
