//! The ValueOf family, which reads the value under a key.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::numeric::{FEW, Ready};
use crate::exec::streams::queue_of;
use crate::exec::term::{Term, exactly, miscounted, refusal};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (ValueOfLink, Pure(Context::read)),
    (FloatValueOfLink, Pure(Context::read_floats)),
    (BoolValueOfLink, Pure(Context::read)),
    (LiteralValueOfLink, Pure(Context::read)),
    (StreamValueOfLink, Pure(Context::read_sample)),
    (
        ValueShimLink,
        Pure(|_, shim| {
            Ok(shim
                .shim_value()
                .map_or_else(|| shim.into(), |value| value.clone().into()))
        }),
    ),
];

impl Context {
    /// The atom that a member executes to; or the member itself, if it gives something else.
    #[inline]
    pub(in crate::exec) fn atom_for<'a>(&mut self, member: &'a Atom) -> Result<Cow<'a, Atom>> {
        // Older data keeps its counts on such links, which cannot be evaluated.
        let is_fact = || {
            member.is_a(EvaluationLink)
                && member
                    .members()
                    .first()
                    .is_some_and(|it| it.atom_type() == PredicateNode)
        };
        if !member.is_executable() || is_fact() {
            return Ok(Cow::Borrowed(member));
        }
        let term = self.evaluate(member)?;
        Ok(self
            .atom_in(term)?
            .map_or(Cow::Borrowed(member), Cow::Owned))
    }

    /// The atom that a term is, if it is one. A formula is not computed to find that out.
    pub(in crate::exec) fn atom_in(&self, term: Term) -> Result<Option<Atom>> {
        if !term.value_type().is_a(crate::types::Atom) {
            return Ok(None);
        }
        self.settle(term)?.as_atom().map(Atom::revived).transpose()
    }

    /// The current space's copy of an atom, which has the values that this space sees.
    #[inline]
    pub(in crate::exec) fn seen<'a>(&self, atom: &'a Atom) -> Cow<'a, Atom> {
        if self.space().contains_directly(atom) {
            Cow::Borrowed(atom)
        } else {
            self.space()
                .find(atom)
                .map_or(Cow::Borrowed(atom), Cow::Owned)
        }
    }

    /// The stored value. Without one: `None` if there is a default, and else an error.
    fn stored(&mut self, holder: &Atom, key: &Atom, has_default: bool) -> Result<Option<Value>> {
        self.memo.note_read();
        let (holder, key) = (self.atom_for(holder)?, self.atom_for(key)?);
        let holder = self.seen(&holder);
        let is_shared = self.settings.forces_device() && holder.object().is_none();
        match if is_shared {
            holder.shared_value(&key)
        } else {
            self.value(&holder, &key)?
        } {
            None if !has_default => Err(Error::MissingValue {
                atom: holder.excerpt(),
                key: key.excerpt(),
            }),
            value => Ok(value),
        }
    }

    fn read(&mut self, link: &Atom) -> Result<Term> {
        let [holder, key, default @ ..] = link.members() else {
            return Err(miscounted(link, "an atom and a key"));
        };
        match self.stored(holder, key, !default.is_empty())? {
            Some(Value::Atom(stored)) if !link.is_a(LiteralValueOfLink) => self.evaluate(&stored),
            Some(value) => Ok(value.into()),
            None if default[0].is_constant_value() => self.evaluate(&default[0]),
            None => Ok((&default[0]).into()),
        }
    }

    fn read_floats(&mut self, link: &Atom) -> Result<Term> {
        match link.members() {
            [holder, key]
                if self.space().contains_directly(holder)
                    && !(holder.is_executable() || key.is_executable() || self.wants_graphs()) =>
            {
                self.memo.note_read();
                let few = holder.peek_floats(key, |floats| {
                    (floats.len() <= FEW).then(|| Ready::floats(floats))
                });
                few.map_or_else(|| self.read(link), |few| Ok(Term::ready(few)))
            }
            [number] => Ok(number
                .numbers()
                .ok_or_else(|| miscounted(link, "an atom and a key, or a Number"))?
                .clone()
                .into()),
            _ => self.read(link),
        }
    }

    fn read_sample(&mut self, link: &Atom) -> Result<Term> {
        let [holder, key] = exactly(link)?;
        let stream = self.stored(holder, key, false)?.unwrap_or(Value::Void);
        if let Some(queue) = queue_of(&stream).filter(|queue| queue.is_open()) {
            self.memo.note_change();
            return Ok(Vec::from_iter(queue.pop(self.session())?).into());
        }
        match self.link_value_members(&stream)? {
            Some(members) if members.len() == 1 => Ok(members[0].clone().into()),
            Some(members) => Ok(members.into()),
            None if stream.is_a(StringStream) => Ok(self.contents(&stream)?.into_owned().into()),
            None if stream
                .value_type()
                .is_any(&[FloatValue, Float32Value, BoolValue]) =>
            {
                self.as_operand(stream.into())
            }
            None => Err(refusal(
                link,
                "a stream, a FloatValue or a LinkValue",
                &stream,
            )),
        }
    }
}
