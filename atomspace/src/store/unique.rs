//! Links of which a subject has only one: State, Define, Pipe, TypedAtom and Grant.
//!
//! The *subject* is the first member. A second State replaces the first, a second Grant is ignored,
//! and any other second link is an error. A frame's State *shadows* those of its ancestors.

use std::sync::atomic::Ordering::SeqCst;

use super::draft::{LinkDraft, Probe};
use super::sync::{Mutex, MutexGuard};
use super::{Atom, AtomSpace};
use crate::error::{Error, Result};
use crate::tuning::{LATEST_STATES, MIN_STATES_TO_SEARCH};
use crate::types::{self, Type};

/// Makes looking for a subject's link and storing another one step.
///
/// The locks are striped by hash. They belong to the process, because a frame with several parents
/// reads spaces that share nothing else.
fn lock_subject(subject: &Atom) -> MutexGuard<'static, ()> {
    static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; _];
    LOCKS[subject.content_hash() as usize % LOCKS.len()].lock()
}

/// A search through the frames' tables would have been too long, or met something hidden.
struct GaveUp;

impl AtomSpace {
    /// What `subject` is bound to by a link of type `binder`: a `StateLink`, `DefineLink`,
    /// `PipeLink`, `TypedAtomLink` or `GrantLink`.
    pub fn binding(&self, binder: Type, subject: &Atom) -> Option<Atom> {
        self.binding_link(binder, subject)?
            .members()
            .get(1)
            .cloned()
    }

    /// The link that `binding` reads.
    pub(crate) fn binding_link(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        if self.estimate_states(ty, subject) >= MIN_STATES_TO_SEARCH {
            let _locked = lock_subject(subject);
            return self.binding_link_locked(ty, subject);
        }
        let found = self.find_among_incoming(ty, subject);
        if found.is_some() || !ty.is_a(types::StateLink) {
            return found;
        }
        // The State that was listed may have been replaced before it was looked at.
        let _locked = lock_subject(subject);
        self.find_among_incoming(ty, subject)
    }

    /// An upper bound on the subject's States in all frames, or 0 if `ty` is no State.
    fn estimate_states(&self, ty: Type, subject: &Atom) -> usize {
        if ty.is_a(types::StateLink) {
            self.estimate_incoming(subject, ty)
        } else {
            0
        }
    }

    /// Like `binding_link`, for a caller who holds the subject's lock.
    fn binding_link_locked(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        let state_count = self.estimate_states(ty, subject);
        if state_count >= MIN_STATES_TO_SEARCH
            && let Ok(state) = self.find_in_tables(ty, subject, state_count)
        {
            return state;
        }
        self.find_among_incoming(ty, subject)
    }

    /// Looks for the subject's State in each frame's tables, nearest first, within `budget` reads.
    /// That is quick where frame after frame has set one.
    fn find_in_tables(
        &self,
        ty: Type,
        subject: &Atom,
        mut budget: usize,
    ) -> Result<Option<Atom>, GaveUp> {
        let is_state = |link: &Atom| link.atom_type() == ty && binds(link, subject);
        for space in self.lineage() {
            let mut found = None;
            for shard in space.frame().shards() {
                let states = shard.table(ty);
                let cost = 1 + shard.hidden.len() + states.map_or(0, |states| states.len());
                budget = budget.checked_sub(cost).ok_or(GaveUp)?;
                if shard
                    .hidden
                    .iter()
                    .any(|atom| is_state(atom) || atom.same_content(subject))
                {
                    return Err(GaveUp);
                }
                if let (None, Some(states)) = (&found, states) {
                    found = states.iter().find(|link| is_state(link)).cloned();
                }
            }
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn find_among_incoming(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        let mut links = self.incoming_of_copies(subject, Some(ty));
        links.retain(|link| binds(link, subject));
        // The nearest comes first, since proving that each of the others is shadowed takes long.
        links.sort_by_cached_key(|link| self.distance_to_home(link));
        links.into_iter().find(|link| self.sees(link))
    }

    /// Stores a link of a unique type, whose members this space sees.
    pub(super) fn store_unique(
        &self,
        draft: &LinkDraft<'_>,
        original: Option<&Atom>,
    ) -> Result<Atom> {
        let ty = draft.ty();
        let subject = match draft.members.first() {
            Some(&subject) if !is_pattern(ty, subject, || draft.is_closed()) => subject,
            _ => return self.store_link(draft, original),
        };

        let _guard = self.begin_write()?;
        let isolation = &self.frame().isolation;
        if ty.is_a(types::StateLink) {
            isolation.has_states.store(true, SeqCst);
        }
        let _locked = lock_subject(subject);
        let Some(existing) = self.binding_link_locked(ty, subject) else {
            return self.store_link(draft, original);
        };

        let is_same = draft.hash() == existing.content_hash() && draft.matches(&existing);
        if is_same || ty.is_a(types::GrantLink) {
            return Ok(existing);
        }
        if !ty.is_a(types::StateLink) {
            return Err(Error::Redefinition {
                name: subject.excerpt(),
                definition: existing.excerpt(),
            });
        }

        // The new state goes in first, so that readers never find the subject without one.
        let _no_listing = isolation.states.lock();
        let state = self.store_link(draft, original)?;
        if self.is_home_of(&existing) {
            self.remove_tree(&existing, |_| true);
        }
        Ok(state)
    }

    /// Whether `atom` is a lower frame's State for a subject that has a nearer one.
    #[inline]
    pub(super) fn is_shadowed_state(&self, atom: &Atom) -> bool {
        !self.is_home_of(atom) && atom.is_a(types::StateLink) && self.has_nearer_state(atom)
    }

    fn has_nearer_state(&self, state: &Atom) -> bool {
        let ty = state.atom_type();
        let subject = &state.members()[0];
        let own_distance = match self.distance_to_home(state) {
            Some(distance) if binds(state, subject) => distance,
            _ => return false,
        };
        let is_nearer = |other: &Atom| {
            binds(other, subject)
                && self
                    .distance_to_home(other)
                    .is_some_and(|distance| distance < own_distance)
        };

        if self.estimate_states(ty, subject) >= MIN_STATES_TO_SEARCH {
            let mut latest = Vec::new();
            self.for_each_copy(subject, |copy| {
                copy.collect_some_incoming(ty, LATEST_STATES, &mut latest);
            });
            if latest
                .iter()
                .any(|other| other.atom_type() == ty && is_nearer(other))
            {
                return true;
            }
        }
        let all = self.incoming_of_copies(subject, Some(ty));
        all.iter().rev().any(is_nearer)
    }
}

/// A link with free variables stands in a query, and binds nothing. The body of a definition may
/// have them, though.
fn is_pattern(ty: Type, subject: &Atom, is_closed: impl FnOnce() -> bool) -> bool {
    if ty.is_any(&[types::DefineLink, types::PipeLink]) {
        !subject.is_closed()
    } else {
        !is_closed()
    }
}

fn binds(link: &Atom, subject: &Atom) -> bool {
    let has_subject = matches!(link.members(), [first, ..] if first.same_content(subject));
    has_subject && !is_pattern(link.atom_type(), subject, || link.is_closed())
}
