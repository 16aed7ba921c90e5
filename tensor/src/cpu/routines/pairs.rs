//! Scores pairs of rows, and takes the gradient of that, without listing the rows of any pair.

use super::simd::fold_lanes;
use super::{RowBlocks, SimdFloat};
use crate::backend::{Monitor, Pairing, Pairs};
use crate::buffer::{Csr, Vector};
use crate::error::Result;
use crate::simd::vectorized;
use crate::tuning::{CHUNK_LEN, PAIRED_QUERIES};

pub(super) fn scores<T: SimdFloat>(
    queries: &[T],
    table: &[T],
    candidates: Option<&[u32]>,
    Pairs {
        pairing,
        width,
        count,
    }: Pairs,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let blocks = RowBlocks {
        height: queries.len() / width,
        width: count,
        rows_per_block: PAIRED_QUERIES.max(CHUNK_LEN / (count * width)),
    };
    blocks.fill(monitor, |first_row, block: &mut [T]| {
        vectorized(
            #[inline(always)]
            || {
                for column in 0..count {
                    for (query, scores) in (first_row..).zip(block.chunks_mut(count)) {
                        let row =
                            candidates.map_or(column, |all| all[query * count + column] as usize);
                        let [a, b] = [
                            &queries[query * width..][..width],
                            &table[row * width..][..width],
                        ];
                        scores[column] = score(pairing, a, b);
                    }
                }
            },
        );
    })
}

#[inline(always)]
fn score<T: SimdFloat>(pairing: Pairing, a: &[T], b: &[T]) -> T {
    let add = |sum: T, term: T| sum + term;
    match pairing {
        Pairing::Dot => fold_lanes([a, b], T::zero(), |[x, y]| x * y, add),
        Pairing::Manhattan => fold_lanes([a, b], T::zero(), |[x, y]| (x - y).abs(), add),
        Pairing::Squares => fold_lanes([a, b], T::zero(), |[x, y]| (x - y) * (x - y), add),
        Pairing::Moduli => {
            let half = a.len() / 2;
            let parts = [&a[..half], &b[..half], &a[half..], &b[half..]];
            fold_lanes(parts, T::zero(), |[x, y, u, v]| modulus(x - y, u - v), add)
        }
    }
}

#[inline(always)]
fn modulus<T: SimdFloat>(real: T, imaginary: T) -> T {
    (real * real + imaginary * imaginary).sqrt()
}

/// `sides` are the queries and the table.
pub(super) fn gradient<T: SimdFloat>(
    sides: [&[T]; 2],
    candidates: &[u32],
    weights: &[T],
    Pairs {
        pairing,
        width,
        count,
    }: Pairs,
    of_table: bool,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let own = sides[usize::from(of_table)];
    let other = sides[usize::from(!of_table)];
    let height = own.len() / width;
    let mut by_candidate = None;
    if of_table {
        let pairs = Vec::from_iter(candidates.iter().zip(0..).map(|(&row, pair)| [row, pair]));
        by_candidate = Some(Csr::from_pairs(&pairs, height, pairs.len())?.csr);
    }

    let blocks = RowBlocks {
        height,
        width,
        rows_per_block: (CHUNK_LEN * height)
            .div_ceil(weights.len() * width)
            .clamp(1, CHUNK_LEN),
    };
    blocks.fill(monitor, |first_row, block: &mut [T]| {
        vectorized(
            #[inline(always)]
            || {
                for (row, sums) in (first_row..).zip(block.chunks_mut(width)) {
                    let positions = by_candidate
                        .as_ref()
                        .map_or(row * count..(row + 1) * count, |csr| csr.row(row));
                    for position in positions {
                        let (pair, partner) = match &by_candidate {
                            Some(csr) => {
                                let pair = csr.columns()[position] as usize;
                                (pair, pair / count)
                            }
                            None => (position, candidates[position] as usize),
                        };
                        let [a, b] = [
                            &own[row * width..][..width],
                            &other[partner * width..][..width],
                        ];
                        add_gradient(pairing, weights[pair], a, b, sums);
                    }
                }
            },
        );
    })
}

/// Adds `weight` times the gradient of a score with respect to `own`. Each score is symmetric.
#[inline(always)]
fn add_gradient<T: SimdFloat>(pairing: Pairing, weight: T, own: &[T], other: &[T], sums: &mut [T]) {
    let zero = T::zero();
    match pairing {
        Pairing::Dot => add_each(own, other, sums, |_, y| weight * y),
        Pairing::Manhattan => add_each(own, other, sums, |x, y| {
            (if x > y { weight } else { zero }) - (if x < y { weight } else { zero })
        }),
        Pairing::Squares => add_each(own, other, sums, |x, y| (weight + weight) * (x - y)),
        Pairing::Moduli => {
            let half = own.len() / 2;
            let (reals, imaginaries) = sums.split_at_mut(half);
            let parts = [
                &own[..half],
                &other[..half],
                &own[half..][..half],
                &other[half..][..half],
            ];
            for (index, (real_sum, imaginary_sum)) in
                (0..half).zip(reals.iter_mut().zip(imaginaries))
            {
                let real = parts[0][index] - parts[1][index];
                let imaginary = parts[2][index] - parts[3][index];
                let length = modulus(real, imaginary);
                let scale = if length > zero { weight / length } else { zero };
                *real_sum = *real_sum + scale * real;
                *imaginary_sum = *imaginary_sum + scale * imaginary;
            }
        }
    }
}

#[inline(always)]
fn add_each<T: SimdFloat>(own: &[T], other: &[T], sums: &mut [T], term: impl Fn(T, T) -> T) {
    for ((sum, &x), &y) in sums.iter_mut().zip(own).zip(other) {
        *sum = *sum + term(x, y);
    }
}
