//! What becomes of a join's matches: they are tested, and then counted, listed or made distinct.

use relation::{Batch, MemoryBudget, RowSet, Sink, VariableSet};

use super::JoinRun;
use super::relations::atom_of;
use crate::error::{Error, Result};
use crate::query::Executor;
use crate::query::ids::{TableId, VariableId};
use crate::query::run::{Flow, Search, finish};
use crate::tuning::{BYTES_PER_GROUNDING, MAX_GROUPING_FORKS};

/// Hands on the matches that pass a run's tests.
pub(super) struct Tested<'a, S> {
    pub join: &'a JoinRun<'a>,
    pub executor: &'a dyn Executor,
    /// The variables of the columns.
    pub output: VariableSet,
    pub sink: S,
}

impl<S> Tested<'_, S> {
    /// Gives each row that fails the weight 0.
    fn test_rows(&self, batch: &mut Batch) -> Flow {
        let mut executor = self.executor.for_another_thread();
        let mut search = Search::new(&self.join.run, executor.as_mut());
        let start = search.choice_point();
        for (row, weight) in batch.weights.iter_mut().enumerate() {
            for (variable, ids) in self.output.iter().zip(&batch.columns) {
                search.bind(VariableId::new(variable.index()), atom_of(ids[row]).id());
            }
            if !search.passes_all(&self.join.tests)? {
                *weight = 0;
            }
            search.backtrack(start);
        }
        Ok(())
    }
}

impl<S: Sink<Error = Error>> Sink for Tested<'_, S> {
    type Error = Error;

    fn max_forks(&self) -> usize {
        self.sink.max_forks()
    }

    fn fork(&self) -> Self {
        Self {
            sink: self.sink.fork(),
            ..*self
        }
    }

    fn push(&mut self, mut batch: Batch) -> Result<()> {
        if !self.join.tests.is_empty() {
            finish(self.test_rows(&mut batch))?;
            batch.drop_unmatched();
        }
        self.sink.push(batch)
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.sink.merge(later.sink)
    }
}

/// Adds up the weights.
#[derive(Default)]
pub(super) struct Counter {
    /// It saturates, as weights do.
    count: u64,
}

impl Counter {
    pub fn total(&self) -> Result<usize> {
        match usize::try_from(self.count) {
            Ok(count) if self.count < u64::MAX => Ok(count),
            _ => Err(relation::Error::CountOverflow.into()),
        }
    }
}

impl Sink for Counter {
    type Error = Error;

    fn fork(&self) -> Self {
        Self::default()
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        self.count = self.count.saturating_add(batch.total_weight());
        Ok(())
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.count = self.count.saturating_add(later.count);
        Ok(())
    }
}

/// Keeps all rows, as ids. So a result that is too large is refused before any handle is taken.
pub(super) struct Lister<'a> {
    pub batches: Vec<Batch>,
    budget: &'a MemoryBudget,
}

impl<'a> Lister<'a> {
    pub fn new(budget: &'a MemoryBudget) -> Self {
        Self {
            batches: Vec::new(),
            budget,
        }
    }
}

impl Sink for Lister<'_> {
    type Error = Error;

    fn fork(&self) -> Self {
        Self::new(self.budget)
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        let bytes_per_row = batch.columns.len() * BYTES_PER_GROUNDING + size_of::<u64>();
        self.budget.charge(batch.len() * bytes_per_row)?;
        self.batches.push(batch);
        Ok(())
    }

    fn merge(&mut self, mut later: Self) -> Result<()> {
        self.batches.append(&mut later.batches);
        Ok(())
    }
}

/// Keeps the first of each set of equal rows, by hashing.
pub(super) struct Distinct<'a> {
    rows: RowSet,
    columns: usize,
    /// The cells of each row once it is made of atoms.
    final_width: usize,
    budget: &'a MemoryBudget,
}

impl<'a> Distinct<'a> {
    pub fn new(columns: usize, final_width: usize, budget: &'a MemoryBudget) -> Self {
        Self {
            rows: RowSet::new(columns),
            columns,
            final_width,
            budget,
        }
    }

    pub fn into_batch(self) -> Batch {
        Batch {
            columns: self.rows.to_columns(),
            weights: vec![1; self.rows.len()],
        }
    }

    fn bytes_per_row(&self) -> usize {
        self.rows.bytes_per_row() + self.final_width * BYTES_PER_GROUNDING
    }
}

impl Sink for Distinct<'_> {
    type Error = Error;

    fn max_forks(&self) -> usize {
        MAX_GROUPING_FORKS
    }

    fn fork(&self) -> Self {
        Self::new(self.columns, self.final_width, self.budget)
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        let known = self.rows.len();
        let mut ids = vec![0; self.columns];
        for row in 0..batch.len() {
            for (id, column) in ids.iter_mut().zip(&batch.columns) {
                *id = column[row];
            }
            self.rows.insert(&ids);
        }
        Ok(self
            .budget
            .charge((self.rows.len() - known) * self.bytes_per_row())?)
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        let charged = self.rows.len() + later.rows.len();
        for number in 0..later.rows.len() {
            self.rows.insert(later.rows.row(number));
        }
        self.budget
            .refund((charged - self.rows.len()) * self.bytes_per_row());
        Ok(())
    }
}
