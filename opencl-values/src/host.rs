//! Host copies of arrays: immutable and shared, so that an upload or a reader needs no copy.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use atomspace::Vector;
use tensor::{ExternalMemory, VectorSharing};

use crate::driver::{PAGE, Pages};
use crate::element::with_type;
use crate::{Device, Element, ElementType, Error, Result};

/// Host memory that starts at a multiple of 4,096 bytes, and reads and writes like a slice.
///
/// It becomes an [`Array`](crate::Array) without a copy, and a CPU device then works on it in place.
pub struct HostArray<T> {
    pages: Pages,
    element: PhantomData<T>,
}

impl<T: Element> HostArray<T> {
    fn of_pages(pages: Pages) -> Self {
        Self {
            pages,
            element: PhantomData,
        }
    }

    /// This many zeros.
    pub fn zeros(len: usize) -> Result<Self> {
        Pages::zeroed(Self::size(len)?, PAGE).map(Self::of_pages)
    }

    /// Zeros in pinned memory, which `device` uploads and downloads at the full speed of its bus.
    /// It takes long to allocate and cannot be swapped out, so keep it and use it again.
    pub fn pinned(device: Device, len: usize) -> Result<Self> {
        if device.shares_memory() {
            return Self::zeros(len);
        }
        let bytes = Self::size(len)?;
        match Pages::pinned(device.state.context, bytes) {
            Ok(pages) => Ok(Self::of_pages(pages)),
            Err(_) => Err(Error::OutOfMemory {
                place: "the host's pinned memory".into(),
                bytes,
            }),
        }
    }

    fn size(len: usize) -> Result<usize> {
        len.checked_mul(size_of::<T>()).ok_or(Error::Shape {
            shape: vec![len],
            element: T::TYPE,
        })
    }
}

impl<T: Element> Deref for HostArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.pages.bytes(0..self.pages.len()))
    }
}

impl<T: Element> DerefMut for HostArray<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.pages.bytes_mut())
    }
}

impl<T: Element> From<HostArray<T>> for Vector<T> {
    fn from(array: HostArray<T>) -> Self {
        PageSlice::all(array.pages.into()).into_vector()
    }
}

impl<T: Element + std::fmt::Debug> std::fmt::Debug for HostArray<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self[..].fmt(out)
    }
}

/// Bytes of some pages, as the items of a vector.
pub(crate) struct PageSlice {
    pub pages: Arc<Pages>,
    pub range: Range<usize>,
}

impl PageSlice {
    pub fn all(pages: Arc<Pages>) -> Self {
        Self {
            range: 0..pages.len(),
            pages,
        }
    }

    pub fn into_vector<T: Element>(self) -> Vector<T> {
        Vector::from_external(self)
    }

    pub fn into_bytes(self, element: ElementType) -> HostBytes {
        with_type!(element, T => HostBytes::share(self.into_vector::<T>()))
    }
}

impl<T: Element> ExternalMemory<T> for PageSlice {
    fn items(&self) -> &[T] {
        bytemuck::cast_slice(self.pages.bytes(self.range.clone()))
    }

    fn items_mut(&mut self) -> Option<&mut [T]> {
        let pages = Arc::get_mut(&mut self.pages).filter(|pages| pages.is_writable())?;
        Some(bytemuck::cast_slice_mut(
            &mut pages.bytes_mut()[self.range.clone()],
        ))
    }
}

/// Bytes that never change or move while a clone exists.
#[derive(Clone)]
pub(crate) struct HostBytes {
    storage: Arc<dyn Storage>,
    range: Range<usize>,
    /// Whether the storage is a `Vec` that was made for an array, or given to it.
    is_adopted: bool,
}

trait Storage: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> Option<&mut [u8]>;
    fn page_slice(&self) -> Option<&PageSlice>;
}

impl<T: Element> Storage for Vector<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        self.get_mut().map(bytemuck::cast_slice_mut)
    }

    fn page_slice(&self) -> Option<&PageSlice> {
        self.external()
    }
}

impl HostBytes {
    pub fn share<T: Element>(elements: Vector<T>) -> Self {
        Self {
            range: 0..size_of_val(&*elements),
            storage: Arc::new(elements),
            is_adopted: false,
        }
    }

    pub fn adopt<T: Element>(elements: Vec<T>) -> Self {
        Self {
            is_adopted: true,
            ..Self::share(elements.into())
        }
    }

    /// Moves the bytes of an adopted `Vec` to pages of their own.
    pub fn align(&mut self, element: ElementType) -> Result<()> {
        if self.is_adopted {
            let mut pages = Pages::to_overwrite(self.len())?;
            pages.bytes_mut().copy_from_slice(self);
            *self = PageSlice::all(pages.into()).into_bytes(element);
        }
        Ok(())
    }

    /// Allocates `size` zero bytes for elements of one type, and lets `write` set them.
    /// A page or more starts on a page.
    pub fn make(
        element: ElementType,
        size: usize,
        write: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        if size < PAGE {
            return with_type!(element, T => {
                let mut elements = bytemuck::zeroed_vec::<T>(size / size_of::<T>());
                write(bytemuck::cast_slice_mut(&mut elements))?;
                Ok(Self::adopt(elements))
            });
        }
        let mut pages = Pages::zeroed(size, PAGE)?;
        write(pages.bytes_mut())?;
        Ok(PageSlice::all(pages.into()).into_bytes(element))
    }

    /// Like [`Self::make`], for a `write` that sets every byte and needs no zeros.
    pub fn overwritten(
        element: ElementType,
        size: usize,
        write: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        if size < PAGE {
            return Self::make(element, size, write);
        }
        let mut pages = Pages::to_overwrite(size)?;
        write(pages.bytes_mut())?;
        Ok(PageSlice::all(pages.into()).into_bytes(element))
    }

    pub fn copy_of(element: ElementType, bytes: &[u8]) -> Result<Self> {
        Self::overwritten(element, bytes.len(), |to| {
            to.copy_from_slice(bytes);
            Ok(())
        })
    }

    pub fn slice(mut self, part: Range<usize>) -> Self {
        self.range = self.range.start + part.start..self.range.start + part.end;
        self
    }

    /// The bytes as elements, copied only if they are not aligned for those.
    pub fn elements<T: Element>(self) -> Vector<T> {
        match (&*self.storage as &dyn Any).downcast_ref::<Vector<T>>() {
            Some(all) if size_of_val(&**all) == self.len() => all.clone(),
            _ if bytemuck::try_cast_slice::<u8, T>(&self).is_err() => {
                bytemuck::pod_collect_to_vec(&self).into()
            }
            _ => PageSlice::all(Pages::of_owner(self, |bytes| bytes).into()).into_vector(),
        }
    }

    /// The bytes, to change in place, if nobody else can see them.
    pub fn get_mut(&mut self) -> Option<&mut [u8]> {
        Some(&mut Arc::get_mut(&mut self.storage)?.bytes_mut()?[self.range.clone()])
    }

    /// The pages that start with these bytes, if a device could share them.
    pub fn pages(&self) -> Option<&Arc<Pages>> {
        let pages = &self.storage.page_slice()?.pages;
        (pages.start().cast_const() == self.as_ptr()).then_some(pages)
    }
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage.bytes()[self.range.clone()]
    }
}
