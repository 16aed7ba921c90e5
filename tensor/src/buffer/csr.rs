//! Where the entries of a sparse matrix are, in compressed sparse row (CSR) form.
//!
//! The entries' values are not here. They are an ordinary tensor, so formulas over them fuse.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use rayon::prelude::*;

use super::{Vector, VectorMut, csr_sort};
use crate::error::Result;
use crate::tuning::{CSR_CHUNK_LEN, MIN_CSR_BUCKET_LEN};

/// The steps between two points of [`Csr::merge_path`]. `kernels/matrix/path.cl` has the same.
pub const MERGE_PATH_STRIDE: usize = 256;

/// The structure of a sparse matrix. It has fewer than 2^31 rows, columns and entries.
pub struct Csr {
    offsets: Vector<u32>,
    columns: Vector<u32>,
    width: usize,
    merge_path: OnceLock<Vector<u32>>,
    transposed: OnceLock<PermutedCsr>,
}

/// A structure whose entries were sorted from some earlier order.
#[derive(Clone)]
pub struct PermutedCsr {
    /// The sorted entries.
    pub csr: Arc<Csr>,
    /// For each of them, its position in the earlier order.
    pub permutation: Vector<u32>,
}

impl Csr {
    /// `offsets` has the first entry of each row, and then the number of entries. `columns` has
    /// the column of each entry, which is less than `width`.
    pub fn new(offsets: Vector<u32>, columns: Vector<u32>, width: usize) -> Self {
        Self {
            offsets,
            columns,
            width,
            merge_path: OnceLock::new(),
            transposed: OnceLock::new(),
        }
    }

    /// Sorts `[row, column]` pairs, all in range. Equal pairs stay apart, and in their order.
    pub fn from_pairs(pairs: &[[u32; 2]], height: usize, width: usize) -> Result<PermutedCsr> {
        csr_sort::sort(pairs, height, width)
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of stored entries.
    pub fn entry_count(&self) -> usize {
        self.columns.len()
    }

    /// The first entry of each row, and then the number of entries.
    pub fn offsets(&self) -> &Vector<u32> {
        &self.offsets
    }

    /// The column of each entry.
    pub fn columns(&self) -> &Vector<u32> {
        &self.columns
    }

    /// The positions of one row's entries.
    #[inline]
    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The length of the merge path: one step for each entry, and one to end each row.
    pub fn merge_path_len(&self) -> usize {
        self.height() + self.entry_count()
    }

    /// How many rows have ended at every [`MERGE_PATH_STRIDE`]th step, and after the last step.
    ///
    /// Cutting the work at these points gives each worker equally much, however skewed the rows
    /// are. This is the partition of Merrill and Garland's merge-based SpMV.
    pub fn merge_path(&self) -> &Vector<u32> {
        self.merge_path.get_or_init(|| {
            let row_ends = &self.offsets[1..];
            let last_point = self.merge_path_len().div_ceil(MERGE_PATH_STRIDE);
            let mut points = Vec::with_capacity(last_point + 1);
            let mut row = 0;
            for point in 0..=last_point {
                let step = point * MERGE_PATH_STRIDE;
                while row < row_ends.len() && row_ends[row] as usize + row < step {
                    row += 1;
                }
                points.push(row as u32);
            }
            points.into()
        })
    }

    /// Calls `make` with the row and the column of each entry, on all cores.
    pub fn map_entries<T: Pod + Send>(
        &self,
        make: impl Fn(u32, u32) -> T + Sync,
    ) -> Result<Vector<T>> {
        let offsets = &self.offsets[..];
        let mut output = VectorMut::zeroed(self.entry_count())?;
        let chunks = output.as_mut_slice().par_chunks_mut(CSR_CHUNK_LEN);
        chunks.enumerate().for_each(|(chunk_index, chunk)| {
            let first_entry = chunk_index * CSR_CHUNK_LEN;
            let mut row = offsets.partition_point(|&start| start as usize <= first_entry) - 1;
            let columns = &self.columns[first_entry..];
            for (offset, (item, &column)) in chunk.iter_mut().zip(columns).enumerate() {
                while offsets[row + 1] as usize <= first_entry + offset {
                    row += 1;
                }
                *item = make(row as u32, column);
            }
        });
        Ok(output.freeze())
    }

    /// The structure of the transposed matrix. It is computed once.
    pub fn transposed(&self) -> Result<&PermutedCsr> {
        // Not `get_or_init`: a core that waits inside the parallel sort takes on other work, and
        // that work might wait for this cell.
        if let Some(transposed) = self.transposed.get() {
            return Ok(transposed);
        }
        let pairs = self.map_entries(|row, column| [column, row])?;
        let transposed = Self::from_pairs(&pairs, self.width, self.height())?;
        Ok(self.transposed.get_or_init(|| transposed))
    }

    /// If some position has several entries, returns the structure with one entry for each
    /// position. Beside it are the offsets of the runs of old entries that the new ones replace.
    pub fn coalesced(&self) -> Option<(Self, Vector<u32>)> {
        let has_duplicates = |row| {
            self.columns[self.row(row)]
                .windows(2)
                .any(|pair| pair[0] == pair[1])
        };
        let rows = (0..self.height()).into_par_iter();
        if !rows.with_min_len(MIN_CSR_BUCKET_LEN).any(has_duplicates) {
            return None;
        }

        let mut offsets = vec![0];
        let mut columns = Vec::new();
        let mut run_offsets = vec![0];
        let mut run_end = 0;
        for row in 0..self.height() {
            for run in self.columns[self.row(row)].chunk_by(u32::eq) {
                columns.push(run[0]);
                run_end += run.len() as u32;
                run_offsets.push(run_end);
            }
            offsets.push(columns.len() as u32);
        }
        let csr = Self::new(offsets.into(), columns.into(), self.width);
        Some((csr, run_offsets.into()))
    }
}

impl PartialEq for Csr {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (*self.offsets == *other.offsets && *self.columns == *other.columns)
    }
}
