//! The older dialect's links that read and set truth values.

use super::read::{atom_for, seen};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::Rule::{Effect, Pure};
use crate::exec::evaluate::{Rules, evaluate_to_value};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::{TruthValue, Value};

pub const RULES: Rules = &[
    (
        TruthValueOfLink,
        Pure(|context, link| {
            exactly(link).and_then(|[atom]| Ok(truth_value(context, atom)?.into()))
        }),
    ),
    (
        StrengthOfLink,
        Pure(|context, link| truth_parts(context, link, TruthValue::mean)),
    ),
    (
        ConfidenceOfLink,
        Pure(|context, link| truth_parts(context, link, TruthValue::confidence)),
    ),
    (
        CountOfLink,
        Pure(|context, link| truth_parts(context, link, TruthValue::count)),
    ),
    (SetTVLink, Effect(set_truth_value)),
];

/// An Evaluation or a Member carries its truth value, and is not evaluated.
fn truth_value(context: &mut Context, atom: &Atom) -> Result<TruthValue> {
    context.memo.note_read();
    let atom = if atom.is_a(FunctionLink) {
        atom_for(context, atom)?.into_owned()
    } else {
        atom.clone()
    };
    Ok(seen(context, &atom).truth_value())
}

fn truth_parts(context: &mut Context, link: &Atom, part: fn(TruthValue) -> f64) -> Result<Term> {
    let parts = link
        .members()
        .iter()
        .map(|atom| truth_value(context, atom).map(part));
    Ok(parts.collect::<Result<Vec<_>>>()?.into())
}

fn set_truth_value(context: &mut Context, link: &Atom) -> Result<Term> {
    let [atom, source] = exactly(link)?;
    let given = evaluate_to_value(context, source)?;
    let numbers = context.contents(&given)?.to_floats().ok().map(Value::from);
    let truth = numbers.as_ref().and_then(TruthValue::read);
    let truth = truth.ok_or_else(|| wrong_operand(link, "a mean and a confidence", &given))?;
    context.space().set_value(atom, TruthValue::key(), truth)?;
    Ok(truth.into())
}
