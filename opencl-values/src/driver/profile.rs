//! Records when commands ran, as their events tell it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opencl3::event::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START,
    get_event_profiling_info,
};
use parking_lot::Mutex;

use super::Event;
use crate::limits::MAX_SPANS;

// A profile covers all devices, including those that are opened while it runs.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static RECORDING: Mutex<Option<Recording>> = Mutex::new(None);

/// One command in a profile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// A kernel's name, or `(upload)`, `(download)`, `(copy)` or `(fill)`.
    pub name: String,
    /// The index of its device.
    pub device: usize,
    /// The number of its queue on that device.
    pub queue: usize,
    /// The size of a transfer.
    pub bytes: usize,
    /// When it started, counted from the start of the profile.
    pub start: Duration,
    /// How long it ran.
    pub duration: Duration,
}

/// The queue whose commands a row of a profile shows.
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub device: usize,
    pub queue: usize,
}

/// The commands that have ended.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub spans: Vec<Span>,
    /// How many more there were.
    pub left_out: usize,
}

struct Recording {
    since: Instant,
    running: VecDeque<Running>,
    ended: Recorded,
}

/// A command whose span starts when it was queued, and has no duration yet.
struct Running {
    span: Span,
    event: Event,
}

impl Recording {
    /// Each device has a clock of its own, so a start is counted from the call that queued it.
    fn close(&mut self, Running { mut span, event }: Running) {
        let time_of = |moment| get_event_profiling_info(event.0, moment).map(u64::from);
        if let Ok(queued) = time_of(CL_PROFILING_COMMAND_QUEUED)
            && let Ok(start) = time_of(CL_PROFILING_COMMAND_START)
            && let Ok(end) = time_of(CL_PROFILING_COMMAND_END)
        {
            span.start += Duration::from_nanos(start.saturating_sub(queued));
            span.duration = Duration::from_nanos(end.saturating_sub(start));
            self.ended.spans.push(span);
        } else {
            self.ended.left_out += 1;
        }
    }
}

pub fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

/// Queues that are made from now on record their commands.
pub fn start_recording() {
    *RECORDING.lock() = Some(Recording {
        since: Instant::now(),
        running: VecDeque::new(),
        ended: Recorded::default(),
    });
    IS_RECORDING.store(true, Relaxed);
}

pub fn stop_recording() -> Recorded {
    IS_RECORDING.store(false, Relaxed);
    let Some(mut recording) = RECORDING.lock().take() else {
        return Recorded::default();
    };
    while let Some(running) = recording.running.pop_front() {
        recording.close(running);
    }
    recording.ended
}

pub(super) fn record(track: Track, name: &str, bytes: usize, queued: Instant, event: Event) {
    let Some(recording) = &mut *RECORDING.lock() else {
        return;
    };
    while let Some(oldest) = recording.running.front()
        && oldest.event.outcome().is_some()
    {
        let ended = recording.running.pop_front().expect("it was just seen");
        recording.close(ended);
    }
    if recording.ended.spans.len() + recording.running.len() >= MAX_SPANS {
        recording.ended.left_out += 1;
        return;
    }

    let span = Span {
        name: name.into(),
        device: track.device,
        queue: track.queue,
        bytes,
        start: queued.saturating_duration_since(recording.since),
        duration: Duration::ZERO,
    };
    recording.running.push_back(Running { span, event });
}
