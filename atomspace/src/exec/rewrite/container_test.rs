//! The clauses of a join that are about the container itself. A variable of the type `JoinLink`
//! stands for it.

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::exec::Context;
use crate::exec::control::holds;
use crate::query::{Binding, is_among, is_test, substitute};
use crate::store::scope::free_variables;
use crate::store::{Atom, ByContent};
use crate::types::*;

/// The variable of a declaration's entry, if it stands for the container.
pub(super) fn container_variable(entry: &Atom) -> Option<&Atom> {
    let [variable, ty] = entry.members() else {
        return None;
    };
    let names_join = ty.atom_type() == TypeNode && ty.named_type() == Some(JoinLink);
    (entry.is_a(TypedVariableLink) && names_join).then_some(variable)
}

#[derive(Default)]
pub(super) struct ContainerTest {
    /// The variables that stand for the container.
    own_variables: Vec<Atom>,
    clauses: Vec<Atom>,
    /// The join's other variables that the clauses mention.
    other_variables: Vec<Atom>,
    /// The different groundings of those, by the atom of the first.
    rows: HashMap<ByContent, HashSet<Vec<ByContent>>>,
}

impl ContainerTest {
    /// Takes the clauses that mention one of `own_variables` out of `clauses`.
    pub fn take(own_variables: Vec<Atom>, all_variables: &[Atom], clauses: &mut Vec<Atom>) -> Self {
        let mentions_container = |clause: &mut Atom| {
            let free = free_variables(&[&*clause]);
            free.iter()
                .any(|variable| is_among(variable, &own_variables))
        };
        let clauses = Vec::from_iter(clauses.extract_if(.., mentions_container));
        let mut other_variables = free_variables(&clauses);
        other_variables.retain(|variable| {
            is_among(variable, all_variables) && !is_among(variable, &own_variables)
        });
        Self {
            own_variables,
            clauses,
            other_variables,
            rows: HashMap::default(),
        }
    }

    pub fn stands_for_container(&self, variable: &Atom) -> bool {
        is_among(variable, &self.own_variables)
    }

    /// Notes one grounding of the join's other clauses.
    pub fn add_row(&mut self, bindings: &[Binding<'_>]) -> Result<()> {
        let mut row = Vec::new();
        for variable in &self.other_variables {
            row.push(ByContent(substitute(variable, bindings)?));
        }
        if let Some(first) = row.first() {
            self.rows.entry(first.clone()).or_default().insert(row);
        }
        Ok(())
    }

    /// Whether the clauses hold for a container, with some grounding that lies inside it.
    pub fn admits(&self, context: &mut Context, container: &Atom) -> Result<bool> {
        if self.other_variables.is_empty() {
            return self.holds_with(context, container, &[]);
        }
        let parts = parts_of(container);
        for row in parts
            .iter()
            .filter_map(|part| self.rows.get(part))
            .flatten()
        {
            let is_inside = row.iter().all(|atom| parts.contains(atom));
            if is_inside && self.holds_with(context, container, row)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn holds_with(
        &self,
        context: &mut Context,
        container: &Atom,
        row: &[ByContent],
    ) -> Result<bool> {
        context.check_interrupt()?;
        let mut bindings = Vec::new();
        for variable in &self.own_variables {
            bindings.push(Binding::new(variable, container.clone()));
        }
        for (variable, ByContent(atom)) in self.other_variables.iter().zip(row) {
            bindings.push(Binding::new(variable, atom.clone()));
        }

        for clause in &self.clauses {
            let filled = substitute(clause, &bindings)?;
            let checkpoint = context.memo.checkpoint();
            let outcome = if is_test(clause) {
                holds(context, &filled)
            } else {
                Ok(context.space().find(&filled).is_some())
            };
            context.memo.rewind(checkpoint);
            if !outcome? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// An atom, and all that it contains at any depth.
fn parts_of(atom: &Atom) -> HashSet<ByContent> {
    let mut parts = HashSet::default();
    let mut waiting = vec![atom];
    while let Some(part) = waiting.pop() {
        if parts.insert(ByContent(part.clone())) {
            waiting.extend(part.members());
        }
    }
    parts
}
