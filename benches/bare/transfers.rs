//! The peer: transfers through bare OpenCL calls.

#![allow(unsafe_code, reason = "bare OpenCL is the thing measured")]

use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE,
};
use opencl3::platform::get_platforms;
use opencl3::types::CL_BLOCKING;

pub struct Plain {
    context: Context,
    queue: CommandQueue,
    buffer: Buffer<f64>,
    len: usize,
}

impl Plain {
    pub fn new(position: (usize, usize), len: usize) -> opencl3::Result<Self> {
        let id = get_platforms()?[position.0].get_devices(CL_DEVICE_TYPE_ALL)?[position.1];
        let context = Context::from_device(&Device::new(id))?;
        let queue = CommandQueue::create_default(&context, 0)?;
        // SAFETY: no host pointer is given.
        let buffer = unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, len, null_mut())? };
        Ok(Self {
            context,
            queue,
            buffer,
            len,
        })
    }

    /// Pinned memory of the buffer's size, which is never freed.
    pub fn pinned(&self) -> opencl3::Result<&'static mut [f64]> {
        let (flags, mut start) = (CL_MAP_READ | CL_MAP_WRITE, null_mut());
        // SAFETY: the whole buffer is mapped, zeroed, and stays so for ever.
        unsafe {
            let owner = Box::leak(Box::new(Buffer::<f64>::create(
                &self.context,
                CL_MEM_ALLOC_HOST_PTR,
                self.len,
                null_mut(),
            )?));
            self.queue.enqueue_map_buffer(
                owner,
                CL_BLOCKING,
                flags,
                0,
                8 * self.len,
                &mut start,
                &[],
            )?;
            start.cast::<f64>().write_bytes(0, self.len);
            Ok(std::slice::from_raw_parts_mut(start.cast(), self.len))
        }
    }

    pub fn upload(&mut self, from: &[f64]) {
        // SAFETY: the call blocks.
        unsafe {
            self.queue
                .enqueue_write_buffer(&mut self.buffer, CL_BLOCKING, 0, from, &[])
        }
        .expect("the device works");
        self.queue.finish().expect("the device works");
    }

    pub fn download(&self, to: &mut [f64]) {
        // SAFETY: the call blocks.
        unsafe {
            self.queue
                .enqueue_read_buffer(&self.buffer, CL_BLOCKING, 0, to, &[])
        }
        .expect("the device works");
    }
}
