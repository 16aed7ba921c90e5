//! Jobs as values: `OpenclJobValue`.

use std::fmt;
use std::sync::Arc;

use atomspace::internal::AtomExt;
use atomspace::types::{ItemNode, OpenclJobValue};
use atomspace::{Atom, Context, ForeignValue, Result, Type, Value};
use parking_lot::RwLock;

use super::direct::{self, Given};
use super::node::{NodeState, OpenclNode};
use super::section::LengthArgument;
use crate::{Arg, Array, Error, Job, Range, watch_for_interrupts};

/// A kernel of an [`OpenclNode`] with its arguments. As a value it holds the kernel's name and a
/// `LinkValue` of the arguments, whose vectors always show their present contents.
pub struct JobValue {
    node: Arc<NodeState>,
    state: RwLock<State>,
    /// Present if the job came from a `Section` whose kernel takes the length.
    length: Option<LengthArgument>,
}

enum State {
    Unbound(Arc<Call>),
    Bound(Arc<Job>),
}

struct Call {
    kernel: String,
    arguments: Vec<Given>,
    range: Range,
}

impl JobValue {
    /// Makes a job that finds its kernel, looks its arguments up and gets its buffers on its
    /// first run. The node need not be open until then.
    pub fn new(node: &OpenclNode, kernel: &str, arguments: Vec<Given>, range: Range) -> Self {
        let call = Arc::new(Call {
            kernel: kernel.into(),
            arguments,
            range,
        });
        Self {
            node: node.state(),
            state: RwLock::new(State::Unbound(call)),
            length: None,
        }
    }

    /// Makes a job and starts it. Unlike a write, this leaves nothing on the node to be read.
    pub fn call(
        context: &mut Context,
        node: &OpenclNode,
        kernel: &str,
        arguments: impl IntoIterator<Item = Given, IntoIter: ExactSizeIterator + Clone>,
        range: Range,
    ) -> Result<Self> {
        watch_for_interrupts(context.session());
        let node = node.state();
        let job = node.job(context, kernel, arguments.into_iter(), range)?;
        job.run()?;
        Ok(Self::bound(node, job, None))
    }

    pub(super) fn bound(
        node: Arc<NodeState>,
        job: Arc<Job>,
        length: Option<LengthArgument>,
    ) -> Self {
        Self {
            node,
            state: RwLock::new(State::Bound(job)),
            length,
        }
    }

    /// Starts the job. After the first time it runs on the vectors that it already has.
    pub fn run(&self, context: &mut Context) -> Result<()> {
        self.run_on(context, &self.node)
    }

    /// Runs the kernel of this name that `node` has now, which an edit may have changed.
    pub(super) fn run_on(&self, context: &mut Context, node: &NodeState) -> Result<()> {
        watch_for_interrupts(context.session());
        let state = self.state.read();
        let job = match &*state {
            State::Bound(job) => {
                let kernel = node.kernel(job.kernel().name())?;
                if kernel == *job.kernel() {
                    return Ok(job.run()?);
                }
                let rebound = job.rebound(&kernel)?;
                drop(state);
                rebound
            }
            State::Unbound(call) => {
                // Looking an argument up can run any code, so no lock is vector.
                let call = Arc::clone(call);
                drop(state);
                let arguments = call.arguments.iter().cloned();
                direct::bind(context, &node.kernel(&call.kernel)?, arguments, call.range)?
            }
        };
        let mut state = self.state.write();
        match &*state {
            // Another thread has bound it meanwhile.
            State::Bound(winner) if winner.kernel() == job.kernel() => winner.run()?,
            _ => {
                job.run()?;
                *state = State::Bound(job.into());
            }
        }
        Ok(())
    }

    /// Waits for the latest run, and reports its failure if it had one. Nothing is downloaded.
    pub fn wait(&self) -> crate::Result<()> {
        self.with_job(Job::wait)?
    }

    /// The vectors that the kernel may write, in the order of its parameters.
    pub fn outputs(&self) -> crate::Result<Vec<Array>> {
        self.with_job(|job| job.outputs().cloned().collect())
    }

    /// The first vector that was asked for as an output, or else the first that the kernel may write.
    pub fn result(&self) -> crate::Result<Option<Array>> {
        self.with_job(|job| job.result().cloned())
    }

    /// The vector that the parameter with this name got, if it got one.
    pub fn array(&self, parameter: &str) -> crate::Result<Option<Array>> {
        self.with_job(|job| {
            let index = job
                .kernel()
                .parameters()
                .iter()
                .position(|each| each.name() == parameter);
            job.array(index?).cloned()
        })
    }

    fn with_job<T>(&self, action: impl FnOnce(&Job) -> T) -> crate::Result<T> {
        match &*self.state.read() {
            State::Bound(job) => Ok(action(job)),
            State::Unbound(_) => Err(Error::NotRun),
        }
    }
}

/// An output that does not exist yet, local memory and a null pointer show as `VoidValue`.
fn shown(argument: Given) -> Value {
    match argument {
        Given::Value(value) => value,
        Given::Arg(Arg::Array(array)) => array.into(),
        Given::Arg(Arg::Scalar(number)) => [number.to_f64()].into(),
        Given::Arg(Arg::Lanes(lanes)) => {
            Vec::from_iter(lanes.iter().map(|lane| lane.to_f64())).into()
        }
        Given::Arg(Arg::Output(_) | Arg::Local(_) | Arg::Null) => Value::Void,
        Given::False => [false].into(),
    }
}

impl ForeignValue for JobValue {
    fn value_type(&self) -> Type {
        OpenclJobValue
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let (name, mut arguments): (_, Vec<_>) = match &*self.state.read() {
            State::Unbound(call) => (
                call.kernel.clone(),
                call.arguments.iter().cloned().map(shown).collect(),
            ),
            State::Bound(job) => (
                job.kernel().name().into(),
                job.arguments().map(Given::Arg).map(shown).collect(),
            ),
        };
        if let Some(length) = &self.length {
            arguments[length.index] = length.connector.revived()?.into();
        }
        let name = match caller.and_then(|caller| caller.space().find_node(ItemNode, &name)) {
            Some(known) => known,
            None => Atom::node(ItemNode, &name)?,
        };
        Ok(Value::Section([name.into(), arguments.into()].into()))
    }

    fn known_len(&self) -> Option<usize> {
        Some(2)
    }
}

impl From<JobValue> for Value {
    fn from(job: JobValue) -> Self {
        Self::foreign(job)
    }
}

impl fmt::Debug for JobValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.state.read() {
            State::Unbound(call) => write!(out, "JobValue({}, not run)", call.kernel),
            State::Bound(job) => write!(out, "JobValue({job:?})"),
        }
    }
}
