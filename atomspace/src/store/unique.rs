//! Links of which a subject has only one: State, Define, Pipe, TypedAtom and Grant.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::SeqCst;

use super::draft::{LinkDraft, Probe};
use super::sync::Mutex;
use super::{Atom, AtomSpace};
use crate::error::{Error, Result};
use crate::types::{self, Type};

/// Makes looking for a rival and storing the link one step, for all subjects of one hash.
static SUBJECTS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// Fewer States than this are quicker to list than frames are to search.
const MIN_STATES_TO_SEARCH: usize = 64;
/// How many of a subject's latest States are tried before all are listed.
const LATEST_STATES: usize = 4;

fn lock_of(subject: &Atom) -> &'static Mutex<()> {
    &SUBJECTS[subject.content_hash() as usize % SUBJECTS.len()]
}

impl AtomSpace {
    /// What `subject` is bound to by a link of type `binder`: a `StateLink`, `DefineLink`,
    /// `PipeLink`, `TypedAtomLink` or `GrantLink`.
    pub fn binding(&self, binder: Type, subject: &Atom) -> Option<Atom> {
        self.binding_link(binder, subject)?
            .members()
            .get(1)
            .cloned()
    }

    pub(crate) fn binding_link(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        if self.state_count(ty, subject) >= MIN_STATES_TO_SEARCH {
            let _settled = lock_of(subject).lock();
            return self.settled_binder(ty, subject);
        }
        self.find_binder(ty, subject).or_else(|| {
            // The State that was listed may have been replaced before it was looked at.
            let _settled = ty.is_a(types::StateLink).then(|| lock_of(subject).lock())?;
            self.find_binder(ty, subject)
        })
    }

    /// At most how many States hold the subject in all frames, if `ty` is a State.
    fn state_count(&self, ty: Type, subject: &Atom) -> usize {
        if ty.is_a(types::StateLink) {
            self.estimate_incoming(subject, ty)
        } else {
            0
        }
    }

    /// Like `find_binder`, for a caller who holds the subject's lock.
    fn settled_binder(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        let count = self.state_count(ty, subject);
        if count >= MIN_STATES_TO_SEARCH
            && let ControlFlow::Break(state) = self.search_frames(ty, subject, count)
        {
            return state;
        }
        self.find_binder(ty, subject)
    }

    /// Looks for the subject's State in each frame's tables, nearest first. That is quick where frame
    /// after frame has set one. It gives up after `budget` reads, or where something of the subject is hidden.
    fn search_frames(
        &self,
        ty: Type,
        subject: &Atom,
        mut budget: usize,
    ) -> ControlFlow<Option<Atom>> {
        let is_state = |link: &Atom| link.atom_type() == ty && binds(link, subject);
        for space in self.lineage() {
            let mut found = None;
            for shard in space.frame().shards() {
                let states = shard.of_type(ty);
                let cost = 1 + shard.hidden.len() + states.map_or(0, |states| states.len());
                if cost > budget
                    || shard
                        .hidden
                        .iter()
                        .any(|atom| is_state(atom) || atom.same_content(subject))
                {
                    return ControlFlow::Continue(());
                }
                budget -= cost;
                found = found.or_else(|| states?.iter().find(|link| is_state(link)).cloned());
            }
            if found.is_some() {
                return ControlFlow::Break(found);
            }
        }
        ControlFlow::Break(None)
    }

    fn find_binder(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        // Nearest first, since each of the others is covered.
        let mut links = self.holders_of_copies(subject, Some(ty));
        links.retain(|link| binds(link, subject));
        links.sort_by_cached_key(|link| link.home().and_then(|home| self.distance_to(home)));
        links.into_iter().find(|link| self.sees(link))
    }

    pub(super) fn store_unique(
        &self,
        draft: &LinkDraft<'_>,
        original: Option<&Atom>,
    ) -> Result<Atom> {
        let ty = draft.ty();
        let Some(&subject) = draft.members.first() else {
            return self.store_link(draft, original);
        };
        if is_pattern(ty, subject, || draft.is_closed()) {
            return self.store_link(draft, original);
        }
        let _step = self.begin_write()?;
        let gate = &self.frame().gate;
        if ty.is_a(types::StateLink) {
            gate.has_states.store(true, SeqCst);
        }
        let _exclusive = lock_of(subject).lock();
        match self.settled_binder(ty, subject) {
            Some(rival) if draft.hash() == rival.content_hash() && draft.matches(&rival) => {
                Ok(rival)
            }
            Some(rival) if ty.is_a(types::GrantLink) => Ok(rival),
            Some(rival) if ty.is_a(types::StateLink) => {
                // The new state goes in first, so that readers never find the subject without one.
                let _unlisted = gate.states.lock();
                let state = self.store_link(draft, original)?;
                if rival.home() == Some(self.id()) {
                    self.remove_tree(&rival, |_| true);
                }
                Ok(state)
            }
            Some(rival) => Err(Error::Redefinition {
                name: subject.excerpt(),
                definition: rival.excerpt(),
            }),
            None => self.store_link(draft, original),
        }
    }

    /// Whether `atom` is a lower frame's State for a subject that has a nearer one.
    #[inline]
    pub(super) fn covers_state(&self, atom: &Atom) -> bool {
        atom.home() != Some(self.id()) && atom.is_a(types::StateLink) && self.has_nearer_state(atom)
    }

    fn has_nearer_state(&self, state: &Atom) -> bool {
        let subject = &state.members()[0];
        let distance = |link: &Atom| link.home().and_then(|home| self.distance_to(home));
        let Some(own_distance) = distance(state).filter(|_| binds(state, subject)) else {
            return false;
        };
        let is_nearer = |rival: &Atom| {
            binds(rival, subject) && distance(rival).is_some_and(|distance| distance < own_distance)
        };
        let ty = state.atom_type();
        if self.state_count(ty, subject) >= MIN_STATES_TO_SEARCH {
            let mut latest = Vec::new();
            self.each_copy(subject, |copy| {
                copy.0.with_holders(|holders| {
                    holders.for_some(ty, LATEST_STATES, |link| latest.extend(Atom::from_id(link)));
                });
            });
            if latest
                .iter()
                .any(|rival| rival.atom_type() == ty && is_nearer(rival))
            {
                return true;
            }
        }
        self.holders_of_copies(subject, Some(ty))
            .iter()
            .rev()
            .any(is_nearer)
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
    link.members()
        .first()
        .is_some_and(|first| first.same_content(subject))
        && !is_pattern(link.atom_type(), subject, || link.is_closed())
}
