//! The ValueOf family, which reads the value under a key.

use std::borrow::Cow;

use super::collections::link_value_members;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::numeric::as_operand;
use crate::exec::streams::queue_of;
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;
use tensor::{Placement, tuning::MAX_INLINE_LITERAL};

pub const RULES: Rules = &[
    (ValueOfLink, Pure(read)),
    (FloatValueOfLink, Pure(read_floats)),
    (BoolValueOfLink, Pure(read)),
    (LiteralValueOfLink, Pure(read)),
    (StreamValueOfLink, Pure(read_sample)),
    (
        ValueShimLink,
        Pure(|_, shim| {
            Ok(shim
                .shim_value()
                .map_or_else(|| shim.into(), |value| value.clone().into()))
        }),
    ),
];

/// The atom that a member executes to; or the member itself, if it gives something else.
#[inline]
pub(in crate::exec) fn atom_for<'a>(
    context: &mut Context,
    member: &'a Atom,
) -> Result<Cow<'a, Atom>> {
    // Older data keeps its counts on such links, which cannot be evaluated.
    let is_fact = || {
        member.is_a(EvaluationLink)
            && member
                .members()
                .first()
                .is_some_and(|it| it.atom_type() == PredicateNode)
    };
    if !member.is_executable() || is_fact() {
        return Ok(Cow::Borrowed(member));
    }
    let term = evaluate(context, member)?;
    Ok(atom_in(context, term)?.map_or(Cow::Borrowed(member), Cow::Owned))
}

/// The atom that a term is, if it is one. A formula is not computed to find that out.
pub(in crate::exec) fn atom_in(context: &Context, term: Term) -> Result<Option<Atom>> {
    if !term.value_type().is_a(crate::types::Atom) {
        return Ok(None);
    }
    term.into_value(context)?
        .as_atom()
        .map(Atom::revived)
        .transpose()
}

/// The current space's copy of an atom, which has the values that this space sees.
#[inline]
pub(in crate::exec) fn seen<'a>(context: &Context, atom: &'a Atom) -> Cow<'a, Atom> {
    if context.space().contains_directly(atom) {
        Cow::Borrowed(atom)
    } else {
        context
            .space()
            .find(atom)
            .map_or(Cow::Borrowed(atom), Cow::Owned)
    }
}

/// The stored value. Without one: `None` if there is a default, and else an error.
fn stored(
    context: &mut Context,
    holder: &Atom,
    key: &Atom,
    has_default: bool,
) -> Result<Option<Value>> {
    context.memo.note_read();
    let (holder, key) = (atom_for(context, holder)?, atom_for(context, key)?);
    let holder = seen(context, &holder);
    let is_shared =
        matches!(context.placement(), Placement::Device(_)) && holder.object().is_none();
    match if is_shared {
        holder.shared_value(&key)
    } else {
        context.value(&holder, &key)?
    } {
        None if !has_default => Err(Error::MissingValue {
            atom: holder.excerpt(),
            key: key.excerpt(),
        }),
        value => Ok(value),
    }
}

fn read(context: &mut Context, link: &Atom) -> Result<Term> {
    let [holder, key, default @ ..] = link.members() else {
        return Err(wrong_arity(link, "an atom and a key"));
    };
    match stored(context, holder, key, !default.is_empty())? {
        Some(Value::Atom(stored)) if !link.is_a(LiteralValueOfLink) => evaluate(context, &stored),
        Some(value) => Ok(value.into()),
        None if default[0].is_constant_value() => evaluate(context, &default[0]),
        None => Ok((&default[0]).into()),
    }
}

fn read_floats(context: &mut Context, link: &Atom) -> Result<Term> {
    match link.members() {
        [holder, key]
            if context.space().contains_directly(holder)
                && !(holder.is_executable()
                    || key.is_executable()
                    || !context.options.allows_folding()) =>
        {
            context.memo.note_read();
            let few = holder.peek_floats(key, |floats| {
                (floats.len() <= MAX_INLINE_LITERAL).then(|| Term::floats(floats))
            });
            few.map_or_else(|| read(context, link), Ok)
        }
        [number] => Ok(number
            .numbers()
            .ok_or_else(|| wrong_arity(link, "an atom and a key, or a Number"))?
            .clone()
            .into()),
        _ => read(context, link),
    }
}

fn read_sample(context: &mut Context, link: &Atom) -> Result<Term> {
    let [holder, key] = exactly(link)?;
    let stream = stored(context, holder, key, false)?.unwrap_or(Value::Void);
    if let Some(queue) = queue_of(&stream).filter(|queue| queue.is_open()) {
        context.memo.note_change();
        return Ok(Vec::from_iter(queue.pop(context.session())?).into());
    }
    match link_value_members(context, &stream)? {
        Some(members) if members.len() == 1 => Ok(members[0].clone().into()),
        Some(members) => Ok(members.into()),
        None if stream.is_a(StringStream) => Ok(context.contents(&stream)?.into_owned().into()),
        None if stream
            .value_type()
            .is_any(&[FloatValue, Float32Value, BoolValue]) =>
        {
            as_operand(context, stream.into())
        }
        None => Err(wrong_operand(
            link,
            "a stream, a FloatValue or a LinkValue",
            &stream,
        )),
    }
}
