//! Links that move values: onto and off atoms, between collections, and out of text.

mod collections;
mod columns;
mod describe;
mod json;
mod literal;
mod read;
mod signature;
mod split;
mod truth;
mod write;

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    collections::RULES,
    columns::RULES,
    describe::RULES,
    literal::RULES,
    read::RULES,
    signature::RULES,
    split::RULES,
    truth::RULES,
    write::RULES,
];
