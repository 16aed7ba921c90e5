//! Cuts a join whose relations do not fit a device into smaller joins.
//!
//! The ids of one variable are parted into two ranges. Each half has those rows of the variable's
//! clauses that lie in its range, and shares the other clauses whole. Each match is then in exactly
//! one half, whatever the clauses' roles. Halving again and again gives the cells of the HyperCube
//! join (Afrati and Ullman), with ranges in place of hashes, which keeps rank tables short.
//!
//! A clause is read once for each range of the variables that it lacks. So a long chain of large
//! relations costs far more in pieces than a star or a triangle does.

use std::sync::Arc;

use crate::plan::Problem;
use crate::query::{Clause, Query, Role, Variable};
use crate::tuning::PIVOT_SAMPLE_LEN;

/// Where a variable's ids are parted.
#[derive(Clone, Copy)]
pub(crate) struct Halving {
    variable: Variable,
    /// The first id of the upper half.
    pivot: u32,
}

impl Halving {
    /// The first of the halvings that leave `share` of a problem's rows, each of which takes the
    /// variable with the most rows. `None` if that needs more than `limit` of them.
    pub fn choose(problem: &Problem<'_>, share: f64, limit: u32) -> Option<Self> {
        let variables = (problem.variables - problem.optional).iter();
        let possible = Vec::from_iter(variables.filter_map(|own| Self::at_median(problem, own)));
        let mut sizes = Vec::from_iter(problem.clauses.iter().map(|own| own.relation.len() as f64));
        let target = share * sizes.iter().sum::<f64>();

        let mut first = None;
        for _ in 0..limit {
            let rows_with = |halving: &Self| -> f64 {
                let clauses = problem.clauses.iter().zip(&sizes);
                let own = clauses.filter(|(clause, _)| halving.cuts(clause));
                own.map(|(_, size)| size).sum()
            };
            let best = possible
                .iter()
                .max_by(|left, right| rows_with(left).total_cmp(&rows_with(right)))?;
            first = first.or(Some(*best));
            for (clause, size) in problem.clauses.iter().zip(&mut sizes) {
                if best.cuts(clause) {
                    *size /= 2.0;
                }
            }
            if sizes.iter().sum::<f64>() <= target {
                return first;
            }
        }
        None
    }

    /// Halves the variable's largest clause. `None` if a sample of that has only one id.
    fn at_median(problem: &Problem<'_>, variable: Variable) -> Option<Self> {
        let mut ids: &[u32] = &[];
        for clause in &problem.clauses {
            if let Some(column) = clause.column_of(variable)
                && clause.relation.len() > ids.len()
            {
                ids = &clause.relation.columns()[column];
            }
        }
        let stride = (ids.len() / PIVOT_SAMPLE_LEN).max(1);
        let mut sample: Vec<u32> = ids.iter().copied().step_by(stride).collect();
        sample.sort_unstable();
        let upper = &sample[sample.len() / 2..];
        let pivot = *upper.iter().find(|id| **id > sample[0])?;
        Some(Self { variable, pivot })
    }

    fn cuts(self, clause: &Clause) -> bool {
        clause.column_of(self.variable).is_some()
    }

    /// The halves of a query that may have a match. Each is made when it is asked for.
    pub fn halves(self, query: &Query) -> impl Iterator<Item = Query> {
        [false, true]
            .into_iter()
            .filter_map(move |is_upper| self.half(query, is_upper))
    }

    fn half(self, query: &Query, is_upper: bool) -> Option<Query> {
        let mut half = query.clone();
        for clause in &mut half.clauses {
            if let Some(column) = clause.column_of(self.variable) {
                let ids = &clause.relation.columns()[column];
                let is_inside = |row: usize| (ids[row] >= self.pivot) == is_upper;
                clause.relation = Arc::new(clause.relation.filter(is_inside));
                if clause.role == Role::Positive && clause.relation.is_empty() {
                    return None;
                }
            }
        }
        Some(half)
    }
}
