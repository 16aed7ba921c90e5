//! The contract between the runtime and a back end.
//!
//! A back end runs two kinds of work. A [`Kernel`] is a fused pass that the scheduler generated.
//! A [`Routine`] is a hand-written one, such as GEMM or a sort. Both take and give [`Data`].

mod data;
mod graphs;
mod kernel;
mod routine;

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

pub use data::{Data, DeviceData};
pub(crate) use data::{HostElement, with_element_type};
pub use graphs::{
    BeamSearch, GraphDevice, GraphProgram, LeidenLevel, LeidenPhase, PathTree, ProximityGraph,
    SparseGraph, WalkRule,
};
pub use kernel::{ArgumentId, InputId, Instruction, Kernel, Launch, Sink, Step, StepId};
pub use routine::{
    Metric, NO_INDEX, Optimizer, Pairing, Pairs, Precision, Product, Routine, Scored, Search,
    Update, ranking_outputs,
};

use crate::buffer::Element;
pub use crate::buffer::MERGE_PATH_STRIDE;
use crate::cancel::CancelToken;
use crate::error::{Error, Result};
pub use crate::ops::SEED_STEP;

/// The operands of one kernel or routine.
pub type Inputs = SmallVec<[Data; 4]>;

/// The results of one kernel or routine.
pub type Outputs = SmallVec<[Data; 1]>;

/// One device. There is one `Arc` for each, so comparing addresses compares devices.
///
/// Each input is on the host or on this device. A method may return before the device has done the
/// work. If the work is too much for the device, the error is [`Error::BeyondDevice`].
pub trait Backend: Send + Sync {
    /// The device's name, for people.
    fn name(&self) -> &str;

    /// Whether it computes with `f64`.
    fn has_f64(&self) -> bool;

    /// Whether it can run routines on buffers of these sizes, in bytes.
    fn can_run_routines(&self, sizes: &[usize]) -> bool;

    /// Runs a fused kernel. The outputs are that of its sink, and then its side outputs.
    fn launch(&self, launch: &Launch<'_>, monitor: Monitor<'_>) -> Result<Outputs>;

    /// Runs a routine.
    fn call(&self, routine: &Routine, inputs: Inputs, monitor: Monitor<'_>) -> Result<Outputs>;

    /// Builds programs before they are needed. A failure is left for their first use to report.
    fn build_ahead(&self, build: &Build);

    /// The same for many programs, side by side where that is quicker.
    fn build_all(&self, builds: &[Build]) {
        builds.iter().for_each(|build| self.build_ahead(build));
    }

    /// The source that `launch` would build. An input is `None` if it is not computed yet.
    fn source(&self, kernel: &Kernel, inputs: &[Option<Data>]) -> String;

    /// Its graph algorithms, if it has any.
    fn graphs(&self) -> Option<Arc<dyn GraphDevice>> {
        None
    }

    /// What the device offers to crates that build on this one. They know its type.
    fn extension(&self) -> &dyn Any;
}

/// Some programs of a device.
pub enum Build {
    /// That of a fused kernel, whose inputs are uploads or the results of other stages.
    Kernel(Kernel),
    /// Those of a routine.
    Routine {
        /// The routine.
        routine: Routine,
        /// The type of its first output.
        element: Element,
    },
    /// That of a graph algorithm.
    Graph(GraphProgram),
    /// Those behind [`Backend::extension`].
    Extension,
}

/// What runs a kernel or a routine.
#[derive(Clone)]
pub enum Executor {
    /// The CPU back end of this crate.
    Cpu,
    /// A device.
    Device(Arc<dyn Backend>),
}

impl Executor {
    /// Whether it is the CPU back end.
    pub fn is_cpu(&self) -> bool {
        matches!(self, Self::Cpu)
    }

    /// Whether it can take `data` as an input, without a download.
    pub(crate) fn can_read(&self, data: &Data) -> bool {
        match (self, data) {
            (Self::Device(device), Data::Device(data)) => Arc::ptr_eq(device, &data.device()),
            (Self::Cpu, Data::Device(_)) => false,
            _ => true,
        }
    }
}

/// Connects running work with whoever waits for it. By default, nobody does.
#[derive(Clone, Copy, Default)]
pub struct Monitor<'a> {
    /// Stops the work, and ends any wait for a device.
    pub cancel: Option<&'a CancelToken>,
    /// Hears how many steps of a long routine are done.
    pub progress: Option<&'a (dyn Fn(usize) + Sync)>,
}

impl<'a> Monitor<'a> {
    /// A monitor that can only cancel.
    #[inline]
    pub fn new(cancel: &'a CancelToken) -> Self {
        Self {
            cancel: Some(cancel),
            progress: None,
        }
    }

    /// Fails if the work has been cancelled.
    #[inline]
    pub fn check(self) -> Result<()> {
        match self.cancel {
            Some(token) if token.is_cancelled() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// Reports that `done` steps are done, and fails if the work has been cancelled.
    pub fn report(self, done: usize) -> Result<()> {
        if let Some(progress) = self.progress {
            progress(done);
        }
        self.check()
    }
}
