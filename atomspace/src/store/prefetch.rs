//! Software prefetching for bulk insertion.
//!
//! Adding an atom waits for a slot of a table, then for the record that the slot names, then for
//! that record's name or incoming set. A hash depends on content alone, so these loads can be
//! started for many atoms at once. Nothing here changes a space, and a wrong guess costs only time.

use smallvec::SmallVec;

use super::draft::{link_hash, node_hash};
use super::frame::Frame;
use super::shard::Shard;
use super::{Atom, AtomSpace, Id};
use crate::tuning::MIN_PREFETCHED;
use crate::types::Type;

/// Collects the atoms that are about to be added.
#[derive(Default)]
pub(crate) struct Prefetcher {
    wanted: Vec<Wanted>,
    /// The same in the order of their shards. It is kept for its allocation.
    sorted: Vec<Wanted>,
}

#[derive(Clone, Copy)]
struct Wanted {
    hash: u32,
    ty: Type,
}

impl Prefetcher {
    /// The hash that a node will most likely have.
    #[inline]
    pub fn hash_of(ty: Type, name: &str) -> u32 {
        node_hash(ty, name)
    }

    /// Adds an atom by its hash.
    #[inline]
    pub fn push(&mut self, hash: u32, ty: Type) {
        self.wanted.push(Wanted { hash, ty });
    }

    /// Adds a link whose members have these hashes, and returns its own.
    #[inline]
    pub fn push_link(&mut self, ty: Type, members: impl Iterator<Item = u32>) -> u32 {
        let hash = link_hash(ty, members);
        self.push(hash, ty);
        hash
    }

    /// Starts the loads for all atoms so far, and forgets them.
    pub fn start(&mut self, space: &AtomSpace) {
        if self.wanted.len() >= MIN_PREFETCHED {
            let frame = space.frame();
            self.sort_by_shard(frame);
            let same_shard =
                |a: &Wanted, b: &Wanted| frame.shard_index(a.hash) == frame.shard_index(b.hash);
            for run in self.sorted.chunk_by(same_shard) {
                prefetch_in_shard(&frame.shard(run[0].hash), run);
            }
        }
        self.wanted.clear();
    }

    /// A counting sort, so that each shard is locked once.
    fn sort_by_shard(&mut self, frame: &Frame) {
        let mut starts = [0; 257];
        for wanted in &self.wanted {
            starts[frame.shard_index(wanted.hash) + 1] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }

        self.sorted.clone_from(&self.wanted);
        for &wanted in &self.wanted {
            let next = &mut starts[frame.shard_index(wanted.hash)];
            self.sorted[*next] = wanted;
            *next += 1;
        }
    }
}

/// Each of the three passes reads what the one before it has asked for.
fn prefetch_in_shard(shard: &Shard, atoms: &[Wanted]) {
    for &Wanted { hash, ty } in atoms {
        if let Some(table) = shard.table(ty) {
            table.prefetch(hash);
        }
    }

    let mut found = SmallVec::<[&Atom; 32]>::new();
    for &Wanted { hash, ty } in atoms {
        if let Some(atom) = shard
            .table(ty)
            .and_then(|table| table.first_with_hash(hash))
        {
            atom.prefetch();
            found.push(atom);
        }
    }

    for atom in found {
        atom.prefetch_name();
        atom.handle.prefetch_incoming();
    }
}

impl Atom {
    /// Starts to load the atom's record.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.id().prefetch_record();
    }

    /// The same, before [`Self::from_number`]. Any number will do.
    #[inline]
    pub(crate) fn prefetch_numbered(number: u32) {
        if let Some(id) = Id::checked(number) {
            id.prefetch_record();
        }
    }

    /// Starts to load a node's name.
    #[inline]
    pub(crate) fn prefetch_name(&self) {
        self.handle.prefetch_name();
    }
}
