//! A device's context, and the memory allocated in it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering, fence};
use std::sync::{Arc, Weak};

use cl3::command_queue::{enqueue_map_buffer, enqueue_unmap_mem_object};
use cl3::memory::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR,
    CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, create_buffer, create_sub_buffer, release_mem_object,
    set_mem_object_destructor_callback,
};
use opencl3::command_queue::CommandQueue;
use opencl3::types::{CL_BLOCKING, cl_context, cl_device_id, cl_mem};
use parking_lot::Mutex;

use super::{During, Event, Handle, Pages};
use crate::Result;

/// A context that holds one device.
pub struct Context {
    pub(super) raw: opencl3::context::Context,
    pub(super) index: usize,
    /// The queue on which memory is mapped.
    map_queue: CommandQueue,
    /// PoCL loses a mapping, or crashes, if two threads map one buffer at once.
    map_lock: Mutex<()>,
    /// Where each stretch of pinned host memory starts and ends.
    pub(super) pinned: Mutex<BTreeMap<usize, usize>>,
    next_memory_id: AtomicU64,
}

impl Context {
    pub fn new(device: Handle, index: usize) -> Result<Self> {
        let raw = opencl3::context::Context::from_device(&device).during("clCreateContext")?;
        let map_queue = CommandQueue::create_default(&raw, 0).during("clCreateCommandQueue")?;
        Ok(Self {
            raw,
            index,
            map_queue,
            map_lock: Mutex::default(),
            pinned: Mutex::default(),
            next_memory_id: AtomicU64::new(0),
        })
    }

    pub fn handle(&self) -> cl_context {
        self.raw.get()
    }

    pub fn device_handle(&self) -> cl_device_id {
        self.raw.default_device()
    }

    pub fn allocate(&self, size: usize) -> Result<Memory> {
        // SAFETY: the context is live, and no host pointer is given.
        let raw = unsafe { create_buffer(self.raw.get(), CL_MEM_READ_WRITE, size, null_mut()) };
        Ok(Memory::new(self, raw.during("clCreateBuffer")?, size))
    }

    /// Memory that is the first `size` bytes of `pages`, for a device that shares the host's.
    /// No command may write it while [`Memory::is_lent`].
    pub fn share(&self, pages: Arc<Pages>, size: usize) -> Result<Memory> {
        extern "C" fn drop_pages(_: cl_mem, pages: *mut c_void) {
            // SAFETY: this is the reference that was given up below, and the driver calls once.
            drop(unsafe { Arc::from_raw(pages.cast::<Pages>()) });
        }
        assert!(size <= pages.len());
        let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
        // SAFETY: the pages are long enough, and live until the driver has destroyed the buffer.
        let raw = unsafe { create_buffer(self.raw.get(), flags, size, pages.start().cast()) };
        let mut memory = Memory::new(self, raw.during("clCreateBuffer")?, size);
        memory.host = Some(HostBacking {
            pages: Arc::downgrade(&pages),
            is_writable: pages.is_writable(),
        });
        memory.borrowed_at = pages.is_borrowed().then(|| pages.start().addr());
        // SAFETY: the buffer is live, and the callback takes what it is given here.
        unsafe {
            set_mem_object_destructor_callback(
                memory.handle(),
                drop_pages,
                Arc::into_raw(pages).cast_mut().cast(),
            )
        }
        .during("clSetMemObjectDestructorCallback")?;
        Ok(memory)
    }

    /// The pages behind shared memory whose writers have ended, for the host to read.
    pub fn lend(&self, memory: &Memory) -> Result<Option<Arc<Pages>>> {
        let Some(pages) = memory.host.as_ref().and_then(|host| host.pages.upgrade()) else {
            return Ok(None);
        };
        let _guard = self.map_lock.lock();
        // Mapping is what obliges a driver to bring the host's bytes up to date.
        self.unmap(memory, self.map(memory, CL_MAP_READ)?)?;
        Ok(Some(pages))
    }

