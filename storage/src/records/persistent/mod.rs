//! A persistent space: one that lives in memory, and that a database keeps between runs.
//!
//! Opening loads the whole database. From then on memory is the truth, and a commit has four steps:
//!
//! 1. Freeze the spaces, and take their changes from the change log (`ledger`).
//! 2. Set aside the atoms that only asking a question has added (`questions`).
//! 3. Read the changed atoms and values, and let the writers go on (`commit`).
//! 4. Encode and write all that in one transaction of the database.

mod backend;
mod commit;
mod containers;
mod explicit;
mod ledger;
mod load;
mod marks;
mod questions;

use std::sync::Arc;

use atomspace::internal::{AtomExt, SpaceExt, TransactionHandle};
use atomspace::{AtomSpace, Context, Error, Result};
use parking_lot::{Mutex, MutexGuard};

use self::commit::Unsaved;
use self::explicit::ExplicitWrites;
use self::ledger::{Anchors, Frame, Ledger, reachable};
use self::questions::{CachedAnswers, Purposes, Reason};
use super::{AtomTable, Layers, RecordStore, Store};
use crate::error::{Fault, in_store};
use crate::frames::stored_name;

pub struct PersistentSpace<L: Layers> {
    database: RecordStore<L>,
    /// The base frame.
    space: AtomSpace,
    /// Locked for the whole of a commit. The fields below have locks of their own, so that a script
    /// that touches them need not wait for that.
    ledger: Mutex<Ledger>,
    anchors: Anchors,
    explicit_writes: Arc<Mutex<ExplicitWrites>>,
    answers: Mutex<CachedAnswers>,
}

impl<L: Layers> PersistentSpace<L> {
    /// Loads the database into the context's space, with all its frames. What the space has already
    /// is saved by the first commit.
    pub fn load(database: RecordStore<L>, mut context: Context) -> Result<Self> {
        let space = context.space().clone();
        let was_empty = space.is_empty() && space.as_atom().entries().is_empty();
        let mut present = Vec::new();
        for frame in reachable([space.clone()]) {
            present.push((stored_name(&frame), frame));
        }

        let anchors = Anchors::default();
        let loaded = database.with_store(|store| store.load_all(&mut context, &present))?;
        let mut ledger = Ledger::new(loaded, &anchors);
        if !was_empty {
            ledger.frames.iter_mut().for_each(Frame::note_everything);
        }
        Ok(Self {
            database,
            space,
            ledger: ledger.into(),
            anchors,
            explicit_writes: Arc::default(),
            answers: Mutex::default(),
        })
    }

    pub fn space(&self) -> &AtomSpace {
        &self.space
    }

    /// Makes the present state durable. If that fails, the next commit has the same changes to
    /// write. A value that cannot be saved is an error, after everything else has been saved.
    pub fn commit(&self) -> Result<()> {
        if TransactionHandle::current().is_open() {
            return Err(Error::InTransaction { what: "a barrier" });
        }
        let unsaved = self.save(&mut *self.lock_ledger()?)?;
        self.report(unsaved)
    }

