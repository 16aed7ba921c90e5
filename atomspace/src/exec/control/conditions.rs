//! The links that are true or false.

use super::comparison::{as_single, equal, exclusive, member, subset};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate, evaluate_to_value, may_be_condition};
use crate::exec::flow::{atom_for, members_of, seen};
use crate::exec::numeric::{as_operand, first_number, operand};
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::store::{Atom, scope};
use crate::types::*;
use crate::value::Value;
use tensor::Element;

macro_rules! conditions {
    ($($ty:ident: |$context:pat_param, $link:ident| $holds:expr;)*) => {
        &[$(($ty, Pure(|$context, $link| Ok(Term::Truth($holds))))),*]
    };
}

pub const RULES: Rules = conditions! {
    TrueLink: |context, link| results(context, link.members()).map(|_| true)?;
    FalseLink: |context, link| results(context, link.members()).map(|_| false)?;
    AndLink: |context, link| !some_member_is(context, false, link.members())?;
    OrLink: |context, link| some_member_is(context, true, link.members())?;
    NotLink: |context, link| negation(context, link)?;
    GreaterThanLink: |context, link| sides(context, link).map(|(left, right)| left > right)?;
    LessThanLink: |context, link| sides(context, link).map(|(left, right)| left < right)?;
    EqualLink: |context, link| equal(context, link)?;
    IdenticalLink: |_, link| all_alike(link.members().iter().filter(|member| member.is_closed()).map(Atom::to_value));
    AlphaEqualLink: |context, link| alpha_equal(context, link)?;
    ExclusiveLink: |context, link| exclusive(context, link)?;
    MemberLink: |context, link| member(context, link)?;
    SubsetLink: |context, link| subset(context, link)?;
    IsClosedLink: |_, link| link.members().iter().all(Atom::is_closed);
    IsKeyLink: |context, link| any_atom(context, link, |context, key| Ok(key.is_marked_key() || is_key_of_a_query(context, key)?))?;
    IsMessageLink: |context, link| has_message(context, link)?;
    PresentLink: |context, link| count_present(context, link) == link.members().len();
    AlwaysLink: |context, link| count_present(context, link) == link.members().len();
    AbsentLink: |context, link| count_present(context, link) == 0;
};

fn all_alike(mut values: impl Iterator<Item = Value>) -> bool {
    values
        .next()
        .is_none_or(|first| values.all(|other| other == first))
}

#[cold]
fn not_a_condition(atom: &Atom) -> Error {
    Error::wrong_operand("a test", "a condition", &atom.into())
}

pub(in crate::exec) fn holds(context: &mut Context, condition: &Atom) -> Result<bool> {
    if !may_be_condition(condition) {
        return Err(not_a_condition(condition));
    }
    let term = evaluate(context, condition)?;
    truth_of(context, condition, term)
}

/// The first bit of what `condition` gave.
pub(in crate::exec) fn truth_of(
    context: &mut Context,
    condition: &Atom,
    term: Term,
) -> Result<bool> {
    match term {
        Term::Truth(holds) => Ok(holds),
        Term::Value(Value::Bool(bits)) => Ok(bits.first() == Some(&true)),
        Term::Value(older) if older.is_a(TruthValue) => {
            Ok(crate::TruthValue::read(&older).is_some_and(|it| it.mean() > 0.5))
        }
        other => match as_operand(context, other)? {
            Term::Numeric(bits) if bits.element() == Element::Bool => {
                Ok(first_number(context, bits)? == Some(1.0))
            }
            _ => Err(not_a_condition(condition)),
        },
    }
}

