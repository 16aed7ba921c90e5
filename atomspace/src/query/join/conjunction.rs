//! Reads the matcher's plan as a conjunctive query with negation, which the join engine can run.
//!
//! Each step must be a plain clause, the negation of one, or a test without side effects. A *plain*
//! clause is a tree of links over variables, wildcards and constants that matches only facts.

use std::sync::Arc;

use relation::limits::MAX_VARIABLES;
use relation::{Role, VariableSet};

use super::join_variable;
use crate::catalog::Shape;
use crate::error::Result;
use crate::query::compile::Term;
use crate::query::ids::{ClauseId, TestId, VariableId};
use crate::query::plan::{Action, Step};
use crate::query::run::Run;
use crate::query::{Executor, derived};
use crate::select::rules::{DerivedFacts, has_rules};
use crate::store::Atom;
use crate::types::{self, *};

/// The links that the matcher does not read as they stand. A frame shows one State of a subject,
/// and the others change which variables inside them are free.
const NOT_PLAIN: &[Type] = &[StateLink, ScopeLink, QuoteLink, UnquoteLink, LocalQuoteLink];

/// A pattern as the join engine takes it.
#[derive(Default)]
pub(crate) struct Conjunction<'a> {
    pub(super) clauses: Vec<PlainClause<'a>>,
    /// In the order in which the matcher would run them.
    pub(super) tests: Vec<TestId>,
    /// The variables of the positive clauses.
    pub(super) variables: VariableSet,
    /// Whether the matcher would drop rows, before its last clause, by a test that the join engine
    /// can only apply to whole matches.
    pub(super) has_early_test: bool,
}

/// The links of one shape, and what a clause asks of their columns.
pub(super) struct PlainClause<'a> {
    pub id: ClauseId,
    pub role: Role,
    pub shape: Shape,
    /// One for each column of the shape, and then one for the link itself if `names_link`.
    pub leaves: Vec<Leaf<'a>>,
    pub names_link: bool,
    /// Its rows, if rules derive them.
    pub derived: Option<Arc<DerivedFacts>>,
}

#[derive(Clone)]
pub(super) enum Leaf<'a> {
    /// The column must have this atom.
    Given(Atom),
    Variable(VariableId),
    /// It must have an atom that this term matches.
    Wildcard(&'a Term),
}

impl Leaf<'_> {
    pub fn variable(&self) -> Option<VariableId> {
        match self {
            Self::Variable(variable) => Some(*variable),
            Self::Given(_) | Self::Wildcard(_) => None,
        }
    }
}

impl<'a> Conjunction<'a> {
    /// `None` unless the join engine gives the same rows as these steps do.
    pub(super) fn of(run: &Run<'a>, steps: &[Step<'_>]) -> Option<Self> {
        let pattern = run.pattern;
        let is_suitable = pattern.always.is_none()
            && pattern.meta_variables.is_empty()
            && pattern.variables.len() == pattern.width
            && pattern.width <= MAX_VARIABLES
            && pattern.is_pure();
        if !is_suitable {
            return None;
        }

        let mut conjunction = Self::default();
        // The variables that a negation met ungrounded. They stand for any atom there.
        let mut existential = VariableSet::default();
        let mut has_row_test = false;
        for step in steps {
            match &step.action {
                Action::Join(clauses) => {
                    for &clause in clauses {
                        conjunction
                            .clauses
                            .push(PlainClause::of(run, clause, Role::Positive)?);
                        conjunction.variables |= set_of(&pattern.clauses[clause].variables);
                    }
                    conjunction.has_early_test |= has_row_test;
                }
                Action::Not(inner) if inner.len() == 1 => {
                    let clause = inner[0].lone_clause()?;
                    conjunction
                        .clauses
                        .push(PlainClause::of(run, clause, Role::Negated)?);
                    existential |=
                        set_of(&pattern.clauses[clause].variables) - conjunction.variables;
                }
                &Action::Test(id) => {
                    let test = &pattern.tests[id];
                    if !set_of(&test.variables).is_subset(conjunction.variables) {
                        return None;
                    }
                    has_row_test |= test.variables.len() != 1 && test.distinct.is_none();
                    conjunction.tests.push(id);
                }
                _ => return None,
            }
        }

        let is_safe =
            !conjunction.variables.is_empty() && !existential.intersects(conjunction.variables);
        is_safe.then_some(conjunction)
    }

    /// Gives the clauses of derived relations their rows. Says whether those are all that they match.
    pub fn read_derived(&mut self, run: &Run<'_>, executor: &dyn Executor) -> Result<bool> {
        for clause in &mut self.clauses {
            let Shape::Link(types::EdgeLink, parts) = &clause.shape else {
                continue;
            };
            let [Shape::Label(predicate), tuple] = &parts[..] else {
                continue;
            };
            if !has_rules(&run.space, predicate) {
                continue;
            }
            let arity = clause.leaves.len();
            if clause.names_link || *tuple != Shape::Link(ListLink, vec![Shape::Column; arity]) {
                return Ok(false);
            }
            let mut given = Vec::new();
            for (column, leaf) in clause.leaves.iter().enumerate() {
                if let Leaf::Given(atom) = leaf {
                    given.push((column, atom.clone()));
                }
            }
            let facts = derived::read(executor, predicate, &given)?;
            if facts.has_cells || facts.rows.columns().len() != arity {
                return Ok(false);
            }
            clause.derived = Some(facts);
        }
        Ok(true)
    }
}

impl<'a> PlainClause<'a> {
    pub(super) fn of(run: &Run<'a>, id: ClauseId, role: Role) -> Option<Self> {
        let clause = &run.pattern.clauses[id];
        let (term, name) = match &clause.term {
            Term::Named(name, term) => (&**term, Some(*name)),
            term => (term, None),
        };
        if !clause.is_tabular || !matches!(term, Term::Link(_)) {
            return None;
        }

        let mut leaves = Vec::new();
        let shape = shape_of(run, term, &mut leaves)?;
        leaves.extend(name.map(Leaf::Variable));
        Some(Self {
            id,
            role,
            shape,
            leaves,
            names_link: name.is_some(),
            derived: None,
        })
    }
}

/// The shape of a plain term, whose columns are appended to `leaves`.
///
/// As in a `select`, a predicate is a part of the shape, and any other constant is a column. So
/// questions about different atoms share one relation.
fn shape_of<'a>(run: &Run<'a>, term: &'a Term, leaves: &mut Vec<Leaf<'a>>) -> Option<Shape> {
    let leaf = match term {
        Term::Link(link) => {
            let has_known_order = !link.is_unordered || link.ty.is_a(UnorderedLink);
            if !has_known_order || link.ty.is_any(NOT_PLAIN) {
                return None;
            }
            let mut members = Vec::with_capacity(link.members.len());
            for member in &link.members {
                members.push(shape_of(run, member, leaves)?);
            }
            return Some(Shape::Link(link.ty, members));
        }
        Term::Constant(constant) => {
            let atom = run.space.find(&run.constants[*constant])?;
            if atom.may_be_pattern() {
                return None;
            }
            if atom.atom_type() == PredicateNode {
                return Some(Shape::Label(atom));
            }
            Leaf::Given(atom)
        }
        Term::Variable(variable) => Leaf::Variable(*variable),
        Term::Wildcard(restriction) if !restriction.names_pattern_parts() => Leaf::Wildcard(term),
        _ => return None,
    };
    leaves.push(leaf);
    Some(Shape::Column)
}

fn set_of(variables: &[VariableId]) -> VariableSet {
    variables.iter().copied().map(join_variable).collect()
}
