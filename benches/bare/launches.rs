//! The peer: the same kernel through bare OpenCL calls, with arguments set once and no events.

#![allow(unsafe_code, reason = "bare OpenCL is the thing measured")]

use std::cell::Cell;
use std::ptr::{null, null_mut};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// `out = a + b` on three buffers of its own.
pub struct Plain {
    queue: CommandQueue,
    add: Kernel,
    buffers: [Buffer<f64>; 3],
    len: usize,
    bound: Cell<u64>,
}

impl Plain {
    /// Opens the device at this platform and device position, with `a` = 0, 1, 2, ... and `b` =
    /// 1, 1.5, 2, ...
    pub fn new(position: (usize, usize), len: usize) -> opencl3::Result<Self> {
        let id = get_platforms()?[position.0].get_devices(CL_DEVICE_TYPE_ALL)?[position.1];
        let context = Context::from_device(&Device::new(id))?;
        let queue = CommandQueue::create_default(&context, 0)?;
        let program = Program::create_and_build_from_source(&context, kernels::VECTOR.text, "")
            .expect("the library compiles");
        let ramp = |start: f64, step: f64| {
            let numbers: Vec<f64> = (0..len).map(|at| start + step * at as f64).collect();
            // SAFETY: no host pointer is given, and the write ends before `numbers` does.
            unsafe {
                let mut buffer = Buffer::create(&context, CL_MEM_READ_WRITE, len, null_mut())?;
                queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &numbers, &[])?;
                opencl3::Result::Ok(buffer)
            }
        };
        let buffers = [ramp(0.0, 0.0)?, ramp(0.0, 1.0)?, ramp(1.0, 0.5)?];
        let add = Kernel::create(&program, "add")?;
        // SAFETY: these are the kernel's parameter types, in order.
        unsafe {
            (0..)
                .zip(&buffers)
                .try_for_each(|(at, buffer)| add.set_arg(at, &buffer.get()))?;
            add.set_arg(3, &(len as u64))?;
        }
        Ok(Self {
            queue,
            add,
            buffers,
            len,
            bound: Cell::new(len as u64),
        })
    }

    /// Changes the kernel's scalar. The number of work-items still keeps it inside the buffers.
    pub fn raise_bound(&self) {
        self.bound.set(self.bound.get() + 1);
        // SAFETY: the parameter is a `ulong`.
        unsafe { self.add.set_arg(3, &self.bound.get()) }.expect("the argument fits");
    }

    pub fn launch(&self) {
        let (queue, add) = (self.queue.get(), self.add.get());
        let (items, no_event) = (&raw const self.len, null_mut());
        let status = driver().clEnqueueNDRangeKernel(
            queue,
            add,
            1,
            null(),
            items,
            null(),
            0,
            null(),
            no_event,
        );
        assert_eq!(status, Some(0));
    }

    pub fn finish(&self) {
        self.queue.finish().expect("the device works");
    }

    /// Waits for the result, and copies its start to `to`.
    pub fn read(&self, to: &mut [f64]) {
        let (queue, out) = (self.queue.get(), self.buffers[0].get());
        let (size, to) = (size_of_val(to), to.as_mut_ptr().cast());
        let status = driver().clEnqueueReadBuffer(
            queue,
            out,
            CL_BLOCKING,
            0,
            size,
            to,
            0,
            null(),
            null_mut(),
        );
        assert_eq!(status, Some(0));
    }
}

fn driver() -> &'static cl3::OpenClRuntime {
    cl3::load_library().as_ref().expect("OpenCL is installed")
}
