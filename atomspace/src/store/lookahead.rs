//! Asks for the memory that adding many atoms will read, before they are added.
//!
//! Adding an atom waits for a slot of a table, then for the record that the slot names, then for
//! that record's name or holders. A hash depends on content alone, so these loads can be started
//! for many atoms at once. Nothing here changes a space, and a wrong guess costs only time.

use smallvec::SmallVec;

use super::draft::NodeDraft;
use super::{Atom, AtomSpace};
use crate::hash::{finish, mix};
use crate::types::Type;

/// The hashes of atoms that are about to be added.
#[derive(Default)]
pub struct Prefetcher {
    wanted: Vec<(u32, Type)>,
    by_shard: Vec<(u32, Type)>,
}

impl Prefetcher {
    /// So many atoms give each shard enough loads to overlap, and still fit a core's cache.
    pub const ENOUGH: usize = 2000;

    /// The hash of a node.
    #[inline]
    pub fn hash_of(ty: Type, name: &str) -> u32 {
        NodeDraft::hash_of(ty, name)
    }

    /// Notes a link whose members have these hashes, and returns its own.
    #[inline]
    pub fn link(&mut self, ty: Type, members: impl Iterator<Item = u32>) -> u32 {
        self.note(
            finish(members.fold(ty.name_hash(), |hash, member| mix(hash, member.into()))),
            ty,
        )
    }

    /// Notes an atom by its hash, and returns that.
    #[inline]
    pub fn note(&mut self, hash: u32, ty: Type) -> u32 {
        self.wanted.push((hash, ty));
        hash
    }

    /// Starts the loads for all that was noted, and forgets it.
    pub fn start(&mut self, space: &AtomSpace) {
        if self.wanted.len() < 8 {
            return self.wanted.clear();
        }
        let frame = space.frame();
        let mut places = [0; 257];
        self.wanted
            .iter()
            .for_each(|it| places[frame.shard_number(it.0) + 1] += 1);
        (1..places.len()).for_each(|at| places[at] += places[at - 1]);
        self.by_shard.clone_from(&self.wanted);
        for wanted in self.wanted.drain(..) {
            let place = &mut places[frame.shard_number(wanted.0)];
            self.by_shard[*place] = wanted;
            *place += 1;
        }
        for run in self
            .by_shard
            .chunk_by(|a, b| frame.shard_number(a.0) == frame.shard_number(b.0))
        {
            let shard = frame.shard(run[0].0);
            let searches = || {
                run.iter()
                    .filter_map(|&(hash, ty)| Some((shard.of_type(ty)?, hash)))
            };
            searches().for_each(|(table, hash)| table.prefetch(hash));
            let found = searches().filter_map(|(table, hash)| table.first_with(hash));
            let found: SmallVec<[_; 32]> = found.inspect(|atom| atom.0.prefetch_record()).collect();
            for atom in found {
                atom.0.prefetch_name();
                atom.0.prefetch_holders();
            }
        }
    }
}

impl Atom {
    /// Starts to load its record.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.0.prefetch_record();
    }
}
