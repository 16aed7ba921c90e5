//! Greedy join ordering, as the [parent module](super) describes it.

use smallvec::smallvec;

use super::{Action, Statistics, Step, Ticket};
use crate::query::compile::{Goal, Pattern, Uses};
use crate::query::ids::{ClauseId, PerVariable, TestId, VariableId};
use crate::stack::deep;
use crate::tuning::CHECK_SELECTIVITY;

/// The state at the end of the steps that have been planned so far.
pub(super) struct Planner<'a, 's> {
    pub pattern: &'a Pattern,
    pub statistics: &'s dyn Statistics,
    variables: PerVariable<Status>,
    estimated_rows: f64,
    /// The goals that wait for the end of the present block.
    postponed: Vec<Postponed<'a>>,
    tickets_given: usize,
}

/// What is known about a variable at one point of a plan.
#[derive(Clone, Copy, Default)]
struct Status {
    /// Whether every row has it grounded.
    is_bound: bool,
    ahead: UsesAhead,
}

/// How often the goals of this block that are still to be planned use a variable.
#[derive(Clone, Copy, Default)]
struct UsesAhead {
    searches: u32,
    /// A test grounds what no search did, so a negation must wait for these too.
    tests: u32,
}

struct Postponed<'a> {
    ticket: Ticket,
    goal: &'a Goal,
}

/// A goal of a conjunction that is still to be planned.
struct Pending<'a> {
    goal: &'a Goal,
    uses: Uses,
}

/// The goal with the least rank runs next.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    /// It can run now, with this fan-out.
    Ready(f64),
    /// A test that would scan the type of a variable that nothing grounds.
    Scanning,
    /// A test with side effects. It must see only rows that every clause has let pass.
    Impure,
    /// A disjunction that waits for another goal. It can postpone the checks that need that.
    BlockedDisjunction,
    /// Any other goal that waits for another.
    Blocked,
}

impl<'a, 's> Planner<'a, 's> {
    pub fn new(pattern: &'a Pattern, statistics: &'s dyn Statistics) -> Self {
        Self {
            pattern,
            statistics,
            variables: PerVariable::filled(Status::default(), pattern.variables.len()),
            estimated_rows: 1.0,
            postponed: Vec::new(),
            tickets_given: 0,
        }
    }

    /// Plans a goal as a block of its own, to run after all that was planned before.
    pub fn plan_block(&mut self, goal: &'a Goal) -> Vec<Step<'a>> {
        let outer_variables = self.variables.clone();
        let outer_postponed = std::mem::take(&mut self.postponed);
        self.forget_uses_ahead();

        let mut steps = Vec::new();
        self.add(goal, &mut steps);

        // The postponed tests run first, since they may ground what the negations need.
        self.forget_uses_ahead();
        let mut postponed = std::mem::replace(&mut self.postponed, outer_postponed);
        postponed.sort_by_key(|check| matches!(check.goal, Goal::Not(_)));
        for Postponed { ticket, goal } in postponed {
            let resumed = self.on_a_branch(|planner| planner.plan_block(goal));
            self.push(Action::Resume(ticket, resumed), 1.0, &mut steps);
        }

        for (status, outer) in self.variables.iter_mut().zip(outer_variables.iter()) {
            status.ahead = outer.ahead;
        }
        steps
    }

    /// Plans steps that not every row goes through. What they ground is forgotten afterwards.
    fn on_a_branch<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let variables = self.variables.clone();
        let estimated_rows = self.estimated_rows;
        let planned = deep(|| plan(self));
        self.variables = variables;
        self.estimated_rows = estimated_rows;
        planned
    }

