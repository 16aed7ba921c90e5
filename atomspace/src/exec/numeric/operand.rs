//! Turns what a member executes to into an operand of arithmetic.

use tensor::tuning::MAX_INLINE_LITERAL;
use tensor::{Element, LengthRule, Literal, Tensor, Vector};

use super::queries::query_as_vector;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::evaluate;
use crate::exec::rewrite::{Answers, terms_of_bind};
use crate::exec::streams::Formulas;
use crate::exec::term::Term;
use crate::store::Atom;
use crate::types::{
    ArithmeticLink, BindLink, BoolValue, Float32Value, FloatValue, NumericFunctionLink,
};
use crate::value::Value;
use crate::value::tensor::to_tensor;

/// Executes a member of a numeric link. Any vector of numbers or bits comes back as `Numeric`.
#[inline]
pub(in crate::exec) fn operand(context: &mut Context, member: &Atom) -> Result<Term> {
    if let Some(numbers) = member.numbers() {
        return Ok(Term::Numeric(Literal::weak(numbers).into()));
    }
    match evaluate_as_terms(context, member) {
        Ok(result @ (Term::Value(_) | Term::Truth(_))) => {
            result_as_operand(context, member, result)
        }
        numeric_or_error => numeric_or_error,
    }
}

/// Makes an operand of what `member` has executed to. If that is executable, it is executed too.
pub(super) fn result_as_operand(
    context: &mut Context,
    member: &Atom,
    result: Term,
) -> Result<Term> {
    // What arithmetic gives is already as simple as it gets.
    let is_simplified = member
        .atom_type()
        .is_any(&[ArithmeticLink, NumericFunctionLink]);
    let result = match result {
        Term::Value(Value::Atom(atom)) if atom.is_executable() && !is_simplified => {
            evaluate_as_terms(context, &atom)?
        }
        other => other,
    };
    as_operand(context, result)
}

/// Like `evaluate`, but a query gives one result for each grounding, even if some are equal.
#[inline]
pub(in crate::exec) fn evaluate_as_terms(context: &mut Context, member: &Atom) -> Result<Term> {
    if member.atom_type() == BindLink {
        return terms_of_bind(context, member);
    }
    match evaluate(context, member) {
        Ok(Term::Value(value @ Value::Foreign(_))) => Ok(Answers::as_terms(value).into()),
        other => other,
    }
}

/// Makes a vector of numbers or bits `Numeric`, and leaves anything else. A stream is sampled.
pub(in crate::exec) fn as_operand(context: &mut Context, term: Term) -> Result<Term> {
    let value = match term {
        Term::Value(value) => value,
        Term::Truth(holds) => {
            return Ok(Term::Numeric(Tensor::scalar(Element::Bool, holds.into())));
        }
        Term::Numeric(_) => return Ok(term),
    };
    match &value {
        Value::Atom(atom) => {
            return Ok(match atom.numbers() {
                Some(numbers) => Term::Numeric(Literal::weak(numbers).into()),
                None => value.into(),
            });
        }
        Value::Float(floats)
            if floats.len() <= MAX_INLINE_LITERAL && context.options.allows_folding() =>
        {
            return Ok(Term::floats(floats));
        }
        _ => {}
    }
    if let Some(tensor) = to_tensor(&value)? {
        return Ok(Term::Numeric(tensor));
    }
    if !value
        .value_type()
        .is_any(&[FloatValue, Float32Value, BoolValue])
    {
        return Ok(value.into());
    }
    let sample = match value.downcast_ref::<Formulas>() {
        Some(stream) => stream.sample(context)?,
        None => context.contents(&value)?.into_owned(),
    };
    as_operand(context, sample.into())
}

/// Executes a member of `link` that must give numbers.
pub(in crate::exec) fn numeric(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
) -> Result<Tensor> {
    let operand = operand(context, member)?;
    expect_numeric(context, link, operand)
}

#[inline]
pub(super) fn expect_numeric(context: &mut Context, link: &Atom, operand: Term) -> Result<Tensor> {
    match query_as_vector(context, link, operand)? {
        Term::Numeric(tensor) => Ok(tensor),
        other => Err(other.refused_by(link, "numbers")),
    }
}

/// Executes a member of `link` that must give one number.
pub(in crate::exec) fn scalar(context: &mut Context, link: &Atom, member: &Atom) -> Result<f64> {
    let tensor = numeric(context, link, member)?;
    let number = if tensor.len() == 1 {
        first_number(context, tensor)?
    } else {
        None
    };
    number.ok_or_else(|| Term::from(member).refused_by(link, "a single number"))
}

/// Computes a tensor now, and brings it to the host.
pub(in crate::exec) fn to_f64s(context: &Context, tensor: Tensor) -> Result<Vector<f64>> {
    Ok(context.runtime().to_f64s(tensor)?)
}

/// The first element, if there is one. No other is downloaded.
pub(in crate::exec) fn first_number(context: &Context, tensor: Tensor) -> Result<Option<f64>> {
    match tensor.as_literal() {
        Some(literal) => Ok(literal.first().copied()),
        None if tensor.is_empty() => Ok(None),
        None => Ok(Some(to_f64s(context, tensor.resize(1, 0.0))?[0])),
    }
}

/// How a link treats operands of unequal lengths. Scripts pad or truncate them, each link in its
/// own way, as OpenCog's AtomSpace does. A `Formula` refuses them.
#[inline]
pub(super) fn length_rule(context: &Context, in_scripts: LengthRule) -> LengthRule {
    if context.refuses_unequal_lengths {
        LengthRule::Broadcast
    } else {
        in_scripts
    }
}
