//! Runs graphs: schedules them, places each stage, and hands it to the CPU or to a device.

mod devices;
mod execute;
mod explain;
mod options;
mod placement;
mod replay;

use std::sync::Arc;

use smallvec::SmallVec;

pub use devices::{DeviceProvider, Devices};
pub use explain::Trace;
pub use options::{Options, Placement};
pub use placement::Workload;
pub use replay::Replay;

use crate::backend::{Build, Data, Executor, GraphDevice, GraphProgram, Monitor};
use crate::buffer::Vector;
use crate::error::{Error, Result};
use crate::graph::{Node, Tensor};
use crate::schedule::Schedule;
use crate::tuning::MIN_ANTICIPATED_BYTES;

/// Computes tensors. It is a few references, and is made anew wherever one is needed.
#[derive(Clone)]
pub struct Runtime<'a> {
    options: &'a Options,
    monitor: Monitor<'a>,
    /// If this is set, it runs every stage that it can, whatever the options say.
    executor: Option<Executor>,
    /// Whether its algorithm is expected to move to the GPU, which is to build each stage that runs.
    builds_ahead: bool,
}

impl<'a> Runtime<'a> {
    /// A runtime that places work as `options` say.
    #[inline]
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            monitor: Monitor::default(),
            executor: None,
            builds_ahead: false,
        }
    }

    /// A runtime that uses only the CPU back end.
    pub fn on_cpu() -> Self {
        Self::new(Options::builtin()).pinned_to(Executor::Cpu)
    }

    /// A runtime that works where `data` is: on the device that has it or a copy of it, and
    /// otherwise on the CPU.
    pub fn beside(data: &Data) -> Self {
        let executor = Devices::of_process()
            .holder_of(data)
            .map_or(Executor::Cpu, Executor::Device);
        Self::new(Options::builtin()).pinned_to(executor)
    }

    /// The same runtime, which `monitor` can cancel and follow.
    #[must_use]
    #[inline]
    pub fn with_monitor(self, monitor: Monitor<'a>) -> Self {
        Self { monitor, ..self }
    }

    /// What can cancel and follow its work.
    pub fn monitor(&self) -> Monitor<'a> {
        self.monitor
    }

    /// What hears of its stages, if anything does.
    pub fn trace(&self) -> Option<&'a Trace> {
        self.options.trace.as_deref()
    }

    /// Whether all of its work runs on the CPU back end.
    pub fn is_on_cpu(&self) -> bool {
        self.executor.as_ref().is_some_and(Executor::is_cpu)
    }

    /// The same runtime with one executor for all steps of an algorithm, so that their data stays
    /// in one place.
    pub fn placed_for(&self, workload: &Workload<'_>) -> Result<Self> {
        self.place(workload, None)
    }

    /// The executor of all work, unless that is chosen for each workload.
    pub fn forced_executor(&self) -> Result<Option<Executor>> {
        match &self.executor {
            Some(executor) => Ok(Some(executor.clone())),
            None => self.options.forced_executor(),
        }
    }

    /// Chooses where a workload runs that needs a device's [extension](crate::backend::Backend::extension),
    /// and takes it that it does.
    pub fn executor_for(&self, workload: &Workload<'_>) -> Result<Executor> {
        let placed = self.place(workload, Some(Build::Extension))?;
        Ok(placed.executor.expect("a placed runtime has an executor"))
    }

    /// Runs a graph algorithm on a device, if that was asked for or pays. `None` leaves it to the CPU.
    pub(crate) fn on_device<T>(
        &self,
        program: GraphProgram,
        work: usize,
        inputs: &[Data],
        run: impl FnOnce(&dyn GraphDevice) -> Result<T>,
    ) -> Result<Option<T>> {
        let workload = Workload {
            name: program.name(),
            work,
            rounds: 1,
            inputs,
            scratch_bytes: 0,
        };
        let placed = self.place(&workload, Some(Build::Graph(program)))?;
        let Some(Executor::Device(device)) = placed.executor else {
            return Ok(None);
        };
        match device.graphs().map(|graphs| run(&*graphs)).transpose() {
            Err(Error::BeyondDevice(_)) => Ok(None),
            outcome => outcome,
        }
    }

    fn place(&self, workload: &Workload<'_>, build: Option<Build>) -> Result<Self> {
        self.monitor.check()?;
        if self.executor.is_some() {
            return Ok(self.clone());
        }
        let decision = placement::place_workload(self, workload)?;
        placement::record_workload(self, workload, build, decision.reason);
        Ok(Self {
            executor: Some(decision.executor),
            builds_ahead: decision.reason.is_temporary(),
            ..*self
        })
    }

    /// Says that so many bytes are being loaded for later work. If they are many, and the GPU may
    /// get that work, it starts in the background.
    pub fn anticipate(&self, bytes: usize) {
        let may_use_gpu = match self.options.placement() {
            Placement::Auto => true,
            Placement::Device(name) => &**name == "gpu",
            Placement::Cpu => false,
        };
        if bytes >= MIN_ANTICIPATED_BYTES && may_use_gpu {
            self.options.devices.start();
        }
    }

    fn pinned_to(self, executor: Executor) -> Self {
        Self {
            executor: Some(executor),
            ..self
        }
    }

    /// Computes a tensor's elements. If they are on a device, it may still be computing them.
    pub fn evaluate(&self, tensor: Tensor) -> Result<Data> {
        if let Some(data) = tensor.data() {
            return Ok(data);
        }
        let [data] = self.evaluate_all([tensor])?;
        Ok(data)
    }

    /// Computes several tensors in one schedule, so that they share their work.
    pub fn evaluate_all<const N: usize>(&self, tensors: [Tensor; N]) -> Result<[Data; N]> {
        // The graph is dropped before the run, so an input that nobody else holds is freed after
        // its last use, or changed in place.
        let schedule = Schedule::new(&tensors.map(Tensor::into_node), self.options.fuses)?;
        execute::run(self, schedule).map(into_array)
    }

    /// Like [`Self::evaluate_all`], for any number of tensors.
    pub fn evaluate_many(&self, tensors: impl Iterator<Item = Tensor>) -> Result<Vec<Data>> {
        let roots = Vec::from_iter(tensors.map(Tensor::into_node));
        Ok(execute::run(self, Schedule::new(&roots, self.options.fuses)?)?.into_vec())
    }

    /// Computes a tensor, and makes the result an input with the same shape and labels.
    pub fn compute(&self, tensor: &Tensor) -> Result<Tensor> {
        Ok(tensor.with_data(self.evaluate(tensor.clone())?))
    }

    /// Like [`Self::compute`], but even a bare input is moved to the place that the options force.
    pub fn compute_and_move(&self, tensor: Tensor) -> Result<Tensor> {
        let is_elsewhere = match (tensor.data(), self.options.forced_executor()?) {
            (Some(data), Some(executor)) if data.is_on_device() => !executor.can_read(&data),
            (Some(_), Some(executor)) => !executor.is_cpu(),
            _ => false,
        };
        self.compute(&if is_elsewhere {
            tensor.copied()
        } else {
            tensor
        })
    }

    /// Computes a tensor, and returns its elements as doubles on the host.
    pub fn to_f64s(&self, tensor: Tensor) -> Result<Vector<f64>> {
        self.evaluate(tensor)?.to_f64s(self.monitor)
    }

    /// Whether a tensor is better left uncomputed for now, so that it fuses with whatever uses it.
    pub fn should_defer(&self, tensor: &Tensor) -> Result<bool> {
        let is_for_device = match self.options.forced_executor()? {
            Some(executor) => !executor.is_cpu(),
            None => tensor.reads_device(),
        };
        Ok(is_for_device
            && tensor.is_deferrable()
            && self.options.fuses
            && self.options.trace.is_none())
    }

    /// Schedules some tensors once, to be computed again and again with other parameters.
    pub fn compile<const N: usize>(&self, tensors: [Tensor; N]) -> Result<Program<N>> {
        let roots: [Arc<Node>; N] = tensors.map(Tensor::into_node);
        Ok(Program {
            schedule: Schedule::new(&roots, self.options.fuses)?,
        })
    }

    /// Computes a program's tensors, with the elements that its parameters have now.
    pub fn run<const N: usize>(&self, program: &Program<N>) -> Result<[Data; N]> {
        execute::run(self, program.schedule.clone()).map(into_array)
    }

    /// Reports a tensor's stages to the options' trace, and runs none of them.
    pub fn explain(&self, tensor: Tensor) -> Result<()> {
        explain::explain(
            self,
            &Schedule::new(&[tensor.into_node()], self.options.fuses)?,
        )
    }
}

/// The schedule of `N` tensors, such as the body of a loop.
pub struct Program<const N: usize> {
    schedule: Schedule,
}

fn into_array<const N: usize>(results: SmallVec<[Data; 1]>) -> [Data; N] {
    let mut results = results.into_iter();
    std::array::from_fn(|_| results.next().expect("there is a result for each tensor"))
}
