//! Execution: what each executable atom does.
//!
//! [`evaluate`] walks an expression, and looks up the rule for each link's type. Every family of
//! types is one module, whose files each have a table of rules:
//!
//! | Module | Links |
//! |---|---|
//! | [`control`] | Conditions, calls, sequences and threads |
//! | [`flow`] | Reading and writing values, collections, and text |
//! | [`numeric`] | Arithmetic, which extends a tensor graph |
//! | [`matrix`] | Gathers, products and graph algorithms |
//! | [`learn`] | Gradients, the layers of models, and training |
//! | [`rewrite`] | Queries, `Filter`, `Put` and `Rule` |
//!
//! To add a link, write a function in its family and add a row to that file's `RULES`. A rule takes
//! the [`Context`], which holds one thread's state, and returns a [`Term`](term::Term).

mod context;
mod control;
mod evaluate;
mod explain;
mod flow;
mod formula;
mod learn;
mod matrix;
mod memo;
mod numeric;
mod plugins;
mod rewrite;
mod streams;
mod term;

pub use context::Context;
pub use formula::Formula;
pub use learn::Training;
pub use plugins::{register_executor, register_value};
pub use rewrite::saturate;
