//! The members of a query, a Rule or a Put by role, and what each demands of them when it is made.

use std::borrow::Borrow;

use super::restriction::Variable;
use super::{Scope, declared_variables, entries, free_variables, free_variables_in_any_order};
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
    fn new(ty: Type, members: &'a [M]) -> Result<Self> {
        let Scope {
            mut declaration,
            mut bodies,
            ..
        } = Scope::new(ty, members);
        let mut anchor =
            declaration.and_then(|it| entries(it).iter().find(|entry| entry.is_a(AnchorNode)));
        if let ([first, others @ ..], None) = (bodies, declaration)
            && first.borrow().is_a(AnchorNode)
            && others.len() > usize::from(ty.is_a(QueryLink))
        {
            (anchor, bodies) = (Some(first.borrow()), others);
        }
        let (body, rewrites) = bodies
            .split_first()
            .ok_or_else(|| Error::malformed(ty, "it has no body to match"))?;
        let mut body = body.borrow();
        if body.is_a(LambdaLink) && declaration.is_none() && ty.is_a(SatisfyingLink) {
            let inner = Parts::of(body)?;
            (declaration, body) = (inner.declaration, inner.body);
        }
        Ok(Self {
            declaration,
            anchor,
            body,
            rewrites,
        })
    }

    /// The variables of `body`, which may be this one's with its defined names filled in.
    pub fn nodes(&self, body: &Atom) -> Vec<Atom> {
        Scope {
            declaration: self.declaration,
            bodies: std::slice::from_ref(body),
            outside: &[],
            function: None,
        }
        .variables()
    }

    /// The same, with their types.
    pub fn variables(&self, body: &Atom) -> Result<Vec<Variable>> {
        let nodes = self.nodes(body);
        Variable::declared(
            nodes,
            self.declaration
                .into_iter()
                .flat_map(entries)
                .chain(clauses(body)),
        )
    }
}

/// The clauses of a body.
pub(crate) fn clauses(body: &Atom) -> &[Atom] {
    if body.is_a(AndLink) {
        body.members()
    } else {
        std::slice::from_ref(body)
    }
}

