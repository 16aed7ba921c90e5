//! The planner: chooses the order in which a join binds its variables.
//!
//! It is a beam search over sets of bound variables, in the manner of Selinger's dynamic
//! programming. The rows of each partial order are estimated by running its steps on a small
//! sample, so skew and correlation count as they are in the data.
//!
//! It is not optimal. The beam can drop the best order. Either all hanging trees become messages,
//! or none does. Rows are never merged in the middle of a plan, so counting over two cycles that
//! meet in one variable lists one of them.

mod sample;

use std::sync::Arc;

use tensor::{Monitor, Runtime};

use self::sample::Sample;
use crate::error::{Error, Result};
use crate::join::{Join, Part};
use crate::limits::MAX_VARIABLES;
use crate::plan::{Plan, Problem, Step};
use crate::query::{Query, Role, Variable, VariableSet};
use crate::tuning::{BEAM_WIDTH, LOOKUP_COST, REPLAN_RATIO, ROW_COST};

/// The last orders that were chosen for one query, whose relations may differ from run to run.
#[derive(Clone, Default)]
pub struct PlanCache {
    /// The clauses that they were chosen for.
    clauses: Vec<ClauseSummary>,
    /// One for each part of the join.
    orders: Vec<Arc<Order>>,
}

#[derive(Clone)]
struct ClauseSummary {
    variables: VariableSet,
    role: Role,
    rows: usize,
}

/// The choices that make a plan of a problem.
#[derive(Clone, Default)]
pub(crate) struct Order {
    /// The leaves that become messages first.
    eliminated: Vec<Variable>,
    variables: Vec<Variable>,
    /// The rows after each variable.
    estimated_rows: Vec<f64>,
    pub cost: f64,
}

impl Order {
    /// The plan for a problem of the shape that this was chosen for.
    pub fn plan(&self, mut problem: Problem<'_>) -> Result<Plan> {
        problem.eliminate_in_order(&self.eliminated)?;
        problem.into_plan(&[], &self.variables, &self.estimated_rows)
    }
}

/// The start of an order.
#[derive(Clone)]
struct Prefix {
    order: Order,
    bound: VariableSet,
    /// Those that are bound or counted.
    done: VariableSet,
    sample: Sample,
}

impl PlanCache {
    fn suits(&self, query: &Query) -> bool {
        self.clauses.len() == query.clauses.len()
            && self
                .clauses
                .iter()
                .zip(&query.clauses)
                .all(|(known, clause)| {
                    // Among very small relations, the order hardly matters.
                    let then = known.rows.max(256);
                    let now = clause.relation.len().max(256);
                    known.variables == clause.variable_set()
                        && known.role == clause.role
                        && then.max(now) <= then.min(now) * REPLAN_RATIO
                })
    }

    fn reset(&mut self, query: &Query) {
        self.orders.clear();
        self.clauses.clear();
        for clause in &query.clauses {
            self.clauses.push(ClauseSummary {
                variables: clause.variable_set(),
                role: clause.role,
                rows: clause.relation.len(),
            });
        }
    }
}

impl Query {
    /// Plans the query, and builds the tries that it needs. `cache` must have served no query with
    /// other inequalities or outputs.
    pub fn plan(&self, cache: &mut PlanCache, runtime: &Runtime<'_>) -> Result<Join<'_>> {
        let variables = self
            .clauses
            .iter()
            .flat_map(|clause| clause.variables.iter().flatten());
        if variables.map(|variable| variable.index()).max() >= Some(MAX_VARIABLES) {
            return Err(Error::TooManyVariables);
        }
        let Some(weight) = self.constant_weight()? else {
            return Ok(Join::new(self, 0, Vec::new()));
        };
        if !cache.suits(self) {
            cache.reset(self);
        }

        let mut parts = Vec::new();
        for (index, problem) in self.problems(runtime).into_iter().enumerate() {
            if index == cache.orders.len() {
                let order = choose_order(&problem, runtime.monitor())?;
                cache.orders.push(Arc::new(order));
            }
            let order = Arc::clone(&cache.orders[index]);
            parts.push(Part {
                index,
                plan: order.plan(problem)?,
                order,
            });
        }
        Ok(Join::new(self, weight, parts))
    }

    fn positive_variables(&self) -> VariableSet {
        let positive = self
            .clauses
            .iter()
            .filter(|clause| clause.role == Role::Positive);
        positive
            .flat_map(|clause| clause.variable_set().iter())
            .collect()
    }

    /// The factor of the clauses that share no variable with a match. `None` if nothing can match.
    fn constant_weight(&self) -> Result<Option<u64>> {
        let positive = self.positive_variables();
        let mut weight = 1_u64;
        for clause in &self.clauses {
            let is_constant = !clause.variable_set().intersects(positive);
            match clause.role {
                Role::Positive if clause.relation.is_empty() => return Ok(None),
                Role::Negated if is_constant && !clause.relation.is_empty() => return Ok(None),
                Role::Optional if is_constant => {
                    if let Some(column) = clause.variables.iter().position(Option::is_some) {
                        let count = clause.relation.trie(&[column])?.keys().len();
                        weight = weight.saturating_mul(count.max(1) as u64);
                    }
                }
                _ => {}
            }
        }
        Ok(Some(weight))
    }

    /// Splits the query into parts that share no variable. The last has all of the output, if there
    /// is any. The others are only counted, so they never form a cross product.
    pub(crate) fn problems<'a>(&'a self, runtime: &'a Runtime<'a>) -> Vec<Problem<'a>> {
        let positive = self.positive_variables();
        let mut problems = Vec::new();
        let shown = self.connected_to(self.output.iter().copied().collect());
        let mut left = positive - shown;
        while let Some(first) = left.iter().next() {
            let component = self.connected_to(VariableSet::of(first));
            problems.push(self.problem(component, positive, &[], runtime));
            left = left - component;
        }
        if !shown.is_empty() {
            problems.push(self.problem(shown, positive, &self.output, runtime));
        }
        problems
    }

    fn connected_to(&self, mut reached: VariableSet) -> VariableSet {
        loop {
            let before = reached;
            let pairs = self
                .not_equal
                .iter()
                .map(|pair| pair.iter().copied().collect());
            for variables in self
                .clauses
                .iter()
                .map(|clause| clause.variable_set())
                .chain(pairs)
            {
                if variables.intersects(reached) {
                    reached |= variables;
                }
            }
            if reached == before {
                return reached;
            }
        }
    }

    fn problem<'a>(
        &'a self,
        variables: VariableSet,
        positive: VariableSet,
        output: &'a [Variable],
        runtime: &'a Runtime<'a>,
    ) -> Problem<'a> {
        let clauses = self
            .clauses
            .iter()
            .filter(|clause| clause.variable_set().intersects(variables));
        let not_equal = self
            .not_equal
            .iter()
            .filter(|pair| variables.contains(pair[0]));
        Problem {
            clauses: clauses.collect(),
            not_equal: not_equal.copied().collect(),
            output,
            variables,
            optional: variables - positive,
            runtime,
            factors: Vec::new(),
            messages: Vec::new(),
        }
    }
}

