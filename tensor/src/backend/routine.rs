//! The operations that no fused kernel expresses, and that each back end writes by hand.

use std::fmt;
use std::sync::Arc;

use smallvec::smallvec;

use super::{Data, Outputs};
use crate::buffer::{Csr, Element};
use crate::ops::Aggregate;

/// The index of a row that is not there: in a ranking with fewer than `k` results, or as the
/// distance of a node that cannot be reached.
pub const NO_INDEX: u32 = u32::MAX;

/// A hand-written operation. Each variant lists its inputs.
///
/// In one call all floats have one type, and indices are `U32`. Dense matrices are row-major. No
/// input or output is empty. A *ranking* is two outputs with `k` columns, the scores and their
/// indices. The greatest score comes first, and of equal scores the lower index. NaN is left out,
/// and a short row is padded with NaN and [`NO_INDEX`].
#[derive(Clone)]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Routine {
    /// `[a, b]`: the dense product (GEMM), where `a` is `inner` wide.
    MatMul { inner: usize },
    /// `[matrix]`: the transpose of a matrix that is `width` wide.
    Transpose { width: usize },
    /// `[matrix, indices]`: those rows. An index that is out of range gives zeros.
    TakeRows { width: usize },
    /// `[matrix, indices, rows]`: the matrix with `rows` at the indices, which all differ. An
    /// index that is out of range is skipped. The matrix changes in place if nobody else has it.
    PutRows { width: usize },
    /// `[indices, rows]`: `height` rows, each the sum of the rows that have its index, from first
    /// to last. An index that is out of range is skipped.
    ScatterAdd { height: usize, width: usize },
    /// `[values]`: one number for each row of a sparse matrix.
    ReduceRows { csr: Arc<Csr>, aggregate: Aggregate },
    /// `[values, dense]`: sparse times dense (SpMV or SpMM), with `aggregate` in place of the sum.
    SparseMatMul {
        csr: Arc<Csr>,
        width: usize,
        aggregate: Aggregate,
    },
    /// `[numbers]`: a stable sort, ascending with NaN last. The second output is the indices.
    Sort,
    /// `[numbers]`: the ranking of one vector.
    TopK { k: usize },
    /// `[matrix, queries]` or `[matrix, queries, candidates]`: the ranking of the matrix's rows for
    /// each query. With candidates, only those rows are scored, and an index is a position among
    /// the candidates.
    Nearest(Search),
    /// `[a_values, b_values, rows]`: the ranking of these rows of a sparse product (SpGEMM).
    /// Zeros are left out.
    SparseProductTopK { a: Arc<Csr>, b: Arc<Csr>, k: usize },
    /// `[sources]`: the distance of each node from these different nodes, by breadth-first search.
    /// It reports the nodes that it has reached as its progress.
    Bfs { graph: Arc<Csr> },
    /// `[]`: for each node, the least node of its weakly connected component.
    Components { graph: Arc<Csr> },
}

/// The parameters of an exact nearest-neighbour search.
#[derive(Clone, Copy)]
pub struct Search {
    /// The elements of a row, and of a query.
    pub width: usize,
    /// A score is the dot product; for `Cosine`, that divided by the row's length; and for
    /// `Euclidean`, minus the distance. The last two do not overflow or underflow.
    pub metric: Metric,
    /// The results for each query.
    pub k: usize,
}

/// How nearness is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The greatest cosine is nearest. That of a zero vector is 0.
    #[default]
    Cosine,
    /// The greatest dot product is nearest.
    Dot,
    /// The least distance is nearest.
    Euclidean,
}

impl Routine {
    /// Whether it consumes its first input, so that it cannot be tried a second time.
    pub(crate) fn is_in_place(&self) -> bool {
        matches!(self, Self::PutRows { .. })
    }
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::MatMul { .. } => "dense product (GEMM)",
            Self::Transpose { .. } => "transpose",
            Self::TakeRows { .. } => "row lookup",
            Self::PutRows { .. } => "row update",
            Self::ScatterAdd { .. } => "scatter-add",
            Self::ReduceRows { .. } => "reduction of sparse rows",
            Self::SparseMatMul { width: 1, .. } => "sparse product (SpMV)",
            Self::SparseMatMul { .. } => "sparse product (SpMM)",
            Self::Sort => "sort",
            Self::TopK { .. } => "top-k",
            Self::Nearest(_) => "exact nearest-neighbour search",
            Self::SparseProductTopK { .. } => "top-k of a sparse product (SpGEMM)",
            Self::Bfs { .. } => "breadth-first search",
            Self::Components { .. } => "connected components",
        }
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One result in a ranking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored<T = f64> {
    /// Which row or element it is.
    pub index: u32,
    /// How good it is.
    pub score: T,
}

/// Pads rankings to `k` results each, and makes them a routine's two outputs.
pub fn ranking_outputs(element: Element, k: usize, rankings: &[Vec<Scored>]) -> Outputs {
    let mut scores = Vec::with_capacity(rankings.len() * k);
    let mut indices = Vec::with_capacity(rankings.len() * k);
    for ranking in rankings {
        let end = scores.len() + k;
        for result in ranking {
            scores.push(result.score);
            indices.push(result.index);
        }
        scores.resize(end, f64::NAN);
        indices.resize(end, NO_INDEX);
    }
    smallvec![Data::from_f64s(element, &scores), indices.into()]
}
