//! `Equal`, `Exclusive`, `Member` and `Subset`, and when two results count as the same.
//!
//! Stored data is compared *by content*: a text equals the node of that name, and numbers of
//! different types equal each other. That applies in a query's test, and wherever an expression
//! reads a value. Elsewhere the types must agree too, as they must in the reference.

use super::conditions::evaluate_members;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::flow::{evaluate_to_atom, is_constant_value};
use crate::exec::term::{exactly, wrong_operand};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::Value;

/// How many units in the last place two equal doubles may be apart. That forgives the rounding of
/// one operation, as in 0.1 + 0.2.
const MAX_ULPS: u64 = 1;

/// Rounds a number for comparing it with an `f32`. A whole one is not rounded, since it is likely a
/// count or an identifier.
pub(super) fn round_to_single(number: f64) -> f64 {
    if number.fract() == 0.0 {
        number
    } else {
        f64::from(number as f32)
    }
}

/// Compares by content. Numbers are compared in the lesser of their precisions.
fn have_same_content(a: &Value, b: &Value) -> bool {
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
            let Some(doubles) = other.as_floats() else {
                return false;
            };
            let rounded = doubles.iter().copied().map(round_to_single);
            singles.iter().copied().map(f64::from).eq(rounded)
        }
        _ => a.is_within(b, MAX_ULPS),
    }
}

/// Whether an expression may read a value from an atom, or has one written in it.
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
        if is_call || part.is_a(ValueOfLink) || is_constant_value(part) {
            return true;
        }
        waiting.extend(part.members());
    }
    false
}

/// Whether two results count as the same for the comparison `link`.
fn are_same(context: &Context, link: &Atom, a: &Value, b: &Value) -> bool {
    have_same_content(a, b) && (context.is_in_test || a == b || reads_data(link))
}

/// The contents of a result. 64-bit integers stay as they are, since doubles may not hold them.
fn comparable(context: &mut Context, result: &Value) -> Result<Value> {
    if result.has_long_integers() {
        return Ok(result.clone());
    }
    Ok(context.contents(result)?.into_owned())
}

/// Whether all members give the same. A variable is left out, and a container stands for its item.
pub(super) fn equal(context: &mut Context, link: &Atom) -> Result<bool> {
    let members = link
        .members()
        .iter()
        .filter(|member| !member.is_a(VariableNode));
    let mut compared = Vec::new();
    for result in evaluate_members(context, members)? {
        let is_container = result.is_a(ContainerValue);
        compared.push(match comparable(context, &result)? {
            Value::Link(items) if is_container && items.len() > 1 => {
                return Err(wrong_operand(link, "a container of one atom", &result));
            }
            Value::Link(items) if is_container && items.len() == 1 => items[0].clone(),
            contents => contents,
        });
    }

    // One text can equal two nodes that differ. So all are compared with an atom, if there is one.
    let pivot = compared
        .iter()
        .position(|result| result.as_atom().is_some())
        .unwrap_or(0);
    for (position, other) in compared.iter().enumerate() {
        if position != pivot && !are_same(context, link, &compared[pivot], other) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether no two members give the same.
pub(super) fn exclusive(context: &mut Context, link: &Atom) -> Result<bool> {
    let mut results = evaluate_members(context, link.members())?;
    for result in &mut results {
        *result = comparable(context, result)?;
    }

    // Atoms are hashed. Any other value is compared with every result.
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
    let item = evaluate_side(context, item)?;
    let item = comparable(context, &item)?;
    let items = items_of(context, collection)?.unwrap_or_default();
    Ok(items
        .iter()
        .any(|other| are_same(context, link, &item, other)))
}

pub(super) fn subset(context: &mut Context, link: &Atom) -> Result<bool> {
    let [part, whole] = exactly(link)?;
    let (Some(part), Some(whole)) = (items_of(context, part)?, items_of(context, whole)?) else {
        return Ok(false);
    };

    let atoms = whole.iter().filter_map(Value::as_atom);
    let atoms: foldhash::HashSet<ByContent> = atoms.cloned().map(ByContent).collect();
    for item in &part {
        if let Value::Atom(atom) = item
            && atoms.contains(&ByContent(atom.clone()))
        {
            continue;
        }
        if !whole
            .iter()
            .any(|other| are_same(context, link, item, other))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Executes one side of a `Member` or a `Subset`. A condition or a fact stands for itself, since a
/// Set can hold it.
fn evaluate_side(context: &mut Context, side: &Atom) -> Result<Value> {
    if side.is_a(EvaluatableLink) && !side.is_a(ValueOfLink) {
        return Ok(evaluate_to_atom(context, side)?.into_owned().into());
    }
    evaluate_to_value(context, side)
}

/// The members of a Set or a LinkValue, or the elements of a vector. Other atoms have no items.
fn items_of(context: &mut Context, side: &Atom) -> Result<Option<Vec<Value>>> {
    let collection = evaluate_side(context, side)?;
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
