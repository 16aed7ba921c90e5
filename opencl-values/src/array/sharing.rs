//! Shares an array's buffer with formulas. A shared buffer is copied before a kernel writes it.

use std::sync::Arc;

use super::{Array, Host, Residence};
use crate::device::Buffer;
use crate::{Device, ElementType, Result};

impl Array {
    /// A vector whose contents `buffer` holds.
    pub(crate) fn in_buffer(element: ElementType, len: usize, buffer: Arc<Buffer>) -> Self {
        let mut residence = Residence::new(element, len * element.size(), Host::Stale);
        residence.adopt(Some(buffer));
        Self::of_residence(residence, &[len])
    }

    /// A buffer on `device` that starts with the elements, and is not evicted while it is held.
    /// Formulas load several elements at once, so a view that starts elsewhere is copied.
    pub(crate) fn leading_buffer(&self, device: Device) -> Result<Arc<Buffer>> {
        let mut residence = self.lock();
        if !self.is_whole() && residence.home() != Some(device) {
            return Buffer::holding(
                device,
                &residence.part_on_host(self.element_type(), self.byte_range())?,
            )
            .map(Arc::new);
        }
        match residence.on_device(device, false)? {
            buffer if self.0.offset == 0 => Ok(Arc::clone(buffer)),
            buffer => buffer.duplicate(self.byte_range()).map(Arc::new),
        }
    }

    /// A snapshot, with the device that holds the contents and a number that only arrays with
    /// the very same memory have.
    pub(crate) fn resident_snapshot(&self) -> Option<(Self, Device, usize)> {
        let residence = self.lock();
        let buffer = residence.buffer()?;
        let (device, identity) =
            (buffer.device, (buffer.identity, self.0.offset, self.0.size, self.0.element));
        let address =
            std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), identity);
        Some((
            self.with_residence(residence.fork(), false),
            device,
            address as usize | 1 << (usize::BITS - 1),
        ))
    }

    /// Downloads through `origin` if that still has the same buffer, so that one download serves both.
    pub(crate) fn share_download(&self, origin: &Self) -> Result<()> {
        let Some(buffer) = self.lock().buffer().cloned() else { return Ok(()) };
        let mut residence = origin.lock();
        if self.is_whole() && residence.buffer().is_some_and(|own| Arc::ptr_eq(own, &buffer)) {
            let bytes = residence.on_host()?;
            drop(residence);
            self.lock().host = Host::Bytes(bytes);
        }
        Ok(())
    }
}
