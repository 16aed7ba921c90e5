//! Graph algorithms on the structure of a square sparse matrix. They run on the CPU.
//!
//! A result depends only on its input and its seed. Only the last bits of a betweenness depend on the
//! number of cores.

mod accumulator;
mod betweenness;
mod cores;
mod leiden;
mod paths;
mod product;
mod strong;
mod triangles;
mod walks;

use std::ops::Range;

pub use self::betweenness::betweenness;
pub use self::cores::core_numbers;
pub use self::leiden::{leiden, modularity};
pub use self::paths::{PathTree, shortest_paths};
pub use self::product::{product, product_offsets};
pub use self::strong::strong_components;
pub use self::triangles::triangles;
pub use self::walks::{WalkRule, random_walks};
use crate::backend::NO_INDEX;
use crate::buffer::Csr;

/// A sparse matrix on the host, read as edges from its rows to its columns. The targets of each node
/// are ascending.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    offsets: &'a [u32],
    targets: &'a [u32],
    /// Without them, each edge weighs 1.
    weights: Option<&'a [f64]>,
}

impl<'a> Graph<'a> {
    /// `weights` has a number for each entry.
    pub fn new(csr: &'a Csr, weights: Option<&'a [f64]>) -> Self {
        Self {
            offsets: csr.offsets(),
            targets: csr.columns(),
            weights,
        }
    }

    /// The number of rows.
    #[inline]
    pub fn node_count(self) -> usize {
        self.offsets.len() - 1
    }

    /// The targets of a node's edges.
    #[inline]
    pub fn neighbours(self, node: u32) -> &'a [u32] {
        &self.targets[self.entries(node)]
    }

    /// The number of a node's edges, without a self-loop.
    pub fn simple_degree(self, node: u32) -> u32 {
        self.entries(node).len() as u32 - u32::from(self.has_edge(node, node))
    }

    fn nodes(self) -> Range<u32> {
        0..self.node_count() as u32
    }

    #[inline]
    fn entries(self, node: u32) -> Range<usize> {
        self.offsets[node as usize] as usize..self.offsets[node as usize + 1] as usize
    }

    #[inline]
    fn weight(self, entry: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[entry])
    }

    /// The target and the weight of each of a node's edges.
    #[inline]
    fn edges(self, node: u32) -> impl Iterator<Item = (u32, f64)> {
        let edges = self.neighbours(node).iter().zip(self.entries(node));
        edges.map(move |(&target, entry)| (target, self.weight(entry)))
    }

    #[inline]
    fn has_edge(self, from: u32, to: u32) -> bool {
        self.neighbours(from).binary_search(&to).is_ok()
    }
}

/// Numbers the different labels from 0, in the order in which they first appear, and returns how
/// many there are. Each label is less than the number of labels.
pub fn renumber(labels: &mut [u32]) -> usize {
    let mut numbers = vec![NO_INDEX; labels.len()];
    let mut count = 0;
    for label in labels {
        let number = &mut numbers[*label as usize];
        if *number == NO_INDEX {
            *number = count;
            count += 1;
        }
        *label = *number;
    }
    count as usize
}
