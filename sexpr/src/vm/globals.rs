//! Reads and writes of globals, through each thread's cache.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::ModuleId;
use super::namespace::Variable;
use crate::compiler::{Expander, Macro};
use crate::data::{NativeClosure, copy_with};
use crate::text::reader::{Reader, Spans};
use crate::{Error, Result, Symbol, Value, Vm};

/// A native closure under a count that only one thread writes.
#[allow(
    clippy::redundant_allocation,
    reason = "threads would contend for the inner count"
)]
type Pinned = Rc<Arc<NativeClosure>>;

/// A thread's copy of a global, which is good while the version stands.
pub(super) struct Cached {
    variable: Arc<Variable>,
    version: u64,
    pub value: Value,
    /// The value again, if it is a native closure.
    pub native: Option<Pinned>,
}

impl Cached {
    fn pin(value: &Value) -> Option<Pinned> {
        if let Value::NativeClosure(native) = value {
            Some(Rc::new(native.clone()))
        } else {
            None
        }
    }
}

impl Vm {
    #[inline(always)]
    pub(super) fn cached(&self, slot: u32) -> Option<&Cached> {
        self.globals
            .get(slot as usize)?
            .as_ref()
            .filter(|it| it.variable.version.load(Ordering::Acquire) == it.version)
    }

    /// Fills the cache for a slot, and returns the value.
    #[cold]
    pub(super) fn refresh(&mut self, slot: u32) -> Result<Value> {
        let (module, name) = self.runtime.namespace().slots[slot as usize];
        let variable = self
            .variable(module, name)?
            .ok_or_else(|| self.unbound(module, name))?;
        let version = variable.version.load(Ordering::Acquire);
        let value = variable.value.lock().clone();
        if value.downcast::<Macro>().is_some() {
            let message =
                format!("`{name}` is syntax, and was not yet defined when this use of it was read");
            return Err(Error::new("wrong-type-arg", message)
                .with_help("define a macro before the code that uses it"));
        }
        if self.globals.len() <= slot as usize {
            self.globals.resize_with(slot as usize + 1, || None);
        }
        self.globals[slot as usize] = Some(Cached {
            variable,
            version,
            native: Cached::pin(&value),
            value: value.clone(),
        });
        Ok(value)
    }

    pub(super) fn set_global(&mut self, slot: u32, value: &Value) -> Result<()> {
        if !matches!(self.globals.get(slot as usize), Some(Some(_))) || self.cached(slot).is_none()
        {
            self.refresh(slot)?;
        }
        let Some(cached) = &mut self.globals[slot as usize] else {
            return Ok(());
        };
        if cached.variable.is_built_in && cached.value.is_procedure() {
            // The libraries keep their own procedure.
            self.define_global(slot, value.clone());
            return Ok(());
        }
        cached.version = cached.variable.replace(value.copy()).1;
        cached.native = Cached::pin(value);
        copy_with!(value, |make| cached.value.put(make));
        Ok(())
    }

    pub(super) fn define_global(&mut self, slot: u32, value: Value) {
        let (module, name) = self.runtime.namespace().slots[slot as usize];
        self.runtime.define(module, name, value);
        self.globals.get_mut(slot as usize).map(Option::take);
    }

    /// The variable that `name` means, with a library's definition of it made.
    fn variable(&mut self, module: ModuleId, name: Symbol) -> Result<Option<Arc<Variable>>> {
        let Some(variable) = self.runtime.namespace().resolve(module, name) else {
            return Ok(None);
        };
        let is_unmade = || matches!(*variable.value.lock(), Value::Unbound);
        if let Some((text, home)) = variable.recipe.filter(|_| is_unmade()) {
            let runtime = self.runtime.clone();
            let _alone = runtime.defining.lock();
            if is_unmade() {
                let form = Reader::new(text)
                    .read()
                    .map_err(|error| Error::new("read-error", error.fault.to_string()))?
                    .unwrap_or_default();
                self.in_module(home, |vm| {
                    Expander::new(vm, None, Spans::default(), Default::default()).run(&form)
                })?;
            }
        }
        Ok(Some(variable))
    }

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
        if variable
            .recipe
            .is_some_and(|it| it.0.starts_with("(define-"))
        {
            self.variable(module, name)?;
        }
        let value = variable.value.lock();
        Ok(value.downcast::<Macro>().map(|_| value.clone()))
    }

    pub(crate) fn lookup_in(&mut self, module: ModuleId, name: Symbol) -> Result<Value> {
        let variable = self
            .variable(module, name)?
            .ok_or_else(|| self.unbound(module, name))?;
        Ok(variable.value.lock().clone())
    }

    /// The value of a top-level name in the current module, or an `unbound-variable` error.
    pub fn lookup(&mut self, name: &str) -> Result<Value> {
        self.lookup_in(self.module, Symbol::new(name))
    }

    #[cold]
    fn unbound(&self, module: ModuleId, name: Symbol) -> Error {
        let error = Error::fault(
            "unbound-variable",
            "Unbound variable: ~S".into(),
            &[name.into()],
            false.into(),
        );
        let mut namespace = self.runtime.namespace();
        if let Some(provider) = namespace.provider(name) {
            return error.with_help(format!("add (use-modules ({provider}))"));
        }
        suggest(name.name(), namespace.visible_names(module))
            .into_iter()
            .fold(error, Error::with_help)
    }
}

/// A line of help, if one of the names is spelt nearly as `name` is.
pub(super) fn suggest(name: &str, names: Vec<String>) -> Option<String> {
    suggest_within((name.len() / 3).min(3), name, names)
}

pub(super) fn suggest_within(tolerance: usize, name: &str, names: Vec<String>) -> Option<String> {
    let wanted = name.to_lowercase();
    let candidates = names
        .into_iter()
        .filter(|it| it != name && it.len().abs_diff(name.len()) <= tolerance);
    let (distance, nearest) = candidates
        .map(|it| (strsim::osa_distance(&it.to_lowercase(), &wanted), it))
        .min()?;
    (distance <= tolerance).then(|| format!("did you mean `{nearest}`?"))
}
