//! A device's context, and the memory allocated in it.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use opencl3::types::cl_mem;

use super::{During, Handle};
use crate::Result;

/// A context that holds one device.
pub struct Context(pub(super) opencl3::context::Context);

impl Context {
    pub fn new(device: Handle) -> Result<Self> {
        opencl3::context::Context::from_device(&device).map(Self).during("clCreateContext")
    }

    pub fn allocate(&self, size: usize) -> Result<Memory> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        // SAFETY: the context is live, and no host pointer is given.
        let raw = unsafe { create_buffer(self.0.get(), CL_MEM_READ_WRITE, size, ptr::null_mut()) }
            .during("clCreateBuffer")?;
        Ok(Memory { raw, size, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) })
    }
}

/// A block of device memory. The driver keeps it until the commands that use it have ended.
pub struct Memory {
    pub(super) raw: cl_mem,
    pub size: usize,
    /// Unlike the handle, this is never given to another block.
    pub id: u64,
}

// SAFETY: OpenCL's calls on memory objects are thread-safe.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is the one release of the handle. It fails only on a lost device.
        let _ = unsafe { release_mem_object(self.raw) };
    }
}
