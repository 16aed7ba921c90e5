//! Vectors of bits: making them by comparing, combining them, and selecting by them.

use tensor::{Binary, Element, LengthRule, Tensor, Unary};

use super::operand::{length_rule, numeric};
use super::queries::vector_operand;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, exactly};
use crate::store::Atom;
use crate::types::*;

pub(super) const RULES: Rules = &[
    (
        BoolAndLink,
        Pure(|context, link| connect(context, link, Binary::And)),
    ),
    (
        BoolOrLink,
        Pure(|context, link| connect(context, link, Binary::Or)),
    ),
    (BoolNotLink, Pure(negate)),
    (ImpulseLink, Pure(impulse)),
    (
        BoolLessThanLink,
        Pure(|context, link| compare(context, link, Binary::Less)),
    ),
    (
        BoolGreaterThanLink,
        Pure(|context, link| compare(context, link, Binary::Less)),
    ),
    (
        BoolEqualLink,
        Pure(|context, link| compare(context, link, Binary::Equal)),
    ),
    (WhereLink, Pure(select)),
];

/// Executes a member that must give bits.
fn bits(context: &mut Context, link: &Atom, member: &Atom) -> Result<Tensor> {
    match vector_operand(context, link, member)? {
        Term::Numeric(bits) if bits.element() == Element::Bool => Ok(bits),
        other => Err(other.refused_by(link, "a BoolValue")),
    }
}

/// Executes a member that selects: by its bits, or where its numbers are above zero.
pub(super) fn mask(context: &mut Context, link: &Atom, member: &Atom) -> Result<Tensor> {
    let tensor = numeric(context, link, member)?;
    if tensor.element() == Element::Bool {
        return Ok(tensor);
    }
    Ok(Tensor::from(0.0).less_than(tensor)?)
}

fn negate(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    Ok(Term::Numeric(
        bits(context, link, member)?.unary(Unary::Not),
    ))
}

/// Turns bits into ones and zeros.
fn impulse(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    Ok(Term::Numeric(bits(context, link, member)?.into_floats()))
}

fn connect(context: &mut Context, link: &Atom, op: Binary) -> Result<Term> {
    let Some((first, others)) = link.members().split_first() else {
        return Ok(Term::Truth(op == Binary::And));
    };
    let rule = length_rule(context, LengthRule::BroadcastOrPad(0.0));
    let mut result = bits(context, link, first)?;
    for member in others {
        result = result.binary(op, bits(context, link, member)?, rule)?;
    }
    Ok(Term::Numeric(result))
}

fn compare(context: &mut Context, link: &Atom, op: Binary) -> Result<Term> {
    let [left, right] = exactly(link)?;
    let mut left = numeric(context, link, left)?;
    let mut right = numeric(context, link, right)?;
    if link.is_a(BoolGreaterThanLink) {
        std::mem::swap(&mut left, &mut right);
    }
    let rule = length_rule(context, LengthRule::BroadcastOrTruncate);
    Ok(Term::Numeric(left.binary(op, right, rule)?))
}

fn select(context: &mut Context, link: &Atom) -> Result<Term> {
    let [condition, if_true, if_false] = exactly(link)?;
    let mask = mask(context, link, condition)?;
    let if_true = numeric(context, link, if_true)?;
    let if_false = numeric(context, link, if_false)?;
    let rule = length_rule(context, LengthRule::BroadcastOrTruncate);
    Ok(Term::Numeric(mask.select(if_true, if_false, rule)?))
}
