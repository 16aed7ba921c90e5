//! Device memory on loan from the pool, and the transfers that fill and read it.

use std::sync::{Arc, OnceLock};

use super::command::{Block, Command, Operand, Ticket, Work};
use super::pace::BRIEF_BYTES;
use super::pool::Pool;
use crate::driver::Queue;
use crate::element::Bits;
use crate::host::HostBytes;
use crate::{Device, ElementType, Error, Result};

/// Device memory that goes back to the pool when dropped. Commands that use it may still be in
/// flight then: the next tenant's commands come after them in the same queue.
pub struct Buffer {
    pub device: Device,
    pub block: Arc<Block>,
    size: usize,
}

impl Buffer {
    /// A buffer with unspecified contents.
    pub fn new(device: Device, size: usize) -> Result<Self> {
        Self::borrow(device, size, false)
    }

    /// A buffer for what one kernel hands to the next.
    pub fn scratch(device: Device, size: usize) -> Result<Self> {
        Self::borrow(device, size, true)
    }

    fn borrow(device: Device, size: usize, is_scratch: bool) -> Result<Self> {
        let (info, shared) = (device.info(), device.0);
        let no_room = || Error::OutOfMemory { place: info.name.clone(), bytes: size };
        let largest = usize::try_from(info.largest_buffer).unwrap_or(usize::MAX);
        if size > largest {
            return Err(no_room());
        }
        let block_size =
            if info.is_checker() { size.max(1) } else { Pool::block_size(size).min(largest) };
        let spare = shared.pool.lock().take(block_size);
        let memory = match spare {
            Some(memory) => memory,
            None => {
                let memory = shared.context.allocate(block_size).or_else(|_| {
                    shared.pool.lock().clear();
                    device.finish()?;
                    shared.context.allocate(block_size).map_err(|_| no_room())
                })?;
                shared.tally.allocations.add(1);
                shared.tally.allocated_bytes.add(block_size);
                Arc::new(memory)
            }
        };
        let block =
            Block { memory, writer: Ticket::default(), is_scratch, failure: OnceLock::new() };
        Ok(Self { device, block: Arc::new(block), size })
    }

    pub fn upload(&self, bytes: &HostBytes) -> Result<()> {
        if self.size > 0 {
            self.write(Work::Upload(bytes.clone()), None)?;
            self.device.0.tally.uploads.add(1);
            self.device.0.tally.uploaded_bytes.add(self.size);
        }
        Ok(())
    }

    pub fn fill(&self, element: Bits) -> Result<()> {
        self.write(Work::Fill { element, size: self.size }, None)
    }

    /// A new buffer that gets this one's contents without a trip through the host.
    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::new(self.device, self.size)?;
        copy.write(Work::Copy { size: self.size }, Some(self))?;
        Ok(copy)
    }

    fn write(&self, work: Work, source: Option<&Self>) -> Result<()> {
        if self.size == 0 {
            return Ok(());
        }
        let target = Operand::Output(Arc::clone(&self.block));
        let operands = match source {
            Some(source) => vec![Operand::Input(Arc::clone(&source.block)), target],
            None => vec![target],
        };
        self.device.0.dispatcher.submit(&Command::new(work, operands))
    }

    /// Reads the contents, never behind an unrelated kernel that takes any time. The caller keeps
    /// new writers away meanwhile.
    pub fn download(&self, element: ElementType) -> Result<HostBytes> {
        let (shared, block) = (self.device.0, &self.block);
        HostBytes::make(element, self.size, |bytes| {
            if bytes.is_empty() {
                return block.wait(self.device);
            }
            let mut read = |queue: &Queue| queue.download(&block.memory, bytes);
            if self.size <= BRIEF_BYTES && shared.dispatcher.read_behind(&block.writer, &mut read) {
                block.health()?;
            } else {
                block.wait(self.device)?;
                read(&shared.read_queue)?;
            }
            shared.tally.downloads.add(1);
            shared.tally.downloaded_bytes.add(self.size);
            Ok(())
        })
    }
}

impl Block {
    /// Waits for the last command that writes the block, and says whether its contents are good.
    pub fn wait(&self, device: Device) -> Result<()> {
        device.0.dispatcher.wait_for(&self.writer)?;
        self.health()
    }

    fn health(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(Error::clone(failure)))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.0.pool.lock().put(Arc::clone(&self.block.memory));
    }
}
