//! Listing and counting the atoms that a space sees, by type.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::vec::IntoIter;

use rayon::prelude::*;

use super::shard::Shard;
use super::{Atom, AtomSpace, ByContent};
use crate::tuning::MIN_PARALLEL_LISTING;
use crate::types::{StateLink, Type};

/// What one frame, or one of its shards, has and hides.
#[derive(Default)]
struct Contents {
    own: Vec<Atom>,
    hidden: Vec<Atom>,
}

/// Each listing is a snapshot, in no promised order, with each content once. The space may change
/// while it is walked.
impl AtomSpace {
    /// All atoms.
    pub fn atoms(&self) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.atoms_where(|_| true)
    }

    /// The atoms of exactly this type.
    pub fn atoms_of_type(&self, ty: Type) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.atoms_where(|other| other == ty)
    }

    /// The atoms of this type and of its subtypes.
    pub fn atoms_under(&self, ty: Type) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.atoms_where(|other| other.is_a(ty))
    }

    /// How many atoms the space sees.
    pub fn len(&self) -> usize {
        self.counts_where(|_| true).values().sum()
    }

    /// Whether the space sees no atom.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many atoms have exactly this type.
    pub fn count(&self, ty: Type) -> usize {
        self.counts_where(|other| other == ty).values().sum()
    }

    /// The count of each type that has atoms.
    pub fn counts(&self) -> impl Iterator<Item = (Type, usize)> + use<> {
        let counts = self.counts_where(|_| true);
        counts.into_iter().filter(|&(_, count)| count > 0)
    }

    /// Like `atoms_where` in a space without frames, but leaves the lazy links out.
    pub(crate) fn made_atoms_where(&self, is_wanted: impl Fn(Type) -> bool) -> Vec<Atom> {
        let mut atoms = Vec::new();
        for shard in self.frame().shards() {
            atoms.extend(shard.atoms(&is_wanted).cloned());
        }
        atoms
    }

    fn counts_where(&self, is_wanted: impl Fn(Type) -> bool) -> BTreeMap<Type, usize> {
        if self.parents().is_empty() {
            return self.own_counts(is_wanted);
        }
        self.with_count_delta(|delta, base| {
            let mut counts = base.own_counts(&is_wanted);
            for (&ty, &difference) in delta.by_type() {
                if is_wanted(ty) {
                    let count = counts.entry(ty).or_default();
                    *count = count.saturating_add_signed(difference);
                }
            }
            counts
        })
    }

    fn own_counts(&self, is_wanted: impl Fn(Type) -> bool) -> BTreeMap<Type, usize> {
        let mut counts = BTreeMap::new();
        let lazy = self.frame().lock_lazy();
        for (ty, count) in lazy.iter().flat_map(|lazy| lazy.counts()) {
            if is_wanted(ty) {
                *counts.entry(ty).or_default() += count;
            }
        }
        for shard in self.frame().shards() {
            for (ty, table) in shard.tables(&is_wanted) {
                *counts.entry(ty).or_default() += table.len();
            }
        }
        counts
    }

    /// The atoms of the wanted types, by id. That is their order in memory, and roughly of
    /// creation.
    pub(crate) fn atoms_where(&self, is_wanted: impl Fn(Type) -> bool + Sync) -> IntoIter<Atom> {
        let in_parallel = self.estimate_count(&is_wanted) >= MIN_PARALLEL_LISTING;
        let isolation = &self.frame().isolation;
        if !is_wanted(StateLink) || !isolation.has_states.load(SeqCst) {
            return self.list(is_wanted, in_parallel).into_iter();
        }

        // A State and the one that replaces it lie in different shards, so States need a lock.
        let mut atoms = self.list(|ty| is_wanted(ty) && !ty.is_a(StateLink), in_parallel);
        let no_replacement = isolation.states.lock();
        atoms.extend(self.list(|ty| is_wanted(ty) && ty.is_a(StateLink), false));
        drop(no_replacement);
        atoms.sort_by_key(Atom::id);
        atoms.into_iter()
    }

    fn list(&self, is_wanted: impl Fn(Type) -> bool + Sync, in_parallel: bool) -> Vec<Atom> {
        let mut atoms = Vec::new();
        // What nearer frames have or hide. The last frame, usually the largest, adds nothing to it.
        let mut shadowed = foldhash::HashSet::default();
        let mut frames = self.lineage().peekable();
        while let Some(frame) = frames.next() {
            let Contents { mut own, hidden } = frame.contents(&is_wanted, in_parallel);
            if !shadowed.is_empty() {
                own.retain(|atom| !shadowed.contains(&ByContent::of(atom)));
            }
            if frames.peek().is_some() {
                shadowed.extend(own.iter().cloned().chain(hidden).map(ByContent));
            }
            atoms.append(&mut own);
        }

        if in_parallel {
            atoms.par_sort_unstable_by_key(Atom::id);
        } else {
            atoms.sort_unstable_by_key(Atom::id);
        }
        atoms.retain(|atom| !self.is_shadowed_state(atom));
        atoms
    }

    fn contents(&self, is_wanted: impl Fn(Type) -> bool + Sync, in_parallel: bool) -> Contents {
        self.make_of_types(&is_wanted);
        let read = |shard: &Shard| {
            let mut own = Vec::new();
            for (_, table) in shard.tables(&is_wanted) {
                own.extend(table.iter().cloned());
            }
            let hidden = shard.hidden.iter().cloned().collect();
            Contents { own, hidden }
        };
        let parts = if in_parallel {
            self.frame().par_map_shards(read)
        } else {
            self.frame().shards().map(|shard| read(&shard)).collect()
        };

        let mut all = Contents::default();
        for mut part in parts {
            all.own.append(&mut part.own);
            all.hidden.append(&mut part.hidden);
        }
        all
    }
}
