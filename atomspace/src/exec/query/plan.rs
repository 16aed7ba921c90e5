//! Orders the goals of a pattern, by the counts that the store has now.
//!
//! The order is greedy. Tests and negations run as soon as their variables are grounded. Otherwise
//! the next goal is the one that is expected to give the fewest rows for each row that it gets.

use smallvec::{SmallVec, smallvec};

use super::pattern::Goal;
use super::run::Run;
use super::term::Term;
use crate::stack::deep;

pub struct Step<'a> {
    pub action: Action<'a>,
    /// How many rows are expected to come out of it.
    pub rows: f64,
}

pub enum Action<'a> {
    /// Clauses that ground the same variables. For each row, the one with the fewest candidates goes first.
    Join(SmallVec<[usize; 2]>),
    Test(usize),
    Alike(&'a [Term]),
    Claim(usize),
    /// The variables are all that the branches mention. If they are grounded, one solution is enough.
    Any(Vec<Vec<Step<'a>>>, Vec<usize>),
    First(Vec<Vec<Step<'a>>>),
    Not(Vec<Step<'a>>),
}

impl Step<'_> {
    pub fn lone_clause(&self) -> Option<usize> {
        match &self.action {
            Action::Join(clauses) if clauses.len() == 1 => Some(clauses[0]),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Planner<'a, 'r> {
    run: &'r Run<'a>,
    bound: SmallVec<[bool; 16]>,
    rows: f64,
}

/// A goal that waits for its turn.
struct Waiting<'a> {
    goal: &'a Goal,
    mentions: Vec<usize>,
    grounds: Vec<usize>,
}

impl<'a, 'r> Planner<'a, 'r> {
    pub fn new(run: &'r Run<'a>) -> Self {
        Self { run, bound: smallvec![false; run.pattern.variables.len()], rows: 1.0 }
    }

    pub fn plan(&mut self, goal: &'a Goal) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        self.add(goal, &mut steps);
        steps
    }

    fn add(&mut self, goal: &'a Goal, steps: &mut Vec<Step<'a>>) {
        let pattern = self.run.pattern;
        let factor = self.factor(goal);
        let branches =
            |goals: &'a [Goal]| goals.iter().map(|goal| deep(|| self.clone().plan(goal))).collect();
        let action = match goal {
            Goal::All(goals) => return deep(|| self.order(goals, steps)),
            Goal::Sequence(goals) => {
                return deep(|| goals.iter().for_each(|goal| self.add(goal, steps)));
            }
            Goal::Match(clause) => Action::Join(smallvec![*clause]),
            Goal::Test(test) => {
                for &source in &pattern.tests[*test].sources {
                    if pattern.clauses[source].variables.iter().any(|&it| !self.bound[it]) {
                        self.push(
                            Action::Join(smallvec![source]),
                            self.clause_factor(source),
                            &pattern.clauses[source].variables,
                            steps,
                        );
                    }
                }
                Action::Test(*test)
            }
            Goal::Alike(terms) => Action::Alike(terms),
            Goal::Claim(variable) => Action::Claim(*variable),
            Goal::Any(goals) => Action::Any(branches(goals), self.variables(goal, false)),
            Goal::First(goals) => Action::First(branches(goals)),
            Goal::Not(inner) => Action::Not(deep(|| self.clone().plan(inner))),
        };
        let grounded = self.variables(goal, !matches!(goal, Goal::Any(_) | Goal::First(_)));
        self.push(action, factor, &grounded, steps);
    }

    fn push(
        &mut self,
        action: Action<'a>,
        factor: f64,
        grounded: &[usize],
        steps: &mut Vec<Step<'a>>,
    ) {
        self.rows *= factor;
        grounded.iter().for_each(|&variable| self.bound[variable] = true);
        steps.push(Step { action, rows: self.rows });
    }

    fn variables(&self, goal: &Goal, grounded: bool) -> Vec<usize> {
        let mut variables = Vec::new();
        self.run.pattern.variables_of(goal, grounded, &mut variables);
        variables
    }

    fn order(&mut self, goals: &'a [Goal], steps: &mut Vec<Step<'a>>) {
        let wait = |goal| match goal {
            &Goal::Match(clause) => Waiting {
                goal,
                mentions: Vec::new(),
                grounds: self.run.pattern.clauses[clause].variables.clone(),
            },
            _ => Waiting {
                goal,
                mentions: self.variables(goal, false),
                grounds: self.variables(goal, true),
            },
        };
        let mut waiting: Vec<Waiting<'a>> = goals.iter().map(wait).collect();
        let mut grounders: SmallVec<[usize; 16]> = smallvec![0; self.bound.len()];
        waiting.iter().flat_map(|it| &it.grounds).for_each(|&variable| grounders[variable] += 1);
        while !waiting.is_empty() {
            let rank = |it: &Waiting<'_>| {
                let awaits = |&variable: &usize| {
                    !self.bound[variable]
                        && grounders[variable] > 0
                        && !it.grounds.contains(&variable)
                };
                let is_open = it
                    .mentions
                    .iter()
                    .any(|&variable| !self.bound[variable] && !it.grounds.contains(&variable));
                match it.goal {
                    _ if it.mentions.iter().any(awaits) => (3, 0.0),
                    // A call sees only rows that every clause has let pass, and a test that grounds
                    // variables comes before a negation that mentions them.
                    Goal::Test(test) if is_open || !self.run.pattern.tests[*test].is_harmless => {
                        (1, f64::from(u8::from(!self.run.pattern.tests[*test].is_harmless)))
                    }
                    Goal::Not(_) if is_open => (2, 0.0),
                    _ if !self.is_harmless(it.goal) && it.grounds.is_empty() => (1, 1.0),
                    goal => (0, self.factor(goal)),
                }
            };
            let ranks: SmallVec<[(u8, f64); 8]> = waiting.iter().map(rank).collect();
            let best = (0..ranks.len())
                .min_by(|&a, &b| {
                    ranks[a].0.cmp(&ranks[b].0).then(ranks[a].1.total_cmp(&ranks[b].1))
                })
                .unwrap_or(0);
            let next = waiting.remove(best);
            let is_new = |variable: &&usize| !self.bound[**variable];
            let is_rival = |it: &mut Waiting<'_>| {
                matches!((next.goal, it.goal), (Goal::Match(_), Goal::Match(_)))
                    && it.grounds.iter().filter(is_new).count()
                        == next.grounds.iter().filter(is_new).count()
                    && next
                        .grounds
                        .iter()
                        .filter(is_new)
                        .all(|variable| it.grounds.contains(variable))
                    && !it.grounds.iter().all(|variable| self.bound[*variable])
                    && self.bound.contains(&true)
            };
            let rivals: Vec<Waiting<'a>> = waiting.extract_if(.., is_rival).collect();
            rivals
                .iter()
                .chain([&next])
                .flat_map(|it| &it.grounds)
                .for_each(|&variable| grounders[variable] -= 1);
            self.add(next.goal, steps);
            for rival in rivals {
                if let (Some(Step { action: Action::Join(clauses), rows }), Goal::Match(clause)) =
                    (steps.last_mut(), rival.goal)
                {
                    clauses.push(*clause);
                    self.rows *= PASSING;
                    *rows = self.rows;
                }
            }
        }
    }

    fn is_harmless(&self, goal: &Goal) -> bool {
        match goal {
            Goal::Test(test) => self.run.pattern.tests[*test].is_harmless,
            Goal::Claim(_) => false,
            Goal::Not(inner) => deep(|| self.is_harmless(inner)),
            Goal::All(goals) | Goal::Sequence(goals) | Goal::Any(goals) | Goal::First(goals) => {
                deep(|| goals.iter().all(|goal| self.is_harmless(goal)))
            }
            Goal::Match(_) | Goal::Alike(_) => true,
        }
    }

    /// The rows that a goal is expected to give for each that it gets.
    fn factor(&self, goal: &Goal) -> f64 {
        let factors = |goals: &[Goal]| {
            deep(|| goals.iter().map(|goal| self.factor(goal)).collect::<Vec<_>>())
        };
        match goal {
            Goal::Match(clause) => self.clause_factor(*clause),
            Goal::Any(goals) | Goal::First(goals) => factors(goals).iter().sum(),
            Goal::All(goals) | Goal::Sequence(goals) => {
                factors(goals).into_iter().reduce(f64::max).unwrap_or(1.0)
            }
            _ => PASSING,
        }
    }

    fn clause_factor(&self, number: usize) -> f64 {
        let (clause, size) = (&self.run.pattern.clauses[number], self.run.size(number) as f64);
        let is_grounded = |variables: &[usize]| variables.iter().all(|&it| self.bound[it]);
        if is_grounded(&clause.variables) {
            PASSING.min(size)
        } else if clause
            .anchors
            .iter()
            .any(|anchor| !anchor.variables.is_empty() && is_grounded(&anchor.variables))
        {
            // Degrees are not known in advance. A larger relation tends to have higher ones.
            size.min(1.0 + size.ln_1p() / 64.0)
        } else {
            size
        }
    }
}

/// The share of rows that a check is taken to let pass.
const PASSING: f64 = 0.5;
