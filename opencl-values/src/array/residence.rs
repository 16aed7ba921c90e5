//! Keeps an array's copies coherent: it knows which is current, and moves bytes when the other side
//! needs them. Copies are shared with snapshots and readers, and are copied on write.

use std::ops::Range;
use std::sync::Arc;

use super::eviction::evict_one;
use super::parts::PartialCopies;
use crate::device::Buffer;
use crate::element::ElementBits;
use crate::host::HostBytes;
use crate::{Access, Device, ElementType, Error, Result};

/// What the host knows of the contents.
#[derive(Clone)]
pub enum HostCopy {
    /// Nothing: the device has them.
    Stale,
    /// They do not matter, because a kernel will write them all.
    Unspecified,
    /// Every element is this one.
    Uniform(ElementBits),
    Bytes(HostBytes),
    /// The job that wrote them failed, and its buffer is gone.
    Lost(Box<Error>),
}

/// What [`Array::connect`](crate::Array::connect) was told.
#[derive(Clone, Copy)]
pub struct Connection {
    pub device: Device,
    pub access: Access,
}

/// An array's copies.
pub struct Residence {
    pub element: ElementType,
    pub size: usize,
    pub(super) host: HostCopy,
    /// It is current but for the unsent parts, since a stale buffer is dropped. It is there
    /// whenever `host` is stale.
    pub(super) buffer: Option<Arc<Buffer>>,
    pub(super) connection: Option<Connection>,
    pub(super) parts: PartialCopies,
    /// Counts the writes.
    pub(super) revision: u64,
}

impl Residence {
    pub fn new(element: ElementType, size: usize, host: HostCopy) -> Self {
        Self {
            element,
            size,
            host,
            buffer: None,
            connection: None,
            parts: PartialCopies::default(),
            revision: 0,
        }
    }

    /// The same contents, unconnected. The two share their copies until either is written.
    pub fn fork(&self) -> Self {
        Self {
            buffer: self.buffer().cloned(),
            ..Self::new(self.element, self.size, self.host.clone())
        }
    }

    /// The buffer, if it has all of the contents.
    #[inline]
    pub fn buffer(&self) -> Option<&Arc<Buffer>> {
        self.buffer
            .as_ref()
            .filter(|_| self.parts.unsent.is_empty())
    }

    /// Takes `buffer`, which holds the same bytes as the host, as the device's copy.
    pub fn set_buffer(&mut self, buffer: Option<Arc<Buffer>>) {
        if let Some(buffer) = &buffer {
            buffer.device.set_evictor(evict_one);
        }
        self.buffer = buffer;
        self.parts.unsent.clear();
    }

    /// Takes the bytes that another owner of its buffer has, if they are as many as its own.
    pub fn take_host_copy(&mut self, bytes: &HostBytes) {
        if bytes.len() == self.size {
            self.parts.forget_fetched();
            self.host = HostCopy::Bytes(bytes.clone());
        }
    }

    /// The device that the array is connected to, or else is on.
    pub fn home(&self) -> Option<Device> {
        match &self.connection {
            Some(connection) => Some(connection.device),
            None => Some(self.buffer.as_ref()?.device),
        }
    }

    /// The contents, downloaded if the host's copy is stale.
    pub fn on_host(&mut self) -> Result<HostBytes> {
        let bytes = match (&self.host, &self.buffer) {
            (HostCopy::Bytes(bytes), _) => return Ok(bytes.clone()),
            (HostCopy::Lost(failure), _) => return Err(Error::clone(failure)),
            (HostCopy::Uniform(element), _) => repeated(self.element, *element, self.size)?,
            (HostCopy::Stale, Some(buffer)) => {
                match self.parts.find(&(0..self.size), buffer.device)? {
                    Some(bytes) => bytes,
                    None => buffer.download_part(self.element, 0..self.size)?,
                }
            }
            (_, None) => HostBytes::make(self.element, self.size, |_| Ok(()))?,
            (_, Some(buffer)) => buffer.download_part(self.element, 0..self.size)?,
        };
        self.parts.forget_fetched();
        self.host = HostCopy::Bytes(bytes.clone());
        Ok(bytes)
    }

    /// Like [`Self::on_host`], and from now on at the start of a page.
    pub fn aligned_on_host(&mut self) -> Result<HostBytes> {
        let mut bytes = self.on_host()?;
        bytes.align(self.element)?;
        self.host = HostCopy::Bytes(bytes.clone());
        Ok(bytes)
    }

