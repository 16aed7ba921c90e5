//! Host copies of arrays: immutable and shared, so that an upload or a reader needs no copy.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Element, Error, Result};

/// Bytes that never change or move while a clone exists.
#[derive(Clone)]
pub(crate) struct HostBytes(Arc<dyn Storage>);

trait Storage: Send + Sync {
    fn bytes(&self) -> &[u8];
}

struct Elements<S, T>(S, PhantomData<T>);

impl<S: Deref<Target = [T]> + Send + Sync, T: Element> Storage for Elements<S, T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// Memory that is aligned for every element type.
struct Words {
    words: Vec<u64>,
    size: usize,
}

impl Storage for Words {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.size]
    }
}

impl HostBytes {
    /// Takes over a container, which must always give the same slice.
    pub fn share<T: Element>(elements: impl Deref<Target = [T]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Elements(elements, PhantomData)))
    }

    /// Allocates `size` zero bytes, and lets `write` set them.
    pub fn make(size: usize, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let mut words = bytemuck::try_zeroed_vec(size.div_ceil(size_of::<u64>()))
            .map_err(|()| Error::OutOfMemory { place: "the host".into(), bytes: size })?;
        write(&mut bytemuck::cast_slice_mut(&mut words)[..size])?;
        Ok(Self(Arc::new(Words { words, size })))
    }
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.bytes()
    }
}

/// The elements of an array as they were when it was read. Later jobs do not change them.
#[derive(Clone)]
pub struct Contents<T>(pub(crate) HostBytes, pub(crate) PhantomData<T>);

impl<T: Element> Deref for Contents<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Element + fmt::Debug> fmt::Debug for Contents<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(out)
    }
}
