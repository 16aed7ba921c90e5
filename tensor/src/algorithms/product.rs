//! The product of two sparse matrices (SpGEMM), by Gustavson's algorithm in two passes: one counts
//! each row's entries, and one fills them in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Graph;
use super::accumulator::Accumulator;
use crate::backend::{Monitor, NO_INDEX};
use crate::buffer::{Csr, Vector, VectorMut};
use crate::error::{Result, ShapeError};
use crate::limits::MAX_EXTENT;
use crate::tuning::NODES_PER_TASK;

/// Where each row of `a` times `b` starts. It stops as soon as there are too many entries.
pub fn product_offsets(
    a: Graph<'_>,
    b: Graph<'_>,
    width: usize,
    monitor: Monitor<'_>,
) -> Result<Vec<u32>> {
    let total = AtomicUsize::new(0);
    let mut offsets = vec![0; a.node_count() + 1];
    let tasks = offsets[1..].par_chunks_mut(NODES_PER_TASK).enumerate();
    // For each column, the last row that had it.
    let new_marks = || vec![NO_INDEX; width];
    tasks.try_for_each_init(new_marks, |marks, (task, lens)| -> Result<()> {
        for (len, row) in lens.iter_mut().zip((task * NODES_PER_TASK) as u32..) {
            monitor.check()?;
            for &inner in a.neighbours(row) {
                for &column in b.neighbours(inner) {
                    *len += u32::from(std::mem::replace(&mut marks[column as usize], row) != row);
                }
            }
        }
        let own: usize = lens.iter().map(|&len| len as usize).sum();
        let extent = total.fetch_add(own, Relaxed) + own;
        if extent > MAX_EXTENT {
            return Err(ShapeError::Extent { extent }.into());
        }
        Ok(())
    })?;
    for row in 0..a.node_count() {
        offsets[row + 1] += offsets[row];
    }
    Ok(offsets)
}

/// The structure and the entries of `a` times `b`, whose [`product_offsets`] these are. The progress
/// is the rows that are done.
pub fn product(
    a: Graph<'_>,
    b: Graph<'_>,
    width: usize,
    offsets: Vec<u32>,
    monitor: Monitor<'_>,
) -> Result<(Csr, Vector<f64>)> {
    let len = offsets[a.node_count()] as usize;
    let mut columns = VectorMut::<u32>::zeroed(len)?;
    let mut values = VectorMut::<f64>::zeroed(len)?;
    let mut later_columns = columns.as_mut_slice();
    let mut later_values = values.as_mut_slice();
    let mut tasks = Vec::new();
    for first in (0..a.node_count()).step_by(NODES_PER_TASK) {
        let end = a.node_count().min(first + NODES_PER_TASK);
        let len = (offsets[end] - offsets[first]) as usize;
        tasks.push((
            first as u32..end as u32,
            later_columns.split_off_mut(..len).unwrap_or_default(),
            later_values.split_off_mut(..len).unwrap_or_default(),
        ));
    }

    let done = AtomicUsize::new(0);
    tasks.into_par_iter().try_for_each_init(
        || Accumulator::new(width),
        |sums, (rows, columns, values)| -> Result<()> {
            monitor.report(done.fetch_add(rows.len(), Relaxed))?;
            let mut start = 0;
            for row in rows {
                monitor.check()?;
                for (inner, left) in a.edges(row) {
                    sums.add_all(b.edges(inner).map(|(column, right)| (column, left * right)));
                }
                let own = &mut columns[start..][..sums.indices().len()];
                own.copy_from_slice(sums.indices());
                own.sort_unstable();
                for (value, &column) in values[start..].iter_mut().zip(&*own) {
                    *value = sums.get(column);
                }
                start += own.len();
                sums.clear();
            }
            Ok(())
        },
    )?;
    Ok((
        Csr::new(offsets.into(), columns.freeze(), width),
        values.freeze(),
    ))
}
