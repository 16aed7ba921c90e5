//! Long vectors of numbers in huge pages, which the kernel hands out several times as fast.

use bytemuck::Pod;
use memmap2::MmapMut;

use super::{Lender, Vector};
use crate::error::{Error, Result};

/// Below this size, allocators reuse memory that is mapped already.
const SMALLEST_MAPPED: usize = 32 << 20;

struct Mapped {
    pages: MmapMut,
    /// The bytes in use. The pages after them take no memory until the vector grows.
    size: usize,
}

impl<T: Pod> Lender<T> for Mapped {
    fn items(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages[..self.size])
    }

    fn items_mut(&mut self) -> Option<&mut [T]> {
        Some(bytemuck::cast_slice_mut(&mut self.pages[..self.size]))
    }

    fn set_len(&mut self, len: usize) -> bool {
        let size = len.saturating_mul(size_of::<T>());
        let has_room = size <= self.pages.len();
        if has_room {
            self.size = size;
        }
        has_room
    }
}

impl<T: Pod> Vector<T> {
    /// What `fill` makes of so many zeros.
    pub(crate) fn filled(len: usize, fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<Self> {
        let no_memory = || Error::foreign(format!("no memory for a vector of {len} elements"));
        let size = len.checked_mul(size_of::<T>()).ok_or_else(no_memory)?;
        let mut vector = if size < SMALLEST_MAPPED {
            Self::from(bytemuck::allocation::zeroed_vec(len))
        } else {
            let pages =
                MmapMut::map_anon(size.saturating_add(size / 16)).map_err(|_| no_memory())?;
            #[cfg(target_os = "linux")]
            let _only_advice = pages.advise(memmap2::Advice::HugePage);
            Self::lent(Mapped { pages, size })
        };
        fill(vector.get_mut().expect("a new vector has no other readers"))?;
        Ok(vector)
    }

    /// A vector of this length that nobody else can see, and that starts with these items.
    pub(crate) fn resized(mut self, len: usize) -> Result<Self> {
        if self.resize_in_place(len, T::zeroed()) {
            return Ok(self);
        }
        let kept = len.min(self.len());
        Self::filled(len, |copy| {
            copy[..kept].copy_from_slice(&self[..kept]);
            Ok(())
        })
    }
}
