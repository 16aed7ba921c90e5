//! The planner's cardinality estimates. The *fan-out* of a goal is the number of rows that it gives
//! for each row that it gets.

use super::greedy::Planner;
use crate::query::compile::Goal;
use crate::query::ids::ClauseId;
use crate::stack::deep;
use crate::tuning::{CHECK_SELECTIVITY, LOOKUP_FAN_OUT_PER_LOG_SIZE};

impl Planner<'_, '_> {
    /// The fan-out of a goal, if it ran next.
    pub(super) fn fan_out(&self, goal: &Goal) -> f64 {
        let parts = goal.parts().iter().map(|part| deep(|| self.fan_out(part)));
        match goal {
            Goal::Match(clause) => self.clause_fan_out(*clause),
            Goal::Any(_) | Goal::First(_) => parts.sum(),
            Goal::All(_) | Goal::Sequence(_) => parts.reduce(f64::max).unwrap_or(1.0),
            _ => CHECK_SELECTIVITY,
        }
    }

    pub(super) fn clause_fan_out(&self, id: ClauseId) -> f64 {
        let clause = &self.pattern.clauses[id];
        let size = self.statistics.clause_size(id) as f64;
        if self.are_bound(&clause.variables) {
            return size.min(CHECK_SELECTIVITY);
        }

        let is_lookup = clause
            .anchors
            .iter()
            .any(|anchor| !anchor.variables.is_empty() && self.are_bound(&anchor.variables));
        if is_lookup {
            size.min(1.0 + size.ln_1p() * LOOKUP_FAN_OUT_PER_LOG_SIZE)
        } else {
            size
        }
    }
}
