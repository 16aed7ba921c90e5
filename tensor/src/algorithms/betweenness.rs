//! Betweenness centrality, by Brandes's algorithm.
//!
//! The search from each source lists the edges that lie on shortest paths. Counting the paths and
//! passing their shares back then reads only those.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::paths::Dijkstra;
use super::{Graph, SparseGraph, on_device};
use crate::backend::{GraphProgram, Monitor, NO_INDEX};
use crate::error::Result;
use crate::ops::Draws;
use crate::runtime::Runtime;
use crate::tuning::{WORK_PER_RELAXED, WORK_PER_VISITED};

/// For each node, the sum over pairs of other nodes of the share of their shortest paths that pass
/// it. Weights are lengths above 0, and paths tie if theirs differ by no more than the share `tolerance`.
/// Only the paths from `source_count` random nodes are followed, and the sums are scaled up to all.
///
/// `None` if a pair has more paths than a double can count, or if an edge adds nothing to one. The progress is the sources that are done.
pub fn betweenness(
    runtime: &Runtime<'_>,
    graph: SparseGraph<'_>,
    tolerance: f64,
    source_count: usize,
    seed: u64,
) -> Result<Option<Vec<f64>>> {
    let node_count = graph.csr.height();
    let mut sources = Draws::new(seed).permutation(node_count);
    sources.truncate(source_count);
    sources.sort_unstable();

    let monitor = runtime.monitor();
    let per_search = graph.weights.map_or(WORK_PER_VISITED, |_| WORK_PER_RELAXED);
    let work = per_search * sources.len().max(rayon::current_num_threads());
    let found = on_device(runtime, GraphProgram::Betweenness, graph, work, |device| {
        device.betweenness(graph, tolerance, &sources, monitor)
    })?;
    let mut sums = found.map_or_else(
        || dependencies(Graph::new(graph), tolerance, &sources, monitor),
        Ok,
    )?;
    let scale = node_count as f64 / sources.len() as f64;
    for sum in sums.iter_mut().flatten() {
        *sum *= scale;
    }
    Ok(sums)
}

fn dependencies(
    graph: Graph<'_>,
    tolerance: f64,
    sources: &[u32],
    monitor: Monitor<'_>,
) -> Result<Option<Vec<f64>>> {
    // Each core has fixed sources, so that the sums have a fixed order.
    let cores = rayon::current_num_threads().min(sources.len());
    let done = AtomicUsize::new(0);
    let of_core = |core: usize| -> Result<Option<Vec<f64>>> {
        let mut search = Search::new(graph);
        let mut sums = vec![0.0; graph.node_count()];
        for &source in sources[core..].iter().step_by(cores) {
            monitor.report(done.fetch_add(1, Relaxed))?;
            if !(search.list_edges(source, tolerance, monitor)? && search.add_shares(&mut sums)) {
                return Ok(None);
            }
        }
        Ok(Some(sums))
    };
    let parts: Option<Vec<_>> = (0..cores)
        .into_par_iter()
        .map(of_core)
        .collect::<Result<_>>()?;

    Ok(parts.map(|parts| {
        let total = |node: usize| parts.iter().map(|sums| sums[node]).sum::<f64>();
        (0..graph.node_count()).map(total).collect()
    }))
}

#[derive(Clone, Copy, Default)]
struct Flow {
    /// The shortest paths from the source to this node.
    paths: f64,
    /// The source's dependency on it.
    share: f64,
}

struct Search<'a> {
    graph: Graph<'a>,
    /// The nodes that were reached, the nearest first.
    order: Vec<u32>,
    /// The edges from the source, in a search without lengths. A node that was not reached has [`NO_INDEX`].
    levels: Vec<u32>,
    /// The edges on shortest paths, in the `order` of their sources.
    edges: Vec<[u32; 2]>,
    flows: Vec<Flow>,
    tree: Option<Dijkstra>,
}

impl<'a> Search<'a> {
    fn new(graph: Graph<'a>) -> Self {
        Self {
            graph,
            order: Vec::new(),
            levels: vec![NO_INDEX; graph.node_count()],
            edges: Vec::new(),
            flows: vec![Flow::default(); graph.node_count()],
            tree: graph.weights.map(|_| Dijkstra::new(graph.node_count())),
        }
    }

    /// Says whether the distances show the order of each path's nodes.
    fn list_edges(&mut self, source: u32, tolerance: f64, monitor: Monitor<'_>) -> Result<bool> {
        let Some(tree) = &mut self.tree else {
            self.search_breadth_first(source);
            return Ok(true);
        };
        tree.grow(
            self.graph,
            &[source],
            Monitor {
                progress: None,
                ..monitor
            },
        )?;
        self.order.extend(&tree.order);
        for &node in &self.order {
            let start = tree.distances[node as usize];
            for (target, length) in self.graph.edges(node) {
                let least = tree.distances[target as usize];
                if start + length == start && least == start && target != node {
                    return Ok(false);
                }
                // An edge within the tolerance must still gain ground, or a short one would tie both ways.
                if start + length - least <= (least * tolerance).min(length / 2.0) && start < least
                {
                    self.edges.push([node, target]);
                }
            }
        }
        Ok(true)
    }

    fn search_breadth_first(&mut self, source: u32) {
        let levels = &mut self.levels[..];
        levels[source as usize] = 0;
        self.order.push(source);
        let mut visited = 0;
        while let Some(&node) = self.order.get(visited) {
            let next_level = levels[node as usize] + 1;
            for &target in self.graph.neighbours(node) {
                let level = levels[target as usize];
                if level >= next_level {
                    self.edges.push([node, target]);
                    if level == NO_INDEX {
                        levels[target as usize] = next_level;
                        self.order.push(target);
                    }
                }
            }
            visited += 1;
        }
    }

    /// Adds the source's dependencies to `sums`, and clears the search. Says whether all counts were finite.
    fn add_shares(&mut self, sums: &mut [f64]) -> bool {
        let flows = &mut self.flows[..];
        let source = self.order[0] as usize;
        flows[source].paths = 1.0;
        for &[from, to] in &self.edges {
            flows[to as usize].paths += flows[from as usize].paths;
        }
        for [from, to] in self.edges.drain(..).rev() {
            let after = flows[to as usize];
            let flow = &mut flows[from as usize];
            flow.share += flow.paths / after.paths * (1.0 + after.share);
        }

        flows[source].share = 0.0;
        let mut is_finite = true;
        for node in self.order.drain(..) {
            let flow = std::mem::take(&mut flows[node as usize]);
            is_finite &= flow.paths.is_finite();
            sums[node as usize] += flow.share;
            self.levels[node as usize] = NO_INDEX;
        }
        is_finite
    }
}
