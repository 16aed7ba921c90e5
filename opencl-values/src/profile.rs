//! Profiles: what the devices did and when, as a table or a Chrome trace.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fmt, io};

use serde_json::json;

use crate::driver::{self, Recorded};
use crate::{Device, Result, Span};

/// The commands that all devices ran between [`Profile::start`] and [`Profile::stop`].
/// It prints as a table.
#[derive(Clone, Debug)]
pub struct Profile {
    spans: Vec<Span>,
    left_out: usize,
}

impl Profile {
    /// Waits for queued work, and starts recording afresh. This loads no driver.
    pub fn start() -> Result<()> {
        driver::start_recording();
        renew_queues()
    }

    /// Waits for queued work, and ends the recording. Of more than 2^20 commands, the first are kept.
    pub fn stop() -> Result<Self> {
        let waited = Device::opened().iter().try_for_each(Device::finish);
        let Recorded {
            mut spans,
            left_out,
        } = driver::stop_recording();
        waited?;
        renew_queues()?;
        spans.sort_by_key(|span| span.start);
        Ok(Self { spans, left_out })
    }

    /// The commands, in the order in which they started.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Writes the JSON that `chrome://tracing` and Perfetto read, with a track for each queue.
    pub fn write_chrome_trace(&self, mut out: impl io::Write) -> io::Result<()> {
        let names = Device::opened().into_iter().map(|device| {
            let info = device.info();
            json!({"ph": "M", "name": "process_name", "pid": info.index, "args": {"name": info.name}})
        });
        let spans = self.spans.iter().map(|span| {
            let ts = span.start.as_nanos() as f64 / 1e3;
            let dur = span.duration.as_nanos() as f64 / 1e3;
            json!({"ph": "X", "name": span.name, "pid": span.device, "tid": span.queue,
                   "ts": ts, "dur": dur, "args": {"bytes": span.bytes}})
        });
        write!(out, "{{\"traceEvents\": [")?;
        for (at, event) in names.chain(spans).enumerate() {
            write!(out, "{}\n{event}", if at == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n]}}")?;
        out.flush()
    }
}

/// A queue is made for profiling or not, so a profile starts and ends with new ones.
fn renew_queues() -> Result<()> {
    for device in Device::opened() {
        device.state.dispatcher.renew_queues()?;
    }
    Ok(())
}

/// The sums over the spans of one command on one device.
#[derive(Default)]
struct Total {
    calls: usize,
    time: Duration,
    bytes: usize,
}

impl fmt::Display for Profile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut totals = BTreeMap::<_, Total>::new();
        for span in &self.spans {
            let total = totals.entry((span.device, &span.name)).or_default();
            total.calls += 1;
            total.time += span.duration;
            total.bytes += span.bytes;
        }
        let mut rows = Vec::from_iter(totals);
        rows.sort_by_key(|(_, total)| std::cmp::Reverse(total.time));
        writeln!(
            out,
            "device    calls    total ms     mean µs     GB/s  command"
        )?;
        for ((device, name), Total { calls, time, bytes }) in rows {
            let seconds = time.as_secs_f64();
            let total = seconds * 1e3;
            let mean = seconds * 1e6 / calls as f64;
            let rate = if bytes > 0 && seconds > 0.0 {
                format!("{:.1}", bytes as f64 / seconds / 1e9)
            } else {
                String::new()
            };
            writeln!(
                out,
                "{device:6} {calls:8} {total:11.3} {mean:11.1} {rate:>8}  {name}"
            )?;
        }
        if self.left_out > 0 {
            writeln!(out, "{} more commands are left out", self.left_out)?;
        }
        Ok(())
    }
}
