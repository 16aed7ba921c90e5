//! The product of two sparse matrices (SpGEMM), by Gustavson's algorithm in two passes: one counts
//! each row's entries, and one fills them in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::accumulator::Accumulator;
use super::{Graph, SparseGraph, vectors_of};
use crate::backend::{GraphProgram, Monitor, NO_INDEX};
use crate::buffer::{Csr, Vector, VectorMut};
use crate::error::{Result, ShapeError};
use crate::limits::MAX_EXTENT;
use crate::runtime::Runtime;
use crate::tuning::{CHUNK_LEN, MIN_GPU_TERMS, NODES_PER_TASK, WORK_PER_TERM};

/// The multiplications in a product. It has no more entries than that.
pub fn product_terms([a, b]: [SparseGraph<'_>; 2]) -> usize {
    let b = Graph::new(b);
    let inner = a.csr.columns().par_iter().with_min_len(CHUNK_LEN);
    inner.map(|&row| b.entries(row).len()).sum()
}

/// The entries of a product, unless they are too many for a matrix.
pub fn product_entries([a, b]: [SparseGraph<'_>; 2], monitor: Monitor<'_>) -> Result<usize> {
    let offsets = product_offsets(Graph::new(a), Graph::new(b), b.csr.width(), monitor)?;
    Ok(offsets[a.csr.height()] as usize)
}

/// The structure and the entries of a product, of which there are no more than `max_entries`. The terms of
/// each are added in the order of the left side's entries. The progress is the rows that are done.
pub fn product(
    runtime: &Runtime<'_>,
    factors: [SparseGraph<'_>; 2],
    max_entries: usize,
) -> Result<(Csr, Vector<f64>)> {
    let monitor = runtime.monitor();
    let work = match max_entries {
        ..MIN_GPU_TERMS => 0,
        terms => terms * WORK_PER_TERM,
    };
    if max_entries > 0 {
        let inputs = factors.map(vectors_of).concat();
        let found = runtime.on_device(GraphProgram::Product, work, &inputs, |device| {
            device.product(factors, max_entries, monitor)
        })?;
        if let Some(product) = found {
            return Ok(product);
        }
    }
    let width = factors[1].csr.width();
    let [a, b] = factors.map(Graph::new);
    let offsets = product_offsets(a, b, width, monitor)?;
    fill(a, b, width, offsets, monitor)
}

/// Where each row of `a` times `b` starts. It stops as soon as there are too many entries.
fn product_offsets(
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

fn fill(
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
