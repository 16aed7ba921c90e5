//! Execution: what each executable atom does.

mod context;
mod plugins;

pub use context::Context;
pub use plugins::{register_executor, register_value};

pub(crate) fn same_formula(_: &crate::Value, _: &crate::Value) -> Option<bool> {
    None
}
