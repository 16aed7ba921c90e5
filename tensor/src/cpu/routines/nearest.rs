//! Exact nearest-neighbour search, by scoring every row and keeping the top k.
//!
//! Dense rows are scored with dot products, or with GEMM if there are several queries. Sparse rows
//! are scored with Gustavson's SpGEMM, one row of the product at a time.

use pulp::Arch;
use rayon::prelude::*;

use super::SimdFloat;
use super::gemm::{Panels, sum_of_terms};
use super::sparse::SparseRef;
use super::top_k::{Scan, TopK};
use crate::backend::{Metric, Monitor, Scored, Search};
use crate::buffer::NarrowRows;
use crate::error::Result;
use crate::tuning::{CHUNK_LEN, GEMM_ROWS, MIN_GEMM_QUERIES};

/// The sparse queries that one core takes at a time, at least. Each core clears an accumulator.
const MIN_SPARSE_QUERIES: usize = 16;

/// The matrix that is searched.
pub(super) trait DenseRows<T>: Sync {
    /// Whether reading a row needs room for its numbers.
    const IS_PACKED: bool;

    fn height(&self, width: usize) -> usize;

    fn read<'a>(&'a self, row: usize, width: usize, room: &'a mut [T]) -> &'a [T];
}

impl<T: Sync> DenseRows<T> for [T] {
    const IS_PACKED: bool = false;

    fn height(&self, width: usize) -> usize {
        self.len() / width
    }

    #[inline(always)]
    fn read<'a>(&'a self, row: usize, width: usize, _: &'a mut [T]) -> &'a [T] {
        &self[row * width..][..width]
    }
}

/// A row is widened in the cache, so it scores as its floats would.
impl DenseRows<f32> for NarrowRows {
    const IS_PACKED: bool = true;

    fn height(&self, _: usize) -> usize {
        self.height()
    }

    #[inline(always)]
    fn read<'a>(&'a self, row: usize, _: usize, room: &'a mut [f32]) -> &'a [f32] {
        self.packing.unpack(self.row(row), room);
        room
    }
}

pub(super) fn dense<T: SimdFloat, M: DenseRows<T> + ?Sized>(
    matrix: &M,
    queries: &[T],
    candidates: Option<&[u32]>,
    search: Search,
    monitor: Monitor<'_>,
) -> Result<Vec<Vec<Scored>>> {
    let Search { width, metric, k } = search;
    let arch = Arch::new();
    let query_count = queries.len() / width;
    let row_count = candidates.map_or(matrix.height(width), <[u32]>::len);
    let is_distance = metric == Metric::Euclidean;
    let row_at = |index: usize| candidates.map_or(index, |rows| rows[index] as usize);
    let room_per_row = if M::IS_PACKED { width } else { 0 };

    if query_count < MIN_GEMM_QUERIES {
        let sum_of_terms = if is_distance {
            sum_of_terms::<T, true>
        } else {
            sum_of_terms::<T, false>
        };
        let scan = Scan {
            list_count: query_count,
            len: row_count,
            chunk_len: 8 * CHUNK_LEN / width + 1,
            k,
        };
        return scan.run(monitor, |indices, lists| {
            let mut room = vec![T::zero(); room_per_row];
            for index in indices {
                let row = matrix.read(row_at(index), width, &mut room);
                let scorer = RowScorer::new(arch, index, row, metric);
                for (list, query) in lists.iter_mut().zip(queries.chunks(width)) {
                    scorer.offer(list, query, sum_of_terms(arch, row, query));
                }
            }
        });
    }

    let panels = Panels::new(width, query_count, |term, query| {
        queries[query * width + term]
    });
    let add_terms = if is_distance {
        Panels::add_terms::<true>
    } else {
        Panels::add_terms::<false>
    };
    let scan = Scan {
        list_count: query_count,
        len: row_count,
        chunk_len: GEMM_ROWS,
        k,
    };
    scan.run(monitor, |indices, lists| {
        let mut room = vec![T::zero(); indices.len() * room_per_row];
        let mut rooms = room.chunks_mut(width);
        let read = |index| matrix.read(row_at(index), width, rooms.next().unwrap_or_default());
        let rows: Vec<&[T]> = indices.clone().map(read).collect();
        let mut sums = vec![T::zero(); rows.len() * query_count];
        add_terms(&panels, arch, &rows, &mut sums);
        for ((index, row), row_sums) in indices.zip(rows).zip(sums.chunks(query_count)) {
            let scorer = RowScorer::new(arch, index, row, metric);
            for ((list, &sum), query) in lists
                .iter_mut()
                .zip(row_sums)
                .zip(queries.chunks_exact(width))
            {
                scorer.offer(list, query, sum);
            }
        }
    })
}

