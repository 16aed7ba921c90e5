//! The one changeable container, which lies under vectors, records, tables and variables.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::release::release;
use super::{Value, copy_with, cycles};

/// What a [`Compound`] stands for, and so what its items mean.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    /// A variable that closures share, or a pair's overlay.
    Cell,
    Vector,
    /// The type, then the fields.
    Record,
    /// The name, the list of field names, and a printer or `#f`.
    RecordType,
    /// One pair for each entry.
    Table,
    /// The value outside any `parameterize`, and a converter or `#f`.
    Parameter,
    /// The clauses of a `case-lambda`.
    Cases,
    /// The key and the list of arguments of a throw.
    Exception,
}

/// A vector, record, hash table or other container.
pub struct Compound {
    pub(crate) kind: Kind,
    /// Whether the cycle collector knows of it.
    watched: AtomicBool,
    pub(super) content: Mutex<Content>,
}

#[derive(Default)]
pub(super) struct Content {
    pub items: SmallVec<[Value; 2]>,
    /// For a table: the hash and position of each item.
    pub index: Option<Box<HashTable<(u64, usize)>>>,
}

impl Compound {
    pub(crate) fn new(kind: Kind, items: impl IntoIterator<Item = Value>) -> Arc<Compound> {
        let content = Content {
            items: items.into_iter().collect(),
            index: None,
        };
        Arc::new(Compound {
            kind,
            watched: AtomicBool::new(false),
            content: Mutex::new(content),
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.content.lock().items.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<Value> {
        self.content.lock().items.get(index).map(Value::copy)
    }

    /// An item that this kind of container always has.
    #[inline(never)]
    pub(crate) fn field(&self, index: usize) -> Value {
        self.get(index).unwrap_or_default()
    }

    pub(crate) fn to_vec(&self) -> Vec<Value> {
        self.read(<[Value]>::to_vec)
    }

    /// Looks at the items under the lock. `look` must not lock a container.
    #[inline]
    pub(crate) fn read<T>(&self, look: impl FnOnce(&[Value]) -> T) -> T {
        look(&self.content.lock().items)
    }

    /// Copies an item to `target`, and says whether there is one at `index`.
    #[inline(always)]
    pub(crate) fn copy_out(&self, index: usize, target: &mut Value) -> bool {
        // Dropping may run any code, so it comes before the lock.
        target.clear();
        self.content
            .lock()
            .items
            .get(index)
            .map(|item| copy_with!(item, |make| target.fill(make)))
            .is_some()
    }

    /// As [`Compound::set`], with a copy of the value.
    #[inline(always)]
    pub(crate) fn copy_in(self: &Arc<Self>, index: usize, value: &Value) -> bool {
        if !value.is_container()
            && let Some(item) = self
                .content
                .lock()
                .items
                .get_mut(index)
                .filter(|it| it.is_immediate())
        {
            copy_with!(value, |make| item.fill(make));
            return true;
        }
        self.set(index, value.copy())
    }

    /// Replaces an item, and says whether there is one at `index`.
    pub(crate) fn set(self: &Arc<Self>, index: usize, value: Value) -> bool {
        let may_close_cycle = value.is_container();
        let old = self
            .content
            .lock()
            .items
            .get_mut(index)
            .map(|it| std::mem::replace(it, value));
        if may_close_cycle {
            self.watch();
        }
        old.is_some()
    }

    pub(super) fn watch(self: &Arc<Self>) {
        if !self.watched.load(Relaxed) && !self.watched.swap(true, Relaxed) {
            cycles::watch(self);
        }
    }
}

impl Drop for Compound {
    fn drop(&mut self) {
        self.content.get_mut().items.iter_mut().for_each(release);
    }
}
