//! Equal, Exclusive, Member and Subset: when the results of their members count as the same.

use super::conditions::results;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::flow::atom_for;
use crate::exec::term::{exactly, wrong_operand};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::Value;

/// `Equal` forgives doubles the rounding of one operation, as in 0.1 + 0.2.
const STEPS_FORGIVEN: u64 = 1;

/// A number as it is compared with an `f32`. A whole one is a count or an identifier, and is not rounded.
pub(super) fn as_single(number: f64) -> f64 {
    if number.fract() == 0.0 {
        number
    } else {
        f64::from(number as f32)
    }
}

/// Whether two results say the same, although their types may differ: a text and the node of that
/// name, or numbers of any kind. Numbers are compared in the lesser of their precisions.
fn say_the_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        _ if a.has_long_integers() || b.has_long_integers() => a.has_same_integers(b),
        (Value::String(texts), Value::Atom(node)) | (Value::Atom(node), Value::String(texts)) => {
            let has_a_name = node.is_a(Node) && !node.is_a(NumberNode);
            has_a_name && texts[..] == [node.name()]
        }
        (Value::Float(floats), Value::Atom(node)) | (Value::Atom(node), Value::Float(floats)) => {
            node.numbers()
                .is_some_and(|numbers| numbers[..] == floats[..])
        }
        (Value::Float32(_), Value::Float32(_)) => a == b,
        (Value::Float32(singles), other) | (other, Value::Float32(singles)) => {
            let singles = singles.iter().map(|&single| f64::from(single));
            other
                .as_floats()
                .is_some_and(|doubles| singles.eq(doubles.iter().copied().map(as_single)))
        }
        _ => a.is_within(b, STEPS_FORGIVEN),
    }
}

/// Whether an expression reads a value from an atom, or has one written in it.
fn reads_data(expression: &Atom) -> bool {
    let mut waiting = vec![expression];
    let mut visited = foldhash::HashSet::default();
    while let Some(part) = waiting.pop() {
        if part.is_a(SizeOfLink) || !part.is_executable() || !visited.insert(part) {
            continue;
        }
        let is_call = part
            .atom_type()
            .is_any(&[ExecutionOutputLink, ProcedureNode, NameNode]);
        if is_call || part.is_a(ValueOfLink) || part.is_constant_value() {
            return true;
        }
        waiting.extend(part.members());
    }
    false
}

/// Data is compared by what it says. Elsewhere the types must agree too, as in the reference.
fn are_same(context: &Context, link: &Atom, a: &Value, b: &Value) -> bool {
    say_the_same(a, b) && (context.is_in_test || a == b || reads_data(link))
}

/// A result's contents, unless doubles might not hold them.
fn comparable(context: &mut Context, result: &Value) -> Result<Value> {
    if result.has_long_integers() {
        return Ok(result.clone());
    }
    Ok(context.contents(result)?.into_owned())
}

pub(super) fn equal(context: &mut Context, link: &Atom) -> Result<bool> {
    let members = link
        .members()
        .iter()
        .filter(|member| !member.is_a(VariableNode));
    let mut compared = Vec::new();
    for result in results(context, members)? {
        let contents = comparable(context, &result)?;
        compared.push(match (&contents, result.is_a(ContainerValue)) {
            (Value::Link(members), true) if members.len() > 1 => {
                return Err(wrong_operand(link, "a container of one atom", &result));
            }
            (Value::Link(members), true) if members.len() == 1 => members[0].clone(),
            (contents, _) => contents.clone(),
        });
    }
    // A value can say the same as two atoms that differ, so an atom is the measure if there is one.
    let measure = compared
        .iter()
        .find(|result| result.as_atom().is_some())
        .or(compared.first());
    Ok(measure.is_none_or(|measure| {
        compared
            .iter()
            .all(|other| std::ptr::eq(measure, other) || are_same(context, link, measure, other))
    }))
}

pub(super) fn exclusive(context: &mut Context, link: &Atom) -> Result<bool> {
    let mut results = results(context, link.members())?;
    for result in &mut results {
        *result = comparable(context, result)?;
    }
    let mut atoms = foldhash::HashSet::default();
    for (position, result) in results.iter().enumerate() {
        let is_repeated = match result {
            Value::Atom(atom) => !atoms.insert(ByContent(atom.clone())),
            value => results.iter().enumerate().any(|(other_position, other)| {
                other_position != position && are_same(context, link, value, other)
            }),
        };
        if is_repeated {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn member(context: &mut Context, link: &Atom) -> Result<bool> {
    let [item, collection] = exactly(link)?;
    let item = side_of_membership(context, item)?;
    let item = comparable(context, &item)?;
    let members = collected(context, collection)?.unwrap_or_default();
    Ok(members
        .iter()
        .any(|member| are_same(context, link, &item, member)))
}

pub(super) fn subset(context: &mut Context, link: &Atom) -> Result<bool> {
    let [part, whole] = exactly(link)?;
    let (Some(part), Some(whole)) = (collected(context, part)?, collected(context, whole)?) else {
        return Ok(false);
    };
    let atoms: foldhash::HashSet<_> = whole
        .iter()
        .filter_map(Value::as_atom)
        .cloned()
        .map(ByContent)
        .collect();
    Ok(part.iter().all(|item| {
        item.as_atom()
            .is_some_and(|atom| atoms.contains(&ByContent(atom.clone())))
            || whole
                .iter()
                .any(|member| are_same(context, link, item, member))
    }))
}

/// A condition or a fact stands for itself, since a Set can hold it.
fn side_of_membership(context: &mut Context, side: &Atom) -> Result<Value> {
    if side.is_a(EvaluatableLink) && !side.is_a(ValueOfLink) {
        return Ok(atom_for(context, side)?.into_owned().into());
    }
    evaluate_to_value(context, side)
}

/// The members of a Set or a LinkValue, or the elements of a vector. Other atoms are no collections.
fn collected(context: &mut Context, expression: &Atom) -> Result<Option<Vec<Value>>> {
    let collection = side_of_membership(context, expression)?;
    Ok(Some(match &*context.contents(&collection)? {
        Value::Atom(set) if set.is_a(SetLink) => set.members().iter().map(Value::from).collect(),
        Value::String(texts) => texts.iter().map(|text| text.as_str().into()).collect(),
        Value::Float(numbers) => numbers.iter().map(|&number| number.into()).collect(),
        Value::Float32(numbers) => numbers.iter().map(|&number| [number].into()).collect(),
        Value::Bool(bits) => bits.iter().map(|&bit| bit.into()).collect(),
        Value::Link(members) | Value::Section(members) => members
            .iter()
            .map(|member| comparable(context, member))
            .collect::<Result<_>>()?,
        _ => return Ok(None),
    }))
}
