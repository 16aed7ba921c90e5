//! Knows where an array's current copy is, and moves bytes when the other side needs them.

use std::sync::Arc;

use crate::device::Buffer;
use crate::element::Bits;
use crate::host::HostBytes;
use crate::{Device, ElementType, Result};

/// What the host knows of the contents.
#[derive(Clone)]
pub enum Host {
    /// Nothing: the device has them.
    Stale,
    /// They do not matter, because a kernel will write them all.
    Unspecified,
    /// Every element is this one.
    Uniform(Bits),
    Bytes(HostBytes),
}

/// An array's copies. A clone shares them, until either side is written.
#[derive(Clone)]
pub struct Residence {
    element: ElementType,
    size: usize,
    host: Host,
    /// Always current: a stale buffer is dropped. It is there whenever `host` is stale.
    buffer: Option<Arc<Buffer>>,
}

impl Residence {
    pub fn new(element: ElementType, size: usize, host: Host) -> Self {
        Self { element, size, host, buffer: None }
    }

    pub fn buffer(&self) -> Option<&Arc<Buffer>> {
        self.buffer.as_ref()
    }

    /// Takes `buffer`, which holds the same bytes as the host, as the device's copy.
    pub fn adopt(&mut self, buffer: Option<Arc<Buffer>>) {
        self.buffer = buffer;
    }

    /// The contents, downloaded if the host's copy is stale.
    pub fn on_host(&mut self) -> Result<HostBytes> {
        let bytes = match (&self.host, &self.buffer) {
            (Host::Bytes(bytes), _) => return Ok(bytes.clone()),
            (Host::Uniform(element), _) => HostBytes::make(self.element, self.size, |bytes| {
                let element = element.bytes();
                if element.iter().any(|byte| *byte != 0) {
                    bytes
                        .chunks_exact_mut(element.len())
                        .for_each(|to| to.copy_from_slice(element));
                }
                Ok(())
            })?,
            (_, Some(buffer)) => buffer.download(self.element)?,
            (_, None) => HostBytes::make(self.element, self.size, |_| Ok(()))?,
        };
        self.host = Host::Bytes(bytes.clone());
        Ok(bytes)
    }

    /// The buffer on `device`, made and filled if there is none. One that is to be written is
    /// first parted from the clones that share it.
    #[inline]
    pub fn on_device(&mut self, device: Device, for_writing: bool) -> Result<&Arc<Buffer>> {
        if !self.buffer.as_ref().is_some_and(|buffer| {
            self.is_usable(buffer, device) && (!for_writing || Arc::strong_count(buffer) == 1)
        }) {
            self.renew_buffer(device)?;
        }
        Ok(self.buffer.as_ref().expect("it was just made or matched"))
    }

    #[cold]
    fn renew_buffer(&mut self, device: Device) -> Result<()> {
        let buffer = match &self.buffer {
            Some(shared) if self.is_usable(shared, device) => shared.duplicate()?,
            _ => self.place(device)?,
        };
        self.buffer = Some(Arc::new(buffer));
        Ok(())
    }

    /// A buffer whose upload failed is not: that can be tried again.
    #[inline]
    fn is_usable(&self, buffer: &Buffer, device: Device) -> bool {
        buffer.device == device
            && (buffer.block.failure.get().is_none() || matches!(self.host, Host::Stale))
    }

    fn place(&mut self, device: Device) -> Result<Buffer> {
        // oclgrind takes all but the first element of a fill to be unset.
        let avoids_fill = matches!(self.host, Host::Uniform(_)) && device.info().is_checker();
        if matches!(self.host, Host::Stale) || avoids_fill {
            self.on_host()?;
        }
        let buffer = Buffer::new(device, self.size)?;
        match &self.host {
            Host::Bytes(bytes) => buffer.upload(bytes)?,
            Host::Uniform(element) => buffer.fill(*element)?,
            Host::Stale | Host::Unspecified => {}
        }
        Ok(buffer)
    }

    /// Notes that a kernel which writes the buffer was queued.
    pub fn written_on_device(&mut self) {
        self.host = Host::Stale;
    }
}
