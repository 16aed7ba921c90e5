//! Equal and Exclusive: when the results of their members count as the same.

use crate::error::Result;
use crate::exec::Context;
use crate::exec::term::refusal;
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::Value;

/// Whether two results say the same, although their types may differ: a text and the node of that
/// name, or numbers of any kind. Numbers are compared in the lesser of their precisions.
fn say_the_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(texts), Value::Atom(node)) | (Value::Atom(node), Value::String(texts)) => {
            let has_a_name = node.is_a(Node) && !node.is_a(NumberNode);
            has_a_name && texts[..] == [node.name()]
        }
        (Value::Float(floats), Value::Atom(node)) | (Value::Atom(node), Value::Float(floats)) => {
            node.numbers().is_some_and(|numbers| numbers[..] == floats[..])
        }
        (Value::Float32(_), Value::Float32(_)) => a == b,
        (Value::Float32(singles), other) | (other, Value::Float32(singles)) => other
            .as_floats()
            .is_some_and(|doubles| doubles.iter().map(|&n| n as f32).eq(singles.iter().copied())),
        _ => a == b,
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
        let is_call = part.atom_type().is_any(&[ExecutionOutputLink, ProcedureNode, NameNode]);
        if is_call || part.is_a(ValueOfLink) || part.is_constant_value() {
            return true;
        }
        waiting.extend(part.members());
    }
    false
}

impl Context {
    /// Data is compared by what it says. Elsewhere the types must agree too, as in the reference.
    fn are_same(&self, link: &Atom, a: &Value, b: &Value) -> bool {
        say_the_same(a, b) && (self.is_in_test || a == b || reads_data(link))
    }

    pub(super) fn equal(&mut self, link: &Atom) -> Result<bool> {
        let members = link.members().iter().filter(|member| !member.is_a(VariableNode));
        let mut compared = Vec::new();
        for result in self.results(members)? {
            let contents = self.contents(&result)?;
            compared.push(match (&*contents, result.is_a(ContainerValue)) {
                (Value::Link(members), true) if members.len() > 1 => {
                    return Err(refusal(link, "a container of one atom", &result));
                }
                (Value::Link(members), true) if members.len() == 1 => members[0].clone(),
                (contents, _) => contents.clone(),
            });
        }
        // A value can say the same as two atoms that differ, so an atom is the measure if there is one.
        let measure =
            compared.iter().find(|result| result.as_atom().is_some()).or(compared.first());
        Ok(measure.is_none_or(|measure| {
            compared
                .iter()
                .all(|other| std::ptr::eq(measure, other) || self.are_same(link, measure, other))
        }))
    }

    pub(super) fn exclusive(&mut self, link: &Atom) -> Result<bool> {
        let mut results = self.results(link.members())?;
        for result in &mut results {
            *result = self.contents(result)?.into_owned();
        }
        let mut atoms = foldhash::HashSet::default();
        for (position, result) in results.iter().enumerate() {
            let is_repeated = match result {
                Value::Atom(atom) => !atoms.insert(ByContent(atom.clone())),
                value => results.iter().enumerate().any(|(other_position, other)| {
                    other_position != position && self.are_same(link, value, other)
                }),
            };
            if is_repeated {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
