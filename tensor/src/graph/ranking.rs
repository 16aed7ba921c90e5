//! Builds the operations that give numbers together with their indices: sorts and searches.

use super::linear_algebra::{CallBuilder, Dimensions, check_indices, common_floats, mismatch};
use super::{Op, SparseTensor, Tensor};
use crate::backend::{Metric, NO_INDEX, Routine, Search};
use crate::buffer::Element;
use crate::error::Result;
use crate::tuning::{COLUMNS_PER_WORK, MAX_BATCH_SCORES, WORK_PER_ENTRY, WORK_PER_SORTED};

/// The two flat outputs of one sort or search. Asking for both runs it once.
///
/// A search gives `k` results for each query. The greatest comes first, and of equal ones the
/// lower index. NaN is left out, and missing results are NaN with the index [`NO_INDEX`].
#[derive(Clone)]
pub struct Ranked {
    /// The numbers, or the scores.
    pub values: Tensor,
    /// Where each came from, as `U32`.
    pub indices: Tensor,
}

impl Ranked {
    fn of_call(values: Tensor) -> Self {
        let indices = Tensor::from_op(Op::Output(1), Element::U32, values.len(), [values.clone()]);
        Self { values, indices }
    }

    /// `len` results that are all missing.
    fn missing(element: Element, len: usize) -> Self {
        Self {
            values: Tensor::scalar(element, f64::NAN).broadcast_to(len),
            indices: Tensor::scalar(Element::U32, NO_INDEX.into()).broadcast_to(len),
        }
    }
}

impl Tensor {
    /// Sorts all elements, ascending with NaN last. Equal ones keep their order.
    pub fn sort(self) -> Result<Ranked> {
        let numbers = self.flatten().into_floats();
        let len = Dimensions::of(&numbers)?.height;
        let call = CallBuilder {
            routine: Routine::Sort,
            element: numbers.element(),
            len,
            work: len * WORK_PER_SORTED,
            extra_bytes: 3 * len * numbers.element().size(),
        };
        Ok(Ranked::of_call(call.build([numbers])))
    }

    /// The `k` greatest of all elements, or all if there are fewer.
    pub fn top_k(self, k: usize) -> Result<Ranked> {
        let numbers = self.flatten().into_floats();
        let len = Dimensions::of(&numbers)?.height;
        let k = k.min(len);
        let call = CallBuilder {
            routine: Routine::TopK { k },
            element: numbers.element(),
            len: k,
            work: len,
            extra_bytes: len * numbers.element().size(),
        };
        Ok(Ranked::of_call(call.build([numbers])))
    }

    /// Scores this matrix's rows against each row of `queries`, and keeps the best `k`. The
    /// scores are those of [`Search::metric`], and queries are rounded to the matrix's type.
    ///
    /// With `candidates`, only those rows are scored, and the result's indices are positions among
    /// them. The caller must have checked that they are in range.
    pub fn nearest(
        self,
        queries: Self,
        candidates: Option<Self>,
        metric: Metric,
        k: usize,
    ) -> Result<Ranked> {
        let Dimensions { height, width, .. } = Dimensions::of(&self)?;
        let Dimensions {
            height: query_count,
            width: query_width,
            ..
        } = Dimensions::of(&queries)?;
        if query_width != width {
            return Err(mismatch("a search", self.extents(), queries.extents()));
        }
        let mut row_count = height;
        if let Some(candidates) = &candidates {
            check_indices("a search", candidates)?;
            row_count = candidates.len();
        }
        let matrix = self.into_floats();
        let element = matrix.element();
        let len = query_count.saturating_mul(k);
        if matrix.is_empty() || row_count == 0 {
            return Ok(Ranked::missing(element, len));
        }

        let call = CallBuilder {
            routine: Routine::Nearest(Search { width, metric, k }),
            element,
            len,
            work: (row_count * width).saturating_mul(query_count.div_ceil(COLUMNS_PER_WORK)),
            extra_bytes: (row_count * query_count).min(MAX_BATCH_SCORES.max(row_count))
                * element.size(),
        };
        let operands = [matrix, queries.convert(element)]
            .into_iter()
            .chain(candidates);
        Ok(Ranked::of_call(call.build(operands)))
    }
}

impl SparseTensor {
    /// For each of these `rows` of the product with `other`, the `k` greatest entries that are not
    /// zero. The caller must have checked that the rows are in range.
    pub fn product_top_k(self, other: Self, rows: Tensor, k: usize) -> Result<Ranked> {
        check_indices("a sparse product", &rows)?;
        let a = self.csr;
        let b = other.csr;
        if a.width() != b.height() {
            return Err(mismatch(
                "a sparse product",
                vec![a.height(), a.width()],
                vec![b.height(), b.width()],
            ));
        }
        let [a_values, b_values] = common_floats(self.values, other.values);
        let element = a_values.element();
        let len = rows.len().saturating_mul(k);
        if a_values.is_empty() || b_values.is_empty() {
            return Ok(Ranked::missing(element, len));
        }

        let score_count = rows.len().saturating_mul(b.width());
        let call = CallBuilder {
            element,
            len,
            work: (b_values.len() * WORK_PER_ENTRY).saturating_add(score_count),
            extra_bytes: score_count.saturating_mul(element.size()),
            routine: Routine::SparseProductTopK { a, b, k },
        };
        Ok(Ranked::of_call(call.build([a_values, b_values, rows])))
    }
}
