//! Backtracking search over the steps of a plan, in continuation-passing style.
//!
//! Each function takes `then`, which stands for the rest of the search, and calls it once for each
//! solution. When `then` returns, the function undoes what it grounded and tries the next one. As
//! in a Prolog machine, a *trail* records which variables to unbind.
//!
//! A grounding is a bare id. The candidate that contains it, further up the stack, keeps it alive.

use smallvec::SmallVec;

use super::Run;
use crate::error::{Error, Result};
use crate::query::ids::{PerVariable, StepId, TableId, TestId, VariableId};
use crate::query::plan::{Action, Step, Ticket};
use crate::query::{Binding, Executor, substitute};
use crate::stack::deep;
use crate::store::{Atom, Id};
use crate::tuning::TICKS_PER_STOP_CHECK;
use crate::types::*;

/// Why a search ends before it has tried everything.
pub(crate) enum Halt {
    /// No more solutions are wanted.
    Enough,
    /// The error is boxed, so that a [`Flow`] fits in registers.
    Failed(Box<Error>),
}

impl From<Error> for Halt {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Failed(Box::new(error))
    }
}

/// Whether a search goes on.
pub(crate) type Flow = Result<(), Halt>;

/// What to do with each solution.
pub(crate) type OnSolution<'t> = &'t mut dyn FnMut(&mut Search<'_, '_>) -> Flow;

/// The outcome of a whole search. One that ended because it had enough has succeeded.
pub(crate) fn finish(flow: Flow) -> Result<()> {
    match flow {
        Ok(()) | Err(Halt::Enough) => Ok(()),
        Err(Halt::Failed(error)) => Err(*error),
    }
}

/// One thread's part in a run.
pub(crate) struct Search<'a, 'e> {
    pub run: &'a Run<'a>,
    pub executor: &'e mut dyn Executor,
    /// The present row.
    pub bound: PerVariable<Option<Id>>,
    /// The variables that are grounded, oldest first.
    trail: SmallVec<[VariableId; 8]>,
    /// The groundings that no candidate keeps alive.
    owned: Vec<Atom>,
    /// The checks that were postponed on the way to the present row.
    postponed: Vec<Ticket>,
    ticks: u32,
    /// Whether only the first solutions are likely to be wanted.
    pub may_end_early: bool,
    /// Empty unless the run counts rows.
    pub row_counts: RowCounts,
}

/// A point to which a search can backtrack.
#[derive(Clone, Copy)]
pub(crate) struct ChoicePoint {
    trail_len: usize,
    owned_len: usize,
}

/// How many rows have come out of each step.
#[derive(Default)]
pub(crate) struct RowCounts {
    by_step: Vec<usize>,
}

impl RowCounts {
    pub fn add(&mut self, step: StepId, rows: usize) {
        let counts = &mut self.by_step;
        counts.resize(counts.len().max(step.index() + 1), 0);
        counts[step.index()] += rows;
    }

    pub fn get(&self, step: StepId) -> usize {
        self.by_step.get(step.index()).copied().unwrap_or(0)
    }
}

// The present row.
impl<'a, 'e> Search<'a, 'e> {
    pub fn new(run: &'a Run<'a>, executor: &'e mut dyn Executor) -> Self {
        Self {
            run,
            executor,
            bound: PerVariable::filled(None, run.pattern.variables.len()),
            trail: SmallVec::new(),
            owned: Vec::new(),
            postponed: Vec::new(),
            ticks: 0,
            may_end_early: false,
            row_counts: RowCounts::default(),
        }
    }

    /// Grounds a variable by an atom that the caller keeps alive.
    #[inline]
    pub fn bind(&mut self, variable: VariableId, id: Id) {
        self.bound[variable] = Some(id);
        self.trail.push(variable);
    }

    pub(super) fn bind_owned(&mut self, variable: VariableId, atom: Atom) {
        self.bind(variable, atom.id());
        self.owned.push(atom);
    }

    #[inline]
    pub fn choice_point(&self) -> ChoicePoint {
        ChoicePoint {
            trail_len: self.trail.len(),
            owned_len: self.owned.len(),
        }
    }

