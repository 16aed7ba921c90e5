//! The height of each fact of a stratum: the round in which it is first derived, if each round sees only
//! the rounds before it. The facts of other strata count as stored.
//!
//! Under non-linear rules, a search backwards from a fact meets nearly every way to derive every fact.
//! With heights, it follows one way for each step of the proof.

use super::evaluator::{Evaluator, Tables};
use super::program::StratumId;
use super::reasoner::Reasoner;
use crate::error::Result;

pub(super) struct Heights<'a> {
    evaluator: Evaluator<'a>,
    /// For each round, how many rows each relation had after it.
    lens: Vec<Vec<usize>>,
}

impl<'a> Heights<'a> {
    /// The stratum must have no extremum.
    pub fn new(reasoner: &'a Reasoner<'a>, id: StratumId) -> Self {
        let tables = Tables::empty(reasoner, reasoner.program.stratum(id));
        Self {
            evaluator: Evaluator::new(reasoner, id, tables),
            lens: Vec::new(),
        }
    }

    pub fn tables(&self) -> &Tables {
        &self.evaluator.tables
    }

    /// `None` if the rounds so far have not derived the row.
    pub fn of(&self, position: usize, row: &[u32]) -> Option<usize> {
        let number = self.tables().relations[position].number_of(row)?;
        Some(self.lens.partition_point(|lens| lens[position] <= number))
    }

    /// Runs one more round, and says whether there was one to run.
    pub fn rise(&mut self) -> Result<bool> {
        let evaluator = &mut self.evaluator;
        let mut given = Vec::new();
        if self.lens.len() < 2 {
            // Stored facts have the height 0. Then all rules run in full.
            for (index, rule) in evaluator.stratum.rules.iter().enumerate() {
                if rule.reads_stored == self.lens.is_empty() {
                    given.push((index, evaluator.run(index, None, None)?));
                }
            }
        } else if evaluator.has_fresh_rows() {
            evaluator.run_round(|_, index, rows| {
                given.push((index, rows));
                Ok(())
            })?;
        } else {
            return Ok(false);
        }
        for (index, rows) in given {
            evaluator.add(index, rows)?;
        }
        let tables = evaluator.tables.relations.iter();
        self.lens
            .push(tables.map(|table| table.len() as usize).collect());
        Ok(true)
    }
}
