//! The links that search upward: the joins find what contains given atoms, and `Dual` the patterns
//! that match one.

use super::container_test::{ContainerTest, container_variable};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Effect, Rules};
use crate::exec::term::{Term, exactly};
use crate::query::{
    Binding, Containers, Prepared, find_containers, is_among, patterns_matching, with_members,
};
use crate::stack::deep;
use crate::store::scope::{Restriction, Scope, entries, free_variables};
use crate::store::{Atom, ByContent};
use crate::types::*;
use crate::value::{Queue, Value};

pub(super) const RULES: Rules = &[
    (MinimalJoinLink, Effect(join)),
    (UpperSetLink, Effect(join)),
    (MaximalJoinLink, Effect(join)),
    (DualLink, Effect(dual)),
];

/// The members of a join, by their role.
#[derive(Default)]
struct Join {
    /// A container must have one atom from each of these sets.
    required: Vec<Vec<Atom>>,
    /// The clauses that ground the join's variables.
    clauses: Vec<Atom>,
    /// A container must be of one of these types, if there are any.
    types: Vec<Restriction>,
    test: ContainerTest,
    /// What to show in place of an atom in the results.
    replacements: foldhash::HashMap<ByContent, Atom>,
}

impl Join {
    fn new(context: &Context, members: &[Atom]) -> Result<Self> {
        let mut join = Self::default();
        for member in members {
            if member.is_a(ReplacementLink) {
                let [from, to] = exactly(member)?;
                join.replacements
                    .insert(ByContent(from.clone()), to.clone());
            } else if member.atom_type().is_any(&[TypeNode, TypeOutputSig]) {
                join.types.push(Restriction::of(member)?);
            } else if member.is_closed() && !member.is_a(EvaluatableLink) {
                join.required
                    .push(Vec::from_iter(context.space().find(member)));
            } else {
                join.clauses.push(member.clone());
            }
        }
        Ok(join)
    }

    /// Sets apart the variables that stand for the container, with their clauses. Returns the
    /// declaration of the others.
    fn take_container_test(&mut self, declaration: &Atom, variables: &[Atom]) -> Result<Atom> {
        let mut own_variables = Vec::new();
        let mut others = Vec::new();
        for entry in entries(declaration) {
            match container_variable(entry) {
                Some(variable) => own_variables.push(variable.clone()),
                None => others.push(entry),
            }
        }
        self.test = ContainerTest::take(own_variables, variables, &mut self.clauses);
        Atom::unchecked_link(VariableList, &others)
    }

    /// Searches for the clauses. The groundings of each variable become one more required set.
    fn ground(&mut self, context: &mut Context, declaration: Option<Atom>) -> Result<()> {
        let mut members = Vec::from_iter(declaration);
        members.push(Atom::unchecked_link(AndLink, &self.clauses)?);
        let prepared = Prepared::new(context, &Atom::unchecked_link(MeetLink, &members)?)?;
        let groundings = prepared.groundings(context)?;

        for column in 0..groundings.width {
            let atoms = groundings.iter().map(|row| row[column].clone());
            self.required.push(atoms.collect());
        }
        if groundings.width == 0 && groundings.rows == 0 {
            // A clause without variables failed, so nothing is a container.
            self.required.push(Vec::new());
        }

        // A grounding is shown as its variable, or as what replaces that.
        for row in groundings.iter() {
            let bindings = Vec::from_iter(prepared.pattern.bindings(row));
            self.test.add_row(&bindings)?;
            for Binding { variable, value } in bindings {
                let replacement = self.replacements.get(&ByContent(variable.clone()));
                let shown = replacement.unwrap_or(variable).clone();
                self.replacements.entry(ByContent(value)).or_insert(shown);
            }
        }
        Ok(())
    }

    fn admits(&self, context: &mut Context, container: &Atom) -> Result<bool> {
        let has_type = self.types.is_empty() || self.types.iter().any(|ty| ty.admits(container));
        Ok(has_type && self.test.admits(context, container)?)
    }

    /// The atom with its parts replaced. The result is remembered, so shared parts are done once.
    fn replace_parts(&mut self, atom: &Atom) -> Result<Atom> {
        if let Some(replacement) = self.replacements.get(&ByContent(atom.clone())) {
            return Ok(replacement.clone());
        }
        let mut members = Vec::with_capacity(atom.members().len());
        for member in atom.members() {
            members.push(deep(|| self.replace_parts(member))?);
        }
        let result = with_members(atom, &members)?;
        self.replacements
            .insert(ByContent(atom.clone()), result.clone());
        Ok(result)
    }
}

fn join(context: &mut Context, link: &Atom) -> Result<Term> {
    let scope = Scope::of(link);
    let variables = scope.variables();
    let mut join = Join::new(context, scope.bodies)?;
    let mut declaration = None;
    if let Some(written) = scope.declaration {
        declaration = Some(join.take_container_test(written, &variables)?);
    }

    // A variable that no clause mentions is a clause itself, and takes every atom of its type.
    let mentioned = free_variables(&join.clauses);
    for variable in &variables {
        if !is_among(variable, &mentioned) && !join.test.stands_for_container(variable) {
            join.clauses.push(variable.clone());
        }
    }
    if !join.clauses.is_empty() {
        join.ground(context, declaration)?;
    }

    let wanted = if link.is_a(MinimalJoinLink) {
        Containers::Innermost
    } else if link.is_a(MaximalJoinLink) {
        Containers::Outermost
    } else {
        Containers::All
    };
    let containers = find_containers(context, wanted, &join.required, &variables)?;

    let mut results: Vec<Value> = Vec::new();
    let mut seen = foldhash::HashSet::default();
    for container in containers {
        if !join.admits(context, &container)? {
            continue;
        }
        let result = join.replace_parts(&container)?;
        if seen.insert(ByContent(result.clone())) {
            results.push(context.store(result.into())?);
        }
    }
    Ok(Queue::with_items(QueueValue, results, false).into())
}

fn dual(context: &mut Context, link: &Atom) -> Result<Term> {
    let [data] = exactly(link)?;
    let patterns = Atom::link(SetLink, &patterns_matching(context, data)?)?;
    context.store_answer(&patterns).map(Term::Value)
}
