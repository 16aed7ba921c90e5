//! What a device does for this crate, and the choice between it and the CPU.

use std::sync::Arc;

use tensor::backend::Backend;
use tensor::{Data, Executor, Monitor, Runtime, Vector, Workload};

use crate::batch::Batch;
use crate::cpu;
use crate::error::{Error, Result};
use crate::fixpoint::{Outcome, Rounds};
use crate::plan::{Plan, StepCounters};
use crate::sink::{Demand, Sink};
use crate::trie::Trie;
use crate::tuning::{MIN_DEVICE_COST, WORK_PER_COST};

/// A device that sorts and joins. Its [`Backend::extension`] is a `Box<dyn JoinDevice>`.
///
/// Work that is too much for it gives [`tensor::Error::BeyondDevice`], and then runs on the CPU.
pub trait JoinDevice: Send + Sync {
    /// Builds its programs before they are needed. A failure is left for their first use to report.
    fn build_ahead(&self);

    /// The size of the tries of one plan, in bytes, up to which there is room to run it.
    fn max_trie_bytes(&self) -> usize;

    /// Indexes one row or more, word for word as the CPU does. The trie stays on the device too.
    fn build_trie(&self, columns: &[Vector<u32>], monitor: Monitor<'_>) -> tensor::Result<Trie>;

    /// Runs a task. `consume` gets the output, and says whether it wants more. With
    /// [`Demand::Rows`] it comes in the CPU's order. Rows without columns may be summed.
    fn run(&self, task: &Task<'_>, consume: &mut dyn FnMut(Batch) -> bool) -> tensor::Result<()>;

    /// Calls [`Rounds::run`] with tables that lie on the device.
    fn fixed_point(&self, rounds: &Rounds<'_>) -> Result<Outcome>;
}

/// One run of a plan.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The steps.
    pub plan: &'a Plan,
    /// The rows that the first step gets.
    pub input: &'a Batch,
    /// What is needed of the output.
    pub demand: Demand,
    /// One for each of [`Plan::all_steps`].
    pub counters: &'a [StepCounters],
    /// Cancels it.
    pub monitor: Monitor<'a>,
}

/// A back end that is a [`JoinDevice`].
pub(crate) struct Device {
    backend: Arc<dyn Backend>,
}

impl Device {
    /// The device for work of this cost on these vectors, unless the CPU is better.
    /// One that was asked for by name is chosen even if the vectors do not fit it.
    pub fn choose(
        runtime: &Runtime<'_>,
        cost: f64,
        inputs: impl FnOnce() -> Vec<Vector<u32>>,
    ) -> Result<Option<Self>> {
        let executor = match runtime.forced_executor()? {
            Some(executor) => executor,
            None if cost < MIN_DEVICE_COST => Executor::Cpu,
            None => runtime.executor_for(&Workload {
                name: "join",
                work: (cost * WORK_PER_COST) as usize,
                rounds: 1,
                inputs: &Vec::from_iter(inputs().into_iter().map(Data::U32)),
                scratch_bytes: 0,
            })?,
        };
        Ok(match executor {
            Executor::Device(backend) if backend.extension().is::<Box<dyn JoinDevice>>() => {
                Some(Self { backend })
            }
            _ => None,
        })
    }

    pub fn name(&self) -> &str {
        self.backend.name()
    }

    pub fn joins(&self) -> &dyn JoinDevice {
        let joins = self
            .backend
            .extension()
            .downcast_ref::<Box<dyn JoinDevice>>();
        joins.expect("it was chosen as one").as_ref()
    }
}

/// The result of a device, or `None` if the work was too much for it.
pub(crate) fn unless_beyond<T>(result: tensor::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(tensor::Error::BeyondDevice(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl Task<'_> {
    /// Runs on `device` if there is one and it can, and else on the CPU. Says whether it could.
    pub(crate) fn run<S: Sink>(
        &self,
        device: Option<&Device>,
        sink: &mut S,
    ) -> Result<bool, S::Error> {
        self.monitor.check().map_err(Error::from)?;
        if let Some(device) = device {
            // It fills a fork and counters of its own, so that the CPU can start afresh.
            let mut fork = sink.fork();
            let counters = self.plan.counters();
            let attempt = Task {
                counters: &counters,
                ..*self
            };
            let mut outcome = Ok(());
            let result = device.joins().run(&attempt, &mut |batch| {
                outcome = batch.feed(&mut fork, self.monitor);
                outcome.is_ok() && !fork.is_full()
            });
            outcome?;
            if unless_beyond(result)?.is_some() {
                for (total, own) in self.counters.iter().zip(&counters) {
                    total.add(own.rows() as usize, own.time());
                }
                sink.merge(fork)?;
                return Ok(true);
            }
        }
        cpu::run(self, sink)?;
        Ok(false)
    }
}
