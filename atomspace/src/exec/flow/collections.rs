//! CollectionOf and Concatenate, which move members from one kind of collection into another.

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, descend};
use crate::exec::term::{Term, miscounted, refusal};
use crate::store::Atom;
use crate::types::*;
use crate::value::{Value, Vector};

pub const RULES: Rules = &[
    (CollectionOfLink, Pure(Context::collection_of)),
    (ConcatenateLink, Pure(Context::concatenate)),
];

impl Context {
    /// The members of any kind of LinkValue. A stream is sampled, and an open container awaited.
    pub(in crate::exec) fn link_value_members(
        &mut self,
        value: &Value,
    ) -> Result<Option<Vector<Value>>> {
        if !value.is_a(LinkValue) {
            return Ok(None);
        }
        Ok(match self.contents(value)?.into_owned() {
            Value::Link(members) | Value::Section(members) => Some(members),
            Value::Void => Some(Vector::default()),
            other => Some([other].into()),
        })
    }

    /// The members of a link, or of any kind of LinkValue.
    pub(in crate::exec) fn members_of(&mut self, value: &Value) -> Result<Option<Vector<Value>>> {
        match value {
            Value::Atom(link) if link.is_link() => {
                Ok(Some(link.members().iter().map(Value::from).collect()))
            }
            _ => self.link_value_members(value),
        }
    }

    /// The type that a link asks for, if it does, and its executed source.
    pub(super) fn type_and_source(&mut self, link: &Atom) -> Result<(Option<Type>, Value)> {
        match link.members() {
            [source] => Ok((None, self.evaluate_fully(source)?)),
            [ty, source] => Ok((
                Some(self.named_type(link, ty)?),
                self.evaluate_fully(source)?,
            )),
            _ => Err(miscounted(link, "a source, perhaps after a Type")),
        }
    }

    /// Puts members into a new collection of type `ty`.
    pub(super) fn collect(&mut self, ty: Type, members: &[Value]) -> Result<Term> {
        if ty.is_a(Link) {
            let link = self.link_of(ty, members)?;
            return self.keep(link.into()).map(Term::Value);
        }
        self.memo.note_sample();
        if ty == FlatStream {
            self.make_value(ty, &[members.into()])
        } else {
            self.make_value(ty, members)
        }
        .map(Term::Value)
    }

    /// A link in which LinkValues have become Lists, and VoidValues are left out.
    pub(in crate::exec) fn link_of(&mut self, ty: Type, members: &[Value]) -> Result<Atom> {
        let mut atoms = Vec::with_capacity(members.len());
        for member in members {
            if let Value::Atom(atom) = member {
                atoms.push(atom.clone());
            } else if let Some(inner) = self.link_value_members(member)? {
                atoms.push(descend(1, || self.link_of(ListLink, &inner))?);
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

    fn collection_of(&mut self, link: &Atom) -> Result<Term> {
        let (ty, source) = self.type_and_source(link)?;
        let is_stored = link
            .members()
            .last()
            .is_some_and(|source| source.is_a(ValueOfLink));
        let members = match self.members_of(&source)? {
            Some(members) if is_stored && ty.is_none_or(|ty| ty.is_a(Link)) => atom_fields(members),
            Some(members) => members,
            None if source.as_atom().is_some() => [source].into(),
            None => return Err(refusal(link, "an atom or a LinkValue", &source)),
        };
        let ty = ty.unwrap_or(SetLink);
        if ty.is_a(Link)
            && link
                .members()
                .last()
                .is_some_and(|source| source.is_a(SatisfyingLink))
        {
            let answers = self.link_of(ty, &members)?;
            return self.keep_result(answers.into()).map(Term::Value);
        }
        self.collect(ty, &members)
    }

    fn concatenate(&mut self, link: &Atom) -> Result<Term> {
        let (ty, source) = self.type_and_source(link)?;
        let Some(members) = self.members_of(&source)? else {
            return if source.as_atom().is_some() {
                Ok(source.into())
            } else {
                Err(refusal(link, "an atom or a LinkValue", &source))
            };
        };
        let mut opened = Vec::with_capacity(members.len());
        for member in &members {
            let inner = if source.as_atom().is_some() {
                self.members_of(member)?
            } else {
                self.link_value_members(member)?
            };
            opened.extend_from_slice(inner.as_deref().unwrap_or(std::slice::from_ref(member)));
        }
        self.collect(
            ty.or(source.as_atom().map(Atom::atom_type))
                .unwrap_or(LinkValue),
            &opened,
        )
    }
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
