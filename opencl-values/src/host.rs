//! Host copies of arrays: immutable and shared, so that an upload or a reader needs no copy.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use atomspace::Vector;

use crate::{Element, ElementType, Error, Result};

/// Bytes that never change or move while a clone exists.
#[derive(Clone)]
pub(crate) struct HostBytes(Arc<dyn Storage>);

trait Storage: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
}

impl<T: Element> Storage for Vector<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

impl HostBytes {
    pub fn share<T: Element>(elements: Vector<T>) -> Self {
        Self(Arc::new(elements))
    }

    /// Allocates `size` zero bytes for elements of one type, and lets `write` set them.
    pub fn make(
        element: ElementType,
        size: usize,
        write: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        crate::element::with_type!(element, T => {
            let mut elements = bytemuck::try_zeroed_vec::<T>(size / size_of::<T>())
                .map_err(|()| Error::OutOfMemory { place: "the host".into(), bytes: size })?;
            write(bytemuck::cast_slice_mut(&mut elements))?;
            Ok(Self::share(elements.into()))
        })
    }

    /// The elements, if they are of type `T`.
    pub fn elements<T: Element>(&self) -> Option<&Vector<T>> {
        (&*self.0 as &dyn Any).downcast_ref()
    }
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.bytes()
    }
}
