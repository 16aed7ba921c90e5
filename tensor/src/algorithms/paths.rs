//! Shortest paths by Dijkstra's algorithm, on a binary heap with lazy deletion.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Graph;
use crate::backend::{Monitor, NO_INDEX};
use crate::error::Result;
use crate::tuning::NODES_PER_CHECK;

/// A shortest path to each node, from the nearest source.
pub struct PathTree {
    /// Infinity where no path leads.
    pub distances: Vec<f64>,
    /// The node before each on its path. A source has [`NO_INDEX`].
    pub predecessors: Vec<u32>,
    /// The nodes that were reached, the nearest first.
    pub(super) order: Vec<u32>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reached {
    /// Floats from 0 up have the order of their bits.
    distance_bits: u64,
    node: u32,
}

/// The weights are lengths, of which none is negative. The progress is the nodes that were reached.
pub fn shortest_paths(graph: Graph<'_>, sources: &[u32], monitor: Monitor<'_>) -> Result<PathTree> {
    let mut tree = PathTree::new(graph.node_count());
    tree.grow(graph, sources, monitor)?;
    Ok(tree)
}

impl PathTree {
    pub(super) fn new(node_count: usize) -> Self {
        Self {
            distances: vec![f64::INFINITY; node_count],
            predecessors: vec![NO_INDEX; node_count],
            order: Vec::new(),
        }
    }

    /// Replaces the tree with that of other sources.
    pub(super) fn grow(
        &mut self,
        graph: Graph<'_>,
        sources: &[u32],
        monitor: Monitor<'_>,
    ) -> Result<()> {
        for node in self.order.drain(..) {
            self.distances[node as usize] = f64::INFINITY;
            self.predecessors[node as usize] = NO_INDEX;
        }
        let mut heap = BinaryHeap::new();
        for &node in sources {
            if std::mem::replace(&mut self.distances[node as usize], 0.0) != 0.0 {
                heap.push(Reverse(Reached {
                    distance_bits: 0,
                    node,
                }));
            }
        }

        while let Some(Reverse(Reached {
            distance_bits,
            node,
        })) = heap.pop()
        {
            let distance = f64::from_bits(distance_bits);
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
                    heap.push(Reverse(Reached {
                        distance_bits: through.to_bits(),
                        node: target,
                    }));
                }
            }
        }
        Ok(())
    }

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
