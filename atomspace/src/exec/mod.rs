//! Execution: what each executable atom does.
//!
//! Each family of types is one module with one table of rules, which [`evaluate`] looks up.

mod context;
mod control;
mod evaluate;
mod flow;
mod formula;
mod matrix;
mod memo;
mod numeric;
mod plugins;

mod rewrite;
mod streams;
mod term;

pub use context::Context;
pub use formula::Formula;
pub use plugins::{register_executor, register_value};
