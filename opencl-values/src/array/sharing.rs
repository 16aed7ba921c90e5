//! Shares an array's buffer with formulas. A shared buffer is copied before a kernel writes it.

use std::sync::Arc;

use super::{Array, Host, Residence};
use crate::device::Buffer;
use crate::{Device, ElementType, Result};

/// The buffer that has an array's elements, and the byte at which they start there.
pub struct Placed {
    pub buffer: Arc<Buffer>,
    pub offset: usize,
}

impl From<Arc<Buffer>> for Placed {
    fn from(buffer: Arc<Buffer>) -> Self {
        Self { buffer, offset: 0 }
    }
}

impl Placed {
    /// Whether the elements are anywhere but at the start of an aligned buffer.
    pub fn is_shifted(&self) -> bool {
        self.offset > 0
            || !self
                .buffer
                .block
                .memory
                .is_aligned(self.buffer.device.info().alignment)
    }

    /// An aligned buffer that starts with `size` bytes of the elements.
    pub fn leading(self, size: usize) -> Result<Arc<Buffer>> {
        match self.is_shifted() {
            true => self
                .buffer
                .duplicate(self.offset..self.offset + size)
                .map(Arc::new),
            false => Ok(self.buffer),
        }
    }
}

impl Array {
    /// A vector whose contents `buffer` holds.
    pub(crate) fn in_buffer(element: ElementType, len: usize, buffer: Arc<Buffer>) -> Self {
        let mut residence = Residence::new(element, len * element.size(), Host::Stale);
        residence.adopt(Some(buffer));
        Self::of_residence(residence, &[len])
    }

    /// A buffer on `device` that has the elements, and is not evicted while it is held.
    pub(crate) fn place_on(&self, device: Device) -> Result<Placed> {
        let mut residence = self.lock();
        if !self.is_whole() && residence.home() != Some(device) {
            let part = residence.part_on_host(self.element_type(), self.byte_range())?;
            return Ok(Arc::new(Buffer::holding(device, &part)?).into());
        }
        let buffer = Arc::clone(residence.on_device(device, false)?);
        Ok(Placed {
            buffer,
            offset: self.0.offset,
        })
    }

    /// Like [`Self::place_on`], for kernels that need the elements at the start of an aligned
    /// buffer. Where they are not, they are copied.
    pub(crate) fn leading_buffer(&self, device: Device) -> Result<Arc<Buffer>> {
        self.place_on(device)?.leading(self.0.size)
    }

    /// Whether [`Self::place_on`] would give a part that [is shifted](Placed::is_shifted).
    pub(crate) fn is_shifted(&self) -> bool {
        let buffer = self.lock().buffer().cloned();
        buffer.is_some_and(|buffer| {
            Placed {
                buffer,
                offset: self.0.offset,
            }
            .is_shifted()
        })
    }

    /// A snapshot, with the device that holds the contents and a number that only arrays with
    /// the very same memory have.
    pub(crate) fn resident_snapshot(&self) -> Option<(Self, Device, usize)> {
        let residence = self.lock();
        let buffer = residence.buffer()?;
        let (device, identity) = (
            buffer.device,
            (buffer.identity, self.0.offset, self.0.size, self.0.element),
        );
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
        let Some(buffer) = self.lock().buffer().cloned() else {
            return Ok(());
        };
        let mut residence = origin.lock();
        if self.is_whole()
            && residence
                .buffer()
                .is_some_and(|own| Arc::ptr_eq(own, &buffer))
        {
            let bytes = residence.on_host()?;
            drop(residence);
            self.lock().host = Host::Bytes(bytes);
        }
        Ok(())
    }
}
