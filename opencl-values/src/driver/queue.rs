//! In-order command queues, and the events that mark places in them.

use std::ptr::{null, null_mut};

use opencl3::command_queue::{
    CL_QUEUE_PROFILING_ENABLE, CommandQueue, enqueue_marker_with_wait_list,
};
use opencl3::event::{CL_EVENT_COMMAND_EXECUTION_STATUS, get_event_info, release_event};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_bool, cl_command_queue, cl_event};

use super::profile::Track;
use super::{Argument, Context, During, Kernel, Memory, Pages, check, entry_points, profile};
use crate::element::ElementBits;
use crate::host::HostBytes;
use crate::range::Grid;
use crate::{Error, Extents, Result};

/// A queue whose commands run one after another. The driver checks every range against the
/// size of its memory.
pub struct Queue {
    raw: CommandQueue,
    pub context: &'static Context,
    /// Present if its commands go into a profile.
    track: Option<Track>,
}

impl Queue {
    /// `number` is what a profile calls it.
    pub fn new(context: &'static Context, number: usize) -> Result<Self> {
        let track = profile::is_recording().then_some(Track {
            device: context.index,
            queue: number,
        });
        let properties = if track.is_some() {
            CL_QUEUE_PROFILING_ENABLE
        } else {
            0
        };
        let raw = CommandQueue::create_default(&context.raw, properties);
        Ok(Self {
            raw: raw.during("clCreateCommandQueue")?,
            context,
            track,
        })
    }

    pub fn is_profiled(&self) -> bool {
        self.track.is_some()
    }

    pub fn handle(&self) -> cl_command_queue {
        self.raw.get()
    }

    /// Makes one call, which gets a place for its event only if a profile wants that.
    #[inline]
    fn command(
        &self,
        call: &'static str,
        label: &str,
        bytes: usize,
        enqueue: impl FnOnce(&cl3::OpenClRuntime, *mut cl_event) -> Option<i32>,
    ) -> Result<()> {
        let driver = entry_points()?;
        let Some(track) = self.track else {
            return check(call, enqueue(driver, null_mut()));
        };
        let mut event = null_mut();
        let queued = std::time::Instant::now();
        check(call, enqueue(driver, &raw mut event))?;
        profile::record(track, label, bytes, queued, Event(event));
        Ok(())
    }

