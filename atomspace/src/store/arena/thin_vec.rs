//! A vector of fixed capacity behind one pointer. It holds names, members and incoming sets.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

#[repr(C, align(8))]
struct Header {
    len: u32,
    capacity: u32,
}

pub(in crate::store) struct ThinVec<T> {
    /// It is followed by room for `capacity` items, of which the first `len` are initialised.
    header: NonNull<Header>,
    _items: PhantomData<T>,
}

impl<T> ThinVec<T> {
    fn layout(capacity: usize) -> Layout {
        const { assert!(align_of::<T>() <= align_of::<Header>()) };
        let size = size_of::<Header>() + capacity * size_of::<T>();
        Layout::from_size_align(size, align_of::<Header>())
            .expect("an array of at most 2^32 small items fits the address space")
    }

    pub(super) fn with_capacity(capacity: usize) -> Self {
        let layout = Self::layout(capacity);
        let capacity = capacity.try_into().expect("sizes are limited");
        // SAFETY: the layout is not empty.
        let Some(header) = NonNull::new(unsafe { alloc::alloc(layout) }.cast::<Header>()) else {
            alloc::handle_alloc_error(layout)
        };
        // SAFETY: the allocation starts with room for a header.
        unsafe { header.write(Header { len: 0, capacity }) };
        Self {
            header,
            _items: PhantomData,
        }
    }

    fn header(&self) -> &Header {
        // SAFETY: the allocation starts with an initialised header.
        unsafe { self.header.as_ref() }
    }

    fn items(&self) -> *mut T {
        self.header.as_ptr().wrapping_add(1).cast()
    }

    /// Starts to load the first 32 bytes, which may lie in two cache lines.
    #[inline]
    pub(super) fn prefetch(&self) {
        let start = self.header.as_ptr().cast::<u8>();
        super::prefetch(start);
        super::prefetch(start.wrapping_add(31));
    }

    pub(super) fn is_full(&self) -> bool {
        self.header().len == self.header().capacity
    }

    pub(super) fn push(&mut self, item: T) {
        assert!(!self.is_full());
        // SAFETY: there is room for one more item.
        unsafe {
            self.items().add(self.len()).write(item);
            self.header.as_mut().len += 1;
        }
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let last = self.len().checked_sub(1)?;
        // SAFETY: the last item is initialised, and no longer counted once it is moved out.
        unsafe {
            self.header.as_mut().len -= 1;
            Some(self.items().add(last).read())
        }
    }

    pub(super) fn into_address(self) -> usize {
        ManuallyDrop::new(self).header.as_ptr().expose_provenance()
    }

    /// # Safety
    /// `address` came from `into_address` for the same `T`, and is used once.
    pub(super) unsafe fn from_address(address: usize) -> Self {
        let header = std::ptr::with_exposed_provenance_mut(address);
        Self {
            // SAFETY: the address is that of a live allocation.
            header: unsafe { NonNull::new_unchecked(header) },
            _items: PhantomData,
        }
    }
}

impl<T: Copy> ThinVec<T> {
    /// A copy of `items`, with room for at least `capacity`.
    pub(super) fn from_slice(items: &[T], capacity: usize) -> Self {
        let mut copy = Self::with_capacity(capacity.max(items.len()));
        // SAFETY: the new allocation has room for all the items.
        unsafe {
            copy.items()
                .copy_from_nonoverlapping(items.as_ptr(), items.len());
            copy.header.as_mut().len = items.len() as u32;
        }
        copy
    }
}

impl<T> Deref for ThinVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialised.
        unsafe { std::slice::from_raw_parts(self.items(), self.header().len as usize) }
    }
}

impl<T> DerefMut for ThinVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialised, and we own them.
        unsafe { std::slice::from_raw_parts_mut(self.items(), self.header().len as usize) }
    }
}

impl<T> Drop for ThinVec<T> {
    fn drop(&mut self) {
        let layout = Self::layout(self.header().capacity as usize);
        // SAFETY: the items are ours, and the allocation was made with this layout.
        unsafe {
            std::ptr::drop_in_place::<[T]>(&raw mut **self);
            alloc::dealloc(self.header.as_ptr().cast(), layout);
        }
    }
}
