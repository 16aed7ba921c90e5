//! Moves the rows of dense matrices: lookup, update, scatter-add, and a blocked transpose.

use super::{RowBlocks, SimdFloat};
use crate::backend::Monitor;
use crate::buffer::{Vector, VectorMut};
use crate::error::Result;
use crate::tuning::CHUNK_LEN;

/// The tile of the input that a transpose moves at a time. Its cache lines all stay in the L1 cache.
const TILE_ROWS: usize = 64;
const TILE_COLUMNS: usize = 16;

pub(super) fn transpose<T: SimdFloat>(
    matrix: &[T],
    width: usize,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let height = matrix.len() / width;
    let blocks = RowBlocks {
        height: width,
        width: height,
        rows_per_block: TILE_COLUMNS,
    };
    blocks.fill(monitor, |first_column, block: &mut [T]| {
        for (tile, rows) in matrix.chunks(TILE_ROWS * width).enumerate() {
            for (column, output_row) in (first_column..).zip(block.chunks_mut(height)) {
                for (output, row) in output_row[tile * TILE_ROWS..]
                    .iter_mut()
                    .zip(rows.chunks(width))
                {
                    *output = row[column];
                }
            }
        }
    })
}

pub(super) fn take<T: SimdFloat>(
    matrix: &[T],
    indices: &[u32],
    width: usize,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let blocks = RowBlocks {
        height: indices.len(),
        width,
        rows_per_block: CHUNK_LEN.div_ceil(width),
    };
    blocks.fill(monitor, |first_row, block: &mut [T]| {
        for (output, &index) in block.chunks_mut(width).zip(&indices[first_row..]) {
            let start = index as usize * width;
            if let Some(row) = matrix.get(start..start + width) {
                output.copy_from_slice(row);
            }
        }
    })
}

pub(super) fn put<T: SimdFloat>(
    matrix: Vector<T>,
    indices: &[u32],
    rows: &[T],
    width: usize,
) -> Result<Vector<T>> {
    let mut matrix = VectorMut::from_vector(matrix)?;
    let elements = matrix.as_mut_slice();
    for (&index, row) in indices.iter().zip(rows.chunks(width)) {
        let start = index as usize * width;
        if let Some(output) = elements.get_mut(start..start + width) {
            output.copy_from_slice(row);
        }
    }
    Ok(matrix.freeze())
}

/// Each core owns a range of the output's rows, and scans all indices for those. So there are no
/// atomics, and each sum is taken in order.
pub(super) fn scatter_add<T: SimdFloat>(
    indices: &[u32],
    rows: &[T],
    height: usize,
    width: usize,
    monitor: Monitor<'_>,
) -> Result<Vector<T>> {
    let block_count = rayon::current_num_threads().min(rows.len().div_ceil(CHUNK_LEN));
    let blocks = RowBlocks {
        height,
        width,
        rows_per_block: height.div_ceil(block_count),
    };
    blocks.fill(monitor, |first_row, block: &mut [T]| {
        let own_rows = first_row..first_row + block.len() / width;
        for (&index, row) in indices.iter().zip(rows.chunks_exact(width)) {
            if own_rows.contains(&(index as usize)) {
                let sums = &mut block[(index as usize - first_row) * width..];
                for (sum, &term) in sums.iter_mut().zip(row) {
                    *sum = *sum + term;
                }
            }
        }
    })
}
