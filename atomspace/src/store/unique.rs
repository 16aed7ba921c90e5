//! Links of which a subject has only one: State, Define, Pipe, TypedAtom and Grant.

use std::sync::atomic::Ordering::SeqCst;

use super::draft::{LinkDraft, Probe};
use super::sync::Mutex;
use super::{Atom, AtomSpace};
use crate::error::{Error, Result};
use crate::types::{self, Type};

/// Makes looking for a rival and storing the link one step, for all subjects of one hash.
static SUBJECTS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

fn lock_of(subject: &Atom) -> &'static Mutex<()> {
    &SUBJECTS[subject.content_hash() as usize % SUBJECTS.len()]
}

impl AtomSpace {
    /// What `subject` is bound to by a link of type `binder`: a `StateLink`, `DefineLink`,
    /// `PipeLink`, `TypedAtomLink` or `GrantLink`.
    pub fn binding(&self, binder: Type, subject: &Atom) -> Option<Atom> {
        self.binder(binder, subject)?.members().get(1).cloned()
    }

    pub(crate) fn binder(&self, ty: Type, subject: &Atom) -> Option<Atom> {
        self.find_binder(ty, subject).or_else(|| {
            // The State that was listed may have been replaced before it was looked at.
            let _settled = ty.is_a(types::StateLink).then(|| lock_of(subject).lock())?;
            self.find_binder(ty, subject)
        })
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
        let _step = self.begin_step()?;
        let gate = &self.frame().gate;
        if ty.is_a(types::StateLink) {
            gate.has_states.store(true, SeqCst);
        }
        let _exclusive = lock_of(subject).lock();
        match self.find_binder(ty, subject) {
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
            Some(rival) => {
                Err(Error::Redefinition { name: subject.excerpt(), definition: rival.excerpt() })
            }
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
        let rivals = self.holders_of_copies(subject, Some(state.atom_type()));
        rivals.iter().rev().any(|rival| {
            binds(rival, subject) && distance(rival).is_some_and(|distance| distance < own_distance)
        })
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
    link.members().first().is_some_and(|first| first.same_content(subject))
        && !is_pattern(link.atom_type(), subject, || link.is_closed())
}
