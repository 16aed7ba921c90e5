//! Spreads a run over all cores, by morsel-driven parallelism.
//!
//! The first clause of the plan is put in a table. Each core takes a chunk of its rows at a time,
//! and runs the rest of the plan for those. The hash joins that will clearly pay are built before
//! that, on all cores too.

use std::sync::Arc;

use rayon::prelude::*;

use super::Run;
use super::search::{Flow, RowCounts, Search, finish};
use super::table::{Cores, HashIndex, Table};
use crate::error::Result;
use crate::query::Executor;
use crate::query::ids::{ClauseId, StepId, TableId, VariableId};
use crate::query::plan::{Action, Statistics, Step};
use crate::tuning::{LOOKUP_COST, QUERY_CHUNK, TABLE_ROW_COST, TYPICAL_LOOKUP_LINKS};

/// What was found for one chunk of a run.
pub(crate) struct ChunkResult<S> {
    pub sink: S,
    pub row_counts: RowCounts,
}

/// An index whose key is grounded by the first clause alone.
struct Probe {
    index: Arc<HashIndex>,
    /// The columns of the first clause's table that make the key.
    columns: Vec<usize>,
}

impl Run<'_> {
    /// Calls `take` for every solution, on all cores if there is enough to do. Each chunk has a
    /// sink of its own, and the sinks come back in order.
    pub fn solve_all<S: Default + Send>(
        &self,
        executor: &mut dyn Executor,
        steps: &[Step<'_>],
        take: impl Fn(&mut S, &mut Search<'_, '_>) -> Flow + Sync,
    ) -> Result<Vec<ChunkResult<S>>> {
        let first_step = StepId::new(0);
        let Some(first) = self.clause_to_split(steps) else {
            let mut sink = S::default();
            let mut search = Search::new(self, executor);
            finish(search.solve_from(steps, first_step, &mut |search| take(&mut sink, search)))?;
            let row_counts = search.row_counts;
            return Ok(vec![ChunkResult { sink, row_counts }]);
        };

        let table = self.table(executor, first, Cores::All)?;
        let probes = self.build_joins_ahead(executor, steps, first, table)?;
        let chunk_len = QUERY_CHUNK * table.width;
        map_chunks(
            executor,
            &table.cells,
            chunk_len,
            Cores::All,
            |executor, rows| {
                for probe in &probes {
                    probe.index.prefetch(rows, table.width, &probe.columns);
                }

                let mut sink = S::default();
                let mut search = Search::new(self, executor);
                finish(search.join_rows(first, rows, &mut |search| {
                    search.solve_from(steps, StepId::new(1), &mut |search| take(&mut sink, search))
                }))?;

                let mut row_counts = search.row_counts;
                if self.counts_rows {
                    row_counts.add(first_step, rows.len() / table.width);
                }
                Ok(ChunkResult { sink, row_counts })
            },
        )
    }

    /// The plan's first clause, if its rows are worth splitting among the cores, and may be.
    fn clause_to_split(&self, steps: &[Step<'_>]) -> Option<ClauseId> {
        let clause = steps.first()?.lone_clause()?;
        let splits = self.pattern.clauses[clause].is_tabular
            && self.clause_size(clause) >= 2 * QUERY_CHUNK
            && self.pattern.is_pure();
        splits.then_some(clause)
    }

    /// Builds the table and the index of each later clause whose lookups would cost more.
    fn build_joins_ahead(
        &self,
        executor: &mut dyn Executor,
        steps: &[Step<'_>],
        first: ClauseId,
        first_table: &Table,
    ) -> Result<Vec<Probe>> {
        let first_variables = &self.pattern.clauses[first].variables;
        // The first step's true size corrects the estimates of the later ones.
        let correction = first_table.row_count() as f64 / steps[0].estimated_rows;

        let mut grounded = first_variables.clone();
        let mut probes = Vec::new();
        for (previous, step) in steps.iter().zip(&steps[1..]) {
            let Action::Join(clauses) = &step.action else {
                continue;
            };
            let lookups = previous.estimated_rows * correction;
            let lookup_cost = lookups * (LOOKUP_COST + TYPICAL_LOOKUP_LINKS) as f64;
            for &id in clauses {
                let clause = &self.pattern.clauses[id];
                let table_cost = (TABLE_ROW_COST * self.clause_size(id)) as f64;
                if !clause.is_tabular || lookup_cost <= table_cost {
                    continue;
                }
                let table = self.table(executor, id, Cores::All)?;
                let key: Vec<usize> = (0..table.width)
                    .filter(|&column| grounded.contains(&clause.variables[column]))
                    .collect();
                if key.is_empty() {
                    continue;
                }
                let index = table.index(key, Cores::All);
                let key_variables = index.key.iter().map(|&column| clause.variables[column]);
                if let Some(columns) = columns_of(key_variables, first_variables) {
                    probes.push(Probe { index, columns });
                }
            }
            for &id in clauses {
                grounded.extend(&self.pattern.clauses[id].variables);
            }
        }
        Ok(probes)
    }
}

/// The position of each wanted variable among a table's `columns`, if it has them all.
fn columns_of(
    wanted: impl Iterator<Item = VariableId>,
    columns: &[VariableId],
) -> Option<Vec<usize>> {
    wanted
        .map(|variable| columns.iter().position(|&column| column == variable))
        .collect()
}

/// Does `work` on chunks of `items`, and returns the results in order. With one core, or with fewer
/// than two chunks, all items are one chunk.
pub(super) fn map_chunks<T: Sync, R: Send>(
    executor: &mut dyn Executor,
    items: &[T],
    chunk_len: usize,
    cores: Cores,
    work: impl Fn(&mut dyn Executor, &[T]) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if cores == Cores::One || items.len() < 2 * chunk_len {
        return Ok(vec![work(executor, items)?]);
    }
    items
        .par_chunks(chunk_len)
        .map_init(
            || executor.for_another_thread(),
            |executor, chunk| work(executor.as_mut(), chunk),
        )
        .collect()
}
