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

/// Commands past this many are only counted.
const MOST_SPANS: usize = 1 << 20;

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

struct Recording {
    since: Instant,
    running: VecDeque<(Span, Event)>,
    spans: Vec<Span>,
    left_out: usize,
}

impl Recording {
    /// Each device has a clock of its own, so a start is counted from the call that queued it.
    fn close(&mut self, (mut span, event): (Span, Event)) {
        let [queued, start, end] = [
            CL_PROFILING_COMMAND_QUEUED,
            CL_PROFILING_COMMAND_START,
            CL_PROFILING_COMMAND_END,
        ]
        .map(|moment| get_event_profiling_info(event.0, moment).map(u64::from));
        let (Ok(queued), Ok(start), Ok(end)) = (queued, start, end) else {
            self.left_out += 1;
            return;
        };
        span.start += Duration::from_nanos(start.saturating_sub(queued));
        span.duration = Duration::from_nanos(end.saturating_sub(start));
        self.spans.push(span);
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
        spans: Vec::new(),
        left_out: 0,
    });
    IS_RECORDING.store(true, Relaxed);
}

/// The commands that have ended, and the number of those that are left out.
pub fn stop_recording() -> (Vec<Span>, usize) {
    IS_RECORDING.store(false, Relaxed);
    let Some(mut recording) = RECORDING.lock().take() else {
        return (Vec::new(), 0);
    };
    std::mem::take(&mut recording.running)
        .into_iter()
        .for_each(|it| recording.close(it));
    (recording.spans, recording.left_out)
}

pub(super) fn record(
    (device, queue): (usize, usize),
    name: &str,
    bytes: usize,
    queued: Instant,
    event: Event,
) {
    let Some(recording) = &mut *RECORDING.lock() else {
        return;
    };
    while recording
        .running
        .front()
        .is_some_and(|(_, event)| event.outcome().is_some())
    {
        let ended = recording.running.pop_front().expect("it was just seen");
        recording.close(ended);
    }
    if recording.spans.len() + recording.running.len() >= MOST_SPANS {
        recording.left_out += 1;
        return;
    }
    let start = queued.saturating_duration_since(recording.since);
    let span = Span {
        name: name.into(),
        device,
        queue,
        bytes,
        start,
        duration: Duration::ZERO,
    };
    recording.running.push_back((span, event));
}
