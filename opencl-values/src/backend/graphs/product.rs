//! Launches `product.cl`, for as many rows at a time as have room for their terms.

use tensor::backend::SparseGraph;
use tensor::limits::MAX_EXTENT;
use tensor::{Csr, Monitor, Result, Vector, VectorMut};

use super::launch::{Kernels, Out, download, operands, refusal};
use crate::tuning::MAX_SORTED_TERMS;

/// A term is in two tables, has a place, and may become an entry.
const BYTES_PER_TERM: usize = 64;

impl Kernels {
    pub fn product(
        &self,
        [a, b]: [SparseGraph<'_>; 2],
        max_entries: usize,
        monitor: Monitor<'_>,
    ) -> Result<(Csr, Vector<f64>)> {
        let height = a.csr.height();
        let offsets = &self.resident(a.csr.offsets())?;
        let inner = &self.resident(a.csr.columns())?;
        let b_offsets = &self.resident(b.csr.offsets())?;
        let b_columns = &self.resident(b.csr.columns())?;
        let a_weights = self.weights(a.weights)?;
        let b_weights = self.weights(b.weights)?;

        let entry_count = a.csr.entry_count();
        let starts = &self.buffer::<u64>(entry_count + 1)?;
        self.run(
            "count_terms",
            entry_count,
            operands![entry_count, inner, b_offsets, Out(starts)],
        )?;
        self.launcher.start_scan(starts, entry_count)?;
        let row_starts = &self.buffer::<u64>(height + 1)?;
        self.run(
            "find_row_starts",
            height + 1,
            operands![height + 1, offsets, starts, Out(row_starts)],
        )?;
        let terms_before: Vec<u64> = download(row_starts, height + 1)?;

        let mut ends = vec![0_u32; height + 1];
        let mut columns = VectorMut::<u32>::zeroed(max_entries)?;
        let mut values = VectorMut::<f64>::zeroed(max_entries)?;
        let room = MAX_SORTED_TERMS.min(self.device().budget() / 2 / BYTES_PER_TERM) as u64;
        let mut first = 0;
        while first < height {
            monitor.report(first)?;
            let fitting =
                terms_before.partition_point(|&terms| terms <= terms_before[first] + room);
            let end = (fitting - 1).max(first + 1);
            let len = (terms_before[end] - terms_before[first]) as usize;
            let earlier = ends[first] as usize;
            let own_ends = &mut ends[first + 1..=end];
            if len > MAX_EXTENT {
                return Err(refusal(self.device(), "a row has too many terms").into());
            } else if len == 0 {
                own_ends.fill(earlier as u32);
                first = end;
                continue;
            }

            let terms = self.launcher.table(len, 2, true)?;
            let operands = operands![
                first,
                end,
                len,
                offsets,
                inner,
                a_weights.as_deref(),
                b_offsets,
                b_columns,
                b_weights.as_deref(),
                starts,
                row_starts,
                Out(&terms.ids),
                Out(terms.weights())
            ];
            self.run("expand", len, operands)?;
            let terms = self.launcher.sort_by_columns(terms)?;
            let runs = self.launcher.heads(&terms, 2)?;

            let new_columns = &self.buffer::<u32>(runs.marked)?;
            let sums = &self.buffer::<f64>(runs.marked)?;
            let new_ends = &self.buffer::<u32>(own_ends.len())?;
            self.run(
                "compress",
                len,
                operands![
                    len,
                    &terms.ids,
                    terms.weights(),
                    &runs.sums,
                    Out(new_columns),
                    Out(sums)
                ],
            )?;
            self.run(
                "find_row_ends",
                own_ends.len(),
                operands![first, end, earlier, row_starts, &runs.sums, Out(new_ends)],
            )?;
            let entries = earlier..earlier + runs.marked;
            new_columns.download_into(
                0,
                bytemuck::cast_slice_mut(&mut columns.as_mut_slice()[entries.clone()]),
            )?;
            sums.download_into(
                0,
                bytemuck::cast_slice_mut(&mut values.as_mut_slice()[entries]),
            )?;
            new_ends.download_into(0, bytemuck::cast_slice_mut(own_ends))?;
            first = end;
        }
        let len = ends[height] as usize;
        let columns = VectorMut::resized(columns.freeze(), len)?.freeze();
        let values = VectorMut::resized(values.freeze(), len)?.freeze();
        Ok((Csr::new(ends.into(), columns, b.csr.width()), values))
    }
}
