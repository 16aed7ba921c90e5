//! Dense products: of rows with one vector, and of rows with many, in tiles of registers.

use pulp::{Arch, Simd, WithSimd};

use super::{Cpu, Packed, SHARE};
use crate::error::Result;
use crate::formula::backend::Data;

/// The rows of a tile. With two registers for each, that takes 12 of AVX2's 16.
const TILE: usize = 6;
/// The bytes across a panel.
const PANEL: usize = 64;
/// The terms of one pass, whose part of a panel stays in the first-level cache.
const DEPTH: usize = 384;
/// The rows of one pass, which stay in the second.
pub const BLOCK: usize = 16 * TILE;

/// The sum of the terms of two rows: their products; or with `DISTANCE`, their squared differences.
#[inline]
pub fn sum_of_terms<T: Packed, const DISTANCE: bool>(arch: Arch, a: &[T], b: &[T]) -> T {
    struct Terms<'a, T, const DISTANCE: bool>(&'a [T], &'a [T]);
    impl<T: Packed, const DISTANCE: bool> WithSimd for Terms<'_, T, DISTANCE> {
        type Output = T;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> T {
            let lanes = size_of::<T::Pack<S>>() / size_of::<T>();
            let (a, b) = (
                self.0.chunks_exact(2 * lanes),
                self.1.chunks_exact(2 * lanes),
            );
            let mut rest = T::zero();
            for (&a, &b) in a.remainder().iter().zip(b.remainder()) {
                rest = rest + if DISTANCE { (a - b) * (a - b) } else { a * b };
            }
            let mut sums = [T::splat(simd, T::zero()); 2];
            for (a, b) in a.zip(b) {
                let [a, b] = [a, b].map(bytemuck::cast_slice::<T, T::Pack<S>>);
                sums[0] = T::add_term::<S, DISTANCE>(simd, sums[0], a[0], b[0]);
                sums[1] = T::add_term::<S, DISTANCE>(simd, sums[1], a[1], b[1]);
            }
            T::total(simd, sums[0]) + T::total(simd, sums[1]) + rest
        }
    }
    arch.dispatch(Terms::<T, DISTANCE>(a, b))
}

/// The right side of a product, cut into strips of columns that are read from top to bottom.
pub struct Panels<T> {
    numbers: Vec<T>,
    inner: usize,
    width: usize,
}

impl<T: Packed> Panels<T> {
    const ACROSS: usize = PANEL / size_of::<T>();

    pub fn new(inner: usize, width: usize, element: impl Fn(usize, usize) -> T) -> Self {
        let mut numbers = Vec::with_capacity(inner * width.next_multiple_of(Self::ACROSS));
        for first in (0..width).step_by(Self::ACROSS) {
            for row in 0..inner {
                let padded = |column| {
                    if column < width {
                        element(row, column)
                    } else {
                        T::zero()
                    }
                };
                numbers.extend((first..first + Self::ACROSS).map(padded));
            }
        }
        Self {
            numbers,
            inner,
            width,
        }
    }

    /// Adds the sums of terms of these rows with every column to `out`, row after row.
    pub fn add_terms<const DISTANCE: bool>(&self, arch: Arch, rows: &[&[T]], out: &mut [T]) {
        arch.dispatch(Pass::<T, DISTANCE> {
            panels: self,
            rows,
            out,
        });
    }
}

struct Pass<'a, T, const DISTANCE: bool> {
    panels: &'a Panels<T>,
    rows: &'a [&'a [T]],
    out: &'a mut [T],
}

impl<T: Packed, const DISTANCE: bool> WithSimd for Pass<'_, T, DISTANCE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (&Panels { inner, width, .. }, across) = (self.panels, Panels::<T>::ACROSS);
        let pair = 2 * size_of::<T::Pack<S>>() / size_of::<T>();
        for start in (0..inner).step_by(DEPTH) {
            let depth = DEPTH.min(inner - start);
            for first in (0..width).step_by(pair) {
                let panel = &self.panels.numbers[(first / across * inner + start) * across..];
                let panel = bytemuck::cast_slice(&panel[..depth * across]);
                for (rows, out) in self
                    .rows
                    .chunks(TILE)
                    .zip(self.out.chunks_mut(TILE * width))
                {
                    let mut parts = [&rows[0][..0]; TILE];
                    for (at, part) in parts.iter_mut().enumerate() {
                        *part = &rows[at.min(rows.len() - 1)][start..start + depth];
                    }
                    let sums = tile::<S, T, DISTANCE>(simd, parts, panel, first % across / pair);
                    for (out, sums) in out.chunks_mut(width).zip(&sums) {
                        for (out, &sum) in out[first..].iter_mut().zip(bytemuck::cast_slice(sums)) {
                            *out = *out + sum;
                        }
                    }
                }
            }
        }
    }
}

/// The sums of terms of some rows with one `pair` of registers across a panel.
#[inline(always)]
fn tile<S: Simd, T: Packed, const DISTANCE: bool>(
    simd: S,
    rows: [&[T]; TILE],
    panel: &[T::Pack<S>],
    pair: usize,
) -> [[T::Pack<S>; 2]; TILE] {
    let across = PANEL / size_of::<T::Pack<S>>();
    let (mut sums, depth) = ([[T::splat(simd, T::zero()); 2]; TILE], panel.len() / across);
    let [a, b, c, d, e, f] = rows;
    let rows = [
        &a[..depth],
        &b[..depth],
        &c[..depth],
        &d[..depth],
        &e[..depth],
        &f[..depth],
    ];
    for (k, line) in (0..depth).zip(panel.chunks_exact(across)) {
        let right = [line[2 * pair % across], line[2 * pair % across + 1]];
        for (sums, row) in sums.iter_mut().zip(rows) {
            let left = T::splat(simd, row[k]);
            sums[0] = T::add_term::<S, DISTANCE>(simd, sums[0], left, right[0]);
            sums[1] = T::add_term::<S, DISTANCE>(simd, sums[1], left, right[1]);
        }
    }
    sums
}

impl Cpu<'_> {
    pub(super) fn multiply_dense<T: Packed>(self, a: &[T], b: &[T], inner: usize) -> Result<Data> {
        let (arch, shape @ [_, width]) = (Arch::new(), [a.len() / inner, b.len() / inner]);
        let rows = |first: usize| a[first * inner..].chunks(inner);
        if width == 1 {
            return self.make_rows(shape, SHARE.div_ceil(inner), |first, made: &mut [T]| {
                let sums = rows(first).map(|row| sum_of_terms::<T, false>(arch, row, b));
                made.iter_mut()
                    .zip(sums)
                    .for_each(|(made, sum)| *made = sum);
            });
        }
        let panels = Panels::new(inner, width, |row, column| b[row * width + column]);
        self.make_rows(shape, BLOCK, |first, made: &mut [T]| {
            panels.add_terms::<false>(arch, &Vec::from_iter(rows(first).take(BLOCK)), made);
        })
    }

    pub(super) fn transpose_dense<T: Packed>(self, matrix: &[T], width: usize) -> Result<Data> {
        let height = matrix.len() / width;
        self.make_rows([width, height], 16, |first, made: &mut [T]| {
            for (top, rows) in (0..).step_by(64).zip(matrix.chunks(64 * width)) {
                for (column, made) in (first..).zip(made.chunks_mut(height)) {
                    let pairs = made[top..].iter_mut().zip(rows.chunks(width));
                    pairs.for_each(|(made, row)| *made = row[column]);
                }
            }
        })
    }
}
