//! Answers queries with an index, and finds the beam that gives a wanted recall.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::beam::{Beam, Bounds};
use super::codes::normalize;
use super::{Index, Members, Rows};
use crate::backend::{Metric, Monitor, Scored, Search};
use crate::cpu::rank_rows;
use crate::error::Result;
use crate::simd::vectorized;
use crate::tuning::{MIN_BEAM, MIN_SPREAD_IN_ERRORS, NODES_PER_TASK, VISITS_PER_BEAM};

/// One way to search an index.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// The graph.
    pub index: &'a Index,
    /// The matrix that gives the scores.
    pub rows: Rows<'a>,
    /// Those of its rows that may be found.
    pub members: &'a Members,
    /// The results for each query.
    pub k: usize,
    /// The nodes that a search keeps. It is `k` or more, and as wide as [`Self::tune`] gives.
    pub beam: usize,
}

/// A row as a query, with the right answer.
pub struct Calibration {
    /// The row's position.
    pub row: u32,
    /// The row's node.
    pub node: u32,
    /// The nearest other rows, with scores as [`Probe::search`] gives them.
    pub exact: Vec<Scored>,
}

impl Probe<'_> {
    /// Whether it should score fewer nodes than there are members. A filter that few rows pass makes a
    /// search go far, and an exact search of those rows short.
    pub fn pays(self) -> bool {
        let members = self.members.node_count();
        let visits = self.beam.saturating_mul(VISITS_PER_BEAM);
        visits.saturating_mul(self.index.node_count()) < members.saturating_mul(members)
    }

    /// The ranking for each query, with scores as in [`Search`]. It is `None` where an exact search is
    /// needed: if the query has no direction or is not finite, if the graph leads to fewer than `k`
    /// rows or takes longer, or if the codes cannot tell those apart. The progress is the queries that are done.
    pub fn search(self, queries: &[f64], monitor: Monitor<'_>) -> Result<Vec<Option<Vec<Scored>>>> {
        let done = AtomicUsize::new(0);
        let answer = |beam: &mut Beam, query: &[f64]| {
            match done.fetch_add(1, Relaxed) {
                done if done.is_multiple_of(NODES_PER_TASK) => monitor.report(done)?,
                _ => monitor.check()?,
            }
            self.answer(beam, query, None)
        };
        queries
            .par_chunks(self.rows.width)
            .map_init(|| Beam::new(self.index), answer)
            .collect()
    }

    fn answer(
        self,
        beam: &mut Beam,
        query: &[f64],
        hidden: Option<u32>,
    ) -> Result<Option<Vec<Scored>>> {
        let metric = self.index.codes.metric();
        let all_tie = metric != Metric::Euclidean && query.iter().all(|&number| number == 0.0);
        if all_tie || !query.iter().all(|number| number.is_finite()) {
            return Ok(None);
        }
        let bounds = Bounds {
            width: self.beam,
            linked: self.index.node_count(),
            max_visits: self.members.node_count(),
            hidden,
            admits: |node| self.members.has(node),
        };
        let has_ended = vectorized(
            #[inline(always)]
            || {
                self.index.codes.encode(query, &mut beam.query);
                beam.search(self.index, bounds)
            },
        );
        if !has_ended || beam.nearest.len() < self.beam {
            return Ok(None);
        }

        // The codes rank nearly as the numbers do. A wider beam forgives more of their error.
        let mut nearest = Vec::from_iter(beam.nearest.drain());
        nearest.sort_unstable();
        nearest.truncate(MIN_BEAM.max(self.k + 2 + self.beam / 8));
        let first = nearest[0];
        let last = nearest[nearest.len() - 1];
        let error = self
            .index
            .codes
            .error(&beam.query, first.node(), last.distance());
        if last.distance() - first.distance() <= MIN_SPREAD_IN_ERRORS * error {
            return Ok(None);
        }
        let mut rows = Vec::with_capacity(nearest.len());
        for near in nearest {
            rows.extend(self.members.rows_of(near.node()).take(self.k));
        }
        rows.sort_unstable();
        for &row in &rows {
            self.rows.prefetch(row);
        }

        let mut query = query.to_vec();
        if metric == Metric::Cosine {
            normalize(&mut query);
        }
        let search = Search {
            width: self.rows.width,
            metric,
            k: self.k,
        };
        let mut ranking = rank_rows(self.rows.data, &query, &rows, search)?;
        for result in &mut ranking {
            result.index = rows[result.index as usize];
        }
        Ok((ranking.len() == self.k).then_some(ranking))
    }

    /// The narrowest beam from `k` up whose recall on the sample is at least `recall`, by two standard
    /// errors. If there is none that [pays](Self::pays), it is one that does not.
    pub fn tune(
        mut self,
        sample: &[Calibration],
        recall: f64,
        monitor: Monitor<'_>,
    ) -> Result<usize> {
        self.beam = self.k.max(MIN_BEAM);
        let mut failed = self.beam - 1;
        while self.pays() && self.least_recall(sample, monitor)? < recall {
            failed = self.beam;
            self.beam *= 2;
        }
        let mut enough = self.beam;
        while enough - failed > 1 + enough / 16 {
            self.beam = failed.midpoint(enough);
            if self.pays() && self.least_recall(sample, monitor)? < recall {
                failed = self.beam;
            } else {
                enough = self.beam;
            }
        }
        Ok(enough)
    }

    /// A lower bound of the recall on new queries.
    fn least_recall(self, sample: &[Calibration], monitor: Monitor<'_>) -> Result<f64> {
        let recall_of = |beam: &mut Beam, case: &Calibration| -> Result<f64> {
            monitor.check()?;
            let mut query = Vec::new();
            self.rows.read(case.row, &mut query);
            // The row's own node would lead straight to the answer.
            let Some(found) = self.answer(beam, &query, Some(case.node))? else {
                return Ok(1.0);
            };
            let exact = &case.exact[..self.k.min(case.exact.len())];
            let is_right = |result: &&Scored| {
                exact
                    .iter()
                    .any(|right| right.index == result.index || right.score <= result.score)
            };
            Ok(found.iter().filter(is_right).count() as f64 / self.k as f64)
        };
        let cases = sample
            .par_iter()
            .map_init(|| Beam::new(self.index), recall_of);
        let recalls: Vec<f64> = cases.collect::<Result<_>>()?;
        let count = recalls.len() as f64;
        let mean = recalls.iter().sum::<f64>() / count;
        let variance = recalls
            .iter()
            .map(|recall| (recall - mean).powi(2))
            .sum::<f64>()
            / count;
        // A sample without a miss does not show that there is none.
        Ok(mean - 2.0 * (variance / count).sqrt() - 1.0 / (count * self.k as f64))
    }
}
