//! `Split` and `JsonSplit`, which take text apart: into its words, or into the values of its JSON.

use super::collections::{Conversion, collect};
use super::json;
use crate::depth::descend;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::term::{Term, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[(SplitLink, Pure(split)), (JsonSplitLink, Pure(split))];

fn split(context: &mut Context, link: &Atom) -> Result<Term> {
    let Conversion { ty, source } = Conversion::of(context, link)?;
    let mut parts = split_value(context, link, &source)?;
    let Some(ty) = ty else {
        return Ok(parts.into());
    };
    if ty.is_a(Link) {
        let node_type = match &source {
            Value::Atom(node) => node.atom_type(),
            _ => ItemNode,
        };
        parts = with_nodes(node_type, &parts)?;
    }
    let members = parts.as_values().unwrap_or(std::slice::from_ref(&parts));
    collect(context, ty, members)
}

/// Splits a node's name, some strings, or each member of a LinkValue. The words of a node are nodes
/// of its type.
fn split_value(context: &mut Context, link: &Atom, source: &Value) -> Result<Value> {
    let is_json = link.is_a(JsonSplitLink);
    let mut parts = Vec::new();
    match &*context.contents(source)? {
        Value::Void => return Ok(Value::Void),
        Value::Atom(node) if !node.is_link() => {
            if is_json {
                return json::parse(node.name());
            }
            for word in words(node.name()) {
                parts.push(context.store(Atom::node(node.atom_type(), word)?.into())?);
            }
        }
        Value::String(texts) if is_json && texts.len() == 1 => return json::parse(&texts[0]),
        Value::String(texts) => {
            for text in texts {
                if is_json {
                    parts.push(json::parse(text)?);
                } else {
                    parts.extend(words(text).map(Value::from));
                }
            }
        }
        Value::Link(members) if members.len() == 1 => {
            return descend(1, || split_value(context, link, &members[0]));
        }
        Value::Link(members) => {
            for member in members {
                parts.push(descend(1, || split_value(context, link, member))?);
            }
        }
        _ => return Err(wrong_operand(link, "text", source)),
    }
    Ok(parts.into())
}

/// Splits at what C's `isspace` takes for white space. Rust's own method leaves out `\v`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\t', '\n', '\r', '\x0b', '\x0c'])
        .filter(|word| !word.is_empty())
}

/// The same parts with a node for each string, so that a link can hold them.
fn with_nodes(ty: Type, parts: &Value) -> Result<Value> {
    match parts {
        Value::String(texts) => Atom::node(ty, &texts.concat()).map(Value::Atom),
        Value::Link(members) => descend(1, || {
            let mut converted = Vec::with_capacity(members.len());
            for member in members {
                converted.push(with_nodes(ty, member)?);
            }
            Ok(converted.into())
        }),
        other => Ok(other.clone()),
    }
}
