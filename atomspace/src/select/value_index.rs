//! Sorted indexes of the values under a key, for equality and ranges. Any other test reads all of
//! an index, which is still far quicker than reading each atom.
//!
//! An index gives candidates, which the caller tests again. So atoms that have changed since it was
//! built are simply added to them, until they are many.

use std::ops::Bound;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::catalog::{PerSpace, is_fact};
use crate::select::Cell;
use crate::select::cell::Kind;
use crate::store::{Atom, AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription, rows};
use crate::tuning::FACTS_PER_TASK;
use crate::value::Value;

/// Numbers or texts from one bound to another.
pub struct ValueRange {
    pub kind: Kind,
    pub start: Bound<Cell>,
    pub end: Bound<Cell>,
}

/// The values that a question wants.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Those in a range, or that cannot be compared with it.
    Range(&'a ValueRange),
    /// Those that pass a test of a number or a text and its atom, and all of other kinds.
    Passing(&'a (dyn Fn(&Cell, &Atom) -> bool + Sync)),
}

/// The facts' atoms that have a value under `key`, by id.
pub fn owners(space: &AtomSpace, key: &Atom) -> Vec<Atom> {
    space.make_owners(key);
    let mut owners = rows::owners(key);
    // They come in ascending runs, which a stable sort merges.
    owners.par_sort_by_key(Atom::id);
    let is_wanted = |atom: &Atom| is_seen(space, atom) && is_fact(space, atom);
    if !owners
        .par_iter()
        .with_min_len(FACTS_PER_TASK)
        .all(is_wanted)
    {
        owners.retain(is_wanted);
    }
    owners
}

fn is_seen(space: &AtomSpace, atom: &Atom) -> bool {
    if space.is_flat() {
        space.contains_directly(atom)
    } else {
        space.find(atom).as_ref() == Some(atom)
    }
}

/// A session's indexes.
#[derive(Default)]
pub struct ValueIndexes {
    keys: PerSpace<Atom, KeyEntry>,
}

impl ValueIndexes {
    /// At least the atoms whose values under `key` are wanted.
    pub fn candidates(&self, space: &AtomSpace, key: &Atom, wanted: Wanted<'_>) -> Vec<Atom> {
        // In a frame, a change to one copy of an atom may show another. Its log does not tell which.
        if !space.is_flat() {
            return owners(space, key);
        }
        self.keys.get(space, key).candidates(space, key, wanted)
    }
}

/// What is known of one key in one space.
#[derive(Default)]
struct KeyEntry {
    state: Mutex<State>,
}

#[derive(Default)]
enum State {
    #[default]
    Unasked,
    /// One scan costs less than a sort, so the first question builds nothing.
    AskedOnce,
    Indexed {
        index: Arc<ValueIndex>,
        changes: ViewSubscription,
        changed: foldhash::HashSet<Atom>,
    },
}

struct ValueIndex {
    /// In the order of their cells. Values that can change in place count as missing, and are last.
    entries: Vec<(Cell, Atom)>,
}

impl KeyEntry {
    /// At least the atoms whose values are wanted.
    pub fn candidates(&self, space: &AtomSpace, key: &Atom, wanted: Wanted<'_>) -> Vec<Atom> {
        // The state is taken out, so that no lock is held while atoms are read or dropped.
        let state = std::mem::take(&mut *self.state.lock());
        let state = match state {
            State::Unasked => State::AskedOnce,
            State::AskedOnce => State::build(space, key),
            indexed => indexed.updated(),
        };
        let candidates = match &state {
            State::Indexed { index, changed, .. } => {
                let mut candidates = match wanted {
                    Wanted::Range(range) => index.in_range(range),
                    Wanted::Passing(test) => index.passing(test),
                };
                candidates.retain(|atom| !changed.contains(atom));
                candidates.extend(changed.iter().cloned());
                candidates.retain(|atom| is_seen(space, atom) && is_fact(space, atom));
                candidates
            }
            _ => owners(space, key),
        };
        let replaced = std::mem::replace(&mut *self.state.lock(), state);
        drop(replaced);
        candidates
    }
}

impl State {
    fn build(space: &AtomSpace, key: &Atom) -> Self {
        let values = ValueFilter::Key(key.content_hash());
        let changes = space.subscribe_to_view(Interest::for_cache(TypeFilter::ALL, values, 0));
        let read = |atom: Atom| match atom.value(key)? {
            Value::Foreign(_) => Some((Cell::Missing, atom)),
            value => Some((Cell::of_value(value).ok()?, atom)),
        };
        let mut entries: Vec<_> = owners(space, key)
            .into_par_iter()
            .filter_map(read)
            .collect();
        for (cell, _) in &mut entries {
            if !matches!(cell.kind(), Kind::Number | Kind::Text) {
                *cell = Cell::Missing;
            }
        }
        entries.par_sort_by(|(left, _), (right, _)| left.sort_order(right));
        Self::Indexed {
            index: Arc::new(ValueIndex { entries }),
            changes,
            changed: Default::default(),
        }
    }

    fn updated(self) -> Self {
        if let Self::Indexed {
            index,
            changes,
            mut changed,
        } = self
            && let Some(atoms) = changes.changed_atoms()
            && changed.len() + atoms.len() <= index.entries.len() / 8
        {
            changed.extend(atoms);
            return Self::Indexed {
                index,
                changes,
                changed,
            };
        }
        Self::AskedOnce
    }
}

impl ValueIndex {
    fn passing(&self, test: &(dyn Fn(&Cell, &Atom) -> bool + Sync)) -> Vec<Atom> {
        self.entries
            .par_iter()
            .with_min_len(FACTS_PER_TASK)
            .filter(|(cell, atom)| cell.is_missing() || test(cell, atom))
            .map(|(_, atom)| atom.clone())
            .collect()
    }

    fn in_range(&self, range: &ValueRange) -> Vec<Atom> {
        let entries = &self.entries;
        let before =
            |bound: &Cell| entries.partition_point(|(cell, _)| cell.sort_order(bound).is_lt());
        let through =
            |bound: &Cell| entries.partition_point(|(cell, _)| cell.sort_order(bound).is_le());
        let kind_start = entries.partition_point(|(cell, _)| cell.kind() < range.kind);
        let kind_end = entries.partition_point(|(cell, _)| cell.kind() <= range.kind);
        let start = match &range.start {
            Bound::Included(bound) => before(bound),
            Bound::Excluded(bound) => through(bound),
            Bound::Unbounded => kind_start,
        };
        let end = match &range.end {
            Bound::Included(bound) => through(bound),
            Bound::Excluded(bound) => before(bound),
            Bound::Unbounded => kind_end,
        };

        let mut atoms = Vec::new();
        for part in [
            0..kind_start,
            start..end.max(start),
            kind_end..entries.len(),
        ] {
            atoms.extend(entries[part].iter().map(|(_, atom)| atom.clone()));
        }
        atoms
    }
}
