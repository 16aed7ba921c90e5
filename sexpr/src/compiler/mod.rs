//! Compiles Scheme forms to bytecode, in two stages.
//!
//! 1. `expander` expands macros and resolves names, once for each top-level form. The result is the
//!    syntax tree of `tree`. The special forms are in `forms`, `binding` and `matching`.
//!    `rules` and `syntax_case` are the two kinds of hygienic macro, on `patterns` and `scopes`.
//! 2. `generator` turns a procedure's tree into the register code of `code`. Each thread does that
//!    for itself, on its first call of the procedure.

mod binding;
mod code;
mod expander;
mod forms;
mod generator;
mod matching;
mod patterns;
mod rules;
mod scopes;
mod syntax_case;
mod tree;

pub(crate) use code::{Code, Op, Test, orderings};
pub(crate) use expander::{Expander, Macro};
pub(crate) use forms::{SPECIAL_FORMS, SpecialForm};
pub(crate) use generator::generate;
pub(crate) use scopes::{is_same_identifier, name_of};
pub(crate) use syntax_case::MacroUse;
pub(crate) use tree::Lambda;
