//! One thread's view while it executes: its session and its current space.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::session::{Participant, Session};
use crate::store::{Atom, AtomSpace, Object};
use crate::types::{self, Type};
use crate::value::Value;

/// Executes atoms for one thread, and behaves toward values as scripts do.
///
/// While it exists, its thread counts as able to end another thread's wait.
#[derive(Debug)]
pub struct Context {
    participant: Participant,
    space: AtomSpace,
}

impl Context {
    /// Joins a session, with `space` as the current space.
    pub fn new(session: &Session, space: AtomSpace) -> Self {
        Self { participant: session.enter(), space }
    }

    /// A context for another thread, in the same session and space.
    pub fn fork(&self) -> Self {
        Self::new(self.session(), self.space.clone())
    }

    /// The session, through which this context can be interrupted.
    #[inline]
    pub fn session(&self) -> &Session {
        self.participant.session()
    }

    /// The space that takes new atoms and values.
    #[inline]
    pub fn space(&self) -> &AtomSpace {
        &self.space
    }

    /// Makes another space the current one, and returns the one that was.
    pub fn set_space(&mut self, space: AtomSpace) -> AtomSpace {
        std::mem::replace(&mut self.space, space)
    }

    /// Executes an atom. A result that is an atom is added to the current space.
    pub fn execute(&mut self, atom: &Atom) -> Result<Value> {
        match self.compute(atom)? {
            Value::Atom(result) => self.space.add(&result).map(Value::Atom),
            value => Ok(value),
        }
    }

    /// Executes an atom as a step of something larger: the result is not added to the space.
    pub fn compute(&mut self, atom: &Atom) -> Result<Value> {
        if !atom.is_executable() {
            return Ok(atom.into());
        }
        let ty = atom.atom_type();
        match (ty, atom.members()) {
            (types::ValueOfLink | types::FloatValueOfLink, [holder, key]) => self
                .value(holder, key)?
                .ok_or_else(|| Error::MissingValue { atom: holder.excerpt(), key: key.excerpt() }),
            (types::SetValueLink, [holder, key, rest @ ..]) => {
                let value = rest.first().map_or(Ok(Value::Void), |value| self.compute(value))?;
                self.set_value(holder, key, value.clone())?;
                Ok(value)
            }
            _ => super::plugins::executor(ty)
                .ok_or_else(|| Error::Unsupported { what: format!("executing {ty}") })?(
                self, atom
            ),
        }
    }

    /// Makes a value of a type that is not an atom.
    pub fn make_value(&mut self, ty: Type, arguments: &[Value]) -> Result<Value> {
        super::plugins::constructor(ty)
            .ok_or_else(|| Error::Unsupported { what: format!("making {ty}") })?(
            self, ty, arguments,
        )
    }

    /// Like [`Value::contents`], but an interrupt ends a wait, and a stream runs in this context.
    #[inline]
    pub fn contents<'a>(&mut self, value: &'a Value) -> Result<Cow<'a, Value>> {
        match value {
            Value::Foreign(foreign) => foreign.contents(Some(self)).map(Cow::Owned),
            plain => Ok(Cow::Borrowed(plain)),
        }
    }

    /// The value under `key`, or an [`Object`]'s answer if the key is one of its messages.
    #[inline]
    pub fn value(&mut self, atom: &Atom, key: &Atom) -> Result<Option<Value>> {
        match addressee(atom, key) {
            Some(object) => object.ask(self, atom, key.name()),
            None => Ok(atom.value(key)),
        }
    }

    /// Stores a value, or sends it to an [`Object`] if the key is one of its messages.
    /// Unlike [`AtomSpace::set_value`], this marks the key as scripts expect: see the manual.
    pub fn set_value(&mut self, atom: &Atom, key: &Atom, value: Value) -> Result<Atom> {
        if let Some(object) = addressee(atom, key) {
            object.send(self, atom, key.name(), value)?;
            return Ok(atom.clone());
        }
        let holder = self.space.set_value(atom, key, value)?;
        if !holder.same_content(key) {
            key.mark_as_key()?;
        }
        Ok(holder)
    }
}

#[inline]
fn addressee<'a>(atom: &'a Atom, key: &Atom) -> Option<&'a Arc<dyn Object>> {
    let answers = |object: &&Arc<dyn Object>| {
        key.atom_type() == types::PredicateNode && object.messages().contains(&key.name())
    };
    atom.object().filter(answers)
}
