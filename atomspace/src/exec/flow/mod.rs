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

pub(super) use collections::{link_of, link_value_members, members_of};
pub(super) use describe::named_type;
pub(super) use literal::link_around_values;
pub(super) use read::{atom_for, atom_in, seen};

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
