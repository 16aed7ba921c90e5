//! One thread's machine, as native procedures see it.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;

use atomspace::{Context, Session};
use hashbrown::HashMap;

use super::globals::CachedGlobal;
use super::run::Fiber;
use super::{Handler, ModuleId, Remote, Runtime, Stream};
use crate::compiler::{Code, MacroUse};
use crate::data::{Compound, field};
use crate::id::{ContinuationId, LambdaId};
use crate::port::Port;
use crate::tuning::RECENT_CODE_SLOTS;
use crate::{Error, Result, Symbol, Value};

/// The value that `parameterize` has given a parameter in one thread.
#[derive(Clone)]
pub(crate) struct ParameterBinding {
    pub parameter: Arc<Compound>,
    pub value: Value,
}

/// The machine of one thread. Native procedures get it to reach the store and to call back.
///
/// It keeps its own view of the globals and its own compiled code, so that reading a global or
/// calling a top-level procedure takes no lock and writes nothing that threads share.
pub struct Vm {
    pub(crate) runtime: Arc<Runtime>,
    pub(super) session: Session,
    context: Context,
    /// The module that definitions go to.
    pub(crate) module: ModuleId,
    /// The cached globals, by slot.
    pub(super) globals: Vec<Option<CachedGlobal>>,
    /// The procedures that this thread has compiled.
    pub(super) code: HashMap<LambdaId, Rc<Code>>,
    /// A direct-mapped cache in front of `code`.
    pub(super) recent_code: Box<[Option<Rc<Code>>; RECENT_CODE_SLOTS]>,
    /// The runtime's epoch for which `code` is valid.
    pub(super) epoch: u64,
    pub(super) spare_fibers: Vec<Fiber>,
    /// The registers of all fibers in use.
    pub(super) registers: usize,
    /// The number of fibers in use.
    pub(super) nesting: usize,
    /// The procedure and arguments of a native's tail call.
    pub(super) pending_call: Vec<Value>,
    /// The exception handlers in force, the outermost first.
    pub(crate) handlers: Vec<Handler>,
    /// What `parameterize` has bound.
    pub(super) parameters: Vec<ParameterBinding>,
    /// The continuations that can still be called, in ascending order.
    pub(crate) escapes: Vec<ContinuationId>,
    /// What `current-thread` gives.
    pub(crate) thread: Option<Value>,
    /// Set while a macro's transformer runs.
    pub(crate) macro_use: Option<MacroUse>,
}

impl Vm {
    pub(crate) fn new(runtime: Arc<Runtime>, context: Context) -> Vm {
        // The context's handle may be that of one call, with an interrupt of its own.
        let session = if context.session().is(&runtime.session) {
            context.session()
        } else {
            &runtime.session
        };
        Vm {
            session: session.clone(),
            runtime,
            context,
            module: ModuleId::USER,
            globals: Vec::new(),
            code: HashMap::new(),
            recent_code: Box::new([const { None }; RECENT_CODE_SLOTS]),
            epoch: 0,
            spare_fibers: Vec::new(),
            registers: 0,
            nesting: 0,
            pending_call: Vec::new(),
            handlers: Vec::new(),
            parameters: Vec::new(),
            escapes: Vec::new(),
            thread: None,
            macro_use: None,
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
    pub fn remote(&self) -> Remote {
        Remote {
            runtime: self.runtime.clone(),
            module: self.module,
            parameters: self.parameters.clone(),
        }
    }

    /// The interpreter's one `T`, which is made on first use. Libraries keep their state here.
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
    pub fn fresh_line(&mut self) -> Result<()> {
        self.with_stream(Stream::Output, |port| {
            port.write(if port.column() > 0 { "\n" } else { "" })
        })
    }

    /// Writes to the current error port.
    pub fn warn(&mut self, text: &str) -> Result<()> {
        self.with_stream(Stream::Error, |port| port.write(text))
    }

    /// Runs `work`. Returns its result, and the text that it wrote to the current output port.
    /// The output of other threads is not touched.
    pub fn capture_output<T>(&mut self, work: impl FnOnce(&mut Vm) -> T) -> (T, String) {
        let capture = Value::foreign(Port::to_text());
        let binding = ParameterBinding {
            parameter: self.runtime.streams[Stream::Output as usize].clone(),
            value: capture.clone(),
        };
        let result = self.parameterize(vec![binding], work);
        let text = capture.downcast().and_then(|port| Port::written(port).ok());
        (result, text.unwrap_or_default())
    }

    /// The value of a name in a module such as `"atomese matrix"`, which need not be imported.
    pub fn lookup_in_module(&mut self, module: &str, name: &str) -> Result<Value> {
        let module = self.require_module_named(module)?;
        self.lookup_in(module, Symbol::new(name))
    }

    /// Runs `work` on the current input, output or error port.
    pub(crate) fn with_stream<T>(
        &self,
        stream: Stream,
        work: impl FnOnce(&Port) -> Result<T>,
    ) -> Result<T> {
        let port = self.parameter(&self.runtime.streams[stream as usize]);
        match port.downcast() {
            Some(port) => work(port),
            None => Err(Error::wrong_type(0, "a port", &port)),
        }
    }

    fn binding_of(&self, parameter: &Arc<Compound>) -> Option<usize> {
        self.parameters
            .iter()
            .position(|binding| Arc::ptr_eq(&binding.parameter, parameter))
    }

    /// The value of a parameter in this thread.
    pub(crate) fn parameter(&self, parameter: &Arc<Compound>) -> Value {
        match self.binding_of(parameter) {
            Some(index) => self.parameters[index].value.clone(),
            None => parameter.field(field::PARAMETER_VALUE),
        }
    }

    pub(crate) fn set_parameter(&mut self, parameter: &Arc<Compound>, value: Value) {
        match self.binding_of(parameter) {
            Some(index) => self.parameters[index].value = value,
            None => {
                parameter.set(field::PARAMETER_VALUE, value);
            }
        }
    }

    /// Gives parameters values in this thread for the duration of `work`.
    pub(crate) fn parameterize<T>(
        &mut self,
        bindings: Vec<ParameterBinding>,
        work: impl FnOnce(&mut Vm) -> T,
    ) -> T {
        let outer_count = self.parameters.len();
        let mut shadowed = Vec::new();
        for binding in bindings {
            match self.binding_of(&binding.parameter) {
                Some(index) => shadowed.push((
                    index,
                    std::mem::replace(&mut self.parameters[index], binding),
                )),
                None => self.parameters.push(binding),
            }
        }

        let result = work(self);

        for (index, binding) in shadowed.into_iter().rev() {
            self.parameters[index] = binding;
        }
        self.parameters.truncate(outer_count);
        result
    }

    /// The one object that stands for a module.
    pub(crate) fn module_value(&self, module: ModuleId) -> Value {
        self.runtime.namespace().object(module)
    }
}
