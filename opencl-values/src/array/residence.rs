//! Knows where an array's current copy is, and moves bytes when the other side needs them.

use std::ops::Range;
use std::sync::Arc;

use super::parts::Parts;
use crate::device::Buffer;
use crate::element::Bits;
use crate::host::HostBytes;
use crate::{Access, Device, ElementType, Error, Result};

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
    /// The job that wrote them failed, and its buffer is gone.
    Lost(Box<Error>),
}

/// An array's copies.
pub struct Residence {
    pub element: ElementType,
    pub size: usize,
    pub(super) host: Host,
    /// Current, but for the unsent parts: a stale buffer is dropped. It is there whenever `host` is stale.
    pub(super) buffer: Option<Arc<Buffer>>,
    pub(super) connection: Option<(Device, Access)>,
    pub(super) parts: Parts,
    /// Counts the writes.
    pub(super) revision: u64,
}

impl Residence {
    pub fn new(element: ElementType, size: usize, host: Host) -> Self {
        Self {
            element,
            size,
            host,
            buffer: None,
            connection: None,
            parts: Parts::default(),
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
    pub fn adopt(&mut self, buffer: Option<Arc<Buffer>>) {
        self.buffer = buffer;
        self.parts.unsent.clear();
    }

    /// The contents, downloaded if the host's copy is stale.
    pub fn on_host(&mut self) -> Result<HostBytes> {
        let bytes = match (&self.host, &self.buffer) {
            (Host::Bytes(bytes), _) => return Ok(bytes.clone()),
            (Host::Lost(failure), _) => return Err(Error::clone(failure)),
            (Host::Uniform(element), _) => repeated(self.element, *element, self.size)?,
            (Host::Stale, Some(buffer)) => match self.parts.find(&(0..self.size), buffer.device)? {
                Some(bytes) => bytes,
                None => buffer.download_part(self.element, 0..self.size)?,
            },
            (_, None) => HostBytes::make(self.element, self.size, |_| Ok(()))?,
            (_, Some(buffer)) => buffer.download_part(self.element, 0..self.size)?,
        };
        self.parts.forget_fetched();
        self.host = Host::Bytes(bytes.clone());
        Ok(bytes)
    }

    /// Like [`Self::on_host`], and from now on at the start of a page.
    pub fn aligned_on_host(&mut self) -> Result<HostBytes> {
        let mut bytes = self.on_host()?;
        bytes.align(self.element)?;
        self.host = Host::Bytes(bytes.clone());
        Ok(bytes)
    }

    /// Some of the contents, as elements of this type. No others are downloaded.
    pub fn part_on_host(&mut self, element: ElementType, range: Range<usize>) -> Result<HostBytes> {
        match (&self.host, &self.buffer) {
            (Host::Stale, Some(buffer)) if range.len() < self.size => {
                self.parts.fetch(buffer, element, range)
            }
            _ => Ok(self.on_host()?.slice(range)),
        }
    }

    /// The buffer on `device`, made and filled if there is none. One that is to be written is
    /// first parted from the clones and the readers that share it.
    #[inline]
    pub fn on_device(&mut self, device: Device, for_writing: bool) -> Result<&Arc<Buffer>> {
        let is_ready = self.buffer().is_some_and(|buffer| {
            self.is_usable(buffer, device) && (!for_writing || is_exclusive(buffer))
        });
        if !is_ready {
            self.renew_buffer(device, for_writing)?;
        }
        let buffer = self.buffer.as_ref().expect("it was just made or matched");
        buffer.touch();
        Ok(buffer)
    }

    #[cold]
    fn renew_buffer(&mut self, device: Device, for_writing: bool) -> Result<()> {
        if let Some((other, _)) = self.connection.filter(|(other, _)| *other != device) {
            return Err(Error::AlreadyConnected(other.info().name.clone()));
        }
        if self
            .buffer
            .as_ref()
            .is_some_and(|buffer| self.is_usable(buffer, device))
        {
            self.send(0..self.size)?;
        } else {
            let buffer = self.place(device)?;
            self.adopt(Some(Arc::new(buffer)));
        }
        let buffer = Arc::clone(self.buffer.as_ref().expect("it was just made or matched"));
        if for_writing && buffer.block.memory.is_lent() {
            // The reader may be our own copy on the host.
            self.written_on_device();
        }
        if for_writing && (Arc::strong_count(&buffer) > 2 || buffer.block.memory.is_lent()) {
            self.buffer = Some(Arc::new(buffer.duplicate(0..self.size)?));
        }
        Ok(())
    }

    /// Leaves borrowed memory for a buffer of the device's own, unless it has this alignment.
    #[cold]
    pub fn align_buffer(&mut self, alignment: usize) -> Result<()> {
        if let Some(buffer) = self
            .buffer
            .as_ref()
            .filter(|it| !it.block.memory.is_aligned(alignment))
        {
            self.buffer = Some(Arc::new(buffer.duplicate(0..self.size)?));
        }
        Ok(())
    }

    /// A buffer whose upload failed is not: that can be tried again.
    #[inline]
    pub(super) fn is_usable(&self, buffer: &Buffer, device: Device) -> bool {
        buffer.device == device
            && (buffer.block.failure.get().is_none() || matches!(self.host, Host::Stale))
    }

    fn place(&mut self, device: Device) -> Result<Buffer> {
        match self.host {
            Host::Unspecified => Buffer::new(device, self.size),

            Host::Uniform(element) => {
                let buffer = Buffer::new(device, self.size)?;
                buffer.fill(element).map(|()| buffer)
            }
            _ if device.would_share(self.size) => Buffer::holding(device, &self.aligned_on_host()?),
            _ => Buffer::holding(device, &self.on_host()?),
        }
    }

    /// Notes that a command which writes the buffer was queued.
    #[inline]
    pub fn written_on_device(&mut self) {
        self.host = Host::Stale;
        self.revision += 1;
        self.parts.forget_fetched();
    }

    /// Gives up the buffer, after the host has the contents or knows that they are lost.
    pub fn leave_device(&mut self) -> Result<()> {
        if matches!(self.host, Host::Stale)
            && let Err(error) = self.on_host()
        {
            match self
                .buffer
                .as_ref()
                .and_then(|buffer| buffer.block.failure.get())
            {
                Some(failure) => self.host = Host::Lost(failure.clone()),
                None => return Err(error),
            }
        }
        self.adopt(None);
        Ok(())
    }

    /// What kernels may do with the contents.
    #[inline]
    pub fn access(&self) -> Access {
        self.connection
            .map_or(Access::ReadWrite, |(_, access)| access)
    }
}

#[inline]
fn is_exclusive(buffer: &Arc<Buffer>) -> bool {
    Arc::strong_count(buffer) == 1 && !buffer.block.memory.is_lent()
}

fn repeated(element: ElementType, pattern: Bits, size: usize) -> Result<HostBytes> {
    HostBytes::make(element, size, |bytes| {
        let pattern = pattern.bytes();
        if pattern.iter().any(|byte| *byte != 0) {
            bytes
                .chunks_exact_mut(pattern.len())
                .for_each(|to| to.copy_from_slice(pattern));
        }
        Ok(())
    })
}
