//! Dense products: dot products, and a cache-blocked GEMM in the manner of GotoBLAS and BLIS.
//!
//! The right side is packed into panels. A micro-kernel keeps a tile of six rows by two SIMD
//! registers of results in registers, and streams through one panel. With `DISTANCE`, the same
//! loops sum squared differences in place of products.

use pulp::{Arch, Simd, WithSimd};

use super::{RowBlocks, SimdFloat};
use crate::backend::Monitor;
use crate::buffer::Vector;
use crate::error::Result;
use crate::tuning::{CHUNK_LEN, GEMM_DEPTH, GEMM_ROWS};

/// The rows of a tile. With two registers for each, a tile takes 12 of AVX2's 16.
const TILE_ROWS: usize = 6;
/// The bytes across a panel: one cache line.
const PANEL_BYTES: usize = 64;

pub(super) fn multiply<T: SimdFloat>(
    a: &[T],
    b: &[T],
    inner: usize,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let arch = Arch::new();
    let height = a.len() / inner;
    let width = b.len() / inner;
    if width == 1 {
        let blocks = RowBlocks {
            height,
            width,
            rows_per_block: CHUNK_LEN.div_ceil(inner),
        };
        return blocks.fill(monitor, |first_row, products: &mut [T]| {
            for (product, row) in products
                .iter_mut()
                .zip(a[first_row * inner..].chunks(inner))
            {
                *product = sum_of_terms::<T, false>(arch, row, b);
            }
        });
    }

    let panels = Panels::new(inner, width, |row, column| b[row * width + column]);
    let blocks = RowBlocks {
        height,
        width,
        rows_per_block: GEMM_ROWS,
    };
    blocks.fill(monitor, |first_row, products: &mut [T]| {
        let rows: Vec<&[T]> = a[first_row * inner..]
            .chunks(inner)
            .take(GEMM_ROWS)
            .collect();
        panels.add_terms::<false>(arch, &rows, products);
    })
}

/// The dot product of two rows. With `DISTANCE`, their squared distance.
#[inline]
pub(super) fn sum_of_terms<T: SimdFloat, const DISTANCE: bool>(arch: Arch, a: &[T], b: &[T]) -> T {
    arch.dispatch(SumOfTerms::<T, DISTANCE> { a, b })
}

struct SumOfTerms<'a, T, const DISTANCE: bool> {
    a: &'a [T],
    b: &'a [T],
}

impl<T: SimdFloat, const DISTANCE: bool> WithSimd for SumOfTerms<'_, T, DISTANCE> {
    type Output = T;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> T {
        // Two sums hide the latency of a multiply-add.
        let lanes = size_of::<T::Pack<S>>() / size_of::<T>();
        let a_pairs = self.a.chunks_exact(2 * lanes);
        let b_pairs = self.b.chunks_exact(2 * lanes);

        let mut rest = T::zero();
        for (&a, &b) in a_pairs.remainder().iter().zip(b_pairs.remainder()) {
            rest = rest + if DISTANCE { (a - b) * (a - b) } else { a * b };
        }
        let mut sums = [T::splat(simd, T::zero()); 2];
        for (a, b) in a_pairs.zip(b_pairs) {
            let a: &[T::Pack<S>] = bytemuck::cast_slice(a);
            let b: &[T::Pack<S>] = bytemuck::cast_slice(b);
            sums[0] = T::add_term::<S, DISTANCE>(simd, sums[0], a[0], b[0]);
            sums[1] = T::add_term::<S, DISTANCE>(simd, sums[1], a[1], b[1]);
        }
        T::horizontal_sum(simd, sums[0]) + T::horizontal_sum(simd, sums[1]) + rest
    }
}

/// The right side of a product, packed into strips of columns that are read from top to bottom.
pub(super) struct Panels<T> {
    numbers: Vec<T>,
    inner: usize,
    width: usize,
}

impl<T: SimdFloat> Panels<T> {
    const PANEL_WIDTH: usize = PANEL_BYTES / size_of::<T>();

