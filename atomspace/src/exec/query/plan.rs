//! Orders the goals of a pattern, by the counts that the store has now.
//!
//! The order is greedy: the next goal is the one that is expected to give the fewest rows for each
//! row that it gets. Tests and negations run as soon as no other goal could ground their variables.
//!
//! The answer must not depend on the order. It is that of the disjunctive normal form: `And`
//! distributes over `Or`, and in each conjunction the clauses come first, then the tests, then the
//! negations. Two disjunctions can each need the other's variables, so that no order works. A test or
//! negation that is reached too early is therefore *postponed* to the end of its *scope*, which is the
//! whole query, the inside of a negation, or one step of a sequence.

use smallvec::{SmallVec, smallvec};

use super::pattern::Goal;
use super::run::Run;
use super::term::Term;
use super::uses::{Uses, Variables};
use crate::stack::deep;

/// The share of rows that a check is taken to let pass.
const SELECTIVITY: f64 = 0.5;

pub struct Step<'a> {
    pub action: Action<'a>,
    /// How many rows are expected to come out of it.
    pub rows: f64,
}

/// Pairs the place where a goal was postponed with the place where it runs.
#[derive(Clone, Copy, PartialEq)]
pub struct Ticket(usize);

pub enum Action<'a> {
    /// Clauses that ground the same variables. For each row, the one with the fewest candidates goes first.
    Join(SmallVec<[usize; 2]>),
    Test(usize),
    Alike(&'a [Term]),
    Claim(usize),
    Any {
        branches: Vec<Vec<Step<'a>>>,
        /// If these are grounded, the branches add nothing to a row, and one solution is enough.
        is_check_with: Option<Variables>,
    },
    First(Vec<Vec<Step<'a>>>),
    Not(Vec<Step<'a>>),
    Postpone(Ticket),
    /// Runs only for rows that came through the ticket's `Postpone`.
    Resume(Ticket, Vec<Step<'a>>),
}

impl Step<'_> {
    pub fn lone_clause(&self) -> Option<usize> {
        match &self.action {
            Action::Join(clauses) if clauses.len() == 1 => Some(clauses[0]),
            _ => None,
        }
    }
}

/// What is known of a variable at one point of a plan.
#[derive(Clone, Copy, Default)]
struct Status {
    /// Whether every row has it grounded.
    is_bound: bool,
    /// How many goals of this scope that are still to come search for it.
    searches_ahead: u32,
    /// How many test it. A test grounds what no search did.
    tests_ahead: u32,
}

pub struct Planner<'a, 'r> {
    run: &'r Run<'a>,
    variables: SmallVec<[Status; 8]>,
    rows: f64,
    /// Those of the present scope.
    postponed: Vec<(Ticket, &'a Goal)>,
    tickets_given: usize,
}

/// A goal of a conjunction that waits for its turn.
struct Waiting<'a> {
    goal: &'a Goal,
    uses: Uses,
}

/// Goals of an earlier class go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Ready,
    /// A test that tries every atom of some variable's type.
    Enumerating,
    /// A call sees only rows that every clause has let pass.
    Calling,
    /// It can postpone what it is not ready for.
    BlockedDisjunction,
    Blocked,
}

impl<'a, 'r> Planner<'a, 'r> {
    pub fn new(run: &'r Run<'a>) -> Self {
        Self {
            run,
            variables: smallvec![Status::default(); run.pattern.variables.len()],
            rows: 1.0,
            postponed: Vec::new(),
            tickets_given: 0,
        }
    }

    /// Plans a goal as a scope of its own, after all that was planned before.
    pub fn plan(&mut self, goal: &'a Goal) -> Vec<Step<'a>> {
        let outer_variables = self.variables.clone();
        let outer_postponed = std::mem::take(&mut self.postponed);
        self.forget_goals_ahead();

        let mut steps = Vec::new();
        self.add(goal, &mut steps);

        self.forget_goals_ahead();
        let mut postponed = std::mem::replace(&mut self.postponed, outer_postponed);
        postponed.sort_by_key(|(_, goal)| matches!(goal, Goal::Not(_)));
        for (ticket, goal) in postponed {
            let resumed = self.aside(|planner| planner.plan(goal));
            self.push(Action::Resume(ticket, resumed), 1.0, &mut steps);
        }

        for (status, outer) in self.variables.iter_mut().zip(outer_variables) {
            *status = Status {
                is_bound: status.is_bound,
                ..outer
            };
        }
        steps
    }

    fn forget_goals_ahead(&mut self) {
        for status in &mut self.variables {
            *status = Status {
                is_bound: status.is_bound,
                ..Status::default()
            };
        }
    }

    /// Plans steps that not every row goes through, so that what they ground does not count.
    fn aside<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let variables = self.variables.clone();
        let rows = self.rows;
        let planned = deep(|| plan(self));
        self.variables = variables;
        self.rows = rows;
        planned
    }

    fn add(&mut self, goal: &'a Goal, steps: &mut Vec<Step<'a>>) {
        let action = match goal {
            Goal::All(goals) => return deep(|| self.add_conjunction(goals, steps)),
            Goal::Sequence(goals) => {
                for goal in goals {
                    steps.append(&mut deep(|| self.plan(goal)));
                }
                return;
            }
            Goal::Match(clause) => return self.add_clause(*clause, steps),
            Goal::Any(goals) | Goal::First(goals) => return self.add_branches(goal, goals, steps),
            Goal::Test(_) | Goal::Not(_) if self.is_blocked(goal, &self.uses(goal)) => {
                let ticket = Ticket(self.tickets_given);
                self.tickets_given += 1;
                self.postponed.push((ticket, goal));
                Action::Postpone(ticket)
            }
            Goal::Test(test) => {
                for &source in &self.run.pattern.tests[*test].sources {
                    if !self.are_bound(&self.run.pattern.clauses[source].variables) {
                        self.add_clause(source, steps);
                    }
                }
                Action::Test(*test)
            }
            Goal::Not(inner) => Action::Not(self.aside(|planner| planner.plan(inner))),
            Goal::Alike(terms) => {
                self.mark_bound(&self.uses(goal).certain);
                Action::Alike(terms)
            }
            Goal::Claim(variable) => Action::Claim(*variable),
        };
        self.push(action, SELECTIVITY, steps);
    }

    fn add_clause(&mut self, clause: usize, steps: &mut Vec<Step<'a>>) {
        self.push(
            Action::Join(smallvec![clause]),
            self.clause_fan_out(clause),
            steps,
        );
        self.mark_bound(&self.run.pattern.clauses[clause].certain_variables);
    }

    fn add_branches(&mut self, whole: &'a Goal, goals: &'a [Goal], steps: &mut Vec<Step<'a>>) {
        let is_ordered = matches!(whole, Goal::First(_));
        let fan_out = self.fan_out(whole);
        let postponed_before = self.postponed.len();
        let mut bound_by_all = vec![true; self.variables.len()];
        let mut branches = Vec::with_capacity(goals.len());
        for goal in goals {
            branches.push(self.aside(|planner| {
                let mut branch = Vec::new();
                if is_ordered {
                    branch = planner.plan(goal);
                } else {
                    planner.add(goal, &mut branch);
                }
                for (by_all, status) in bound_by_all.iter_mut().zip(&planner.variables) {
                    *by_all &= status.is_bound;
                }
                branch
            }));
        }
        for (status, by_all) in self.variables.iter_mut().zip(bound_by_all) {
            status.is_bound = by_all;
        }
        for (_, goal) in &self.postponed[postponed_before..] {
            for variable in self.run.pattern.uses(goal).tested {
                self.variables[variable].tests_ahead += 1;
            }
        }
        let action = if is_ordered {
            Action::First(branches)
        } else {
            let postpones = self.postponed.len() > postponed_before;
            let uses = self.uses(whole);
            let grounded = uses.searched.into_iter().chain(uses.tested).collect();
            Action::Any {
                branches,
                is_check_with: (!postpones).then_some(grounded),
            }
        };
        self.push(action, fan_out, steps);
    }

    fn add_conjunction(&mut self, goals: &'a [Goal], steps: &mut Vec<Step<'a>>) {
        let mut waiting = Vec::with_capacity(goals.len());
        for goal in goals {
            let uses = self.uses(goal);
            self.count_ahead(&uses, 1);
            waiting.push(Waiting { goal, uses });
        }
        while let Some(best) = self.best_of(&waiting) {
            let next = waiting.remove(best);
            let rivals: Vec<Waiting<'a>> = waiting
                .extract_if(.., |other| self.are_rivals(&next, other))
                .collect();
            self.count_ahead(&next.uses, -1);
            self.add(next.goal, steps);
            for rival in rivals {
                self.count_ahead(&rival.uses, -1);
                self.mark_bound(&rival.uses.certain);
                self.rows *= SELECTIVITY;
                if let Some(Step {
                    action: Action::Join(clauses),
                    rows,
                }) = steps.last_mut()
                    && let Goal::Match(clause) = rival.goal
                {
                    clauses.push(*clause);
                    *rows = self.rows;
                }
            }
        }
    }

    /// The position of the goal to run next.
    fn best_of(&mut self, waiting: &[Waiting<'a>]) -> Option<usize> {
        let mut best: Option<(usize, (Class, f64))> = None;
        for (position, candidate) in waiting.iter().enumerate() {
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

    fn rank(&self, Waiting { goal, uses }: &Waiting<'a>) -> (Class, f64) {
        let class = match goal {
            Goal::Any(_) if self.is_blocked(goal, uses) => Class::BlockedDisjunction,
            _ if self.is_blocked(goal, uses) => Class::Blocked,
            _ if uses.searched.is_empty() && self.may_call(goal) => Class::Calling,
            _ if uses.searched.is_empty() && !self.are_bound(&uses.tested) => Class::Enumerating,
            _ => return (Class::Ready, self.fan_out(goal)),
        };
        (class, 0.0)
    }

    /// Whether a goal that is still to come could ground a variable that this one needs.
    fn is_blocked(&self, goal: &Goal, uses: &Uses) -> bool {
        let waits_for_tests = matches!(goal, Goal::Not(_));
        uses.needed.iter().any(|&variable| {
            let status = self.variables[variable];
            let is_awaited =
                status.searches_ahead > 0 || (waits_for_tests && status.tests_ahead > 0);
            !status.is_bound && is_awaited
        })
    }

    /// Whether two clauses ground the same variables, and so close a cycle.
    fn are_rivals(&self, first: &Waiting<'_>, second: &Waiting<'_>) -> bool {
        if !matches!((first.goal, second.goal), (Goal::Match(_), Goal::Match(_))) {
            return false;
        }
        let covers = |a: &Uses, b: &Uses| {
            b.searched.iter().all(|&variable| {
                self.variables[variable].is_bound || a.searched.contains(&variable)
            })
        };
        covers(&first.uses, &second.uses)
            && covers(&second.uses, &first.uses)
            && !self.are_bound(&second.uses.searched)
            && self.variables.iter().any(|status| status.is_bound)
    }

    fn push(&mut self, action: Action<'a>, fan_out: f64, steps: &mut Vec<Step<'a>>) {
        self.rows *= fan_out;
        steps.push(Step {
            action,
            rows: self.rows,
        });
    }

    fn uses(&self, goal: &Goal) -> Uses {
        self.run.pattern.uses(goal)
    }

    fn count_ahead(&mut self, uses: &Uses, change: i32) {
        for &variable in &uses.searched {
            let count = &mut self.variables[variable].searches_ahead;
            *count = count.wrapping_add_signed(change);
        }
        for &variable in &uses.tested {
            let count = &mut self.variables[variable].tests_ahead;
            *count = count.wrapping_add_signed(change);
        }
    }

    fn mark_bound(&mut self, variables: &[usize]) {
        for &variable in variables {
            self.variables[variable].is_bound = true;
        }
    }

    fn are_bound(&self, variables: &[usize]) -> bool {
        variables
            .iter()
            .all(|&variable| self.variables[variable].is_bound)
    }

    /// Whether the goal can do more than read and compute.
    fn may_call(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Test(test) => !self.run.pattern.tests[*test].is_harmless,
            Goal::Claim(_) => true,
            _ => deep(|| goal.parts().iter().any(|part| self.may_call(part))),
        }
    }

    /// The rows that a goal is expected to give for each that it gets.
    fn fan_out(&self, goal: &Goal) -> f64 {
        let parts = goal.parts().iter().map(|part| deep(|| self.fan_out(part)));
        match goal {
            Goal::Match(clause) => self.clause_fan_out(*clause),
            Goal::Any(_) | Goal::First(_) => parts.sum(),
            Goal::All(_) | Goal::Sequence(_) => parts.reduce(f64::max).unwrap_or(1.0),
            _ => SELECTIVITY,
        }
    }

    fn clause_fan_out(&self, number: usize) -> f64 {
        let clause = &self.run.pattern.clauses[number];
        let size = self.run.size(number) as f64;
        let has_bound_anchor = || {
            let mut anchors = clause.anchors.iter();
            anchors.any(|anchor| !anchor.variables.is_empty() && self.are_bound(&anchor.variables))
        };
        if self.are_bound(&clause.variables) {
            SELECTIVITY.min(size)
        } else if has_bound_anchor() {
            // Degrees are not known in advance. A larger relation tends to have higher ones.
            size.min(1.0 + size.ln_1p() / 64.0)
        } else {
            size
        }
    }
}
