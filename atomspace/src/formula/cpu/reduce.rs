//! Sums and extremes.

use std::iter::repeat;

use super::Job;
use super::lanes::Real;
use crate::error::Result;
use crate::formula::Reduction;
use crate::formula::backend::Data;

/// Up to this length a sum runs from first to last, as the reference's does.
const LONGEST_IN_ORDER: usize = 1024;
/// Partial results kept side by side, which is what lets a loop use SIMD.
const LANES: usize = 16;

pub(super) fn reduce<T: Real>(job: &Job<'_>, reduction: Reduction) -> Result<Data> {
    if reduction == Reduction::Sum {
        return Ok(T::wrap(vec![sum(job)?]));
    }
    let (extreme, position) = extreme::<T>(job, reduction)?;
    Ok(if reduction.gives_position() {
        Data::F64([position as f64].into())
    } else {
        T::wrap(vec![extreme])
    })
}

fn sum<T: Real>(job: &Job<'_>) -> Result<T> {
    let partial_sums = job.each_share(repeat(()), |worker, range, ()| {
        let mut totals = [T::zero(); LANES];
        worker.each_block(range, |block| {
            let elements = block.result::<T>();
            if job.len <= LONGEST_IN_ORDER {
                totals[0] = elements
                    .iter()
                    .fold(totals[0], |total, &element| total + element);
                return;
            }
            job.plan.arch.dispatch(
                #[inline(always)]
                || {
                    let sums = fold_lanes(elements, T::zero(), |a, b| a + b);
                    totals = std::array::from_fn(|lane| totals[lane] + sums[lane]);
                },
            );
        });
        sum_by_halves(&totals)
    })?;
    Ok(sum_by_halves(&partial_sums))
}

#[inline(always)]
fn fold_lanes<T: Real>(elements: &[T], start: T, fold: impl Fn(T, T) -> T) -> [T; LANES] {
    let (mut lanes, (rows, rest)) = ([start; LANES], elements.as_chunks::<LANES>());
    for row in rows {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], row[lane]);
        }
    }
    let rest: [T; LANES] = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(start));
    std::array::from_fn(|lane| fold(lanes[lane], rest[lane]))
}

fn sum_by_halves<T: Real>(terms: &[T]) -> T {
    match terms.split_at(terms.len() / 2) {
        ([], only) => only[0],
        (first, second) => sum_by_halves(first) + sum_by_halves(second),
    }
}

fn extreme<T: Real>(job: &Job<'_>, reduction: Reduction) -> Result<(T, usize)> {
    let better = |best: (T, usize), later: (T, usize)| {
        if reduction.prefers(later.0, best.0) {
            later
        } else {
            best
        }
    };
    let sign = if reduction.seeks_least() {
        -T::one()
    } else {
        T::one()
    };
    let candidates = job.each_share(repeat(()), |worker, range, ()| {
        let mut best = (T::nan(), range.start);
        worker.each_block(range, |block| {
            let elements = block.result::<T>();
            // Most blocks hold nothing better, which SIMD finds out quickly.
            let bar = best.0 * sign;
            let any_better = job.plan.arch.dispatch(
                #[inline(always)]
                || {
                    elements
                        .iter()
                        .fold(false, |any, &element| any | (element * sign > bar))
                },
            );
            if any_better || bar.is_nan() {
                best = elements
                    .iter()
                    .copied()
                    .zip(block.start()..)
                    .fold(best, better);
            }
        });
        best
    })?;
    Ok(candidates.into_iter().fold((T::nan(), 0), better))
}
