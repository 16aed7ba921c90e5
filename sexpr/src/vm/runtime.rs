//! What the threads of one interpreter share.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use atomspace::{Context, Session};
use parking_lot::{Mutex, MutexGuard, ReentrantMutex};

use super::namespace::{ModuleId, Namespace};
use crate::data::{Compound, Kind};
use crate::port::{Port, Ports};
use crate::{Result, Symbol, Value, Vm};

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Input,
    Output,
    Error,
}

pub(crate) struct Runtime {
    pub id: u64,
    pub session: Session,
    /// Moves on when a script shadows a built-in procedure.
    pub epoch: AtomicU64,
    namespace: Mutex<Namespace>,
    /// Held while a library's definition is compiled, so that it is made once.
    pub defining: ReentrantMutex<()>,
    /// The parameter for each [`Stream`].
    pub streams: [Arc<Compound>; 3],
    pub open_ports: Ports,
    pub arguments: Mutex<Vec<String>>,
    states: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Runtime {
    pub fn new(session: Session) -> Runtime {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut namespace = Namespace::default();
        namespace.find_or_make("guile");
        namespace.find_or_make("guile-user");
        let open_ports = Ports::default();
        let streams = Port::standard()
            .map(|port| Compound::new(Kind::Parameter, [open_ports.register(port), false.into()]));
        for (name, stream) in [
            "current-input-port",
            "current-output-port",
            "current-error-port",
        ]
        .iter()
        .zip(&streams)
        {
            namespace.define(
                ModuleId::CORE,
                Symbol::new(name),
                Value::Compound(stream.clone()),
            );
        }
        Runtime {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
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

    pub fn slot(&self, module: ModuleId, name: Symbol) -> u32 {
        self.namespace().slot(module, name)
    }

    pub fn define(&self, module: ModuleId, name: Symbol, value: Value) {
        self.rebind(|namespace| namespace.define(module, name, value));
    }

    /// Before a `set!` of a native procedure, gives the module its own copy to change.
    pub fn prepare_assignment(&self, module: ModuleId, name: Symbol) {
        let variable = self.namespace().resolve(module, name);
        if let Some(variable) = variable.filter(|it| it.is_built_in && it.recipe.is_none()) {
            let value = variable.value.lock().clone();
            self.define(module, name, value);
        }
    }

    pub fn name_at(&self, slot: u32) -> Symbol {
        self.namespace().slots[slot as usize].1
    }

    /// The name of the core's native procedure that a slot holds for good.
    pub fn built_in_at(&self, slot: u32) -> Option<&'static str> {
        let mut namespace = self.namespace();
        let (module, name) = namespace.slots[slot as usize];
        let variable = namespace
            .resolve(module, name)
            .filter(|it| it.is_built_in)?;
        let is_core = namespace
            .resolve(ModuleId::CORE, name)
            .is_some_and(|core| Arc::ptr_eq(&core, &variable));
        if let Value::Native(native) = *variable.value.lock() {
            is_core.then(|| native.name())
        } else {
            None
        }
    }

    pub fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut states = self.states.lock();
        states
            .iter()
            .find_map(|state| state.clone().downcast().ok())
            .unwrap_or_else(|| {
                let state = Arc::new(T::default());
                states.push(state.clone());
                state
            })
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
#[doc(hidden)]
pub struct Remote {
    pub(super) runtime: Arc<Runtime>,
    pub(super) module: ModuleId,
    pub(super) parameters: Vec<(Arc<Compound>, Value)>,
}

impl Remote {
    /// Makes a machine for the calling thread. Keep it if there are many calls to make.
    pub fn attach(&self, context: Context) -> Vm {
        let mut vm = Vm::new(self.runtime.clone(), context);
        self.pass_on(&mut vm);
        vm
    }

    /// Whether the machine belongs to the same interpreter.
    pub(crate) fn leads_to(&self, vm: &Vm) -> bool {
        Arc::ptr_eq(&self.runtime, &vm.runtime)
    }

    /// Gives such a machine this module and these parameters.
    pub(crate) fn pass_on(&self, vm: &mut Vm) {
        vm.module = self.module;
        vm.parameters.clone_from(&self.parameters);
    }

    /// Calls the procedure that has the top-level name `name`.
    pub fn call(&self, context: Context, name: &str, arguments: &[Value]) -> Result<Value> {
        self.attach(context).call_named(name, arguments)
    }
}
