//! Links that change the space: they store a value, add to one, or extract an atom.

use super::read::atom_for;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules, evaluate_to_value};
use crate::exec::numeric::{as_operand, numeric};
use crate::exec::term::{Term, exactly, wrong_arity};
use crate::limits::MAX_COUNTER_LEN;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;
use tensor::{Binary, LengthRule, Literal, Tensor};

pub const RULES: Rules = &[
    (
        SetValueLink,
        Effect(|context, link| Ok(write(context, link)?.1.into())),
    ),
    (
        SetValueOnLink,
        Effect(|context, link| Ok(write(context, link)?.0.into())),
    ),
    (
        IncrementValueLink,
        Effect(|context, link| Ok(add_step(context, link)?.1.into())),
    ),
    (
        IncrementValueOnLink,
        Effect(|context, link| Ok(add_step(context, link)?.0.into())),
    ),
    (DeleteLink, Effect(delete)),
    (DeleteRecursiveLink, Effect(delete)),
];

impl Context {
    /// Like [`AtomSpace::increment`](crate::AtomSpace::increment), but the stored vector may also
    /// be a Float32Value, or be on a device, where it then stays.
    #[inline]
    pub fn increment(
        &mut self,
        atom: &Atom,
        key: &Atom,
        start: usize,
        amounts: &[f64],
    ) -> Result<Atom> {
        match self.space().increment(atom, key, start, amounts) {
            Err(Error::WrongOperand { .. }) if start <= MAX_COUNTER_LEN => {
                let step = Literal::from_fn(start + amounts.len(), true, |at| {
                    at.checked_sub(start).map_or(0.0, |at| amounts[at])
                });
                Ok(add_by_formula(self, atom, key, &step.into())?.0)
            }
            counted => counted,
        }
    }
}

/// Returns the holder, and what was stored.
fn write(context: &mut Context, link: &Atom) -> Result<(Atom, Value)> {
    let [holder, key, source @ ..] = link.members() else {
        return Err(wrong_arity(link, "an atom and a key"));
    };
    let (holder, key) = (atom_for(context, holder)?, atom_for(context, key)?);
    let value = match source {
        [] => Value::Void,
        [expression] => evaluate_to_value(context, expression)?,
        [_, arguments] => {
            let call = context
                .space()
                .add(&Atom::link(ExecutionOutputLink, source)?)?;
            let is_numeric = arguments.is_link() && arguments.is_a(NumericOutputSig);
            context.make_value(
                if is_numeric {
                    FormulaStream
                } else {
                    FutureStream
                },
                &[call.into()],
            )?
        }
        _ => return Err(wrong_arity(link, "at most four members")),
    };
    let value = context.keep(value)?;
    Ok((context.set_value(&holder, &key, value.clone())?, value))
}

/// Returns the holder, and the new totals.
fn add_step(context: &mut Context, link: &Atom) -> Result<(Atom, Value)> {
    let [holder, key, step] = exactly(link)?;
    let (holder, key) = (atom_for(context, holder)?, atom_for(context, key)?);
    let step = numeric(context, link, step)?;
    if let Some(amounts) = step.as_literal() {
        match context.space().increment_totals(&holder, &key, amounts) {
            Err(Error::WrongOperand { .. }) => {}
            counted => return counted.map(|(holder, totals)| (holder, totals.into())),
        }
    }
    add_by_formula(context, &holder, &key, &step)
}

fn add_by_formula(
    context: &mut Context,
    holder: &Atom,
    key: &Atom,
    step: &Tensor,
) -> Result<(Atom, Value)> {
    context.space().clone().update(holder, key, |stored| {
        let totals = match stored {
            None => {
                return Term::Numeric(step.clone().into_graph().into_floats()).into_value(context);
            }
            Some(totals)
                if totals.value_type().is_any(&[FloatValue, Float32Value])
                    && !totals.is_a(StreamingSig) =>
            {
                totals
            }
            Some(other) => {
                return Err(Error::wrong_operand(
                    "an increment",
                    "a FloatValue to add to",
                    other,
                ));
            }
        };
        match as_operand(context, totals.clone().into())? {
            Term::Numeric(totals) => {
                Term::Numeric(totals.binary(Binary::Add, step.clone(), LengthRule::Pad(0.0))?)
                    .into_value(context)
            }
            _ => Err(Error::wrong_operand(
                "an increment",
                "a FloatValue to add to",
                totals,
            )),
        }
    })
}

fn delete(context: &mut Context, link: &Atom) -> Result<Term> {
    if link.is_closed() && !context.space().is_read_only() {
        let extract = if link.is_a(DeleteRecursiveLink) {
            crate::AtomSpace::extract_recursive
        } else {
            crate::AtomSpace::extract
        };
        link.members()
            .iter()
            .try_for_each(|member| extract(context.space(), member).map(drop))?;
    }
    Ok(Value::Void.into())
}
