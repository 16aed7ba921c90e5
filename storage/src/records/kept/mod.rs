//! A space that a database keeps between runs. Memory is the truth, and a commit writes what the
//! change log has heard since the last one.

mod commit;
mod containers;
mod ledger;
mod load;
mod marks;
mod node;
mod questions;

use std::sync::Arc;

use atomspace::internal::{AtomExt, SpaceExt, TransactionHandle};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};
use parking_lot::Mutex;

use self::commit::{Cell, Refused};
use self::ledger::{Ledger, family};
pub use self::load::FIRST_SPACE;
use self::questions::Purposes;
use super::{Graph, Layered, Layers, Store, own_layer};
use crate::backend::failure;
use crate::frames::{BASE, is_named, lineage, stored_name};

pub struct Kept<L: Layers> {
    database: Layered<L>,
    space: AtomSpace,
    /// Locked for the whole of a commit.
    ledger: Mutex<Ledger>,
    requests: Arc<Mutex<Requests>>,
}

/// What scripts have asked of the store since the last commit.
#[derive(Default)]
struct Requests {
    given: Given,
    /// Queries, with the answers that they only cache, by key.
    answers: foldhash::HashMap<Atom, Vec<(Atom, Value)>>,
    /// Spaces that are to be kept although no other lists them.
    anchored: Vec<AtomSpace>,
}

/// What `store-atom` and `store-value` were given.
#[derive(Default)]
struct Given {
    /// Atoms, with keys and the values of that moment.
    values: foldhash::HashMap<Atom, Vec<(Atom, Option<Value>)>>,
    /// Those of them that were given with all their values.
    whole: foldhash::HashSet<Atom>,
    /// Whether one was given in a transaction, which must not be saved in part.
    is_from_transaction: bool,
}

impl Given {
    fn add(&mut self, atom: Atom, values: Vec<(Atom, Option<Value>)>) {
        let given = self.values.entry(atom).or_default();
        given.retain(|(earlier, _)| !values.iter().any(|(key, _)| key.same_content(earlier)));
        given.extend(values);
    }

    /// Takes back what a failed commit took out, under all that was given since.
    fn put_back(&mut self, earlier: Self) {
        let later = std::mem::replace(&mut self.values, earlier.values);
        later
            .into_iter()
            .for_each(|(atom, values)| self.add(atom, values));
        self.whole.extend(earlier.whole);
        self.is_from_transaction |= earlier.is_from_transaction;
    }
}

impl<L: Layers> Kept<L> {
    /// Loads the database into the context's space, with all its frames. What the space has already is
    /// saved by the first commit.
    pub fn load(database: Layered<L>, mut context: Context) -> Result<Self> {
        let space = context.space().clone();
        let was_empty = space.is_empty() && space.as_atom().entries().is_empty();
        let present: Vec<_> = family([space.clone()])
            .into_iter()
            .map(|space| (stored_name(&space), space))
            .collect();
        let mut ledger = load(&database, &mut context, &present)?;
        if !was_empty {
            ledger
                .frames
                .iter_mut()
                .for_each(|frame| frame.note_everything());
        }
        Ok(Self {
            database,
            space,
            ledger: ledger.into(),
            requests: Arc::default(),
        })
    }

    pub fn space(&self) -> &AtomSpace {
        &self.space
    }

    /// Makes the present state durable. If that fails, the next commit has the same changes to write.
    /// A value that cannot be saved is an error after all else was.
    pub fn commit(&self) -> Result<()> {
        if TransactionHandle::current().is_open() {
            return Err(Error::InTransaction { what: "a barrier" });
        }
        let mut ledger = self.ledger.lock();
        ledger.anchor(std::mem::take(&mut self.requests.lock().anchored));
        let mut keys = Graph::default();
        self.database.with(|store| {
            store.keys.values().for_each(|key| _ = keys.add(key));
            Ok(())
        })?;

        let freezes = ledger
            .freeze()
            .map_err(|cause| failure(&self.database.place, cause))?;
        let mut requests = self.requests.lock();
        let given = std::mem::take(&mut requests.given);
        let answers = &mut requests.answers;
        answers.retain(|query, _| !query.is_stale());
        let purposes = Purposes {
            wanted: &Vec::from_iter(given.values.keys().cloned()),
            is_answer: &|atom, key| {
                let mut cached = answers.get(atom).into_iter().flatten();
                cached.any(|(own, answer)| {
                    own.same_content(key) && atom.value(key).is_none_or(|value| value == *answer)
                })
            },
            is_stored_key: &|atom| keys.position(atom).is_some(),
            is_read_only: self.database.is_read_only,
        };
        ledger.set_questions_aside(&purposes);
        let commit = ledger.has_changes().then(|| ledger.read_commit(&purposes));
        drop(requests);
        drop(freezes);

        let Some(mut commit) = commit else {
            return Ok(());
        };
        if self.database.is_read_only {
            return Err(failure(
                &self.database.place,
                "it is open for reading only, so the changes to the space were not saved",
            ));
        }
        let refused = self
            .write(|store| store.write_commit(&mut commit))
            .inspect_err(|_| self.requests.lock().given.put_back(given))?;
        ledger.note_written(commit, &refused);
        self.report(refused)
    }

