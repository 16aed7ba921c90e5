//! Buffers: device memory from the pool, and the transfers that fill and read it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::command::{Command, Operand, Work};
use super::memory::Block;
use crate::driver::{PAGE, Pages, Queue};
use crate::element::ElementBits;
use crate::host::{HostBytes, PageSlice};
use crate::tuning::{
    BRIEF_BYTES, MIN_PARALLEL_TRANSFER_BYTES, MIN_SHARED_BYTES, MIN_STAGED_PIECE_BYTES,
};
use crate::{Device, ElementType, Result};

/// Device memory that goes back to the pool when dropped. Commands that use it may still be in
/// flight then: those of its next buffer come after them.
pub struct Buffer {
    pub device: Device,
    pub block: Arc<Block>,
    pub size: usize,
    /// Unlike its memory and its address, this is never that of another buffer of the device.
    pub id: u64,
    /// The time of its last use, by the device's clock.
    last_use: AtomicU64,
}

/// A download that was queued. The pages have the bytes once the command has ended.
pub struct Download {
    pub command: Arc<Command>,
    pub pages: Arc<Pages>,
}

impl Buffer {
    /// A buffer with unspecified contents.
    pub fn new(device: Device, size: usize) -> Result<Self> {
        let block = Block::new(device.allocate(size, None)?, false);
        Ok(Self::of_block(device, block, size))
    }

    /// A buffer for what one kernel hands to the next.
    pub fn scratch(device: Device, size: usize) -> Result<Self> {
        let block = Block::new(device.allocate(size, None)?, true);
        Ok(Self::of_block(device, block, size))
    }

    /// A buffer that is the first `size` bytes of host memory. It counts as an upload.
    fn sharing(device: Device, pages: &Arc<Pages>, size: usize) -> Result<Self> {
        let block = Block::new(device.allocate(size, Some(pages))?, false);
        device.state.counters.note_upload(size);
        device.state.counters.shared_bytes.add(size);
        Ok(Self::of_block(device, block, size))
    }

    fn of_block(device: Device, block: Block, size: usize) -> Self {
        let buffer = Self {
            device,
            block: Arc::new(block),
            size,
            id: device.next_id(),
            last_use: AtomicU64::new(0),
        };
        buffer.touch();
        buffer
    }

    /// A buffer with these contents, in the quickest way that the device has.
    pub fn holding(device: Device, bytes: &HostBytes) -> Result<Self> {
        Self::filled_from(device, bytes, bytes.pages(), MIN_PARALLEL_TRANSFER_BYTES)
    }

    /// Like [`Self::holding`], for a short-lived buffer that is one of many which other threads
    /// fill meanwhile.
    pub fn holding_piece(device: Device, bytes: &HostBytes) -> Result<Self> {
        let mut pages = None;
        if device.shares_memory() {
            pages = Some(Arc::new(Pages::of_owner(bytes.clone(), |bytes| bytes)));
        }
        Self::filled_from(device, bytes, pages.as_ref(), MIN_STAGED_PIECE_BYTES)
    }

    /// `pages` start with `bytes`, and are shared if the device can do that.
    fn filled_from(
        device: Device,
        bytes: &HostBytes,
        pages: Option<&Arc<Pages>>,
        min_staged: usize,
    ) -> Result<Self> {
        let address = bytes.as_ptr().addr();
        if let Some(pages) = pages
            && device.would_share(bytes.len())
            && address.is_multiple_of(device.info().alignment)
        {
            return Self::sharing(device, pages, bytes.len());
        }

        let buffer = Self::new(device, bytes.len())?;
        if buffer.should_stage(bytes, min_staged) {
            buffer.upload_blocking(0, bytes, true)?;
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
        Self::sharing(device, &Arc::new(Pages::borrowed(bytes)), size).map(Some)
    }

    /// Notes a use. Threads may lose each other's ticks, which only blurs the order of evictions.
    #[inline]
    pub fn touch(&self) {
        let now = self.device.state.clock.load(Relaxed) + 1;
        self.device.state.clock.store(now, Relaxed);
        self.last_use.store(now, Relaxed);
    }

    /// Whether nobody else has the buffer, and no reader on the host has its memory.
    #[inline]
    pub fn is_exclusive(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1 && !self.block.memory.is_lent()
    }

    pub fn last_use(&self) -> u64 {
        self.last_use.load(Relaxed)
    }

    /// Whether a transfer to or from `host` is quicker through pinned staging memory.
    fn should_stage(&self, host: &[u8], min_staged: usize) -> bool {
        host.len() >= min_staged
            && !self.block.memory.is_shared()
            && !self.device.state.context.is_pinned(host)
    }

    /// Queues an upload, unless there are no bytes.
    pub fn start_upload(&self, offset: usize, bytes: HostBytes) -> Result<Option<Arc<Command>>> {
        let size = bytes.len();
        if size == 0 {
            return Ok(None);
        }
        let command = self.submit_write(Work::Upload { bytes, offset }, None)?;
        self.device.state.counters.note_upload(size);
        Ok(Some(command))
    }

    /// Uploads, and has done with `bytes` when it returns. The caller keeps new users away.
    pub fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= BRIEF_BYTES {
            self.start_upload(offset, HostBytes::copy_of(ElementType::U8, bytes)?)?;
            return Ok(());
        }
        let is_staged = self.should_stage(bytes, MIN_PARALLEL_TRANSFER_BYTES);
        self.upload_blocking(offset, bytes, is_staged)
    }