    /// Unbinds the variables that were grounded since a choice point.
    #[inline]
    pub fn backtrack(&mut self, point: ChoicePoint) {
        while self.trail.len() > point.trail_len
            && let Some(variable) = self.trail.pop()
        {
            self.bound[variable] = None;
        }
        self.owned.truncate(point.owned_len);
    }

    #[inline]
    pub(super) fn grounding(&self, variable: VariableId) -> Option<Atom> {
        Atom::from_id(self.bound[variable]?)
    }

    #[inline]
    pub(super) fn are_bound(&self, variables: &[VariableId]) -> bool {
        variables
            .iter()
            .all(|&variable| self.bound[variable].is_some())
    }

    /// A binding for each of these variables that is grounded.
    pub(super) fn bindings(&self, variables: impl Iterator<Item = VariableId>) -> Vec<Binding<'a>> {
        let mut bindings = Vec::new();
        for variable in variables {
            if let Some(atom) = self.grounding(variable) {
                let node = &self.run.pattern.variables[variable].node;
                bindings.push(Binding::new(node, atom));
            }
        }
        bindings
    }

    /// Appends the present row. A variable that is not grounded stands for itself.
    #[inline]
    pub fn append_row(&self, cells: &mut Vec<Atom>) {
        let pattern = self.run.pattern;
        cells.extend(pattern.column_ids().map(|id| match self.grounding(id) {
            Some(atom) => atom,
            None => pattern.variables[id].node.clone(),
        }));
    }

    /// Counts a little work, and now and then looks whether the search should stop.
    #[inline]
    pub(super) fn tick(&mut self) -> Flow {
        self.ticks = self.ticks.wrapping_add(1);
        if self.ticks.is_multiple_of(TICKS_PER_STOP_CHECK) {
            self.run
                .add_work(self.executor, TICKS_PER_STOP_CHECK as usize);
            self.run.check_for_stop(self.executor)?;
        }
        Ok(())
    }
}

