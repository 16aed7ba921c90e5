//! Makes one graph of another: with its edges in both directions, or with more nodes.

use std::sync::Arc;

use super::sparse::SparseLayout;
use super::{Axis, Combine, LazyMatrix, Matrix};
use crate::Context;
use crate::error::Result;

/// Each of these gives a square sparse matrix, with all of the graph's nodes on both sides.
impl Matrix {
    /// The graph with each edge in both directions. Where it has both already, their weights are
    /// combined: by the least for lengths, or by the greatest or the sum for strengths. A self-loop
    /// counts as both of its directions.
    pub fn undirected(&self, context: &Context, combine: Combine) -> Result<Self> {
        self.lazy().undirected(combine)?.compute(context)
    }

    /// The graph with these atoms among its nodes, even if they have no edges.
    pub fn with_nodes(&self, context: &Context, atoms: &Axis) -> Result<Self> {
        self.lazy().with_nodes(atoms)?.compute(context)
    }
}

impl LazyMatrix {
    pub fn undirected(self, combine: Combine) -> Result<Self> {
        let sparse = self.operand().expect_sparse("an undirected graph")?;
        let both_ways = sparse.both_ways()?;
        let mut layout =
            SparseLayout::square(sparse.nodes()?.atoms.clone(), Arc::clone(&both_ways.csr));
        layout.is_undirected = true;
        self.rearranged(both_ways.combine(self.numbers.clone(), combine)?, layout)
    }

    pub fn with_nodes(self, atoms: &Axis) -> Result<Self> {
        let sparse = self.operand().expect_sparse("adding nodes")?;
        let wider = sparse.with_nodes(atoms)?;
        let edges = wider.out_edges()?;
        let mut layout = SparseLayout::square(wider.nodes()?.atoms.clone(), Arc::clone(&edges.csr));
        layout.is_undirected = sparse.is_undirected;
        self.rearranged(
            self.numbers
                .clone()
                .gather(edges.permutation.clone().into()),
            layout,
        )
    }
}
