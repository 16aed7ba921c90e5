//! Grounded procedures in Scheme, as in `(GroundedSchema "scm: area")`.
//!
//! The machine that executes the atom is busy, so a callback runs on a second machine of the same
//! thread. That machine borrows the caller's context for the call.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use atomspace::{AtomSpace, Context, Session};

use super::arguments::to_scheme;
use crate::tuning::MAX_SPARE_VMS;
use crate::{Remote, Result, Value, Vm};

// A machine cannot leave its thread, and the store calls back with nothing but a context, so this
// state belongs to the thread.
thread_local! {
/// The module and parameters of the script that is executing an atom on this thread.
static CALLER: Cell<Option<Remote>> = const { Cell::new(None) };
/// Idle machines, which keep their compiled code between callbacks.
static SPARE: RefCell<Vec<Vm>> = const { RefCell::new(Vec::new()) };
}

/// A session outlived the interpreter that answered its `scm:` callbacks.
#[derive(Debug, thiserror::Error)]
#[error("the interpreter that had `{procedure}` is gone")]
struct InterpreterGone {
    procedure: String,
}

/// Lets a session call an interpreter's procedures, for as long as this lives.
pub(crate) struct Callbacks {
    top_level: Arc<Remote>,
}

impl Callbacks {
    pub fn install(vm: &Vm) -> Callbacks {
        let top_level = Arc::new(vm.remote());
        let alive = Arc::downgrade(&top_level);
        vm.session()
            .ground_language("scm", move |context, name, arguments| {
                let Some(top_level) = alive.upgrade() else {
                    let procedure = name.into();
                    return Err(atomspace::Error::foreign(InterpreterGone { procedure }));
                };
                call(&top_level, context, name, arguments).map_err(atomspace::Error::foreign)
            });
        Callbacks { top_level }
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        // While the thread ends, the list may be gone already.
        let _ = SPARE.try_with(|spare| {
            spare
                .borrow_mut()
                .retain(|vm| !self.top_level.shares_runtime(vm))
        });
    }
}

impl Remote {
    /// Lets the `scm:` nodes that another session executes call this interpreter's procedures.
    pub fn answer_for(&self, session: &Session) {
        let top_level = self.clone();
        session.ground_language("scm", move |context, name, arguments| {
            call(&top_level, context, name, arguments).map_err(atomspace::Error::foreign)
        });
    }
}

impl Vm {
    /// Runs `work`, which may call back. The callbacks see this machine's module and parameters.
    #[inline]
    pub fn with_callbacks<T>(&mut self, work: impl FnOnce(&mut Context) -> T) -> T {
        let outer = CALLER.replace(Some(self.remote()));
        let result = work(self.context());
        CALLER.set(outer);
        result
    }
}

/// Calls a top-level procedure. A result that is no boolean and no Atomese value becomes `Void`.
fn call(
    top_level: &Remote,
    context: &mut Context,
    name: &str,
    arguments: &[atomspace::Value],
) -> Result<atomspace::Value> {
    let arguments: Vec<Value> = arguments
        .iter()
        .cloned()
        .map(to_scheme)
        .collect::<Result<_>>()?;

    let spare = SPARE.with_borrow_mut(|spare| spare.pop_if(|vm| top_level.shares_runtime(vm)));
    // While it is idle, a machine must not count as a thread of the session.
    let mut vm =
        spare.unwrap_or_else(|| top_level.attach(Context::new(&Session::new(), AtomSpace::new())));
    let caller = CALLER.take();
    match &caller {
        Some(caller) if caller.shares_runtime(&vm) => caller.configure(&mut vm),
        _ => top_level.configure(&mut vm),
    }
    CALLER.set(caller);

    std::mem::swap(vm.context(), context);
    let result = vm.call_named(name, &arguments);
    std::mem::swap(vm.context(), context);

    SPARE.with_borrow_mut(|spare| {
        if spare.len() < MAX_SPARE_VMS {
            spare.push(vm);
        }
    });
    Ok(match result? {
        Value::Bool(holds) => [holds].into(),
        other => other.to_atomese().unwrap_or(atomspace::Value::Void),
    })
}
