//! The members of a query, a Rule or a Put, by role.

use std::borrow::Borrow;

use super::restriction::Variable;
use super::{Scope, entries};
use crate::error::{Error, Result};
use crate::store::Atom;
use crate::types::*;

/// A link that matches a body, and perhaps rewrites what it finds.
pub(crate) struct Parts<'a, M = Atom> {
    pub declaration: Option<&'a Atom>,
    /// Where the older dialect sends its results.
    pub anchor: Option<&'a Atom>,
    pub body: &'a Atom,
    pub rewrites: &'a [M],
}

impl<'a> Parts<'a> {
    pub fn of(link: &'a Atom) -> Result<Self> {
        Self::new(link.atom_type(), link.members())
    }
}

impl<'a, M: Borrow<Atom>> Parts<'a, M> {
    pub(super) fn new(ty: Type, members: &'a [M]) -> Result<Self> {
        let Scope {
            mut declaration,
            mut bodies,
            ..
        } = Scope::new(ty, members);

        // An anchor stands in the declaration, or in its place.
        let mut anchor = None;
        if let Some(declaration) = declaration {
            anchor = entries(declaration)
                .iter()
                .find(|entry| entry.is_a(AnchorNode));
        } else if let [first, others @ ..] = bodies
            && first.borrow().is_a(AnchorNode)
            && others.len() > usize::from(ty.is_a(QueryLink))
        {
            anchor = Some(first.borrow());
            bodies = others;
        }

        let [body, rewrites @ ..] = bodies else {
            return Err(Error::malformed(ty, "it has no body to match"));
        };
        let mut body = body.borrow();
        if body.is_a(LambdaLink) && declaration.is_none() && ty.is_a(SatisfyingLink) {
            let function = Parts::of(body)?;
            declaration = function.declaration;
            body = function.body;
        }
        Ok(Self {
            declaration,
            anchor,
            body,
            rewrites,
        })
    }

    /// The variable nodes of `body`, which may be this one's with its defined names filled in.
    pub fn nodes(&self, body: &Atom) -> Vec<Atom> {
        let scope = Scope {
            declaration: self.declaration,
            bodies: std::slice::from_ref(body),
            outside: &[],
            function: None,
        };
        scope.variables()
    }

    /// The same with their types, which the declaration or a clause may give.
    pub fn variables(&self, body: &Atom) -> Result<Vec<Variable>> {
        let declared = self.declaration.map(entries).unwrap_or_default();
        Variable::declared(self.nodes(body), declared.iter().chain(clauses(body)))
    }
}

/// The members of an And, or else the body itself.
pub(crate) fn clauses(body: &Atom) -> &[Atom] {
    if body.is_a(AndLink) {
        body.members()
    } else {
        std::slice::from_ref(body)
    }
}

/// The variables of a Put whose body is no defined name, and the term that they stand in.
pub(crate) fn put_function<'a>(
    declaration: Option<&'a Atom>,
    body: &'a Atom,
) -> Result<(Vec<Variable>, &'a Atom)> {
    let parts = match declaration {
        None if body.is_a(LambdaLink) => Parts::of(body)?,
        _ => Parts {
            declaration,
            anchor: None,
            body,
            rewrites: &[],
        },
    };
    Ok((parts.variables(parts.body)?, parts.body))
}

/// The part of a Rule that a `PremiseOf` or `ConclusionOf` names.
pub(crate) fn part_of_rule<'a>(ty: Type, rule: &'a Atom, index: Option<&Atom>) -> Result<&'a Atom> {
    let parts = Parts::of(rule)?;
    let choices = match index {
        None if ty.is_a(PremiseOfLink) => return Ok(parts.body),
        Some(_) if ty.is_a(PremiseOfLink) => parts.body.members(),
        _ => parts.rewrites,
    };
    let index = match index {
        Some(index) => index.numbers().and_then(|numbers| numbers.first().copied()),
        None => Some(0.0),
    };

    if let Some(index) = index
        && index >= 0.0
        && let Some(part) = choices.get(index as usize)
    {
        return Ok(part);
    }
    let reason = format!(
        "{} has {} such parts, numbered from 0",
        rule.excerpt(),
        choices.len()
    );
    Err(Error::malformed(ty, reason))
}
