//! The cross-entropy of rows of logits, and its gradient.

use super::simd::fold_lanes;
use super::{RowBlocks, SimdFloat};
use crate::backend::Monitor;
use crate::buffer::Vector;
use crate::error::Result;
use crate::simd::vectorized;
use crate::tuning::CHUNK_LEN;

/// The losses, and the normalizers.
pub(super) fn losses<T: SimdFloat>(
    logits: &[T],
    targets: &[u32],
    width: usize,
    monitor: Monitor<'_>,
) -> Result<[Vector<T>; 2]> {
    let blocks = RowBlocks {
        height: targets.len(),
        width: 2,
        rows_per_block: CHUNK_LEN.div_ceil(width),
    };
    let pairs = blocks.fill(monitor, |first_row, block: &mut [T]| {
        for (index, pair) in (first_row..).zip(block.chunks_mut(2)) {
            let row = &logits[index * width..][..width];
            let [peak, sum] = vectorized(
                #[inline(always)]
                || peak_and_sum(row),
            );
            pair[0] = peak - row[targets[index] as usize] + sum.ln();
            pair[1] = peak + sum.ln();
        }
    })?;
    Ok([0, 1].map(|first| pairs.iter().skip(first).step_by(2).copied().collect()))
}

/// The greatest element, and the sum of the exponentials after that is subtracted.
#[inline(always)]
fn peak_and_sum<T: SimdFloat>(row: &[T]) -> [T; 2] {
    let greater = |a: T, b: T| if b > a { b } else { a };
    let peak = fold_lanes([row], T::min_value(), |[x]| x, greater);
    let sum = fold_lanes(
        [row],
        T::zero(),
        #[inline(always)]
        |[x]| (x - peak).quick_exp(),
        |a, b| a + b,
    );
    [peak, sum]
}

pub(super) fn gradient<T: SimdFloat>(
    logits: &[T],
    targets: &[u32],
    normalizers: &[T],
    weights: &[T],
    width: usize,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let blocks = RowBlocks {
        height: targets.len(),
        width,
        rows_per_block: CHUNK_LEN.div_ceil(width),
    };
    blocks.fill(monitor, |first_row, block: &mut [T]| {
        for (index, output) in (first_row..).zip(block.chunks_mut(width)) {
            let normalizer = normalizers[index];
            let weight = weights[index];
            vectorized(
                #[inline(always)]
                || {
                    for (share, &logit) in output.iter_mut().zip(&logits[index * width..]) {
                        *share = weight * (logit - normalizer).quick_exp();
                    }
                },
            );
            let target = &mut output[targets[index] as usize];
            *target = *target - weight;
        }
    })
}
