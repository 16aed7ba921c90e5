//! Says where kernels run, why, and with what source.

use std::fmt::Write;
use std::sync::Arc;

use parking_lot::Mutex;

use super::backend::{Backend, Kernel, Resident};
use super::place::{Reason, Whereabouts, place};
use super::schedule::{Source, Stage, schedule};
use super::{Graph, Settings};
use crate::error::Result;

/// Reports each kernel when it first runs in some place.
pub(crate) struct Trace {
    seen: Mutex<foldhash::HashSet<(Kernel, Reason)>>,
    queries: Mutex<foldhash::HashSet<u64>>,
    report: Box<dyn Fn(&str) + Send + Sync>,
}

impl Trace {
    pub fn new(report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            seen: Mutex::default(),
            queries: Mutex::default(),
            report: Box::new(report),
        }
    }

    /// Reports the plan of the first query that has this shape.
    pub fn note_query(&self, shape: u64, explain: impl FnOnce() -> Result<String>) -> Result<()> {
        let is_first = self.queries.lock().insert(shape);
        if is_first {
            explain().map(|plan| (self.report)(&plan))
        } else {
            Ok(())
        }
    }

    pub(super) fn note(
        &self,
        stage: &Stage,
        residents: &[Option<Arc<dyn Resident>>],
        device: Option<&dyn Backend>,
        reason: Reason,
    ) {
        let mut seen = self.seen.lock();
        let number = seen
            .insert((stage.kernel.clone(), reason))
            .then(|| seen.len());
        drop(seen);
        if let Some(number) = number {
            let kernel = &stage.kernel;
            let source =
                device.map_or_else(|| kernel.to_string(), |it| it.source(kernel, residents));
            (self.report)(&describe(number, stage, device, reason, &source));
        }
    }
}

/// Reports the kernels of a graph to the settings' trace, and runs none of them.
pub(crate) fn explain(graph: &Graph, settings: &Settings) -> Result<()> {
    graph.check()?;
    let Some(trace) = settings.trace.as_ref().filter(|_| graph.data().is_none()) else {
        return Ok(());
    };
    let mut outputs: Vec<Whereabouts> = Vec::new();
    for stage in schedule(graph, settings.fuses) {
        let inputs = stage.inputs.iter().map(|source| match source {
            Source::Given(data) => Whereabouts::of(data),
            Source::Stage(earlier) => Whereabouts {
                device: outputs[*earlier].device.clone(),
                ..outputs[*earlier]
            },
        });
        let (device, reason) = place(settings, &stage, inputs)?;
        let resident = |source: &Source| match source {
            Source::Given(data) => data.resident(),
            Source::Stage(_) => None,
        };
        let residents: Vec<_> = stage.inputs.iter().map(resident).collect();
        trace.note(&stage, &residents, device.as_deref(), reason);
        outputs.push(Whereabouts {
            device,
            bytes: stage.output_len * stage.kernel.output().size(),
            earlier_reads: 0,
        });
    }
    Ok(())
}

fn describe(
    number: usize,
    stage: &Stage,
    device: Option<&dyn Backend>,
    reason: Reason,
    source: &str,
) -> String {
    let (place, len) = (device.map_or("the CPU", Backend::name), stage.len);
    let plural = if len == 1 { "" } else { "s" };
    let mut text =
        format!("kernel {number}, over {len} element{plural}, runs on {place}: {reason}\n");
    for line in source.lines() {
        let _infallible = writeln!(text, "{}{line}", if line.is_empty() { "" } else { "  " });
    }
    text
}