    /// Packs a matrix of `inner` rows. The last panel is padded with zeros.
    pub fn new(inner: usize, width: usize, element: impl Fn(usize, usize) -> T) -> Self {
        let mut numbers = Vec::with_capacity(inner * width.next_multiple_of(Self::PANEL_WIDTH));
        for first_column in (0..width).step_by(Self::PANEL_WIDTH) {
            for row in 0..inner {
                let columns = first_column..first_column + Self::PANEL_WIDTH;
                numbers.extend(columns.map(|column| {
                    if column < width {
                        element(row, column)
                    } else {
                        T::zero()
                    }
                }));
            }
        }
        Self {
            numbers,
            inner,
            width,
        }
    }

    /// Adds the product of these rows with the matrix to `output`.
    pub fn add_terms<const DISTANCE: bool>(&self, arch: Arch, rows: &[&[T]], output: &mut [T]) {
        arch.dispatch(BlockProduct::<T, DISTANCE> {
            panels: self,
            rows,
            output,
        });
    }
}

struct BlockProduct<'a, T, const DISTANCE: bool> {
    panels: &'a Panels<T>,
    rows: &'a [&'a [T]],
    output: &'a mut [T],
}

impl<T: SimdFloat, const DISTANCE: bool> WithSimd for BlockProduct<'_, T, DISTANCE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Panels {
            inner,
            width,
            ref numbers,
        } = *self.panels;
        let panel_width = Panels::<T>::PANEL_WIDTH;
        let tile_width = 2 * size_of::<T::Pack<S>>() / size_of::<T>();
        for first_term in (0..inner).step_by(GEMM_DEPTH) {
            let depth = GEMM_DEPTH.min(inner - first_term);
            for first_column in (0..width).step_by(tile_width) {
                let panel_start = (first_column / panel_width * inner + first_term) * panel_width;
                let panel = bytemuck::cast_slice(&numbers[panel_start..][..depth * panel_width]);
                let tile_in_panel = first_column % panel_width / tile_width;

                let outputs = self.output.chunks_mut(TILE_ROWS * width);
                for (rows, output) in self.rows.chunks(TILE_ROWS).zip(outputs) {
                    // A short tile repeats its last row.
                    let mut terms: [&[T]; TILE_ROWS] = [&[]; TILE_ROWS];
                    for (row, terms) in terms.iter_mut().enumerate() {
                        *terms = &rows[row.min(rows.len() - 1)][first_term..][..depth];
                    }
                    let tile = micro_kernel::<S, T, DISTANCE>(simd, terms, panel, tile_in_panel);
                    for (output_row, sums) in output.chunks_mut(width).zip(&tile) {
                        for (total, &sum) in output_row[first_column..]
                            .iter_mut()
                            .zip(bytemuck::cast_slice(sums))
                        {
                            *total = *total + sum;
                        }
                    }
                }
            }
        }
    }
}

/// One tile of results. Where registers are narrow, a panel is several tiles wide.
#[inline(always)]
fn micro_kernel<S: Simd, T: SimdFloat, const DISTANCE: bool>(
    simd: S,
    rows: [&[T]; TILE_ROWS],
    panel: &[T::Pack<S>],
    tile_in_panel: usize,
) -> [[T::Pack<S>; 2]; TILE_ROWS] {
    let packs_per_line = PANEL_BYTES / size_of::<T::Pack<S>>();
    let depth = panel.len() / packs_per_line;
    // These two let the compiler drop the bounds checks from the loop.
    let first_pack = 2 * tile_in_panel % packs_per_line;
    let [a, b, c, d, e, f] = rows;
    let rows = [
        &a[..depth],
        &b[..depth],
        &c[..depth],
        &d[..depth],
        &e[..depth],
        &f[..depth],
    ];

    let mut tile = [[T::splat(simd, T::zero()); 2]; TILE_ROWS];
    for (term, line) in (0..depth).zip(panel.chunks_exact(packs_per_line)) {
        let right = [line[first_pack], line[first_pack + 1]];
        for (sums, row) in tile.iter_mut().zip(rows) {
            let left = T::splat(simd, row[term]);
            sums[0] = T::add_term::<S, DISTANCE>(simd, sums[0], left, right[0]);
            sums[1] = T::add_term::<S, DISTANCE>(simd, sums[1], left, right[1]);
        }
    }
    tile
}