/// Turns one row's dot products, or its squared distances, into scores.
struct RowScorer<'a, T> {
    index: usize,
    row: &'a [T],
    metric: Metric,
    /// What a dot product is multiplied by. It is `None` for distances, and for a cosine whose
    /// row has an unsafe length.
    scale: Option<T>,
}

impl<'a, T: SimdFloat> RowScorer<'a, T> {
    #[inline(always)]
    fn new(arch: Arch, index: usize, row: &'a [T], metric: Metric) -> Self {
        let scale = match metric {
            Metric::Dot => Some(T::one()),
            Metric::Euclidean => None,
            Metric::Cosine => match sum_of_terms::<T, false>(arch, row, row) {
                square if is_safe(square) => Some(square.sqrt().recip()),
                _ if row.iter().all(T::is_zero) => Some(T::zero()),
                _ => None,
            },
        };
        Self {
            index,
            row,
            metric,
            scale,
        }
    }

    #[inline(always)]
    fn offer(&self, list: &mut TopK<T>, query: &[T], sum: T) {
        if let Some(scale) = self.scale {
            list.offer(self.index, sum * scale);
        } else if self.metric != Metric::Euclidean || !is_safe(sum) {
            list.offer(self.index, rescaled_score(self.row, query, self.metric));
        } else if sum <= list.threshold * list.threshold * (T::one() + T::epsilon().sqrt()) {
            // Most rows are too far to need a square root.
            list.offer(self.index, -sum.sqrt());
        }
    }
}

/// Whether a sum of squares has neither overflowed nor lost digits to underflow.
#[inline(always)]
fn is_safe<T: SimdFloat>(square: T) -> bool {
    square >= T::min_positive_value() / T::epsilon() && square <= T::max_value()
}

/// A cosine or a distance whose squares are not safe. As in `hypot`, the terms are first divided
/// by the greatest of them.
#[cold]
fn rescaled_score<T: SimdFloat>(row: &[T], query: &[T], metric: Metric) -> T {
    let is_distance = metric == Metric::Euclidean;
    let terms = row
        .iter()
        .zip(query)
        .map(|(&a, &b)| if is_distance { a - b } else { a });
    let largest = terms
        .clone()
        .fold(T::zero(), |largest, term| largest.max(term.abs()));
    let unit = if largest == T::zero() {
        T::one()
    } else {
        largest
    };

    let mut square = T::zero();
    let mut product = T::zero();
    for (term, &wanted) in terms.zip(query) {
        let scaled = if is_distance && term.is_infinite() {
            term
        } else {
            term / unit
        };
        square = square + scaled * scaled;
        product = product + scaled * wanted;
    }
    if is_distance {
        -square.sqrt() * unit
    } else if square == T::zero() {
        product
    } else {
        product / square.sqrt()
    }
}

/// The top `k` of these `rows` of the product of `a` and `b`.
pub(super) fn sparse<T: SimdFloat>(
    a: SparseRef<'_, T>,
    b: SparseRef<'_, T>,
    rows: &[u32],
    k: usize,
    monitor: Monitor<'_>,
) -> Result<Vec<Vec<Scored>>> {
    let new_accumulator = || bytemuck::zeroed_vec::<T>(b.csr.width());
    let rows = rows.par_iter().with_min_len(MIN_SPARSE_QUERIES);
    rows.map_init(new_accumulator, |sums, &row| {
        monitor.check()?;
        Ok(rank_product_row(a, b, row as usize, sums, k))
    })
    .collect()
}

/// `sums` is a dense accumulator for one row of the product. It holds zeros before and after.
fn rank_product_row<T: SimdFloat>(
    a: SparseRef<'_, T>,
    b: SparseRef<'_, T>,
    row: usize,
    sums: &mut [T],
    k: usize,
) -> Vec<Scored> {
    let terms = a.row(row).filter(|&(_, weight)| weight != T::zero());
    let mut touched = 0;
    for (inner, weight) in terms.clone() {
        touched += b.csr.row(inner).len();
        for (column, value) in b.row(inner) {
            sums[column] = sums[column] + weight * value;
        }
    }

    let width = sums.len();
    let mut list = TopK::new(k);
    let mut collect = |column: usize| {
        let sum = std::mem::take(&mut sums[column]);
        // `&` makes this one branch, which is seldom taken.
        if (sum >= list.threshold) & (sum != T::zero()) {
            list.offer(column, sum);
        }
    };
    if touched < width {
        for (inner, _) in terms {
            for (column, _) in b.row(inner) {
                collect(column);
            }
        }
    } else {
        for column in 0..width {
            collect(column);
        }
    }
    list.into_ranking()
}
