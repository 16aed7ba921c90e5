//! Turns a graph into a list of stages, each of which is one fused kernel or one routine.
//!
//! `order` lists the nodes topologically, `fusion` groups them into kernels, and `lower` writes
//! each group's steps. Lengths and constants become arguments, so they never change a kernel.
//! Before that, `inline` may rewrite the graph of a step that is replayed.

mod fusion;
mod inline;
mod lower;
mod order;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use smallvec::SmallVec;

pub(crate) use self::inline::inline;
use crate::backend::{ArgumentId, Data, Kernel, Outputs, Routine};
use crate::buffer::Element;
use crate::error::{Error, Result};
use crate::graph::{Node, Op};

/// The position of a stage in [`Schedule::stages`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StageId(u32);

impl StageId {
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What must run to compute some nodes. It holds no operation of the graph alive.
#[derive(Clone)]
pub(crate) struct Schedule {
    /// Each stage reads only earlier ones.
    pub stages: SmallVec<[Stage; 1]>,
    /// Where each of the nodes that were asked for will be.
    pub results: SmallVec<[Source; 1]>,
}

#[derive(Clone)]
pub(crate) struct Stage {
    pub work: Work,
    pub inputs: SmallVec<[Source; 4]>,
}

#[derive(Clone)]
pub(crate) enum Work {
    Kernel(KernelWork),
    Routine(RoutineWork),
}

/// The parts of a `Launch` that are known before the run.
#[derive(Clone)]
pub(crate) struct KernelWork {
    pub kernel: Kernel,
    pub arguments: SmallVec<[u64; 4]>,
    pub bindings: Vec<Binding>,
    pub len: usize,
    pub output_len: usize,
}

/// An argument whose bits are flipped by those that an `Op::Argument` has when the kernel runs.
#[derive(Clone)]
pub(crate) struct Binding {
    pub argument: ArgumentId,
    pub node: Arc<Node>,
}

impl KernelWork {
    pub fn current_arguments(&self) -> SmallVec<[u64; 4]> {
        let mut arguments = self.arguments.clone();
        for Binding { argument, node } in &self.bindings {
            if let Op::Argument(bits) = &node.op {
                arguments[argument.index()] ^= bits.load(Relaxed);
            }
        }
        arguments
    }
}

/// The fields that `Call` has too are explained there.
#[derive(Clone)]
pub(crate) struct RoutineWork {
    pub routine: Routine,
    pub work: usize,
    pub scratch_bytes: usize,
    /// The type and the length of the first output.
    pub element: Element,
    pub output_len: usize,
    /// Where the node remembers its outputs. It is dangling once nobody could ask for them again.
    pub outputs: Weak<OnceLock<Outputs>>,
}

/// Where an input or a result comes from.
#[derive(Clone)]
pub(crate) enum Source {
    Data(Data),
    /// It is read when the schedule runs.
    Parameter(Arc<Node>),
    Output {
        stage: StageId,
        index: u16,
        bytes: usize,
    },
}

impl Source {
    /// The elements, unless a stage must compute them.
    pub fn data(&self) -> Option<Data> {
        match self {
            Self::Data(data) => Some(data.clone()),
            Self::Parameter(node) => node.data(),
            Self::Output { .. } => None,
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Data(data) => data.bytes(),
            Self::Parameter(node) => node.len * node.element.size(),
            Self::Output { bytes, .. } => *bytes,
        }
    }
}

impl Work {
    pub fn uses_f64(&self) -> bool {
        match self {
            Self::Kernel(work) => work.kernel.uses_f64(),
            Self::Routine(work) => work.element == Element::F64,
        }
    }
}

impl Schedule {
    /// Without `fuses`, each operation is a stage of its own.
    pub fn new(roots: &[Arc<Node>], fuses: bool) -> Result<Self> {
        if roots.iter().any(|root| root.live_watch().is_some()) {
            let operation = "reading numbers";
            return Err(Error::NoGradient { operation });
        }
        let mut order = order::Order::new(roots);
        fusion::assign_kernels(&mut order, fuses);
        Ok(lower::lower(order))
    }
}
