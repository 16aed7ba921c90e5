//! Device memory on loan from the pool, and the transfers that fill and read it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::budget::SMALLEST_SHARED;
use super::command::{Block, Command, Operand, Ticket, Work};
use super::couriers::{SMALLEST_FOR_TEAM, SMALLEST_STAGED_PIECE};
use super::pace::BRIEF_BYTES;
use crate::driver::{PAGE, Pages, Queue};
use crate::element::Bits;
use crate::host::{HostBytes, Loan};
use crate::{Device, ElementType, Error, Result};

/// Device memory that goes back to the pool when dropped. Commands that use it may still be in
/// flight then: the next tenant's commands come after them.
pub struct Buffer {
    pub device: Device,
    pub block: Arc<Block>,
    pub size: usize,
    /// Unlike its memory and its address, this is never another buffer's.
    pub identity: u64,
    last_use: AtomicU64,
}

impl Buffer {
    /// A buffer with unspecified contents.
    pub fn new(device: Device, size: usize) -> Result<Self> {
        Self::borrow(device, size, false, None)
    }

    /// A buffer for what one kernel hands to the next.
    pub fn scratch(device: Device, size: usize) -> Result<Self> {
        Self::borrow(device, size, true, None)
    }

    /// A buffer with these contents, in the quickest way that the device has.
    pub fn holding(device: Device, bytes: &HostBytes) -> Result<Self> {
        Self::filled_from(device, bytes, bytes.pages(), SMALLEST_FOR_TEAM)
    }

    /// Like [`Self::holding`], for a short-lived buffer that is one of many which other threads
    /// fill meanwhile.
    pub fn holding_piece(device: Device, bytes: &HostBytes) -> Result<Self> {
        let pages = device
            .shares_memory()
            .then(|| Pages::of_owner(bytes.clone(), |it| it).into());
        Self::filled_from(device, bytes, pages.as_ref(), SMALLEST_STAGED_PIECE)
    }

    fn filled_from(
        device: Device,
        bytes: &HostBytes,
        pages: Option<&Arc<Pages>>,
        smallest_staged: usize,
    ) -> Result<Self> {
        let is_aligned = bytes
            .as_ptr()
            .addr()
            .is_multiple_of(device.info().alignment);
        let shared = pages.filter(|_| device.would_share(bytes.len()) && is_aligned);
        let buffer = Self::borrow(device, bytes.len(), false, shared)?;
        if shared.is_some() {
            device.0.tally.note_upload(bytes.len());
            device.0.tally.shared_bytes.add(bytes.len());
        } else if buffer.is_staged(bytes, smallest_staged) {
            buffer.send(0, bytes, true)?;
        } else {
            buffer.start_upload(0, bytes.clone())?;
        }
        Ok(buffer)
    }

    /// A buffer that is the caller's own memory, if the device can share that. The caller sees to
    /// it that the buffer is dropped, and its commands have ended, before its borrow does.
    pub fn borrowing(device: Device, bytes: &mut [u8]) -> Result<Option<Self>> {
        let size = bytes.len();
        if !device.would_share(size) {
            return Ok(None);
        }
        let buffer = Self::borrow(device, size, false, Some(&Pages::borrowed(bytes).into()))?;
        device.0.tally.note_upload(size);
        device.0.tally.shared_bytes.add(size);
        Ok(Some(buffer))
    }

    fn borrow(
        device: Device,
        size: usize,
        is_scratch: bool,
        shared: Option<&Arc<Pages>>,
    ) -> Result<Self> {
        static NEXT_IDENTITY: AtomicU64 = AtomicU64::new(0);
        let memory = device.allocate(size, shared)?;
        let block = Block {
            memory,
            writer: Ticket::default(),
            is_scratch,
            failure: OnceLock::new(),
        };
        let identity = NEXT_IDENTITY.fetch_add(1, Relaxed);
        let buffer = Self {
            device,
            block: Arc::new(block),
            size,
            identity,
            last_use: 0.into(),
        };
        buffer.touch();
        Ok(buffer)
    }

    /// Notes a use. Threads may lose each other's ticks, which only blurs the order of evictions.
    #[inline]
    pub fn touch(&self) {
        let now = self.device.0.clock.load(Relaxed) + 1;
        self.device.0.clock.store(now, Relaxed);
        self.last_use.store(now, Relaxed);
    }

    pub fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    fn is_staged(&self, host: &[u8], smallest: usize) -> bool {
        host.len() >= smallest
            && !self.block.memory.is_shared()
            && !self.device.0.context.is_pinned(host)
    }

    /// Queues an upload, unless there are no bytes.
    pub fn start_upload(&self, offset: usize, bytes: HostBytes) -> Result<Option<Arc<Command>>> {
        let size = bytes.len();
        if size == 0 {
            return Ok(None);
        }
        let command = self.write(Work::Upload { bytes, offset }, None)?;
        self.device.0.tally.note_upload(size);
        Ok(Some(command))
    }

