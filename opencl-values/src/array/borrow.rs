//! Lets jobs work on the caller's own memory, and has the device let go of it in time.

use std::sync::{Arc, Weak};
use std::thread;

use super::eviction::all_residences;
use super::{Array, HostCopy};
use crate::device::{Block, Buffer};
use crate::tuning::RECHECK_INTERVAL;
use crate::{Device, Element, Result};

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
            array.read_into(elements)?;
            return Ok(result);
        };

        let buffer = Arc::new(buffer);
        let lease = Lease {
            device,
            block: Arc::clone(&buffer.block),
            buffer: Arc::downgrade(&buffer),
        };
        let array = Self::in_buffer(T::TYPE, len, buffer);
        let result = work(&array)?;
        let last = array.lock().buffer().cloned();
        if let Some(buffer) = last.filter(|buffer| Arc::ptr_eq(&buffer.block, &lease.block)) {
            buffer.block.wait(device)?;
            device.state.context.lend(&buffer.block.memory)?;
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
            // Any owners other than arrays are launches that are just being queued.
            while !replace_everywhere(&buffer, &mut copy) {
                thread::sleep(RECHECK_INTERVAL);
            }
        }
        // Not even an interrupt may end this wait.
        let dispatcher = &self.device.state.dispatcher;
        while dispatcher.wait_until_unused(&self.block.memory).is_err() {
            thread::sleep(RECHECK_INTERVAL);
        }
    }
}

/// Gives the arrays that hold `buffer` one copy of it instead, and says whether no owner is left.
fn replace_everywhere(buffer: &Arc<Buffer>, copy: &mut Option<Arc<Buffer>>) -> bool {
    if Arc::strong_count(buffer) == 1 {
        return true;
    }
    for shared in all_residences().iter().filter_map(Weak::upgrade) {
        let Some(mut residence) = shared.try_lock() else {
            continue;
        };
        let Some(own) = &residence.buffer else {
            continue;
        };
        if !Arc::ptr_eq(own, buffer) {
            continue;
        }

        if copy.is_none() {
            *copy = buffer.duplicate(0..buffer.size).ok().map(Arc::new);
        }
        if copy.is_none()
            && let Err(failure) = residence.leave_device()
        {
            residence.host = HostCopy::Lost(failure.into());
        }
        residence.set_buffer(copy.clone());
    }
    Arc::strong_count(buffer) == 1
}
