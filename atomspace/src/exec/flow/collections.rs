//! CollectionOf and Concatenate, which move members from one kind of collection into another.

use super::describe::named_type;
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::{Value, Vector};

pub const RULES: Rules = &[
    (CollectionOfLink, Pure(collection_of)),
    (ConcatenateLink, Pure(concatenate)),
];

/// The members of any kind of LinkValue. A stream is sampled, and an open container awaited.
pub(in crate::exec) fn link_value_members(
    context: &mut Context,
    value: &Value,
) -> Result<Option<Vector<Value>>> {
    if !value.is_a(LinkValue) {
        return Ok(None);
    }
    Ok(match context.contents(value)?.into_owned() {
        Value::Link(members) | Value::Section(members) => Some(members),
        Value::Void => Some(Vector::default()),
        other => Some([other].into()),
    })
}

/// The members of a link, or of any kind of LinkValue.
pub(in crate::exec) fn members_of(
    context: &mut Context,
    value: &Value,
) -> Result<Option<Vector<Value>>> {
    match value {
        Value::Atom(link) if link.is_link() => {
            Ok(Some(link.members().iter().map(Value::from).collect()))
        }
        _ => link_value_members(context, value),
    }
}

/// The type that a link asks for, if it does, and its executed source.
pub(super) fn type_and_source(context: &mut Context, link: &Atom) -> Result<(Option<Type>, Value)> {
    match link.members() {
        [source] => Ok((None, evaluate_to_value(context, source)?)),
        [ty, source] => Ok((
            Some(named_type(context, link, ty)?),
            evaluate_to_value(context, source)?,
        )),
        _ => Err(wrong_arity(link, "a source, perhaps after a Type")),
    }
}

/// Puts members into a new collection of type `ty`.
pub(super) fn collect(context: &mut Context, ty: Type, members: &[Value]) -> Result<Term> {
    if ty.is_a(Link) {
        let link = link_of(context, ty, members)?;
        return context.keep(link.into()).map(Term::Value);
    }
    context.memo.note_sample();
    if ty == FlatStream {
        context.make_value(ty, &[members.into()])
    } else {
        context.make_value(ty, members)
    }
    .map(Term::Value)
}

/// A link in which LinkValues have become Lists, and VoidValues are left out.
pub(in crate::exec) fn link_of(context: &mut Context, ty: Type, members: &[Value]) -> Result<Atom> {
    let mut atoms = Vec::with_capacity(members.len());
    for member in members {
        if let Value::Atom(atom) = member {
            atoms.push(atom.clone());
        } else if let Some(inner) = link_value_members(context, member)? {
            atoms.push(descend(1, || link_of(context, ListLink, &inner))?);
        } else if !member.is_a(VoidValue) {
            return Err(Error::wrong_operand(
                ty.short_name(),
                "atoms as its members",
                member,
            ));
        }
    }
    Atom::link(ty, &atoms)
}

fn collection_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let (ty, source) = type_and_source(context, link)?;
    let is_stored = link
        .members()
        .last()
        .is_some_and(|source| source.is_a(ValueOfLink));
    let members = match members_of(context, &source)? {
        Some(members) if is_stored && ty.is_none_or(|ty| ty.is_a(Link)) => atom_fields(members),
        Some(members) => members,
        None if source.as_atom().is_some() => [source].into(),
        None => return Err(wrong_operand(link, "an atom or a LinkValue", &source)),
    };
    let ty = ty.unwrap_or(SetLink);
    if ty.is_a(Link)
        && link
            .members()
            .last()
            .is_some_and(|source| source.is_a(SatisfyingLink))
    {
        let answers = link_of(context, ty, &members)?;
        return context.keep_result(answers.into()).map(Term::Value);
    }
    collect(context, ty, &members)
}

fn concatenate(context: &mut Context, link: &Atom) -> Result<Term> {
    let (ty, source) = type_and_source(context, link)?;
    let Some(members) = members_of(context, &source)? else {
        return if source.as_atom().is_some() {
            Ok(source.into())
        } else {
            Err(wrong_operand(link, "an atom or a LinkValue", &source))
        };
    };
    let mut opened = Vec::with_capacity(members.len());
    for member in &members {
        let inner = if source.as_atom().is_some() {
            members_of(context, member)?
        } else {
            link_value_members(context, member)?
        };
        opened.extend_from_slice(inner.as_deref().unwrap_or(std::slice::from_ref(member)));
    }
    collect(
        context,
        ty.or(source.as_atom().map(Atom::atom_type))
            .unwrap_or(LinkValue),
        &opened,
    )
}

/// A stored LinkValue that has atoms beside plain vectors is a record, whose collection is those atoms.
fn atom_fields(fields: Vector<Value>) -> Vector<Value> {
    if !fields.iter().any(|field| field.as_atom().is_some()) {
        return fields;
    }
    fields
        .iter()
        .filter(|field| field.as_atom().is_some() || field.is_a(LinkValue))
        .cloned()
        .collect()
}