/// Messages read whole relations. They pay unless a selection leaves most of those unread.
fn choose_order(problem: &Problem<'_>, monitor: Monitor<'_>) -> Result<Order> {
    let mut reduced = problem.clone();
    let eliminated = reduced.eliminate_leaves()?;
    let mut best = Order {
        eliminated,
        ..search(&reduced, monitor)?
    };
    for message in &reduced.messages {
        best.cost += LOOKUP_COST * f64::from(message.trie.levels()[1].len);
    }

    if !reduced.messages.is_empty() && problem.clauses.iter().any(|clause| clause.is_selective) {
        let plain = search(problem, monitor)?;
        if plain.cost < best.cost {
            return Ok(plain);
        }
    }
    Ok(best)
}

fn search(problem: &Problem<'_>, monitor: Monitor<'_>) -> Result<Order> {
    let mut best: Option<Order> = None;
    let mut beam = vec![Prefix {
        order: Order::default(),
        bound: VariableSet::default(),
        done: VariableSet::default(),
        sample: Sample::unit(),
    }];
    while !beam.is_empty() {
        let mut longer: Vec<Prefix> = Vec::new();
        for prefix in &beam {
            monitor.check()?;
            for variable in next_variables(problem, prefix).iter() {
                let next = extend(problem, prefix, variable)?;
                if best
                    .as_ref()
                    .is_some_and(|best| best.cost <= next.order.cost)
                {
                    continue;
                }
                if next.done == problem.variables {
                    best = Some(next.order);
                } else {
                    longer.push(next);
                }
            }
        }

        // Each row will cost a lookup more, at least.
        let outlook = |prefix: &Prefix| prefix.order.cost + LOOKUP_COST * prefix.sample.rows();
        longer.sort_by(|left, right| outlook(left).total_cmp(&outlook(right)));
        beam.clear();
        for prefix in longer {
            if beam.len() < BEAM_WIDTH && beam.iter().all(|better| better.bound != prefix.bound) {
                beam.push(prefix);
            }
        }
    }
    Ok(best.expect("the first order that ends is taken"))
}

/// Those that a clause leads to. A cross product is the last resort.
fn next_variables(problem: &Problem<'_>, prefix: &Prefix) -> VariableSet {
    let open = problem.variables - problem.optional - prefix.done;
    let is_reachable = |variable: &Variable| problem.is_reachable(*variable, prefix.bound);
    let reachable: VariableSet = open.iter().filter(is_reachable).collect();
    if reachable.is_empty() {
        open
    } else {
        reachable
    }
}

fn extend(problem: &Problem<'_>, prefix: &Prefix, variable: Variable) -> Result<Prefix> {
    let mut order = prefix.order.clone();
    let step = problem.step(variable, &order.variables)?;
    let (sample, candidates) = prefix.sample.extend(&step);
    order.cost += step_cost(&step, prefix.sample.rows(), candidates) + ROW_COST * sample.rows();
    order.variables.push(variable);
    order.estimated_rows.push(sample.rows());

    let bound = prefix.bound | VariableSet::of(variable);
    let mut done = prefix.done | bound;
    for counted in problem.countable(bound, done).iter() {
        let step = problem.step(counted, &order.variables)?;
        let reads_lengths = step.lookups().count() == 1 && step.factors.is_empty();
        let candidates = if reads_lengths {
            0.0
        } else {
            sample.candidates(&step)
        };
        order.cost += step_cost(&step, sample.rows(), candidates);
        done |= VariableSet::of(counted);
    }
    Ok(Prefix {
        order,
        bound,
        done,
        sample,
    })
}

fn step_cost(step: &Step, rows: f64, candidates: f64) -> f64 {
    let keyed = step
        .lookups()
        .filter(|lookup| !lookup.keys.is_empty())
        .count();
    let tests = step.lookups().count() + step.factors.len();
    LOOKUP_COST * rows * (keyed + step.not_equal.len()) as f64 + candidates * tests as f64
}
