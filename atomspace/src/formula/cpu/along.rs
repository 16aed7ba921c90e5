//! Reductions along one axis. Each result takes its terms from first to last, and sums in doubles.

use rayon::prelude::*;

use super::Job;
use super::lanes::Real;
use crate::error::Result;
use crate::formula::Reduction;
use crate::formula::backend::{Data, Instruction, Launch};

/// The results that are worked on together: a stretch of a row that fits the first-level cache.
const COLUMNS: usize = 1024;

pub(super) fn reduce<T: Real>(
    job: &Job<'_>,
    launch: &Launch<'_>,
    reduction: Reduction,
    [extent, inner]: [usize; 2],
) -> Result<Data> {
    let computed;
    let terms = match launch.kernel.steps[launch.kernel.result].instruction {
        Instruction::Load { input } => T::slice(&launch.inputs[input]),
        _ => {
            computed = job.store::<T>(|_| ())?;
            &computed
        }
    };
    let mut results = vec![0.0; launch.output_len];
    let slabs = results
        .par_chunks_mut(inner)
        .zip(terms.par_chunks(extent * inner));
    slabs
        .with_min_len(super::SHARE.div_ceil(extent * inner))
        .for_each(|(results, slab)| {
            let reduce = |(at, results): (usize, &mut [f64])| {
                let rows = slab.chunks_exact(inner).map(|row| &row[at * COLUMNS..]);
                if reduction == Reduction::Sum {
                    add_rows(results, rows)
                } else {
                    compare_rows(results, rows, reduction)
                }
            };
            if inner <= COLUMNS {
                reduce((0, results))
            } else {
                results.par_chunks_mut(COLUMNS).enumerate().for_each(reduce)
            }
        });
    Ok(if reduction.gives_position() {
        Data::F64(results.into())
    } else {
        T::wrap(results.into_iter().map(T::from_double).collect())
    })
}

fn add_rows<'a, T: Real>(sums: &mut [f64], rows: impl Iterator<Item = &'a [T]>) {
    if let [only] = sums {
        *only = rows.fold(0.0, |sum, row| sum + row[0].to_double());
        return;
    }
    rows.for_each(|row| {
        sums.iter_mut()
            .zip(row)
            .for_each(|(sum, term)| *sum += term.to_double())
    });
}

fn compare_rows<'a, T: Real>(
    results: &mut [f64],
    rows: impl Iterator<Item = &'a [T]>,
    reduction: Reduction,
) {
    let mut best: smallvec::SmallVec<[_; 4]> = smallvec::smallvec![(T::nan(), 0); results.len()];
    for (position, row) in rows.enumerate() {
        for (best, &later) in best
            .iter_mut()
            .zip(row)
            .filter(|(best, later)| reduction.prefers(**later, best.0))
        {
            *best = (later, position);
        }
    }
    for (result, (extreme, position)) in results.iter_mut().zip(best) {
        *result = if reduction.gives_position() {
            position as f64
        } else {
            extreme.to_double()
        };
    }
}
