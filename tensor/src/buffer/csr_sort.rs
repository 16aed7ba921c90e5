//! Builds a CSR structure from coordinate pairs, with a parallel two-pass counting sort.
//!
//! In the first pass, each core sorts a chunk of the pairs into buckets of neighbouring rows. In
//! the second, each core gathers one bucket from all chunks, and sorts it by row and then by
//! column. A bucket is small enough to stay in the cache.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::{Csr, PermutedCsr, VectorMut};
use crate::error::Result;
use crate::tuning::{CSR_CHUNK_LEN, MAX_CSR_BUCKETS, MIN_CSR_BUCKET_LEN};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    row: u32,
    column: u32,
    /// Its position among the unsorted pairs.
    position: u32,
}

/// The result of the first pass.
struct Buckets<'a> {
    /// Each chunk of these is sorted by bucket.
    entries: &'a [Entry],
    /// For each chunk, where each bucket ends in it.
    ends: &'a [Vec<u32>],
}

impl Buckets<'_> {
    /// The parts of one bucket, a part from each chunk.
    fn parts(&self, bucket: usize) -> impl Iterator<Item = &[Entry]> + Clone {
        self.entries
            .chunks(CSR_CHUNK_LEN)
            .zip(self.ends)
            .map(move |(chunk, ends)| {
                let start = if bucket == 0 { 0 } else { ends[bucket - 1] };
                &chunk[start as usize..ends[bucket] as usize]
            })
    }
}

/// The part of the result that one bucket fills.
struct BucketOutput<'a> {
    bucket: usize,
    first_row: usize,
    first_entry: u32,
    row_ends: &'a mut [u32],
    columns: &'a mut [u32],
    permutation: &'a mut [u32],
}

pub(super) fn sort(pairs: &[[u32; 2]], height: usize, width: usize) -> Result<PermutedCsr> {
    let bucket_count = (pairs.len() / MIN_CSR_BUCKET_LEN).clamp(1, MAX_CSR_BUCKETS);
    let rows_per_bucket = height.div_ceil(bucket_count).next_power_of_two();

    let mut entries = VectorMut::zeroed(pairs.len())?;
    let entries = entries.as_mut_slice();
    let ends = sort_chunks(pairs, entries, rows_per_bucket.ilog2(), bucket_count);
    let buckets = Buckets {
        entries,
        ends: &ends,
    };

    let mut offsets = vec![0; height + 1];
    let mut columns = VectorMut::zeroed(pairs.len())?;
    let mut permutation = VectorMut::zeroed(pairs.len())?;
    let mut free_columns = columns.as_mut_slice();
    let mut free_permutation = permutation.as_mut_slice();
    let mut outputs = Vec::new();
    let mut first_entry = 0;
    for (bucket, row_ends) in offsets[1..].chunks_mut(rows_per_bucket).enumerate() {
        let len = buckets.parts(bucket).map(<[Entry]>::len).sum();
        outputs.push(BucketOutput {
            bucket,
            first_row: bucket * rows_per_bucket,
            first_entry,
            row_ends,
            columns: free_columns.split_off_mut(..len).unwrap_or_default(),
            permutation: free_permutation.split_off_mut(..len).unwrap_or_default(),
        });
        first_entry += len as u32;
    }
    outputs
        .into_par_iter()
        .for_each(|output| sort_bucket(&buckets, output));

    Ok(PermutedCsr {
        csr: Arc::new(Csr::new(offsets.into(), columns.freeze(), width)),
        permutation: permutation.freeze(),
    })
}

/// The first pass. A row's bucket is `row >> shift`.
fn sort_chunks(
    pairs: &[[u32; 2]],
    entries: &mut [Entry],
    shift: u32,
    bucket_count: usize,
) -> Vec<Vec<u32>> {
    let chunks = pairs
        .par_chunks(CSR_CHUNK_LEN)
        .zip(entries.par_chunks_mut(CSR_CHUNK_LEN));
    chunks
        .enumerate()
        .map(|(chunk_index, (pairs, sorted))| {
            let first_position = (chunk_index * CSR_CHUNK_LEN) as u32;
            let unsorted = pairs
                .iter()
                .zip(first_position..)
                .map(|(&[row, column], position)| Entry {
                    row,
                    column,
                    position,
                });
            counting_sort(unsorted, |row| row as usize >> shift, bucket_count, sorted)
        })
        .collect()
}

/// The second pass, for one bucket.
fn sort_bucket(buckets: &Buckets<'_>, output: BucketOutput<'_>) {
    let mut sorted = vec![Entry::zeroed(); output.columns.len()];
    let unsorted = buckets.parts(output.bucket).flatten().copied();
    let row_count = output.row_ends.len();
    let row_ends = counting_sort(
        unsorted,
        |row| row as usize - output.first_row,
        row_count,
        &mut sorted,
    );
    for (row_end, end_in_bucket) in output.row_ends.iter_mut().zip(row_ends) {
        *row_end = output.first_entry + end_in_bucket;
    }

    for row in sorted.chunk_by_mut(|a, b| a.row == b.row) {
        row.sort_unstable_by_key(|entry| u64::from(entry.column) << 32 | u64::from(entry.position));
    }
    for (index, entry) in sorted.iter().enumerate() {
        output.columns[index] = entry.column;
        output.permutation[index] = entry.position;
    }
}

/// A stable sort by `key_of_row`, which is less than `key_count`. Returns where each key ends.
fn counting_sort(
    entries: impl Iterator<Item = Entry> + Clone,
    key_of_row: impl Fn(u32) -> usize,
    key_count: usize,
    sorted: &mut [Entry],
) -> Vec<u32> {
    // `for_each` runs nested iterators as plain loops, which `for` does not.
    let mut cursors = vec![0; key_count];
    entries
        .clone()
        .for_each(|entry| cursors[key_of_row(entry.row)] += 1);

    let mut start = 0;
    for cursor in &mut cursors {
        let count = *cursor;
        *cursor = start;
        start += count;
    }

    entries.for_each(|entry| {
        let cursor = &mut cursors[key_of_row(entry.row)];
        sorted[*cursor as usize] = entry;
        *cursor += 1;
    });
    cursors
}
