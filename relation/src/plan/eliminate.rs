//! Removes the trees that hang from a query, leaf by leaf, as the GYO reduction removes ears.

use std::sync::Arc;

use super::{Action, Factor, Message, Problem};
use crate::error::Result;
use crate::query::{Role, Variable, VariableSet};

/// A variable that is not in the output, and that one clause of two variables ties to the rest.
struct Leaf {
    variable: Variable,
    parent: Variable,
    rows: usize,
    /// Whether it has factors or other clauses, which its lists' lengths do not account for.
    needs_message: bool,
}

impl Problem<'_> {
    /// Turns each leaf into a factor of its parent, until none is left. Returns them in order.
    pub fn eliminate_leaves(&mut self) -> Result<Vec<Variable>> {
        let mut eliminated = Vec::new();
        loop {
            let hidden = self.variables - self.output.iter().copied().collect();
            let leaves = hidden.iter().filter_map(|variable| self.as_leaf(variable));
            // The largest relation is left for last, when its lists' lengths may be all it takes.
            let Some(leaf) = leaves.min_by_key(|leaf| (leaf.rows, leaf.needs_message)) else {
                return Ok(eliminated);
            };
            self.eliminate(&leaf)?;
            eliminated.push(leaf.variable);
        }
    }

    /// Repeats what [`Self::eliminate_leaves`] did for a query of the same shape.
    pub fn eliminate_in_order(&mut self, variables: &[Variable]) -> Result<()> {
        for &variable in variables {
            self.eliminate(&self.as_leaf(variable).expect("it was a leaf before"))?;
        }
        Ok(())
    }

    fn as_leaf(&self, variable: Variable) -> Option<Leaf> {
        if self.not_equal.iter().any(|pair| pair.contains(&variable)) {
            return None;
        }
        let mut ties = self.clauses.iter().filter(|clause| {
            let variables = clause.variable_set();
            variables.contains(variable) && variables.len() > 1
        });
        let tie = ties.next()?;
        let is_its_own = match tie.role {
            Role::Positive => true,
            Role::Optional => self.optional.contains(variable),
            Role::Negated => false,
        };
        if !is_its_own || tie.variable_set().len() > 2 || ties.next().is_some() {
            return None;
        }
        let parent = (tie.variable_set() - VariableSet::of(variable))
            .iter()
            .next()?;
        let clauses = self.clauses.iter();
        let has_factors = self.factors.iter().any(|(owner, _)| *owner == variable);
        Some(Leaf {
            needs_message: has_factors
                || clauses.filter_map(|own| own.column_of(variable)).count() > 1,
            variable,
            parent,
            rows: tie.relation.len(),
        })
    }

    fn eliminate(&mut self, leaf: &Leaf) -> Result<()> {
        let mut step = self.step(leaf.variable, &[leaf.parent])?;
        let tie = step.sources.iter().find(|source| !source.keys.is_empty());
        let trie = Arc::clone(&tie.expect("a clause ties a leaf to its parent").trie);

        let mut message = None;
        if !step.is_whole_list() {
            step.action = Action::Count { is_optional: false };
            step.estimated_rows = trie.keys().len() as f64;
            message = Some(self.messages.len());
            self.messages.push(Message {
                trie: Arc::clone(&trie),
                step,
            });
        }

        self.clauses
            .retain(|clause| clause.column_of(leaf.variable).is_none());
        self.factors.retain(|(owner, _)| *owner != leaf.variable);
        let is_optional = self.optional.contains(leaf.variable);
        self.factors.push((
            leaf.parent,
            Factor {
                trie,
                message,
                is_optional,
            },
        ));
        self.variables = self.variables - VariableSet::of(leaf.variable);
        Ok(())
    }
}
