//! Listing and counting what a space sees: by type, and by what the links hold.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::SeqCst;
use std::vec::IntoIter;

use rayon::prelude::*;

use super::frame::Shard;
use super::scan::MANY_ATOMS;
use super::{Atom, AtomSpace, ByContent};
use crate::types::{self, Type};

/// Fewer links than this are quicker to list than to look up in a census.
const MIN_CENSUS: usize = 32;
/// Fewer links than this are quicker to list than it is to ask every shard for the patterns.
const MIN_HUB: usize = 256;

/// Every listing is a snapshot, in no promised order, with each content once. The space may change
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
        self.count_where(|_| true).values().sum()
    }

    /// Whether the space sees no atom.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many atoms have exactly this type.
    pub fn count(&self, ty: Type) -> usize {
        self.count_where(|other| other == ty).values().sum()
    }

    /// The count of each type that has atoms.
    pub fn counts(&self) -> impl Iterator<Item = (Type, usize)> + use<> {
        self.count_where(|_| true)
            .into_iter()
            .filter(|&(_, count)| count > 0)
    }

    /// The links that hold `atom` directly; for a space, also its children.
    pub fn incoming(&self, atom: &Atom) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.settled_holders(atom, None).into_iter()
    }

    /// The links of exactly this type that hold `atom` directly. A hub's other links are not read.
    pub fn incoming_of_type(
        &self,
        atom: &Atom,
        ty: Type,
    ) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.settled_holders(atom, Some(ty)).into_iter()
    }

    /// How many links hold `atom`: all of them, or those of one exact type. A hub's links are not read.
    pub fn incoming_count(&self, atom: &Atom, only: Option<Type>) -> usize {
        let own_count = |base: &Self, copy: &Atom| {
            copy.0
                .with_holders(|holders| holders.own_count(only, base.id()))
        };
        if atom.frame().is_none() && self.is_flat() && self.contains_directly(atom) {
            return own_count(self, atom);
        }
        // What a listing would read: each copy of the atom, and its holders.
        let mut cost = 0;
        let is_costly = self.each_frame_with(atom.content_hash(), |space| {
            let shard = space.frame().shard(atom.content_hash());
            cost += 1 + shard
                .get(atom)
                .map_or(0, |copy| copy.0.with_holders(|holders| holders.count(None)));
            if cost > MIN_CENSUS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        if is_costly.is_some() && !self.parents().is_empty() && atom.frame().is_none() {
            let count = self.with_census(|census, base| {
                let in_base = base.find(atom).map_or(0, |copy| own_count(base, &copy));
                (base.is_flat() && !census.hides(atom))
                    .then(|| in_base.saturating_add_signed(census.extra_incoming(atom, only)))
            });
            if let Some(count) = count {
                return count;
            }
        }
        self.visible_holders(atom, only).len()
    }

    /// Like `incoming_count`, without the links that are patterns.
    pub(crate) fn incoming_fact_count(&self, atom: &Atom, only: Option<Type>) -> usize {
        let count = self.incoming_count(atom, only);
        let patterns = (count >= MIN_HUB)
            .then(|| self.possible_patterns(count / 4))
            .flatten();
        let Some(patterns) = patterns else {
            let holders = self.settled_holders(atom, only);
            return holders.iter().filter(|link| !self.is_pattern(link)).count();
        };
        let is_holder = |link: &&Atom| {
            only.is_none_or(|ty| link.atom_type() == ty)
                && link
                    .members()
                    .iter()
                    .any(|member| member.same_content(atom))
        };
        count.saturating_sub(
            patterns
                .iter()
                .filter(is_holder)
                .filter(|link| self.is_pattern(link))
                .count(),
        )
    }

    /// Every atom that may be a pattern, found upward from the variables and wildcards. `None` if that
    /// would read more than `budget` atoms.
    fn possible_patterns(&self, budget: usize) -> Option<foldhash::HashSet<Atom>> {
        let is_blank = |ty: Type| {
            ty.is_a(types::VariableNode)
                || [types::SignNode, types::ChoiceLink, types::SignatureLink].contains(&ty)
        };
        let mut budget = budget.checked_sub(self.frame().depth)?;
        budget = budget.checked_sub(self.estimate_count(is_blank))?;
        let mut waiting: Vec<Atom> = self.atoms_where(is_blank).collect();
        let mut found = foldhash::HashSet::default();
        while let Some(part) = waiting.pop() {
            if found.insert(part.clone()) {
                budget = budget.checked_sub(self.incoming_count(&part, None))?;
                waiting.extend(self.incoming(&part).filter(Atom::may_be_pattern));
            }
        }
        Some(found)
    }

    /// The frame's own atoms, and the atoms of its ancestors that it hides.
    pub(crate) fn own_and_hidden(&self) -> (Vec<Atom>, Vec<Atom>) {
        let (mut own, mut hidden) = (Vec::new(), Vec::new());
        for shard in self.frame().shards() {
            shard
                .tables()
                .for_each(|(_, table)| own.extend(table.iter().cloned()));
            hidden.extend(shard.hidden.iter().cloned());
        }
        own.sort_unstable_by_key(Atom::id);
        (own, hidden)
    }

    fn count_where(&self, wanted: impl Fn(Type) -> bool + Sync) -> BTreeMap<Type, usize> {
        if self.parents().is_empty() {
            return self.own_counts(wanted);
        }
        self.with_census(|census, base| {
            let mut counts = base.own_counts(&wanted);
            for (&ty, &difference) in census.by_type().iter().filter(|(ty, _)| wanted(**ty)) {
                let count = counts.entry(ty).or_default();
                *count = count.saturating_add_signed(difference);
            }
            counts
        })
    }

    fn own_counts(&self, wanted: impl Fn(Type) -> bool) -> BTreeMap<Type, usize> {
        let mut counts = BTreeMap::new();
        for shard in self.frame().shards() {
            for (ty, table) in shard.tables().filter(|&(ty, _)| wanted(ty)) {
                *counts.entry(ty).or_default() += table.len();
            }
        }
        counts
    }

    pub(crate) fn atoms_where(&self, wanted: impl Fn(Type) -> bool + Sync) -> IntoIter<Atom> {
        let is_long = self.estimate_count(&wanted) >= MANY_ATOMS;
        let gate = &self.frame().gate;
        if !wanted(types::StateLink) || !gate.has_states.load(SeqCst) {
            return self.list(wanted, is_long).into_iter();
        }
        // A State and the one that replaces it lie in different shards.
        let mut listed = self.list(|ty| wanted(ty) && !ty.is_a(types::StateLink), is_long);
        let settled = gate.states.lock();
        listed.extend(self.list(|ty| wanted(ty) && ty.is_a(types::StateLink), false));
        drop(settled);
        listed.sort_by_key(Atom::id);
        listed.into_iter()
    }

    /// If it `is_long`, on all cores.
    fn list(&self, wanted: impl Fn(Type) -> bool + Sync, is_long: bool) -> Vec<Atom> {
        let mut listed = Vec::new();
        // What nearer frames have or hide. The last frame, usually the largest, adds nothing to it.
        let mut settled = foldhash::HashSet::default();
        let mut frames = self.lineage().peekable();
        while let Some(space) = frames.next() {
            let (mut own, mut hidden) = (Vec::new(), Vec::new());
            let list = |shard: &Shard| {
                let mut own = Vec::new();
                let tables = shard.tables().filter(|&(ty, _)| wanted(ty));
                tables.for_each(|(_, table)| own.extend(table.iter().cloned()));
                (own, Vec::from_iter(shard.hidden.iter().cloned()))
            };
            let parts = match is_long {
                true => space.frame().each_shard(list),
                false => space.frame().shards().map(|shard| list(&shard)).collect(),
            };
            for (mut visible, mut covered) in parts {
                own.append(&mut visible);
                hidden.append(&mut covered);
            }
            if !settled.is_empty() {
                own.retain(|atom| !settled.contains(&ByContent(atom.clone())));
            }
            if frames.peek().is_some() {
                settled.extend(own.iter().cloned().chain(hidden).map(ByContent));
            }
            listed.append(&mut own);
        }
        // Roughly the order of creation, and the order in memory.
        match is_long {
            true => listed.par_sort_unstable_by_key(Atom::id),
            false => listed.sort_unstable_by_key(Atom::id),
        }
        listed.retain(|atom| !self.covers_state(atom));
        listed
    }

    /// Like `visible_holders`, but never between a State and the one that replaces it.
    pub(super) fn settled_holders(&self, atom: &Atom, only: Option<Type>) -> Vec<Atom> {
        let mut holders = self.holders_of_copies(atom, only);
        if holders.iter().any(|link| link.is_a(types::StateLink)) {
            let _settled = self.frame().gate.states.lock();
            return self.visible_holders(atom, only);
        }
        holders.retain(|link| link.is_a(types::AtomSpace) || self.sees(link));
        holders
    }

    pub(super) fn visible_holders(&self, atom: &Atom, only: Option<Type>) -> Vec<Atom> {
        let mut holders = self.holders_of_copies(atom, only);
        holders.retain(|link| link.is_a(types::AtomSpace) || self.sees(link));
        holders
    }

    /// Whether this very copy is the one that the space sees.
    #[inline]
    pub(super) fn sees(&self, atom: &Atom) -> bool {
        self.contains_directly(atom)
            || (self.lineage_owns(atom) && self.lookup(atom).as_ref() == Some(atom))
    }

    /// The holders, in whichever frame, of every copy of `atom` down to where it is hidden.
    pub(super) fn holders_of_copies(&self, atom: &Atom, only: Option<Type>) -> Vec<Atom> {
        let mut holders = Vec::new();
        if atom.frame().is_some() || (self.parents().is_empty() && self.contains_directly(atom)) {
            atom.collect_holders(only, &mut holders);
        } else {
            self.each_copy(atom, |copy| copy.collect_holders(only, &mut holders));
        }
        holders
    }

    /// Visits every copy of `atom`, down to where it is hidden. `visit` runs under a shard's lock.
    pub(super) fn each_copy(&self, atom: &Atom, mut visit: impl FnMut(&Atom)) {
        self.each_frame_with(atom.content_hash(), |space| {
            let shard = space.frame().shard(atom.content_hash());
            let hidden = shard.hidden.get(atom);
            // Links above a frame keep hold of the atom that it hid.
            let kept = hidden.filter(|hidden| hidden.home() == Some(space.id()));
            if let Some(copy) = shard.get(atom).or(kept) {
                visit(copy);
            }
            if hidden.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
    }
}

impl Atom {
    /// Appends the links, in whichever frame, that hold this very atom.
    pub(super) fn collect_holders(&self, only: Option<Type>, into: &mut Vec<Self>) {
        self.0.with_holders(|holders| {
            holders.for_each(only, |link| into.extend(link.upgrade().map(Self)));
        });
    }
}
