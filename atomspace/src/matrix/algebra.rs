//! The products and marginals of [`Matrix`]. Each builds a graph in `lazy.rs`, and computes it.

use tensor::{Aggregate, Precision, Reduction};

use super::{Axis, Matrix};
use crate::Context;
use crate::error::Result;

/// How many numbers become one. Of a sparse matrix only the entries count, and none give 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Combine {
    Sum,
    Mean,
    Max,
    Min,
}

impl Combine {
    /// For a mean, this gives the sum.
    pub(super) fn aggregate(self) -> Aggregate {
        match self {
            Self::Sum | Self::Mean => Aggregate::Sum,
            Self::Max => Aggregate::Max,
            Self::Min => Aggregate::Min,
        }
    }

    /// For a mean, this gives the sum.
    pub(super) fn reduction(self) -> Reduction {
        match self {
            Self::Sum | Self::Mean => Reduction::Sum,
            Self::Max => Reduction::Max,
            Self::Min => Reduction::Min,
        }
    }
}

impl Matrix {
    /// The rows of these atoms, in their order. An atom that has none is an error if the matrix is
    /// dense, and has no entries if it is sparse.
    pub fn select_rows(&self, context: &Context, atoms: &Axis) -> Result<Self> {
        self.lazy().select_rows(atoms)?.compute(context)
    }

    /// Rows for columns, with their atoms.
    pub fn transpose(&self, context: &Context) -> Result<Self> {
        self.lazy().transpose()?.compute(context)
    }

    /// The matrix product. The rows of `other` are matched with this one's columns by their atoms, where
    /// both have them. If `other` is sparse, this one must be too, and so is the result.
    pub fn product(&self, context: &Context, other: &Self) -> Result<Self> {
        if self.layout.as_sparse().is_some() && other.layout.as_sparse().is_some() {
            return self.sparse_product(context, other);
        }
        self.lazy()
            .product(other.lazy(), Precision::Full)?
            .compute(context)
    }

    /// A vector with one number for each row. For those of the columns, transpose first.
    pub fn combine_rows(&self, context: &Context, combine: Combine) -> Result<Self> {
        self.lazy().combine_rows(combine)?.compute(context)
    }

    /// The softmax of a vector, of each row of a dense matrix, or of each row's entries.
    pub fn softmax(&self, context: &Context) -> Result<Self> {
        self.lazy().softmax()?.compute(context)
    }

    /// For a sparse matrix of counts, each entry's `log2(count × total / (row sum × column sum))`.
    pub fn mutual_information(&self, context: &Context) -> Result<Self> {
        self.lazy().mutual_information()?.compute(context)
    }
}
