//! The query planner: it puts the goals of a [`Pattern`] in the order in which they run.
//!
//! A plan is a left-deep pipeline of [`Step`]s. Each step takes the rows of the steps before it,
//! and extends or filters them. A query is planned anew for every run, from the counts that the
//! store has then, so planning must cost little more than a lookup does.
//!
//! # Algorithms
//!
//! **Greedy join ordering.** The next goal is always the one with the smallest estimated fan-out,
//! which is the number of rows that it gives for each row that it gets. This is the *minimum
//! selectivity* heuristic. It takes quadratic time in the number of goals.
//!
//! **Sideways information passing.** What a step grounds is known to all later ones. So a clause
//! that shares a variable with an earlier step counts as an index lookup, and not as a scan.
//!
//! **Predicate pushdown.** A test or a negation runs as soon as no other goal could ground its
//! variables. A test with side effects runs after all clauses, so that it sees only real matches.
//!
//! **Intersection of cycles.** Clauses that would ground the same variables become one step. For
//! each row, the clause with the fewest candidates proposes them and the others check. This is the
//! step by which Generic Join is worst-case optimal, and it keeps triangles from costing a hub's
//! degree for every edge.
//!
//! The planner does not choose between an index lookup and a hash join. The matcher does that
//! while it runs, when it knows the real costs.
//!
//! # The order never changes the answer
//!
//! The answer is that of the disjunctive normal form: `And` distributes over `Or`, and in each
//! conjunction the clauses come first, then the tests, then the negations. The planner never builds
//! that form, which can be exponentially large. But two disjunctions can each need the other's
//! variables, so that no order works. A test or a negation that is reached too early is therefore
//! *postponed* to the end of its *block*. A block is the whole query, the inside of a negation, or
//! one member of a `SequentialAnd` or a `SequentialOr`.
//!
//! # Where it is not optimal
//!
//! - A greedy choice looks one step ahead. A small first clause can lead into a hub, where a larger
//!   one would not have. There is no dynamic programming over orders, and there are no bushy plans.
//! - The only statistic is an upper bound on each clause's matches. There are no distinct counts
//!   and no degrees, so the fan-out of a lookup is a guess that is barely above 1.
//! - Every test and negation is taken to have the same selectivity, and to cost nothing.
//! - The join order is by clauses and not by variables. So a cyclic query as a whole has no
//!   worst-case guarantee. An acyclic one gets no semi-join reduction, as Yannakakis's algorithm
//!   would give it, and can build many rows that a later step drops.
//! - Parts of a query that share no variable are not planned apart. The later part is solved again
//!   for each row of the earlier one.

mod estimate;
mod greedy;

use smallvec::SmallVec;

use self::greedy::Planner;
use super::compile::{Pattern, Term, Variables};
use super::ids::{ClauseId, ConstantId, TestId, VariableId};

/// What the planner knows about the data.
pub(crate) trait Statistics {
    /// An upper bound on how many atoms a clause matches.
    fn clause_size(&self, clause: ClauseId) -> usize;
}

/// The goals of a pattern, in the order in which they run.
pub(crate) struct Plan<'a> {
    pub steps: Vec<Step<'a>>,
    /// The steps that check the pattern's `Always` goal for one finished row.
    pub always: Option<Vec<Step<'a>>>,
}

impl<'a> Plan<'a> {
    pub fn new(pattern: &'a Pattern, statistics: &dyn Statistics) -> Self {
        let mut planner = Planner::new(pattern, statistics);
        let steps = planner.plan_block(&pattern.root);
        let always = pattern
            .always
            .as_ref()
            .map(|always| planner.plan_block(&always.goal));
        Self { steps, always }
    }
}

pub(crate) struct Step<'a> {
    pub action: Action<'a>,
    /// How many rows are expected to come out of it in all.
    pub estimated_rows: f64,
}

/// What a step does with each row.
pub(crate) enum Action<'a> {
    /// Extends it by each match of a clause. Several clauses are intersected.
    Join(SmallVec<[ClauseId; 2]>),
    /// Keeps it if the test passes.
    Test(TestId),
    /// Extends it by each way in which the term matches the constant.
    Unify {
        constant: ConstantId,
        term: &'a Term,
    },
    /// Keeps it unless the variable is grounded by a call that returns false.
    Call(VariableId),
    /// Extends it by the solutions of every branch.
    Any {
        branches: Vec<Vec<Step<'a>>>,
        /// If these are grounded, the branches add nothing to the row, and one solution is enough.
        is_check_with: Option<Variables>,
    },
    /// Extends it by the solutions of the first branch that has any.
    First(Vec<Vec<Step<'a>>>),
    /// Keeps it if the steps have no solution. This is an anti-join.
    Not(Vec<Step<'a>>),
    /// Marks it as owing a check.
    Postpone(Ticket),
    /// Runs the steps if the row was marked with this ticket.
    Resume(Ticket, Vec<Step<'a>>),
}

/// Pairs the place where a goal was postponed with the place where it runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ticket(usize);

impl Step<'_> {
    /// The clause, if this step joins exactly one.
    pub fn lone_clause(&self) -> Option<ClauseId> {
        match &self.action {
            Action::Join(clauses) if clauses.len() == 1 => Some(clauses[0]),
            _ => None,
        }
    }
}
