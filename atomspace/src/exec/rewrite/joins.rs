//! The searches that look upward: the joins, for what contains given atoms, and Dual, for patterns.

use super::searches::bindings;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::query::{Pattern, Prepared, match_once};
use crate::exec::term::{Term, exactly};
use crate::stack::deep;
use crate::store::scope::{Restriction, Scope, Variable, free_variables};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::{Queue, Value};

pub const RULES: Rules = &[
    (MinimalJoinLink, Effect(join)),
    (UpperSetLink, Effect(join)),
    (MaximalJoinLink, Effect(join)),
    (DualLink, Effect(dual)),
];

type Contents = foldhash::HashSet<ByContent>;

fn join(context: &mut Context, link: &Atom) -> Result<Term> {
    let scope = Scope::of(link);
    let (mut required, mut clauses, mut limits) = (Vec::new(), Vec::new(), Vec::new());
    let mut replacements = foldhash::HashMap::default();
    for member in scope.bodies {
        if member.is_a(ReplacementLink) {
            let [from, to] = exactly(member)?;
            replacements.insert(ByContent(from.clone()), to.clone());
        } else if member.atom_type().is_any(&[TypeNode, TypeOutputSig]) {
            limits.push(Restriction::of(member)?);
        } else if member.is_closed() && !member.is_a(EvaluatableLink) {
            required.push(Vec::from_iter(context.space().find(member)));
        } else {
            clauses.push(member.clone());
        }
    }
    let variables = scope.variables();
    let unused = variables
        .iter()
        .filter(|it| {
            !free_variables(&clauses)
                .iter()
                .any(|used| used.same_content(it))
        })
        .cloned()
        .collect::<Vec<_>>();
    clauses.extend(unused);
    if !clauses.is_empty() {
        let search = Vec::from_iter(
            scope
                .declaration
                .cloned()
                .into_iter()
                .chain([Atom::unchecked_link(AndLink, &clauses)?]),
        );
        let prepared = Prepared::new(context, &Atom::unchecked_link(MeetLink, &search)?)?;
        let (groundings, first) = (prepared.groundings(context)?, required.len());
        required.extend(
            (0..groundings.width)
                .map(|column| groundings.iter().map(|row| row[column].clone()).collect()),
        );
        required.extend((groundings.rows == 0 && required.len() == first).then(Vec::new));
        for (variable, atom) in groundings
            .iter()
            .flat_map(|row| bindings(&prepared.pattern, row))
        {
            let shown = replacements
                .get(&ByContent(variable.clone()))
                .unwrap_or(variable)
                .clone();
            replacements.entry(ByContent(atom)).or_insert(shown);
        }
    }
    let mut containers = containers(context, link, &required, &variables)?;
    containers.retain(|container| {
        limits.is_empty() || limits.iter().any(|limit| limit.admits(container))
    });
    let mut results: Vec<Value> = Vec::new();
    let mut seen = Contents::default();
    for container in containers {
        let result = replaced(&container, &mut replacements)?;
        if seen.insert(ByContent(result.clone())) {
            results.push(context.keep(result.into())?);
        }
    }
    Ok(Queue::with_items(QueueValue, results, false).into())
}

