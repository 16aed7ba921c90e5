//! Links that ask about an atom or value: its size, type, holders, keys, messages and space.

use super::read::{atom_for, atom_in, seen};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::numeric::evaluate_as_terms;
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (SizeOfLink, Pure(size_of)),
    (TypeOfLink, Pure(type_of)),
    (IncomingOfLink, Pure(incoming_of)),
    (
        KeysOfLink,
        Pure(|context, link| {
            union_over(context, link, |context, atom| {
                Ok(context.values(atom)?.map(|(key, _)| key).collect())
            })
        }),
    ),
    (
        MessagesOfLink,
        Pure(|context, link| union_over(context, link, messages)),
    ),
    (AtomSpaceOfLink, Pure(space_of)),
];

fn messages(_: &mut Context, atom: &Atom) -> Result<Vec<Atom>> {
    let names = atom
        .object()
        .map(|object| object.messages())
        .unwrap_or_default();
    names
        .iter()
        .map(|name| Atom::node(PredicateNode, name))
        .collect()
}

impl Context {
    /// How many members a value has. A node has one, and a Number its length. A stream is sampled
    /// and an open container awaited, but nothing is downloaded.
    #[doc(hidden)]
    pub fn count_members(&mut self, value: &Value) -> Result<usize> {
        Ok(match value {
            Value::Void => 0,
            Value::Atom(atom) if atom.is_link() || atom.is_word() => atom.members().len(),
            Value::Atom(atom) => atom.to_space().map_or_else(
                || atom.numbers().map_or(1, |it| it.len()),
                |space| space.parents().len(),
            ),
            Value::Float(items) => items.len(),
            Value::Float32(items) => items.len(),
            Value::Bool(items) => items.len(),
            Value::String(items) => items.len(),
            Value::Link(items) | Value::Section(items) => items.len(),
            Value::Foreign(foreign) => match foreign.known_len() {
                Some(len) => len,
                None => {
                    let contents = self.contents(value)?;
                    self.count_members(&contents)?
                }
            },
        })
    }
}

fn size_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let mut total = 0;
    for member in link.members() {
        if member.is_a(IncomingOfLink) {
            total += degree(context, member)?;
            continue;
        }
        total += match evaluate_as_terms(context, member)? {
            Term::Value(value) => context.count_members(&value)?,
            Term::Numeric(numeric) => numeric.len(),
            Term::Truth(_) => 1,
        };
    }
    Ok(Term::floats(&[total as f64]))
}

fn type_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let nodes = link.members().iter().map(|member| {
        let ty = evaluate(context, member)?.value_type();
        context.keep_result(Atom::node(TypeNode, ty.name())?.into())
    });
    Ok(
        match <[Value; 1]>::try_from(nodes.collect::<Result<Vec<_>>>()?) {
            Ok([only]) => only.into(),
            Err(several) => several.into(),
        },
    )
}

/// Executes a member of `link` that must name a type.
pub(in crate::exec) fn named_type(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
) -> Result<Type> {
    let mut node = atom_for(context, member)?.into_owned();
    if node.is_a(DefinedTypeNode) {
        node = context
            .space()
            .binding(DefineLink, &node)
            .ok_or_else(|| Error::Undefined {
                name: node.excerpt(),
            })?;
    }
    node.named_type()
        .ok_or_else(|| wrong_operand(link, "a Type", &node.into()))
}

/// The atom whose holders an IncomingOf asks for, and their type if it names one.
fn held_atom(context: &mut Context, link: &Atom) -> Result<(Option<Atom>, Option<Type>)> {
    context.memo.note_sample();
    let [member, only @ ..] = link.members() else {
        return Err(wrong_arity(link, "an atom"));
    };
    let term = evaluate(context, member)?;
    let only = only
        .first()
        .map(|only| named_type(context, link, only))
        .transpose()?;
    Ok((atom_in(context, term)?, only))
}

/// How many holders an IncomingOf would list.
fn degree(context: &mut Context, link: &Atom) -> Result<usize> {
    let (Some(atom), only) = held_atom(context, link)? else {
        return Ok(0);
    };
    if atom.may_be_pattern() {
        return Ok(context.space().incoming_count(&atom, only));
    }
    Ok(context.space().incoming_fact_count(&atom, only))
}

fn incoming_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let (Some(atom), only) = held_atom(context, link)? else {
        return Ok(Vec::<Value>::new().into());
    };
    let space = context.space();
    let mut holders: Vec<Atom> = match only {
        None => space.incoming(&atom).collect(),
        Some(ty) => space.incoming_of_type(&atom, ty).collect(),
    };
    if !atom.may_be_pattern() {
        holders.retain(|link| !space.is_pattern(link));
    }
    Ok(Value::Link(holders.into_iter().map(Value::Atom).collect()).into())
}

fn union_over(
    context: &mut Context,
    link: &Atom,
    list: fn(&mut Context, &Atom) -> Result<Vec<Atom>>,
) -> Result<Term> {
    context.memo.note_read();
    let (mut visited, mut union) = (foldhash::HashSet::default(), Vec::new());
    for member in link.members() {
        let atom = atom_for(context, member)?;
        let atom = seen(context, &atom);
        for found in list(context, &atom)? {
            if visited.insert(ByContent(found.clone())) {
                union.push(Value::Atom(seen(context, &found).into_owned()));
            }
        }
    }
    Ok(union.into())
}

fn space_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    let atom = atom_for(context, member)?;
    let home = atom.space().or_else(|| seen(context, &atom).space());
    Ok(home.as_ref().unwrap_or(context.space()).into())
}
