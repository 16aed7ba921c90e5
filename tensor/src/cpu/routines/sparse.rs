//! SpMV, SpMM, and reductions of sparse rows.
//!
//! The rows are cut into parts at points of the merge path, so each part has about equally many
//! entries and rows together. A row is never split, and its terms are combined in order.

use std::ops::Range;

use rayon::prelude::*;

use super::SimdFloat;
use crate::backend::Monitor;
use crate::buffer::{Csr, MERGE_PATH_STRIDE, Vector, VectorMut};
use crate::error::Result;
use crate::ops::Aggregate;
use crate::simd::vectorized;
use crate::tuning::{CHUNK_LEN, SHORT_ROW};

/// A sparse matrix on the host.
#[derive(Clone, Copy)]
pub(super) struct SparseRef<'a, T> {
    pub csr: &'a Csr,
    pub values: &'a [T],
}

impl<'a, T: Copy> SparseRef<'a, T> {
    /// The column and the value of each entry in a row.
    #[inline(always)]
    pub fn row(self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone + use<'a, T> {
        let entries = self.csr.row(row);
        let columns = &self.csr.columns()[entries.clone()];
        columns
            .iter()
            .zip(&self.values[entries])
            .map(|(&column, &value)| (column as usize, value))
    }
}

/// Without a `dense` side, the terms of a row are its entries themselves.
pub(super) fn multiply<T: SimdFloat>(
    matrix: SparseRef<'_, T>,
    dense: Option<&[T]>,
    width: usize,
    aggregate: Aggregate,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let height = matrix.csr.height();
    let points_per_part = (CHUNK_LEN / MERGE_PATH_STRIDE).div_ceil(width);
    let cuts = matrix
        .csr
        .merge_path()
        .iter()
        .step_by(points_per_part)
        .skip(1);

    let mut output = VectorMut::zeroed(height.saturating_mul(width))?;
    let mut unassigned = output.as_mut_slice();
    let mut parts = Vec::new();
    let mut first_row = 0;
    for end_row in cuts.map(|&row| row as usize).chain([height]) {
        let output = unassigned
            .split_off_mut(..(end_row - first_row) * width)
            .unwrap_or_default();
        parts.push(Part {
            matrix,
            dense,
            width,
            rows: first_row..end_row,
            output,
        });
        first_row = end_row;
    }

    parts.into_par_iter().try_for_each(|part| -> Result<()> {
        monitor.check()?;
        vectorized(
            #[inline(always)]
            || part.compute(aggregate),
        );
        Ok(())
    })?;
    Ok(output.freeze())
}

/// Some rows of the matrix, and their results, which start as zeros.
struct Part<'a, T> {
    matrix: SparseRef<'a, T>,
    dense: Option<&'a [T]>,
    width: usize,
    rows: Range<usize>,
    output: &'a mut [T],
}

impl<T: SimdFloat> Part<'_, T> {
    #[inline(always)]
    fn compute(self, aggregate: Aggregate) {
        match aggregate {
            Aggregate::Sum => match self.dense {
                Some(vector) if self.width == 1 && self.has_short_rows() => {
                    self.add_short_rows(vector)
                }
                _ => self.fold(T::zero(), |a, b| a + b),
            },
            Aggregate::Max => self.fold(
                T::neg_infinity(),
                |a, b| if a > b || a.is_nan() { a } else { b },
            ),
            Aggregate::Min => self.fold(
                T::infinity(),
                |a, b| if a < b || a.is_nan() { a } else { b },
            ),
        }
    }

    fn entries(&self) -> Range<usize> {
        let offsets = self.matrix.csr.offsets();
        offsets[self.rows.start] as usize..offsets[self.rows.end] as usize
    }

    fn has_short_rows(&self) -> bool {
        self.entries().len() < SHORT_ROW * self.rows.len()
    }

    /// SpMV as one loop over the entries, with no branch at the end of a row.
    /// It gives the same bits as `fold`.
    #[inline(always)]
    fn add_short_rows(self, vector: &[T]) {
        let csr = self.matrix.csr;
        let entries = self.entries();

        // For each entry, the row that starts there, or 0. If several do, only the last has entries.
        let mut starting_rows = vec![0_u32; entries.len() + 1];
        for (row, &start) in csr.offsets()[self.rows].iter().enumerate() {
            starting_rows[start as usize - entries.start] = row as u32;
        }

        let terms = self.matrix.values[entries.clone()]
            .iter()
            .zip(&csr.columns()[entries]);
        let mut row = 0;
        for ((&value, &column), &starting_row) in terms.zip(&starting_rows) {
            row = row.max(starting_row as usize);
            self.output[row] = self.output[row] + value * vector[column as usize];
        }
    }

    #[inline(always)]
    fn fold(self, identity: T, combine: impl Fn(T, T) -> T + Copy) {
        let width = self.width;
        let values = self.matrix.values;
        let columns = &self.matrix.csr.columns()[..];
        let offsets = &self.matrix.csr.offsets()[self.rows.start..=self.rows.end];

        for (results, bounds) in self.output.chunks_exact_mut(width).zip(offsets.windows(2)) {
            let entries = bounds[0] as usize..bounds[1] as usize;
            if entries.is_empty() {
                continue;
            }
            let terms = values[entries.clone()]
                .iter()
                .zip(&columns[entries.clone()]);
            match self.dense {
                None => results[0] = values[entries].iter().copied().fold(identity, combine),
                Some(vector) if width == 1 => {
                    let products = terms.map(|(&value, &column)| value * vector[column as usize]);
                    results[0] = products.fold(identity, combine);
                }
                Some(dense) => {
                    results.fill(identity);
                    for (&value, &column) in terms {
                        let dense_row = &dense[column as usize * width..][..width];
                        for (result, &factor) in results.iter_mut().zip(dense_row) {
                            *result = combine(*result, value * factor);
                        }
                    }
                }
            }
        }
    }
}
