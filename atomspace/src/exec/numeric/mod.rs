//! The numeric, Boolean and selection links. Each adds its operation to a tensor graph.
//!
//! A `NumberNode` becomes a weak literal, and a short `FloatValue` an ordinary one, so the graph
//! folds arithmetic on those at once. What is particular to scripts is here: how unequal lengths
//! are padded, how `LinkValue`s and queries become operands, and what variables simplify to.

mod arithmetic;
mod axes;
mod booleans;
mod constants;
mod functions;
mod generators;
mod on_device;
mod operand;
mod queries;
mod selection;
mod symbolic;

pub(super) use constants::fold_constants;
pub(super) use operand::{
    as_operand, evaluate_as_terms, first_number, numeric, operand, scalar, to_f64s,
};
pub(super) use selection::first_outside;

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    arithmetic::RULES,
    axes::RULES,
    booleans::RULES,
    functions::ELEMENTWISE_RULES,
    functions::RULES,
    generators::RULES,
    on_device::RULES,
    selection::RULES,
];
