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
        let graph = network.graph();
        let mut components = Progress::watch(context, OPERATION, graph.node_count(), |monitor| {
            algorithms::strong_components(
                graph.node_count(),
                |node| graph.neighbours(node),
                monitor,
            )
        })?;
        algorithms::renumber(&mut components);
        Ok(Self::of_counts(components, &network.nodes))
    }
}

/// These ignore directions, weights and self-loops.
impl Matrix {
    /// For each node, the greatest k for which it is among some nodes that each have k neighbours there.
    pub fn core_numbers(&self, context: &Context) -> Result<Self> {
        const OPERATION: &str = "core numbers";
        let network = Network::simple(self, OPERATION)?;
        let cores = Progress::watch(context, OPERATION, network.nodes.len(), |monitor| {
            algorithms::core_numbers(network.graph(), monitor)
        })?;
        Ok(Self::of_counts(cores, &network.nodes))
    }

    /// The triangles that each node is in.
    pub fn triangles(&self, context: &Context) -> Result<Self> {
        let network = Network::simple(self, "triangles")?;
        Ok(network.vector(network.triangles(context)?))
    }

    /// For each node, the share of the pairs of its neighbours that have an edge, or 0 if there is no pair.
    pub fn clustering(&self, context: &Context) -> Result<Self> {
        let network = Network::simple(self, "clustering")?;
        let graph = network.graph();
        let mut shares = network.triangles(context)?;
        for (node, share) in (0..).zip(&mut shares) {
            if *share > 0.0 {
                let degree = f64::from(graph.simple_degree(node));
                *share /= degree * (degree - 1.0) / 2.0;
            }
        }
        Ok(network.vector(shares))
    }
}

impl Network {
    fn triangles(&self, context: &Context) -> Result<Vec<f64>> {
        let counts = Progress::watch(context, "triangles", self.nodes.len(), |monitor| {
            algorithms::triangles(self.graph(), monitor)
        })?;
        Ok(counts.into_iter().map(|count| count as f64).collect())
    }
}
