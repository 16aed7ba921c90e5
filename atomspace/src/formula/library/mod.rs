//! The operations on matrices that no fused kernel expresses. The CPU has them, and so may a device.

mod structure;

use std::ops::Range;

pub use structure::{STRIDE, Sorted, Structure};

use super::backend::Data;
use crate::error::Result;
use crate::value::Vector;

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

/// How the terms of a sparse row become one number. An empty row gives 0, and a NaN spreads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Fold {
    Sum,
    Greatest,
    Least,
}

/// A sparse matrix.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    /// Where its entries are.
    pub structure: &'a Structure,
    /// What they are.
    pub entries: &'a Data,
}

/// Queries against the rows of a dense matrix. A score is the dot product; that divided by the
/// row's length, for a cosine; or minus the distance. The last two hold at any magnitude.
#[derive(Clone, Copy)]
pub struct Scoring<'a> {
    /// The rows, one after another.
    pub matrix: &'a Data,
    /// The elements of a row, and of a query.
    pub width: usize,
    /// The rows to score, if not all. Places in a ranking are then positions in this list.
    pub listed: Option<&'a Vector<u32>>,
    /// On the host, one after another.
    pub queries: &'a Data,
    /// What a score is.
    pub metric: Metric,
}

impl Scoring<'_> {
    /// How many rows are scored.
    pub fn count(&self) -> usize {
        self.listed
            .map_or(self.matrix.count() / self.width, |listed| listed.len())
    }
}

/// Places and their scores, the greatest first, and of equal ones the lower place. None is NaN.
pub type Ranking = Vec<(u32, f64)>;

/// Hears how many steps are done, and may end the work with an error.
pub type Pace<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// The library of one back end. In one call, all numbers are `f32` or all are `f64`, and each
/// input is on the host or on this device. No input or result is empty, and no `k` is 0.
pub trait Engine {
    /// One number for each row.
    fn fold_rows(&self, matrix: Sparse<'_>, fold: Fold) -> Result<Data>;

    /// The product with a dense matrix that is `width` wide, with `fold` in place of the sum.
    fn multiply_sparse(&self, a: Sparse<'_>, b: &Data, width: usize, fold: Fold) -> Result<Data>;

    /// The product of dense matrices, where `a` is `inner` wide.
    fn multiply(&self, a: &Data, b: &Data, inner: usize) -> Result<Data>;

    /// The transposed of a dense matrix that is `width` wide.
    fn transpose(&self, matrix: &Data, width: usize) -> Result<Data>;

    /// The listed rows.
    fn take_rows(&self, matrix: &Data, width: usize, listed: &Vector<u32>) -> Result<Data>;

    /// The matrix with `rows` in place of the listed ones, which all differ. It is changed in
    /// place if nobody else has it.
    fn put_rows(&self, matrix: Data, listed: &Vector<u32>, rows: &Data) -> Result<Data>;

    /// Some of the elements, on the host.
    fn fetch(&self, numbers: &Data, range: Range<usize>) -> Result<Data>;

    /// The numbers from the least up, then NaN; and as doubles, the places that they came from.
    /// Equal numbers keep their order.
    fn sort(&self, numbers: &Data) -> Result<[Data; 2]>;

    /// The `k` greatest numbers.
    fn top(&self, numbers: &Data, k: usize) -> Result<Ranking>;

    /// The `k` best rows for each query.
    fn nearest(&self, scoring: &Scoring<'_>, k: usize) -> Result<Vec<Ranking>>;

    /// For each listed row of `a`, the `k` greatest elements of its product with `b` that are not 0.
    fn top_of_product(
        &self,
        a: Sparse<'_>,
        listed: &Vector<u32>,
        b: Sparse<'_>,
        k: usize,
    ) -> Result<Vec<Ranking>>;

    /// The fewest edges from any of the sources, which all differ, to each node; or `u32::MAX`.
    /// A step is a node that was reached.
    fn distances(&self, graph: &Structure, sources: &[u32], pace: Pace<'_>) -> Result<Vector<u32>>;

    /// For each node, the least that edges in either direction join it to.
    fn components(&self, graph: &Structure) -> Result<Vector<u32>>;
}
