//! What the database and the cluster share: atoms as records, in layers.
//!
//! A *layer* is a flat store of atoms and values, with indexes by type and by member. Each frame has
//! one for its atoms, with copies of their members, and one for the atoms that it hides. A kept frame has
//! a third, which says exactly which atoms are its own. One more holds the keys. A back end supplies [`Layers`]; frames, buffering and deletion are done here.

mod batch;
pub mod codec;
mod delete;
mod fetch;
#[cfg(feature = "redb")]
pub mod kept;
mod plan;
mod prefetch;
mod references;
mod stage;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use atomspace::{Atom, AtomSpace, Context, Error, Result, Session, Type, Value};
use parking_lot::Mutex;

pub use self::batch::{Batch, Graph, Start};
pub use self::plan::{Id, Plan};
use super::backend::{Backend, Deletion, Question, Read, Write, failure};
use super::frames::Catalog;

pub const KEYS: &str = "keys";

fn own_layer(frame: &str) -> String {
    format!("+{frame}")
}

fn hidden_layer(frame: &str) -> String {
    format!("-{frame}")
}

fn placement_layer(frame: &str) -> String {
    format!("={frame}")
}

/// Is shown an atom, a key, and the bytes of the value.
pub type ValueVisitor<'a, I> = &'a mut dyn FnMut(I, I, &[u8]) -> Result<()>;

/// An atom to take out of a layer, with its values.
pub struct Doomed<'a, I> {
    pub id: I,
    #[cfg_attr(not(feature = "redb"), allow(dead_code))]
    pub atom: &'a Atom,
    pub members: &'a [I],
}

/// A place that keeps layers. Lists of ids are sorted.
pub trait Layers: Send + 'static {
    type Id: Id;

    /// After an error, the next `commit` either saves the batch or fails too.
    fn write(&mut self, layer: &str, batch: Batch) -> Result<()>;

    /// The id of each atom. An atom that is not stored may have one too.
    fn find(&mut self, layer: &str, graph: &Graph) -> Result<Vec<Option<Self::Id>>>;

    /// Adds the records of those that are stored.
    fn records(&mut self, layer: &str, ids: &[Self::Id], plan: &mut Plan<Self::Id>) -> Result<()>;

    /// Adds all records, or those of one type.
    fn list(&mut self, layer: &str, only: Option<Type>, plan: &mut Plan<Self::Id>) -> Result<()>;

    /// The links that hold any of these atoms, and perhaps a few others.
    fn holders(
        &mut self,
        layer: &str,
        ids: &[Self::Id],
        only: Option<Type>,
    ) -> Result<Vec<Self::Id>>;

    /// Visits the values of these atoms, or of all; under one key, or all.
    fn values(
        &mut self,
        layer: &str,
        atoms: Option<&[Self::Id]>,
        key: Option<Self::Id>,
        visit: ValueVisitor<'_, Self::Id>,
    ) -> Result<()>;

    fn remove(&mut self, layer: &str, doomed: &[Doomed<'_, Self::Id>]) -> Result<()>;

    fn clear(&mut self, layer: &str) -> Result<()>;

    /// The name and bytes of each frame.
    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>>;

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// Forgets the writes since the last commit, so that another can succeed after a failure.
    fn abandon(&mut self) -> Result<()> {
        Ok(())
    }

    /// Is told that a call begins. All the waiting of a barrier has one deadline.
    fn begin(&mut self, _is_barrier: bool) {}

    /// From now on, an interrupt of the session ends a wait.
    fn answer_to(&mut self, _: &Session) {}

    /// Tidies up, after the last commit has succeeded.
    fn finish(&mut self) {}

    fn describe(&mut self) -> Result<String>;
}

pub struct Layered<L: Layers> {
    /// What errors call the store.
    place: String,
    is_read_only: bool,
    store: Mutex<Option<Store<L>>>,
}

struct Store<L: Layers> {
    layers: L,
    catalog: Catalog,
    waiting: BTreeMap<String, Batch>,
    /// Roughly the bytes of memory that the waiting writes take.
    weight: usize,
    keys: foldhash::HashMap<L::Id, Atom>,
    /// The names of the spaces whose atoms went to the base since opening.
    base_writers: foldhash::HashSet<String>,
    /// Likewise, those that were loaded from it.
    base_readers: foldhash::HashSet<String>,
    /// The spaces that stored names mean, while a kept space is loaded.
    known_spaces: foldhash::HashMap<String, AtomSpace>,
    /// Whether it is known that the atoms in values have records.
    records_references: bool,
}

impl<L: Layers> Layered<L> {
    pub fn new(layers: L, place: String, is_read_only: bool) -> Result<Self> {
        let store = Store {
            layers,
            catalog: Catalog::default(),
            waiting: BTreeMap::new(),
            weight: 0,
            keys: Default::default(),
            base_writers: Default::default(),
            base_readers: Default::default(),
            known_spaces: Default::default(),
            records_references: false,
        };
        let layered = Self {
            place,
            is_read_only,
            store: Some(store).into(),
        };
        layered.with(Store::read_catalog).map(|()| layered)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Store<L>) -> Result<T>) -> Result<T> {
        let mut slot = self.store.lock();
        let store = slot
            .as_mut()
            .ok_or_else(|| failure(&self.place, "it is closed"))?;
        store.layers.begin(false);
        match catch_unwind(AssertUnwindSafe(|| work(store))) {
            Ok(Err(Error::Foreign(cause))) => Err(failure(&self.place, cause)),
            Ok(outcome) => outcome,
            // The B-tree trusts its own pages. Closing it properly would write to them.
            Err(_) => {
                std::mem::forget(slot.take());
                Err(failure(&self.place, "it is damaged, and has been closed"))
            }
        }
    }

    fn changing<T>(&self, work: impl FnOnce(&mut Store<L>) -> Result<T>) -> Result<T> {
        if self.is_read_only {
            return Err(failure(&self.place, "it is open for reading only"));
        }
        self.with(work)
    }
}

