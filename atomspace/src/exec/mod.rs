//! Execution: what each executable atom does.
//!
//! Each family of types is one module with one table of rules, which [`evaluate`] looks up.

mod context;
mod control;
mod evaluate;
mod flow;
pub mod matrix;
mod memo;
mod numeric;
mod operators;
mod plugins;
mod query;
mod rewrite;
mod streams;
mod term;

pub use context::Context;
pub(crate) use control::Procedures;
pub(crate) use matrix::{GatherCache, ListingCache};
pub use operators::Formula;
pub use plugins::{register_executor, register_value};
pub(crate) use query::KeptTables;
pub use query::{Clause, FromAtom, FromRow, Query, QueryBuilder, Rows};
