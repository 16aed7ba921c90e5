//! Compiles the body of a query into a [`Pattern`].
//!
//! 1. [`definitions`] replaces each `DefinedPredicate` by what it stands for.
//! 2. [`goals`] turns the logical connectives into a tree of goals, and sorts the leaves into data
//!    clauses and tests. [`term_compiler`] compiles each data clause, and [`unify`] each
//!    `Identical`.
//! 3. [`normalize`] propagates constants, and restricts the ranges of negated variables.
//!
//! Only the first step reads the space. [`cache`] skips all three for a query that differs from an
//! earlier one only in its constants.

mod cache;
mod clause;
mod definitions;
mod goals;
mod normalize;
mod pattern;
mod survey;
mod term;
mod term_compiler;
mod unify;
mod uses;

pub(crate) use cache::PatternCache;
pub(super) use cache::{Compiled, compile_query};
pub(super) use clause::{Anchor, DataClause, PathStep};
pub(super) use definitions::expand_definitions;
pub(crate) use pattern::Pattern;
pub(super) use pattern::{Always, Goal};
pub(crate) use survey::is_pure;
pub(super) use term::{LinkTerm, Term};
pub(super) use uses::{Uses, Variables};