pub(in crate::store) fn check_members(ty: Type, members: &[&Atom]) -> Result<()> {
    // A quoted template has holes where these parts will be.
    if members.iter().any(|member| member.is_a(UnquoteLink)) {
        Ok(())
    } else if ty.is_any(&[MeetLink, QueryLink, SatisfactionLink]) {
        check_search(ty, &Parts::new(ty, members)?)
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

fn check_search(ty: Type, parts: &Parts<'_, &Atom>) -> Result<()> {
    let refuse = |part: &Atom, reason: &str| {
        Err(Error::malformed(ty, format!("{} {reason}", part.excerpt())))
    };
    match (ty.is_a(QueryLink), parts.rewrites.first()) {
        (true, None) => return refuse(parts.body, "has no rewrite after it"),
        (false, Some(second)) => return refuse(second, "is a second body: join clauses with And"),
        _ => {}
    }
    let is_declarable = |entry: &&Atom| {
        entry
            .atom_type()
            .is_any(&[VariableNode, TypedVariableLink, UnquoteLink])
            || (entry.is_a(AnchorNode) && ty.is_any(&[GetLink, BindLink]))
    };
    if let Some(stray) = parts
        .declaration
        .into_iter()
        .flat_map(entries)
        .find(|entry| !is_declarable(entry))
    {
        return refuse(stray, "is declared, but is no variable");
    }
    let mut seen = foldhash::HashSet::default();
    let mut variables = parts.declaration.into_iter().flat_map(declared_variables);
    if let Some(twice) = variables.find(|&it| !seen.insert(crate::store::ByContent(it.clone()))) {
        return refuse(twice, "is declared twice");
    }
    if let Some(absent) = clauses(parts.body)
        .iter()
        .find(|clause| clause.is_a(AbsentLink) && clause.members().len() != 1)
    {
        return refuse(absent, "must hold one clause");
    }
    // A defined name brings its variables when the query runs.
    if ty.is_a(SatisfactionLink)
        || clauses(parts.body)
            .iter()
            .any(|clause| clause.is_a(DefinedPredicateNode))
    {
        return Ok(());
    }
    let is_among =
        |variable: &Atom, others: &[Atom]| others.iter().any(|other| other.same_content(variable));
    let declared: Option<Vec<Atom>> = parts
        .declaration
        .map(|declaration| declared_variables(declaration).cloned().collect());
    let mut needed = if ty.is_a(QueryLink) {
        free_variables(parts.rewrites)
    } else {
        declared.clone().unwrap_or_default()
    };
    needed.retain(|variable| {
        !ty.is_a(QueryLink)
            || declared
                .as_ref()
                .is_none_or(|declared| is_among(variable, declared))
    });
    let matched = if needed.is_empty() {
        Vec::new()
    } else {
        free_variables_in_any_order(parts.body)
    };
    needed
        .iter()
        .find(|variable| !is_among(variable, &matched))
        .map_or(Ok(()), |unused| {
            refuse(unused, "stands in no clause, so nothing can ground it")
        })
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

fn check_put(ty: Type, members: &[&Atom]) -> Result<()> {
    let Scope {
        declaration,
        bodies: &[body],
        outside: &[argument],
        ..
    } = Scope::new(ty, members)
    else {
        return Err(Error::malformed(
            ty,
            "it takes a body and its arguments, perhaps after a declaration",
        ));
    };
    let is_known = |atom: &Atom| {
        !atom.is_open() && !atom.is_executable() && !atom.atom_type().is_any(&[SetLink, LambdaLink])
    };
    if body.is_a(DefinedProcedureNode) || !is_known(argument) {
        return Ok(());
    }
    let (variables, _) = put_function(declaration, body)?;
    if variables.is_empty() || variables.iter().any(Variable::is_glob) {
        return Ok(());
    }
    let arguments = if variables.len() > 1 && argument.is_a(ListLink) {
        argument.members()
    } else {
        std::slice::from_ref(argument)
    };
    if arguments.len() != variables.len() {
        return Err(Error::malformed(
            ty,
            format!(
                "it has {} variables, but {} arguments",
                variables.len(),
                arguments.len()
            ),
        ));
    }
    let misfit = variables
        .iter()
        .zip(arguments)
        .find(|(variable, argument)| is_known(argument) && !variable.restriction.admits(argument));
    misfit.map_or(Ok(()), |(variable, argument)| {
        Err(Error::malformed(
            ty,
            format!(
                "{} is not of the type of {}",
                argument.excerpt(),
                variable.node.excerpt()
            ),
        ))
    })
}

/// The part of a Rule that a `PremiseOf` or `ConclusionOf` names.
pub(crate) fn part_of_rule<'a>(ty: Type, rule: &'a Atom, index: Option<&Atom>) -> Result<&'a Atom> {
    let parts = Parts::of(rule)?;
    let choices = match index {
        None if ty.is_a(PremiseOfLink) => return Ok(parts.body),
        Some(_) if ty.is_a(PremiseOfLink) => parts.body.members(),
        _ => parts.rewrites,
    };
    let at = index
        .map_or(Some(0.0), |index| index.numbers()?.first().copied())
        .filter(|at| *at >= 0.0);
    at.and_then(|at| choices.get(at as usize)).ok_or_else(|| {
        Error::malformed(
            ty,
            format!(
                "{} has {} such parts, numbered from 0",
                rule.excerpt(),
                choices.len()
            ),
        )
    })
}

fn check_part_of_rule(ty: Type, members: &[&Atom]) -> Result<()> {
    match members {
        [first, ..]
            if first.atom_type().is_any(&[
                VariableNode,
                DefinedProcedureNode,
                FunctionLink,
                NameNode,
            ]) =>
        {
            Ok(())
        }
        [scope] if ty == VardeclOfLink && scope.is_a(ScopeLink) => Ok(()),
        [rule, index @ ..] if ty != VardeclOfLink && rule.is_a(ScopeLink) && index.len() < 2 => {
            part_of_rule(ty, rule, index.first().copied()).map(drop)
        }
        _ => Err(Error::malformed(
            ty,
            "it takes a Rule, and perhaps the number of a part",
        )),
    }
}
