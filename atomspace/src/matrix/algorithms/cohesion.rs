//! How closely a graph's nodes hang together: strong components, cores, triangles and clustering.

use tensor::algorithms;

use super::{Entries, Network};
use crate::Context;
use crate::error::Result;
use crate::matrix::{Matrix, Progress};

impl Matrix {
    /// For each node, the number of its strongly connected component. Components are numbered from 0,
    /// in the order of their first nodes.
    pub fn strong_components(&self, context: &Context) -> Result<Self> {
        const OPERATION: &str = "strong components";
        let network = Network::new(context, self, OPERATION, Entries::Ignored, &[])?;
        let components = Progress::watch(context, OPERATION, network.nodes.len(), |runtime| {
            algorithms::strong_components(runtime, network.graph())
        })?;
        Ok(Self::of_counts(components, &network.nodes))
    }
}

/// These ignore directions, weights and self-loops.
impl Matrix {
    /// For each node, the greatest k for which it is among some nodes that each have k neighbours there.
    pub fn core_numbers(&self, context: &Context) -> Result<Self> {
        const OPERATION: &str = "core numbers";
        let network = Network::simple(self, OPERATION)?;
        let cores = Progress::watch(context, OPERATION, network.nodes.len(), |runtime| {
            algorithms::core_numbers(runtime, network.graph())
        })?;
        Ok(Self::of_counts(cores, &network.nodes))
    }

    /// The triangles that each node is in.
    pub fn triangles(&self, context: &Context) -> Result<Self> {
        let network = Network::simple(self, "triangles")?;
        let counts = Progress::watch(context, "triangles", network.nodes.len(), |runtime| {
            algorithms::triangles(runtime, network.graph())
        })?;
        Ok(network.vector(counts))
    }

    /// For each node, the share of the pairs of its neighbours that have an edge, or 0 if there is no pair.
    pub fn clustering(&self, context: &Context) -> Result<Self> {
        let network = Network::simple(self, "clustering")?;
        let shares = Progress::watch(context, "triangles", network.nodes.len(), |runtime| {
            algorithms::clustering(runtime, network.graph())
        })?;
        Ok(network.vector(shares))
    }
}
