//! The one mutable container: a locked array of values, tagged with its kind.
//!
//! Vectors, records, hash tables, parameters and boxed variables are all built on it. The cycle
//! collector therefore needs to know only this type.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashTable;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::release::release;
use super::table::IndexEntry;
use super::{Value, copy_with, cycles};

/// What a [`Compound`] stands for, and so what its items mean.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    /// A boxed variable that closures share, or the two halves of a mutated pair.
    Cell,
    Vector,
    /// The root and the layout of an array that is not its own root.
    Array,
    /// The type, then the fields.
    Record,
    /// The name, the list of field names, and a printer or `#f`.
    RecordType,
    /// A hash table. Each item is a `(key . value)` pair.
    Table,
    /// The value outside any `parameterize`, and a converter or `#f`.
    Parameter,
    /// The clauses of a `case-lambda`.
    CaseLambda,
    /// The key and the list of arguments of a throw.
    Exception,
}

/// The positions of the items that have a fixed meaning, by [`Kind`].
pub(crate) mod field {
    pub const CELL_VALUE: usize = 0;

    pub const CAR: usize = 0;
    pub const CDR: usize = 1;

    pub const ARRAY_ROOT: usize = 0;
    pub const ARRAY_LAYOUT: usize = 1;

    pub const RECORD_TYPE: usize = 0;

    pub const TYPE_NAME: usize = 0;
    pub const TYPE_FIELDS: usize = 1;
    pub const TYPE_PRINTER: usize = 2;

    pub const PARAMETER_VALUE: usize = 0;
    pub const PARAMETER_CONVERTER: usize = 1;

    pub const EXCEPTION_KEY: usize = 0;
    pub const EXCEPTION_ARGUMENTS: usize = 1;
}

/// A vector, record, hash table or other container.
pub struct Compound {
    pub(crate) kind: Kind,
    /// Whether it is among the cycle collector's candidates.
    watched: AtomicBool,
    pub(super) content: Mutex<Content>,
}

#[derive(Default)]
pub(super) struct Content {
    pub items: SmallVec<[Value; 2]>,
    /// A hash table's index over `items`.
    pub index: Option<Box<HashTable<IndexEntry>>>,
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

    /// Calls `look` on the items under the lock. `look` must not lock a container.
    #[inline]
    pub(crate) fn read<T>(&self, look: impl FnOnce(&[Value]) -> T) -> T {
        look(&self.content.lock().items)
    }

    /// Copies an item to `target`. Returns `false` if `index` is out of range.
    #[inline(always)]
    pub(crate) fn copy_out(&self, index: usize, target: &mut Value) -> bool {
        // Dropping may run any code, so it comes before the lock.
        target.clear();
        let content = self.content.lock();
        let Some(item) = content.items.get(index) else {
            return false;
        };
        copy_with!(item, |make| target.init_with(make));
        true
    }

    /// As [`Compound::set`], with a copy of the value.
    #[inline(always)]
    pub(crate) fn copy_in(self: &Arc<Self>, index: usize, value: &Value) -> bool {
        // The fast path drops nothing and cannot close a cycle.
        if !value.is_container()
            && let Some(item) = self.content.lock().items.get_mut(index)
            && item.is_immediate()
        {
            copy_with!(value, |make| item.init_with(make));
            return true;
        }
        self.set(index, value.copy())
    }

    /// Replaces an item. Returns `false` if `index` is out of range.
    pub(crate) fn set(self: &Arc<Self>, index: usize, value: Value) -> bool {
        let may_close_cycle = value.is_container();
        // The old item is dropped after the lock is released.
        let old = self
            .content
            .lock()
            .items
            .get_mut(index)
            .map(|item| std::mem::replace(item, value));
        if may_close_cycle {
            self.watch();
        }
        old.is_some()
    }

    /// Makes this a candidate for the cycle collector, since it may now be part of a cycle.
    pub(super) fn watch(self: &Arc<Self>) {
        if !self.watched.load(Relaxed) && !self.watched.swap(true, Relaxed) {
            cycles::watch(self);
        }
    }
}

impl Drop for Compound {
    fn drop(&mut self) {
        for item in &mut self.content.get_mut().items {
            release(item);
        }
    }
}