    /// Starts a kernel.
    pub fn launch<'a>(
        &self,
        kernel: &mut Kernel,
        arguments: impl Iterator<Item = Argument<'a>>,
        grid: &Grid,
    ) -> Result<()> {
        for (index, argument) in arguments.enumerate() {
            kernel.set(index, &argument)?;
        }
        // Extents hold three sizes, whatever their number of axes.
        let sizes = |extents: Option<&Extents>| match extents {
            Some(extents) => extents.sizes.as_ptr(),
            None => null(),
        };
        self.command(
            "clEnqueueNDRangeKernel",
            &kernel.name,
            0,
            |driver, event| {
                driver.clEnqueueNDRangeKernel(
                    self.handle(),
                    kernel.raw.get(),
                    grid.items.axes as u32,
                    sizes(grid.offset.as_ref()),
                    sizes(Some(&grid.items)),
                    sizes(grid.group.as_ref()),
                    0,
                    null(),
                    event,
                )
            },
        )
    }

    /// Starts an upload. The driver reads `from` later, so the caller keeps a clone of it until
    /// a later [`Self::mark`] has ended.
    pub fn start_upload(&self, from: &HostBytes, to: &Memory, offset: usize) -> Result<()> {
        self.write(from, to, offset)
    }

    /// Uploads, and waits for it.
    pub fn upload(&self, from: &[u8], to: &Memory, offset: usize) -> Result<()> {
        self.write(from, to, offset)?;
        self.finish()
    }

    fn write(&self, from: &[u8], to: &Memory, offset: usize) -> Result<()> {
        let size = from.len();
        let from = from.as_ptr().cast();
        self.command("clEnqueueWriteBuffer", "(upload)", size, |driver, event| {
            driver.clEnqueueWriteBuffer(
                self.handle(),
                to.handle(),
                CL_NON_BLOCKING,
                offset,
                size,
                from,
                0,
                null(),
                event,
            )
        })
    }

    /// Starts a download. The caller keeps `to`, and lets nobody read it, until a later
    /// [`Self::mark`] has ended.
    pub fn start_download(&self, from: &Memory, offset: usize, to: &Pages) -> Result<()> {
        self.read(CL_NON_BLOCKING, from, offset, to.start(), to.len())
    }

    /// Downloads, and waits for it.
    pub fn download(&self, from: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        self.read(CL_BLOCKING, from, offset, to.as_mut_ptr(), to.len())
    }

    /// Like [`Self::download`], for one of several threads. While one is in a blocking transfer,
    /// NVIDIA's driver lets no other start theirs; while it waits for its queue, the driver does.
    pub fn download_beside_others(
        &self,
        from: &Memory,
        offset: usize,
        to: &mut [u8],
    ) -> Result<()> {
        self.read(CL_NON_BLOCKING, from, offset, to.as_mut_ptr(), to.len())?;
        self.finish()
    }

    fn read(
        &self,
        blocks: cl_bool,
        from: &Memory,
        offset: usize,
        to: *mut u8,
        size: usize,
    ) -> Result<()> {
        self.command(
            "clEnqueueReadBuffer",
            "(download)",
            size,
            |driver, event| {
                driver.clEnqueueReadBuffer(
                    self.handle(),
                    from.handle(),
                    blocks,
                    offset,
                    size,
                    to.cast(),
                    0,
                    null(),
                    event,
                )
            },
        )
    }

    pub fn fill(&self, element: ElementBits, to: &Memory, size: usize) -> Result<()> {
        let pattern = element.bytes();
        self.command("clEnqueueFillBuffer", "(fill)", size, |driver, event| {
            driver.clEnqueueFillBuffer(
                self.handle(),
                to.handle(),
                pattern.as_ptr().cast(),
                pattern.len(),
                0,
                size,
                0,
                null(),
                event,
            )
        })
    }

    pub fn copy(
        &self,
        source: &Memory,
        source_offset: usize,
        target: &Memory,
        target_offset: usize,
        size: usize,
    ) -> Result<()> {
        self.command("clEnqueueCopyBuffer", "(copy)", size, |driver, event| {
            driver.clEnqueueCopyBuffer(
                self.handle(),
                source.handle(),
                target.handle(),
                source_offset,
                target_offset,
                size,
                0,
                null(),
                event,
            )
        })
    }

    /// An event that ends when every command so far has ended.
    pub fn mark(&self) -> Result<Event> {
        // SAFETY: the queue is live, and the wait list is empty.
        let raw = unsafe { enqueue_marker_with_wait_list(self.handle(), 0, null()) };
        raw.map(Event).during("clEnqueueMarkerWithWaitList")
    }

    /// Holds later commands back until an event of another queue has ended.
    pub fn wait_for_event(&self, event: &Event) -> Result<()> {
        // SAFETY: the queue is live, and the wait list is one live event.
        let raw = unsafe { enqueue_marker_with_wait_list(self.handle(), 1, &raw const event.0) };
        drop(Event(raw.during("clEnqueueMarkerWithWaitList")?));
        Ok(())
    }

    /// Waits for every command so far.
    pub fn finish(&self) -> Result<()> {
        self.raw.finish().during("clFinish")
    }

    /// Has the driver start the commands that it is holding back.
    pub fn flush(&self) -> Result<()> {
        self.raw.flush().during("clFlush")
    }
}

/// The end of a command.
pub struct Event(pub(super) cl_event);

// SAFETY: OpenCL's calls on events are thread-safe.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// How the command ended, if it has.
    pub fn outcome(&self) -> Option<Result<()>> {
        let status = match get_event_info(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS) {
            Ok(status) => status.into(),
            Err(code) => code,
        };
        match status {
            0 => Some(Ok(())),
            1.. => None,
            code => Some(Err(Error::Driver {
                call: "running it",
                code,
            })),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the one release of the handle. It fails only on a lost device.
        let _ = unsafe { release_event(self.0) };
    }
}
