//! Allocates vectors of numbers that are still to be filled.
//!
//! Long ones get huge pages, which the operating system hands out several times as fast.

use bytemuck::Pod;
use memmap2::MmapMut;

use super::vector::{ExternalMemory, Vector, VectorSharing};
use crate::error::{Error, Result};
use crate::tuning::MIN_MAPPED_BYTES;

/// A vector that nobody else can see yet, so that it can be written.
pub struct VectorMut<T: 'static> {
    vector: Vector<T>,
}

impl<T: Pod> VectorMut<T> {
    /// Allocates `len` zeros.
    pub fn zeroed(len: usize) -> Result<Self> {
        let out_of_memory = || Error::OutOfMemory { elements: len };
        let bytes = len.checked_mul(size_of::<T>()).ok_or_else(out_of_memory)?;
        if bytes < MIN_MAPPED_BYTES {
            return Ok(Self {
                vector: bytemuck::allocation::zeroed_vec(len).into(),
            });
        }

        // The spare pages let a few more rows be added without a copy.
        let capacity = bytes.saturating_add(bytes / 16);
        let pages = MmapMut::map_anon(capacity).map_err(|_| out_of_memory())?;
        #[cfg(target_os = "linux")]
        let _only_advice = pages.advise(memmap2::Advice::HugePage);
        Ok(Self {
            vector: Vector::from_external(MappedPages { pages, bytes }),
        })
    }

    /// Takes over a vector, and cuts or extends it to `len`. New items may hold anything.
    /// The items are copied only if somebody else can see them, or there is no room.
    pub fn resized(mut vector: Vector<T>, len: usize) -> Result<Self> {
        if vector.resize_in_place(len, T::zeroed()) {
            return Ok(Self { vector });
        }
        let common_len = len.min(vector.len());
        let mut copy = Self::zeroed(len)?;
        copy.as_mut_slice()[..common_len].copy_from_slice(&vector[..common_len]);
        Ok(copy)
    }

    /// Takes over a vector. The items are copied only if somebody else can see them.
    pub fn from_vector(mut vector: Vector<T>) -> Result<Self> {
        if vector.get_mut().is_some() {
            return Ok(Self { vector });
        }
        let len = vector.len();
        Self::resized(vector, len)
    }

    /// The items. This takes an atomic operation, so call it outside of loops.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.vector.get_mut().expect("nobody else has the vector")
    }

    /// Ends the writing.
    pub fn freeze(self) -> Vector<T> {
        self.vector
    }
}

struct MappedPages {
    pages: MmapMut,
    /// The bytes in use. The pages after them take no memory until the vector grows.
    bytes: usize,
}

impl<T: Pod> ExternalMemory<T> for MappedPages {
    fn items(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages[..self.bytes])
    }

    fn items_mut(&mut self) -> Option<&mut [T]> {
        Some(bytemuck::cast_slice_mut(&mut self.pages[..self.bytes]))
    }

    fn set_len(&mut self, len: usize) -> bool {
        let bytes = len.saturating_mul(size_of::<T>());
        let has_room = bytes <= self.pages.len();
        if has_room {
            self.bytes = bytes;
        }
        has_room
    }
}
