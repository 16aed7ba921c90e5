//! The links that search and rewrite: Meet and Query, Filter, Put, the joins, and Rule and its parts.

mod answers;
mod filter;
mod instantiate;
mod joins;
mod put;
mod rule;
mod searches;
mod terms;

pub(super) use searches::terms_of_bind;

pub(super) use answers::Answers;
pub(super) use instantiate::unquoted;
pub(super) use terms::Terms;

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    filter::RULES,
    joins::RULES,
    put::RULES,
    rule::RULES,
    searches::RULES,
];
