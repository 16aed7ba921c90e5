//! Communities of high modularity, by the Leiden algorithm of Traag, Waltman and van Eck.
//!
//! Each level moves single nodes between communities, refines each community into well-connected
//! parts, and makes those parts the nodes of the next level. The refinement is greedy, where the
//! paper's is slightly random.
//!
//! On a large level the nodes decide in random *batches*, all from the state before their batch. Weights
//! are rounded to whole numbers, whose sums are exact. So any number of cores, and a device, find the same.

mod aggregate;
mod batches;
mod moves;
mod refine;

use std::sync::Arc;

use rayon::prelude::*;

use self::aggregate::Aggregate;
use super::{Graph, SparseGraph, on_device, renumber};
use crate::backend::{GraphProgram, LeidenLevel, LeidenPhase};
use crate::buffer::Vector;
use crate::error::Result;
use crate::ops::Draws;
use crate::runtime::Runtime;
use crate::tuning::{
    CHUNK_LEN, MIN_BATCHED_ENTRIES, MIN_GPU_ENTRIES, NODES_PER_CHECK, WORK_PER_CLUSTERED,
};

/// The rounded weights add up to about 2 to the power of this.
const TOTAL_WEIGHT_BITS: i32 = 50;

/// The community of each node of a symmetric graph, numbered in the order of their first nodes. Each
/// is connected. Weights are from 0 to 1. A round starts from the result of the one before, and the
/// progress is the rounds that are done.
pub fn leiden(
    runtime: &Runtime<'_>,
    graph: SparseGraph<'_>,
    resolution: f64,
    rounds: usize,
    seed: u64,
) -> Result<Vec<u32>> {
    let weights = graph.weights.map(|weights| whole_weights(weights));
    let graph = SparseGraph {
        weights: weights.as_ref(),
        ..graph
    };
    let monitor = runtime.monitor();
    let strengths = strengths(Graph::new(graph));
    let total: f64 = strengths.iter().sum();
    if total == 0.0 {
        return Ok(Graph::new(graph).nodes().collect());
    }
    let first = Level {
        graph: Graph::new(graph),
        phase: LeidenPhase {
            strengths: &strengths,
            price: resolution / total,
            seed,
            monitor,
        },
    };
    if graph.csr.entry_count() >= MIN_BATCHED_ENTRIES {
        let found = on_device(
            runtime,
            GraphProgram::Leiden,
            graph,
            WORK_PER_CLUSTERED,
            |device| first.run(Some(device.leiden_level(graph, monitor)?), rounds),
        )?;
        if let Some(communities) = found {
            return Ok(communities);
        }
    }
    // Inside the pool, a batch need not wake it.
    rayon::scope(|_| first.run(None, rounds))
}

/// The modularity of a symmetric graph's communities, whose numbers are less than that of the nodes.
/// It is 0 if the edges weigh nothing.
pub fn modularity(graph: SparseGraph<'_>, communities: &[u32], resolution: f64) -> f64 {
    let graph = Graph::new(graph);
    let mut volumes = vec![0.0; graph.node_count()];
    let mut inner = 0.0;
    for (node, &community) in graph.nodes().zip(communities) {
        for (target, weight) in graph.edges(node) {
            let weight = if node == target { 2.0 * weight } else { weight };
            volumes[community as usize] += weight;
            if communities[target as usize] == community {
                inner += weight;
            }
        }
    }
    let total: f64 = volumes.iter().sum();
    if total == 0.0 {
        return 0.0;
    }
    let expected: f64 = volumes.iter().map(|volume| (volume / total).powi(2)).sum();
    inner / total - resolution * expected
}

/// Rounding up keeps the lightest edge an edge.
fn whole_weights(weights: &[f64]) -> Vector<f64> {
    let chunks = weights.par_chunks(CHUNK_LEN);
    let sums: Vec<f64> = chunks.map(|chunk| chunk.iter().sum()).collect();
    let total = sums.iter().sum::<f64>().max(1.0) as u64;
    let factor = 2_f64.powi(TOTAL_WEIGHT_BITS - total.ilog2() as i32);
    let all = weights.par_iter().with_min_len(CHUNK_LEN);
    all.map(|weight| (weight * factor).ceil())
        .collect::<Vec<_>>()
        .into()
}

/// A self-loop has both its ends at its node.
fn strengths(graph: Graph<'_>) -> Vec<f64> {
    let strength = |node| {
        let entries = graph.entries(node);
        let own = graph.neighbours(node).binary_search(&node);
        let once = match graph.weights {
            Some(weights) => weights[entries.clone()].iter().sum(),
            None => entries.len() as f64,
        };
        once + own.map_or(0.0, |position| graph.weight(entries.start + position))
    };
    let nodes = graph.nodes().into_par_iter();
    nodes.with_min_len(NODES_PER_CHECK).map(strength).collect()
}

