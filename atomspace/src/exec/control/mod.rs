//! Links that decide what runs: conditions, calls, sequences and threads.

mod calls;
mod choice;
mod comparison;
mod conditions;
mod grounded;
mod sequences;
mod threads;

pub(super) use calls::{append_arguments, arguments_in, evaluate_conclusion, relates, resolve};
pub(super) use conditions::{holds, truth_of};

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] = &[
    calls::RULES,
    choice::RULES,
    conditions::RULES,
    sequences::RULES,
    threads::RULES,
];
