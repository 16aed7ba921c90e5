//! In-order command queues, and the events that mark places in them.

use std::ptr::{null, null_mut};

use opencl3::command_queue::{CommandQueue, enqueue_marker_with_wait_list};
use opencl3::event::{CL_EVENT_COMMAND_EXECUTION_STATUS, get_event_info, release_event};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event};

use super::{Argument, Context, During, Kernel, Memory, check, entry_points};
use crate::element::Bits;
use crate::host::HostBytes;
use crate::{Error, Result};

/// A queue whose commands run one after another. The driver checks every range against the
/// size of its memory.
pub struct Queue(CommandQueue);

impl Queue {
    pub fn new(context: &Context) -> Result<Self> {
        CommandQueue::create_default(&context.0, 0).map(Self).during("clCreateCommandQueue")
    }

    /// Starts a kernel. `items` and `group` have one extent for each axis.
    pub fn launch<'a>(
        &self,
        kernel: &mut Kernel,
        arguments: impl Iterator<Item = Argument<'a>>,
        items: &[usize],
        group: Option<&[usize]>,
    ) -> Result<()> {
        assert!(group.is_none_or(|group| group.len() == items.len()));
        for (at, argument) in arguments.enumerate() {
            kernel.set(at, &argument)?;
        }
        let status = entry_points()?.clEnqueueNDRangeKernel(
            self.0.get(),
            kernel.raw.get(),
            items.len() as u32,
            null(),
            items.as_ptr(),
            group.map_or(null(), <[usize]>::as_ptr),
            0,
            null(),
            null_mut(),
        );
        check("clEnqueueNDRangeKernel", status)
    }

    /// Starts an upload. The driver reads `from` later, so the caller keeps a clone of it until
    /// a later [`Self::mark`] has ended.
    pub fn upload(&self, from: &HostBytes, to: &Memory) -> Result<()> {
        let status = entry_points()?.clEnqueueWriteBuffer(
            self.0.get(),
            to.raw,
            CL_NON_BLOCKING,
            0,
            from.len(),
            from.as_ptr().cast(),
            0,
            null(),
            null_mut(),
        );
        check("clEnqueueWriteBuffer", status)
    }

    /// Downloads the start of `from`, and waits for it.
    pub fn download(&self, from: &Memory, to: &mut [u8]) -> Result<()> {
        let status = entry_points()?.clEnqueueReadBuffer(
            self.0.get(),
            from.raw,
            CL_BLOCKING,
            0,
            to.len(),
            to.as_mut_ptr().cast(),
            0,
            null(),
            null_mut(),
        );
        check("clEnqueueReadBuffer", status)
    }

    pub fn fill(&self, element: Bits, to: &Memory, size: usize) -> Result<()> {
        let pattern = element.bytes();
        let status = entry_points()?.clEnqueueFillBuffer(
            self.0.get(),
            to.raw,
            pattern.as_ptr().cast(),
            pattern.len(),
            0,
            size,
            0,
            null(),
            null_mut(),
        );
        check("clEnqueueFillBuffer", status)
    }

    pub fn copy(&self, from: &Memory, to: &Memory, size: usize) -> Result<()> {
        let status = entry_points()?.clEnqueueCopyBuffer(
            self.0.get(),
            from.raw,
            to.raw,
            0,
            0,
            size,
            0,
            null(),
            null_mut(),
        );
        check("clEnqueueCopyBuffer", status)
    }

    /// An event that ends when every command so far has ended.
    pub fn mark(&self) -> Result<Event> {
        // SAFETY: the queue is live, and the wait list is empty.
        let raw = unsafe { enqueue_marker_with_wait_list(self.0.get(), 0, null()) };
        raw.map(Event).during("clEnqueueMarkerWithWaitList")
    }

    /// Waits for every command so far.
    pub fn finish(&self) -> Result<()> {
        self.0.finish().during("clFinish")
    }

    /// Has the driver start the commands that it is holding back.
    pub fn flush(&self) -> Result<()> {
        self.0.flush().during("clFlush")
    }
}

/// The end of a command.
pub struct Event(cl_event);

// SAFETY: OpenCL's calls on events are thread-safe.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// How the command ended, if it has.
    pub fn outcome(&self) -> Option<Result<()>> {
        let status = get_event_info(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS);
        match status.map_or_else(|code| code, i32::from) {
            0 => Some(Ok(())),
            1.. => None,
            code => Some(Err(Error::Driver { call: "running it", code })),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the one release of the handle. It fails only on a lost device.
        let _ = unsafe { release_event(self.0) };
    }
}
