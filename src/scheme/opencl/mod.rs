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
fn device_error(error: opencl_values::Error) -> Error {
    atomspace::Error::from(error).into()
}

/// Does work that may wait for a device, so that Ctrl-C ends the wait.
fn interruptibly<T>(vm: &Vm, work: impl FnOnce() -> opencl_values::Result<T>) -> Result<T> {
    opencl_values::watch_for_interrupts(vm.session());
    work().map_err(device_error)
}

/// The device vector or job that `value` is, if it is a `T`.
fn downcast<T: atomspace::ForeignValue>(value: &Value) -> Option<&T> {
    match value {
        Value::Atomese(value) => value.downcast_ref(),
        _ => None,
    }
}

fn to_scheme(value: impl Into<atomspace::Value>) -> Value {
    value.into().into()
}

fn as_size(value: &Value) -> Option<usize> {
    match value {
        Value::Int(size) => usize::try_from(*size).ok(),
        _ => None,
    }
}
