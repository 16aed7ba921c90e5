//! The links that are true or false: connectives, comparisons, and questions about the space.

use tensor::Element;

use super::comparison::{equal, exclusive, member, round_to_single, subset};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate, evaluate_to_value, may_be_condition};
use crate::exec::flow::{evaluate_to_atom, members_of, visible_copy};
use crate::exec::numeric::{as_operand, first_number, operand};
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::store::{Atom, scope};
use crate::types::{self, *};
use crate::value::Value;

/// Makes a table of rules from functions that return a `bool`.
macro_rules! conditions {
    ($($ty:ident => $holds:ident,)*) => {
        &[$(($ty, Pure(|context, link| Ok(Term::Truth($holds(context, link)?))))),*]
    };
}

pub(super) const RULES: Rules = conditions! {
    TrueLink => always_true,
    FalseLink => always_false,
    AndLink => and,
    OrLink => or,
    NotLink => not,
    GreaterThanLink => greater_than,
    LessThanLink => less_than,
    EqualLink => equal,
    IdenticalLink => identical,
    AlphaEqualLink => alpha_equal,
    ExclusiveLink => exclusive,
    MemberLink => member,
    SubsetLink => subset,
    IsClosedLink => is_closed,
    IsKeyLink => is_key,
    IsMessageLink => is_message,
    PresentLink => all_present,
    AlwaysLink => all_present,
    AbsentLink => none_present,
};

/// Evaluates a condition.
pub(in crate::exec) fn holds(context: &mut Context, condition: &Atom) -> Result<bool> {
    if !may_be_condition(condition) {
        return Err(not_a_condition(condition));
    }
    let result = evaluate(context, condition)?;
    truth_of(context, condition, result)
}

/// Reads the `result` of a condition as true or false. Of several bits, the first counts.
pub(in crate::exec) fn truth_of(
    context: &mut Context,
    condition: &Atom,
    result: Term,
) -> Result<bool> {
    match result {
        Term::Truth(holds) => Ok(holds),
        Term::Value(Value::Bool(bits)) => Ok(bits.first() == Some(&true)),
        Term::Value(value) if value.is_a(TruthValue) => {
            Ok(crate::TruthValue::read(&value).is_some_and(|truth| truth.mean() > 0.5))
        }
        other => match as_operand(context, other)? {
            Term::Numeric(bits) if bits.element() == Element::Bool => {
                Ok(first_number(context, bits)? == Some(1.0))
            }
            _ => Err(not_a_condition(condition)),
        },
    }
}

#[cold]
fn not_a_condition(atom: &Atom) -> Error {
    Error::wrong_operand("a test", "a condition", &atom.into())
}

/// Executes members. The atoms that they compute are added to the space, except in a query's test.
pub(super) fn evaluate_members<'a>(
    context: &mut Context,
    members: impl IntoIterator<Item = &'a Atom>,
) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for member in members {
        let mut result = evaluate_to_value(context, member)?;
        if member.is_executable() && member.shim_value().is_none() && !context.is_in_test {
            result = context.store(result)?;
        }
        results.push(result);
    }
    Ok(results)
}

fn always_true(context: &mut Context, link: &Atom) -> Result<bool> {
    evaluate_members(context, link.members())?;
    Ok(true)
}

fn always_false(context: &mut Context, link: &Atom) -> Result<bool> {
    evaluate_members(context, link.members())?;
    Ok(false)
}

fn and(context: &mut Context, link: &Atom) -> Result<bool> {
    Ok(!some_member_is(context, link, false)?)
}

fn or(context: &mut Context, link: &Atom) -> Result<bool> {
    some_member_is(context, link, true)
}

fn not(context: &mut Context, link: &Atom) -> Result<bool> {
    if link.members().is_empty() {
        return Err(wrong_arity(link, "a condition"));
    }
    Ok(!some_member_is(context, link, true)?)
}

/// Whether a member has this outcome. The members have no order, so a missing value is an error
/// only if no other member decides, as in Kleene's three-valued logic.
fn some_member_is(context: &mut Context, link: &Atom, outcome: bool) -> Result<bool> {
    let mut otherwise = Ok(false);
    for condition in link.members() {
        match holds(context, condition) {
            Ok(holds) if holds == outcome => return Ok(true),
            Ok(_) => {}
            Err(missing @ Error::MissingValue { .. }) => otherwise = Err(missing),
            Err(error) => return Err(error),
        }
    }
    otherwise
}

fn greater_than(context: &mut Context, link: &Atom) -> Result<bool> {
    let [left, right] = numbers_to_compare(context, link)?;
    Ok(left > right)
}

fn less_than(context: &mut Context, link: &Atom) -> Result<bool> {
    let [left, right] = numbers_to_compare(context, link)?;
    Ok(left < right)
}

