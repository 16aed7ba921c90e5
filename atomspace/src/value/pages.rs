//! Long vectors of numbers in huge pages, which the kernel hands out several times as fast.

use bytemuck::Pod;
use memmap2::MmapMut;

use super::{Lender, Vector};
use crate::error::{Error, Result};

/// Below this size, allocators reuse memory that is mapped already.
const SMALLEST_MAPPED: usize = 32 << 20;

struct Mapped(MmapMut);

impl<T: Pod> Lender<T> for Mapped {
    fn items(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    fn items_mut(&mut self) -> Option<&mut [T]> {
        Some(bytemuck::cast_slice_mut(&mut self.0))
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
            let pages = MmapMut::map_anon(size).map_err(|_| no_memory())?;
            #[cfg(target_os = "linux")]
            let _only_advice = pages.advise(memmap2::Advice::HugePage);
            Self::lent(Mapped(pages))
        };
        fill(vector.get_mut().expect("a new vector has no other readers"))?;
        Ok(vector)
    }
}
