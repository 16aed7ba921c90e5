//! Grounded procedures in Scheme, as in `(GroundedSchema "scm: area")`.
//!
//! A call runs on a second machine of the calling thread, which borrows the caller's context.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use atomspace::{AtomSpace, Context, Session};

use super::arguments::released;
use crate::{Remote, Result, Value, Vm};

/// Machines that one thread keeps between calls, with their compiled code.
const MOST_SPARE: usize = 8;

thread_local! {
    /// The module and parameters of the script that is executing an atom on this thread.
    static CALLER: Cell<Option<Remote>> = const { Cell::new(None) };
    static SPARE: RefCell<Vec<Vm>> = const { RefCell::new(Vec::new()) };
}

/// Lets a session call an interpreter's procedures, for as long as this lives.
pub(crate) struct Callbacks(Arc<Remote>);

impl Callbacks {
    pub fn install(vm: &Vm) -> Callbacks {
        let top_level = Arc::new(vm.remote());
        let alive = Arc::downgrade(&top_level);
        vm.session()
            .ground_language("scm", move |context, name, arguments| {
                let top_level = alive.upgrade().ok_or_else(|| {
                    atomspace::Error::foreign(format!("the interpreter that had `{name}` is gone"))
                })?;
                call(&top_level, context, name, arguments).map_err(atomspace::Error::foreign)
            });
        Callbacks(top_level)
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        let _thread_is_ending =
            SPARE.try_with(|spare| spare.borrow_mut().retain(|vm| !self.0.leads_to(vm)));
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
    /// Does work that may call back. The callbacks see this machine's module and parameters.
    #[inline]
    pub fn with_callbacks<T>(&mut self, work: impl FnOnce(&mut Context) -> T) -> T {
        let outer = CALLER.replace(Some(self.remote()));
        let result = work(self.context());
        CALLER.set(outer);
        result
    }
}

fn call(
    top_level: &Remote,
    context: &mut Context,
    name: &str,
    arguments: &[atomspace::Value],
) -> Result<atomspace::Value> {
    let arguments: Vec<Value> = arguments
        .iter()
        .cloned()
        .map(released)
        .collect::<Result<_>>()?;
    let spare = SPARE.with_borrow_mut(|spare| spare.pop_if(|vm| top_level.leads_to(vm)));
    // While it is idle, a machine must not count as a thread of the session.
    let mut vm =
        spare.unwrap_or_else(|| top_level.attach(Context::new(&Session::new(), AtomSpace::new())));
    let caller = CALLER.take();
    caller
        .as_ref()
        .filter(|caller| caller.leads_to(&vm))
        .unwrap_or(top_level)
        .pass_on(&mut vm);
    CALLER.set(caller);
    std::mem::swap(vm.context(), context);
    let result = vm.call_named(name, &arguments);
    std::mem::swap(vm.context(), context);
    SPARE.with_borrow_mut(|spare| spare.extend((spare.len() < MOST_SPARE).then_some(vm)));
    Ok(match result? {
        Value::Bool(holds) => [holds].into(),
        other => other.to_atomese().unwrap_or(atomspace::Value::Void),
    })
}
