//! Numeric, Boolean and selection links. They build a formula graph, except that Numbers and
//! vectors of a few doubles are computed on the spot.

mod arithmetic;
mod axes;
mod bits;
mod few;
mod functions;
mod generators;
mod operand;
mod placing;
mod queries;
mod ready;
mod selection;
mod symbolic;

pub(super) use operand::Numeric;
pub(super) use ready::{FEW, Ready};

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    arithmetic::RULES,
    axes::RULES,
    bits::RULES,
    functions::RULES,
    generators::RULES,
    placing::RULES,
    selection::RULES,
];
