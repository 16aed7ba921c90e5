//! The Scheme module `(opencog opencl)`: direct calls, jobs, typed vectors and counters.

mod devices;
mod jobs;
mod vectors;

use sexpr::{Error, Library, Value};

/// The procedures of `(opencog opencl)`.
pub const LIBRARY: Library =
    Library::new("opencog opencl").natives(&[devices::NATIVES, jobs::NATIVES, vectors::NATIVES]);

/// A device's error as scripts catch it.
fn thrown(error: opencl_values::Error) -> Error {
    atomspace::Error::from(error).into()
}

/// The device vector or job that `value` is, if it is a `T`.
fn held<T: atomspace::ForeignValue>(value: &Value) -> Option<&T> {
    match value {
        Value::Atomese(value) => value.downcast_ref(),
        _ => None,
    }
}

fn wrapped(value: impl Into<atomspace::Value>) -> Value {
    value.into().into()
}
