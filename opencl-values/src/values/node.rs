//! `OpenclNode`: a program on a device, driven by messages.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use atomspace::internal::QueueExt;
use atomspace::types::{FloatValue, NumberNode, PredicateNode, Section, TypeNode};
use atomspace::{Atom, AtomSpace, Context, Object, Queue, Result, Value, WaitError};
use parking_lot::{Mutex, RwLock};

use super::open::BuildInputs;
use super::recent::RecentCalls;
use super::url::Url;
use super::{Given, JobValue, description, direct, section};
use crate::{Array, Error, Job, Kernel, Program, Ragged, Range, watch_for_interrupts};

const OPEN: &str = "*-open-*";
const CLOSE: &str = "*-close-*";
const WRITE: &str = "*-write-*";
const READ: &str = "*-read-*";
const CONNECTED: &str = "*-connected?-*";
const STREAM: &str = "*-stream-*";
const MONITOR: &str = "*-monitor-*";
const MESSAGES: &[&str] = &[
    WRITE,
    READ,
    OPEN,
    CLOSE,
    CONNECTED,
    STREAM,
    MONITOR,
    "*-barrier-*",
    "*-follow-*",
];

/// An ordinary key, which has the compiler's warnings if there were any.
const WARNINGS: &str = "*-warnings-*";

/// The state behind an atom of type `OpenclNode`.
pub struct OpenclNode {
    state: Arc<NodeState>,
}

/// The part of a node that its jobs keep.
pub struct NodeState {
    url: Url,
    connection: RwLock<Option<Connection>>,
    /// Locked by the thread that is opening the node.
    pub(super) opening: Mutex<()>,
    /// What it was last opened with.
    pub(super) last_inputs: Mutex<Option<BuildInputs>>,
}

struct Connection {
    program: Program,
    /// Items go in when they are written. Looking at one waits for its work, so none is ever
    /// seen unfinished.
    results: Queue,
    calls: Arc<RecentCalls>,
}

impl NodeState {
    fn connected<T>(&self, action: impl FnOnce(&Connection) -> T) -> crate::Result<T> {
        match &*self.connection.read() {
            Some(connection) => Ok(action(connection)),
            None => Err(self.not_open()),
        }
    }

    fn not_open(&self) -> Error {
        Error::NotOpen(self.url.text.clone())
    }

    pub fn kernel(&self, name: &str) -> crate::Result<Kernel> {
        self.connected(|connection| connection.program.kernel(name).cloned())?
    }

    /// The job for a direct call.
    #[inline]
    pub fn job(
        &self,
        context: &mut Context,
        name: &str,
        arguments: impl ExactSizeIterator<Item = Given> + Clone,
        range: Range,
    ) -> Result<Arc<Job>> {
        if let Some(job) = self.connected(|open| open.calls.find(name, &arguments, range))? {
            return Ok(job);
        }
        // They come from one connection, so that no job outlives its program among the calls.
        let (kernel, calls) =
            self.connected(|open| (open.program.kernel(name).cloned(), Arc::clone(&open.calls)))?;
        let mut can_remember = true;
        let arguments =
            arguments.inspect(|argument| can_remember &= RecentCalls::can_remember(argument));
        let job = Arc::new(direct::bind(context, &kernel?, arguments, range)?);
        if can_remember {
            calls.remember(&job, range);
        }
        Ok(job)
    }

    fn results(&self) -> crate::Result<Queue> {
        self.connected(|connection| connection.results.clone())
    }
}

impl OpenclNode {
    pub(super) fn make(url: &str) -> Result<Arc<dyn Object>> {
        let state = NodeState {
            url: Url::parse(url)?,
            connection: RwLock::new(None),
            opening: Mutex::default(),
            last_inputs: Mutex::default(),
        };
        Ok(Arc::new(Self {
            state: Arc::new(state),
        }))
    }

    /// The state of `atom`, if that is an `OpenclNode`.
    pub fn of(atom: &Atom) -> Option<&Self> {
        (&**atom.object()? as &dyn Any).downcast_ref()
    }

    /// The compiled program, while the node is open.
    pub fn program(&self) -> crate::Result<Program> {
        self.state
            .connected(|connection| connection.program.clone())
    }

    pub(super) fn state(&self) -> Arc<NodeState> {
        Arc::clone(&self.state)
    }

    /// Builds what is stored on `node`, for the message `*-open-*`.
    fn open_as_stored(&self, space: &AtomSpace, node: &Atom) -> Result<()> {
        let _opening = self.state.opening.lock();
        if self.state.connection.read().is_some() {
            return Err(Error::AlreadyOpen(self.state.url.text.clone()).into());
        }
        let inputs = BuildInputs::of(space, node)?;
        let program = inputs.build(&self.state.url)?;
        self.connect(space, node, inputs, program)
    }