    /// Uploads, and has done with `bytes` when it returns. The caller keeps new users away.
    pub fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= BRIEF_BYTES {
            return self
                .start_upload(offset, HostBytes::copy_of(ElementType::U8, bytes)?)
                .map(drop);
        }
        self.send(offset, bytes, self.is_staged(bytes, SMALLEST_FOR_TEAM))
    }

    fn send(&self, offset: usize, bytes: &[u8], is_staged: bool) -> Result<()> {
        let (shared, memory) = (self.device.0, &self.block.memory);
        shared.dispatcher.wait_until_unused(memory)?;
        shared.faults.enqueue()?;
        let outcome = match is_staged {
            true => shared.couriers.upload_staged(bytes, memory, offset),
            false => shared.couriers.hire()?.queue.upload(bytes, memory, offset),
        };
        if let Err(cause) = &outcome {
            // Some of the bytes may have arrived.
            self.block.failure.get_or_init(|| Box::new(cause.clone()));
        }
        shared.tally.note_upload(bytes.len());
        outcome
    }

    pub fn fill(&self, element: Bits) -> Result<()> {
        if self.size > 0 {
            self.write(
                Work::Fill {
                    element,
                    size: self.size,
                },
                None,
            )?;
        }
        Ok(())
    }

    /// A new buffer that gets a part of this one's contents without a trip through the host.
    pub fn duplicate(&self, part: Range<usize>) -> Result<Self> {
        let copy = Self::new(self.device, part.len())?;
        if !part.is_empty() {
            copy.write(
                Work::Copy {
                    from: part.start,
                    to: 0,
                    size: part.len(),
                },
                Some(self),
            )?;
        }
        Ok(copy)
    }

    /// Overwrites `size` bytes at `to` with those of another buffer of the device at `from`.
    pub fn copy_from(&self, to: usize, source: &Self, from: usize, size: usize) -> Result<()> {
        self.write(Work::Copy { from, to, size }, Some(source))
            .map(drop)
    }

    fn write(&self, work: Work, source: Option<&Self>) -> Result<Arc<Command>> {
        let target = Operand::Output(Arc::clone(&self.block));
        let operands = match source {
            Some(source) => vec![Operand::Input(Arc::clone(&source.block)), target],
            None => vec![target],
        };
        let command = Command::new(work, operands);
        self.device.0.dispatcher.submit(&command).map(|()| command)
    }

    /// Reads the contents. The caller keeps new writers away meanwhile.
    pub fn download(&self, element: ElementType) -> Result<HostBytes> {
        self.download_part(element, 0..self.size)
    }

    /// Like [`Self::download`]. Shared memory is lent, and is not written again while it is.
    pub fn download_part(&self, element: ElementType, range: Range<usize>) -> Result<HostBytes> {
        let (shared, memory, size) = (self.device.0, &self.block.memory, range.len());
        if memory.is_shared() && memory.borrowed_at.is_none() && size >= SMALLEST_SHARED {
            self.block.wait(self.device)?;
            if let Some(pages) = shared.context.lend(memory)? {
                shared.tally.note_download(size);
                shared.tally.shared_bytes.add(size);
                return Ok(Loan { pages, range }.into_bytes(element));
            }
        }
        HostBytes::overwritten(element, size, |bytes| {
            self.download_into(range.start, bytes)
        })
    }

    /// Fills `to`, never behind an unrelated kernel that takes any time.
    pub fn download_into(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        self.fetch(offset, to, SMALLEST_FOR_TEAM)
    }

    /// Fills `to` from the start, while other threads download other pieces.
    pub fn download_piece(&self, to: &mut [u8]) -> Result<()> {
        self.fetch(0, to, SMALLEST_STAGED_PIECE)
    }

    fn fetch(&self, offset: usize, to: &mut [u8], smallest_staged: usize) -> Result<()> {
        let (shared, block, size) = (self.device.0, &self.block, to.len());
        if size == 0 {
            return block.wait(self.device);
        }
        let is_staged = self.is_staged(to, smallest_staged);
        let read = |queue: &Queue| queue.download(&block.memory, offset, to);
        if size <= BRIEF_BYTES && shared.dispatcher.read_behind(&block.writer, read) {
            block.health()?;
        } else {
            block.wait(self.device)?;
            match is_staged {
                true => shared.couriers.download_staged(&block.memory, offset, to)?,
                false => shared
                    .couriers
                    .hire()?
                    .queue
                    .download(&block.memory, offset, to)?,
            }
        }
        shared.tally.note_download(size);
        Ok(())
    }

    /// Queues a download of a part that is not empty. The pages have it once the command has ended.
    pub fn start_download(&self, range: Range<usize>) -> Result<(Arc<Command>, Arc<Pages>)> {
        let (shared, size) = (self.device.0, range.len());
        // Into ordinary memory, a GPU's driver would read while the caller waits.
        let pinned =
            (!self.device.shares_memory()).then(|| Pages::pinned(shared.context, size).ok());
        let pages = Arc::new(
            pinned
                .flatten()
                .map_or_else(|| Pages::zeroed(size, PAGE), Ok)?,
        );
        let work = Work::Download {
            pages: Arc::clone(&pages),
            offset: range.start,
        };
        let command = Command::new(work, vec![Operand::Input(Arc::clone(&self.block))]);
        shared.dispatcher.submit(&command)?;
        shared.tally.note_download(size);
        Ok((command, pages))
    }
}

impl Block {
    /// Waits for the last command that writes the block, and says whether its contents are good.
    pub fn wait(&self, device: Device) -> Result<()> {
        device.0.dispatcher.wait_for(&self.writer)?;
        self.health()
    }

    pub fn health(&self) -> Result<()> {
        self.failure
            .get()
            .map_or(Ok(()), |failure| Err(Error::clone(failure)))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let freed = self
            .device
            .0
            .pool
            .lock()
            .put(Arc::clone(&self.block.memory), self.device.budget());
        freed.iter().for_each(|memory| memory.let_go());
    }
}
