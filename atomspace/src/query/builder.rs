//! A builder for queries in Rust. A mistake anywhere is reported once, by `build`.

use super::{Query, is_among};
use crate::error::{Error, Result};
use crate::store::Atom;
use crate::store::scope::free_variables;
use crate::types::*;

/// A clause of a query, or a part of one. It converts from an atom, a number, or a variable's name.
#[derive(Debug)]
pub struct Clause {
    /// An error waits here until the query is built.
    atom: Result<Atom>,
}

impl Clause {
    /// A node.
    pub fn node(ty: Type, name: &str) -> Self {
        let atom = Atom::node(ty, name);
        Self { atom }
    }

    /// A link: data to search for, or a test, or `AbsentLink`, `ChoiceLink` and their kin.
    pub fn link(ty: Type, members: impl IntoIterator<Item = Self>) -> Self {
        let members: Result<Vec<Atom>> = members.into_iter().map(|member| member.atom).collect();
        let atom = members.and_then(|members| Atom::link(ty, &members));
        Self { atom }
    }
}

impl From<&str> for Clause {
    fn from(variable: &str) -> Self {
        Self::node(VariableNode, variable)
    }
}

impl From<&Atom> for Clause {
    fn from(atom: &Atom) -> Self {
        atom.clone().into()
    }
}

impl From<Atom> for Clause {
    fn from(atom: Atom) -> Self {
        Self { atom: Ok(atom) }
    }
}

impl From<f64> for Clause {
    fn from(number: f64) -> Self {
        let atom = Atom::number([number]);
        Self { atom }
    }
}

/// A [`Query`] that is being written. See [`Query::select`].
#[derive(Debug)]
#[must_use]
pub struct QueryBuilder {
    declaration: Clause,
    clauses: Vec<Clause>,
}

impl QueryBuilder {
    pub(super) fn new<'a>(variables: impl IntoIterator<Item = (&'a str, Type)>) -> Self {
        let mut entries = Vec::new();
        for (name, ty) in variables {
            let ty = Clause::node(TypeNode, ty.name());
            entries.push(Clause::link(TypedVariableLink, [name.into(), ty]));
        }
        Self {
            declaration: Clause::link(VariableList, entries),
            clauses: Vec::new(),
        }
    }

    /// Adds a clause that every row must satisfy.
    pub fn clause(mut self, clause: Clause) -> Self {
        self.clauses.push(clause);
        self
    }

    /// Checks the query, and makes it. Every variable of a clause must have been declared.
    pub fn build(self) -> Result<Query> {
        let declaration = self.declaration.atom?;
        let body = Clause::link(AndLink, self.clauses).atom?;
        let declared = free_variables(&[&declaration]);
        for variable in free_variables(&[&body]) {
            if !is_among(&variable, &declared) {
                let reason = format!(
                    "a clause uses the variable `{}`, which `select` does not declare; \
                     for a node of that name, use `Clause::node`",
                    variable.name()
                );
                return Err(Error::malformed(MeetLink, reason));
            }
        }
        Query::new(&Atom::link(MeetLink, &[declaration, body])?)
    }
}