    /// Appends the steps of a goal.
    fn add(&mut self, goal: &'a Goal, steps: &mut Vec<Step<'a>>) {
        match goal {
            Goal::All(goals) => deep(|| self.add_conjunction(goals, steps)),
            Goal::Sequence(goals) => {
                for goal in goals {
                    steps.append(&mut deep(|| self.plan_block(goal)));
                }
            }
            Goal::Match(clause) => self.add_clause(*clause, steps),
            Goal::Any(_) | Goal::First(_) => self.add_disjunction(goal, steps),
            Goal::Test(_) | Goal::Not(_) if self.is_blocked(goal, &self.pattern.uses(goal)) => {
                let ticket = Ticket(self.tickets_given);
                self.tickets_given += 1;
                self.postponed.push(Postponed { ticket, goal });
                self.push(Action::Postpone(ticket), CHECK_SELECTIVITY, steps);
            }
            Goal::Test(test) => self.add_test(*test, steps),
            Goal::Not(inner) => {
                let inner = self.on_a_branch(|planner| planner.plan_block(inner));
                self.push(Action::Not(inner), CHECK_SELECTIVITY, steps);
            }
            &Goal::Unify { constant, ref term } => {
                self.mark_bound(&term.certain_variables());
                self.push(Action::Unify { constant, term }, CHECK_SELECTIVITY, steps);
            }
            Goal::Call(variable) => self.push(Action::Call(*variable), CHECK_SELECTIVITY, steps),
        }
    }

    fn add_clause(&mut self, clause: ClauseId, steps: &mut Vec<Step<'a>>) {
        let fan_out = self.clause_fan_out(clause);
        self.push(Action::Join(smallvec![clause]), fan_out, steps);
        self.mark_bound(&self.pattern.clauses[clause].certain_variables);
    }

    /// Appends a test, after clauses that ground the variables which it still lacks.
    fn add_test(&mut self, test: TestId, steps: &mut Vec<Step<'a>>) {
        for &generator in &self.pattern.tests[test].generators {
            if !self.are_bound(&self.pattern.clauses[generator].variables) {
                self.add_clause(generator, steps);
            }
        }
        self.push(Action::Test(test), CHECK_SELECTIVITY, steps);
    }

    fn add_disjunction(&mut self, disjunction: &'a Goal, steps: &mut Vec<Step<'a>>) {
        let is_ordered = matches!(disjunction, Goal::First(_));
        let fan_out = self.fan_out(disjunction);
        let postponed_before = self.postponed.len();

        let mut bound_by_all = PerVariable::filled(true, self.variables.len());
        let mut branches = Vec::with_capacity(disjunction.parts().len());
        for goal in disjunction.parts() {
            let mut branch = Vec::new();
            self.on_a_branch(|planner| {
                if is_ordered {
                    branch = planner.plan_block(goal);
                } else {
                    planner.add(goal, &mut branch);
                }
                for variable in planner.pattern.variables.ids() {
                    bound_by_all[variable] &= planner.variables[variable].is_bound;
                }
            });
            branches.push(branch);
        }
        for variable in self.pattern.variables.ids() {
            self.variables[variable].is_bound = bound_by_all[variable];
        }

        // The tests that the branches postponed are now ahead of the rest of the block.
        let newly_postponed = &self.postponed[postponed_before..];
        for check in newly_postponed {
            for variable in self.pattern.uses(check.goal).tested {
                self.variables[variable].ahead.tests += 1;
            }
        }

        let action = if is_ordered {
            Action::First(branches)
        } else {
            let uses = self.pattern.uses(disjunction);
            let grounded = uses.searched.into_iter().chain(uses.tested).collect();
            Action::Any {
                branches,
                is_check_with: newly_postponed.is_empty().then_some(grounded),
            }
        };
        self.push(action, fan_out, steps);
    }

    /// The greedy loop: it appends the goal of least rank, until none is left.
    fn add_conjunction(&mut self, goals: &'a [Goal], steps: &mut Vec<Step<'a>>) {
        let mut pending = Vec::with_capacity(goals.len());
        for goal in goals {
            let uses = self.pattern.uses(goal);
            self.count_ahead(&uses, 1);
            pending.push(Pending { goal, uses });
        }

        while let Some(best) = self.position_of_best(&pending) {
            let next = pending.remove(best);
            let intersected: Vec<Pending<'a>> = pending
                .extract_if(.., |other| self.close_a_cycle(&next, other))
                .collect();
            self.count_ahead(&next.uses, -1);
            self.add(next.goal, steps);
            for other in intersected {
                self.intersect_with_last(&other, steps);
            }
        }
    }

