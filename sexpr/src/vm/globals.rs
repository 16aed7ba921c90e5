//! Reads and writes of global variables.
//!
//! Compiled code names a global by its [`Slot`]. Each thread caches the value of every slot that it
//! uses, with the variable's version. A read then takes one atomic load and no lock.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::namespace::{LazyDefinition, Variable};
use super::suggest::suggest;
use super::{ModuleId, Slot};
use crate::compiler::{Expander, Macro};
use crate::data::{NativeClosure, copy_with};
use crate::text::reader::{Reader, Spans};
use crate::{Error, Result, Symbol, Value, Vm};

/// A native closure behind a second reference count, which only one thread writes.
#[allow(
    clippy::redundant_allocation,
    reason = "threads would contend for the inner count"
)]
type LocalNative = Rc<Arc<NativeClosure>>;

/// A thread's copy of a global. It is valid while `version` equals the variable's.
pub(super) struct CachedGlobal {
    variable: Arc<Variable>,
    version: u64,
    pub value: Value,
    /// The value again, if it is a native closure.
    pub native: Option<LocalNative>,
}

impl CachedGlobal {
    fn local_native(value: &Value) -> Option<LocalNative> {
        if let Value::NativeClosure(native) = value {
            Some(Rc::new(native.clone()))
        } else {
            None
        }
    }
}

impl Vm {
    /// The cached value of a slot, if it is still valid.
    #[inline(always)]
    pub(super) fn cached(&self, slot: Slot) -> Option<&CachedGlobal> {
        let cached = self.globals.get(slot.index())?.as_ref()?;
        let is_valid = cached.variable.version.load(Ordering::Acquire) == cached.version;
        is_valid.then_some(cached)
    }

    /// Fills the cache for a slot, and returns the value.
    #[cold]
    pub(super) fn refresh(&mut self, slot: Slot) -> Result<Value> {
        let (module, name) = self.runtime.namespace().name_at(slot);
        let variable = self
            .variable(module, name)?
            .ok_or_else(|| self.unbound(module, name))?;
        let version = variable.version.load(Ordering::Acquire);
        let value = variable.value.lock().clone();
        if matches!(value, Value::Unbound) {
            return Err(self.unbound(module, name));
        }
        if value.downcast::<Macro>().is_some() {
            let message =
                format!("`{name}` is syntax, and was not yet defined when this use of it was read");
            return Err(Error::new("wrong-type-arg", message)
                .with_help("define a macro before the code that uses it"));
        }

        if self.globals.len() <= slot.index() {
            self.globals.resize_with(slot.index() + 1, || None);
        }
        self.globals[slot.index()] = Some(CachedGlobal {
            variable,
            version,
            native: CachedGlobal::local_native(&value),
            value: value.clone(),
        });
        Ok(value)
    }

    pub(super) fn set_global(&mut self, slot: Slot, value: &Value) -> Result<()> {
        if self.cached(slot).is_none() {
            self.refresh(slot)?;
        }
        let Some(cached) = &mut self.globals[slot.index()] else {
            return Ok(());
        };
        if cached.variable.is_built_in && cached.value.is_procedure() {
            // The script shadows the procedure, and the libraries keep the original.
            self.define_global(slot, value.clone());
            return Ok(());
        }
        let (_, version) = cached.variable.replace(value.copy());
        cached.version = version;
        cached.native = CachedGlobal::local_native(value);
        copy_with!(value, |make| cached.value.assign_with(make));
        Ok(())
    }

    pub(super) fn define_global(&mut self, slot: Slot, value: Value) {
        let (module, name) = self.runtime.namespace().name_at(slot);
        self.runtime.define(module, name, value);
        if let Some(cached) = self.globals.get_mut(slot.index()) {
            *cached = None;
        }
    }

    /// The variable that `name` means. If a library defines it lazily, that definition is run.
    pub(crate) fn variable(
        &mut self,
        module: ModuleId,
        name: Symbol,
    ) -> Result<Option<Arc<Variable>>> {
        let Some(variable) = self.runtime.namespace().resolve(module, name) else {
            return Ok(None);
        };
        if let Some(definition) = variable.definition
            && variable.is_unbound()
        {
            let runtime = self.runtime.clone();
            let _defining = runtime.defining.lock();
            // Another thread may have run the definition while this one waited.
            if variable.is_unbound() {
                self.run_definition(definition)?;
            }
        }
        Ok(Some(variable))
    }

    fn run_definition(&mut self, definition: LazyDefinition) -> Result<Value> {
        let form = Reader::new(definition.text)
            .read()
            .map_err(|error| Error::new("read-error", error.fault.to_string()))?
            .unwrap_or_default();
        self.in_module(definition.module, |vm| {
            Expander::new(vm, None, Spans::default(), Default::default()).run(&form)
        })
    }

    /// Runs `work` with `module` as the current module.
    pub(crate) fn in_module<T>(&mut self, module: ModuleId, work: impl FnOnce(&mut Vm) -> T) -> T {
        let outer = std::mem::replace(&mut self.module, module);
        let result = work(self);
        self.module = outer;
        result
    }

    /// The macro that `name` means, if it means one.
    pub(crate) fn find_macro(&mut self, module: ModuleId, name: Symbol) -> Result<Option<Value>> {
        let Some(variable) = self.runtime.namespace().resolve(module, name) else {
            return Ok(None);
        };
        // A plain `(define` cannot make a macro, so it need not be run yet.
        if let Some(definition) = variable.definition
            && definition.text.starts_with("(define-")
        {
            self.variable(module, name)?;
        }
        let value = variable.value.lock();
        Ok(value.downcast::<Macro>().map(|_| value.clone()))
    }

    pub(crate) fn lookup_in(&mut self, module: ModuleId, name: Symbol) -> Result<Value> {
        let variable = self.variable(module, name)?;
        match variable.map(|variable| variable.value.lock().clone()) {
            None | Some(Value::Unbound) => Err(self.unbound(module, name)),
            Some(value) => Ok(value),
        }
    }

    /// The value of a top-level name in the current module, or an `unbound-variable` error.
    pub fn lookup(&mut self, name: &str) -> Result<Value> {
        self.lookup_in(self.module, Symbol::new(name))
    }

    #[cold]
    fn unbound(&self, module: ModuleId, name: Symbol) -> Error {
        let error = Error::formatted("unbound-variable", "Unbound variable: ~S", &[name.into()]);
        if let Some(provider) = self.runtime.namespace().provider(name) {
            return error.with_help(format!("add (use-modules ({provider}))"));
        }
        if let Some(unsupported) = self.unsupported(module, name) {
            return unsupported;
        }
        let mut namespace = self.runtime.namespace();
        match suggest(name.name(), namespace.visible_names(module)) {
            Some(help) => error.with_help(help),
            None => error,
        }
    }
}
