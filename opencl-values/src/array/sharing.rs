//! Shares an array's buffer with formulas. A shared buffer is copied before a kernel writes it.

use std::hash::BuildHasher;
use std::sync::Arc;

use super::{Array, HostCopy, Residence};
use crate::device::Buffer;
use crate::{Device, ElementType, Result};

/// The buffer that has an array's elements, and the byte at which they start there.
pub struct BufferSlice {
    pub buffer: Arc<Buffer>,
    pub offset: usize,
}

impl From<Arc<Buffer>> for BufferSlice {
    fn from(buffer: Arc<Buffer>) -> Self {
        Self { buffer, offset: 0 }
    }
}

impl BufferSlice {
    /// Whether the elements are anywhere but at the start of an aligned buffer.
    pub fn is_shifted(&self) -> bool {
        let alignment = self.buffer.device.info().alignment;
        self.offset > 0 || !self.buffer.block.memory.is_aligned(alignment)
    }

    /// An aligned buffer that starts with `size` bytes of the elements.
    pub fn leading(self, size: usize) -> Result<Arc<Buffer>> {
        if !self.is_shifted() {
            return Ok(self.buffer);
        }
        Ok(Arc::new(
            self.buffer.duplicate(self.offset..self.offset + size)?,
        ))
    }
}

/// A snapshot of an array that is on a device.
pub struct ResidentSnapshot {
    pub array: Array,
    pub device: Device,
    /// A number that only arrays with the very same memory have.
    pub address: usize,
}

impl Array {
    /// A vector whose contents `buffer` holds.
    pub(crate) fn in_buffer(element: ElementType, len: usize, buffer: Arc<Buffer>) -> Self {
        let mut residence = Residence::new(element, len * element.size(), HostCopy::Stale);
        residence.set_buffer(Some(buffer));
        Self::of_residence(residence, &[len])
    }

    /// A buffer on `device` that has the elements, and is not evicted while it is locked.
    pub(crate) fn place_on(&self, device: Device) -> Result<BufferSlice> {
        let mut residence = self.lock();
        if !self.is_whole() && residence.home() != Some(device) {
            let part = residence.part_on_host(self.element_type(), self.byte_range())?;
            return Ok(Arc::new(Buffer::holding(device, &part)?).into());
        }
        let buffer = Arc::clone(residence.on_device(device, false)?);
        Ok(BufferSlice {
            buffer,
            offset: self.inner.offset,
        })
    }

    /// Like [`Self::place_on`], for kernels that need the elements at the start of an aligned
    /// buffer. Where they are not, they are copied.
    pub(crate) fn leading_buffer(&self, device: Device) -> Result<Arc<Buffer>> {
        self.place_on(device)?.leading(self.inner.size)
    }

    /// Whether [`Self::place_on`] would give a part that [is shifted](BufferSlice::is_shifted).
    pub(crate) fn is_shifted(&self) -> bool {
        let Some(buffer) = self.lock().buffer().cloned() else {
            return false;
        };
        let offset = self.inner.offset;
        BufferSlice { buffer, offset }.is_shifted()
    }

    /// A snapshot, if a device has the contents.
    pub(crate) fn resident_snapshot(&self) -> Option<ResidentSnapshot> {
        let residence = self.lock();
        let buffer = residence.buffer()?;
        let device = buffer.device;
        let identity = (
            device.info().index,
            buffer.id,
            self.byte_range(),
            self.inner.element,
        );
        let hash = foldhash::quality::FixedState::default().hash_one(identity);
        Some(ResidentSnapshot {
            array: self.with_residence(residence.fork(), false),
            device,
            // The high bit keeps it apart from the addresses of host vectors.
            address: hash as usize | 1 << (usize::BITS - 1),
        })
    }

    /// Downloads through `origin` if that still has the same buffer, so that one download serves both.
    pub(crate) fn share_download(&self, origin: &Self) -> Result<()> {
        let Some(buffer) = self.lock().buffer().cloned() else {
            return Ok(());
        };
        let mut residence = origin.lock();
        if self.is_whole()
            && let Some(own) = residence.buffer()
            && Arc::ptr_eq(own, &buffer)
        {
            let bytes = residence.on_host()?;
            drop(residence);
            self.lock().host = HostCopy::Bytes(bytes);
        }
        Ok(())
    }
}