    /// Host memory that the device reads and writes directly, and the buffer that owns it.
    pub(super) fn pin(&self, size: usize) -> Result<(Memory, *mut u8)> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        // SAFETY: the context is live, and no host pointer is given.
        let raw = unsafe { create_buffer(self.raw.get(), flags, size, null_mut()) };
        let memory = Memory::new(self, raw.during("clCreateBuffer")?, size);
        let start = self.map(&memory, CL_MAP_READ | CL_MAP_WRITE)?;
        self.pinned.lock().insert(start.addr(), start.addr() + size);
        Ok((memory, start))
    }

    pub fn is_pinned(&self, bytes: &[u8]) -> bool {
        let start = bytes.as_ptr().addr();
        match self.pinned.lock().range(..=start).next_back() {
            Some((_, end)) => start + bytes.len() <= *end,
            None => false,
        }
    }

    fn map(&self, memory: &Memory, flags: u64) -> Result<*mut u8> {
        let queue = self.map_queue.get();
        let mut start = null_mut();
        // SAFETY: both handles are live, and the range is the whole buffer.
        let event = unsafe {
            enqueue_map_buffer(
                queue,
                memory.handle(),
                CL_BLOCKING,
                flags,
                0,
                memory.size,
                &mut start,
                0,
                null(),
            )
        };
        drop(Event(event.during("clEnqueueMapBuffer")?));
        Ok(start.cast())
    }

    pub(super) fn unmap(&self, memory: &Memory, start: *mut u8) -> Result<()> {
        // SAFETY: `start` came from mapping this buffer, and is not used as a mapping again.
        let event = unsafe {
            enqueue_unmap_mem_object(
                self.map_queue.get(),
                memory.handle(),
                start.cast(),
                0,
                null(),
            )
        };
        drop(Event(event.during("clEnqueueUnmapMemObject")?));
        self.map_queue.finish().during("clFinish")
    }
}

/// Tells the blocks of one context apart. Unlike a handle, it is never given to another block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemoryId(u64);

/// The host memory that a buffer of a CPU device is.
struct HostBacking {
    /// The driver holds one strong reference. Any other is a reader's.
    pages: Weak<Pages>,
    is_writable: bool,
}

/// A block of device memory. The driver keeps it until the commands that use it have ended.
pub struct Memory {
    /// Null once it is released.
    pub(super) raw: AtomicPtr<c_void>,
    pub size: usize,
    pub id: MemoryId,
    host: Option<HostBacking>,
    /// The address of a caller's slice that it is, which may be less aligned than a buffer.
    pub borrowed_at: Option<usize>,
}

impl Memory {
    fn new(context: &Context, raw: cl_mem, size: usize) -> Self {
        let id = MemoryId(context.next_memory_id.fetch_add(1, Ordering::Relaxed));
        Self {
            raw: raw.into(),
            size,
            id,
            host: None,
            borrowed_at: None,
        }
    }

    pub fn handle(&self) -> cl_mem {
        self.raw.load(Ordering::Relaxed)
    }

    pub fn is_shared(&self) -> bool {
        self.host.is_some()
    }

    /// Whether it starts at a multiple of `alignment`, which is at most that of the device's buffers.
    pub fn is_aligned(&self, alignment: usize) -> bool {
        self.borrowed_at
            .is_none_or(|address| address.is_multiple_of(alignment))
    }

    /// Whether the host can still read these very bytes, so that they must not change.
    #[inline]
    pub fn is_lent(&self) -> bool {
        let Some(host) = &self.host else {
            return false;
        };
        let readers = host.pages.strong_count() - 1;
        fence(Ordering::Acquire);
        readers > 0 || !host.is_writable
    }

    /// A part that starts at a multiple of the device's alignment.
    pub fn sub_buffer(&self, context: &Context, origin: usize, size: usize) -> Result<Self> {
        let region = [origin, size];
        // SAFETY: a `cl_buffer_region` is these two words, which the driver checks and copies.
        let raw = unsafe {
            create_sub_buffer(
                self.handle(),
                0,
                CL_BUFFER_CREATE_TYPE_REGION,
                region.as_ptr().cast(),
            )
        };
        Ok(Self::new(context, raw.during("clCreateSubBuffer")?, size))
    }

    /// Gives the memory back although old commands still refer to it. None may be enqueued again.
    pub fn release(&self) {
        let raw = self.raw.swap(null_mut(), Ordering::Relaxed);
        if !raw.is_null() {
            // SAFETY: this is the one release of the handle. It fails only on a lost device.
            let _ = unsafe { release_mem_object(raw) };
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.release();
    }
}
