//! Links that ask about an atom or a value: its size, type, incoming set, keys, messages and space.

use super::read::{evaluate_to_atom, into_atom, visible_copy};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate};
use crate::exec::numeric::evaluate_as_terms;
use crate::exec::rewrite::terms_to_count;
use crate::exec::term::{Term, exactly, wrong_arity, wrong_operand};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (SizeOfLink, Pure(size_of)),
    (TypeOfLink, Pure(type_of)),
    (IncomingOfLink, Pure(incoming_of)),
    (KeysOfLink, Pure(keys_of)),
    (MessagesOfLink, Pure(messages_of)),
    (AtomSpaceOfLink, Pure(space_of)),
];

/// See [`Context::count_members`].
pub(in crate::exec) fn count_members(context: &mut Context, value: &Value) -> Result<usize> {
    Ok(match value {
        Value::Void => 0,
        Value::Atom(atom) => size_of_atom(atom),
        Value::Float(items) => items.len(),
        Value::Float32(items) => items.len(),
        Value::Bool(items) => items.len(),
        Value::String(items) => items.len(),
        Value::Link(items) | Value::Section(items) => items.len(),
        Value::Foreign(foreign) => match foreign.known_len() {
            Some(len) => len,
            None => {
                let contents = context.contents(value)?;
                count_members(context, &contents)?
            }
        },
    })
}

fn size_of_atom(atom: &Atom) -> usize {
    if atom.is_link() || atom.is_word() {
        atom.members().len()
    } else if let Some(space) = atom.to_space() {
        space.parents().len()
    } else if let Some(numbers) = atom.numbers() {
        numbers.len()
    } else {
        1
    }
}

/// Gives the total size of what the members give. A formula is not computed for that.
fn size_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let mut total = 0;
    for member in link.members() {
        if member.is_a(IncomingOfLink) {
            total += count_incoming(context, member)?;
            continue;
        }
        let result = if member.atom_type() == MeetLink {
            terms_to_count(context, member)?
        } else {
            evaluate_as_terms(context, member)?
        };
        total += match result {
            Term::Value(value) => count_members(context, &value)?,
            Term::Numeric(numbers) => numbers.len(),
            Term::Truth(_) => 1,
        };
    }
    Ok(Term::floats(&[total as f64]))
}

/// Gives the Type of what its member gives, or a LinkValue of several.
fn type_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let mut nodes = Vec::with_capacity(link.members().len());
    for member in link.members() {
        let ty = evaluate(context, member)?.value_type();
        nodes.push(context.store_answer(&Atom::node(TypeNode, ty.name())?)?);
    }
    Ok(match nodes.len() {
        1 => nodes.remove(0).into(),
        _ => nodes.into(),
    })
}

/// Executes a member of `link` that must name a type.
pub(in crate::exec) fn named_type(
    context: &mut Context,
    link: &Atom,
    member: &Atom,
) -> Result<Type> {
    let mut node = evaluate_to_atom(context, member)?.into_owned();
    if node.is_a(DefinedTypeNode) {
        let Some(definition) = context.space().binding(DefineLink, &node) else {
            return Err(Error::Undefined {
                name: node.excerpt(),
            });
        };
        node = definition;
    }
    node.named_type()
        .ok_or_else(|| wrong_operand(link, "a Type", &node.into()))
}

/// The executed members of an `IncomingOf`.
struct IncomingOf {
    atom: Atom,
    /// The type of the links that are asked for. `None` means all.
    ty: Option<Type>,
}

impl IncomingOf {
    /// `None` if the first member gives no atom, and so has no incoming set.
    fn read(context: &mut Context, link: &Atom) -> Result<Option<Self>> {
        // Adding any result to the space can change an incoming set, so it is never memoised.
        context.memo.note_sample();
        let [member, rest @ ..] = link.members() else {
            return Err(wrong_arity(link, "an atom"));
        };
        let result = evaluate(context, member)?;
        let ty = match rest.first() {
            Some(ty) => Some(named_type(context, link, ty)?),
            None => None,
        };
        Ok(into_atom(context, result)?.map(|atom| Self { atom, ty }))
    }
}

/// Gives the facts in an atom's incoming set. For a part of a pattern, it gives patterns too.
fn incoming_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let Some(IncomingOf { atom, ty }) = IncomingOf::read(context, link)? else {
        return Ok(Vec::<Value>::new().into());
    };
    let space = context.space();
    let mut links: Vec<Atom> = match ty {
        None => space.incoming(&atom).collect(),
        Some(ty) => space.incoming_of_type(&atom, ty).collect(),
    };
    if !atom.may_be_pattern() {
        links.retain(|link| !space.is_pattern(link));
    }
    Ok(Value::Link(links.into_iter().map(Value::Atom).collect()).into())
}

/// How many links an `IncomingOf` would give. They are not listed for that.
fn count_incoming(context: &mut Context, link: &Atom) -> Result<usize> {
    let Some(IncomingOf { atom, ty }) = IncomingOf::read(context, link)? else {
        return Ok(0);
    };
    if atom.may_be_pattern() {
        Ok(context.space().incoming_count(&atom, ty))
    } else {
        Ok(context.space().incoming_fact_count(&atom, ty))
    }
}

fn keys_of(context: &mut Context, link: &Atom) -> Result<Term> {
    union_over_members(context, link, |context, atom| {
        Ok(context.values(atom)?.map(|(key, _)| key).collect())
    })
}

fn messages_of(context: &mut Context, link: &Atom) -> Result<Term> {
    union_over_members(context, link, |_, atom| {
        let Some(object) = atom.object() else {
            return Ok(Vec::new());
        };
        let names = object.messages().iter();
        names.map(|name| Atom::node(PredicateNode, name)).collect()
    })
}

/// A LinkValue of the different atoms that `list` gives for the atoms of the members.
fn union_over_members(
    context: &mut Context,
    link: &Atom,
    list: fn(&mut Context, &Atom) -> Result<Vec<Atom>>,
) -> Result<Term> {
    context.memo.note_read();
    let mut seen = foldhash::HashSet::default();
    let mut union = Vec::new();
    for member in link.members() {
        let atom = evaluate_to_atom(context, member)?;
        let atom = visible_copy(context, &atom);
        for found in list(context, &atom)? {
            if seen.insert(ByContent(found.clone())) {
                union.push(Value::Atom(visible_copy(context, &found).into_owned()));
            }
        }
    }
    Ok(union.into())
}

/// Gives the space that has an atom. For an atom that no space has, it gives the current one.
fn space_of(context: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    let atom = evaluate_to_atom(context, member)?;
    let home = atom
        .space()
        .or_else(|| visible_copy(context, &atom).space());
    Ok(home.as_ref().unwrap_or(context.space()).into())
}
