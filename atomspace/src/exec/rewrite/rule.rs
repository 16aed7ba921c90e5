//! Executing a Rule, and taking one apart.

use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::flow::atom_for;
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::query::is_function;
use crate::store::Atom;
use crate::store::scope::{Parts, Scope, entries, free_variables, part_of_rule};
use crate::types::*;

pub const RULES: Rules = &[
    (RuleLink, Pure(rule)),
    (VardeclOfLink, Pure(rule_part)),
    (PremiseOfLink, Pure(rule_part)),
    (ConclusionOfLink, Pure(rule_part)),
];

/// One entry stands alone, and any other number make a VariableList.
pub(super) fn declaration_of(entries: &[Atom]) -> Result<Atom> {
    if let [only] = entries {
        Ok(only.clone())
    } else {
        Atom::link(VariableList, entries)
    }
}

/// A scope's variables as they are declared, each perhaps with its type.
pub(super) fn declared(scope: &Atom) -> Vec<Atom> {
    let scope = Scope::of(scope);
    scope.declaration.map_or_else(
        || scope.variables(),
        |declaration| entries(declaration).to_vec(),
    )
}

fn declares(entry: &Atom, variable: &Atom) -> bool {
    entry
        .members()
        .first()
        .unwrap_or(entry)
        .same_content(variable)
}

fn rule(context: &mut Context, link: &Atom) -> Result<Term> {
    let parts = Parts::of(link)?;
    if parts.rewrites.is_empty() {
        return Err(wrong_arity(link, "a rewrite"));
    }
    let mut entries = declared(link);
    let own = entries.len();
    let mut run = |part: &Atom| {
        if !is_function(part) || !part.is_closed() || part.is_a(QuoteLink) {
            return Ok(part.clone());
        }
        let result = atom_for(context, part)?.into_owned();
        if !result.is_a(LambdaLink) {
            return Ok(result);
        }
        let is_new = |entry: &Atom| {
            !entries
                .iter()
                .any(|known| declares(known, entry.members().first().unwrap_or(entry)))
        };
        let new: Vec<Atom> = declared(&result).into_iter().filter(is_new).collect();
        entries.extend(new);
        Parts::of(&result).map(|lambda| lambda.body.clone())
    };
    let body = match parts.body {
        body if is_function(body) || !body.is_link() => run(body)?,
        body => Atom::unchecked_link(
            body.atom_type(),
            &body
                .members()
                .iter()
                .map(&mut run)
                .collect::<Result<Vec<_>>>()?,
        )?,
    };
    let rewrites: Vec<Atom> = parts.rewrites.iter().map(&mut run).collect::<Result<_>>()?;
    let declaration = if entries.len() > own {
        Some(declaration_of(&entries)?)
    } else {
        parts.declaration.cloned()
    };
    Atom::link(
        RuleLink,
        &Vec::from_iter(declaration.into_iter().chain([body]).chain(rewrites)),
    )
    .map(Term::from)
}

fn rule_part(context: &mut Context, link: &Atom) -> Result<Term> {
    let [written, index @ ..] = link.members() else {
        return Err(wrong_arity(link, "a Rule"));
    };
    let scope = if written.is_a(ScopeLink) {
        written.clone()
    } else {
        atom_for(context, written)?.into_owned()
    };
    if !scope.is_a(ScopeLink) {
        return Err(wrong_operand(link, "a Rule", &scope.into()));
    }
    if link.atom_type() == VardeclOfLink {
        return Scope::of(&scope)
            .declaration
            .cloned()
            .map_or_else(|| Atom::link(VariableSet, &declared(&scope)), Ok)
            .map(Term::from);
    }
    let part = part_of_rule(link.atom_type(), &scope, index.first())?;
    let (mut entries, used) = (declared(&scope), free_variables(&[part]));
    entries.retain(|entry| used.iter().any(|variable| declares(entry, variable)));
    Atom::link(LambdaLink, &[&declaration_of(&entries)?, part]).map(Term::from)
}