    fn position_of_best(&mut self, pending: &[Pending<'a>]) -> Option<usize> {
        let mut best = None;
        for (position, candidate) in pending.iter().enumerate() {
            // A goal does not wait for itself.
            self.count_ahead(&candidate.uses, -1);
            let rank = self.rank(candidate);
            self.count_ahead(&candidate.uses, 1);
            if best.is_none_or(|(_, best_rank)| rank < best_rank) {
                best = Some((position, rank));
            }
        }
        best.map(|(position, _)| position)
    }

    fn rank(&self, Pending { goal, uses }: &Pending<'a>) -> Rank {
        if self.is_blocked(goal, uses) {
            return match goal {
                Goal::Any(_) => Rank::BlockedDisjunction,
                _ => Rank::Blocked,
            };
        }
        let is_check = uses.searched.is_empty();
        if is_check && self.may_have_effects(goal) {
            Rank::Impure
        } else if is_check && !self.are_bound(&uses.tested) {
            Rank::Scanning
        } else {
            Rank::Ready(self.fan_out(goal))
        }
    }

    /// Whether a goal that is still to be planned could ground a variable that this one needs.
    fn is_blocked(&self, goal: &Goal, uses: &Uses) -> bool {
        let waits_for_tests = matches!(goal, Goal::Not(_));
        uses.needed.iter().any(|&variable| {
            let Status { is_bound, ahead } = self.variables[variable];
            !is_bound && (ahead.searches > 0 || (waits_for_tests && ahead.tests > 0))
        })
    }

    fn may_have_effects(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Test(test) => !self.pattern.tests[*test].is_pure,
            Goal::Call(_) => true,
            _ => deep(|| goal.parts().iter().any(|part| self.may_have_effects(part))),
        }
    }

    /// Whether two clauses would extend the rows so far by the same variables.
    fn close_a_cycle(&self, first: &Pending<'_>, second: &Pending<'_>) -> bool {
        matches!((first.goal, second.goal), (Goal::Match(_), Goal::Match(_)))
            && self.grounds_all_of(&first.uses, &second.uses)
            && self.grounds_all_of(&second.uses, &first.uses)
            && !self.are_bound(&second.uses.searched)
            && self.variables.iter().any(|status| status.is_bound)
    }

    /// Whether one goal searches for every variable that the other would newly ground.
    fn grounds_all_of(&self, one: &Uses, other: &Uses) -> bool {
        let mut variables = other.searched.iter();
        variables
            .all(|variable| self.variables[*variable].is_bound || one.searched.contains(variable))
    }

    /// Adds a clause to the join that was appended last.
    fn intersect_with_last(&mut self, other: &Pending<'a>, steps: &mut [Step<'a>]) {
        self.count_ahead(&other.uses, -1);
        self.mark_bound(&other.uses.certain);
        self.estimated_rows *= CHECK_SELECTIVITY;
        if let Some(step) = steps.last_mut()
            && let Action::Join(clauses) = &mut step.action
            && let Goal::Match(clause) = other.goal
        {
            clauses.push(*clause);
            step.estimated_rows = self.estimated_rows;
        }
    }

    fn push(&mut self, action: Action<'a>, fan_out: f64, steps: &mut Vec<Step<'a>>) {
        self.estimated_rows *= fan_out;
        steps.push(Step {
            action,
            estimated_rows: self.estimated_rows,
        });
    }

    /// Counts a goal among those ahead if `change` is 1, and takes it out again if it is -1.
    fn count_ahead(&mut self, uses: &Uses, change: i32) {
        for &variable in &uses.searched {
            let ahead = &mut self.variables[variable].ahead;
            ahead.searches = ahead.searches.wrapping_add_signed(change);
        }
        for &variable in &uses.tested {
            let ahead = &mut self.variables[variable].ahead;
            ahead.tests = ahead.tests.wrapping_add_signed(change);
        }
    }

    fn forget_uses_ahead(&mut self) {
        for status in self.variables.iter_mut() {
            status.ahead = UsesAhead::default();
        }
    }

    fn mark_bound(&mut self, variables: &[VariableId]) {
        for &variable in variables {
            self.variables[variable].is_bound = true;
        }
    }

    pub fn are_bound(&self, variables: &[VariableId]) -> bool {
        variables
            .iter()
            .all(|&variable| self.variables[variable].is_bound)
    }
}
