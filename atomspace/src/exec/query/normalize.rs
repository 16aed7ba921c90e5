//! Two passes over a compiled body, before it is planned.
//!
//! *Range restriction* gives a negation one meaning for every row. A variable that it shares with a
//! goal beside it is a column, even in rows whose branch did not ground it, and so ranges over its
//! type as in a test. Any other variable is the negation's own, and means any atom.
//!
//! *Constant propagation* turns `Equal` of a variable and a constant into an index lookup.

use super::candidates::DataClause;
use super::goals::all;
use super::pattern::{Goal, Pattern, Test};
use super::term::Term;
use super::uses::Variables;
use crate::error::Result;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::*;

/// What the goals that a goal is joined with do to the variables.
#[derive(Clone, Default)]
struct Neighbours {
    /// Those that they ground in some rows.
    possible: Variables,
    /// Those that their clauses ground in every row.
    certain: Variables,
}

impl Pattern {
    pub(super) fn normalize(&mut self) -> Result<()> {
        let mut root = std::mem::replace(&mut self.root, Goal::All(Vec::new()));
        self.propagate_constants(&mut root);
        self.restrict_ranges(&mut root, &Neighbours::default())?;
        self.root = root;
        Ok(())
    }

    fn restrict_ranges(&mut self, goal: &mut Goal, outer: &Neighbours) -> Result<()> {
        if !goal.has_negation() {
            return Ok(());
        }
        let is_sequence = matches!(goal, Goal::Sequence(_));
        match goal {
            Goal::All(parts) | Goal::Sequence(parts) => {
                let uses = Vec::from_iter(parts.iter().map(|part| self.uses(part)));
                for (position, part) in parts.iter_mut().enumerate() {
                    let joined = if is_sequence {
                        &uses[..position]
                    } else {
                        &uses[..]
                    };
                    let mut neighbours = outer.clone();
                    for (other_position, other) in joined.iter().enumerate() {
                        if other_position != position {
                            neighbours.possible.extend_from_slice(&other.searched);
                            neighbours.possible.extend_from_slice(&other.tested);
                            neighbours.certain.extend_from_slice(&other.certain);
                        }
                    }
                    deep(|| self.restrict_ranges(part, &neighbours))?;
                }
                if !is_sequence {
                    *goal = all(std::mem::take(parts));
                }
            }
            Goal::Any(branches) | Goal::First(branches) => {
                for branch in branches {
                    deep(|| self.restrict_ranges(branch, outer))?;
                }
            }
            Goal::Not(inner) => {
                let mut open = self.uses(inner).mentioned();
                open.sort_unstable();
                open.dedup();
                open.retain(|variable| {
                    outer.possible.contains(variable) && !outer.certain.contains(variable)
                });
                let mut inside = outer.clone();
                inside.certain.extend_from_slice(&open);
                deep(|| self.restrict_ranges(inner, &inside))?;
                if !open.is_empty() {
                    let range = self.range_of(open.into_vec())?;
                    let negation = std::mem::replace(goal, Goal::All(Vec::new()));
                    *goal = Goal::All(vec![range, negation]);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A test that always passes, and like every test grounds those of its variables that nothing did.
    fn range_of(&mut self, variables: Vec<usize>) -> Result<Goal> {
        let mut nodes = Vec::new();
        let mut sources = Vec::new();
        for &variable in &variables {
            nodes.push(self.variables[variable].node.clone());
            sources.push(self.add_clause(Term::Variable(variable)));
        }
        self.tests.push(Test {
            atom: Atom::unchecked_link(PresentLink, &nodes)?,
            variables,
            sources,
            distinct: Some(Vec::new()),
            is_harmless: true,
        });
        Ok(Goal::Test(self.tests.len() - 1))
    }

    fn add_clause(&mut self, term: Term) -> usize {
        self.clauses.push(DataClause::new(term, &self.variables));
        self.clauses.len() - 1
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
                if let Some((variable, constant)) = self.equated(&self.tests[*test]) {
                    self.constants.push(constant);
                    let constant = Term::Constant(self.constants.len() - 1);
                    *goal = Goal::Match(self.add_clause(Term::Named(variable, Box::new(constant))));
                }
            }
            _ => {}
        }
    }

    /// The variable of a test, and the only atom with which it passes.
    fn equated(&self, test: &Test) -> Option<(usize, Atom)> {
        let ([number], [left, right]) = (&test.variables[..], test.atom.members()) else {
            return None;
        };
        let variable = &self.variables[*number];
        let (named, constant) = if left.is_open() {
            (left, right)
        } else {
            (right, left)
        };
        // Equal executes its members, so an executable atom could pass too. A Variable always does.
        let could_stand_in = |ty: Type| {
            variable.restriction.admits_type(ty)
                && ty.is_any(&[
                    ExecutableLink,
                    EvaluatableLink,
                    NameNode,
                    DefinedProcedureNode,
                    VariableNode,
                ])
        };
        let is_lookup = test.atom.atom_type() == EqualLink
            && named.same_content(&variable.node)
            && !variable.is_glob()
            && !constant.is_executable()
            && !constant.may_be_pattern()
            && !Type::all().any(could_stand_in);
        is_lookup.then(|| (*number, constant.clone()))
    }
}

impl Goal {
    fn has_negation(&self) -> bool {
        matches!(self, Self::Not(_)) || deep(|| self.parts().iter().any(Self::has_negation))
    }
}
