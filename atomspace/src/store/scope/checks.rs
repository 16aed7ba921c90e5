//! Validation of queries, Puts, and the links that name a part of a Rule.

use super::free::free_variables_in_any_order;
use super::{
    LocalQuotes, Parts, Scope, Variable, clauses, declared_variables, entries, free_variables_with,
    is_among, part_of_rule, put_function,
};
use crate::error::{Error, Result};
use crate::store::{Atom, ByContent};
use crate::types::*;

pub(in crate::store) fn check_members(ty: Type, members: &[&Atom]) -> Result<()> {
    // A quoted template has holes where these parts will be.
    if members.iter().any(|member| member.is_a(UnquoteLink)) {
        Ok(())
    } else if ty.is_any(&[MeetLink, QueryLink, SatisfactionLink]) {
        check_query(ty, &Parts::new(ty, members)?)
    } else if ty.is_a(PutLink) {
        check_put(ty, members)
    } else if ty.is_a(VardeclOfLink) {
        check_part_of_rule(ty, members)
    } else if ty == JoinLink {
        Err(Error::malformed(
            ty,
            "use MinimalJoin, UpperSet or MaximalJoin",
        ))
    } else {
        Ok(())
    }
}

fn refuse(ty: Type, part: &Atom, reason: &str) -> Result<()> {
    Err(Error::malformed(ty, format!("{} {reason}", part.excerpt())))
}

fn check_query(ty: Type, parts: &Parts<'_, &Atom>) -> Result<()> {
    match parts.rewrites.first() {
        None if ty.is_a(QueryLink) => return refuse(ty, parts.body, "has no rewrite after it"),
        Some(second) if !ty.is_a(QueryLink) => {
            return refuse(ty, second, "is a second body: join clauses with And");
        }
        _ => {}
    }
    if let Some(declaration) = parts.declaration {
        check_declaration(ty, declaration)?;
    }
    let clauses = clauses(parts.body);
    for clause in clauses {
        if clause.is_a(AbsentLink) && clause.members().len() != 1 {
            return refuse(ty, clause, "must hold one clause");
        }
    }

    // A defined name brings its variables only when the query runs.
    if ty.is_a(SatisfactionLink)
        || clauses
            .iter()
            .any(|clause| clause.is_a(DefinedPredicateNode))
    {
        return Ok(());
    }
    let needed = variables_of_results(ty, parts);
    if needed.is_empty() {
        return Ok(());
    }
    let matched = free_variables_in_any_order(parts.body);
    match needed.iter().find(|variable| !is_among(variable, &matched)) {
        Some(unused) => refuse(ty, unused, "stands in no clause, so nothing can ground it"),
        None => Ok(()),
    }
}

fn check_declaration(ty: Type, declaration: &Atom) -> Result<()> {
    for entry in entries(declaration) {
        let is_variable = entry
            .atom_type()
            .is_any(&[VariableNode, TypedVariableLink, UnquoteLink]);
        let is_anchor = entry.is_a(AnchorNode) && ty.is_any(&[GetLink, BindLink]);
        if !is_variable && !is_anchor {
            return refuse(ty, entry, "is declared, but is no variable");
        }
    }
    let mut seen = foldhash::HashSet::default();
    for variable in declared_variables(declaration) {
        if !seen.insert(ByContent::of(variable)) {
            return refuse(ty, variable, "is declared twice");
        }
    }
    Ok(())
}

/// The variables that a query's results hold: those of its rewrites, or else those that it
/// declares.
fn variables_of_results(ty: Type, parts: &Parts<'_, &Atom>) -> Vec<Atom> {
    let declared: Option<Vec<Atom>> = parts
        .declaration
        .map(|declaration| declared_variables(declaration).cloned().collect());
    if !ty.is_a(QueryLink) {
        return declared.unwrap_or_default();
    }
    let mut variables = free_variables_with(LocalQuotes::Ignored, parts.rewrites);
    if let Some(declared) = declared {
        variables.retain(|variable| is_among(variable, &declared));
    }
    variables
}

/// Whether an argument of a Put will be filled in as it is written.
fn is_constant(argument: &Atom) -> bool {
    !argument.is_open()
        && !argument.is_executable()
        && !argument.atom_type().is_any(&[SetLink, LambdaLink])
}

fn check_put(ty: Type, members: &[&Atom]) -> Result<()> {
    let scope = Scope::new(ty, members);
    let (&[body], &[argument]) = (scope.bodies, scope.outside) else {
        let reason = "it takes a body and its arguments, perhaps after a declaration";
        return Err(Error::malformed(ty, reason));
    };
    // Stored Puts may count a locally quoted scope's variables either way, and must all load.
    if body.is_a(DefinedProcedureNode) || body.has_quoted_scope() || !is_constant(argument) {
        return Ok(());
    }
    let (variables, _) = put_function(scope.declaration, body)?;
    if variables.is_empty() || variables.iter().any(Variable::is_glob) {
        return Ok(());
    }

    let arguments = if variables.len() > 1 && argument.is_a(ListLink) {
        argument.members()
    } else {
        std::slice::from_ref(argument)
    };
    if arguments.len() != variables.len() {
        let reason = format!(
            "it has {} variables, but {} arguments",
            variables.len(),
            arguments.len()
        );
        return Err(Error::malformed(ty, reason));
    }
    for (variable, argument) in variables.iter().zip(arguments) {
        if is_constant(argument) && !variable.restriction.admits(argument) {
            return refuse(
                ty,
                argument,
                &format!("is not of the type of {}", variable.node.excerpt()),
            );
        }
    }
    Ok(())
}

fn check_part_of_rule(ty: Type, members: &[&Atom]) -> Result<()> {
    const MAY_GIVE_A_RULE: &[Type] = &[VariableNode, DefinedProcedureNode, FunctionLink, NameNode];
    match members {
        [first, ..] if first.atom_type().is_any(MAY_GIVE_A_RULE) => Ok(()),
        [scope] if ty == VardeclOfLink && scope.is_a(ScopeLink) => Ok(()),
        [rule, index @ ..] if ty != VardeclOfLink && rule.is_a(ScopeLink) && index.len() < 2 => {
            part_of_rule(ty, rule, index.first().copied())?;
            Ok(())
        }
        _ => Err(Error::malformed(
            ty,
            "it takes a Rule, and perhaps the number of a part",
        )),
    }
}
