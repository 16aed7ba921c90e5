//! Links that move values: onto and off atoms, between collections, and out of text.

mod collections;
mod columns;
mod construct;
mod describe;
mod json;
mod literal;
mod read;
mod split;
mod truth;
mod write;

pub(super) use collections::{as_atoms, link_of, link_value_members, members_of};
pub(super) use construct::make_value;
pub(super) use describe::{count_members, named_type};
pub(super) use literal::{holds_a_shim, is_constant_value, link_around_values};
pub(super) use read::{evaluate_to_atom, into_atom, peek_stored_floats, visible_copy};
pub(super) use write::increment;

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    collections::RULES,
    columns::RULES,
    construct::RULES,
    describe::RULES,
    literal::RULES,
    read::RULES,
    split::RULES,
    truth::RULES,
    write::RULES,
];
