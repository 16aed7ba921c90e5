//! A query while it is planned, and the steps that follow from an order of its variables.

use std::sync::Arc;

use smallvec::SmallVec;
use tensor::Runtime;

use super::{Action, Factor, Lookup, Message, Plan, Step};
use crate::error::Result;
use crate::query::{Clause, Role, Variable, VariableSet};

/// Clauses that each have a variable, with what has been eliminated from them so far.
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    /// It places the building of tries.
    pub runtime: &'a Runtime<'a>,
    pub clauses: Vec<&'a Clause>,
    pub not_equal: Vec<[Variable; 2]>,
    pub output: &'a [Variable],
    /// The variables that steps must bind or count.
    pub variables: VariableSet,
    /// Those among them that only an optional clause has. They can only be counted.
    pub optional: VariableSet,
    pub factors: Vec<(Variable, Factor)>,
    pub messages: Vec<Message>,
}

impl Problem<'_> {
    /// The variables that share a clause or an inequality with this one.
    pub fn neighbours(&self, variable: Variable) -> VariableSet {
        let mut neighbours = VariableSet::default();
        for clause in &self.clauses {
            let variables = clause.variable_set();
            if variables.contains(variable) {
                neighbours |= variables;
            }
        }
        for pair in &self.not_equal {
            if pair.contains(&variable) {
                neighbours |= pair.iter().copied().collect();
            }
        }
        // An optional clause waits for its other variables. They do not wait for it.
        neighbours - self.optional - VariableSet::of(variable)
    }

    /// Whether a positive clause leads to the variable from one of `bound`.
    pub fn is_reachable(&self, variable: Variable, bound: VariableSet) -> bool {
        self.clauses.iter().any(|clause| {
            let variables = clause.variable_set();
            clause.role == Role::Positive
                && variables.contains(variable)
                && variables.intersects(bound)
        })
    }

    /// The variables that can be counted once `bound` are, and are not `done`.
    pub fn countable(&self, bound: VariableSet, done: VariableSet) -> VariableSet {
        let hidden = self.variables - done - self.output.iter().copied().collect();
        let mut keys_of_optionals = VariableSet::default();
        for clause in self
            .clauses
            .iter()
            .filter(|clause| clause.role == Role::Optional)
        {
            keys_of_optionals |= clause.variable_set() - self.optional;
        }
        let hidden = hidden - keys_of_optionals;
        let is_ready = |variable: &Variable| self.neighbours(*variable).is_subset(bound);
        hidden.iter().filter(is_ready).collect()
    }

    /// The step for a variable, on rows whose columns are `layout`. They must include all of its
    /// neighbours that are bound, and no others. The action is still that of a count.
    pub fn step(&self, variable: Variable, layout: &[Variable]) -> Result<Step> {
        let is_optional = self.optional.contains(variable);
        let mut step = Step {
            variable,
            action: Action::Count { is_optional },
            sources: Vec::new(),
            exclusions: Vec::new(),
            not_equal: Vec::new(),
            factors: Vec::new(),
            estimated_rows: 0.0,
        };
        let known = VariableSet::of(variable) | layout.iter().copied().collect();
        for clause in &self.clauses {
            let Some(column) = clause.column_of(variable) else {
                continue;
            };
            match clause.role {
                Role::Positive => step.sources.push(self.lookup(clause, column, layout)?),
                Role::Optional if is_optional => {
                    step.sources.push(self.lookup(clause, column, layout)?)
                }
                Role::Negated if clause.variable_set().is_subset(known) => {
                    step.exclusions.push(self.lookup(clause, column, layout)?);
                }
                Role::Optional | Role::Negated => {}
            }
        }
        for pair in &self.not_equal {
            if pair.contains(&variable) {
                step.not_equal
                    .extend(layout.iter().position(|other| pair.contains(other)));
            }
        }
        for (owner, factor) in &self.factors {
            if *owner == variable {
                step.factors.push(factor.clone());
            }
        }

        // A value must be a key of each factor, so the smallest can be a source.
        if step.sources.iter().all(|source| source.keys.is_empty()) {
            let required = step.factors.iter().filter(|factor| !factor.is_optional);
            if let Some(smallest) = required.min_by_key(|factor| factor.trie.keys().len()) {
                let trie = Arc::clone(&smallest.trie);
                step.sources.push(Lookup {
                    trie,
                    keys: SmallVec::new(),
                });
            }
        }
        Ok(step)
    }

    /// The plan that binds the variables of `order`, and counts each other one as early as it can.
    /// `given` are the variables of its input's columns.
    pub fn into_plan(
        self,
        given: &[Variable],
        order: &[Variable],
        estimated_rows: &[f64],
    ) -> Result<Plan> {
        let mut steps = Vec::new();
        let mut layout = given.to_vec();
        let mut bound: VariableSet = given.iter().copied().collect();
        let mut done = bound;
        for (&variable, &rows) in order.iter().zip(estimated_rows) {
            let mut step = self.step(variable, &layout)?;
            bound |= VariableSet::of(variable);
            done |= bound;

            // A column is dropped once no later step and no output reads it.
            let mut needed: VariableSet = self.output.iter().copied().collect();
            for later in (self.variables - done).iter() {
                needed |= self.neighbours(later);
            }
            let carried = (0..layout.len()).filter(|&column| needed.contains(layout[column]));
            step.action = Action::Extend {
                carried: carried.collect(),
            };
            step.estimated_rows = rows;
            steps.push(step);
            layout.retain(|variable| needed.contains(*variable));
            layout.push(variable);

            for counted in self.countable(bound, done).iter() {
                steps.push(Step {
                    estimated_rows: rows,
                    ..self.step(counted, &layout)?
                });
                done |= VariableSet::of(counted);
            }
        }

        let column_of = |variable| layout.iter().position(|own| own == variable);
        let output = self.output.iter().filter_map(column_of).collect();
        Ok(Plan {
            messages: self.messages,
            steps,
            output,
        })
    }

    /// The lookup of one column of a clause, by those of its variables that are in `layout`.
    fn lookup(&self, clause: &Clause, column: usize, layout: &[Variable]) -> Result<Lookup> {
        let mut leading = SmallVec::<[usize; 4]>::new();
        let mut keys = SmallVec::new();
        for (own_column, variable) in clause.variables.iter().enumerate() {
            if let Some(key) = layout.iter().position(|bound| Some(*bound) == *variable) {
                leading.push(own_column);
                keys.push(key);
            }
        }
        leading.push(column);
        Ok(Lookup {
            trie: clause.relation.placed_trie(&leading, self.runtime)?,
            keys,
        })
    }
}
