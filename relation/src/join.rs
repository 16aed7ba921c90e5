//! A planned join: places each of its parts on the CPU or on a device, and runs it there.

use std::sync::Arc;
use std::time::Duration;

use tensor::Runtime;

use crate::batch::Batch;
use crate::device::{Device, Task};
use crate::error::{Error, Result};
use crate::pieces::Halving;
use crate::plan::{Action, Plan, StepCounters};
use crate::query::{Query, Variable};
use crate::search::Order;
use crate::sink::{Counter, Demand, Sink};
use crate::tuning::MAX_HALVINGS;

/// A query that is ready to run.
pub struct Join<'a> {
    query: &'a Query,
    /// What each match of the parts counts for.
    weight: u64,
    /// All but the last are only counted.
    parts: Vec<Part>,
}

/// The plan for some variables that share no clause with the others.
pub(crate) struct Part {
    /// Its place among the query's problems.
    pub index: usize,
    pub order: Arc<Order>,
    pub plan: Plan,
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
    /// The pieces in which its relations went through that device.
    pub pieces: usize,
}

/// One run of a part.
struct PartRun<'a> {
    part: &'a Part,
    runtime: &'a Runtime<'a>,
    device: Option<Device>,
    input: Batch,
    counters: Vec<StepCounters>,
}

impl<'a> Join<'a> {
    pub(crate) fn new(query: &'a Query, weight: u64, parts: Vec<Part>) -> Self {
        Self {
            query,
            weight,
            parts,
        }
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
            let run = PartRun::new(part, weight, runtime)?;
            if !part.plan.output.is_empty() {
                run.run(self.query, sink, &mut report)?;
                return Ok(report);
            }
            let mut counter = Counter { count: 0 };
            run.run(self.query, &mut counter, &mut report)?;
            weight = counter.count;
        }
        if weight > 0 {
            sink.push(Batch::unit(weight))?;
        }
        Ok(report)
    }
}

impl<'a> PartRun<'a> {
    fn new(part: &'a Part, weight: u64, runtime: &'a Runtime<'a>) -> Result<Self> {
        let inputs = || Vec::from_iter(part.plan.tries().iter().map(|trie| trie.words().clone()));
        Ok(Self {
            part,
            runtime,
            device: Device::choose(runtime, part.order.cost, inputs)?,
            input: Batch::unit(weight),
            counters: part.plan.counters(),
        })
    }

    fn run<S: Sink>(
        &self,
        query: &Query,
        sink: &mut S,
        report: &mut Report,
    ) -> Result<(), S::Error> {
        let plan = &self.part.plan;
        let pieces = self.run_piece(query, plan, sink.demand(), MAX_HALVINGS, sink)?;

        let device = self.device.as_ref().filter(|_| pieces > 0);
        for (step, counters) in plan.all_steps().zip(&self.counters) {
            report.steps.push(StepReport {
                variable: step.variable,
                is_listed: matches!(step.action, Action::Extend { .. }),
                sources: step.sources.len(),
                exclusions: step.exclusions.len(),
                estimated_rows: step.estimated_rows,
                rows: counters.rows(),
                time: counters.time(),
                device: device.map(|device| device.name().into()),
                pieces,
            });
        }
        Ok(())
    }

    /// Runs the plan of `query`, in halves if its tries do not fit the device. Returns the number
    /// of pieces that the device ran.
    fn run_piece<S: Sink>(
        &self,
        query: &Query,
        plan: &Plan,
        demand: Demand,
        halvings_left: u32,
        sink: &mut S,
    ) -> Result<usize, S::Error> {
        let task = Task {
            plan,
            input: &self.input,
            demand,
            counters: &self.counters,
            monitor: self.runtime.monitor(),
        };
        let Some(device) = &self.device else {
            return task.run(None, sink).map(usize::from);
        };
        let share = device.joins().max_trie_bytes() as f64 / plan.trie_bytes() as f64;
        if share >= 1.0 {
            return task.run(Some(device), sink).map(usize::from);
        }
        let problem = query.problems(self.runtime).swap_remove(self.part.index);
        let Some(halving) = Halving::choose(&problem, share, halvings_left) else {
            return task.run(None, sink).map(usize::from);
        };

        // A group may have rows in both halves, so neither can tell which groups are the top.
        let demand = demand.without_top();
        let mut pieces = 0;
        for half in halving.halves(query) {
            if sink.is_full() {
                break;
            }
            task.monitor.check().map_err(Error::from)?;
            let problem = half.problems(self.runtime).swap_remove(self.part.index);
            let plan = self.part.order.plan(problem)?;
            pieces += self.run_piece(&half, &plan, demand, halvings_left - 1, sink)?;
        }
        Ok(pieces)
    }
}