    /// Half of a commit must never become a part of the next.
    fn write<T>(&self, work: impl FnOnce(&mut Store<L>) -> Result<T>) -> Result<T> {
        self.database.changing(|store| {
            work(store).inspect_err(|_| {
                let _the_next_commit_says_so = store.abandon();
            })
        })
    }

    fn report(&self, refused: Vec<Refused>) -> Result<()> {
        let Some(Refused { atom, key, cause }) = refused.into_iter().next() else {
            return Ok(());
        };
        let [atom, key] = [atom, key].map(|atom| match atom.members() {
            [] => format!("{atom:?}"),
            _ => format!("({} ...)", atom.atom_type().short_name()),
        });
        Err(failure(
            &self.database.place,
            format!("all was saved but the value of {atom} under {key}: {cause}"),
        ))
    }

    /// Commits what `store-atom` was given, and nothing else unless that would split a transaction.
    fn commit_given(&self) -> Result<()> {
        if self.requests.lock().given.is_from_transaction {
            return self.commit();
        }
        let mut ledger = self.ledger.lock();
        let Requests {
            mut given,
            anchored,
            ..
        } = std::mem::take(&mut *self.requests.lock());
        ledger.anchor(anchored);
        let kept = ledger.family();
        let is_lasting = |home: AtomSpace| kept.contains(&home) || is_named(home.name());
        given
            .values
            .retain(|atom, _| !atom.is_stale() && atom.space().is_none_or(is_lasting));
        if given.values.is_empty() || self.database.is_read_only {
            return Ok(());
        }
        let name = |space: &AtomSpace| {
            if *space == self.space {
                BASE.into()
            } else {
                stored_name(space)
            }
        };
        let mut refused = Vec::new();
        self.write(|store| {
            for (atom, values) in given.values {
                let home = atom.space().unwrap_or_else(|| self.space.clone());
                for frame in lineage(&home).iter().filter(|frame| **frame != self.space) {
                    if !store.catalog.0.contains_key(&name(frame)) {
                        store.enter_kept_frame(
                            &self.space,
                            &name(frame),
                            frame.parents().iter().map(name).collect(),
                        )?;
                    }
                }
                let layer = own_layer(&name(&home));
                if given.whole.contains(&atom) {
                    store.stage_removal_of_values(
                        &self.space,
                        &layer,
                        std::slice::from_ref(&atom),
                    )?;
                }
                super::stage::add_atom(store.waiting.entry(layer.clone()).or_default(), &atom);
                for (key, value) in values {
                    store.stage_cell(
                        &layer,
                        home.parents().is_empty(),
                        Cell {
                            atom: atom.clone(),
                            key,
                            value,
                        },
                        &mut refused,
                    )?;
                }
            }
            store.commit()
        })?;
        self.report(refused)
    }

    /// Makes the spaces what they were at the last commit. Atoms that did not change keep their handles.
    pub fn roll_back(&self, context: &mut Context) -> Result<()> {
        if TransactionHandle::current().is_open() {
            return Err(Error::InTransaction {
                what: "rolling back a database",
            });
        }
        let mut ledger = self.ledger.lock();
        let has_written = ledger.has_written;
        *ledger = self.space.transaction(|| {
            ledger.take_changes();
            let mut present = Vec::new();
            for frame in ledger
                .frames
                .iter()
                .rev()
                .filter(|frame| frame.stored.is_some())
            {
                frame.space.set_read_only(false);
                for (atom, key) in frame
                    .changes
                    .values
                    .iter()
                    .filter(|(atom, _)| !atom.is_stale())
                {
                    if atom.to_space().is_some() || frame.space.own_copy(atom).is_some() {
                        frame.space.remove_value(atom, key)?;
                    }
                }
                let aside = ledger
                    .withheld
                    .iter()
                    .filter(|atom| atom.space().as_ref() == Some(&frame.space));
                for atom in frame
                    .changes
                    .added
                    .iter()
                    .chain(&frame.changes.hidden)
                    .chain(aside)
                {
                    frame.space.forget_content(atom)?;
                }
                present.push((frame.name.clone(), frame.space.clone()));
            }
            load(&self.database, context, &present).map(|mut fresh| {
                let is_fresh = |atom: &&Atom| !atom.is_stale();
                let released = ledger.frames.iter().flat_map(|frame| &frame.whole);
                fresh.incidental.extend(
                    ledger
                        .incidental
                        .iter()
                        .chain(released)
                        .filter(is_fresh)
                        .cloned(),
                );
                fresh
            })
        })?;
        ledger.has_written = has_written;
        self.requests.lock().given = Given::default();
        Ok(())
    }
}

fn load<L: Layers>(
    database: &Layered<L>,
    context: &mut Context,
    present: &[(String, AtomSpace)],
) -> Result<Ledger> {
    let loaded = database.with(|store| store.load_all(context, present))?;
    let mut ledger = Ledger::new(loaded.frames);
    ledger.incidental.extend(loaded.unplaced);
    Ok(ledger)
}
