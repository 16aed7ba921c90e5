//! Inlines the definitions of the `DefinedPredicate`s that stand as clauses of a body.

use crate::depth::{DEFINITION_LEVELS, descend};
use crate::error::{Error, Result};
use crate::query::{Executor, with_members};
use crate::store::Atom;
use crate::store::scope::Parts;
use crate::types::{self, DefineLink, DefinedPredicateNode, LambdaLink};

/// The body with each `DefinedPredicate` clause replaced by its definition. The variables of a
/// definition join those of the query by name.
pub(crate) fn expand_definitions(executor: &dyn Executor, body: &Atom) -> Result<Atom> {
    executor.check_interrupt()?;
    match body.atom_type() {
        types::DefinedPredicateNode => expand_name(executor, body),
        types::AndLink
        | types::OrLink
        | types::NotLink
        | types::ChoiceLink
        | types::PresentLink
        | types::AbsentLink => descend(DEFINITION_LEVELS, || expand_members(executor, body)),
        _ => Ok(body.clone()),
    }
}

fn expand_name(executor: &dyn Executor, name: &Atom) -> Result<Atom> {
    let Some(definition) = executor.space().binding(DefineLink, name) else {
        return Err(Error::Undefined {
            name: name.excerpt(),
        });
    };
    let body = if definition.is_open() || definition.is_a(DefinedPredicateNode) {
        &definition
    } else if definition.is_a(LambdaLink) {
        Parts::of(&definition)?.body
    } else {
        // A definition without variables is a test. It stays a name, since it may call itself.
        return Ok(name.clone());
    };
    descend(DEFINITION_LEVELS, || expand_definitions(executor, body))
}

fn expand_members(executor: &dyn Executor, connective: &Atom) -> Result<Atom> {
    let mut members = Vec::with_capacity(connective.members().len());
    for member in connective.members() {
        members.push(expand_definitions(executor, member)?);
    }
    with_members(connective, &members)
}
