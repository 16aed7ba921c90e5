//! A pattern's relations, and the ways to join them.

use std::any::Any;
use std::sync::Arc;

use rayon::prelude::*;
use relation::{Batch, Clause, MemoryBudget, PlanCache, Report, Role, Sink, Variable, VariableSet};
use tensor::Runtime;

use super::sinks::{Counter, Distinct, Lister};
use crate::error::{Error, Result};
use crate::query::{Groundings, Pattern};
use crate::store::Atom;

/// The rows of a query, as the relations whose join they are.
///
/// Relations never change. So these give the same rows at any later time, whatever has become of
/// the space.
pub(crate) struct Relations {
    pub(super) pattern: Arc<Pattern>,
    pub(super) clauses: Vec<Clause>,
    pub(super) not_equal: Vec<[Variable; 2]>,
    /// Keeps the atoms of the ids alive.
    pub(super) _facts: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Relations {
    /// The number of rows. They are not listed for that.
    pub fn count(&self, runtime: &Runtime<'_>) -> Result<usize> {
        let mut counter = Counter::default();
        self.join(VariableSet::default(), runtime, &mut counter)?;
        counter.total()
    }

    /// Every row once.
    pub fn groundings(&self, runtime: &Runtime<'_>) -> Result<Groundings> {
        let budget = MemoryBudget::default();
        let mut lister = Lister::new(&budget);
        self.join(self.variables(), runtime, &mut lister)?;
        self.to_groundings(lister.batches, self.variables())
    }

    /// The different groundings of some columns. The other variables are left ungrounded.
    pub fn project(&self, columns: &[usize], runtime: &Runtime<'_>) -> Result<Groundings> {
        let output = self.variables_of(columns);
        if output == self.variables() {
            return self.groundings(runtime);
        }
        let budget = MemoryBudget::default();
        let mut distinct = Distinct::new(output.len(), self.pattern.width, &budget);
        self.join(output, runtime, &mut distinct)?;
        self.to_groundings(vec![distinct.into_batch()], output)
    }

    /// Whether these columns have every variable that a row grounds.
    pub fn are_all_variables(&self, columns: &[usize]) -> bool {
        self.variables_of(columns) == self.variables()
    }

    /// The variables that a row grounds. The others are those of negations.
    pub(super) fn variables(&self) -> VariableSet {
        let positive = self
            .clauses
            .iter()
            .filter(|clause| clause.role == Role::Positive);
        positive
            .flat_map(|clause| clause.variable_set().iter())
            .collect()
    }

    fn variables_of(&self, columns: &[usize]) -> VariableSet {
        self.variables() & columns.iter().copied().map(Variable::new).collect()
    }

    /// Plans the join, and hands `sink` the `output` variables of its matches, in ascending order.
    pub(super) fn join<S: Sink<Error = Error>>(
        &self,
        output: VariableSet,
        runtime: &Runtime<'_>,
        sink: &mut S,
    ) -> Result<Report> {
        let query = relation::Query {
            clauses: self.clauses.clone(),
            not_equal: self.not_equal.clone(),
            output: output.iter().collect(),
        };
        let join = query.plan(&mut PlanCache::default(), runtime)?;
        join.run(runtime, sink)
    }

    /// Makes rows of atoms, on all cores, from batches that have the `output` variables.
    pub(super) fn to_groundings(
        &self,
        batches: Vec<Batch>,
        output: VariableSet,
    ) -> Result<Groundings> {
        let mut all = Groundings::empty(self.pattern.width);
        all.reserve(batches.iter().map(Batch::len).sum())?;
        let pieces: Vec<Groundings> = batches
            .into_par_iter()
            .map(|batch| self.rows_of(&batch, output))
            .collect();
        for mut piece in pieces {
            all.rows += piece.rows;
            all.cells.append(&mut piece.cells);
        }
        Ok(all)
    }

    fn rows_of(&self, batch: &Batch, output: VariableSet) -> Groundings {
        let variables = self.pattern.columns();
        let mut listed = vec![None; variables.len()];
        for (variable, ids) in output.iter().zip(&batch.columns) {
            listed[variable.index()] = Some(ids);
        }

        let mut cells = Vec::with_capacity(batch.len() * variables.len());
        for row in 0..batch.len() {
            for (variable, ids) in variables.iter().zip(&listed) {
                cells.push(match ids {
                    Some(ids) => atom_of(ids[row]),
                    None => variable.node.clone(),
                });
            }
        }
        Groundings {
            width: variables.len(),
            rows: batch.len(),
            cells,
        }
    }
}

/// The atom of an id in a relation.
#[inline]
pub(super) fn atom_of(id: u32) -> Atom {
    Atom::from_number(id).expect("a relation's facts keep its atoms alive")
}
