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
    /// `[a, b]`: the dense product (GEMM).
    MatMul(Product),
    /// `[matrix]`: what stands for it in products of this precision. A device rounds it, and lays it out for
    /// its matrix units, once for all of those. Nothing else may read the result.
    Operand { width: usize, precision: Precision },
    /// `[matrix]`: the transpose of a matrix that is `width` wide.
    Transpose { width: usize },
    /// `[rows]`: narrow rows as floats.
    Widen,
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
    /// `[logits, targets]`: for each row, minus its log-softmax at the target. The second output is
    /// the *normalizers*: the logarithm of each row's sum of exponentials.
    CrossEntropy { width: usize },
    /// `[logits, targets, normalizers, weights]`: each row's softmax, less 1 at its target, times its weight.
    /// Unless the precision is full, the result is a [`Self::Operand`].
    CrossEntropyGradient { width: usize, precision: Precision },
    /// `[queries, table]` or `[queries, table, candidates]`: the score of each query with each of its
    /// candidates, or with each row (SDDMM).
    PairScores(Pairs),
    /// `[queries, table, candidates, weights]`: the gradient of the weighted sum of those scores, with
    /// respect to the queries or to the table. Each row adds its terms in the order of the pairs.
    PairGradient { pairs: Pairs, of_table: bool },
    /// `[parameter, state ..., gradient, indices, rows]`: the parameter and its state after one step of
    /// an optimiser. They change in place if nobody else has them. See [`Update`] for what may be absent.
    Update(Update),
}

/// The shape of a dense product, whose result has `height` rows of `width`.
#[derive(Clone, Copy)]
pub struct Product {
    /// The rows of the left side.
    pub height: usize,
    /// The terms of each result.
    pub inner: usize,
    /// The columns of the right side.
    pub width: usize,
    /// For each side, whether its input is the transpose of it.
    pub is_transposed: [bool; 2],
    /// Unless it is full, the inputs are `F32`.
    pub precision: Precision,
}

impl Product {
    /// The elements in a row of each input.
    pub fn stored_widths(self) -> [usize; 2] {
        [
            if self.is_transposed[0] {
                self.height
            } else {
                self.inner
            },
            if self.is_transposed[1] {
                self.inner
            } else {
                self.width
            },
        ]
    }
}

/// What the operands of a product are rounded to. Their products are summed in `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Nothing is rounded, and sums have the operands' type.
    #[default]
    Full,
    /// The range of `f32`, with 11 significant bits.
    Tf32,
    /// The range of `f32`, with 8 significant bits.
    Bf16,
    /// From 6e-8 to 65,504, with up to 11 significant bits.
    F16,
}

/// The shape of the scores of pairs of rows.
#[derive(Clone, Copy)]
pub struct Pairs {
    /// What a score is.
    pub pairing: Pairing,
    /// The elements of a row.
    pub width: usize,
    /// The pairs of each query.
    pub count: usize,
}

/// How two rows give one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pairing {
    /// The dot product.
    Dot,
    /// The sum of the absolute differences.
    Manhattan,
    /// The sum of the squared differences.
    Squares,
    /// The sum of the moduli of the differences. A row is real parts, and then as many imaginary ones.
    Moduli,
}

/// How a gradient changes a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Optimizer {
    /// Plain gradient descent.
    Sgd,
    /// Divides by the root of the sum of the squared gradients so far, plus 1e-10.
    Adagrad,
    /// With decay rates of 0.9 and 0.999, and an epsilon of 1e-8. Each row counts its own steps.
    Adam,
}

/// One step of an optimiser. The gradient is the sum of a dense one and of rows at indices, and one of
/// the two may be absent. Without the dense one, only the rows at the indices change.
#[derive(Clone, Copy)]
pub struct Update {
    /// Adagrad's state is the sums of squares. Adam's is the means, the mean squares, and each row's steps.
    pub optimizer: Optimizer,
    /// The learning rate.
    pub rate: f64,
    /// So many times the parameter is added to its gradient.
    pub decay: f64,
    /// The elements of a row.
    pub width: usize,
    /// Whether there is a dense gradient.
    pub is_dense: bool,
}

impl Update {
    /// The inputs that change: the parameter and its state.
    pub fn changed_count(&self) -> usize {
        match self.optimizer {
            Optimizer::Sgd => 1,
            Optimizer::Adagrad => 2,
            Optimizer::Adam => 4,
        }
    }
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

impl Metric {
    /// Each with the name that users know it by.
    pub const NAMED: &[(&str, Self)] = &[
        ("cosine", Self::Cosine),
        ("dot", Self::Dot),
        ("euclidean", Self::Euclidean),
    ];

    /// Its name in [`Self::NAMED`].
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

impl Routine {
    /// Whether it consumes its first input, so that it cannot be tried a second time.
    pub(crate) fn is_in_place(&self) -> bool {
        matches!(self, Self::PutRows { .. } | Self::Update(_))
    }

    /// Whether its first input may be narrow rows of this width.
    pub fn reads_narrow(&self, row_width: usize) -> bool {
        match *self {
            Self::Widen => true,
            Self::TakeRows { width } | Self::Nearest(Search { width, .. }) => width == row_width,
            _ => false,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::MatMul(_) => "dense product (GEMM)",
            Self::Operand { .. } => "rounding for a product",
            Self::Transpose { .. } => "transpose",
            Self::Widen => "widening",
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
            Self::CrossEntropy { .. } => "cross-entropy",
            Self::CrossEntropyGradient { .. } => "gradient of a cross-entropy",
            Self::PairScores(_) => "scores of pairs (SDDMM)",
            Self::PairGradient { .. } => "gradient of the scores of pairs",
            Self::Update(_) => "step of an optimiser",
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
