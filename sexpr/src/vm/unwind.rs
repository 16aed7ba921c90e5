//! Exception handlers.
//!
//! Handlers see an error where it is raised, before anything unwinds. The `catch` that takes it is
//! noted in the error, which then travels up the native stack to that `catch`.

use crate::{Error, Result, Value, Vm};

#[derive(Clone)]
pub(crate) enum Handler {
    /// Unwinds to a `catch` for this key, or for all if it is `#t`.
    Catch(Value),
    /// Calls `observer` with the key and arguments. The error then goes on outwards.
    Observe { key: Value, observer: Value },
    /// Called with the raised object, and must not return unless that is continuable.
    Call(Value),
}

/// Whether a handler for `wanted` applies to an error with this key.
fn takes(wanted: &Value, key: &Value) -> bool {
    matches!(wanted, Value::Bool(true)) || wanted.is_eqv(key)
}

impl Vm {
    /// Calls `thunk` under a handler. An error that this handler catches is the inner `Err`, and
    /// one that passes it is the outer.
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
        let index = self.handlers.len();
        self.handlers.push(handler);
        let result = work(self).map_err(|error| self.dispatch(error));
        self.handlers.truncate(index);
        match result {
            Err(error) if error.details.catcher != Some(index) => Err(error),
            result => Ok(result),
        }
    }

    /// Runs `work` under only the handlers that lie outside the one at `index`.
    pub(crate) fn outside_handler<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Vm) -> T,
    ) -> T {
        let inner = self.handlers.split_off(index);
        let result = work(self);
        self.handlers.extend(inner);
        result
    }

    /// Shows a new error to the handlers, from the innermost up to the `catch` that takes it.
    /// Each runs under only those outside it, and may raise another error in its place.
    pub(super) fn dispatch(&mut self, mut error: Error) -> Error {
        let mut passed = Vec::new();
        while error.details.catcher.is_none() && !self.handlers.is_empty() {
            if self.session.is_interrupted() {
                error = Error::interrupted().at(error.details.location);
            }
            let Some(payload) = error.payload() else {
                break;
            };
            let Some(handler) = self.handlers.pop() else {
                break;
            };
            let (key, arguments) = payload.key_and_arguments();

            match &handler {
                Handler::Catch(wanted) if takes(wanted, &key) => {
                    error.details.catcher = Some(self.handlers.len())
                }
                Handler::Observe {
                    key: wanted,
                    observer,
                } if takes(wanted, &key) => {
                    let arguments: Vec<_> = [key].into_iter().chain(arguments.iter()).collect();
                    if let Err(replacement) = self.call(observer, &arguments) {
                        error = replacement;
                    }
                }
                Handler::Call(handler) => {
                    let replacement = match self.call(handler, std::slice::from_ref(&payload)) {
                        Ok(_) => non_continuable(&payload),
                        Err(raised) => raised,
                    };
                    error = replacement.at(error.details.location);
                }
                _ => {}
            }
            passed.push(handler);
        }

        if !passed.is_empty() {
            error.details.catcher.get_or_insert(usize::MAX);
        }
        self.handlers.extend(passed.into_iter().rev());
        error
    }
}

fn non_continuable(payload: &Value) -> Error {
    let message = format!(
        "a handler returned from an error that cannot continue: {}",
        payload.brief()
    );
    Error::new("non-continuable", message)
}