// The steps of a plan.
impl Search<'_, '_> {
    /// Calls `then` for each solution of the steps that extends the present row.
    pub fn solve(&mut self, steps: &[Step<'_>], then: OnSolution<'_>) -> Flow {
        match steps {
            [] => then(self),
            [last] => self.step(last, then),
            // Four steps fit in the stack's reserve, so only every fourth checks it.
            [step, later @ ..] if later.len().is_multiple_of(4) => {
                deep(|| self.step(step, &mut |search| search.solve(later, then)))
            }
            [step, later @ ..] => self.step(step, &mut |search| search.solve(later, then)),
        }
    }

    /// Solves a plan's top level from `first` on, and counts each step's rows if the run asks.
    pub(super) fn solve_from(
        &mut self,
        plan: &[Step<'_>],
        first: StepId,
        then: OnSolution<'_>,
    ) -> Flow {
        let steps = &plan[first.index()..];
        if !self.run.counts_rows || steps.is_empty() {
            return self.solve(steps, then);
        }
        self.step(&steps[0], &mut |search| {
            search.row_counts.add(first, 1);
            deep(|| search.solve_from(plan, StepId::new(first.index() + 1), then))
        })
    }

    /// Whether the steps have a solution that extends the present row. The row stays as it is.
    pub fn has_solution(&mut self, steps: &[Step<'_>]) -> Result<bool, Halt> {
        let outer = std::mem::replace(&mut self.may_end_early, true);
        let flow = deep(|| self.solve(steps, &mut |_| Err(Halt::Enough)));
        self.may_end_early = outer;
        match flow {
            Ok(()) => Ok(false),
            Err(Halt::Enough) => Ok(true),
            Err(failure) => Err(failure),
        }
    }

    fn step(&mut self, step: &Step<'_>, then: OnSolution<'_>) -> Flow {
        let keeps_row = match &step.action {
            // These steps may extend the row, and call `then` themselves.
            Action::Join(clauses) => return self.join(clauses, then),
            Action::Unify { constant, term } => {
                return self.match_term(term, &self.run.constants[*constant], then);
            }
            Action::First(branches) => return self.solve_first(branches, then),
            Action::Postpone(ticket) => {
                self.postponed.push(*ticket);
                let flow = then(self);
                self.postponed.pop();
                return flow;
            }
            Action::Resume(ticket, steps) if self.postponed.contains(ticket) => {
                return deep(|| self.solve(steps, then));
            }
            Action::Any {
                branches,
                is_check_with,
            } => match is_check_with {
                Some(variables) if self.are_bound(variables) => self.any_has_solution(branches)?,
                _ => return self.solve_each(branches, then),
            },

            // These only keep the row or drop it.
            Action::Test(test) => self.passes(*test)?,
            Action::Call(variable) => self.call_holds(*variable)?,
            Action::Not(steps) => !self.has_solution(steps)?,
            Action::Resume(..) => true,
        };
        if keeps_row { then(self) } else { Ok(()) }
    }

    fn solve_each(&mut self, branches: &[Vec<Step<'_>>], then: OnSolution<'_>) -> Flow {
        for branch in branches {
            deep(|| self.solve(branch, then))?;
        }
        Ok(())
    }

    /// Solves the first branch that has a solution.
    fn solve_first(&mut self, branches: &[Vec<Step<'_>>], then: OnSolution<'_>) -> Flow {
        for branch in branches {
            let mut is_found = false;
            deep(|| {
                self.solve(branch, &mut |search| {
                    is_found = true;
                    then(search)
                })
            })?;
            if is_found {
                break;
            }
        }
        Ok(())
    }

    fn any_has_solution(&mut self, branches: &[Vec<Step<'_>>]) -> Result<bool, Halt> {
        for branch in branches {
            if self.has_solution(branch)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the present row passes the tests. They run in this order, until one fails.
    pub fn passes_all(&mut self, tests: &[TestId]) -> Result<bool, Halt> {
        for &test in tests {
            if !self.passes(test)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn passes(&mut self, test: TestId) -> Result<bool, Halt> {
        self.tick()?;
        let test = &self.run.pattern.tests[test];
        if let Some(variables) = &test.distinct
            && let Some(are_distinct) = self.are_distinct_nodes(variables)
        {
            return Ok(are_distinct);
        }
        let bindings = self.bindings(test.variables.iter().copied());
        Ok(passes(self.executor, &test.atom, &bindings)?)
    }

    /// Whether the variables have different groundings. It is `None` unless their ids tell.
    fn are_distinct_nodes(&self, variables: &[VariableId]) -> Option<bool> {
        let mut ids = SmallVec::<[Id; 4]>::new();
        for &variable in variables {
            let id = self.bound[variable]?;
            if !is_compared_by_id(id.ty()) {
                return None;
            }
            ids.push(id);
        }
        Some((1..ids.len()).all(|position| !ids[..position].contains(&ids[position])))
    }

    fn call_holds(&mut self, variable: VariableId) -> Result<bool> {
        if let Some(call) = self.grounding(variable)
            && call.is_a(EvaluationLink)
            && let Some(predicate) = call.members().first()
            && predicate.is_a(GroundedPredicateNode)
        {
            return self.executor.evaluate_call(&call);
        }
        Ok(true)
    }
}

/// Whether an atom of this type is a node that executes to itself, and so equals only itself.
#[inline]
pub(crate) fn is_compared_by_id(ty: Type) -> bool {
    ty.is_a(Node) && !ty.is_any(&[VariableNode, NameNode, DefinedProcedureNode])
}

/// Fills in a test and evaluates it. A missing value fails the test, and so does a pattern where a
/// number is needed.
pub(super) fn passes(
    executor: &mut dyn Executor,
    test: &Atom,
    bindings: &[Binding<'_>],
) -> Result<bool> {
    match executor.evaluate_test(&substitute(test, bindings)?) {
        Err(Error::MissingValue { .. }) => Ok(false),
        Err(Error::WrongOperand { .. }) if bindings.iter().any(|bound| bound.value.is_open()) => {
            Ok(false)
        }
        outcome => outcome,
    }
}
