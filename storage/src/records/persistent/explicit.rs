//! The values that scripts have given to `store-atom` and `store-value` since the last commit.
//!
//! A commit saves everything, so these matter in two cases only. An atom that was stored on purpose
//! is saved even if it is a question. And when a signal ends the program, these are saved, and
//! other changes are not.

use std::any::Any;
use std::sync::Arc;

use atomspace::internal::{AtomExt, TransactionHandle, WriteSink};
use atomspace::{Atom, AtomSpace, Result, Value};
use parking_lot::Mutex;

use super::PersistentSpace;
use super::commit::{Cell, Unsaved};
use crate::frames::{BASE, is_named, lineage, stored_name};
use crate::records::stage::add_atom;
use crate::records::{Layers, Store, own_layer};

/// Keys, each with the value that it had when it was stored, or with none.
type Values = Vec<(Atom, Option<Value>)>;

#[derive(Default)]
pub struct ExplicitWrites {
    values: foldhash::HashMap<Atom, Values>,
    /// The atoms that were stored with all their values.
    complete: foldhash::HashSet<Atom>,
    /// Whether one was stored in a transaction, which must not be saved in part.
    is_from_transaction: bool,
}

impl ExplicitWrites {
    pub fn atoms(&self) -> Vec<Atom> {
        self.values.keys().cloned().collect()
    }

    fn add(&mut self, atom: Atom, values: Values) {
        let known = self.values.entry(atom).or_default();
        known.retain(|(earlier, _)| !values.iter().any(|(key, _)| key.same_content(earlier)));
        known.extend(values);
    }

    /// Takes back the writes of a commit that has failed. Those that came since take precedence.
    pub fn put_back(&mut self, earlier: Self) {
        for (atom, values) in std::mem::replace(&mut self.values, earlier.values) {
            self.add(atom, values);
        }
        self.complete.extend(earlier.complete);
        self.is_from_transaction |= earlier.is_from_transaction;
    }
}

/// One call of `store-atom` or `store-value`. In a transaction, it counts once that has succeeded.
struct PendingWrite {
    atom: Atom,
    values: Values,
    is_complete: bool,
    is_in_transaction: bool,
}

struct Sink {
    writes: Arc<Mutex<ExplicitWrites>>,
}

impl WriteSink for Sink {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.writes).addr()
    }

    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()> {
        let mut writes = self.writes.lock();
        for item in items {
            let Ok(write) = item.downcast::<PendingWrite>() else {
                continue;
            };
            if write.is_complete {
                writes.values.remove(&write.atom);
                writes.complete.insert(write.atom.clone());
            }
            writes.is_from_transaction |= write.is_in_transaction;
            writes.add(write.atom, write.values);
        }
        Ok(())
    }
}

impl<L: Layers> PersistentSpace<L> {
    /// Notes that an atom was stored on purpose, with its value under one key or with all.
    pub(super) fn note_explicit_write(&self, atom: &Atom, key: Option<&Atom>) -> Result<()> {
        let values = match key {
            Some(key) => vec![(key.clone(), atom.value(key))],
            None => atom
                .entries()
                .into_iter()
                .map(|(key, value)| (key, Some(value)))
                .collect(),
        };
        let transaction = TransactionHandle::current();
        let write = PendingWrite {
            atom: atom.clone(),
            values,
            is_complete: key.is_none(),
            is_in_transaction: transaction.is_open(),
        };
        let sink = Sink {
            writes: self.explicit_writes.clone(),
        };
        transaction.defer(Box::new(sink), atom, Box::new(write))
    }

    /// Commits only the explicit writes. If that would split a transaction, it commits everything.
    pub(super) fn commit_explicit_writes(&self) -> Result<()> {
        if self.explicit_writes.lock().is_from_transaction {
            return self.commit();
        }
        let ledger = self.ledger.lock();
        let mut writes = std::mem::take(&mut *self.explicit_writes.lock());
        let spaces = ledger.spaces(&self.anchors);
        let is_lasting = |home: AtomSpace| spaces.contains(&home) || is_named(home.name());
        writes
            .values
            .retain(|atom, _| !atom.is_stale() && atom.space().is_none_or(is_lasting));
        if writes.values.is_empty() || self.database.is_read_only {
            return Ok(());
        }

        let mut unsaved = Vec::new();
        self.write_or_abandon(|store| {
            for (atom, values) in writes.values {
                let is_complete = writes.complete.contains(&atom);
                self.stage_explicit(store, &atom, values, is_complete, &mut unsaved)?;
            }
            store.commit()
        })?;
        self.report(unsaved)
    }

    fn stage_explicit(
        &self,
        store: &mut Store<L>,
        atom: &Atom,
        values: Values,
        is_complete: bool,
        unsaved: &mut Vec<Unsaved>,
    ) -> Result<()> {
        let name_of = |space: &AtomSpace| {
            if *space == self.space {
                BASE.into()
            } else {
                stored_name(space)
            }
        };
        let home = atom.space().unwrap_or_else(|| self.space.clone());
        for frame in lineage(&home) {
            if frame != self.space && !store.catalog.contains(&name_of(&frame)) {
                let parents = frame.parents().iter().map(name_of).collect();
                store.register_frame_over(&self.space, &name_of(&frame), parents)?;
            }
        }

        let layer = own_layer(&name_of(&home));
        if is_complete {
            store.stage_removal_of_values(&self.space, &layer, std::slice::from_ref(atom))?;
        }
        add_atom(store.waiting.entry(layer.clone()).or_default(), atom);
        for (key, value) in values {
            let cell = Cell {
                atom: atom.clone(),
                key,
                value,
            };
            store.stage_cell(&layer, home.parents().is_empty(), cell, unsaved)?;
        }
        Ok(())
    }
}
