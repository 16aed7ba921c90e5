//! The register machine that runs bytecode.
//!
//! Each thread has a [`Vm`], and the threads of one interpreter share a `Runtime`. `run` is the
//! loop, `call` and `callback` enter procedures, `globals` and `namespace` resolve names, and
//! `unwind` delivers errors to handlers.

mod args;
mod backtrace;
mod call;
mod callback;
mod error;
mod evaluate;
mod globals;
mod library;
mod machine;
mod namespace;
mod operations;
mod render;
mod report;
mod run;
mod runtime;
mod suggest;
mod unsupported;
mod unwind;

pub use args::Args;
pub(crate) use callback::Callback;
pub(crate) use error::Cause;
pub use error::{Error, Result};
pub use library::{LazyNames, Library};
pub(crate) use machine::ParameterBinding;
pub use machine::Vm;
pub(crate) use namespace::{Import, ModuleId, Renaming, Slot, Variable};
pub use runtime::Remote;
pub(crate) use runtime::{Runtime, Stream};
pub(crate) use unwind::Handler;
