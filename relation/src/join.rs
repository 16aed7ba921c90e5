//! A planned join: places each of its parts on the CPU or on a device, and runs it there.

use std::sync::Arc;
use std::time::Duration;

use tensor::backend::Backend;
use tensor::{Data, Executor, Monitor, Runtime, Workload};

use crate::batch::Batch;
use crate::cpu;
use crate::error::{Error, Result};
use crate::plan::{Action, Plan, StepCounters};
use crate::query::Variable;
use crate::sink::{Counter, Sink};
use crate::tuning::WORK_PER_COST;

/// A device that runs plans. Its [`Backend::extension`] is a `Box<dyn JoinDevice>`.
pub trait JoinDevice: Send + Sync {
    /// Runs a plan whose first row has this weight. `counters` has one for each of
    /// [`Plan::all_steps`].
    ///
    /// `consume` gets the output in the CPU's order, and says whether it wants more. Rows may weigh
    /// 0, and rows without columns may be summed. A plan that is too much for the device gives
    /// [`tensor::Error::BeyondDevice`].
    fn run(
        &self,
        plan: &Plan,
        weight: u64,
        counters: &[StepCounters],
        monitor: Monitor<'_>,
        consume: &mut dyn FnMut(Batch) -> bool,
    ) -> tensor::Result<()>;
}

/// A query that is ready to run.
pub struct Join {
    /// What each match of the parts counts for.
    weight: u64,
    /// All but the last are only counted.
    parts: Vec<Part>,
}

/// The plan for some variables that share no clause with the others.
pub(crate) struct Part {
    pub plan: Plan,
    pub cost: f64,
}

/// What a run did.
#[derive(Debug, Default)]
pub struct Report {
    /// In the order in which they ran.
    pub steps: Vec<StepReport>,
}

/// What one step did.
#[derive(Debug)]
pub struct StepReport {
    /// The variable that it found.
    pub variable: Variable,
    /// Whether it listed the variable's values. If not, it counted them.
    pub is_listed: bool,
    /// How many lists it intersected.
    pub sources: usize,
    /// How many it subtracted.
    pub exclusions: usize,
    /// The rows that the planner expected it to give.
    pub estimated_rows: f64,
    /// The rows that it gave.
    pub rows: u64,
    /// Its time, summed over threads.
    pub time: Duration,
    /// The name of its device, unless it ran on the CPU back end.
    pub device: Option<String>,
}

impl Join {
    pub(crate) fn new(weight: u64, parts: Vec<Part>) -> Self {
        Self { weight, parts }
    }

    /// The number of matches.
    pub fn count(&self, runtime: &Runtime<'_>) -> Result<u64> {
        let mut counter = Counter { count: 0 };
        self.run(runtime, &mut counter)?;
        match counter.count {
            u64::MAX => Err(Error::CountOverflow),
            count => Ok(count),
        }
    }

    /// Hands all matches to `sink`.
    pub fn run<S: Sink>(&self, runtime: &Runtime<'_>, sink: &mut S) -> Result<Report, S::Error> {
        let mut report = Report::default();
        let mut weight = self.weight;
        for part in &self.parts {
            if weight == 0 {
                break;
            }
            if !part.plan.output.is_empty() {
                part.run(weight, runtime, sink, &mut report)?;
                return Ok(report);
            }
            let mut counter = Counter { count: 0 };
            part.run(weight, runtime, &mut counter, &mut report)?;
            weight = counter.count;
        }
        if weight > 0 {
            sink.push(Batch::unit(weight))?;
        }
        Ok(report)
    }
}

impl Part {
    fn run<S: Sink>(
        &self,
        weight: u64,
        runtime: &Runtime<'_>,
        sink: &mut S,
        report: &mut Report,
    ) -> Result<(), S::Error> {
        let monitor = runtime.monitor();
        if let Some(device) = self.place(runtime)?
            && let Some(joins) = device.extension().downcast_ref::<Box<dyn JoinDevice>>()
        {
            // The rows go to a fork, so that the CPU can start afresh if the device gives up.
            let mut fork = sink.fork();
            let mut outcome = Ok(());
            let counters = self.counters();
            let result = joins.run(&self.plan, weight, &counters, monitor, &mut |batch| {
                outcome = batch.feed(&mut fork, monitor);
                outcome.is_ok() && !fork.is_full()
            });
            outcome?;
            if !matches!(result, Err(tensor::Error::BeyondDevice(_))) {
                result.map_err(Error::from)?;
                self.report(&counters, Some(device.name()), report);
                return sink.merge(fork);
            }
        }

        let counters = self.counters();
        cpu::run(&self.plan, weight, &counters, monitor, sink)?;
        self.report(&counters, None, report);
        Ok(())
    }

    fn place(&self, runtime: &Runtime<'_>) -> Result<Option<Arc<dyn Backend>>> {
        let mut inputs = Vec::new();
        for trie in self.plan.tries() {
            inputs.push(Data::U32(trie.words().clone()));
        }
        let workload = Workload {
            work: (self.cost * WORK_PER_COST) as usize,
            inputs: &inputs,
            scratch_bytes: 0,
        };
        Ok(match runtime.executor_for(&workload)? {
            Executor::Device(device) => Some(device),
            Executor::Cpu => None,
        })
    }

    fn counters(&self) -> Vec<StepCounters> {
        self.plan
            .all_steps()
            .map(|_| StepCounters::default())
            .collect()
    }

    fn report(&self, counters: &[StepCounters], device: Option<&str>, report: &mut Report) {
        for (step, counters) in self.plan.all_steps().zip(counters) {
            report.steps.push(StepReport {
                variable: step.variable,
                is_listed: matches!(step.action, Action::Extend { .. }),
                sources: step.sources.len(),
                exclusions: step.exclusions.len(),
                estimated_rows: step.estimated_rows,
                rows: counters.rows(),
                time: counters.time(),
                device: device.map(String::from),
            });
        }
    }
}
