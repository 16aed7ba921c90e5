//! Random walks, and the second-order ones of node2vec (Grover and Leskovec).
//!
//! A biased step is drawn by rejection, so it needs no table for each pair of edges.

use rayon::prelude::*;

use super::{Graph, SparseGraph, WalkRule, vectors_of};
use crate::backend::{GraphProgram, Monitor, NO_INDEX};
use crate::buffer::{Vector, VectorMut};
use crate::error::Result;
use crate::ops::Draws;
use crate::runtime::Runtime;
use crate::tuning::{
    INTERLEAVED_WALKS, MAX_REJECTIONS, MIN_GPU_WALKS, NODES_PER_CHECK, WORK_PER_STEP,
};

/// The starts, and then where all walks are after each step. One that has no way on is at [`NO_INDEX`].
/// Weights are from 0 to 1. The progress is the steps that are done.
pub fn random_walks(
    runtime: &Runtime<'_>,
    graph: SparseGraph<'_>,
    starts: &[u32],
    rule: WalkRule,
) -> Result<Vector<u32>> {
    if starts.is_empty() {
        return Ok(Vector::default());
    }
    let monitor = runtime.monitor();
    let work = match starts.len() {
        ..MIN_GPU_WALKS => 0,
        count => count * rule.steps * WORK_PER_STEP,
    };
    let mut found = None;
    if graph.csr.entry_count() > 0 {
        found = runtime.on_device(GraphProgram::Walks, work, &vectors_of(graph), |device| {
            device.random_walks(graph, starts, rule, monitor)
        })?;
    }
    found.map_or_else(|| walk(Graph::new(graph), starts, rule, monitor), Ok)
}

/// All walks take a step before any takes the next, so that their cache misses overlap.
fn walk(
    graph: Graph<'_>,
    starts: &[u32],
    rule: WalkRule,
    monitor: Monitor<'_>,
) -> Result<Vector<u32>> {
    let walker = Walker::new(graph, rule);
    let count = starts.len();
    let mut draws = Vec::from_iter((0..count).map(|walk| Draws::stream(rule.seed, walk)));
    let mut walks = VectorMut::zeroed(count * (rule.steps + 1))?;
    let nodes = walks.as_mut_slice();
    nodes[..count].copy_from_slice(starts);
    for step in 0..rule.steps {
        monitor.report(step)?;
        let (done, later) = nodes.split_at_mut((step + 1) * count);
        let present = &done[step * count..];
        let is_biased = step > 0 && walker.acceptance != [1.0; 3];
        let blocks = later[..count]
            .par_chunks_mut(INTERLEAVED_WALKS)
            .zip(draws.par_chunks_mut(INTERLEAVED_WALKS));
        let blocks = blocks
            .enumerate()
            .with_min_len(NODES_PER_CHECK / INTERLEAVED_WALKS);
        blocks.try_for_each(|(block, (next, draws))| {
            let first = block * INTERLEAVED_WALKS;
            if is_biased {
                for ((next, draws), walk) in next.iter_mut().zip(draws).zip(first..) {
                    let previous = done[(step - 1) * count + walk];
                    *next = walker
                        .biased_step(previous, present[walk], draws)
                        .unwrap_or(NO_INDEX);
                }
            } else {
                walker.plain_steps(&present[first..], next, draws);
            }
            monitor.check()
        })?;
    }
    Ok(walks.freeze())
}

struct Walker<'a> {
    graph: Graph<'a>,
    /// The running sums of each node's weights.
    cumulative: Option<Vec<f64>>,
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
        Self {
            graph,
            cumulative,
            acceptance: rule.acceptance(),
        }
    }

    /// The targets are read in a loop of their own, in which no load waits for another.
    fn plain_steps(&self, present: &[u32], next: &mut [u32], draws: &mut [Draws]) {
        for ((next, &node), draws) in next.iter_mut().zip(present).zip(draws) {
            *next = self
                .draw_entry(node, draws)
                .map_or(NO_INDEX, |entry| entry as u32);
        }
        for next in next {
            *next = self
                .graph
                .targets
                .get(*next as usize)
                .copied()
                .unwrap_or(NO_INDEX);
        }
    }

    #[inline]
    fn biased_step(&self, previous: u32, node: u32, draws: &mut Draws) -> Option<u32> {
        let [_, near, far] = self.acceptance;
        for _ in 0..MAX_REJECTIONS {
            let target = self.graph.targets[self.draw_entry(node, draws)?];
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
    fn draw_entry(&self, node: u32, draws: &mut Draws) -> Option<usize> {
        if node == NO_INDEX {
            return None;
        }
        let entries = self.graph.entries(node);
        let position = match &self.cumulative {
            None => draws.below(entries.len()),
            Some(cumulative) => {
                let sums = &cumulative[entries.clone()];
                let level = draws.uniform() * sums.last()?;
                sums.partition_point(|&sum| sum <= level)
            }
        };
        (position < entries.len()).then_some(entries.start + position)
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
