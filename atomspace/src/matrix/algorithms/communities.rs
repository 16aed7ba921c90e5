//! Communities by the Leiden algorithm, and the modularity of any.

use tensor::algorithms;

use super::{Entries, Network, check_positive, checked_weights};
use crate::Context;
use crate::error::{Error, Result};
use crate::matrix::{Combine, Matrix, Progress};

const RESOLUTION: &str = "a resolution above 0";

/// How to find communities. By default: a resolution of 1, two rounds, and the seed 1.
#[derive(Clone, Debug)]
pub struct Communities {
    resolution: f64,
    rounds: usize,
    seed: u64,
}

impl Default for Communities {
    fn default() -> Self {
        Self {
            resolution: 1.0,
            rounds: 2,
            seed: 1,
        }
    }
}

impl Communities {
    /// A greater one gives smaller communities.
    #[must_use]
    pub fn resolution(self, resolution: f64) -> Self {
        Self { resolution, ..self }
    }

    /// The most times that the whole algorithm runs, each from the result before. It stops when one gains nothing.
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Equal seeds give equal communities.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// These ignore directions. Where both have an entry, the greater is the edge's weight.
impl Matrix {
    /// For each node, the number of its community, by the Leiden algorithm for modularity. Each
    /// community is connected. They are numbered from 0, in the order of their first nodes.
    pub fn communities(&self, context: &Context, options: &Communities) -> Result<Self> {
        const OPERATION: &str = "communities";
        let Communities {
            resolution,
            rounds,
            seed,
        } = *options;
        check_positive(OPERATION, RESOLUTION, resolution)?;
        check_positive(OPERATION, "1 round or more", rounds as f64)?;
        let network = self.symmetric(context, OPERATION)?;
        let communities = Progress::watch(context, OPERATION, rounds, |runtime| {
            algorithms::leiden(runtime, network.graph(), resolution, rounds, seed)
        })?;
        Ok(Self::of_counts(communities, &network.nodes))
    }

    /// Newman's modularity of the groups of nodes that have equal numbers in a vector.
    pub fn modularity(
        &self,
        context: &Context,
        communities: &Self,
        resolution: f64,
    ) -> Result<f64> {
        const OPERATION: &str = "modularity";
        check_positive(OPERATION, RESOLUTION, resolution)?;
        communities.operand().expect_vector(OPERATION)?;
        let network = self.symmetric(context, OPERATION)?;
        let labels = communities
            .lazy()
            .lined_up_with(&network.nodes, OPERATION)?
            .compute(context)?;

        let mut numbers = foldhash::HashMap::default();
        let mut numbered = Vec::with_capacity(network.nodes.len());
        for (&label, node) in labels
            .data
            .to_f64s(context.monitor())?
            .iter()
            .zip(network.nodes.iter())
        {
            if label.is_nan() {
                return Err(Error::WrongOperand {
                    operation: OPERATION,
                    expected: "a number as each community",
                    got: format!("NaN for {}", node.excerpt()),
                });
            }
            let next = numbers.len() as u32;
            // Adding 0 turns -0 into 0.
            numbered.push(*numbers.entry((label + 0.0).to_bits()).or_insert(next));
        }
        Ok(algorithms::modularity(
            network.graph(),
            &numbered,
            resolution,
        ))
    }

    fn symmetric(&self, context: &Context, operation: &'static str) -> Result<Network> {
        // A bad weight is refused here, before the other direction's can hide it.
        if checked_weights(context, self, operation, Entries::Strengths)?.is_none() {
            return Network::simple(self, operation);
        }
        let undirected = self.undirected(context, Combine::Max)?;
        Network::new(context, &undirected, operation, Entries::Strengths, &[])
    }
}
