//! `CollectionOf` and `Concatenate`, which move members from one kind of collection into another.
//!
//! A collection is a link, or any kind of LinkValue: a plain one, a container or a stream.

use super::construct::make_value;
use super::describe::named_type;
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::store::Atom;
use crate::types::*;
use crate::value::{Value, Vector};

pub(super) const RULES: Rules = &[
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
    Ok(Some(match context.contents(value)?.into_owned() {
        Value::Link(members) | Value::Section(members) => members,
        Value::Void => Vector::default(),
        other => [other].into(),
    }))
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

/// The values as atoms, if all of them are.
pub(in crate::exec) fn as_atoms(values: &[Value]) -> Option<Vec<&Atom>> {
    values.iter().map(Value::as_atom).collect()
}

/// A link of these members. A LinkValue among them becomes a List, and a VoidValue is left out.
pub(in crate::exec) fn link_of(context: &mut Context, ty: Type, members: &[Value]) -> Result<Atom> {
    let mut atoms = Vec::with_capacity(members.len());
    for member in members {
        if let Value::Atom(atom) = member {
            atoms.push(atom.clone());
        } else if let Some(inner) = link_value_members(context, member)? {
            atoms.push(descend(1, || link_of(context, ListLink, &inner))?);
        } else if !member.is_a(VoidValue) {
            let expected = "atoms as its members";
            return Err(Error::wrong_operand(ty.short_name(), expected, member));
        }
    }
    Atom::link(ty, &atoms)
}

/// The executed members of a link that takes a source, perhaps after a Type.
pub(super) struct Conversion {
    /// The type of collection that is asked for.
    pub ty: Option<Type>,
    pub source: Value,
}

impl Conversion {
    pub fn of(context: &mut Context, link: &Atom) -> Result<Self> {
        let (ty, source) = match link.members() {
            [source] => (None, source),
            [ty, source] => (Some(named_type(context, link, ty)?), source),
            _ => return Err(wrong_arity(link, "a source, perhaps after a Type")),
        };
        let source = evaluate_to_value(context, source)?;
        Ok(Self { ty, source })
    }
}

/// Puts members into a new collection of type `ty`.
pub(super) fn collect(context: &mut Context, ty: Type, members: &[Value]) -> Result<Term> {
    if ty.is_a(Link) {
        let link = link_of(context, ty, members)?;
        return context.store(link.into()).map(Term::Value);
    }
    // A stream or a container has state, so the memo must not share one between two mentions.
    context.memo.note_sample();
    let collection = if ty == FlatStream {
        make_value(context, ty, &[members.into()])?
    } else {
        make_value(context, ty, members)?
    };
    Ok(collection.into())
}

/// Gives the members of the source in a collection of another type, which by default is a Set.
fn collection_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let Conversion { ty, source } = Conversion::of(context, link)?;
    let ty = ty.unwrap_or(SetLink);
    let written = &link.members()[link.members().len() - 1];

    let members = match members_of(context, &source)? {
        Some(fields) if ty.is_a(Link) && written.is_a(ValueOfLink) => atom_fields(fields),
        Some(members) => members,
        None if source.as_atom().is_some() => [source].into(),
        None => return Err(wrong_operand(link, "an atom or a LinkValue", &source)),
    };
    if ty.is_a(Link) && written.is_a(SatisfyingLink) {
        let matches = link_of(context, ty, &members)?;
        return context.store_answer(&matches).map(Term::Value);
    }
    collect(context, ty, &members)
}

/// Leaves the plain vectors out of a stored LinkValue that also has atoms. Such a value is a
/// record, and a link can hold only its atoms.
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

/// Flattens one level: the links inside a link, or the LinkValues inside any collection.
fn concatenate(context: &mut Context, link: &Atom) -> Result<Term> {
    let Conversion { ty, source } = Conversion::of(context, link)?;
    let source_type = source.as_atom().map(Atom::atom_type);
    let Some(members) = members_of(context, &source)? else {
        return match source_type {
            Some(_) => Ok(source.into()),
            None => Err(wrong_operand(link, "an atom or a LinkValue", &source)),
        };
    };

    let mut flat = Vec::with_capacity(members.len());
    for member in &members {
        let inner = match source_type {
            Some(_) => members_of(context, member)?,
            None => link_value_members(context, member)?,
        };
        match inner {
            Some(inner) => flat.extend_from_slice(&inner),
            None => flat.push(member.clone()),
        }
    }
    collect(context, ty.or(source_type).unwrap_or(LinkValue), &flat)
}