impl<L: Layers> Backend for Layered<L> {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        self.with(|store| store.fetch(context, read, fetch::Clash::Replace))
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        self.write_all(&[write])
    }

    fn write_all(&self, writes: &[Write<'_>]) -> Result<()> {
        self.changing(|store| {
            writes.iter().try_for_each(|&write| store.stage(write))?;
            if store.weight > stage::BUFFER {
                store.commit()
            } else {
                Ok(())
            }
        })
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        self.changing(|store| store.delete(space, atom, is_recursive))
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        self.changing(|store| {
            if !space.parents().is_empty() {
                store.enrol(space)?;
            }
            super::frames::lineage(space)
                .iter()
                .try_for_each(|frame| store.stage_frame(frame))?;
            store.flush()
        })
    }

    fn erase(&self) -> Result<()> {
        self.changing(Store::erase)
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.changing(|store| store.enrol(top))
    }

    fn load_frames(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.with(|store| {
            store
                .read_catalog()
                .and_then(|()| store.catalog.tops(current))
        })
    }

    fn has_frame(&self, space: &AtomSpace) -> bool {
        self.with(|store| Ok(store.catalog.frame_of(space).is_some()))
            .unwrap_or(false)
    }

    fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        self.changing(|store| store.delete_frame(frame))
    }

    fn prepare(&self, context: &mut Context, question: &Question<'_>) -> Result<Option<Value>> {
        self.with(|store| store.prefetch(context, question.query))
            .map(|()| None)
    }

    fn barrier(&self) -> Result<()> {
        self.with(|store| {
            store.layers.begin(true);
            store.commit()
        })
    }

    fn answer_to(&self, session: &Session) {
        self.store
            .lock()
            .iter_mut()
            .for_each(|store| store.layers.answer_to(session));
    }

    fn close(&self) -> Result<()> {
        let saved = self.with(|store| {
            store.layers.begin(true);
            store.commit().map(|()| store.layers.finish())
        });
        let store = self.store.lock().take();
        let closed = catch_unwind(AssertUnwindSafe(|| drop(store)));
        saved.and(closed.map_err(|_| failure(&self.place, "it is damaged")))
    }

    fn describe(&self) -> Result<String> {
        self.with(|store| {
            store.flush()?;
            Ok(format!(
                "{}, {} frames",
                store.layers.describe()?,
                store.catalog.0.len().max(1)
            ))
        })
    }
}
