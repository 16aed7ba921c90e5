//! The shared, immutable array inside a value.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

/// An immutable array that reads like a slice and is cheap to clone.
/// Making one from a `Vec` does not copy it.
pub struct Vector<T: 'static>(Arc<Shared<T>>);

/// Memory that a vector reads and did not allocate, such as pages that a device shares.
pub trait Lender<T>: Any + Send + Sync {
    /// The items, which are the same at every call.
    fn items(&self) -> &[T];

    /// The items, if nobody else can see them.
    fn items_mut(&mut self) -> Option<&mut [T]>;

    /// Changes the number of items, if there is room for so many. New ones may be anything.
    #[doc(hidden)]
    fn set_len(&mut self, _len: usize) -> bool {
        false
    }
}

enum Items<T: 'static> {
    Own(SmallVec<[T; 4]>),
    Lent(Box<dyn Lender<T>>),
}

struct Shared<T: 'static> {
    items: Items<T>,
    companion: OnceLock<Box<dyn Any + Send + Sync>>,
    /// How often a formula has read the items. A vector that is read again is worth uploading.
    reads: AtomicU8,
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // LinkValues can nest to any depth.
        if let (true, Items::Own(items)) = (std::mem::needs_drop::<T>(), &mut self.items) {
            crate::stack::deep(|| items.clear());
        }
    }
}

impl<T> Vector<T> {
    #[inline]
    fn new(items: SmallVec<[T; 4]>) -> Self {
        Self::holding(Items::Own(items))
    }

    #[doc(hidden)]
    pub fn lent(lender: impl Lender<T>) -> Self {
        Self::holding(Items::Lent(Box::new(lender)))
    }

    #[doc(hidden)]
    pub fn lender<L: Lender<T>>(&self) -> Option<&L> {
        let Items::Lent(lender) = &self.0.items else {
            return None;
        };
        (&**lender as &dyn Any).downcast_ref()
    }

    #[inline]
    fn holding(items: Items<T>) -> Self {
        Self(Arc::new(Shared {
            items,
            companion: OnceLock::new(),
            reads: 0.into(),
        }))
    }

    /// Something that lives exactly as long as these items, made on first use: a device keeps its
    /// uploaded copy here. A vector has one companion; asking for another type gives `None`.
    #[doc(hidden)]
    pub fn companion<C: Any + Send + Sync>(&self, make: impl FnOnce() -> C) -> Option<&C> {
        self.0
            .companion
            .get_or_init(|| Box::new(make()))
            .downcast_ref()
    }

    #[doc(hidden)]
    pub fn existing_companion<C: Any>(&self) -> Option<&C> {
        self.0.companion.get()?.downcast_ref()
    }

    pub(crate) fn reads(&self) -> u8 {
        self.0.reads.load(Relaxed)
    }

    pub(crate) fn note_read(&self) {
        self.0.reads.store(self.reads().saturating_add(1), Relaxed);
    }

    /// The items, to change in place, if nobody else can see them.
    pub fn get_mut(&mut self) -> Option<&mut [T]> {
        let shared = Arc::get_mut(&mut self.0)?;
        shared.companion.take();
        match &mut shared.items {
            Items::Own(items) => Some(items),
            Items::Lent(lender) => lender.items_mut(),
        }
    }
}

impl<T: Copy> Vector<T> {
    /// Changes the length without a copy, if nobody else can see the items and there is room.
    pub(super) fn resize_in_place(&mut self, len: usize, fill: T) -> bool {
        let Some(shared) = Arc::get_mut(&mut self.0) else {
            return false;
        };
        shared.companion.take();
        match &mut shared.items {
            Items::Own(items) => {
                items.resize(len, fill);
                true
            }
            Items::Lent(lender) => lender.set_len(len),
        }
    }
}

impl<T> Deref for Vector<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0.items {
            Items::Own(items) => items,
            Items::Lent(lender) => lender.items(),
        }
    }
}

impl<T> Clone for Vector<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Vector<T> {
    fn default() -> Self {
        Self::new(SmallVec::new())
    }
}

impl<T: fmt::Debug> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl<T> From<Vec<T>> for Vector<T> {
    fn from(items: Vec<T>) -> Self {
        Self::new(SmallVec::from_vec(items))
    }
}

impl<T: Copy> From<&[T]> for Vector<T> {
    #[inline]
    fn from(items: &[T]) -> Self {
        Self::new(SmallVec::from_slice(items))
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
        // SmallVec would round a long vector's capacity up to a power of two.
        if items.size_hint().0 > 4 {
            Vec::from_iter(items).into()
        } else {
            Self::new(items.collect())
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