    /// Runs a transaction, which ends only when it is durable. So a failure to save undoes it.
    /// Inside another transaction, it is a part of that one, and saves nothing.
    pub fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if TransactionHandle::current().is_open() {
            return self.space.transaction(work);
        }
        let mut ledger = self.lock_ledger()?;
        let (result, unsaved) = self
            .space
            .transaction(|| Ok::<_, E>((work()?, self.save(&mut ledger)?)))?;
        self.report(unsaved)?;
        Ok(result)
    }

    /// A transaction may hold the ledger. The wait for that is left to the space, which notices a deadlock.
    fn lock_ledger(&self) -> Result<MutexGuard<'_, Ledger>> {
        if let Some(ledger) = self.ledger.try_lock() {
            return Ok(ledger);
        }
        drop(self.space.freeze()?);
        Ok(self.ledger.lock())
    }

    /// Writes what has changed, and returns the values that it had to leave out.
    fn save(&self, ledger: &mut Ledger) -> Result<Vec<Unsaved>> {
        let stored_keys = self.stored_keys()?;

        let freezes = ledger
            .freeze(&self.anchors)
            .map_err(|error| self.failed(error))?;
        let explicit_writes = std::mem::take(&mut *self.explicit_writes.lock());
        let mut answers = self.answers.lock();
        answers.forget_stale();
        let purposes = Purposes {
            stored_explicitly: explicit_writes.atoms(),
            answers: &answers,
            stored_keys,
            is_read_only: self.database.is_read_only,
        };
        ledger.set_questions_aside(&purposes);
        if !ledger.has_changes() {
            return Ok(Vec::new());
        }
        let mut commit = ledger.read_commit(&answers);
        drop(answers);
        drop(freezes);

        if self.database.is_read_only {
            return Err(self.failed(Fault::ChangesNotSaved));
        }
        match self.write_or_abandon(|store| store.write_commit(&mut commit)) {
            Ok(unsaved) => {
                ledger.note_written(commit, &unsaved);
                Ok(unsaved)
            }
            Err(error) => {
                self.explicit_writes.lock().put_back(explicit_writes);
                Err(error)
            }
        }
    }

    /// The keys that have been read from the database.
    fn stored_keys(&self) -> Result<AtomTable> {
        self.database.with_store(|store| {
            let mut keys = AtomTable::default();
            for key in store.keys.values() {
                keys.add(key);
            }
            Ok(keys)
        })
    }

    /// After an error, forgets what `work` has written. Half of a commit must never become a part
    /// of the next.
    fn write_or_abandon<T>(&self, work: impl FnOnce(&mut Store<L>) -> Result<T>) -> Result<T> {
        self.database.with_store_mut(|store| {
            let outcome = work(store);
            if outcome.is_err() {
                // If this fails too, so does the next commit.
                let _ = store.abandon();
            }
            outcome
        })
    }

    fn failed(&self, fault: impl Into<Fault>) -> Error {
        in_store(&self.database.name, fault)
    }

    /// Fails with the first value that could not be saved, if there is one.
    fn report(&self, unsaved: Vec<Unsaved>) -> Result<()> {
        let Some(Unsaved { atom, key, cause }) = unsaved.into_iter().next() else {
            return Ok(());
        };
        let [atom, key] = [atom, key].map(|atom| match atom.members() {
            [] => format!("{atom:?}"),
            _ => format!("({} ...)", atom.atom_type().short_name()),
        });
        Err(self.failed(Fault::ValueNotSaved {
            atom,
            key,
            source: cause.into(),
        }))
    }

    /// Makes the spaces what they were at the last commit. It removes what is new, and loads the
    /// database again. Atoms that did not change keep their handles.
    pub fn roll_back(&self, context: &mut Context) -> Result<()> {
        if TransactionHandle::current().is_open() {
            return Err(Error::InTransaction {
                what: "rolling back a database",
            });
        }
        let mut ledger = self.lock_ledger()?;
        *ledger = self.space.transaction(|| {
            ledger.take_changes();
            let mut present = Vec::new();
            for frame in ledger
                .frames
                .iter()
                .rev()
                .filter(|frame| frame.stored.is_some())
            {
                remove_changes(&ledger, frame)?;
                present.push((frame.name.clone(), frame.space.clone()));
            }
            let loaded = self
                .database
                .with_store(|store| store.load_all(context, &present))?;

            // Atoms that are still in memory, but not in the database, wait for the next commit.
            let mut fresh = Ledger::new(loaded, &self.anchors);
            fresh.has_written = ledger.has_written;
            let released = ledger.frames.iter().flat_map(|frame| &frame.released);
            for atom in ledger.set_aside.incidental().chain(released) {
                if !atom.is_stale() {
                    fresh.set_aside.add(atom, Reason::Incidental);
                }
            }
            Ok::<_, Error>(fresh)
        })?;
        *self.explicit_writes.lock() = ExplicitWrites::default();
        Ok(())
    }
}

/// Removes the values that a frame has set since the last commit, and the atoms that it has added
/// or hidden.
fn remove_changes(ledger: &Ledger, frame: &Frame) -> Result<()> {
    let space = &frame.space;
    space.set_read_only(false);
    for (atom, key) in &frame.changes.values {
        if !atom.is_stale() && (atom.to_space().is_some() || space.own_copy(atom).is_some()) {
            space.remove_value(atom, key)?;
        }
    }
    for atom in frame.changes.added.iter().chain(&frame.changes.hidden) {
        space.forget_content(atom)?;
    }
    for atom in ledger.set_aside.with_reason(Reason::Question) {
        if atom.space().as_ref() == Some(space) {
            space.forget_content(atom)?;
        }
    }
    Ok(())
}
