//! One thread's machine, as native procedures see it.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

use atomspace::{Context, Session};
use hashbrown::HashMap;

use super::globals::Cached;
use super::run::Fiber;
use super::{Handler, ModuleId, Remote, Runtime, Stream};
use crate::compiler::Code;
use crate::data::Compound;
use crate::port::Port;
use crate::{Error, Result, Symbol, Value};

pub(super) const RECENT_CODE: usize = 256;

/// The machine of one thread. Native procedures get it to reach the store and to call back.
///
/// It keeps its own view of the globals and its own compiled code, so that reading a global or
/// calling a top-level procedure takes no lock and writes nothing that threads share.
pub struct Vm {
    pub(crate) runtime: Arc<Runtime>,
    pub(super) session: Session,
    context: Context,
    pub(crate) module: ModuleId,
    /// By slot.
    pub(super) globals: Vec<Option<Cached>>,
    /// By the id of the procedure, and valid for `epoch`.
    pub(super) code: HashMap<u64, Rc<Code>>,
    pub(super) recent_code: Box<[Option<Rc<Code>>; RECENT_CODE]>,
    pub(super) epoch: u64,
    pub(super) spare_fibers: Vec<Fiber>,
    /// The registers of all fibers in use.
    pub(super) registers: usize,
    /// The number of fibers in use.
    pub(super) nesting: usize,
    /// The procedure and arguments of a native's tail call.
    pub(super) pending_call: Vec<Value>,
    pub(crate) handlers: Vec<Handler>,
    /// What `parameterize` has bound.
    pub(super) parameters: Vec<(Arc<Compound>, Value)>,
    /// The continuations that can still be called.
    pub(crate) escapes: Vec<u64>,
    /// What `current-thread` gives.
    pub(crate) thread: Option<Value>,
}

impl Vm {
    pub(crate) fn new(runtime: Arc<Runtime>, context: Context) -> Vm {
        Vm {
            session: runtime.session.clone(),
            runtime,
            context,
            module: ModuleId::USER,
            globals: Vec::new(),
            code: HashMap::new(),
            recent_code: Box::new([const { None }; RECENT_CODE]),
            epoch: 0,
            spare_fibers: Vec::new(),
            registers: 0,
            nesting: 0,
            pending_call: Vec::new(),
            handlers: Vec::new(),
            parameters: Vec::new(),
            escapes: Vec::new(),
            thread: None,
        }
    }

    /// This thread's current space and its membership of the session.
    #[inline]
    pub fn context(&mut self) -> &mut Context {
        &mut self.context
    }

    /// The session that all threads of this interpreter belong to.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Fails if the session is interrupted. Long loops in native code call this.
    #[inline]
    pub fn check_interrupt(&self) -> Result<()> {
        if self.session.is_interrupted() {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }

    /// A handle with which other threads can call in. They inherit the module and the parameters.
    #[doc(hidden)]
    pub fn remote(&self) -> Remote {
        Remote {
            runtime: self.runtime.clone(),
            module: self.module,
            parameters: self.parameters.clone(),
        }
    }

    /// The interpreter's one `T`, which is made on first use. Libraries keep their state here.
    #[doc(hidden)]
    pub fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.runtime.state()
    }

    /// Binds a top-level name in the current module.
    pub fn define(&mut self, name: &str, value: impl Into<Value>) {
        self.runtime
            .define(self.module, Symbol::new(name), value.into());
    }

    /// Writes to the current output port.
    pub fn print(&mut self, text: &str) -> Result<()> {
        self.with_stream(Stream::Output, |port| port.write(text))
    }

    /// Ends the line on the current output port, unless nothing stands on it.
    #[doc(hidden)]
    pub fn fresh_line(&mut self) -> Result<()> {
        self.with_stream(Stream::Output, |port| {
            port.write(if port.column() > 0 { "\n" } else { "" })
        })
    }

    /// Writes to the current error port.
    pub fn warn(&mut self, text: &str) -> Result<()> {
        self.with_stream(Stream::Error, |port| port.write(text))
    }

    pub(crate) fn with_stream<T>(
        &self,
        stream: Stream,
        work: impl FnOnce(&Port) -> Result<T>,
    ) -> Result<T> {
        let port = self.parameter(&self.runtime.streams[stream as usize]);
        work(
            port.downcast()
                .ok_or_else(|| Error::wrong_type(0, "a port", &port))?,
        )
    }

    fn binding_of(&self, parameter: &Arc<Compound>) -> Option<usize> {
        self.parameters
            .iter()
            .position(|it| Arc::ptr_eq(&it.0, parameter))
    }

    pub(crate) fn parameter(&self, parameter: &Arc<Compound>) -> Value {
        self.binding_of(parameter)
            .map_or_else(|| parameter.field(0), |at| self.parameters[at].1.clone())
    }

    pub(crate) fn set_parameter(&mut self, parameter: &Arc<Compound>, value: Value) {
        match self.binding_of(parameter) {
            Some(at) => self.parameters[at].1 = value,
            None => _ = parameter.set(0, value),
        }
    }

    /// Gives parameters values in this thread for the duration of `work`.
    pub(crate) fn parameterize<T>(
        &mut self,
        bindings: Vec<(Arc<Compound>, Value)>,
        work: impl FnOnce(&mut Vm) -> T,
    ) -> T {
        let (count, mut hidden) = (self.parameters.len(), Vec::new());
        for (parameter, value) in bindings {
            match self.binding_of(&parameter) {
                Some(at) => hidden.push((at, std::mem::replace(&mut self.parameters[at].1, value))),
                None => self.parameters.push((parameter, value)),
            }
        }
        let result = work(self);
        hidden
            .into_iter()
            .rev()
            .for_each(|(at, value)| self.parameters[at].1 = value);
        self.parameters.truncate(count);
        result
    }

    /// The one object that stands for a module.
    pub(crate) fn module_value(&self, module: ModuleId) -> Value {
        self.runtime.namespace().object(module)
    }
}
