//! The older dialect's links that read and set truth values.

use super::read::{evaluate_to_atom, visible_copy};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::Rule::{Effect, Pure};
use crate::exec::evaluate::{Rules, evaluate_to_value};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::TruthValue;

pub(super) const RULES: Rules = &[
    (TruthValueOfLink, Pure(truth_value_of)),
    (StrengthOfLink, Pure(strength_of)),
    (ConfidenceOfLink, Pure(confidence_of)),
    (CountOfLink, Pure(count_of)),
    (SetTVLink, Effect(set_truth_value)),
];

fn truth_value_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    Ok(read_truth_value(context, member)?.into())
}

fn strength_of(context: &mut Context, link: &Atom) -> Result<Term> {
    field_of_each(context, link, TruthValue::mean)
}

fn confidence_of(context: &mut Context, link: &Atom) -> Result<Term> {
    field_of_each(context, link, TruthValue::confidence)
}

fn count_of(context: &mut Context, link: &Atom) -> Result<Term> {
    field_of_each(context, link, TruthValue::count)
}

/// A FloatValue with one field of each member's truth value.
fn field_of_each(context: &mut Context, link: &Atom, field: fn(TruthValue) -> f64) -> Result<Term> {
    let mut numbers = Vec::with_capacity(link.members().len());
    for member in link.members() {
        numbers.push(field(read_truth_value(context, member)?));
    }
    Ok(numbers.into())
}

/// Only a function is executed first. An `Evaluation` or a `Member` has a truth value of its own.
fn read_truth_value(context: &mut Context, member: &Atom) -> Result<TruthValue> {
    context.memo.note_read();
    let atom = if member.is_a(FunctionLink) {
        evaluate_to_atom(context, member)?.into_owned()
    } else {
        member.clone()
    };
    Ok(visible_copy(context, &atom).truth_value())
}

fn set_truth_value(context: &mut Context, link: &Atom) -> Result<Term> {
    let [atom, source] = exactly(link)?;
    let given = evaluate_to_value(context, source)?;
    if let Ok(numbers) = context.contents(&given)?.to_floats()
        && let Some(truth) = TruthValue::read(&numbers.into())
    {
        context.space().set_value(atom, TruthValue::key(), truth)?;
        return Ok(truth.into());
    }
    Err(wrong_operand(link, "a mean and a confidence", &given))
}
