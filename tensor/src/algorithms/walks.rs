//! Random walks, and the second-order ones of node2vec (Grover and Leskovec).
//!
//! A biased step is drawn by rejection, so it needs no table for each pair of edges.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Graph;
use crate::backend::{Monitor, NO_INDEX};
use crate::error::Result;
use crate::ops::Draws;
use crate::tuning::{INTERLEAVED_WALKS, MAX_REJECTIONS};

/// How walks go.
#[derive(Clone, Copy, Debug)]
pub struct WalkRule {
    /// The edges of each walk.
    pub steps: usize,
    /// An edge back to the previous node has its weight divided by this.
    pub p: f64,
    /// So has one to a node that the previous node has no edge to.
    pub q: f64,
    /// Equal seeds give equal walks.
    pub seed: u64,
}

/// For each start, a row of `steps + 1` nodes. A walk that has no way on is padded with
/// [`NO_INDEX`]. Weights are from 0 to 1. The progress is the walks that are done.
pub fn random_walks(
    graph: Graph<'_>,
    starts: &[u32],
    rule: WalkRule,
    monitor: Monitor<'_>,
) -> Result<Vec<u32>> {
    let walker = Walker::new(graph, rule);
    let width = rule.steps + 1;
    let mut walks = vec![NO_INDEX; starts.len() * width];
    let done = AtomicUsize::new(0);
    let batches = walks.par_chunks_mut(INTERLEAVED_WALKS * width).enumerate();
    batches.try_for_each(|(batch, walks)| -> Result<()> {
        monitor.report(done.fetch_add(walks.len() / width, Relaxed))?;
        let mut draws = Vec::with_capacity(INTERLEAVED_WALKS);
        for (walk, index) in walks.chunks_mut(width).zip(batch * INTERLEAVED_WALKS..) {
            walk[0] = starts[index];
            draws.push(Draws::stream(rule.seed, index));
        }
        // The walks take turns, so that their cache misses overlap.
        for step in 0..rule.steps {
            monitor.check()?;
            for (walk, draws) in walks.chunks_mut(width).zip(&mut draws) {
                let previous = step.checked_sub(1).map(|before| walk[before]);
                walk[step + 1] = walker.step(previous, walk[step], draws).unwrap_or(NO_INDEX);
            }
        }
        Ok(())
    })?;
    Ok(walks)
}

struct Walker<'a> {
    graph: Graph<'a>,
    /// The running sums of each node's weights.
    cumulative: Option<Vec<f64>>,
    /// The chances of accepting a step back, to a neighbour of the previous node, and away from that.
    acceptance: [f64; 3],
}

impl<'a> Walker<'a> {
    fn new(graph: Graph<'a>, rule: WalkRule) -> Self {
        let cumulative = graph.weights.map(|weights| {
            let mut sums = weights.to_vec();
            for node in graph.nodes() {
                for entry in graph.entries(node).skip(1) {
                    sums[entry] += sums[entry - 1];
                }
            }
            sums
        });
        let least = rule.p.min(rule.q).min(1.0);
        let acceptance = [least / rule.p, least, least / rule.q];
        Self {
            graph,
            cumulative,
            acceptance,
        }
    }

    #[inline]
    fn step(&self, previous: Option<u32>, node: u32, draws: &mut Draws) -> Option<u32> {
        if node == NO_INDEX {
            return None;
        }
        let Some(previous) = previous.filter(|_| self.acceptance != [1.0; 3]) else {
            return self.plain_step(node, draws);
        };
        let [_, near, far] = self.acceptance;
        for _ in 0..MAX_REJECTIONS {
            let target = self.plain_step(node, draws)?;
            let level = draws.uniform();
            // Most levels decide without a search for the edge.
            let is_accepted =
                if target == previous || (near.min(far)..near.max(far)).contains(&level) {
                    level < self.bias(previous, target)
                } else {
                    level < near.min(far)
                };
            if is_accepted {
                return Some(target);
            }
        }
        self.weigh_each_edge(previous, node, draws)
    }

    #[inline]
    fn plain_step(&self, node: u32, draws: &mut Draws) -> Option<u32> {
        let neighbours = self.graph.neighbours(node);
        let position = match &self.cumulative {
            None => draws.below(neighbours.len()),
            Some(cumulative) => {
                let sums = &cumulative[self.graph.entries(node)];
                let level = draws.uniform() * sums.last()?;
                sums.partition_point(|&sum| sum <= level)
            }
        };
        neighbours.get(position).copied()
    }

    fn bias(&self, previous: u32, target: u32) -> f64 {
        let [back, near, far] = self.acceptance;
        if target == previous {
            back
        } else if self.graph.has_edge(previous, target) {
            near
        } else {
            far
        }
    }

    /// The same distribution, for a step at which nearly all draws would be rejected.
    fn weigh_each_edge(&self, previous: u32, node: u32, draws: &mut Draws) -> Option<u32> {
        let mut total = 0.0;
        let mut chosen = None;
        for (target, weight) in self.graph.edges(node) {
            let weight = weight * self.bias(previous, target);
            total += weight;
            if draws.uniform() * total < weight {
                chosen = Some(target);
            }
        }
        chosen
    }
}
