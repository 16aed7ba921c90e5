//! The `ValueOf` family, which reads the value under a key.
//!
//! Such a link has an *owner*, which is the atom that has the value, then a key, and perhaps a
//! default. The owner and the key are executed first.
//!
//! A rewrite may also give it one variable that is bound to a value. It then reads that value.

use std::borrow::Cow;

use tensor::Placement;
use tensor::tuning::MAX_INLINE_LITERAL;

use super::collections::link_value_members;
use super::literal::is_constant_value;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::numeric::as_operand;
use crate::exec::streams::queue_of;
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::{self, *};
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (ValueOfLink, Pure(value_of)),
    (FloatValueOfLink, Pure(float_value_of)),
    (BoolValueOfLink, Pure(value_of)),
    (LiteralValueOfLink, Pure(value_of)),
    (StreamValueOfLink, Pure(stream_value_of)),
    (ValueShimLink, Pure(|_, shim| Ok(shim.to_value().into()))),
];

/// The atom that a member executes to. If it gives anything else, it stands for itself.
#[inline]
pub(in crate::exec) fn evaluate_to_atom<'a>(
    context: &mut Context,
    member: &'a Atom,
) -> Result<Cow<'a, Atom>> {
    if !member.is_executable() || is_stated_fact(member) {
        return Ok(Cow::Borrowed(member));
    }
    let result = evaluate(context, member)?;
    Ok(match into_atom(context, result)? {
        Some(atom) => Cow::Owned(atom),
        None => Cow::Borrowed(member),
    })
}

/// Whether an atom is an `Evaluation` of a plain Predicate. That cannot be evaluated, but older
/// data keeps its counts on such links.
fn is_stated_fact(atom: &Atom) -> bool {
    match atom.members() {
        [predicate, ..] => atom.is_a(EvaluationLink) && predicate.atom_type() == PredicateNode,
        [] => false,
    }
}

/// The atom that a term is, if it is one. A formula is not computed to find that out.
pub(in crate::exec) fn into_atom(context: &Context, term: Term) -> Result<Option<Atom>> {
    if !term.value_type().is_a(types::Atom) {
        return Ok(None);
    }
    match term.into_value(context)? {
        Value::Atom(atom) => atom.revived().map(Some),
        _ => Ok(None),
    }
}

/// The current space's copy of an atom, which has the values that this space sees. Without such a
/// copy, it is the atom itself.
#[inline]
pub(in crate::exec) fn visible_copy<'a>(context: &Context, atom: &'a Atom) -> Cow<'a, Atom> {
    let space = context.space();
    if !space.contains_directly(atom)
        && let Some(copy) = space.find(atom)
    {
        return Cow::Owned(copy);
    }
    Cow::Borrowed(atom)
}

/// The value that the executed `owner` has under the executed `key`. If there is none, that is an
/// error, unless there is a default.
fn look_up(
    context: &mut Context,
    owner: &Atom,
    key: &Atom,
    has_default: bool,
) -> Result<Option<Value>> {
    context.memo.note_read();
    let owner = evaluate_to_atom(context, owner)?;
    let key = evaluate_to_atom(context, key)?;
    let owner = visible_copy(context, &owner);

    // A device knows a vector that it already has by its buffer, so each read must share that.
    let is_for_device = matches!(context.placement(), Placement::Device(_));
    let value = if is_for_device && owner.object().is_none() {
        owner.shared_value(&key)
    } else {
        context.value(&owner, &key)?
    };
    if value.is_none() && !has_default {
        return Err(Error::MissingValue {
            atom: owner.excerpt(),
            key: key.excerpt(),
        });
    }
    Ok(value)
}

/// Gives the value. One that is an atom is executed, except by `LiteralValueOf`. A default is not.
fn value_of(context: &mut Context, link: &Atom) -> Result<Term> {
    if let [bound] = link.members()
        && let Some(value) = bound.shim_value()
    {
        return Ok(value.clone().into());
    }
    let [owner, key, default @ ..] = link.members() else {
        return Err(wrong_arity(link, "an atom and a key"));
    };
    match look_up(context, owner, key, !default.is_empty())? {
        Some(Value::Atom(stored)) if !link.is_a(LiteralValueOfLink) => evaluate(context, &stored),
        Some(value) => Ok(value.into()),
        None if is_constant_value(&default[0]) => evaluate(context, &default[0]),
        None => Ok((&default[0]).into()),
    }
}

/// Like [`value_of`]. With a Number as its only member, it gives that as a FloatValue.
fn float_value_of(context: &mut Context, link: &Atom) -> Result<Term> {
    match link.members() {
        [bound] if bound.shim_value().is_some() => value_of(context, link),
        [number] => match number.numbers() {
            Some(numbers) => Ok(numbers.clone().into()),
            None => Err(wrong_arity(link, "an atom and a key, or a Number")),
        },
        [owner, key] => match read_literal(context, owner, key) {
            Some(literal) => Ok(literal),
            None => value_of(context, link),
        },
        _ => value_of(context, link),
    }
}

/// The fast path of scalar arithmetic: it copies a few doubles straight out of the store.
#[inline]
fn read_literal(context: &mut Context, owner: &Atom, key: &Atom) -> Option<Term> {
    if !context.options.allows_folding() {
        return None;
    }
    context.memo.note_read();
    peek_stored_floats(context, owner, key, |floats| {
        (floats.len() <= MAX_INLINE_LITERAL).then(|| Term::floats(floats))
    })
}

/// What `look` makes of the doubles under a key, if reading those executes nothing.
#[inline]
pub(in crate::exec) fn peek_stored_floats<T>(
    context: &Context,
    owner: &Atom,
    key: &Atom,
    look: impl FnOnce(&[f64]) -> Option<T>,
) -> Option<T> {
    if !context.space().contains_directly(owner) || owner.is_executable() || key.is_executable() {
        return None;
    }
    owner.peek_floats(key, look)
}

/// Takes one sample of a stored stream, or one item of an open container.
fn stream_value_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let stream = match link.members() {
        [bound] if bound.shim_value().is_some() => bound.to_value(),
        [owner, key] => look_up(context, owner, key, false)?.unwrap_or(Value::Void),
        _ => return Err(wrong_arity(link, "an atom and a key")),
    };

    if let Some(queue) = queue_of(&stream)
        && queue.is_open()
    {
        context.memo.note_change();
        return Ok(Vec::from_iter(queue.pop(context.session())?).into());
    }
    if let Some(members) = link_value_members(context, &stream)? {
        return Ok(match &members[..] {
            [only] => only.clone().into(),
            _ => members.into(),
        });
    }
    if stream.is_a(StringStream) {
        return Ok(context.contents(&stream)?.into_owned().into());
    }
    if stream
        .value_type()
        .is_any(&[FloatValue, Float32Value, BoolValue])
    {
        return as_operand(context, stream.into());
    }
    let expected = "a stream, a FloatValue or a LinkValue";
    Err(wrong_operand(link, expected, &stream))
}
