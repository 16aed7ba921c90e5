//! The state that the threads of one interpreter share, and the handle by which a thread joins.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use atomspace::{Context, Session};
use parking_lot::{Mutex, MutexGuard, ReentrantMutex};

use super::ParameterBinding;
use super::namespace::{ModuleId, Namespace, Slot};
use crate::data::{Compound, Kind};
use crate::id::RuntimeId;
use crate::port::{Port, Ports};
use crate::{Result, Symbol, Value, Vm};

/// One of the three current ports.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Input,
    Output,
    Error,
}

pub(crate) struct Runtime {
    pub id: RuntimeId,
    pub session: Session,
    /// Incremented when a script shadows a built-in procedure. Code may have inlined that
    /// procedure, so each thread then discards what it has compiled.
    pub epoch: AtomicU64,
    namespace: Mutex<Namespace>,
    /// Held while a library's definition is compiled, so that it is made once.
    pub defining: ReentrantMutex<()>,
    /// The parameter for each [`Stream`].
    pub streams: [Arc<Compound>; 3],
    pub open_ports: Ports,
    /// What `(command-line)` returns.
    pub arguments: Mutex<Vec<String>>,
    /// The libraries' own state, one value of each type.
    states: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Runtime {
    pub fn new(session: Session) -> Runtime {
        let mut namespace = Namespace::default();
        // In the order of `ModuleId::CORE` and `ModuleId::USER`.
        namespace.find_or_make("guile");
        namespace.find_or_make("guile-user");

        let open_ports = Ports::default();
        let streams = Port::standard()
            .map(|port| Compound::new(Kind::Parameter, [open_ports.register(port), false.into()]));
        let names = [
            "current-input-port",
            "current-output-port",
            "current-error-port",
        ];
        for (name, stream) in names.iter().zip(&streams) {
            namespace.define(
                ModuleId::CORE,
                Symbol::new(name),
                Value::Compound(stream.clone()),
            );
        }

        Runtime {
            id: RuntimeId::fresh(),
            session,
            epoch: 0.into(),
            namespace: namespace.into(),
            defining: ReentrantMutex::new(()),
            streams,
            open_ports,
            arguments: Mutex::default(),
            states: Mutex::default(),
        }
    }

    pub fn namespace(&self) -> MutexGuard<'_, Namespace> {
        self.namespace.lock()
    }

    /// Makes a change that may shadow a built-in procedure.
    pub fn rebind<T>(&self, change: impl FnOnce(&mut Namespace) -> T) -> T {
        let mut namespace = self.namespace();
        let result = change(&mut namespace);
        if std::mem::take(&mut namespace.inlining_is_stale) {
            self.epoch.fetch_add(1, Ordering::Release);
        }
        result
    }

    pub fn slot(&self, module: ModuleId, name: Symbol) -> Slot {
        self.namespace().slot(module, name)
    }

    pub fn define(&self, module: ModuleId, name: Symbol, value: Value) {
        self.rebind(|namespace| namespace.define(module, name, value));
    }

    /// Before a `set!` of a native procedure, gives the module its own copy to change.
    pub fn prepare_assignment(&self, module: ModuleId, name: Symbol) {
        let variable = self.namespace().resolve(module, name);
        if let Some(variable) = variable
            && variable.is_built_in
            && variable.definition.is_none()
        {
            let value = variable.value.lock().clone();
            self.define(module, name, value);
        }
    }

    /// The name of the core's native procedure that a slot refers to, if it refers to one.
    pub fn built_in_at(&self, slot: Slot) -> Option<&'static str> {
        let mut namespace = self.namespace();
        let (module, name) = namespace.name_at(slot);
        let variable = namespace
            .resolve(module, name)
            .filter(|variable| variable.is_built_in)?;
        let is_core = namespace
            .resolve(ModuleId::CORE, name)
            .is_some_and(|core| Arc::ptr_eq(&core, &variable));
        match *variable.value.lock() {
            Value::Native(native) if is_core => Some(native.name()),
            _ => None,
        }
    }

    /// Whether a slot refers to a library's reader or link constructor, whose operands add their
    /// atoms implicitly. See [`crate::Native::reader`].
    pub fn has_implicit_operands(&self, slot: Slot) -> bool {
        let mut namespace = self.namespace();
        let (module, name) = namespace.name_at(slot);
        let Some(variable) = namespace.resolve(module, name) else {
            return false;
        };
        // A script's own variable may change after the call is compiled.
        if !variable.is_built_in {
            return false;
        }
        if let Some(definition) = variable.definition {
            return definition.is_reader;
        }
        match &*variable.value.lock() {
            Value::Native(native) => native.has_implicit_operands,
            Value::NativeClosure(native) => native.has_implicit_operands,
            _ => false,
        }
    }

    pub fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut states = self.states.lock();
        if let Some(state) = states
            .iter()
            .find_map(|state| state.clone().downcast().ok())
        {
            return state;
        }
        let state = Arc::new(T::default());
        states.push(state.clone());
        state
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure.
        let _ = self.open_ports.flush_all();
    }
}

/// A way into an interpreter from any thread. See [`Vm::remote`].
#[derive(Clone)]
pub struct Remote {
    pub(super) runtime: Arc<Runtime>,
    pub(super) module: ModuleId,
    pub(super) parameters: Vec<ParameterBinding>,
}

impl Remote {
    /// Makes a machine for the calling thread. Keep it if there are many calls to make.
    pub fn attach(&self, context: Context) -> Vm {
        let mut vm = Vm::new(self.runtime.clone(), context);
        self.configure(&mut vm);
        vm
    }

    /// Writes out what all of the interpreter's ports have buffered.
    pub fn flush(&self) -> Result<()> {
        self.runtime.open_ports.flush_all()
    }

    /// Whether the machine belongs to the same interpreter.
    pub(crate) fn shares_runtime(&self, vm: &Vm) -> bool {
        Arc::ptr_eq(&self.runtime, &vm.runtime)
    }

    /// Gives a machine of the same interpreter this handle's module and parameters.
    pub(crate) fn configure(&self, vm: &mut Vm) {
        vm.module = self.module;
        vm.parameters.clone_from(&self.parameters);
    }

    /// Calls the procedure that has the top-level name `name`.
    pub fn call(&self, context: Context, name: &str, arguments: &[Value]) -> Result<Value> {
        self.attach(context).call_named(name, arguments)
    }
}
