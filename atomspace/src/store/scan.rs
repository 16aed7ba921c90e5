//! What the query engine asks of a space: quick estimates, and holders in bulk.

use std::borrow::Borrow;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::draft::LinkDraft;
use super::{Atom, AtomSpace, Id};
use crate::types::{StateLink, Type};

/// From this many atoms on, they are listed on all cores.
pub(super) const MANY_ATOMS: usize = 1 << 18;

/// The holders that one core takes at a time.
const SHARE: usize = 1 << 12;

impl AtomSpace {
    /// Whether the space sees exactly the atoms that have it as their home.
    #[inline]
    pub(crate) fn is_flat(&self) -> bool {
        self.parents().is_empty() && !self.frame().hides_atoms()
    }

    /// At most how many atoms have such a type.
    pub(crate) fn estimate_count(&self, wanted: impl Fn(Type) -> bool) -> usize {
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
    pub(crate) fn estimate_incoming(&self, atom: &Atom, ty: Type) -> usize {
        let count = |copy: &Atom| copy.0.with_holders(|holders| holders.estimate_count(ty));
        if atom.frame().is_some() || (self.is_flat() && self.contains_directly(atom)) {
            return count(atom);
        }
        let mut total = 0;
        self.each_copy(atom, |copy| total += count(copy));
        total
    }

    /// Appends what `incoming_of_type` lists.
    pub(crate) fn append_incoming(&self, atom: &Atom, ty: Type, into: &mut Vec<Atom>) {
        if !(self.is_flat() && self.contains_directly(atom)) || ty.is_a(StateLink) {
            return into.append(&mut self.settled_holders(atom, Some(ty)));
        }
        let mut ids = SmallVec::<[Id; 32]>::new();
        atom.0
            .with_holders(|holders| holders.for_each(Some(ty), |id| ids.push(id)));
        let append = |batch: &[Id], into: &mut Vec<Atom>| {
            // Plain loads overlap, and counting does not. A slot may have been reused meanwhile.
            let mine: SmallVec<[Id; 64]> = batch
                .iter()
                .copied()
                .filter(|id| id.home() == Some(self.id()))
                .collect();
            into.extend(
                mine.into_iter()
                    .filter_map(Atom::from_id)
                    .filter(|link| link.atom_type() == ty && self.contains_directly(link)),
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
        shares
            .collect::<Vec<_>>()
            .iter_mut()
            .for_each(|links| into.append(links));
    }

    /// Like `append_incoming`, but reads only about `limit` holders.
    pub(crate) fn append_some_incoming(
        &self,
        atom: &Atom,
        ty: Type,
        limit: usize,
        into: &mut Vec<Atom>,
    ) {
        let mut links = Vec::new();
        let mut read = |copy: &Atom| {
            copy.0.with_holders(|holders| {
                holders.for_some(ty, limit, |link| links.extend(Atom::from_id(link)))
            });
        };
        if atom.frame().is_some() {
            read(atom)
        } else {
            self.each_copy(atom, read)
        }
        into.extend(links.into_iter().filter(|link| self.sees(link)));
    }

    /// At most `limit` of the atoms of such types.
    pub(crate) fn some_atoms_where(
        &self,
        wanted: impl Fn(Type) -> bool,
        limit: usize,
    ) -> Vec<Atom> {
        let mut atoms = Vec::new();
        for shard in self.lineage().flat_map(|space| space.frame().shards()) {
            for (_, table) in shard.tables().filter(|&(ty, _)| wanted(ty)) {
                atoms.extend(table.sample().take(limit - atoms.len()).cloned());
            }
            if atoms.len() == limit {
                break;
            }
        }
        atoms.retain(|atom| self.sees(atom));
        atoms
    }

    pub(crate) fn find_unchecked_link<M: Borrow<Atom>>(
        &self,
        ty: Type,
        members: &[M],
    ) -> Option<Atom> {
        LinkDraft::unchecked(ty, members, |draft| Ok(self.lookup(draft))).ok()?
    }
}
