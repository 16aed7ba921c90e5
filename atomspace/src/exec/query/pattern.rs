//! A compiled body, and what can be told from it before it runs.

use super::candidates::DataClause;
use super::term::Term;
use crate::store::Atom;
use crate::store::scope::Variable;
use crate::types::EvaluationLink;

/// A compiled body.
pub struct Pattern {
    /// The first `columns` are the query's.
    pub(super) variables: Vec<Variable>,
    pub(super) columns: usize,
    /// The variables that may be grounded by a pattern. All others take only facts.
    pub(super) meta_variables: Vec<usize>,
    pub(super) constants: Vec<Atom>,
    pub(super) clauses: Vec<DataClause>,
    pub(super) tests: Vec<Test>,
    pub(super) root: Goal,
    /// Whether a part of the data that does not fit is executed, and its result tried.
    pub(super) executes_parts: bool,
    /// A hash of the body, which is the same for all queries that share the pattern.
    pub shape: u64,
    /// What must hold for every row of a group, and the variables that tell groups apart.
    pub(super) always: Option<(Goal, Vec<usize>)>,
}

pub(super) enum Goal {
    /// A data clause, by number.
    Match(usize),
    Test(usize),
    /// Compares terms with each other, and searches for nothing.
    Alike(Vec<Term>),
    /// If the variable is grounded by a call of a GroundedPredicate, that must hold.
    Claim(usize),
    All(Vec<Goal>),
    /// Like `All`, in this order.
    Sequence(Vec<Goal>),
    Any(Vec<Goal>),
    /// The first that has a solution.
    First(Vec<Goal>),
    Not(Box<Goal>),
}

pub(super) struct Test {
    pub atom: Atom,
    pub variables: Vec<usize>,
    /// Data clauses that can ground its variables if nothing else does: its links, then each variable's type.
    pub sources: Vec<usize>,
    /// For a test that only says that these variables differ.
    pub distinct: Option<Vec<usize>>,
    /// Whether it may run in any order, and on any thread.
    pub is_harmless: bool,
}

impl Pattern {
    pub fn columns(&self) -> &[Variable] {
        &self.variables[..self.columns]
    }

    /// The variables of the clauses that lie farthest from those of `always`.
    pub(super) fn group_of(&self, always: &Goal) -> Vec<usize> {
        let mut near = self.uses(always).mentioned();
        let mut group = self.uses(&self.root).searched.into_vec();
        group.retain(|variable| !near.contains(variable));
        let mut rest: Vec<Vec<usize>> = Vec::new();
        for goal in if let Goal::All(goals) = &self.root {
            &goals[..]
        } else {
            &[]
        } {
            rest.push(self.uses(goal).searched.into_vec());
        }
        // When `always` mentions every variable, the simplest clause tells the groups apart.
        if group.is_empty() && rest.iter().filter(|clause| !clause.is_empty()).count() > 1 {
            let fewest = rest.iter().map(Vec::len).filter(|&len| len > 0).min();
            group = rest
                .iter()
                .filter(|it| Some(it.len()) == fewest)
                .flatten()
                .copied()
                .collect();
        }
        for round in 0.. {
            let touching: Vec<usize> = rest
                .extract_if(.., |clause| clause.iter().any(|it| near.contains(it)))
                .flatten()
                .collect();
            if touching.is_empty() {
                break;
            }
            if round > 0 {
                group.clone_from(&touching);
            }
            near.extend(touching);
        }
        group
    }

    /// Whether its rows may be found in any order, on any thread.
    pub(super) fn is_harmless(&self) -> bool {
        self.tests.iter().all(|test| test.is_harmless) && !self.claims(&self.root)
    }

    fn claims(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Claim(variable) => self.variables[*variable]
                .restriction
                .admits_type(EvaluationLink),
            goal => crate::stack::deep(|| goal.parts().iter().any(|goal| self.claims(goal))),
        }
    }

    pub(super) fn may_repeat(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Match(clause) => {
                self.clauses[*clause].may_repeat || self.variables.len() > self.columns
            }
            Goal::Test(test) => self.tests[*test]
                .sources
                .iter()
                .any(|&source| self.clauses[source].may_repeat),
            Goal::Claim(_) | Goal::Not(_) => false,
            Goal::Alike(terms) => terms.iter().any(|term| !term.is_simple()),
            Goal::Any(_) => true,
            goal => crate::stack::deep(|| goal.parts().iter().any(|goal| self.may_repeat(goal))),
        }
    }
}

impl Goal {
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::All(goals) | Self::Sequence(goals) | Self::Any(goals) | Self::First(goals) => {
                goals
            }
            Self::Not(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }
}
