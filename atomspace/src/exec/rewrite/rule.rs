//! Executing a `Rule`, and taking one apart with `VardeclOf`, `PremiseOf` and `ConclusionOf`.
//!
//! A Rule is not applied by executing it. Execution only builds it from the parts of other rules.

use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules};
use crate::exec::flow::evaluate_to_atom;
use crate::exec::term::{Term, wrong_arity, wrong_operand};
use crate::query::{is_among, is_function};
use crate::store::Atom;
use crate::store::scope::{Parts, Scope, entries, free_variables, part_of_rule};
use crate::types::*;

pub(super) const RULES: Rules = &[
    (RuleLink, Pure(rule)),
    (VardeclOfLink, Pure(declaration_of_rule)),
    (PremiseOfLink, Pure(premise_or_conclusion)),
    (ConclusionOfLink, Pure(premise_or_conclusion)),
];

/// A declaration of these entries. One stands alone, and any other number make a VariableList.
pub(super) fn declaration_of(entries: &[Atom]) -> Result<Atom> {
    match entries {
        [only] => Ok(only.clone()),
        _ => Atom::link(VariableList, entries),
    }
}

/// A scope's variables as they are declared, each perhaps with its type.
pub(super) fn declared_entries(scope: &Atom) -> Vec<Atom> {
    let scope = Scope::of(scope);
    match scope.declaration {
        Some(declaration) => entries(declaration).to_vec(),
        None => scope.variables(),
    }
}

/// The variable that an entry of a declaration declares.
fn variable_of(entry: &Atom) -> &Atom {
    entry.members().first().unwrap_or(entry)
}

/// Gives the Rule with each function among its clauses and rewrites replaced by its result.
fn rule(context: &mut Context, link: &Atom) -> Result<Term> {
    let parts = Parts::of(link)?;
    if parts.rewrites.is_empty() {
        return Err(wrong_arity(link, "a rewrite"));
    }
    let mut entries = declared_entries(link);
    let own_entries = entries.len();

    let body = if is_function(parts.body) || !parts.body.is_link() {
        expand_part(context, parts.body, &mut entries)?
    } else {
        let mut clauses = Vec::new();
        for clause in parts.body.members() {
            clauses.push(expand_part(context, clause, &mut entries)?);
        }
        Atom::unchecked_link(parts.body.atom_type(), &clauses)?
    };
    let mut members = vec![body];
    for rewrite in parts.rewrites {
        members.push(expand_part(context, rewrite, &mut entries)?);
    }

    if entries.len() > own_entries {
        members.insert(0, declaration_of(&entries)?);
    } else if let Some(declaration) = parts.declaration {
        members.insert(0, declaration.clone());
    }
    Ok(Atom::link(RuleLink, &members)?.into())
}

/// Executes a part of a Rule, if it is a function without free variables. If that gives a Lambda,
/// its body takes the part's place, and its variables join the Rule's `entries`.
fn expand_part(context: &mut Context, part: &Atom, entries: &mut Vec<Atom>) -> Result<Atom> {
    if !is_function(part) || !part.is_closed() || part.is_a(QuoteLink) {
        return Ok(part.clone());
    }
    let result = evaluate_to_atom(context, part)?.into_owned();
    if !result.is_a(LambdaLink) {
        return Ok(result);
    }

    let known: Vec<Atom> = entries.iter().map(variable_of).cloned().collect();
    for entry in declared_entries(&result) {
        if !is_among(variable_of(&entry), &known) {
            entries.push(entry);
        }
    }
    Ok(Parts::of(&result)?.body.clone())
}

/// The Rule, or other scope, that the first member of `link` is or gives.
fn rule_operand(context: &mut Context, link: &Atom) -> Result<Atom> {
    let Some(written) = link.members().first() else {
        return Err(wrong_arity(link, "a Rule"));
    };
    if written.is_a(ScopeLink) {
        return Ok(written.clone());
    }
    let result = evaluate_to_atom(context, written)?.into_owned();
    if !result.is_a(ScopeLink) {
        return Err(wrong_operand(link, "a Rule", &result.into()));
    }
    Ok(result)
}

fn declaration_of_rule(context: &mut Context, link: &Atom) -> Result<Term> {
    let rule = rule_operand(context, link)?;
    let scope = Scope::of(&rule);
    match scope.declaration {
        Some(declaration) => Ok(declaration.into()),
        None => Ok(Atom::link(VariableSet, &scope.variables())?.into()),
    }
}

/// Gives a part of a Rule as a Lambda of the variables that it uses.
fn premise_or_conclusion(context: &mut Context, link: &Atom) -> Result<Term> {
    let rule = rule_operand(context, link)?;
    let index = link.members().get(1);
    let part = part_of_rule(link.atom_type(), &rule, index)?;

    let used = free_variables(&[part]);
    let mut entries = declared_entries(&rule);
    entries.retain(|entry| is_among(variable_of(entry), &used));
    Ok(Atom::link(LambdaLink, &[&declaration_of(&entries)?, part])?.into())
}
