//! Cardinality estimates and samples, for the query planner. None of them reads a whole hub.

use super::{Atom, AtomSpace};
use crate::types::Type;

impl AtomSpace {
    /// An upper bound on the atoms of the wanted types.
    pub(crate) fn estimate_count(&self, is_wanted: impl Fn(Type) -> bool) -> usize {
        let mut count = 0;
        for blocks in self.lineage().filter_map(Self::blocks) {
            let counts = blocks.iter().flat_map(|block| block.lazy_counts());
            count += counts
                .filter(|&(ty, _)| is_wanted(ty))
                .map(|(_, count)| count)
                .sum::<usize>();
        }
        for shard in self.lineage().flat_map(|space| space.frame().shards()) {
            for (_, table) in shard.tables(&is_wanted) {
                count += table.len();
            }
        }
        count
    }

    /// An upper bound on the links of this type that hold the atom.
    #[inline]
    pub(crate) fn estimate_incoming(&self, atom: &Atom, ty: Type) -> usize {
        let estimate = |copy: &Atom| {
            let lazy = if copy.is_in_rows() {
                copy.estimate_lazy_incoming(ty)
            } else {
                0
            };
            lazy + copy
                .handle
                .with_incoming(|incoming| incoming.estimate_count(ty))
        };
        if atom.is_space() || (self.is_flat() && self.contains_directly(atom)) {
            return estimate(atom);
        }
        let mut total = 0;
        for copy in self.copies(atom) {
            total += estimate(&copy);
        }
        total
    }

    /// Like `append_incoming`, but reads only about `limit` links.
    pub(crate) fn append_some_incoming(
        &self,
        atom: &Atom,
        ty: Type,
        limit: usize,
        into: &mut Vec<Atom>,
    ) {
        let mut links = Vec::new();
        if atom.is_space() {
            atom.collect_some_incoming(ty, limit, &mut links);
        } else {
            for copy in self.copies(atom) {
                if copy.is_in_rows() {
                    copy.make_some_incoming(Some(ty), Some(limit));
                }
                copy.collect_some_incoming(ty, limit, &mut links);
            }
        }
        into.extend(links.into_iter().filter(|link| self.sees(link)));
    }

    /// At most `limit` of the atoms of the wanted types.
    pub(crate) fn some_atoms_where(
        &self,
        is_wanted: impl Fn(Type) -> bool,
        limit: usize,
    ) -> Vec<Atom> {
        for frame in self.lineage() {
            frame.make_some_of_types(&is_wanted, limit);
        }
        let mut atoms = Vec::new();
        for shard in self.lineage().flat_map(|space| space.frame().shards()) {
            for (_, table) in shard.tables(&is_wanted) {
                atoms.extend(table.sample().take(limit - atoms.len()).cloned());
            }
            if atoms.len() == limit {
                break;
            }
        }
        atoms.retain(|atom| self.sees(atom));
        atoms
    }
}
