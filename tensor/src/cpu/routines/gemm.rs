//! Dense products: dot products, and a cache-blocked GEMM in the manner of GotoBLAS and BLIS.
//!
//! The right side is packed into panels. A micro-kernel keeps a tile of six rows by two SIMD
//! registers of results in registers, and streams through one panel. With `DISTANCE`, the same
//! loops sum squared differences in place of products.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::{RowBlocks, SimdFloat};
use crate::backend::{HostElement, Monitor, Precision, Product};
use crate::buffer::{Vector, VectorMut};
use crate::error::Result;
use crate::tuning::{
    CHUNK_LEN, GEMM_DEPTH, GEMM_ROWS, GEMM_SLAB, MAX_GEMM_PARTS, MAX_SPLIT_RESULTS,
};

/// The rows of a tile. With two registers for each, a tile takes 12 of AVX2's 16.
const TILE_ROWS: usize = 6;
/// The bytes across a panel: one cache line.
const PANEL_BYTES: usize = 64;

pub(super) fn multiply<T: SimdFloat>(
    sides: [&[T]; 2],
    product: Product,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let Product {
        height,
        inner,
        width,
        precision,
        ..
    } = product;
    if precision != Precision::Full {
        let round = |&number: &T| {
            T::from_f64(rounded(HostElement::to_f64(number) as f32, precision).into())
        };
        let [a, b] = sides.map(|side| side.par_iter().map(round).collect::<Vec<T>>());
        let precision = Precision::Full;
        return multiply(
            [&a, &b],
            Product {
                precision,
                ..product
            },
            monitor,
        );
    }
    if width == 1 {
        let arch = Arch::new();
        let blocks = RowBlocks {
            height,
            width,
            rows_per_block: CHUNK_LEN.div_ceil(inner),
        };
        return blocks.fill(monitor, |first_row, products: &mut [T]| {
            for (product, row) in products
                .iter_mut()
                .zip(sides[0][first_row * inner..].chunks(inner))
            {
                *product = sum_of_terms::<T, false>(arch, row, sides[1]);
            }
        });
    }

    // A small result has too few rows for the cores, so they share its terms.
    let len = height.saturating_mul(width);
    let part_count = if len <= MAX_SPLIT_RESULTS {
        MAX_GEMM_PARTS
    } else {
        1
    };
    let part_len = inner.div_ceil(part_count).next_multiple_of(GEMM_SLAB);
    let part = |start: usize| -> Result<VectorMut<T>> {
        let mut sums = VectorMut::zeroed(len)?;
        for first in (start..inner.min(start + part_len)).step_by(GEMM_SLAB) {
            let terms = first..inner.min(first + GEMM_SLAB);
            add_slab(sides, product, terms, sums.as_mut_slice(), monitor)?;
        }
        Ok(sums)
    };
    let starts = (0..inner).into_par_iter().step_by(part_len);
    let mut parts = starts.map(part).collect::<Result<Vec<_>>>()?.into_iter();
    let mut total = parts.next().expect("no input is empty");
    for part in parts {
        for (sum, &term) in total.as_mut_slice().iter_mut().zip(&part.freeze()) {
            *sum = *sum + term;
        }
    }
    Ok(total.freeze())
}

/// `kernels/matrix/narrow.cl` rounds in the same way.
fn rounded(number: f32, precision: Precision) -> f32 {
    match precision {
        Precision::Tf32 if !number.is_nan() => {
            f32::from_bits((number.to_bits() + 0x1000) & !0x1fff)
        }
        Precision::Bf16 => half::bf16::from_f32(number).to_f32(),
        Precision::F16 => half::f16::from_f32(number).to_f32(),
        _ => number,
    }
}

/// Adds some terms of each result to `sums`.
fn add_slab<T: SimdFloat>(
    [a, b]: [&[T]; 2],
    product: Product,
    terms: Range<usize>,
    sums: &mut [T],
    monitor: Monitor<'_>,
) -> Result<()> {
    let Product {
        height,
        inner,
        width,
        is_transposed,
        ..
    } = product;
    let depth = terms.len();
    let panels = if is_transposed[1] {
        Panels::new(depth, width, |term, column| {
            b[column * inner + terms.start + term]
        })
    } else {
        Panels::new(depth, width, |term, column| {
            b[(terms.start + term) * width + column]
        })
    };

    let block_count = height
        .div_ceil(GEMM_ROWS)
        .next_multiple_of(rayon::current_num_threads());
    let block_height = height.div_ceil(block_count).next_multiple_of(TILE_ROWS);
    let blocks = sums.par_chunks_mut(block_height * width).enumerate();
    blocks.try_for_each(|(index, sums)| {
        monitor.check()?;
        let own = index * block_height..index * block_height + sums.len() / width;
        let mut turned = Vec::new();
        let rows = if is_transposed[0] {
            // An odd pitch in cache lines spreads the rows over the cache's sets.
            let pitch = (depth.div_ceil(Panels::<T>::PANEL_WIDTH) | 1) * Panels::<T>::PANEL_WIDTH;
            turned.resize(own.len() * pitch, T::zero());
            for (term, column) in a[terms.start * height..]
                .chunks(height)
                .take(depth)
                .enumerate()
            {
                for (row, &number) in turned.chunks_mut(pitch).zip(&column[own.clone()]) {
                    row[term] = number;
                }
            }
            Vec::from_iter(turned.chunks(pitch))
        } else {
            Vec::from_iter(own.map(|row| &a[row * inner..][terms.clone()]))
        };
        panels.add_terms::<false>(Arch::new(), &rows, sums);
        Ok(())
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
    pub fn new(inner: usize, width: usize, element: impl Fn(usize, usize) -> T + Sync) -> Self {
        let panel_len = inner * Self::PANEL_WIDTH;
        let mut numbers = bytemuck::zeroed_vec(width.div_ceil(Self::PANEL_WIDTH) * panel_len);
        let panels = numbers.par_chunks_mut(panel_len).enumerate();
        panels
            .with_min_len(CHUNK_LEN.div_ceil(panel_len))
            .for_each(|(index, panel)| {
                for (row, line) in panel.chunks_exact_mut(Self::PANEL_WIDTH).enumerate() {
                    for (column, number) in (index * Self::PANEL_WIDTH..width).zip(line) {
                        *number = element(row, column);
                    }
                }
            });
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
