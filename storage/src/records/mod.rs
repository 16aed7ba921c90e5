//! What the database and the cluster share: atoms as records, in layers. A *record* is an atom's
//! type with its name or the ids of its members. A *layer* is a flat store of records and values,
//! with indexes by type and by member. A back end only implements [`Layers`]. Frames, buffering,
//! deletion and the bytes of values are done here.
//!
//! | Layer | Holds |
//! |---|---|
//! | `+FRAME` | The frame's atoms and values, with copies of their members |
//! | `-FRAME` | The atoms of lower frames that it hides |
//! | `=FRAME` | For a persistent space: which atoms are the frame's own, and its settings |
//! | `keys` | The keys of all values |
//! | `about` | Marks that describe the whole store |

mod batch;
pub mod bytes;
mod catalog;
pub mod codec;
mod delete;
mod fetch;
mod lookup;
#[cfg(feature = "redb")]
pub mod persistent;
mod prefetch;
mod record_set;
mod references;
mod rows;
mod stage;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use atomspace::{Atom, AtomSpace, Context, Result, Session, Type, Value};
use parking_lot::Mutex;

#[cfg(feature = "valkey")]
pub use self::batch::Cell;
pub use self::batch::{AtomTable, Batch, Initial};
pub use self::record_set::{Id, RecordSet};
use crate::backend::{Backend, Deletion, QueryRequest, Read, Write};
use crate::error::{Fault, in_store, name_store};
use crate::frames::{Catalog, lineage};
use crate::tuning::records::WRITE_BUFFER_BYTES;

/// The layer of the keys of all values.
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

/// Is called with the ids of an atom and a key, and the bytes of the value.
pub type ValueVisitor<'a, I> = &'a mut dyn FnMut(I, I, &[u8]) -> Result<()>;

/// An atom to take out of a layer, with its values.
pub struct Removal<'a, I> {
    pub id: I,
    #[cfg_attr(not(feature = "redb"), allow(dead_code))]
    pub atom: &'a Atom,
    pub members: &'a [I],
}

