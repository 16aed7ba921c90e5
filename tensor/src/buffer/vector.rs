//! A reference-counted, immutable array.
//!
//! Its items lie inline if they are few, on the heap, or in memory that something else allocated.
//! A device can attach its copy of the items, so that a vector is uploaded only once.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::stack::with_enough_stack;

const INLINE_ITEMS: usize = 4;

/// An immutable array that reads like a slice and is cheap to clone.
/// Making one from a `Vec` does not copy it.
pub struct Vector<T: 'static> {
    shared: Arc<Shared<T>>,
}

struct Shared<T: 'static> {
    items: Items<T>,
    /// Dropped whenever the items may change.
    attachment: OnceLock<Box<dyn Any + Send + Sync>>,
    /// The work that the CPU has done on the items. It counts towards the cost of uploading them.
    rent: AtomicU64,
}

enum Items<T: 'static> {
    Owned(SmallVec<[T; INLINE_ITEMS]>),
    External(Box<dyn ExternalMemory<T>>),
}

/// Memory that a vector reads and did not allocate, such as pages that a device shares.
pub trait ExternalMemory<T>: Any + Send + Sync {
    /// The items, which are the same at every call.
    fn items(&self) -> &[T];

    /// The items, if nobody else can see them.
    fn items_mut(&mut self) -> Option<&mut [T]>;

    /// Changes the number of items if there is room, and says whether there was.
    /// New items may hold anything.
    fn set_len(&mut self, _len: usize) -> bool {
        false
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // Vectors of vectors can nest to any depth.
        if std::mem::needs_drop::<T>()
            && let Items::Owned(items) = &mut self.items
        {
            with_enough_stack(|| items.clear());
        }
    }
}

impl<T> Vector<T> {
    #[inline]
    fn new(items: Items<T>) -> Self {
        let shared = Shared {
            items,
            attachment: OnceLock::new(),
            rent: AtomicU64::new(0),
        };
        Self {
            shared: Arc::new(shared),
        }
    }

    /// The items, to change in place, if nobody else can see them.
    pub fn get_mut(&mut self) -> Option<&mut [T]> {
        match self.unique_items()? {
            Items::Owned(items) => Some(items),
            Items::External(memory) => memory.items_mut(),
        }
    }

    fn unique_items(&mut self) -> Option<&mut Items<T>> {
        let shared = Arc::get_mut(&mut self.shared)?;
        shared.attachment.take();
        Some(&mut shared.items)
    }

    pub(crate) fn rent(&self) -> u64 {
        self.shared.rent.load(Relaxed)
    }

    pub(crate) fn add_rent(&self, work: u64) {
        self.shared
            .rent
            .store(self.rent().saturating_add(work), Relaxed);
    }
}

impl<T: Copy> Vector<T> {
    /// Changes the length without a copy, if nobody else can see the items and there is room.
    pub(super) fn resize_in_place(&mut self, len: usize, fill: T) -> bool {
        match self.unique_items() {
            Some(Items::Owned(items)) => {
                items.resize(len, fill);
                true
            }
            Some(Items::External(memory)) => memory.items_mut().is_some() && memory.set_len(len),
            None => false,
        }
    }
}

/// What a device's back end needs to share memory with a [`Vector`].
pub trait VectorSharing<T> {
    /// Makes a vector that reads `memory`.
    fn from_external(memory: impl ExternalMemory<T>) -> Self;

    /// The memory that the vector was made from, if that is an `M`.
    fn external<M: ExternalMemory<T>>(&self) -> Option<&M>;

    /// The value that lives exactly as long as these items, made on first use. A device keeps its
    /// uploaded copy here. A vector has one attachment, so asking for another type gives `None`.
    fn attachment_or_init<A: Any + Send + Sync>(&self, make: impl FnOnce() -> A) -> Option<&A>;

    /// The attachment, if it has been made and is an `A`.
    fn attachment<A: Any>(&self) -> Option<&A>;
}

impl<T> VectorSharing<T> for Vector<T> {
    fn from_external(memory: impl ExternalMemory<T>) -> Self {
        Self::new(Items::External(Box::new(memory)))
    }

    fn external<M: ExternalMemory<T>>(&self) -> Option<&M> {
        match &self.shared.items {
            Items::External(memory) => (&**memory as &dyn Any).downcast_ref(),
            Items::Owned(_) => None,
        }
    }

    fn attachment_or_init<A: Any + Send + Sync>(&self, make: impl FnOnce() -> A) -> Option<&A> {
        self.shared
            .attachment
            .get_or_init(|| Box::new(make()))
            .downcast_ref()
    }

    fn attachment<A: Any>(&self) -> Option<&A> {
        self.shared.attachment.get()?.downcast_ref()
    }
}

impl<T> Deref for Vector<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.shared.items {
            Items::Owned(items) => items,
            Items::External(memory) => memory.items(),
        }
    }
}

impl<T> Clone for Vector<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
        }
    }
}

impl<T> Default for Vector<T> {
    fn default() -> Self {
        Self::new(Items::Owned(SmallVec::new()))
    }
}

impl<T: fmt::Debug> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl<T> From<Vec<T>> for Vector<T> {
    fn from(items: Vec<T>) -> Self {
        Self::new(Items::Owned(SmallVec::from_vec(items)))
    }
}

impl<T: Copy> From<&[T]> for Vector<T> {
    #[inline]
    fn from(items: &[T]) -> Self {
        Self::new(Items::Owned(SmallVec::from_slice(items)))
    }
}

impl<T, const N: usize> From<[T; N]> for Vector<T> {
    #[inline]
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T> FromIterator<T> for Vector<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items = items.into_iter();
        let (min_len, _) = items.size_hint();
        // SmallVec would round a long vector's capacity up to a power of two.
        if min_len > INLINE_ITEMS {
            Vec::from_iter(items).into()
        } else {
            Self::new(Items::Owned(items.collect()))
        }
    }
}

impl<'a, T> IntoIterator for &'a Vector<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
