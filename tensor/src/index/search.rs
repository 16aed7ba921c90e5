//! Answers queries with an index, and finds the beam that gives a wanted recall.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::beam::{Beam, Bounds, Near};
use super::codes::{Query, normalize_for};
use super::rows::zeros;
use super::{Index, Members, Rows};
use crate::backend::{BeamSearch, GraphDevice, GraphProgram, Metric, Monitor, Scored, Search};
use crate::cpu::rank_rows;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::simd::vectorized;
use crate::tuning::{
    MAX_DETOUR, MAX_ERRORS, MIN_BEAM, MIN_GPU_QUERIES, MIN_SPREAD_IN_ERRORS, NODES_PER_TASK,
    QUERIES_PER_LAUNCH, VISITS_PER_BEAM,
};

/// A ranking, unless the query needs an exact search.
type Answer = Option<Vec<Scored>>;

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
    pub fn search(self, queries: Rows<'_>, runtime: &Runtime<'_>) -> Result<Vec<Answer>> {
        let monitor = runtime.monitor();
        let work = match queries.height() {
            ..MIN_GPU_QUERIES => 0,
            count => self.index.work_of(count, self.beam),
        };
        let found =
            runtime.on_device(GraphProgram::Index, work, &self.index.vectors(), |device| {
                self.search_on(device, queries, monitor)
            })?;
        if let Some(answers) = found {
            return Ok(answers);
        }

        let done = AtomicUsize::new(0);
        let answer = |(beam, query): &mut (Beam, Vec<f64>), row: u32| {
            match done.fetch_add(1, Relaxed) {
                done if done.is_multiple_of(NODES_PER_TASK) => monitor.report(done)?,
                _ => monitor.check()?,
            }
            queries.read(row, query);
            self.answer(beam, query, None)
        };
        let rows = (0..queries.height() as u32).into_par_iter();
        rows.map_init(|| (Beam::new(self.index), Vec::new()), answer)
            .collect()
    }

    /// The device proposes nodes for one batch of queries, while the CPU ranks those of the batch before.
    fn search_on(
        self,
        device: &dyn GraphDevice,
        queries: Rows<'_>,
        monitor: Monitor<'_>,
    ) -> Result<Vec<Answer>> {
        let propose = |first: usize| {
            let count = QUERIES_PER_LAUNCH.min(queries.height().saturating_sub(first));
            if count == 0 {
                return Ok(Vec::new());
            }
            let (codes, terms) = self.encode_all(queries, first..first + count);
            let search = BeamSearch {
                codes: &codes,
                terms: &terms,
                members: &self.members.bits,
                member_count: self.members.node_count(),
                max_expanded: self.max_expanded(),
                width: self.beam,
                result_count: self.proposal_count(),
            };
            device.search(self.index.proximity_graph(), search, monitor)
        };
        let mut answers = Vec::with_capacity(queries.height());
        let mut proposed = propose(0)?;
        while !proposed.is_empty() {
            let first = answers.len();
            monitor.report(first)?;
            let answer = |query: &mut Vec<f64>, (offset, nearest): (usize, &[u64])| {
                monitor.check()?;
                queries.read((first + offset) as u32, query);
                if nearest[0] == u64::MAX || !self.can_answer(query) {
                    return self.answer(&mut Beam::new(self.index), query, None);
                }
                self.rank(bytemuck::cast_slice(nearest), query)
            };
            let lists = proposed.par_chunks(self.proposal_count()).enumerate();
            let mut ranked = Ok(Vec::new());
            // Waiting for the device is left to the caller's thread.
            let next = rayon::in_place_scope(|scope| {
                scope.spawn(|_| ranked = lists.map_init(Vec::new, answer).collect());
                propose(first + QUERIES_PER_LAUNCH)
            });
            answers.extend(ranked?);
            proposed = next?;
        }
        Ok(answers)
    }

    /// The codes and the terms of some queries. Those that the graph cannot answer are zeros.
    fn encode_all(self, queries: Rows<'_>, rows: Range<usize>) -> (Vec<i16>, Vec<[f32; 3]>) {
        let stride = self.index.proximity_graph().stride;
        let mut codes = zeros(rows.len() * stride);
        let encode = |(query, numbers): &mut (Query, Vec<f64>),
                      (code, row): (&mut [i16], usize)| {
            vectorized(
                #[inline(always)]
                || {
                    queries.read(row as u32, numbers);
                    if !self.can_answer(numbers) {
                        return [0.0; 3];
                    }
                    self.index.codes.encode(numbers, query);
                    code.copy_from_slice(&query.code);
                    query.terms()
                },
            )
        };
        let all = codes.par_chunks_mut(stride).zip(rows);
        let terms = all.map_init(Default::default, encode).collect();
        (codes, terms)
    }

    #[inline(always)]
    fn can_answer(self, query: &[f64]) -> bool {
        let is_distance = self.index.codes.metric() == Metric::Euclidean;
        let is_finite = query
            .iter()
            .fold(true, |so_far, number| so_far & number.is_finite());
        is_finite && (is_distance || query.iter().any(|&number| number != 0.0))
    }

    /// The codes rank nearly as the numbers do. A wider beam forgives more of their error.
    fn proposal_count(self) -> usize {
        MIN_BEAM.max(self.k + 2 + self.beam / 8).min(self.beam)
    }

    fn max_expanded(self) -> usize {
        let usual =
            self.beam.saturating_mul(self.index.node_count()) / self.members.node_count().max(1);
        usual.saturating_mul(MAX_DETOUR)
    }

    fn answer(self, beam: &mut Beam, query: &mut [f64], hidden: Option<u32>) -> Result<Answer> {
        if !self.can_answer(query) {
            return Ok(None);
        }
        let members = &self.members.bits[..];
        let bounds = Bounds {
            width: self.beam,
            linked: self.index.node_count(),
            max_visits: self.members.node_count(),
            max_expanded: self.max_expanded(),
            hidden,
            admits: |node| members[node as usize / 32] >> (node % 32) & 1 != 0,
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

        let mut nearest = Vec::from_iter(beam.nearest.drain());
        nearest.sort_unstable();
        self.rank(&nearest[..self.proposal_count()], query)
    }

    /// Scores the rows of the nodes that were proposed.
    fn rank(self, nearest: &[Near], query: &mut [f64]) -> Result<Answer> {
        let codes = &self.index.codes;
        for near in &nearest[..self.k] {
            self.members.prefetch(near.node());
        }
        let first = nearest[0];
        let kth = nearest[self.k - 1];
        let last = nearest[nearest.len() - 1];
        let error = codes.error(first.node(), last.distance());
        if last.distance() - first.distance() <= MIN_SPREAD_IN_ERRORS * error {
            return Ok(None);
        }
        let reach =
            kth.distance() + MAX_ERRORS * error.max(codes.error(kth.node(), last.distance()));
        let mut rows = Vec::with_capacity(nearest.len());
        for near in nearest.iter().take_while(|near| near.distance() <= reach) {
            rows.extend(self.members.rows_of(near.node()).take(self.k));
        }
        rows.sort_unstable();
        for &row in &rows {
            self.rows.prefetch(row);
        }

        let metric = codes.metric();
        if metric == Metric::Cosine {
            vectorized(
                #[inline(always)]
                || normalize_for(self.rows.data.element(), query),
            );
        }
        let search = Search {
            width: self.rows.width,
            metric,
            k: self.k,
        };
        let mut ranking = rank_rows(self.rows.data, query, &rows, search)?;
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
            let Some(found) = self.answer(beam, &mut query, Some(case.node))? else {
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
