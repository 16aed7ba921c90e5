//! The flushed changes that one subscriber has not read yet, and their compaction.

use super::{AtomChange, Changes, Interest, TypeFilter, ValueChange, ValueFilter};
use crate::store::columns::FlushedValues;
use crate::tuning::MIN_COMPACTED_BACKLOG;

/// What one flush took from the buffers.
#[derive(Default)]
pub(super) struct Flushed {
    pub atoms: Vec<AtomChange>,
    pub has_lost_atoms: bool,
    pub values: FlushedValues,
}

pub(super) struct Backlog {
    pub interest: Interest,
    pub changes: Changes,
    /// Whether some changes are missing. Then none is kept.
    pub has_gaps: bool,
    len_when_compacted: usize,
}

impl Backlog {
    pub fn new(interest: Interest) -> Self {
        Self {
            interest,
            changes: Changes::default(),
            has_gaps: false,
            len_when_compacted: 0,
        }
    }

    /// Appends what the subscriber wants. It drops no atom, so it may run under any lock.
    pub fn extend(&mut self, flushed: &Flushed) {
        self.has_gaps |= self.misses_some(flushed);
        if self.has_gaps {
            return;
        }

        let types = self.interest.types;
        let atoms = flushed
            .atoms
            .iter()
            .filter(|change| types.admits(change.atom().atom_type()));
        self.changes.atoms.extend(atoms.cloned());

        let FlushedValues {
            owners, overwrites, ..
        } = &flushed.values;
        let has_key = |change: &&ValueChange, key: u32| change.key.content_hash() == key;
        let values = &mut self.changes.values;
        match self.interest.values {
            ValueFilter::None => {}
            ValueFilter::Owners(key) => {
                values.extend(owners.iter().filter(|change| has_key(change, key)).cloned());
            }
            ValueFilter::Key(key) => {
                let all = owners.iter().chain(overwrites);
                values.extend(all.filter(|change| has_key(change, key)).cloned());
            }
            ValueFilter::All => values.extend(owners.iter().chain(overwrites).cloned()),
        }
    }

    /// Whether a buffer overflowed with changes that the subscriber wants.
    fn misses_some(&self, flushed: &Flushed) -> bool {
        let values = &flushed.values;
        let misses_values = match self.interest.values {
            ValueFilter::Owners(key) => values.lost_owners.contains(&key),
            ValueFilter::Key(key) => {
                values.lost_owners.contains(&key) || values.lost_overwrites.contains(&key)
            }
            ValueFilter::None | ValueFilter::All => false,
        };
        misses_values || (flushed.has_lost_atoms && self.interest.types != TypeFilter::NONE)
    }

    /// Returns the backlog, and leaves an empty one.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.interest))
    }

    fn len(&self) -> usize {
        self.changes.atoms.len() + self.changes.values.len()
    }

    /// Keeps the backlog in proportion to the net change. What it lets go of goes to `garbage`.
    pub fn limit_size(&mut self, garbage: &mut Changes) {
        if !self.has_gaps && self.len() >= MIN_COMPACTED_BACKLOG.max(2 * self.len_when_compacted) {
            self.compact(garbage);
            self.has_gaps = self.len() > self.interest.limit;
        }
        if self.has_gaps {
            garbage.atoms.append(&mut self.changes.atoms);
            garbage.values.append(&mut self.changes.values);
        }
    }

    /// Cancels each atom that was added and removed again, and keeps each value once.
    fn compact(&mut self, garbage: &mut Changes) {
        // Only a feed wants everything. Any other subscriber read the space after it subscribed,
        // and may have seen such an atom.
        let is_feed =
            self.interest.types == TypeFilter::ALL && self.interest.values == ValueFilter::All;
        if is_feed {
            self.changes.cancel_transient_atoms(garbage);
        }

        let mut seen = foldhash::HashSet::default();
        let is_redundant = |ValueChange { atom, key }: &mut ValueChange| {
            (is_feed && atom.is_stale()) || !seen.insert((atom.id(), key.id()))
        };
        garbage
            .values
            .extend(self.changes.values.extract_if(.., is_redundant));
        self.len_when_compacted = self.len();
    }
}

impl Changes {
    /// Moves each addition that a removal follows, and that removal, to `garbage`.
    pub(super) fn cancel_transient_atoms(&mut self, garbage: &mut Self) {
        let mut is_cancelled = vec![false; self.atoms.len()];
        let mut later_removals = foldhash::HashMap::default();
        for (position, change) in self.atoms.iter().enumerate().rev() {
            match change {
                AtomChange::Removed(atom) => {
                    later_removals.insert(atom.id(), position);
                }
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
        let cancelled = self
            .atoms
            .extract_if(.., |_| is_cancelled.next() == Some(true));
        garbage.atoms.extend(cancelled);
    }
}
