//! What the query engine asks of a space: quick estimates, and holders in bulk.

use std::borrow::Borrow;
use std::sync::atomic::Ordering::Acquire;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::draft::LinkDraft;
use super::{Atom, AtomSpace, Id};
use crate::types::Type;

/// From this many atoms on, they are listed on all cores.
pub(super) const MANY_ATOMS: usize = 1 << 18;

/// The holders that one core takes at a time.
const SHARE: usize = 1 << 12;

/// Equal at two times only if a space saw the same atoms of some types at both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Edition {
    serial: u64,
    removals: u64,
    count: usize,
}

impl AtomSpace {
    pub(crate) fn edition(&self, wanted: impl Fn(Type) -> bool) -> Edition {
        let count = self.rough_count(wanted);
        let removals = self.lineage().map(|space| space.frame().removals.load(Acquire)).sum();
        Edition { serial: self.frame().serial, removals, count }
    }

    /// Equal at two times only if the same copies of atoms held the space's values at both,
    /// apart from changes to the values themselves.
    pub(crate) fn layering(&self) -> Edition {
        match self.is_flat() {
            true => Edition { serial: self.frame().serial, removals: 0, count: usize::MAX },
            false => self.edition(|_| true),
        }
    }

    /// Whether the space sees exactly the atoms that have it as their home.
    #[inline]
    pub(crate) fn is_flat(&self) -> bool {
        self.parents().is_empty() && !self.frame().hides_atoms()
    }

    /// At most how many atoms have such a type.
    pub(crate) fn rough_count(&self, wanted: impl Fn(Type) -> bool) -> usize {
        let shards = self.lineage().flat_map(|space| space.frame().shards());
        shards
            .map(|shard| {
                shard
                    .tables()
                    .filter(|&(ty, _)| wanted(ty))
                    .map(|(_, table)| table.len())
                    .sum::<usize>()
            })
            .sum()
    }

    /// At most how many links of this type hold the atom. A hub is not read.
    #[inline]
    pub(crate) fn rough_incoming_count(&self, atom: &Atom, ty: Type) -> usize {
        let count = |copy: &Atom| copy.0.with_holders(|holders| holders.rough_count(ty));
        if atom.frame().is_some() || (self.is_flat() && self.plainly_holds(atom)) {
            return count(atom);
        }
        let in_frame = |space: &Self| {
            let shard = space.frame().shard(atom.content_hash());
            shard.get(atom).or(shard.hidden.get(atom)).map_or(0, count)
        };
        self.lineage().map(in_frame).sum()
    }

    /// Appends what `incoming_of_type` lists.
    pub(crate) fn append_incoming(&self, atom: &Atom, ty: Type, into: &mut Vec<Atom>) {
        if !(self.is_flat() && self.plainly_holds(atom)) {
            return into.append(&mut self.visible_holders(atom, Some(ty)));
        }
        let mut ids = SmallVec::<[Id; 32]>::new();
        atom.0.with_holders(|holders| holders.for_each(Some(ty), |id| ids.push(id)));
        let append = |batch: &[Id], into: &mut Vec<Atom>| {
            // Plain loads overlap, and counting does not. A slot may have been reused meanwhile.
            let mine: SmallVec<[Id; 64]> =
                batch.iter().copied().filter(|id| id.home() == Some(self.id())).collect();
            into.extend(
                mine.into_iter()
                    .filter_map(Atom::at)
                    .filter(|link| link.atom_type() == ty && self.plainly_holds(link)),
            );
        };
        into.reserve(ids.len());
        if ids.len() < 4 * SHARE {
            return ids.chunks(64).for_each(|batch| append(batch, into));
        }
        let shares = ids.par_chunks(SHARE).map(|share| {
            let mut links = Vec::with_capacity(share.len());
            share.chunks(64).for_each(|batch| append(batch, &mut links));
            links
        });
        shares.collect::<Vec<_>>().iter_mut().for_each(|links| into.append(links));
    }

    /// In a flat space, the holders of this type that came after `known`. `None` unless all of
    /// those are still there, in order, and few have come since.
    pub(crate) fn incoming_after(
        &self,
        atom: &Atom,
        ty: Type,
        known: &[Atom],
    ) -> Option<Vec<Atom>> {
        let (mut expected, mut is_prefix, mut newer) = (known.iter(), true, Vec::new());
        atom.0.with_holders(|holders| {
            holders.for_each(Some(ty), |id| match expected.next() {
                Some(link) => is_prefix &= link.id() == id,
                None => newer.push(id),
            });
        });
        (is_prefix && expected.len() == 0 && newer.len() <= known.len() / 8).then(|| {
            let links = newer.into_iter().filter_map(Atom::at);
            links.filter(|link| link.atom_type() == ty && self.plainly_holds(link)).collect()
        })
    }

    pub(crate) fn find_unchecked_link<M: Borrow<Atom>>(
        &self,
        ty: Type,
        members: &[M],
    ) -> Option<Atom> {
        LinkDraft::unchecked(ty, members, |draft| Ok(self.lookup(draft))).ok()?
    }
}
