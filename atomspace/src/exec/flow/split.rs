//! Split and JsonSplit, which take text apart.

use super::collections::{collect, type_and_source};
use super::json;
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[(SplitLink, Pure(split)), (JsonSplitLink, Pure(split))];

fn split(context: &mut Context, link: &Atom) -> Result<Term> {
    let (ty, source) = type_and_source(context, link)?;
    let parts = parts(context, link, &source)?;
    let Some(ty) = ty else {
        return Ok(parts.into());
    };
    let parts = if ty.is_a(Link) {
        as_nodes(source.as_atom().map_or(ItemNode, Atom::atom_type), &parts)?
    } else {
        parts
    };
    collect(
        context,
        ty,
        parts.as_values().unwrap_or(std::slice::from_ref(&parts)),
    )
}

fn parts(context: &mut Context, link: &Atom, source: &Value) -> Result<Value> {
    let is_json = link.is_a(JsonSplitLink);
    let parse = |text: &str| {
        json::parse(text).map_err(|fault| {
            Error::foreign(format!(
                "JsonSplit cannot read {}: {fault}",
                Value::from(text).excerpt()
            ))
        })
    };
    let parts: Result<Vec<Value>> = match &*context.contents(source)? {
        Value::Atom(node) if node.is_link() => Err(wrong_operand(link, "text", source)),
        Value::Atom(node) if is_json => return parse(node.name()),
        Value::Atom(node) => words(node.name())
            .map(|word| context.keep(Atom::node(node.atom_type(), word)?.into()))
            .collect(),
        Value::String(texts) if is_json && texts.len() == 1 => return parse(&texts[0]),
        Value::String(texts) if is_json => texts.iter().map(|text| parse(text)).collect(),
        Value::String(texts) => Ok(texts
            .iter()
            .flat_map(|text| words(text))
            .map(Value::from)
            .collect()),
        Value::Link(members) if members.len() == 1 => {
            return descend(1, || parts(context, link, &members[0]));
        }
        Value::Link(members) => members
            .iter()
            .map(|member| descend(1, || parts(context, link, member)))
            .collect(),
        Value::Void => return Ok(Value::Void),
        _ => Err(wrong_operand(link, "text", source)),
    };
    parts.map(Value::from)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\t', '\n', '\r', '\x0b', '\x0c'])
        .filter(|word| !word.is_empty())
}

/// The same parts with a node for each string, so that a link can hold them.
fn as_nodes(ty: Type, parts: &Value) -> Result<Value> {
    match parts {
        Value::String(texts) => Atom::node(ty, &texts.concat()).map(Value::Atom),
        Value::Link(members) => descend(1, || {
            members
                .iter()
                .map(|member| as_nodes(ty, member))
                .collect::<Result<Vec<_>>>()
        })
        .map(Value::from),
        other => Ok(other.clone()),
    }
}
