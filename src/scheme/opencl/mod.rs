//! The Scheme module `(opencog opencl)`: direct calls, jobs, typed vectors and counters.

mod devices;
mod jobs;
mod memory;
mod structs;
mod vectors;
mod views;

use sexpr::{Error, Library, Result, Value, Vm};

/// The procedures of `(opencog opencl)`.
pub const LIBRARY: Library = Library::new("opencog opencl").natives(&[
    devices::NATIVES,
    jobs::NATIVES,
    memory::NATIVES,
    structs::NATIVES,
    vectors::NATIVES,
    views::NATIVES,
]);

/// A device's error as scripts catch it.
fn thrown(error: opencl_values::Error) -> Error {
    atomspace::Error::from(error).into()
}

/// Does what may wait for a device, in a way that Ctrl-C ends.
fn awaited<T>(
    vm: &Vm,
    subject: T,
    work: impl FnOnce(T) -> opencl_values::Result<Value>,
) -> Result<Value> {
    opencl_values::watch_for_interrupts(vm.session());
    work(subject).map_err(thrown)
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
