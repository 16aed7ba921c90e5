//! The compiled form of a query's body, and what can be told from it before it runs.

use super::clause::DataClause;
use super::term::Term;
use super::uses::Variables;
use crate::query::Binding;
use crate::query::ids::{ClauseId, ConstantId, IdVec, TableId, TestId, VariableId};
use crate::stack::deep;
use crate::store::Atom;
use crate::store::scope::Variable;
use crate::types::{EvaluationLink, Type};

/// A compiled body: a tree of goals, and the tables that they refer to.
pub(crate) struct Pattern {
    /// The query's variables, and then those that the compiler added.
    pub variables: IdVec<VariableId, Variable>,
    /// How many of the variables are the query's. Each of those is a column of its rows.
    pub width: usize,
    /// The variables that may be grounded by a pattern. All others take only facts.
    pub meta_variables: Vec<VariableId>,
    pub constants: IdVec<ConstantId, Atom>,
    pub clauses: IdVec<ClauseId, DataClause>,
    pub tests: IdVec<TestId, Test>,
    pub root: Goal,
    pub always: Option<Always>,
    /// Whether a part of the data that does not match is executed, and its result tried.
    pub executes_parts: bool,
    /// A hash of the body. It is the same for all queries that share the pattern.
    pub body_hash: u64,
}

/// Something that a row must satisfy.
pub(crate) enum Goal {
    /// The clause matches an atom of the space.
    Match(ClauseId),
    /// The test passes.
    Test(TestId),
    /// The term matches the constant. The space is not searched.
    Unify { constant: ConstantId, term: Term },
    /// If the variable is grounded by a call of a `GroundedPredicate`, that call returns true.
    Call(VariableId),
    /// All of the goals hold. The planner chooses their order.
    All(Vec<Goal>),
    /// All of the goals hold, and they run in this order.
    Sequence(Vec<Goal>),
    /// Any of the goals holds.
    Any(Vec<Goal>),
    /// Only the first of the goals that has a solution counts.
    First(Vec<Goal>),
    /// The goal has no solution.
    Not(Box<Goal>),
}

/// A clause that is evaluated once its variables are grounded.
pub(crate) struct Test {
    pub atom: Atom,
    pub variables: Vec<VariableId>,
    /// Clauses that ground its variables if nothing else does: first the links whose values it
    /// reads, and then a scan of each variable's type.
    pub generators: Vec<ClauseId>,
    /// If the test says only that some variables differ: those. Comparing ids then decides it.
    pub distinct: Option<Vec<VariableId>>,
    /// Whether it has no side effects, so that it may run in any order and on any thread.
    pub is_pure: bool,
}

/// The `Always` clauses of a query. A group of rows is dropped unless all of them satisfy the goal.
pub(crate) struct Always {
    pub goal: Goal,
    /// The rows that agree on these variables form a group.
    pub group_by: Vec<VariableId>,
}

impl Goal {
    /// The goal that always holds.
    pub const TRUE: Self = Self::All(Vec::new());
    /// The goal that never holds.
    pub const FALSE: Self = Self::Any(Vec::new());

    /// The conjunction of goals. Conjunctions among them are flattened.
    pub fn all(goals: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for goal in goals {
            match goal {
                Self::All(inner) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        Self::All(flat)
    }

    /// The negation of this goal. Two negations cancel.
    pub fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            Self::All(mut goals) if goals.len() == 1 => goals.remove(0).negated(),
            goal => Self::Not(Box::new(goal)),
        }
    }

    /// The goals directly inside this one.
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

impl Pattern {
    /// The query's own variables, in the order of a row's columns.
    #[inline]
    pub fn columns(&self) -> &[Variable] {
        let variables: &[Variable] = &self.variables;
        &variables[..self.width]
    }

    /// The ids of [`Self::columns`].
    #[inline]
    pub fn column_ids(&self) -> impl Iterator<Item = VariableId> + use<> {
        (0..self.width).map(VariableId::new)
    }

    /// A binding for each variable that a row grounds.
    pub fn bindings(&self, row: &[Atom]) -> Vec<Binding<'_>> {
        let mut bindings = Vec::with_capacity(row.len());
        for (variable, atom) in self.columns().iter().zip(row) {
            if variable.node != *atom {
                bindings.push(Binding::new(&variable.node, atom.clone()));
            }
        }
        bindings
    }

    /// Whether a clause could match an atom of this type.
    pub fn may_match(&self, clause: ClauseId, ty: Type) -> bool {
        match self.clauses[clause].term.unwrapped() {
            Term::Link(link) => link.ty == ty,
            Term::Variable(variable) | Term::Glob(variable) => {
                self.variables[*variable].restriction.admits_type(ty)
            }
            Term::Wildcard(restriction) => restriction.admits_type(ty),
            _ => true,
        }
    }

    /// Whether solving it has no side effects, so that any thread may find any row.
    pub fn is_pure(&self) -> bool {
        self.tests.iter().all(|test| test.is_pure) && !self.may_find_a_call(&self.root)
    }

    fn may_find_a_call(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Call(variable) => self.variables[*variable]
                .restriction
                .admits_type(EvaluationLink),
            _ => deep(|| goal.parts().iter().any(|part| self.may_find_a_call(part))),
        }
    }

    /// Whether a search can find the same row twice.
    pub fn may_repeat(&self) -> bool {
        self.goal_may_repeat(&self.root)
    }

    fn goal_may_repeat(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Match(clause) => {
                let has_hidden_variables = self.variables.len() > self.width;
                self.clauses[*clause].may_repeat || has_hidden_variables
            }
            Goal::Test(test) => {
                let mut generators = self.tests[*test].generators.iter();
                generators.any(|&clause| self.clauses[clause].may_repeat)
            }
            Goal::Call(_) | Goal::Not(_) => false,
            Goal::Unify { term, .. } => !term.is_simple(),
            Goal::Any(_) => true,
            _ => deep(|| goal.parts().iter().any(|part| self.goal_may_repeat(part))),
        }
    }

    /// The variables by which rows are grouped for an `Always` goal.
    ///
    /// They are those of the clauses that a breadth-first search from the goal's variables reaches
    /// last. If all clauses touch the goal, they are the variables that the goal does not mention.
    /// If it mentions all, they are those of the clauses with the fewest variables.
    pub(super) fn grouping_for(&self, always: &Goal) -> Vec<VariableId> {
        let mut reached = self.uses(always).mentioned();
        let mut group_by = self.uses(&self.root).searched.into_vec();
        group_by.retain(|variable| !reached.contains(variable));

        // The variables of each clause that the search has not reached.
        let mut unreached: Vec<Variables> = Vec::new();
        if let Goal::All(goals) = &self.root {
            unreached.extend(goals.iter().map(|goal| self.uses(goal).searched));
            unreached.retain(|variables| !variables.is_empty());
        }

        if group_by.is_empty() && unreached.len() > 1 {
            let fewest = unreached.iter().map(Variables::len).min();
            for variables in &unreached {
                if Some(variables.len()) == fewest {
                    group_by.extend_from_slice(variables);
                }
            }
        }

        for distance in 0.. {
            let frontier: Vec<VariableId> = unreached
                .extract_if(.., |variables| {
                    variables.iter().any(|variable| reached.contains(variable))
                })
                .flatten()
                .collect();
            if frontier.is_empty() {
                break;
            }
            if distance > 0 {
                group_by.clone_from(&frontier);
            }
            reached.extend(frontier);
        }
        group_by
    }
}
