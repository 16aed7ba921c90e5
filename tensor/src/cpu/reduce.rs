//! Reduces all elements to one: a pairwise sum, or an extreme with its position.

use std::iter::repeat;

use super::Real;
use super::pass::Pass;
use crate::backend::Data;
use crate::error::Result;
use crate::limits::MAX_ORDERED_SUM_ON_CPU;
use crate::ops::Reduction;
use crate::simd::vectorized;
use crate::tuning::SUM_LANES;

/// The best element so far.
#[derive(Clone, Copy)]
pub(super) struct Extreme<T> {
    pub value: T,
    pub position: usize,
}

impl<T: Real> Extreme<T> {
    /// What is found where all elements from `position` on are NaN.
    pub fn none(position: usize) -> Self {
        Self {
            value: T::nan(),
            position,
        }
    }

    /// Takes the element at a later position, if it is better.
    #[inline(always)]
    pub fn offer(&mut self, reduction: Reduction, value: T, position: usize) {
        if reduction.prefers(value, self.value) {
            *self = Self { value, position };
        }
    }
}

pub(super) fn reduce<T: Real>(pass: &mut Pass<'_>, reduction: Reduction) -> Result<Data> {
    if reduction == Reduction::Sum {
        return Ok(T::into_data([sum(pass)?].into()));
    }
    let extreme = extreme::<T>(pass, reduction)?;
    Ok(if reduction.returns_position() {
        Data::F64([extreme.position as f64].into())
    } else {
        T::into_data([extreme.value].into())
    })
}

fn sum<T: Real>(pass: &mut Pass<'_>) -> Result<T> {
    let is_ordered = pass.launch().len <= MAX_ORDERED_SUM_ON_CPU;
    let chunk_sums = pass.map_chunks(repeat(()), |chunk, ()| {
        let mut totals = [T::zero(); SUM_LANES];
        chunk.for_each_block(|block| {
            let terms = block.result::<T>();
            if is_ordered {
                for &term in terms {
                    totals[0] = totals[0] + term;
                }
                return;
            }
            vectorized(
                #[inline(always)]
                || totals = add_lanes(totals, lane_sums(terms)),
            );
        });
        pairwise_sum(&totals)
    })?;
    Ok(pairwise_sum(&chunk_sums))
}

/// Lane `i` gets every term whose position is `i` modulo the number of lanes.
#[inline(always)]
fn lane_sums<T: Real>(terms: &[T]) -> [T; SUM_LANES] {
    let (rows, rest) = terms.as_chunks::<SUM_LANES>();
    let mut sums = [T::zero(); SUM_LANES];
    for &row in rows {
        sums = add_lanes(sums, row);
    }
    add_lanes(
        sums,
        std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(T::zero())),
    )
}

#[inline(always)]
fn add_lanes<T: Real>(mut sums: [T; SUM_LANES], terms: [T; SUM_LANES]) -> [T; SUM_LANES] {
    for lane in 0..SUM_LANES {
        sums[lane] = sums[lane] + terms[lane];
    }
    sums
}

/// There is at least one term.
fn pairwise_sum<T: Real>(terms: &[T]) -> T {
    match terms.split_at(terms.len() / 2) {
        ([], only) => only[0],
        (first, second) => pairwise_sum(first) + pairwise_sum(second),
    }
}

fn extreme<T: Real>(pass: &mut Pass<'_>, reduction: Reduction) -> Result<Extreme<T>> {
    let sign = if reduction.is_minimum() {
        -T::one()
    } else {
        T::one()
    };
    let chunk_extremes = pass.map_chunks(repeat(()), |chunk, ()| {
        let mut best = Extreme::<T>::none(chunk.positions.start);
        chunk.for_each_block(|block| {
            // Most blocks hold nothing better, which SIMD finds out quickly.
            let elements = block.result::<T>();
            let threshold = best.value * sign;
            let has_better = vectorized(
                #[inline(always)]
                || {
                    elements.iter().fold(false, |found, &element| {
                        found | (element * sign > threshold)
                    })
                },
            );
            if has_better || threshold.is_nan() {
                for (offset, &element) in elements.iter().enumerate() {
                    best.offer(reduction, element, block.start() + offset);
                }
            }
        });
        best
    })?;

    let mut best = Extreme::none(0);
    for Extreme { value, position } in chunk_extremes {
        best.offer(reduction, value, position);
    }
    Ok(best)
}
