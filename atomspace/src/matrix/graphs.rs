//! A sparse matrix as a graph: breadth-first search, connected components and message passing.

use std::sync::Arc;

use tensor::algorithms::renumber;
use tensor::{Aggregate, Csr, NO_INDEX, Tensor, Vector};

use super::layout::Layout;
use super::progress::Progress;
use super::{Axis, Combine, LazyMatrix, Matrix};
use crate::Context;
use crate::error::Result;

/// A sparse matrix is a graph of the atoms of both its sides, with an edge from the row of each
/// entry to its column. Results have a row for each of those atoms.
impl Matrix {
    /// The fewest edges from any of the `sources` to each node, and infinity where none lead.
    /// The entries' numbers play no part. A source without edges is a node too.
    pub fn distances(&self, context: &Context, sources: &Axis) -> Result<Self> {
        let sparse = self
            .operand()
            .expect_sparse("distances")?
            .with_nodes(sources)?;
        let nodes = &sparse.nodes()?.atoms;
        let mut sources = nodes
            .expect_positions(sources, "nodes of the graph")?
            .to_vec();
        sources.sort_unstable();
        sources.dedup();

        let search = Tensor::bfs(&sparse.out_edges()?.csr, &sources);
        let levels = Progress::watch(context, "distances", nodes.len(), |runtime| {
            runtime.evaluate(search)?.to_indices(runtime.monitor())
        })?;

        let to_distance = |&level: &u32| {
            if level == NO_INDEX {
                f64::INFINITY
            } else {
                level.into()
            }
        };
        let distances: Vec<f64> = levels.iter().map(to_distance).collect();
        Ok(Self::vector(distances.into(), nodes.clone()))
    }

    /// For each node, the number of its component, with edges followed both ways. Components are
    /// numbered from 0, in the order of their first nodes.
    pub fn components(&self, context: &Context) -> Result<Self> {
        let sparse = self.operand().expect_sparse("components")?;
        let search = Tensor::components(&sparse.out_edges()?.csr);
        let first_nodes = context.runtime().evaluate(search)?;
        let mut components = first_nodes.to_indices(context.monitor())?.to_vec();
        renumber(&mut components);
        Ok(Self::of_counts(components, &sparse.nodes()?.atoms))
    }

    /// Sends each node's row of `features`, times the entry, along each of its edges, and combines
    /// what each node receives. A node that receives nothing gets zeros. A mean divides by the sum
    /// of the entries.
    ///
    /// In an [incidence matrix](Self::incidence), each link combines its members' rows, and each
    /// member those of its links.
    pub fn pass_messages(
        &self,
        context: &Context,
        features: &Self,
        combine: Combine,
    ) -> Result<Self> {
        self.lazy()
            .pass_messages(features.lazy(), combine)?
            .compute(context)
    }
}

impl LazyMatrix {
    pub fn pass_messages(self, features: Self, combine: Combine) -> Result<Self> {
        let operation = "message passing";
        let sparse = self.operand().expect_sparse(operation)?;
        let nodes = if sparse.is_incidence {
            &sparse.columns
        } else {
            &sparse.nodes()?.atoms
        };
        let mut features = features.lined_up_with(nodes, operation)?;
        let in_edges = if sparse.is_incidence {
            features = self.receive(&sparse.csr, None, &features, combine)?;
            sparse.csr.transposed()?
        } else {
            sparse.in_edges()?
        };
        let received = self.receive(
            &in_edges.csr,
            Some(&in_edges.permutation),
            &features,
            combine,
        )?;
        received.lined_up_with(nodes, operation)
    }

    /// One SpMM, in which each row of `csr` combines the features of its columns.
    fn receive(
        &self,
        csr: &Arc<Csr>,
        permutation: Option<&Vector<u32>>,
        features: &Self,
        combine: Combine,
    ) -> Result<Self> {
        let edges = self.sparse_for(features, csr, permutation)?;
        let layout = features.layout.with_other_rows(csr.height(), None);
        let mut received = edges
            .clone()
            .matmul(features.shaped(), combine.aggregate())?;
        if combine == Combine::Mean {
            let mut weights = edges.reduce_rows(Aggregate::Sum);
            if let Layout::Dense { height, .. } = layout {
                weights = weights.reshape(&[height, 1])?;
            }
            received = received.divided_or_zero(weights)?;
        }
        Ok(Self::new(received, layout))
    }
}
