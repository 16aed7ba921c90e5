//! Reduces along one axis. Each result takes its terms from first to last, and sums are in `f64`.
//!
//! The elements are seen as slabs of `extent` rows, each `inner` long. A slab's rows are combined
//! column by column, so memory is read in order.

use rayon::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::pass::Pass;
use super::reduce::Extreme;
use super::{Real, sinks};
use crate::backend::{Data, HostElement, Instruction};
use crate::error::Result;
use crate::ops::Reduction;
use crate::tuning::{AXIS_BLOCK_LEN, CHUNK_LEN};

/// The axis that is reduced.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub extent: usize,
    /// The distance between two of its elements.
    pub inner: usize,
}

pub(super) fn reduce<T: Real>(
    pass: &mut Pass<'_>,
    reduction: Reduction,
    axis: Axis,
) -> Result<Data> {
    let launch = pass.launch();
    let computed;
    let terms: &[T] = match launch.kernel[launch.kernel.result].instruction {
        Instruction::Load { input } => T::vector_of(launch.input(input)),
        _ => {
            computed = sinks::store::<T>(pass)?;
            &computed
        }
    };

    let slab_len = axis.extent * axis.inner;
    let mut results = vec![0.0; launch.output_len];
    let slabs = results
        .par_chunks_mut(axis.inner)
        .zip(terms.par_chunks(slab_len));
    slabs
        .with_min_len(CHUNK_LEN.div_ceil(slab_len))
        .for_each(|(results, slab)| {
            if axis.inner <= AXIS_BLOCK_LEN {
                return reduce_columns(reduction, slab, axis, 0, results);
            }
            results
                .par_chunks_mut(AXIS_BLOCK_LEN)
                .enumerate()
                .for_each(|(block, results)| {
                    reduce_columns(reduction, slab, axis, block * AXIS_BLOCK_LEN, results);
                });
        });

    Ok(if reduction.returns_position() {
        results.into()
    } else {
        T::into_data(results.into_iter().map(T::from_f64).collect())
    })
}

/// Reduces one column of a slab for each of the `results`.
fn reduce_columns<T: Real>(
    reduction: Reduction,
    slab: &[T],
    axis: Axis,
    first_column: usize,
    results: &mut [f64],
) {
    let rows = slab
        .chunks_exact(axis.inner)
        .map(|row| &row[first_column..]);
    if reduction == Reduction::Sum {
        add_rows(rows, results);
    } else {
        compare_rows(reduction, rows, results);
    }
}

fn add_rows<'a, T: Real>(rows: impl Iterator<Item = &'a [T]>, sums: &mut [f64]) {
    // A single sum stays in a register.
    if let [only] = sums {
        *only = rows.fold(0.0, |sum, row| sum + HostElement::to_f64(row[0]));
        return;
    }
    for row in rows {
        for (sum, &term) in sums.iter_mut().zip(row) {
            *sum += HostElement::to_f64(term);
        }
    }
}

fn compare_rows<'a, T: Real>(
    reduction: Reduction,
    rows: impl Iterator<Item = &'a [T]>,
    results: &mut [f64],
) {
    let mut extremes: SmallVec<[Extreme<T>; 4]> = smallvec![Extreme::none(0); results.len()];
    for (position, row) in rows.enumerate() {
        for (extreme, &element) in extremes.iter_mut().zip(row) {
            extreme.offer(reduction, element, position);
        }
    }
    for (result, extreme) in results.iter_mut().zip(extremes) {
        *result = if reduction.returns_position() {
            extreme.position as f64
        } else {
            HostElement::to_f64(extreme.value)
        };
    }
}
