//! From data to bytecode: macros are expanded to a tree, and each thread turns a procedure's tree
//! into register code when it first calls it.

mod binding;
mod code;
mod expander;
mod forms;
mod generator;
mod inline;
mod matching;
mod rules;
mod tree;

pub(crate) use code::{Code, Op, Operation, Test, orderings};
pub(crate) use expander::{Expander, Macro};
pub(crate) use forms::SPECIAL_FORMS;
pub(crate) use generator::generate;
pub(crate) use tree::Lambda;

/// Runs one level of a recursion whose depth the expander bounds.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 10, 2 << 20, work)
}