/// A back end that stores layers. Every list of ids that it is given is sorted.
pub trait Layers: Send + 'static {
    type Id: Id;

    /// After an error, the next `commit` either saves the batch or fails too.
    fn write(&mut self, layer: &str, batch: Batch) -> Result<()>;

    /// The id of each atom of the table. An atom that is not stored may have one too.
    fn find(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<Option<Self::Id>>>;

    /// Adds the records of those of these ids that are stored.
    fn records(
        &mut self,
        layer: &str,
        ids: &[Self::Id],
        records: &mut RecordSet<Self::Id>,
    ) -> Result<()>;

    /// Adds all records of a layer, or those of one type.
    fn list(
        &mut self,
        layer: &str,
        only: Option<Type>,
        records: &mut RecordSet<Self::Id>,
    ) -> Result<()>;

    /// The links that contain any of these atoms, and perhaps a few others.
    fn incoming(
        &mut self,
        layer: &str,
        ids: &[Self::Id],
        only: Option<Type>,
    ) -> Result<Vec<Self::Id>>;

    /// Visits the values of these atoms or of all, under one key or all.
    fn values(
        &mut self,
        layer: &str,
        atoms: Option<&[Self::Id]>,
        key: Option<Self::Id>,
        visit: ValueVisitor<'_, Self::Id>,
    ) -> Result<()>;

    fn remove(&mut self, layer: &str, removals: &[Removal<'_, Self::Id>]) -> Result<()>;

    fn clear(&mut self, layer: &str) -> Result<()>;

    /// The name of each frame, with the bytes that list its parents.
    fn frames(&mut self) -> Result<Vec<(String, Vec<u8>)>>;

    fn set_frame(&mut self, name: &str, bytes: Option<&[u8]>) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// Forgets the writes since the last commit, so that another can succeed after a failure.
    #[cfg(feature = "redb")]
    fn abandon(&mut self) -> Result<()> {
        Ok(())
    }

    /// Is told that a call begins. All the waiting of a barrier shares one deadline.
    fn begin(&mut self, _is_barrier: bool) {}

    /// From now on, an interrupt of the session ends a wait.
    fn interrupt_on(&mut self, _: &Session) {}

    /// Tidies up, after the last commit has succeeded.
    fn finish(&mut self) {}

    fn describe(&mut self) -> Result<String>;
}

/// The [`Backend`] of a database or a cluster. One thread at a time uses it.
pub struct RecordStore<L: Layers> {
    /// What errors call the store.
    name: String,
    is_read_only: bool,
    /// `None` once it is closed.
    store: Mutex<Option<Store<L>>>,
}

/// The state of an open store. Its methods are in this folder's other files.
struct Store<L: Layers> {
    layers: L,
    catalog: Catalog,
    /// The writes that have not been sent, by layer.
    waiting: BTreeMap<String, Batch>,
    /// Roughly the bytes of memory that the waiting writes take.
    waiting_bytes: usize,
    /// The keys that have been read.
    keys: foldhash::HashMap<L::Id, Atom>,
    /// The names of the spaces whose atoms went to the base since opening.
    base_writers: foldhash::HashSet<String>,
    /// The names of the spaces that were loaded from the base since opening.
    base_readers: foldhash::HashSet<String>,
    /// The spaces that stored names mean, while a persistent space is being loaded.
    known_spaces: foldhash::HashMap<String, AtomSpace>,
    /// While a persistent space is being loaded, the atom and key of each value that may change in
    /// place.
    loaded_containers: Option<Vec<(Atom, Atom)>>,
    /// Whether it is known that the atoms in values have records. See `references`.
    records_references: bool,
}

impl<L: Layers> RecordStore<L> {
    pub fn new(layers: L, name: String, is_read_only: bool) -> Result<Self> {
        let store = Store {
            layers,
            catalog: Catalog::default(),
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            keys: Default::default(),
            base_writers: Default::default(),
            base_readers: Default::default(),
            known_spaces: Default::default(),
            loaded_containers: None,
            records_references: false,
        };
        let opened = Self {
            name,
            is_read_only,
            store: Some(store).into(),
        };
        opened.with_store(Store::read_catalog)?;
        Ok(opened)
    }

    /// Runs `work` under the lock, and adds the store's name to its error.
    fn with_store<T>(&self, work: impl FnOnce(&mut Store<L>) -> Result<T>) -> Result<T> {
        let mut slot = self.store.lock();
        let Some(store) = slot.as_mut() else {
            return Err(in_store(&self.name, Fault::Closed));
        };
        store.layers.begin(false);
        match catch_unwind(AssertUnwindSafe(|| work(store))) {
            Ok(outcome) => outcome.map_err(|error| name_store(&self.name, error)),
            // redb panics on some damaged pages. Dropping it would write to them.
            Err(_) => {
                std::mem::forget(slot.take());
                Err(in_store(&self.name, Fault::ClosedAsDamaged))
            }
        }
    }

    /// Like [`Self::with_store`], for work that writes.
    fn with_store_mut<T>(&self, work: impl FnOnce(&mut Store<L>) -> Result<T>) -> Result<T> {
        if self.is_read_only {
            return Err(in_store(&self.name, Fault::ReadOnly));
        }
        self.with_store(work)
    }
}

impl<L: Layers> Backend for RecordStore<L> {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        self.with_store(|store| store.fetch(context, read, fetch::OnConflict::Replace))
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        self.write_all(&[write])
    }

    fn write_all(&self, writes: &[Write<'_>]) -> Result<()> {
        self.with_store_mut(|store| {
            for &write in writes {
                store.stage(write)?;
            }
            if store.waiting_bytes > WRITE_BUFFER_BYTES {
                store.commit()?;
            }
            Ok(())
        })
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        self.with_store_mut(|store| store.delete(space, atom, is_recursive))
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        self.with_store_mut(|store| {
            if !space.parents().is_empty() {
                store.register(space)?;
            }
            for frame in &lineage(space) {
                store.stage_frame(frame)?;
            }
            store.flush()
        })
    }

    fn erase(&self) -> Result<()> {
        self.with_store_mut(Store::erase)
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.with_store_mut(|store| store.register(top))
    }

    fn load_frames(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.with_store(|store| {
            store.read_catalog()?;
            store.catalog.tops(current)
        })
    }

    fn has_frame(&self, space: &AtomSpace) -> bool {
        self.with_store(|store| Ok(store.catalog.frame_of(space).is_some()))
            .unwrap_or(false)
    }

    fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        self.with_store_mut(|store| store.delete_frame(frame))
    }

    fn prepare(&self, context: &mut Context, request: &QueryRequest<'_>) -> Result<Option<Value>> {
        self.with_store(|store| store.prefetch(context, request.query))?;
        Ok(None)
    }

    fn barrier(&self) -> Result<()> {
        self.with_store(|store| {
            store.layers.begin(true);
            store.commit()
        })
    }

    fn interrupt_on(&self, session: &Session) {
        if let Some(store) = &mut *self.store.lock() {
            store.layers.interrupt_on(session);
        }
    }

    fn close(&self) -> Result<()> {
        let saved = self.with_store(|store| {
            store.layers.begin(true);
            store.commit()?;
            store.layers.finish();
            Ok(())
        });
        let store = self.store.lock().take();
        let closed = catch_unwind(AssertUnwindSafe(|| drop(store)));
        saved.and(closed.map_err(|_| in_store(&self.name, Fault::ClosedAsDamaged)))
    }

    fn describe(&self) -> Result<String> {
        self.with_store(|store| {
            store.flush()?;
            let frames = store.catalog.entries.len().max(1);
            Ok(format!("{}, {frames} frames", store.layers.describe()?))
        })
    }
}
