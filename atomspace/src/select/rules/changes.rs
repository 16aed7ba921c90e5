//! Follows the change log for one stratum, and sorts what it says by what rules need.

use std::sync::Arc;

use super::layered::Layered;
use super::program::Stratum;
use super::reasoner::Reasoner;
use super::rule::Target;
use crate::error::Result;
use crate::select::syntax::Term;
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription};
use crate::tuning::MAX_UPDATED_ROWS;

/// Subscriptions to all that the rules of a stratum read.
pub(super) struct Watch {
    atoms: ViewSubscription,
    /// For each key, by its content hash.
    values: Vec<(u32, ViewSubscription)>,
    /// Changes that have been taken from the log already.
    unread: Vec<Atom>,
}

/// What has changed in the space.
#[derive(Default)]
pub(super) struct Changes {
    /// Atoms that the space sees, and may not have seen before.
    pub added: Vec<Atom>,
    /// Atoms that it no longer sees.
    pub removed: Vec<Atom>,
    /// For each key, by its content hash, the atoms whose value under it may be another.
    pub values: Vec<(u32, Vec<Atom>)>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.values.is_empty()
    }
}

impl Watch {
    /// It must begin before the rules read anything.
    pub fn new(reasoner: &Reasoner<'_>, stratum: &Stratum) -> Result<Self> {
        let space = reasoner.setting.space;
        // In a frame, a new copy of any member changes the ids.
        let mut types = if space.is_flat() {
            TypeFilter::NONE
        } else {
            TypeFilter::ALL
        };
        let mut keys = Vec::new();
        for rule in &stratum.rules {
            let run = reasoner.run_of(rule)?;
            for own in &rule.uses {
                match own.target {
                    Target::Stored(Term::Link(ty, _)) => types.include(TypeFilter::only(ty)),
                    Target::Attribute { key, scans } => {
                        keys.extend(key.map(|key| run.atom(key).content_hash()));
                        if scans {
                            types = TypeFilter::ALL;
                        }
                    }
                    _ => {}
                }
            }
        }
        keys.sort_unstable();
        keys.dedup();

        let subscribe = |types, values| {
            space.subscribe_to_view(Interest::for_cache(types, values, MAX_UPDATED_ROWS))
        };
        let of_key = |key| (key, subscribe(TypeFilter::NONE, ValueFilter::Key(key)));
        Ok(Self {
            atoms: subscribe(types, ValueFilter::None),
            values: keys.into_iter().map(of_key).collect(),
            unread: Vec::new(),
        })
    }

    /// What has changed since the last call. `None` if the `tables` must be derived anew.
    pub fn take(&mut self, space: &AtomSpace, tables: &[Arc<Layered>]) -> Option<Changes> {
        let mut atoms = self.atoms.changed_atoms()?;
        atoms.append(&mut self.unread);
        let mut changes = Changes::default();
        for atom in distinct(atoms) {
            let seen = seen_copy(space, &atom);
            if !space.is_flat() && has_other_id(space, &atom, seen.as_ref(), tables) {
                return None;
            }
            if seen.as_ref() != Some(&atom) {
                if has_lost_number(space, &atom) {
                    return None;
                }
                changes.removed.push(atom);
            }
            changes.added.extend(seen);
        }
        for (key, subscription) in &self.values {
            let atoms = distinct(subscription.changed_atoms()?).into_iter();
            let atoms = Vec::from_iter(atoms.map(|atom| seen_copy(space, &atom).unwrap_or(atom)));
            changes
                .values
                .extend((!atoms.is_empty()).then_some((*key, atoms)));
        }
        Some(changes)
    }

    /// Whether another thread has removed atoms since the last [`Self::take`].
    pub fn has_new_removals(&mut self, space: &AtomSpace) -> bool {
        let Some(atoms) = self.atoms.changed_atoms() else {
            return true;
        };
        self.unread = atoms;
        self.unread
            .iter()
            .any(|atom| seen_copy(space, atom).as_ref() != Some(atom))
    }
}

fn distinct(mut atoms: Vec<Atom>) -> Vec<Atom> {
    atoms.sort_unstable_by_key(Atom::id);
    atoms.dedup();
    atoms
}

fn seen_copy(space: &AtomSpace, atom: &Atom) -> Option<Atom> {
    if space.is_flat() {
        space.contains_directly(atom).then(|| atom.clone())
    } else {
        space.find(atom)
    }
}

/// Whether a fact had a `Number` that has gone too, so that no computed number would join it any more.
fn has_lost_number(space: &AtomSpace, link: &Atom) -> bool {
    let mut pending = Vec::from_iter(link.members());
    let mut seen = foldhash::HashSet::default();
    while let Some(member) = pending.pop() {
        if member.numbers().is_some() && seen_copy(space, member).as_ref() != Some(member) {
            return true;
        }
        if member.is_link() && seen.insert(member.id()) {
            pending.extend(member.members());
        }
    }
    false
}

/// Whether rows or removed links may know an atom of a frame by an id that is no longer its own.
fn has_other_id(
    space: &AtomSpace,
    atom: &Atom,
    seen: Option<&Atom>,
    tables: &[Arc<Layered>],
) -> bool {
    let mut copies = Vec::from_iter(space.lineage().filter_map(|frame| frame.own_copy(atom)));
    copies.push(atom.clone());
    let mut unseen = distinct(copies);
    let has_several = unseen.len() > 1;
    unseen.retain(|copy| Some(copy) != seen);
    (seen.is_none() && has_several && !atom.is_link())
        || unseen
            .iter()
            .any(|copy| tables.iter().any(|table| table.holds(copy)))
}