    fn upload_blocking(&self, offset: usize, bytes: &[u8], is_staged: bool) -> Result<()> {
        let state = self.device.state;
        let memory = &self.block.memory;
        state.dispatcher.wait_until_unused(memory)?;
        state.faults.enqueue()?;

        let queues = &state.transfer_queues;
        let outcome = if is_staged {
            queues.upload_staged(bytes, memory, offset)
        } else {
            queues.acquire()?.queue.upload(bytes, memory, offset)
        };
        if let Err(cause) = &outcome {
            // Some of the bytes may have arrived.
            self.block.failure.get_or_init(|| Box::new(cause.clone()));
        }
        state.counters.note_upload(bytes.len());
        outcome
    }

    /// Sets every element.
    pub fn fill(&self, element: ElementBits) -> Result<()> {
        let size = self.size;
        if size > 0 {
            self.submit_write(Work::Fill { element, size }, None)?;
        }
        Ok(())
    }

    /// A new buffer that gets a part of this one's contents without a trip through the host.
    pub fn duplicate(&self, part: Range<usize>) -> Result<Self> {
        let copy = Self::new(self.device, part.len())?;
        if !part.is_empty() {
            copy.copy_from(0, self, part.start, part.len())?;
        }
        Ok(copy)
    }

    /// Overwrites `size` bytes at `to` with those of another buffer of the device at `from`.
    pub fn copy_from(&self, to: usize, source: &Self, from: usize, size: usize) -> Result<()> {
        self.submit_write(Work::Copy { from, to, size }, Some(source))?;
        Ok(())
    }

    /// Queues a transfer whose target is this buffer.
    fn submit_write(&self, work: Work, source: Option<&Self>) -> Result<Arc<Command>> {
        let target = Operand::Output(Arc::clone(&self.block));
        let operands = match source {
            Some(source) => vec![Operand::Input(Arc::clone(&source.block)), target],
            None => vec![target],
        };
        let command = Command::new(work, operands);
        self.device.state.dispatcher.submit(&command)?;
        Ok(command)
    }

    /// Reads the contents. The caller keeps new writers away meanwhile.
    pub fn download(&self, element: ElementType) -> Result<HostBytes> {
        self.download_part(element, 0..self.size)
    }

    /// Like [`Self::download`]. Shared memory is lent, and is not written again while it is.
    pub fn download_part(&self, element: ElementType, range: Range<usize>) -> Result<HostBytes> {
        let state = self.device.state;
        let memory = &self.block.memory;
        let size = range.len();
        if memory.is_shared() && memory.borrowed_at.is_none() && size >= MIN_SHARED_BYTES {
            self.block.wait(self.device)?;
            if let Some(pages) = state.context.lend(memory)? {
                state.counters.note_download(size);
                state.counters.shared_bytes.add(size);
                return Ok(PageSlice { pages, range }.into_bytes(element));
            }
        }
        HostBytes::overwritten(element, size, |bytes| {
            self.download_into(range.start, bytes)
        })
    }

    /// Fills `to`. It never waits behind an unrelated kernel that takes any time.
    pub fn download_into(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        self.download_blocking(offset, to, MIN_PARALLEL_TRANSFER_BYTES)
    }

    /// Reads the element at `index`.
    pub fn element<T: bytemuck::Pod>(&self, index: usize) -> Result<T> {
        let mut element = T::zeroed();
        self.download_into(index * size_of::<T>(), bytemuck::bytes_of_mut(&mut element))?;
        Ok(element)
    }

    /// Fills `to` from the start, while other threads download other pieces.
    pub fn download_piece(&self, to: &mut [u8]) -> Result<()> {
        self.download_blocking(0, to, MIN_STAGED_PIECE_BYTES)
    }

    fn download_blocking(&self, offset: usize, to: &mut [u8], min_staged: usize) -> Result<()> {
        let state = self.device.state;
        let block = &self.block;
        let size = to.len();
        if size == 0 {
            return block.wait(self.device);
        }

        let is_staged = self.should_stage(to, min_staged);
        let read = |queue: &Queue| queue.download(&block.memory, offset, to);
        if size <= BRIEF_BYTES && state.dispatcher.read_behind(&block.writer, read) {
            block.check_intact()?;
        } else {
            block.wait(self.device)?;
            let queues = &state.transfer_queues;
            if is_staged {
                queues.download_staged(&block.memory, offset, to)?;
            } else {
                queues
                    .acquire()?
                    .queue
                    .download(&block.memory, offset, to)?;
            }
        }
        state.counters.note_download(size);
        Ok(())
    }

    /// Queues a download of a part that is not empty.
    pub fn start_download(&self, range: Range<usize>) -> Result<Download> {
        let pages = Arc::new(self.pages_for_download(range.len())?);
        let work = Work::Download {
            pages: Arc::clone(&pages),
            offset: range.start,
        };
        let command = Command::new(work, vec![Operand::Input(Arc::clone(&self.block))]);
        self.device.state.dispatcher.submit(&command)?;
        self.device.state.counters.note_download(range.len());
        Ok(Download { command, pages })
    }

    /// Pinned memory if there is any. Into other memory, a GPU's driver reads while the caller waits.
    fn pages_for_download(&self, size: usize) -> Result<Pages> {
        if !self.device.shares_memory()
            && let Ok(pinned) = Pages::pinned(self.device.state.context, size)
        {
            return Ok(pinned);
        }
        Pages::zeroed(size, PAGE)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let memory = Arc::clone(&self.block.memory);
        let freed = self
            .device
            .state
            .pool
            .lock()
            .put(memory, self.device.budget());
        for memory in &freed {
            memory.release_early();
        }
    }
}