/// The numbers of a comparison's two sides, in the lesser of their precisions.
fn numbers_to_compare(context: &mut Context, link: &Atom) -> Result<[f64; 2]> {
    let [left, right] = exactly(link)?;
    let left = evaluate_side(context, link, left)?;
    let right = evaluate_side(context, link, right)?;
    let numbers = [left.number, right.number];
    if left.element == Element::F32 || right.element == Element::F32 {
        return Ok(numbers.map(round_to_single));
    }
    Ok(numbers)
}

/// The first number of one side of a comparison.
struct Side {
    number: f64,
    element: Element,
}

fn evaluate_side(context: &mut Context, link: &Atom, side: &Atom) -> Result<Side> {
    let mut term = operand(context, side)?;
    if term.query_terms().is_some_and(|terms| terms.len() > 1) {
        let expected = "one number, and not a query of several";
        return Err(wrong_operand(link, expected, &side.into()));
    }

    // A collection stands for its first member.
    if let Term::Value(value) = &term
        && let Some(members) = members_of(context, value)?
        && let Some(first) = members.first()
        && value.value_type().is_any(&[LinkValue, SetLink])
    {
        term = as_operand(context, first.clone().into())?;
    }

    let Term::Numeric(numbers) = term else {
        return Err(term.refused_by(link, "numbers"));
    };
    let element = numbers.element();
    match first_number(context, numbers)? {
        Some(number) => Ok(Side { number, element }),
        None => Err(wrong_operand(
            link,
            "a vector that is not empty",
            &side.into(),
        )),
    }
}

/// Compares the members as they are written. Those with free variables are left out.
fn identical(_: &mut Context, link: &Atom) -> Result<bool> {
    let closed = link.members().iter().filter(|member| member.is_closed());
    Ok(are_all_equal(closed.map(Atom::to_value)))
}

/// Compares the members' results up to the names of their variables.
fn alpha_equal(context: &mut Context, link: &Atom) -> Result<bool> {
    let mut results = evaluate_members(context, link.members())?;
    for result in &mut results {
        if let Value::Atom(atom) = result {
            *atom = scope::shape(atom)?;
        }
    }
    Ok(are_all_equal(results.into_iter()))
}

fn are_all_equal(mut values: impl Iterator<Item = Value>) -> bool {
    match values.next() {
        Some(first) => values.all(|other| other == first),
        None => true,
    }
}

fn is_closed(_: &mut Context, link: &Atom) -> Result<bool> {
    Ok(link.members().iter().all(Atom::is_closed))
}

/// Whether some member has been used as the key of a value.
fn is_key(context: &mut Context, link: &Atom) -> Result<bool> {
    any_member_passes(context, link, |context, key| {
        Ok(key.is_marked_key() || is_key_of_a_query(context, key)?)
    })
}

/// Whether some member is a message that a node of the space answers.
fn is_message(context: &mut Context, link: &Atom) -> Result<bool> {
    let nodes = context.space().atoms_under(ObjectNode);
    let objects: Vec<_> = nodes.filter_map(|node| node.object().cloned()).collect();
    any_member_passes(context, link, |_, key| {
        let mut messages = objects.iter().flat_map(|object| object.messages());
        Ok(key.is_a(PredicateNode) && messages.any(|&message| message == key.name()))
    })
}

/// Whether the atom that some member gives passes a test, or the space's copy of it does.
fn any_member_passes(
    context: &mut Context,
    link: &Atom,
    test: impl Fn(&mut Context, &Atom) -> Result<bool>,
) -> Result<bool> {
    context.memo.note_read();
    for member in link.members() {
        let atom = evaluate_to_atom(context, member)?;
        let copy = visible_copy(context, &atom);
        if test(context, &atom)? || (copy != atom && test(context, &copy)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a query has a container under this key. A query has one under itself, under each rewrite
/// and under each variable, but does not mark those as keys.
fn is_key_of_a_query(context: &mut Context, key: &Atom) -> Result<bool> {
    // A variable can lie at any depth below its query.
    let is_variable = key.atom_type().is_any(&[VariableNode, TypedVariableLink]);
    let mut waiting = vec![key.clone()];
    waiting.extend(context.space().incoming_of_type(key, QueryLink));
    let mut visited = foldhash::HashSet::default();
    while let Some(atom) = waiting.pop() {
        if matches!(atom.atom_type(), types::MeetLink | types::QueryLink)
            && context
                .values(&atom)?
                .any(|(other, _)| other.same_content(key))
        {
            return Ok(true);
        }
        if is_variable && visited.insert(atom.clone()) {
            waiting.extend(context.space().incoming(&atom));
        }
    }
    Ok(false)
}

fn all_present(context: &mut Context, link: &Atom) -> Result<bool> {
    context.memo.note_read();
    let space = context.space();
    Ok(link
        .members()
        .iter()
        .all(|member| space.find(member).is_some()))
}

fn none_present(context: &mut Context, link: &Atom) -> Result<bool> {
    context.memo.note_read();
    let space = context.space();
    Ok(link
        .members()
        .iter()
        .all(|member| space.find(member).is_none()))
}
