//! Lets jobs work on the caller's own memory, and has the device let go of it in time.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::eviction::all_cells;
use super::{Array, Host};
use crate::device::{Block, Buffer};
use crate::{Device, Element, Result};

/// How long to wait before looking again at what another thread is still using.
const NAP: Duration = Duration::from_micros(100);

impl Array {
    /// Gives `work` the caller's own memory as an array on `device`. When that returns, the slice
    /// has what the jobs wrote, and an array or a snapshot that outlives the call has a copy.
    ///
    /// A device that [shares memory](Device::shares_memory) works in the slice itself. To another,
    /// the bytes move directly, with no second copy on the host. After an error the slice may or
    /// may not have been written.
    pub fn borrowing<T: Element, R>(
        device: Device,
        elements: &mut [T],
        work: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let len = elements.len();
        let Some(buffer) = Buffer::borrowing(device, bytemuck::cast_slice_mut(elements))? else {
            let array = Self::unspecified(T::TYPE, &[len])?;
            array.move_to(device)?;
            array.write_from(elements)?;
            let result = work(&array)?;
            return array.read_into(elements).map(|()| result);
        };
        let (block, buffer) = (Arc::clone(&buffer.block), Arc::new(buffer));
        let lease = Lease {
            device,
            block,
            buffer: Arc::downgrade(&buffer),
        };
        let array = Self::in_buffer(T::TYPE, len, buffer);
        let result = work(&array)?;
        let last = array.lock().buffer().cloned();
        if let Some(buffer) = last.filter(|it| Arc::ptr_eq(&it.block, &lease.block)) {
            buffer.block.wait(device)?;
            device.0.context.lend(&buffer.block.memory)?;
        } else {
            drop(lease);
            array.read_into(elements)?;
        }
        Ok(result)
    }
}

/// Once it is dropped, nothing uses the borrowed memory: no array, and no command in flight.
struct Lease {
    device: Device,
    block: Arc<Block>,
    /// Weak, or every write would find the buffer shared, and copy it.
    buffer: Weak<Buffer>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.upgrade() {
            let mut copy = None;
            // Other holders than arrays are launches that are just being queued.
            while !replace_everywhere(&buffer, &mut copy) {
                thread::sleep(NAP);
            }
        }
        // Not even an interrupt may end this wait.
        while self
            .device
            .0
            .dispatcher
            .wait_until_unused(&self.block.memory)
            .is_err()
        {
            thread::sleep(NAP);
        }
    }
}

/// Gives the arrays that hold `buffer` one copy of it instead, and says whether no holder is left.
fn replace_everywhere(buffer: &Arc<Buffer>, copy: &mut Option<Arc<Buffer>>) -> bool {
    let cells = if Arc::strong_count(buffer) > 1 {
        all_cells()
    } else {
        Vec::new()
    };
    for cell in cells.iter().filter_map(Weak::upgrade) {
        let Some(mut residence) = cell.try_lock() else {
            continue;
        };
        if !residence
            .buffer
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(it, buffer))
        {
            continue;
        }
        if copy.is_none() {
            *copy = buffer.duplicate(0..buffer.size).ok().map(Arc::new);
        }
        if copy.is_none()
            && let Err(failure) = residence.leave_device()
        {
            residence.host = Host::Lost(failure.into());
        }
        residence.adopt(copy.clone());
    }
    Arc::strong_count(buffer) == 1
}
