//! Shortest paths by weight, and the betweenness that they give.

use relation::MemoryBudget;
use tensor::Element;
use tensor::algorithms::{self, PathTree};

use super::{Entries, Network, check_positive};
use crate::Context;
use crate::error::{MatrixError, Result};
use crate::matrix::{Axis, Matrix, Progress};
use crate::store::Atom;

/// To betweenness, paths whose lengths differ by this share or less are equally short.
const F64_LENGTH_TOLERANCE: f64 = 1e-10;
/// Rounding to `f32` changes each of two lengths by up to half of this.
const F32_LENGTH_TOLERANCE: f64 = f32::EPSILON as f64;

/// Some nodes, drawn at random without repeats.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// How many. If the graph has fewer, all are taken.
    pub size: usize,
    /// Equal seeds give equal nodes.
    pub seed: u64,
}

/// To these, an entry is the length of its edge. A negative one is an error, and an infinite one is no
/// edge. A matrix that was made from parallel edges is refused, since it has added their lengths up.
impl Matrix {
    /// The length of the shortest path from any of the `sources` to each node, and infinity where none
    /// leads. A source without edges is a node too.
    pub fn weighted_distances(&self, context: &Context, sources: &Axis) -> Result<Self> {
        let network = Network::new(
            context,
            self,
            "weighted distances",
            Entries::Lengths,
            sources,
        )?;
        Ok(network.vector(network.path_tree(context, sources, false)?.distances))
    }

    /// For each of the `targets`, the nodes of a shortest path from the nearest source, with both
    /// ends. There are none if no path leads there.
    pub fn shortest_paths(
        &self,
        context: &Context,
        sources: &Axis,
        targets: &Axis,
    ) -> Result<Vec<Vec<Atom>>> {
        let network = Network::new(context, self, "shortest paths", Entries::Lengths, sources)?;
        let tree = network.path_tree(context, sources, true)?;
        let budget = MemoryBudget::default();
        let mut paths = Vec::with_capacity(targets.len());
        for target in targets.iter() {
            context.check_interrupt()?;
            let path = network
                .nodes
                .position(target)
                .map_or(Vec::new(), |node| tree.path_to(node as u32));
            budget.charge(path.len() * size_of::<crate::Value>())?;
            paths.push(
                path.iter()
                    .map(|&node| network.nodes[node as usize].clone())
                    .collect(),
            );
        }
        Ok(paths)
    }

    /// For each node, the sum over ordered pairs of other nodes of the share of their shortest paths that
    /// pass it. An undirected graph has each pair twice, so halve its sums for the usual ones. No length may be 0.
    ///
    /// With a sample, only the paths from its nodes are followed, which gives an unbiased estimate.
    pub fn betweenness(&self, context: &Context, sample: Option<Sample>) -> Result<Self> {
        const OPERATION: &str = "betweenness";
        let Sample { size, seed } = sample.unwrap_or(Sample {
            size: usize::MAX,
            seed: 0,
        });
        check_positive(OPERATION, "a sample of 1 or more", size as f64)?;
        let network = Network::new(context, self, OPERATION, Entries::PositiveLengths, &[])?;
        let tolerance = match self.data.element() {
            Element::F32 => F32_LENGTH_TOLERANCE,
            _ => F64_LENGTH_TOLERANCE,
        };
        let size = size.min(network.nodes.len());
        let sums = Progress::watch(context, OPERATION, size, |runtime| {
            algorithms::betweenness(runtime, network.graph(), tolerance, size, seed)
        })?;
        Ok(network.vector(sums.ok_or(MatrixError::UncountablePaths)?))
    }
}

impl Network {
    fn path_tree(&self, context: &Context, sources: &Axis, wants_paths: bool) -> Result<PathTree> {
        let sources = self.positions(sources)?;
        Ok(Progress::watch(
            context,
            "shortest paths",
            self.nodes.len(),
            |runtime| algorithms::shortest_paths(runtime, self.graph(), &sources, wants_paths),
        )?)
    }
}
