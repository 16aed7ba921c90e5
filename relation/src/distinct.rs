//! A sink for rows of which only the different ones are wanted.

use tensor::Runtime;

use crate::batch::Batch;
use crate::budget::MemoryBudget;
use crate::error::{Error, Result};
use crate::relation::Relation;
use crate::sink::{Demand, Sink};
use crate::tuning::{BYTES_PER_LISTED_ID, MIN_DISTINCT_ROWS};

/// Keeps rows without their weights, and drops the repeats each time that they have doubled.
pub struct DistinctRows<'a> {
    budget: &'a MemoryBudget,
    parts: Vec<Vec<Vec<u32>>>,
    len: usize,
    /// The rows that were left when repeats were last dropped.
    distinct_len: usize,
}

impl<'a> DistinctRows<'a> {
    /// It refuses more different rows than the budget has room for.
    pub fn new(budget: &'a MemoryBudget) -> Self {
        Self {
            budget,
            parts: Vec::new(),
            len: 0,
            distinct_len: 0,
        }
    }

    /// Tables of one row or more. A row may still come several times.
    pub(crate) fn into_parts(self) -> Vec<Vec<Vec<u32>>> {
        self.parts
    }

    /// The rows, which have `width` columns. One may still come several times.
    pub fn into_relation(mut self, width: usize) -> Relation {
        self.take(width)
    }

    fn take(&mut self, width: usize) -> Relation {
        let mut parts = std::mem::take(&mut self.parts);
        match parts.len() {
            1 => Relation::new(parts.remove(0)),
            _ => Relation::concat(width, &Vec::from_iter(parts.iter().map(Vec::as_slice))),
        }
    }

    fn drop_repeats_if_many(&mut self) -> Result<()> {
        if self.len < MIN_DISTINCT_ROWS.max(2 * self.distinct_len) {
            return Ok(());
        }
        let width = self.parts[0].len();
        self.budget.check(self.len * width * BYTES_PER_LISTED_ID)?;
        let distinct = self.take(width).distinct(&Runtime::on_cpu())?;
        self.len = distinct.len();
        self.distinct_len = self.len;
        self.parts.push(distinct.columns().into());
        Ok(())
    }
}

impl Sink for DistinctRows<'_> {
    type Error = Error;

    fn demand(&self) -> Demand {
        Demand::Groups
    }

    fn fork(&self) -> Self {
        Self::new(self.budget)
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        self.len += batch.len();
        self.parts.push(batch.columns);
        self.drop_repeats_if_many()
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.len += later.len;
        self.distinct_len = self.distinct_len.max(later.distinct_len);
        self.parts.extend(later.parts);
        self.drop_repeats_if_many()
    }
}
