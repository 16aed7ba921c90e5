//! Spreads a run over the cores, each of which takes a share of the first clause's rows.

use std::sync::Arc;

use super::candidates::DataClause;
use super::plan::{Action, Step};
use super::run::{COST_OF_A_CLIMB, COST_OF_A_ROW, Run, SHARE, finished, in_shares};
use super::search::{Flow, Halt, Search};
use super::table::Index;
use crate::error::Result;
use crate::exec::Context;

/// About how many holders a climb reads, before any was made.
const USUAL_HOLDERS: usize = 6;

impl Run<'_> {
    /// Finds all solutions, on all cores if there is enough to do. Each share has a sink of its own,
    /// and these come back in order, with the rows that came out of each step.
    pub fn gather<S: Default + Send>(
        &self,
        context: &mut Context,
        steps: &[Step<'_>],
        take: impl Fn(&mut S, &mut Search<'_, '_>) -> Flow + Sync,
    ) -> Result<Vec<(S, Vec<u64>)>> {
        let mut parts = Vec::new();
        finished(
            self.gather_shares(context, steps, &take)
                .map(|all| parts = all),
        )?;
        Ok(parts)
    }

    fn gather_shares<S: Default + Send>(
        &self,
        context: &mut Context,
        steps: &[Step<'_>],
        take: &(impl Fn(&mut S, &mut Search<'_, '_>) -> Flow + Sync),
    ) -> Result<Vec<(S, Vec<u64>)>, Halt> {
        let Some(first) = self.clause_to_share(steps) else {
            let (mut sink, mut search) = (S::default(), Search::new(self, context));
            search.solve_top(steps, &mut |search| take(&mut sink, search))?;
            return Ok(vec![(sink, search.passed)]);
        };
        let (table, width) = (
            self.tabulate(first, context, true)?,
            self.pattern.clauses[first].variables.len(),
        );
        let probes = self.list_ahead(context, steps, first, table.cells.len() / width)?;
        in_shares(
            context,
            &table.cells,
            SHARE * width,
            true,
            |context, rows| {
                let (mut sink, mut search) = (S::default(), Search::new(self, context));
                probes
                    .iter()
                    .for_each(|(index, columns)| index.warm(rows, width, columns));
                search.each_row(first, rows, &mut |search| {
                    search.solve_top(&steps[1..], &mut |search| take(&mut sink, search))
                })?;
                search
                    .passed
                    .resize(if self.counts_rows { steps.len() - 1 } else { 0 }, 0);
                search.passed.push((rows.len() / width) as u64);
                Ok((sink, search.passed))
            },
        )
    }

    fn clause_to_share(&self, steps: &[Step<'_>]) -> Option<usize> {
        steps.first()?.lone_clause().filter(|&it| {
            self.pattern.clauses[it].is_tabular
                && self.size(it) >= 2 * SHARE
                && self.pattern.is_harmless()
        })
    }

    /// How many solutions a join of two listed clauses has. The index tells, so none is made.
    pub fn count_pairs(
        &self,
        context: &mut Context,
        steps: &[Step<'_>],
    ) -> Result<Option<usize>, Halt> {
        let is_pair = matches!(steps, [_, second] if second.lone_clause().is_some());
        let Some(first) = self.clause_to_share(steps).filter(|_| is_pair) else {
            return Ok(None);
        };
        let (table, width) = (
            self.tabulate(first, context, true)?,
            self.pattern.clauses[first].variables.len(),
        );
        let probes = self.list_ahead(context, steps, first, table.cells.len() / width)?;
        let [(index, columns)] = &probes[..] else {
            return Ok(None);
        };
        let counts = in_shares(
            context,
            &table.cells,
            SHARE * width,
            true,
            |context, rows| {
                self.check(context)
                    .map(|()| index.count(rows, width, columns))
            },
        )?;
        Ok(Some(counts.into_iter().sum()))
    }

    /// Lists and indexes, on all cores, the clauses that so many `rows` of the first would climb to
    /// too often. Returns the indexes that those rows alone are keys of.
    fn list_ahead(
        &self,
        context: &mut Context,
        steps: &[Step<'_>],
        first: usize,
        rows: usize,
    ) -> Result<Vec<Probe>, Halt> {
        let (own, scale) = (
            &self.pattern.clauses[first].variables,
            rows as f64 / steps[0].rows,
        );
        let (mut grounded, mut probes) = (own.clone(), Vec::new());
        for pair in steps.windows(2) {
            let Action::Join(clauses) = &pair[1].action else {
                continue;
            };
            let climbing = pair[0].rows * scale * (COST_OF_A_CLIMB + USUAL_HOLDERS) as f64;
            for &clause in clauses {
                let DataClause {
                    variables,
                    is_tabular,
                    ..
                } = &self.pattern.clauses[clause];
                if !is_tabular || climbing <= (COST_OF_A_ROW * self.size(clause)) as f64 {
                    continue;
                }
                let table = self.tabulate(clause, context, true)?;
                let key = Vec::from_iter(
                    (0..variables.len()).filter(|&it| grounded.contains(&variables[it])),
                );
                let columns = key
                    .iter()
                    .map(|&it| own.iter().position(|mine| *mine == variables[it]));
                let columns: Option<Vec<usize>> = columns.collect();
                if !key.is_empty() {
                    let index = table.index(variables.len(), key, true);
                    probes.extend(columns.map(|columns| (index, columns)));
                }
            }
            grounded.extend(
                clauses
                    .iter()
                    .flat_map(|&it| &self.pattern.clauses[it].variables),
            );
        }
        Ok(probes)
    }
}

/// An index, and the columns of the first clause's rows that make its key.
type Probe = (Arc<Index>, Vec<usize>);