/// The atoms that contain one from each set: all, the innermost or the outermost, as `link` says.
fn containers(
    context: &Context,
    link: &Atom,
    required: &[Vec<Atom>],
    variables: &[Atom],
) -> Result<Vec<Atom>> {
    let seeks_patterns = required.iter().flatten().any(Atom::may_be_pattern);
    let is_machinery = |holder: &Atom| {
        holder.atom_type().is_any(&[
            JoinLink,
            PresentLink,
            ReplacementLink,
            TypedVariableLink,
            VariableList,
            TypeOutputSig,
            SatisfyingLink,
            AtomSpace,
        ]) || (!seeks_patterns && context.space().is_pattern(holder))
            || (holder.is_open()
                && free_variables(&[holder])
                    .iter()
                    .any(|free| variables.iter().any(|own| own.same_content(free))))
    };
    let mut common: Option<Vec<Atom>> = None;
    for atoms in required {
        let mut seen = Contents::default();
        let mut above: Vec<Atom> = atoms
            .iter()
            .filter(|atom| seen.insert(ByContent((*atom).clone())))
            .cloned()
            .collect();
        for next in 0.. {
            let Some(atom) = above.get(next) else { break };
            context.check_interrupt()?;
            above.extend(
                context.space().incoming(atom).filter(|holder| {
                    !is_machinery(holder) && seen.insert(ByContent(holder.clone()))
                }),
            );
        }
        common
            .get_or_insert(above)
            .retain(|atom| seen.contains(&ByContent(atom.clone())));
    }
    let mut containers = common.unwrap_or_default();
    if link.is_a(MinimalJoinLink) {
        let all: Contents = containers.iter().cloned().map(ByContent).collect();
        containers.retain(|container| {
            !container
                .members()
                .iter()
                .any(|member| all.contains(&ByContent(member.clone())))
        });
    } else if link.is_a(MaximalJoinLink) {
        let held: Contents = containers
            .iter()
            .flat_map(Atom::members)
            .cloned()
            .map(ByContent)
            .collect();
        containers.retain(|container| !held.contains(&ByContent(container.clone())));
    }
    Ok(containers)
}

/// Climbs from the variables, unless that comes to cost more than listing the type would.
fn links_with_variables(context: &Context, ty: Type) -> Result<Vec<Atom>> {
    let space = context.space();
    let budget = space.estimate_count(|other| other == ty);
    let (mut above, mut seen, mut next) = (Vec::new(), Contents::default(), 0);
    if space.estimate_count(|other| other.is_a(VariableNode)) < budget {
        above.extend(space.atoms_under(VariableNode));
        while let Some(atom) = above.get(next).filter(|_| above.len() < budget) {
            context.check_interrupt()?;
            above.extend(
                space
                    .incoming(atom)
                    .filter(|it| seen.insert(ByContent(it.clone()))),
            );
            next += 1;
        }
        if next == above.len() {
            above.retain(|it| it.atom_type() == ty && it.is_link());
            return Ok(above);
        }
    }
    Ok(space
        .atoms_of_type(ty)
        .filter(|it| it.is_open() && it.is_link())
        .collect())
}

fn dual(context: &mut Context, link: &Atom) -> Result<Term> {
    let [data] = exactly(link)?;
    let mut patterns = Vec::new();
    for candidate in links_with_variables(context, data.atom_type())? {
        if candidate.same_content(data) {
            continue;
        }
        context.check_interrupt()?;
        let variables: Vec<_> = free_variables(&[&candidate])
            .into_iter()
            .map(Variable::untyped)
            .collect();
        let pattern = match Pattern::for_dual(variables, &candidate) {
            Ok(pattern) => pattern,
            Err(limit @ crate::Error::Limit { .. }) => return Err(limit),
            // What is no pattern matches nothing.
            Err(_) => continue,
        };
        if !pattern.columns().is_empty()
            && match_once(context, &pattern, data, |_, _| Ok(true))?.is_some()
        {
            patterns.push(candidate);
        }
    }
    context
        .keep_result(Atom::link(SetLink, &patterns)?.into())
        .map(Term::Value)
}

/// The atom with these parts replaced. The map also learns what each link became.
fn replaced(atom: &Atom, replacements: &mut foldhash::HashMap<ByContent, Atom>) -> Result<Atom> {
    if let Some(replacement) = replacements.get(&ByContent(atom.clone())) {
        return Ok(replacement.clone());
    }
    let members: Vec<Atom> = deep(|| {
        atom.members()
            .iter()
            .map(|member| replaced(member, replacements))
            .collect::<Result<_>>()
    })?;
    let result = if members == atom.members() {
        atom.clone()
    } else {
        Atom::unchecked_link(atom.atom_type(), &members)?
    };
    replacements.insert(ByContent(atom.clone()), result.clone());
    Ok(result)
}
