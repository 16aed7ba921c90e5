//! Graph algorithms on the structure of a square sparse matrix. Each is placed as a whole, on the
//! CPU or on a [`GraphDevice`].
//!
//! A result depends only on its input and its seed. Only the last bits of a betweenness depend on the
//! device and on the number of cores.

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
pub use self::paths::shortest_paths;
pub use self::product::{product, product_entries, product_terms};
pub use self::strong::{strong_components, tarjan};
pub use self::triangles::{clustering, triangles};
pub use self::walks::random_walks;
use crate::backend::{Data, GraphDevice, GraphProgram, NO_INDEX};
pub use crate::backend::{PathTree, SparseGraph, WalkRule};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::tuning::MIN_GPU_ENTRIES;

/// Runs an algorithm on a device, unless the CPU is better. On all cores, it takes the CPU so much work
/// for each entry.
fn on_device<T>(
    runtime: &Runtime<'_>,
    program: GraphProgram,
    graph: SparseGraph<'_>,
    work_per_entry: usize,
    run: impl FnOnce(&dyn GraphDevice) -> Result<T>,
) -> Result<Option<T>> {
    let work = match graph.csr.entry_count() {
        0 => return Ok(None),
        1..MIN_GPU_ENTRIES => 0,
        entries => entries.saturating_mul(work_per_entry),
    };
    runtime.on_device(program, work, &vectors_of(graph), run)
}

fn vectors_of(graph: SparseGraph<'_>) -> Vec<Data> {
    let mut vectors = vec![Data::U32(graph.csr.columns().clone())];
    vectors.extend(graph.weights.cloned().map(Data::F64));
    vectors
}

/// Work on one core, as the work on all that takes as long.
fn serial(work: usize) -> usize {
    work * rayon::current_num_threads()
}

/// A [`SparseGraph`] as slices.
#[derive(Clone, Copy)]
struct Graph<'a> {
    offsets: &'a [u32],
    targets: &'a [u32],
    /// Without them, each edge weighs 1.
    weights: Option<&'a [f64]>,
}

impl<'a> Graph<'a> {
    fn new(graph: SparseGraph<'a>) -> Self {
        Self {
            offsets: graph.csr.offsets(),
            targets: graph.csr.columns(),
            weights: graph.weights.map(|weights| &weights[..]),
        }
    }

    /// The number of rows.
    #[inline]
    fn node_count(self) -> usize {
        self.offsets.len() - 1
    }

    /// The targets of a node's edges.
    #[inline]
    fn neighbours(self, node: u32) -> &'a [u32] {
        &self.targets[self.entries(node)]
    }

    /// The number of a node's edges, without a self-loop.
    fn simple_degree(self, node: u32) -> u32 {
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
/// many there are.
pub fn renumber(labels: &mut [u32]) -> usize {
    let end = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let mut numbers = vec![NO_INDEX; end];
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
