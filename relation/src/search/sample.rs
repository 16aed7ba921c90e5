//! Estimates the rows of a partial join by sequential importance sampling, as in wander join.
//!
//! Each sampled row stands for some number of real rows. A step draws its candidates in proportion
//! to that number and to the length of their list, by systematic sampling, so no seed is needed.

use crate::batch::Batch;
use crate::cpu::Lists;
use crate::plan::Step;
use crate::tuning::SAMPLE_LEN;

#[derive(Clone)]
pub(super) struct Sample {
    /// It has a column for each bound variable. Its own weights are 1.
    batch: Batch,
    /// How many real rows each stands for.
    shares: Vec<f64>,
    /// Their sum. If no sampled row has survived, it is a guess.
    rows: f64,
}

/// A candidate that was drawn.
struct Draw {
    row: usize,
    id: u32,
    share: f64,
}

impl Sample {
    pub fn unit() -> Self {
        Self {
            batch: Batch::unit(1),
            shares: vec![1.0],
            rows: 1.0,
        }
    }

    pub fn rows(&self) -> f64 {
        self.rows
    }

    /// How many candidates the step would try: the sum of each row's shortest list.
    pub fn candidates(&self, step: &Step) -> f64 {
        if self.batch.is_empty() {
            return self.rows * least_mean_len(step);
        }
        self.weighted_len(&Lists::new(step, &self.batch, &[]))
    }

    fn weighted_len(&self, lists: &Lists<'_>) -> f64 {
        let shares = self.shares.iter().enumerate();
        shares
            .map(|(row, share)| share * lists.shortest(row).ids.len() as f64)
            .sum()
    }

    /// The sample after a step that binds a variable, and the step's candidates.
    pub fn extend(&self, step: &Step) -> (Self, f64) {
        let lists = Lists::new(step, &self.batch, &[]);
        let candidates = self.candidates(step);
        let draws = if self.batch.columns.is_empty() {
            draw_keys(step, &lists)
        } else {
            self.draw_candidates(&lists, candidates)
        };

        let mut next = Self {
            batch: Batch {
                columns: vec![Vec::new(); self.batch.columns.len() + 1],
                weights: Vec::new(),
            },
            shares: Vec::new(),
            rows: 0.0,
        };
        for Draw { row, id, share } in draws {
            if !lists.admits(row, id) {
                continue;
            }
            let ids = self
                .batch
                .columns
                .iter()
                .map(|column| column[row])
                .chain([id]);
            for (column, id) in next.batch.columns.iter_mut().zip(ids) {
                column.push(id);
            }
            next.batch.weights.push(1);
            next.shares.push(share);
            next.rows += share;
        }

        if next.batch.is_empty() {
            let is_unsampled = self.batch.is_empty();
            let survival = if is_unsampled {
                0.5
            } else {
                0.5 / SAMPLE_LEN as f64
            };
            next.rows = (candidates * survival).max(self.rows.min(1.0) / 2.0);
        }
        (next, candidates)
    }

    fn draw_candidates(&self, lists: &Lists<'_>, total: f64) -> Vec<Draw> {
        let stride = total / SAMPLE_LEN as f64;
        let mut draws = Vec::new();
        let mut next_draw = stride / 2.0;
        let mut start = 0.0;
        for (row, &share) in self.shares.iter().enumerate() {
            let ids = lists.shortest(row).ids;
            if share >= stride {
                // Each of its candidates would be drawn once or more.
                draws.extend(ids.iter().map(|&id| Draw { row, id, share }));
                continue;
            }
            let end = start + share * ids.len() as f64;
            while next_draw < end {
                let index = ((next_draw - start) / share) as usize;
                draws.push(Draw {
                    row,
                    id: ids[index.min(ids.len() - 1)],
                    share: stride,
                });
                next_draw += stride;
            }
            start = end;
        }
        draws
    }
}

/// The first step's candidates are a trie's keys. Half are drawn evenly, and half by the length of
/// their lists, so that a hub is not missed. Their shares follow Veach's balance heuristic.
fn draw_keys(step: &Step, lists: &Lists<'_>) -> Vec<Draw> {
    let shortest = lists.shortest(0);
    let keys = shortest.ids;
    let trie = &step.sources[shortest.source].trie;
    let count = keys.len().min(SAMPLE_LEN);
    let spread = |draw: usize, draws: usize, len: usize| (2 * draw + 1) * len / (2 * draws);
    if trie.levels().len() == 1 || count == keys.len() {
        let share = keys.len() as f64 / count as f64;
        let draw = |draw| Draw {
            row: 0,
            id: keys[spread(draw, count, keys.len())],
            share,
        };
        return (0..count).map(draw).collect();
    }

    let half = count / 2;
    let offsets = trie.view().offsets(0);
    let entries = offsets[keys.len()] as usize;
    let mut draws = Vec::with_capacity(count);
    for draw in 0..half {
        let entry = spread(draw, half, entries);
        let by_entry = offsets.partition_point(|&offset| offset as usize <= entry) - 1;
        for rank in [spread(draw, half, keys.len()), by_entry] {
            let degree = f64::from(offsets[rank + 1] - offsets[rank]);
            let density = half as f64 * (1.0 / keys.len() as f64 + degree / entries as f64);
            draws.push(Draw {
                row: 0,
                id: keys[rank],
                share: 1.0 / density,
            });
        }
    }
    draws
}

/// The least mean length among the lists of a step's sources.
fn least_mean_len(step: &Step) -> f64 {
    let mut least = f64::INFINITY;
    for source in &step.sources {
        let levels = &source.trie.levels()[..=source.keys.len()];
        least = least.min(match levels {
            [.., parents, level] => f64::from(level.len) / f64::from(parents.len.max(1)),
            _ => f64::from(levels[0].len),
        });
    }
    least
}
