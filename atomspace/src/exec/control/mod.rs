//! Links that decide what runs: conditions, calls, sequences and threads.

mod calls;
mod choice;
mod conditions;
mod grounded;
mod sequences;
mod substitute;
mod threads;

pub(crate) use grounded::Procedures;

use super::evaluate::Rules;

pub(super) const RULES: &[Rules] =
    &[calls::RULES, choice::RULES, conditions::RULES, sequences::RULES, threads::RULES];
