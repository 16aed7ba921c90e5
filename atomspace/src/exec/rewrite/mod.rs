//! The links that search and rewrite: `Meet` and `Query`, `Filter`, `Put`, the joins, and `Rule`.
//!
//! The [query engine](crate::query) does the matching. This module reads the links, fills in and
//! executes their rewrites, and puts the results where scripts expect them.

mod answers;
mod container_test;
mod filter;
mod found;
mod joins;
mod put;
mod rule;
mod saturate;
mod searches;
mod template;
mod terms;

pub(super) use answers::Answers;
pub use saturate::saturate;
pub(super) use searches::{terms_of_bind, terms_to_count};
pub(super) use template::unquote;
pub(super) use terms::Terms;

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    filter::RULES,
    joins::RULES,
    put::RULES,
    rule::RULES,
    searches::RULES,
];
