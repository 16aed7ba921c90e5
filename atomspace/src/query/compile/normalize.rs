//! Two passes over a compiled body, before it is planned.
//!
//! *Constant propagation* turns `Equal` of a variable and a constant into an index lookup.
//!
//! *Range restriction* gives a negation the same meaning in every row. A variable that it shares
//! with a goal beside it must be grounded first, even in rows whose branch left it open. There it
//! ranges over its type, as in a test. Any other variable is the negation's own, and means any
//! atom.

use super::clause::DataClause;
use super::pattern::{Goal, Pattern, Test};
use super::term::Term;
use super::uses::{Uses, Variables};
use crate::error::Result;
use crate::query::ids::{ClauseId, TestId, VariableId};
use crate::stack::deep;
use crate::store::Atom;
use crate::types::*;

/// The types of atom that `Equal` does not compare as they are. It executes or ignores them.
const NOT_COMPARED_LITERALLY: &[Type] = &[
    ExecutableLink,
    EvaluatableLink,
    NameNode,
    DefinedProcedureNode,
    VariableNode,
];

/// The variables that are grounded by the other goals of the conjunctions around a goal.
#[derive(Clone, Default)]
struct Neighbours {
    /// The variables that they ground in some rows.
    possible: Variables,
    /// The variables that their clauses ground in every row.
    certain: Variables,
}

impl Neighbours {
    fn add(&mut self, uses: &Uses) {
        self.possible.extend_from_slice(&uses.searched);
        self.possible.extend_from_slice(&uses.tested);
        self.certain.extend_from_slice(&uses.certain);
    }
}

impl Pattern {
    pub(super) fn normalize(&mut self) -> Result<()> {
        let mut root = std::mem::replace(&mut self.root, Goal::TRUE);
        self.propagate_constants(&mut root);
        self.restrict_ranges(&mut root, &Neighbours::default())?;
        self.root = root;
        Ok(())
    }

    fn propagate_constants(&mut self, goal: &mut Goal) {
        match goal {
            Goal::All(parts) | Goal::Sequence(parts) | Goal::Any(parts) | Goal::First(parts) => {
                for part in parts {
                    deep(|| self.propagate_constants(part));
                }
            }
            Goal::Not(inner) => deep(|| self.propagate_constants(inner)),
            Goal::Test(test) => {
                if let Some(clause) = self.lookup_for(*test) {
                    *goal = Goal::Match(clause);
                }
            }
            _ => {}
        }
    }

    /// If a test is `Equal` of a variable and a constant, adds a clause that looks the constant up.
    fn lookup_for(&mut self, test: TestId) -> Option<ClauseId> {
        let test = &self.tests[test];
        let (&[id], [left, right]) = (&test.variables[..], test.atom.members()) else {
            return None;
        };
        let variable = &self.variables[id];
        let [named, constant] = if left.is_open() {
            [left, right]
        } else {
            [right, left]
        };

        let is_lookup = test.atom.atom_type() == EqualLink
            && named.same_content(&variable.node)
            && !variable.is_glob()
            && !constant.is_executable()
            && !constant.may_be_pattern()
            && !Type::all().any(|ty| {
                variable.restriction.admits_type(ty) && ty.is_any(NOT_COMPARED_LITERALLY)
            });
        if !is_lookup {
            return None;
        }
        let constant = Term::Constant(self.constants.push(constant.clone()));
        Some(self.add_clause(Term::Named(id, Box::new(constant))))
    }

    fn restrict_ranges(&mut self, goal: &mut Goal, outer: &Neighbours) -> Result<()> {
        if !has_negation(goal) {
            return Ok(());
        }
        match goal {
            Goal::All(parts) => {
                self.restrict_each(parts, outer, |own, other| other != own)?;
                *goal = Goal::all(std::mem::take(parts));
            }
            Goal::Sequence(parts) => self.restrict_each(parts, outer, |own, other| other < own)?,
            Goal::Any(branches) | Goal::First(branches) => {
                for branch in branches {
                    deep(|| self.restrict_ranges(branch, outer))?;
                }
            }
            Goal::Not(inner) => {
                let mut uncertain = self.uses(inner).mentioned();
                uncertain.sort_unstable();
                uncertain.dedup();
                uncertain.retain(|variable| {
                    outer.possible.contains(variable) && !outer.certain.contains(variable)
                });

                let mut inside = outer.clone();
                inside.certain.extend_from_slice(&uncertain);
                deep(|| self.restrict_ranges(inner, &inside))?;

                if !uncertain.is_empty() {
                    let range = self.range_of(uncertain.into_vec())?;
                    let negation = std::mem::replace(goal, Goal::TRUE);
                    *goal = Goal::All(vec![range, negation]);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Restricts the parts of a conjunction. `sees` says by their positions whether one part sees
    /// what another grounds.
    fn restrict_each(
        &mut self,
        parts: &mut [Goal],
        outer: &Neighbours,
        sees: fn(usize, usize) -> bool,
    ) -> Result<()> {
        let uses: Vec<Uses> = parts.iter().map(|part| self.uses(part)).collect();
        for (position, part) in parts.iter_mut().enumerate() {
            let mut neighbours = outer.clone();
            for (other_position, other) in uses.iter().enumerate() {
                if sees(position, other_position) {
                    neighbours.add(other);
                }
            }
            deep(|| self.restrict_ranges(part, &neighbours))?;
        }
        Ok(())
    }

    /// A test that always passes. Like every test, it grounds the variables that nothing else did.
    fn range_of(&mut self, variables: Vec<VariableId>) -> Result<Goal> {
        let mut nodes = Vec::new();
        let mut generators = Vec::new();
        for &variable in &variables {
            nodes.push(self.variables[variable].node.clone());
            generators.push(self.add_clause(Term::Variable(variable)));
        }
        Ok(Goal::Test(self.tests.push(Test {
            atom: Atom::unchecked_link(PresentLink, &nodes)?,
            variables,
            generators,
            // No variables need differ, so the test passes without being executed.
            distinct: Some(Vec::new()),
            is_pure: true,
        })))
    }

    fn add_clause(&mut self, term: Term) -> ClauseId {
        self.clauses.push(DataClause::new(term, &self.variables))
    }
}

fn has_negation(goal: &Goal) -> bool {
    matches!(goal, Goal::Not(_)) || deep(|| goal.parts().iter().any(has_negation))
}
