//! `atomese._native`: the Rust API as flat functions, on which the packages `atomese` and `opencog`
//! are written in Python. `python/atomese/_native.pyi` has their types.
//!
//! Whatever may block or take long goes through `connection::Connection::run` or
//! `process::detached`. Those release the interpreter's lock, and turn a panic into an exception.

mod arrays;
mod atoms;
mod callbacks;
mod command;
mod connection;
mod errors;
mod files;
mod kernels;
mod matrices;
mod process;
mod progress;
mod scheme;
mod spaces;
mod tables;
mod transactions;
mod values;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: atomese::cli::Allocator = atomese::cli::Allocator;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    atomese::opencl_values::register();
    for add_to in [
        arrays::add_to,
        atoms::add_to,
        callbacks::add_to,
        command::add_to,
        files::add_to,
        kernels::add_to,
        matrices::add_to,
        process::add_to,
        scheme::add_to,
        spaces::add_to,
        tables::add_to,
        transactions::add_to,
        values::add_to,
    ] {
        add_to(module)?;
    }
    Ok(())
}

/// Defines `add_to`, which puts a file's classes and functions into the module.
macro_rules! exports {
    (classes: $($class:ty),*; functions: $($function:ident),* $(,)?) => {
        pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_class::<$class>()?;)*
            $(module.add_function(wrap_pyfunction!($function, module)?)?;)*
            Ok(())
        }
    };
}
use exports;
