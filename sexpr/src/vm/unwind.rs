//! Handlers. They see an error where it is raised, before anything unwinds.

use crate::{Error, Result, Value, Vm};

#[derive(Clone)]
pub(crate) enum Handler {
    /// Unwinds to a `catch` for this key, or for all if it is `#t`.
    Catch(Value),
    /// Called with the key and arguments; the error then goes on outwards.
    Observe(Value, Value),
    /// Called with the raised object, and must not return unless that is continuable.
    Call(Value),
}

fn takes(wanted: &Value, key: &Value) -> bool {
    matches!(wanted, Value::Bool(true)) || wanted.is_eqv(key)
}

impl Vm {
    /// Calls `thunk` under a handler. The inner error is one that this `catch` takes.
    pub(crate) fn with_handler(
        &mut self,
        handler: Handler,
        thunk: &Value,
    ) -> Result<Result<Value>> {
        self.under_handler(handler, |vm| vm.call_for_values(thunk, &[]))
    }

    /// As [`Vm::with_handler`], for native work.
    pub(crate) fn under_handler(
        &mut self,
        handler: Handler,
        work: impl FnOnce(&mut Vm) -> Result<Value>,
    ) -> Result<Result<Value>> {
        let at = self.handlers.len();
        self.handlers.push(handler);
        let result = work(self).map_err(|error| self.dispatch(error));
        self.handlers.truncate(at);
        match result {
            Err(error) if error.0.catcher != Some(at) => Err(error),
            result => Ok(result),
        }
    }

    /// Runs `work` under only the handlers that lie outside the one at `at`.
    pub(crate) fn outside_handler<T>(&mut self, at: usize, work: impl FnOnce(&mut Vm) -> T) -> T {
        let inner = self.handlers.split_off(at);
        let result = work(self);
        self.handlers.extend(inner);
        result
    }

    /// Shows a new error to the handlers, from the innermost up to the `catch` that takes it.
    /// Each runs under only those outside it, and may raise another error in its place.
    pub(super) fn dispatch(&mut self, mut error: Error) -> Error {
        let mut passed = Vec::new();
        while error.0.catcher.is_none() && !self.handlers.is_empty() {
            if self.session.is_interrupted() {
                error = Error::interrupted().at(error.0.location);
            }
            let Some(payload) = error.payload() else {
                break;
            };
            let (Some(handler), (key, arguments)) = (self.handlers.pop(), payload.thrown()) else {
                break;
            };
            match &handler {
                Handler::Catch(wanted) if takes(wanted, &key) => {
                    error.0.catcher = Some(self.handlers.len())
                }
                Handler::Observe(wanted, observer) if takes(wanted, &key) => {
                    let arguments: Vec<_> = [key].into_iter().chain(arguments.iter()).collect();
                    error = self.call(observer, &arguments).err().unwrap_or(error);
                }
                Handler::Call(handler) => {
                    let returned = || {
                        Error::new(
                            "non-continuable",
                            format!(
                                "a handler returned from an error that cannot continue: {}",
                                payload.brief()
                            ),
                        )
                    };
                    error = self
                        .call(handler, std::slice::from_ref(&payload))
                        .err()
                        .unwrap_or_else(returned)
                        .at(error.0.location);
                }
                _ => {}
            }
            passed.push(handler);
        }
        if !passed.is_empty() {
            error.0.catcher.get_or_insert(usize::MAX);
        }
        self.handlers.extend(passed.into_iter().rev());
        error
    }
}
