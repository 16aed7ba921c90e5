//! The sealed changes that one listener has not read yet.

use super::{AtomChange, Changes, Interest, TypeFilter, ValueFilter};
use crate::store::columns::SealedValues;

/// A shorter backlog is not worth compacting.
const MIN_COMPACTED: usize = 1 << 12;

/// What one seal took from the tails.
#[derive(Default)]
pub(super) struct Batch {
    pub atoms: Vec<AtomChange>,
    pub has_lost_atoms: bool,
    pub values: SealedValues,
}

pub(super) struct Backlog {
    pub interest: Interest,
    pub changes: Changes,
    /// Whether some changes are missing. Then none is kept.
    pub is_lost: bool,
    len_when_compacted: usize,
}

impl Backlog {
    pub fn new(interest: Interest) -> Self {
        Self {
            interest,
            changes: Changes::default(),
            is_lost: false,
            len_when_compacted: 0,
        }
    }

    /// Drops no atom, so it may run under any lock.
    pub fn extend(&mut self, batch: &Batch) {
        let Interest {
            types,
            values: filter,
            ..
        } = self.interest;
        let sealed = &batch.values;
        self.is_lost |= batch.has_lost_atoms && types != TypeFilter::NONE;
        self.is_lost |= match filter {
            ValueFilter::Owners(key) => sealed.lost_owners.contains(&key),
            ValueFilter::Key(key) => {
                sealed.lost_owners.contains(&key) || sealed.lost_sets.contains(&key)
            }
            ValueFilter::None | ValueFilter::All => false,
        };
        if self.is_lost {
            return;
        }
        let atoms = batch
            .atoms
            .iter()
            .filter(|change| types.admits(change.atom().atom_type()));
        self.changes.atoms.extend(atoms.cloned());

        let sets = if matches!(filter, ValueFilter::Owners(_)) {
            &[][..]
        } else {
            &sealed.sets
        };
        let values = sealed
            .owners
            .iter()
            .chain(sets)
            .filter(|change| match filter {
                ValueFilter::None => false,
                ValueFilter::Owners(key) | ValueFilter::Key(key) => {
                    change.key.content_hash() == key
                }
                ValueFilter::All => true,
            });
        self.changes.values.extend(values.cloned());
    }

    pub fn take(&mut self) -> (Changes, bool) {
        self.len_when_compacted = 0;
        (
            std::mem::take(&mut self.changes),
            std::mem::take(&mut self.is_lost),
        )
    }

    fn len(&self) -> usize {
        self.changes.atoms.len() + self.changes.values.len()
    }

    /// Keeps the backlog in proportion to the net change. What it lets go of goes to `garbage`.
    pub fn bound(&mut self, garbage: &mut Changes) {
        if !self.is_lost && self.len() >= MIN_COMPACTED.max(2 * self.len_when_compacted) {
            self.compact(garbage);
            self.is_lost = self.len() > self.interest.limit;
        }
        if self.is_lost {
            garbage.atoms.append(&mut self.changes.atoms);
            garbage.values.append(&mut self.changes.values);
        }
    }

    /// Cancels each atom that was added and removed again, and keeps each value once.
    fn compact(&mut self, garbage: &mut Changes) {
        // Any other listener read the space after it subscribed, and may have seen such an atom.
        let hears_of_removals =
            self.interest.types == TypeFilter::ALL && self.interest.values == ValueFilter::All;
        if hears_of_removals {
            self.changes.cancel_passing_atoms(garbage);
        }
        let mut seen = foldhash::HashSet::default();
        garbage
            .values
            .extend(self.changes.values.extract_if(.., |change| {
                (hears_of_removals && change.atom.is_stale())
                    || !seen.insert((change.atom.id(), change.key.id()))
            }));
        self.len_when_compacted = self.len();
    }
}

impl Changes {
    /// Moves each addition that a removal follows, and that removal, to `garbage`.
    pub(super) fn cancel_passing_atoms(&mut self, garbage: &mut Self) {
        let mut is_cancelled = vec![false; self.atoms.len()];
        let mut later_removals = foldhash::HashMap::default();
        for (position, change) in self.atoms.iter().enumerate().rev() {
            match change {
                AtomChange::Removed(atom) => _ = later_removals.insert(atom.id(), position),
                AtomChange::Added(atom) if !later_removals.is_empty() => {
                    if let Some(removal) = later_removals.remove(&atom.id()) {
                        is_cancelled[position] = true;
                        is_cancelled[removal] = true;
                    }
                }
                _ => {}
            }
        }
        let mut is_cancelled = is_cancelled.into_iter();
        garbage.atoms.extend(
            self.atoms
                .extract_if(.., |_| is_cancelled.next() == Some(true)),
        );
    }
}