    /// Gives a closed node its program.
    pub(super) fn connect(
        &self,
        space: &AtomSpace,
        node: &Atom,
        inputs: BuildInputs,
        program: Program,
    ) -> Result<()> {
        let key = space.node(PredicateNode, "*-description-*")?;
        space.set_value(node, &key, description::describe(space, &program)?)?;
        let warnings = program.warnings();
        if !warnings.is_empty() {
            let lines = Value::String(warnings.lines().map(String::from).collect());
            space.set_value(node, &space.node(PredicateNode, WARNINGS)?, lines)?;
        } else if let Some(key) = space.find_node(PredicateNode, WARNINGS) {
            space.remove_value(node, &key)?;
        }
        *self.state.last_inputs.lock() = Some(inputs);
        let connection = Connection {
            program,
            results: Queue::new(),
            calls: Arc::default(),
        };
        *self.state.connection.write() = Some(connection);
        Ok(())
    }

    /// Jobs in flight keep what they need, and run to their end.
    fn close(&self) {
        let connection = self.state.connection.write().take();
        if let Some(connection) = connection {
            connection.results.close();
        }
    }

    fn write(&self, context: &mut Context, sent: Value) -> Result<()> {
        let (results, device) = self
            .state
            .connected(|open| (open.results.clone(), open.program.device()))?;
        let mut item = direct::executed(context, sent)?;
        if let Some(atom) = item.as_atom().filter(|atom| atom.atom_type() == Section) {
            let (name, arguments) = section::split(context, atom)?;
            let (job, length) = section::bind(context, &self.state.kernel(&name)?, arguments)?;
            job.run()?;
            item = JobValue::bound(self.state(), job.into(), length).into();
        } else if let Some(job) = item.downcast_ref::<JobValue>() {
            job.run_on(context, &self.state)?;
        } else if let Some(array) = item.downcast_ref::<Array>() {
            array.move_to(device)?;
        } else if let Some(rows) = item.downcast_ref::<Ragged>() {
            rows.elements().move_to(device)?;
            rows.offsets().move_to(device)?;
        } else {
            let expected = "a Section, a device vector or an OpenclJobValue";
            return Err(atomspace::Error::wrong_operand(WRITE, expected, &item));
        }
        Ok(results.push(item).map_err(|_| self.state.not_open())?)
    }

    fn read(&self, context: &Context) -> Result<Value> {
        let results = self.state.results()?;
        let item = match results.pop(context.session()) {
            Err(WaitError::Deadlock) => Err(Error::NothingPending(self.state.url.text.clone()))?,
            popped => popped?.unwrap_or(Value::Void),
        };
        let outcome = match item.downcast_ref::<JobValue>() {
            Some(job) => job.wait(),
            None => item.downcast_ref::<Array>().map_or(Ok(()), Array::wait),
        };
        if outcome == Err(Error::Interrupted) {
            results.put_back(item.clone());
        }
        outcome?;
        Ok(item)
    }

    fn monitor(&self) -> String {
        let Ok(program) = self.program() else {
            return format!("{}: closed", self.state.url.text);
        };
        let device = program.device();
        let counts = device
            .counters()
            .entries()
            .map(|(name, count)| format!("{name} {count}"));
        let counts = counts.collect::<Vec<_>>().join(", ");
        format!(
            "{}: open on {}; {counts}",
            self.state.url.text,
            device.info().name
        )
    }
}

/// The type that `*-open-*` names is checked, and has no other effect.
fn check_item_type(sent: &Value) -> Result<()> {
    let named = sent
        .as_atom()
        .filter(|atom| atom.is_a(TypeNode))
        .and_then(Atom::named_type);
    if named.is_some_and(|ty| ty.is_a(FloatValue) || ty == NumberNode) {
        return Ok(());
    }
    Err(atomspace::Error::wrong_operand(
        OPEN,
        "(Type 'FloatValue) or (Type 'NumberNode)",
        sent,
    ))
}

impl Object for OpenclNode {
    fn messages(&self) -> &[&str] {
        MESSAGES
    }

    fn send(&self, context: &mut Context, node: &Atom, message: &str, value: Value) -> Result<()> {
        watch_for_interrupts(context.session());
        match message {
            WRITE => self.write(context, value)?,
            OPEN => {
                check_item_type(&value)?;
                self.open_as_stored(context.space(), node)?;
            }
            CLOSE => self.close(),
            _ => {}
        }
        Ok(())
    }

    fn ask(&self, context: &mut Context, _node: &Atom, message: &str) -> Result<Option<Value>> {
        watch_for_interrupts(context.session());
        Ok(Some(match message {
            READ => self.read(context)?,
            CONNECTED => [self.state.connection.read().is_some()].into(),
            STREAM => self.state.results()?.into(),
            MONITOR => self.monitor().as_str().into(),
            _ => return Ok(None),
        }))
    }
}

/// Unread jobs refer to the state that holds them, and closing ends that cycle.
impl Drop for OpenclNode {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for OpenclNode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("OpenclNode")
            .field(&self.state.url.text)
            .finish()
    }
}
