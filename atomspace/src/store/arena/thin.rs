//! A growable array behind one pointer, with an 8-byte header: names, members and holders.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

#[repr(C, align(8))]
struct Header {
    len: u32,
    capacity: u32,
}

/// The header is followed by room for `capacity` items, of which the first `len` are initialised.
pub(in crate::store) struct Thin<T>(NonNull<Header>, PhantomData<T>);

impl<T> Thin<T> {
    fn layout(capacity: usize) -> Layout {
        const { assert!(align_of::<T>() <= align_of::<Header>()) };
        Layout::from_size_align(size_of::<Header>() + capacity * size_of::<T>(), 8)
            .expect("an array of at most 2^32 small items fits the address space")
    }

    pub(super) fn with_capacity(capacity: usize) -> Self {
        let header = Header {
            len: 0,
            capacity: capacity.try_into().expect("sizes are limited"),
        };
        let layout = Self::layout(capacity);
        // SAFETY: the layout is not empty, and it starts with a header.
        unsafe {
            let memory = NonNull::new(alloc::alloc(layout).cast::<Header>())
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            memory.write(header);
            Self(memory, PhantomData)
        }
    }

    fn header(&self) -> &Header {
        // SAFETY: the allocation starts with an initialised header.
        unsafe { self.0.as_ref() }
    }

    fn items(&self) -> *mut T {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        super::prefetch(self.0.as_ptr().cast());
        super::prefetch(self.0.as_ptr().cast::<u8>().wrapping_add(31));
    }

    pub(super) fn is_full(&self) -> bool {
        self.header().len == self.header().capacity
    }

    pub(super) fn push(&mut self, item: T) {
        assert!(!self.is_full());
        // SAFETY: there is room for one more item.
        unsafe {
            self.items().add(self.len()).write(item);
            self.0.as_mut().len += 1;
        }
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let last = self.len().checked_sub(1)?;
        // SAFETY: the last item is initialised, and no longer counted once it is moved out.
        unsafe {
            self.0.as_mut().len -= 1;
            Some(self.items().add(last).read())
        }
    }

    pub(super) fn into_address(self) -> usize {
        std::mem::ManuallyDrop::new(self)
            .0
            .as_ptr()
            .expose_provenance()
    }

    /// # Safety
    /// `address` came from `into_address` for the same `T`, and is used once.
    pub(super) unsafe fn from_address(address: usize) -> Self {
        // SAFETY: the address is that of a live allocation.
        Self(
            unsafe { NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(address)) },
            PhantomData,
        )
    }
}

impl<T: Copy> Thin<T> {
    pub(super) fn copy_of(items: &[T]) -> Self {
        Self::copy_with_room(items, items.len())
    }

    pub(super) fn copy_with_room(items: &[T], capacity: usize) -> Self {
        let mut copy = Self::with_capacity(capacity.max(items.len()));
        // SAFETY: the new allocation has room for all the items.
        unsafe {
            copy.items()
                .copy_from_nonoverlapping(items.as_ptr(), items.len());
            copy.0.as_mut().len = items.len() as u32;
        }
        copy
    }
}

impl<T> Deref for Thin<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialised.
        unsafe { std::slice::from_raw_parts(self.items(), self.header().len as usize) }
    }
}

impl<T> DerefMut for Thin<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialised, and we own them.
        unsafe { std::slice::from_raw_parts_mut(self.items(), self.header().len as usize) }
    }
}

impl<T> Drop for Thin<T> {
    fn drop(&mut self) {
        let layout = Self::layout(self.header().capacity as usize);
        // SAFETY: the items are ours, and the allocation was made with this layout.
        unsafe {
            std::ptr::drop_in_place::<[T]>(&raw mut **self);
            alloc::dealloc(self.0.as_ptr().cast(), layout);
        }
    }
}