    /// Some of the contents, as elements of this type. No others are downloaded.
    pub fn part_on_host(&mut self, element: ElementType, range: Range<usize>) -> Result<HostBytes> {
        match (&self.host, &self.buffer) {
            (HostCopy::Stale, Some(buffer)) if range.len() < self.size => {
                self.parts.fetch(buffer, element, range)
            }
            _ => Ok(self.on_host()?.slice(range)),
        }
    }

    /// The buffer on `device`, made and filled if there is none. One that is to be written is
    /// first parted from the clones and the readers that share it.
    #[inline]
    pub fn on_device(&mut self, device: Device, for_writing: bool) -> Result<&Arc<Buffer>> {
        let is_ready = match self.buffer() {
            Some(buffer) => {
                self.is_usable(buffer, device) && (!for_writing || buffer.is_exclusive())
            }
            None => false,
        };
        if !is_ready {
            self.renew_buffer(device, for_writing)?;
        }
        let buffer = self.buffer.as_ref().expect("it was just made or matched");
        buffer.touch();
        Ok(buffer)
    }

    #[cold]
    fn renew_buffer(&mut self, device: Device, for_writing: bool) -> Result<()> {
        if let Some(connection) = self.connection
            && connection.device != device
        {
            return Err(Error::AlreadyConnected(
                connection.device.info().name.clone(),
            ));
        }
        if self.has_usable_buffer(device) {
            self.send(0..self.size)?;
        } else {
            let buffer = self.new_buffer(device)?;
            self.set_buffer(Some(Arc::new(buffer)));
        }
        if !for_writing {
            return Ok(());
        }

        if self
            .buffer
            .as_ref()
            .is_some_and(|buffer| buffer.block.memory.is_lent())
        {
            // The reader may be our own copy on the host.
            self.written_on_device();
        }
        if let Some(buffer) = &self.buffer
            && !buffer.is_exclusive()
        {
            self.buffer = Some(Arc::new(buffer.duplicate(0..self.size)?));
        }
        Ok(())
    }

    /// Leaves borrowed memory for a buffer of the device's own, unless it has this alignment.
    #[cold]
    pub fn align_buffer(&mut self, alignment: usize) -> Result<()> {
        if let Some(buffer) = &self.buffer
            && !buffer.block.memory.is_aligned(alignment)
        {
            self.buffer = Some(Arc::new(buffer.duplicate(0..self.size)?));
        }
        Ok(())
    }

    pub(super) fn has_usable_buffer(&self, device: Device) -> bool {
        match &self.buffer {
            Some(buffer) => self.is_usable(buffer, device),
            None => false,
        }
    }

    /// A buffer whose upload failed is not usable, since the upload can be tried again. One that a
    /// job failed to write is, and passes the failure on.
    #[inline]
    fn is_usable(&self, buffer: &Buffer, device: Device) -> bool {
        buffer.device == device
            && (!buffer.block.has_failed() || matches!(self.host, HostCopy::Stale))
    }

    /// A buffer on `device` with the present contents.
    fn new_buffer(&mut self, device: Device) -> Result<Buffer> {
        match self.host {
            HostCopy::Unspecified => Buffer::new(device, self.size),
            HostCopy::Uniform(element) => {
                let buffer = Buffer::new(device, self.size)?;
                buffer.fill(element)?;
                Ok(buffer)
            }
            _ if device.would_share(self.size) => Buffer::holding(device, &self.aligned_on_host()?),
            _ => Buffer::holding(device, &self.on_host()?),
        }
    }

    /// Notes that a command which writes the buffer was queued.
    #[inline]
    pub fn written_on_device(&mut self) {
        self.host = HostCopy::Stale;
        self.revision += 1;
        self.parts.forget_fetched();
    }

    /// Gives up the buffer, after the host has the contents or knows that they are lost.
    pub fn leave_device(&mut self) -> Result<()> {
        if matches!(self.host, HostCopy::Stale)
            && let Err(error) = self.on_host()
        {
            let buffer = self.buffer.as_ref().expect("the host is stale");
            match buffer.block.failure.get() {
                Some(failure) => self.host = HostCopy::Lost(failure.clone()),
                None => return Err(error),
            }
        }
        self.set_buffer(None);
        Ok(())
    }

    /// What kernels may do with the contents.
    #[inline]
    pub fn access(&self) -> Access {
        match self.connection {
            Some(connection) => connection.access,
            None => Access::ReadWrite,
        }
    }
}

fn repeated(element: ElementType, pattern: ElementBits, size: usize) -> Result<HostBytes> {
    HostBytes::make(element, size, |bytes| {
        let pattern = pattern.bytes();
        if pattern.iter().any(|byte| *byte != 0) {
            for element in bytes.chunks_exact_mut(pattern.len()) {
                element.copy_from_slice(pattern);
            }
        }
        Ok(())
    })
}
