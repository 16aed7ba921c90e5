//! Links that change the space: they store a value, add to one, or extract an atom.
//!
//! `SetValue` and `IncrementValue` give the new value. Their twins whose names end in `On` give the
//! atom that has it.

use tensor::{Binary, LengthRule, Literal, Tensor};

use super::construct::make_value;
use super::read::evaluate_to_atom;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules, evaluate_to_value};
use crate::exec::numeric::{as_operand, numeric};
use crate::exec::term::{Term, exactly, wrong_arity};
use crate::limits::MAX_COUNTER_LEN;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (SetValueLink, Effect(set_value)),
    (SetValueOnLink, Effect(set_value_on)),
    (IncrementValueLink, Effect(increment_value)),
    (IncrementValueOnLink, Effect(increment_value_on)),
    (DeleteLink, Effect(delete)),
    (DeleteRecursiveLink, Effect(delete)),
];

/// A value that was stored, and the copy of the atom that now has it.
struct Written {
    owner: Atom,
    value: Value,
}

fn set_value(context: &mut Context, link: &Atom) -> Result<Term> {
    Ok(write(context, link)?.value.into())
}

fn set_value_on(context: &mut Context, link: &Atom) -> Result<Term> {
    Ok(write(context, link)?.owner.into())
}

fn write(context: &mut Context, link: &Atom) -> Result<Written> {
    let [owner, key, source @ ..] = link.members() else {
        return Err(wrong_arity(link, "an atom and a key"));
    };
    let owner = evaluate_to_atom(context, owner)?;
    let key = evaluate_to_atom(context, key)?;
    let value = match source {
        [] => Value::Void,
        [expression] => evaluate_to_value(context, expression)?,
        [function, arguments] => stream_of_calls(context, function, arguments)?,
        _ => return Err(wrong_arity(link, "at most four members")),
    };

    let value = context.store(value)?;
    let owner = context.set_value(&owner, &key, value.clone())?;
    Ok(Written { owner, value })
}

/// A stream that calls a function each time it is read.
fn stream_of_calls(context: &mut Context, function: &Atom, arguments: &Atom) -> Result<Value> {
    let call = Atom::link(ExecutionOutputLink, &[function, arguments])?;
    let call = context.space().add(&call)?;
    let ty = if arguments.is_link() && arguments.is_a(NumericOutputSig) {
        FormulaStream
    } else {
        FutureStream
    };
    make_value(context, ty, &[call.into()])
}

fn increment_value(context: &mut Context, link: &Atom) -> Result<Term> {
    Ok(add_amounts(context, link)?.value.into())
}

fn increment_value_on(context: &mut Context, link: &Atom) -> Result<Term> {
    Ok(add_amounts(context, link)?.owner.into())
}

fn add_amounts(context: &mut Context, link: &Atom) -> Result<Written> {
    let [owner, key, amounts] = exactly(link)?;
    let owner = evaluate_to_atom(context, owner)?;
    let key = evaluate_to_atom(context, key)?;
    let amounts = numeric(context, link, amounts)?;

    // The store adds to plain doubles in place. It refuses any other vector.
    if let Some(literal) = amounts.as_literal() {
        match context.space().increment_totals(&owner, &key, literal) {
            Ok((owner, totals)) => {
                let value = totals.into();
                return Ok(Written { owner, value });
            }
            Err(Error::WrongOperand { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    add_by_formula(context, &owner, &key, &amounts)
}

/// See [`Context::increment`].
#[inline]
pub(in crate::exec) fn increment(
    context: &mut Context,
    owner: &Atom,
    key: &Atom,
    start: usize,
    amounts: &[f64],
) -> Result<Atom> {
    match context.space().increment(owner, key, start, amounts) {
        Err(Error::WrongOperand { .. }) if start <= MAX_COUNTER_LEN => {
            let padded = Literal::from_fn(start + amounts.len(), true, |position| {
                if position < start {
                    0.0
                } else {
                    amounts[position - start]
                }
            });
            Ok(add_by_formula(context, owner, key, &padded.into())?.owner)
        }
        outcome => outcome,
    }
}

/// Replaces the stored vector by a sum, in one atomic step. The sum runs where the vector is.
fn add_by_formula(
    context: &mut Context,
    owner: &Atom,
    key: &Atom,
    amounts: &Tensor,
) -> Result<Written> {
    let space = context.space().clone();
    let (owner, value) = space.update(owner, key, |stored| {
        let sum = match stored {
            Some(stored) => {
                let totals = as_totals(context, stored)?;
                totals.binary(Binary::Add, amounts.clone(), LengthRule::Pad(0.0))?
            }
            None => amounts.clone().into_graph().into_floats(),
        };
        Term::Numeric(sum).into_value(context)
    })?;
    Ok(Written { owner, value })
}

/// A stored value as the numbers that an increment adds to.
fn as_totals(context: &mut Context, stored: &Value) -> Result<Tensor> {
    if stored.value_type().is_any(&[FloatValue, Float32Value])
        && !stored.is_a(StreamingSig)
        && let Term::Numeric(totals) = as_operand(context, stored.clone().into())?
    {
        return Ok(totals);
    }
    Err(Error::wrong_operand(
        "an increment",
        "a FloatValue to add to",
        stored,
    ))
}

/// Extracts the members. It does nothing if it has free variables, or if the space is read-only.
fn delete(context: &mut Context, link: &Atom) -> Result<Term> {
    let space = context.space();
    if link.is_closed() && !space.is_read_only() {
        for member in link.members() {
            if link.is_a(DeleteRecursiveLink) {
                space.extract_recursive(member)?;
            } else {
                space.extract(member)?;
            }
        }
    }
    Ok(Value::Void.into())
}
