//! Lets other OpenCL code work on our memory.

use std::ffi::c_void;

use super::{Array, LockedArrays};
use crate::{Access, Device, Error, Result};

/// The driver's handles, as any OpenCL binding takes them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Raw {
    /// The `cl_context`, which lives as long as the process.
    pub context: *mut c_void,
    /// The `cl_device_id`.
    pub device: *mut c_void,
    /// An idle in-order `cl_command_queue`.
    pub queue: *mut c_void,
    /// For each array, its `cl_mem` and the offset in bytes at which it starts there.
    pub buffers: Vec<(*mut c_void, usize)>,
}

impl Device {
    /// Brings `arrays` to this device, waits for the jobs that use them, and gives `work` the raw
    /// handles. Afterwards it waits for the queue, and takes each writable array as changed.
    ///
    /// # Safety
    ///
    /// `work` must write nothing but the elements of arrays that kernels may write, release no
    /// handle, and keep neither the queue nor a buffer. Commands on queues of its own must have
    /// ended when it returns. The arrays are locked meanwhile, so it must not call their methods.
    #[allow(
        unsafe_code,
        reason = "the caller's promise is what keeps shared memory intact"
    )]
    pub unsafe fn with_raw<R>(&self, arrays: &[&Array], work: impl FnOnce(&Raw) -> R) -> Result<R> {
        let mut locked = LockedArrays::default();
        locked.lock_all(arrays.iter().copied());
        let mut written = Vec::new();
        for &array in arrays {
            let residence = locked.residence(array);
            let writes = array.is_writable() && residence.access() != Access::ReadOnly;
            residence.on_device(*self, writes)?;
            residence.align_buffer(self.info().alignment)?;
            if writes {
                written.push(array);
            }
        }
        let mut buffers = Vec::new();
        for &array in arrays {
            let block = locked.block(array);
            self.state.dispatcher.wait_until_unused(&block.memory)?;
            block.check_intact()?;
            buffers.push((block.memory.handle(), array.byte_range().start));
        }
        for array in written {
            locked.residence(array).written_on_device();
        }

        let transfer = self.state.transfer_queues.acquire()?;
        let context = self.state.context;
        let result = work(&Raw {
            context: context.handle(),
            device: context.device_handle(),
            queue: transfer.queue.handle(),
            buffers,
        });
        transfer.queue.finish().map_err(|cause| Error::Failed {
            work: "raw OpenCL code".into(),
            cause: cause.into(),
        })?;
        Ok(result)
    }
}