/// Tests conditions in order, until one has this outcome.
pub(super) fn any_is(context: &mut Context, outcome: bool, conditions: &[Atom]) -> Result<bool> {
    for condition in conditions {
        if holds(context, condition)? == outcome {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Like `any_is`, for members that have no order. A missing value is an error only if no other
/// member decides the outcome, as in Kleene's logic.
fn some_member_is(context: &mut Context, outcome: bool, conditions: &[Atom]) -> Result<bool> {
    let mut missing = None;
    for condition in conditions {
        match holds(context, condition) {
            Ok(holds) if holds == outcome => return Ok(true),
            Ok(_) => {}
            Err(error @ Error::MissingValue { .. }) => missing = Some(error),
            Err(error) => return Err(error),
        }
    }
    missing.map_or(Ok(false), Err)
}

fn negation(context: &mut Context, link: &Atom) -> Result<bool> {
    if link.members().is_empty() {
        Err(wrong_arity(link, "a condition"))
    } else {
        Ok(!some_member_is(context, true, link.members())?)
    }
}

/// Executes members. The atoms that they compute are added to the space, unless a query is asking.
pub(super) fn results<'a>(
    context: &mut Context,
    members: impl IntoIterator<Item = &'a Atom>,
) -> Result<Vec<Value>> {
    let result = |member: &Atom| {
        let value = evaluate_to_value(context, member)?;
        if member.is_executable() && member.shim_value().is_none() && !context.is_in_test {
            context.keep(value)
        } else {
            Ok(value)
        }
    };
    members.into_iter().map(result).collect()
}

/// Two numbers to compare, in the lesser of their precisions.
fn sides(context: &mut Context, link: &Atom) -> Result<(f64, f64)> {
    let [left, right] = exactly(link)?;
    let (left, left_element) = side(context, link, left)?;
    let (right, right_element) = side(context, link, right)?;
    if left_element == Element::F32 || right_element == Element::F32 {
        return Ok((as_single(left), as_single(right)));
    }
    Ok((left, right))
}

fn side(context: &mut Context, link: &Atom, member: &Atom) -> Result<(f64, Element)> {
    let mut term = operand(context, member)?;
    if term.query_terms().is_some_and(|terms| terms.len() > 1) {
        return Err(wrong_operand(
            link,
            "one number, and not a query of several",
            &member.into(),
        ));
    }
    if let Term::Value(value) = &term
        && let Some(first) =
            members_of(context, value)?.and_then(|members| members.first().cloned())
        && value.value_type().is_any(&[LinkValue, SetLink])
    {
        term = as_operand(context, first.into())?;
    }
    match term {
        Term::Numeric(numeric) => {
            let element = numeric.element();
            let empty = || wrong_operand(link, "a vector that is not empty", &member.into());
            Ok((first_number(context, numeric)?.ok_or_else(empty)?, element))
        }
        other => Err(other.refused_by(link, "numbers")),
    }
}

fn alpha_equal(context: &mut Context, link: &Atom) -> Result<bool> {
    let shapes = results(context, link.members())?
        .into_iter()
        .map(|result| match result {
            Value::Atom(atom) => scope::shape(&atom).map(Value::Atom),
            value => Ok(value),
        });
    Ok(all_alike(shapes.collect::<Result<Vec<_>>>()?.into_iter()))
}

fn any_atom(
    context: &mut Context,
    link: &Atom,
    test: impl Fn(&mut Context, &Atom) -> Result<bool>,
) -> Result<bool> {
    context.memo.note_read();
    for member in link.members() {
        let atom = atom_for(context, member)?;
        let seen = seen(context, &atom);
        if test(context, &atom)? || (seen != atom && test(context, &seen)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether some member is a message that a node of the space answers.
fn has_message(context: &mut Context, link: &Atom) -> Result<bool> {
    let objects: Vec<_> = context
        .space()
        .atoms_under(ObjectNode)
        .filter_map(|node| node.object().cloned())
        .collect();
    any_atom(context, link, |_, key| {
        Ok(key.is_a(PredicateNode)
            && objects
                .iter()
                .any(|object| object.messages().contains(&key.name())))
    })
}

/// A query carries containers under itself, its variables and its rewrites, but marks none of them.
fn is_key_of_a_query(context: &mut Context, key: &Atom) -> Result<bool> {
    let mut waiting = vec![key.clone()];
    waiting.extend(context.space().incoming_of_type(key, QueryLink));
    let (climbs, mut seen) = (
        key.atom_type().is_any(&[VariableNode, TypedVariableLink]),
        foldhash::HashSet::default(),
    );
    while let Some(atom) = waiting.pop() {
        if matches!(atom.atom_type(), self::MeetLink | self::QueryLink)
            && context
                .values(&atom)?
                .any(|(other, _)| other.same_content(key))
        {
            return Ok(true);
        } else if climbs && seen.insert(atom.clone()) {
            waiting.extend(context.space().incoming(&atom));
        }
    }
    Ok(false)
}

fn count_present(context: &mut Context, link: &Atom) -> usize {
    context.memo.note_read();
    link.members()
        .iter()
        .filter(|member| context.space().find(member).is_some())
        .count()
}
