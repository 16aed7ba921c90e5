//! The machine: one [`Vm`] for each thread, over a runtime that they share.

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
mod report;
mod run;
mod runtime;
mod unwind;

pub use args::Args;
pub(crate) use args::MAX_LENGTH;
pub(crate) use callback::Callback;
pub(crate) use error::Cause;
pub use error::{Error, Result};
pub use library::{LazyNames, Library};
pub use machine::Vm;
pub(crate) use namespace::{Import, ModuleId};
pub use runtime::Remote;
pub(crate) use runtime::{Runtime, Stream};
pub(crate) use unwind::Handler;
