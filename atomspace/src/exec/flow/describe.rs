//! Links that ask about an atom or value: its size, type, holders, keys, messages and space.

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::numeric::Ready;
use crate::exec::term::{Term, exactly, miscounted, refusal};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (SizeOfLink, Pure(Context::size_of)),
    (TypeOfLink, Pure(Context::type_of)),
    (IncomingOfLink, Pure(Context::incoming_of)),
    (
        KeysOfLink,
        Pure(|context, link| {
            context.union_over(link, |context, atom| {
                Ok(context.values(atom)?.map(|(key, _)| key).collect())
            })
        }),
    ),
    (
        MessagesOfLink,
        Pure(|context, link| context.union_over(link, messages)),
    ),
    (AtomSpaceOfLink, Pure(Context::space_of)),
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

    fn size_of(&mut self, link: &Atom) -> Result<Term> {
        let mut total = 0;
        for member in link.members() {
            if member.is_a(IncomingOfLink) {
                total += self.degree(member)?;
                continue;
            }
            total += match self.evaluate_as_terms(member)? {
                Term::Value(value) => self.count_members(&value)?,
                Term::Numeric(numeric) => numeric.len(),
                Term::Truth(_) => 1,
            };
        }
        Ok(Term::ready(Ready::floats(&[total as f64])))
    }

    fn type_of(&mut self, link: &Atom) -> Result<Term> {
        let nodes = link.members().iter().map(|member| {
            let ty = self.evaluate(member)?.value_type();
            self.keep_result(Atom::node(TypeNode, ty.name())?.into())
        });
        Ok(
            match <[Value; 1]>::try_from(nodes.collect::<Result<Vec<_>>>()?) {
                Ok([only]) => only.into(),
                Err(several) => several.into(),
            },
        )
    }

    /// Executes a member of `link` that must name a type.
    pub(in crate::exec) fn named_type(&mut self, link: &Atom, member: &Atom) -> Result<Type> {
        let mut node = self.atom_for(member)?.into_owned();
        if node.is_a(DefinedTypeNode) {
            node = self
                .space()
                .binding(DefineLink, &node)
                .ok_or_else(|| Error::Undefined {
                    name: node.excerpt(),
                })?;
        }
        node.named_type()
            .ok_or_else(|| refusal(link, "a Type", &node.into()))
    }

    /// The atom whose holders an IncomingOf asks for, and their type if it names one.
    fn held_atom(&mut self, link: &Atom) -> Result<(Option<Atom>, Option<Type>)> {
        self.memo.note_sample();
        let [member, only @ ..] = link.members() else {
            return Err(miscounted(link, "an atom"));
        };
        let term = self.evaluate(member)?;
        let only = only
            .first()
            .map(|only| self.named_type(link, only))
            .transpose()?;
        Ok((self.atom_in(term)?, only))
    }

    /// How many holders an IncomingOf would list.
    fn degree(&mut self, link: &Atom) -> Result<usize> {
        let (Some(atom), only) = self.held_atom(link)? else {
            return Ok(0);
        };
        if atom.may_be_pattern() {
            return Ok(self.space().incoming_count(&atom, only));
        }
        Ok(self.space().incoming_fact_count(&atom, only))
    }

    fn incoming_of(&mut self, link: &Atom) -> Result<Term> {
        let (Some(atom), only) = self.held_atom(link)? else {
            return Ok(Vec::<Value>::new().into());
        };
        let space = self.space();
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
        &mut self,
        link: &Atom,
        list: fn(&mut Self, &Atom) -> Result<Vec<Atom>>,
    ) -> Result<Term> {
        self.memo.note_read();
        let (mut seen, mut union) = (foldhash::HashSet::default(), Vec::new());
        for member in link.members() {
            let atom = self.atom_for(member)?;
            let atom = self.seen(&atom);
            for found in list(self, &atom)? {
                if seen.insert(ByContent(found.clone())) {
                    union.push(Value::Atom(self.seen(&found).into_owned()));
                }
            }
        }
        Ok(union.into())
    }

    fn space_of(&mut self, link: &Atom) -> Result<Term> {
        let [member] = exactly(link)?;
        let atom = self.atom_for(member)?;
        let home = atom.space().or_else(|| self.seen(&atom).space());
        Ok(home.as_ref().unwrap_or(self.space()).into())
    }
}
