//! Says where each stage runs, why, and with what source.

use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;

use super::Runtime;
use super::placement::{self, Decision, Location, Reason, RoutineTotals};
use crate::backend::{Backend, Data, Executor, Kernel};
use crate::error::Result;
use crate::schedule::{Schedule, Source, Work};

/// Reports each stage when it first runs in some place.
pub struct Trace {
    stages: Mutex<HashSet<Sighting>>,
    other_keys: Mutex<HashSet<u64>>,
    report: Box<dyn Fn(&str) + Send + Sync>,
}

/// One stage in one place.
#[derive(PartialEq, Eq, Hash)]
struct Sighting {
    stage: StageKey,
    reason: Reason,
    is_on_cpu: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum StageKey {
    Kernel(Kernel),
    Routine { name: String },
}

impl Trace {
    /// `report` gets one text for each stage.
    pub fn new(report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            stages: Mutex::default(),
            other_keys: Mutex::default(),
            report: Box::new(report),
        }
    }

    /// Reports a text of another layer, such as a query's plan, the first time that `key` is seen.
    pub fn report_once<E>(
        &self,
        key: u64,
        text: impl FnOnce() -> Result<String, E>,
    ) -> Result<(), E> {
        let is_first = self.other_keys.lock().insert(key);
        if is_first {
            (self.report)(&text()?);
        }
        Ok(())
    }

    /// An input is `None` if it is not computed yet.
    pub(super) fn report_stage(&self, work: &Work, inputs: &[Option<Data>], decision: &Decision) {
        let key = match work {
            Work::Kernel(work) => StageKey::Kernel(work.kernel.clone()),
            Work::Routine(work) => StageKey::Routine {
                name: work.routine.to_string(),
            },
        };
        let sighting = Sighting {
            stage: key,
            reason: decision.reason,
            is_on_cpu: decision.executor.is_cpu(),
        };
        let mut stages = self.stages.lock();
        if !stages.insert(sighting) {
            return;
        }
        let number = stages.len();
        drop(stages);
        (self.report)(&describe(number, work, inputs, decision));
    }
}

fn describe(number: usize, work: &Work, inputs: &[Option<Data>], decision: &Decision) -> String {
    let (len, source) = match (work, &decision.executor) {
        (Work::Kernel(work), Executor::Cpu) => (work.len, work.kernel.to_string()),
        (Work::Kernel(work), Executor::Device(device)) => {
            (work.len, device.source(&work.kernel, inputs))
        }
        (Work::Routine(work), _) => (work.output_len, format!("the built-in {}", work.routine)),
    };
    let place = match &decision.executor {
        Executor::Cpu => "the CPU",
        Executor::Device(device) => device.name(),
    };
    let plural = if len == 1 { "" } else { "s" };
    let reason = decision.reason;

    let mut text =
        format!("kernel {number}, over {len} element{plural}, runs on {place}: {reason}\n");
    for line in source.lines() {
        if !line.is_empty() {
            text += "  ";
        }
        text += line;
        text += "\n";
    }
    text
}

/// Reports the stages of a schedule as a run would, but runs none and leaves no history.
pub(super) fn explain(runtime: &Runtime<'_>, schedule: &Schedule) -> Result<()> {
    let Some(trace) = &runtime.options.trace else {
        return Ok(());
    };
    let pinned = match RoutineTotals::of(schedule) {
        Some(totals) => Some(placement::place_workload(runtime, &totals.workload())?.executor),
        None => None,
    };

    // The device, if any, on which each stage so far would leave its outputs.
    let mut devices: Vec<Option<Arc<dyn Backend>>> = Vec::new();
    for stage in &schedule.stages {
        let locations = stage.inputs.iter().map(|source| match source {
            Source::Output { stage, bytes, .. } => Location {
                device: devices[stage.index()].clone(),
                bytes: *bytes,
                rent: 0,
            },
            given => Location::of(&given.data().expect("no stage computes it")),
        });
        let decision = placement::place_stage(runtime, pinned.as_ref(), &stage.work, locations)?;
        let inputs: Vec<Option<Data>> = stage.inputs.iter().map(Source::data).collect();
        trace.report_stage(&stage.work, &inputs, &decision);
        devices.push(match decision.executor {
            Executor::Device(device) => Some(device),
            Executor::Cpu => None,
        });
    }
    Ok(())
}