/// The total strength of each label below `count`.
fn volumes(labels: &[u32], count: usize, strengths: &[f64]) -> Vec<f64> {
    let mut volumes = vec![0.0; count];
    for (&label, strength) in labels.iter().zip(strengths) {
        volumes[label as usize] += strength;
    }
    volumes
}

/// One level on the host. Its self-loops play no part in its moves.
#[derive(Clone, Copy)]
struct Level<'a> {
    graph: Graph<'a>,
    phase: LeidenPhase<'a>,
}

/// What a round has found.
struct Outcome {
    communities: Vec<u32>,
    /// It rises with the modularity.
    quality: f64,
}

impl Level<'_> {
    /// Rounds from this first level, of which a device may have a copy.
    fn run(self, copy: Option<Arc<dyn LeidenLevel>>, rounds: usize) -> Result<Vec<u32>> {
        let mut best = Outcome {
            communities: self.graph.nodes().collect(),
            quality: f64::NEG_INFINITY,
        };
        let mut draws = Draws::new(self.phase.seed);
        let mut aggregate = Aggregate::default();
        for round in 0..rounds {
            self.phase.monitor.report(round)?;
            let next = self.improve(
                copy.clone(),
                best.communities.clone(),
                &mut draws,
                &mut aggregate,
            )?;
            // The moves of one batch may spoil each other, so a round is not sure to gain.
            if next.quality <= best.quality {
                break;
            }
            best = next;
        }
        Ok(best.communities)
    }

    /// One round, through all levels. While a device has the level, `level.graph` is out of date.
    fn improve(
        self,
        mut on_device: Option<Arc<dyn LeidenLevel>>,
        mut communities: Vec<u32>,
        draws: &mut Draws,
        aggregate: &mut Aggregate,
    ) -> Result<Outcome> {
        // For each node of the first level, the node of the present one that holds it.
        let mut holders = Vec::from_iter(self.graph.nodes());
        let mut strengths = self.phase.strengths.to_vec();
        let mut is_first = true;
        loop {
            let downloaded;
            let mut level = Level {
                graph: if is_first {
                    self.graph
                } else {
                    aggregate.graph()
                },
                phase: LeidenPhase {
                    strengths: &strengths,
                    ..self.phase
                },
            };
            let node_count = communities.len();
            // The label `node_count + node` is for a community that the node founds.
            let of_labels = volumes(&communities, 2 * node_count, level.phase.strengths);
            level.phase.seed = draws.bits();
            communities = match &on_device {
                Some(device) => device.move_nodes(level.phase, &communities, &of_labels)?,
                None => level.move_nodes(communities, of_labels)?,
            };

            let count = renumber(&mut communities);
            let of_labels = volumes(&communities, count, level.phase.strengths);
            level.phase.seed = draws.bits();
            let mut parts = match &on_device {
                Some(device) => device.refine(level.phase, &communities, &of_labels)?,
                None => level.refine(&communities, &of_labels)?,
            };
            let mut part_count = renumber(&mut parts);
            if part_count == node_count {
                if let Some(device) = on_device.take() {
                    downloaded = Aggregate::download(&*device)?;
                    level.graph = downloaded.graph();
                }
                parts = level.connected_parts(&communities);
                part_count = renumber(&mut parts);
            }
            if part_count == node_count {
                renumber(&mut holders);
                return Ok(Outcome {
                    communities: holders,
                    quality: level.quality_of_singles(),
                });
            }

            for holder in &mut holders {
                *holder = parts[*holder as usize];
            }
            let mut of_parts = vec![0; part_count];
            for (&part, &community) in parts.iter().zip(&communities) {
                of_parts[part as usize] = community;
            }
            communities = of_parts;
            if let Some(device) = &on_device {
                on_device = Some(device.aggregate(&parts, part_count)?);
            } else {
                let pieces = level.aggregate(&parts, part_count)?;
                aggregate.refill(pieces);
            }
            if let Some(small) = on_device.take_if(|device| device.entry_count() < MIN_GPU_ENTRIES)
            {
                *aggregate = Aggregate::download(&*small)?;
            }
            strengths = volumes(&parts, part_count, &strengths);
            is_first = false;
        }
    }

    /// The quality of each node in a community of its own.
    fn quality_of_singles(self) -> f64 {
        let mut quality = 0.0;
        for (node, strength) in self.graph.nodes().zip(self.phase.strengths) {
            let own = self.graph.edges(node).find(|&(target, _)| target == node);
            quality +=
                own.map_or(0.0, |(_, weight)| weight) - self.phase.price * strength * strength;
        }
        quality
    }
}
