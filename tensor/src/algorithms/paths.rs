//! Shortest paths by Dijkstra's algorithm, on a binary heap with lazy deletion.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Graph, PathTree, SparseGraph, on_device, serial};
use crate::backend::{GraphProgram, Monitor, NO_INDEX};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::tuning::{NODES_PER_CHECK, WORK_PER_RELAXED};

/// A [`PathTree`] whose memory the next search uses again.
pub(super) struct Dijkstra {
    pub distances: Vec<f64>,
    predecessors: Vec<u32>,
    /// The nodes that were reached, the nearest first.
    pub order: Vec<u32>,
}

/// A distance above a node. Floats from 0 up have the order of their bits, and one integer is compared without a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Reached(u128);

impl Reached {
    fn new(distance: f64, node: u32) -> Self {
        Self(u128::from(distance.to_bits()) << 32 | u128::from(node))
    }

    fn distance(self) -> f64 {
        f64::from_bits((self.0 >> 32) as u64)
    }

    fn node(self) -> u32 {
        self.0 as u32
    }
}

/// The weights are lengths, of which none is negative. The progress is the nodes that were reached.
pub fn shortest_paths(
    runtime: &Runtime<'_>,
    graph: SparseGraph<'_>,
    sources: &[u32],
    wants_paths: bool,
) -> Result<PathTree> {
    let monitor = runtime.monitor();
    let work = serial(WORK_PER_RELAXED);
    let found = on_device(runtime, GraphProgram::Distances, graph, work, |device| {
        device.shortest_paths(graph, sources, wants_paths, monitor)
    })?;
    if let Some(tree) = found {
        return Ok(tree);
    }
    let mut search = Dijkstra::new(graph.csr.height());
    search.grow(Graph::new(graph), sources, monitor)?;
    Ok(PathTree {
        distances: search.distances,
        predecessors: search.predecessors,
    })
}

impl Dijkstra {
    pub fn new(node_count: usize) -> Self {
        Self {
            distances: vec![f64::INFINITY; node_count],
            predecessors: vec![NO_INDEX; node_count],
            order: Vec::new(),
        }
    }

    /// Replaces the tree with that of other sources.
    pub fn grow(&mut self, graph: Graph<'_>, sources: &[u32], monitor: Monitor<'_>) -> Result<()> {
        for node in self.order.drain(..) {
            self.distances[node as usize] = f64::INFINITY;
            self.predecessors[node as usize] = NO_INDEX;
        }
        let mut heap = BinaryHeap::new();
        for &node in sources {
            if std::mem::replace(&mut self.distances[node as usize], 0.0) != 0.0 {
                heap.push(Reverse(Reached::new(0.0, node)));
            }
        }

        while let Some(Reverse(reached)) = heap.pop() {
            let distance = reached.distance();
            let node = reached.node();
            if distance > self.distances[node as usize] {
                continue;
            }
            if self.order.len().is_multiple_of(NODES_PER_CHECK) {
                monitor.report(self.order.len())?;
            }
            self.order.push(node);
            for (target, length) in graph.edges(node) {
                let through = distance + length;
                if through < self.distances[target as usize] {
                    self.distances[target as usize] = through;
                    self.predecessors[target as usize] = node;
                    heap.push(Reverse(Reached::new(through, target)));
                }
            }
        }
        Ok(())
    }
}

impl PathTree {
    /// The nodes from a source to `target`, or none if no path leads there.
    pub fn path_to(&self, target: u32) -> Vec<u32> {
        let mut path = Vec::new();
        if self.distances[target as usize].is_finite() {
            let mut node = target;
            while node != NO_INDEX {
                path.push(node);
                node = self.predecessors[node as usize];
            }
        }
        path.reverse();
        path
    }
}
