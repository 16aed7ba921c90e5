//! Host memory that never moves: aligned, pinned for a device, or somebody else's.

use std::alloc::{self, Layout};
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapMut;

use super::{Context, Memory, spare_mappings};
use crate::tuning::MIN_MAPPED_BYTES;
use crate::{Error, Result};

pub const PAGE: usize = 4096;

/// Bytes that a device may write only while nobody on the host can read them.
pub struct Pages {
    start: *mut u8,
    len: usize,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    Mapping {
        _guard: MmapMut,
    },
    /// A mapping that becomes a spare one afterwards.
    Reusable(Option<MmapMut>),
    Borrowed,
    Pinned {
        context: &'static Context,
        memory: Memory,
        mapped: *mut u8,
    },
    Other {
        _guard: Arc<dyn Any + Send + Sync>,
    },
}

// SAFETY: the pointers are to plain bytes, which the owner keeps for any thread.
unsafe impl Send for Pages {}
// SAFETY: as above; the host writes only through `&mut self`.
unsafe impl Sync for Pages {}

impl Pages {
    /// Zeros that start at a multiple of `alignment`, which is at most a page.
    pub fn zeroed(len: usize, alignment: usize) -> Result<Self> {
        if len >= MIN_MAPPED_BYTES {
            let mut mapping = map(len)?;
            let start = mapping.as_mut_ptr();
            return Ok(Self {
                start,
                len,
                owner: Owner::Mapping { _guard: mapping },
            });
        }
        let layout = Layout::from_size_align(len.max(1), alignment).map_err(|_| no_room(len))?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            return Err(no_room(len));
        }
        Ok(Self {
            start,
            len,
            owner: Owner::Heap(layout),
        })
    }

    /// Page-aligned bytes for a caller that writes all of them before it reads any.
    pub fn to_overwrite(len: usize) -> Result<Self> {
        if len < MIN_MAPPED_BYTES {
            return Self::zeroed(len, PAGE);
        }
        let mut mapping = match spare_mappings::take(len) {
            Some(spare) => spare,
            None => map(len)?,
        };
        Ok(Self {
            start: mapping.as_mut_ptr(),
            len,
            owner: Owner::Reusable(Some(mapping)),
        })
    }

    /// The caller's own bytes. It lends them to no reader, and sees to it that no buffer and no
    /// command has them when its borrow ends.
    pub fn borrowed(bytes: &mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            len: bytes.len(),
            owner: Owner::Borrowed,
        }
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.owner, Owner::Borrowed)
    }

    /// Page-aligned zeros that the context's device transfers at the full speed of its bus.
    pub fn pinned(context: &'static Context, len: usize) -> Result<Self> {
        let (memory, mapped) = context.pin(len.saturating_add(PAGE))?;
        let start = mapped.map_addr(|address| address.next_multiple_of(PAGE));
        // SAFETY: the mapping is a page longer than `len`, and nobody else has it.
        unsafe { start.write_bytes(0, len) };
        Ok(Self {
            start,
            len,
            owner: Owner::Pinned {
                context,
                memory,
                mapped,
            },
        })
    }

    /// The bytes that `owner` has, which are never written.
    pub fn of_owner<O: Any + Send + Sync>(owner: O, bytes: impl FnOnce(&O) -> &[u8]) -> Self {
        let owner = Arc::new(owner);
        let bytes = bytes(&owner);
        Self {
            start: bytes.as_ptr().cast_mut(),
            len: bytes.len(),
            owner: Owner::Other { _guard: owner },
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_writable(&self) -> bool {
        !matches!(self.owner, Owner::Other { .. })
    }

    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        assert!(!self.is_borrowed());
        // SAFETY: the owner keeps `len` initialised bytes, and no device writes lent pages.
        let all = unsafe { std::slice::from_raw_parts(self.start, self.len) };
        &all[range]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(self.is_writable());
        // SAFETY: the bytes are ours, and `&mut self` means that no buffer or command has them.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

fn no_room(bytes: usize) -> Error {
    Error::OutOfMemory {
        place: "the host".into(),
        bytes,
    }
}

fn map(len: usize) -> Result<MmapMut> {
    let mapping = MmapMut::map_anon(len).map_err(|_| no_room(len))?;
    #[cfg(target_os = "linux")]
    let _ = mapping.advise(memmap2::Advice::HugePage);
    Ok(mapping)
}

impl Drop for Pages {
    fn drop(&mut self) {
        match &mut self.owner {
            // SAFETY: the memory was allocated with this layout.
            Owner::Heap(layout) => unsafe { alloc::dealloc(self.start, *layout) },
            Owner::Pinned {
                context,
                memory,
                mapped,
            } => {
                context.pinned.lock().remove(&mapped.addr());
                // This fails only on a lost device.
                let _ = context.unmap(memory, *mapped);
            }
            Owner::Reusable(mapping) => {
                if let Some(mapping) = mapping.take() {
                    spare_mappings::keep(mapping);
                }
            }
            Owner::Mapping { .. } | Owner::Borrowed | Owner::Other { .. } => {}
        }
    }
}
