//! The build side of a hash join: all matches of one clause as rows of ids, and indexes on them.
//!
//! An index is a copy of the rows, put in the order of their buckets by a counting sort. It has the
//! layout of a CSR matrix, with no pointers and no empty slots. A large one is built by radix
//! partitioning: the rows are first dealt to partitions whose buckets fit in a core's cache.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::hash::mix;
use crate::store::{Atom, Id};
use crate::tuning::{BUCKETS_PER_PARTITION, MAX_PARTITIONING_TASKS};

/// How many cores a piece of work may use. It must stay on one if other threads may wait for it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cores {
    One,
    All,
}

/// The matches of a clause. It has a column for each of the clause's variables.
pub(super) struct Table {
    pub width: usize,
    /// The rows, one after another.
    pub cells: Vec<Id>,
    /// Keeps the atoms alive whose ids are in the cells.
    pub owners: Vec<Atom>,
    indexes: Mutex<Vec<Arc<HashIndex>>>,
}

impl Table {
    pub fn new(width: usize, cells: Vec<Id>, owners: Vec<Atom>) -> Self {
        Self {
            width,
            cells,
            owners,
            indexes: Mutex::default(),
        }
    }

    pub fn row_count(&self) -> usize {
        self.cells.len() / self.width
    }

    /// The index on these columns. It is built on first use.
    pub fn index(&self, key: Vec<usize>, cores: Cores) -> Arc<HashIndex> {
        if let Some(known) = self.indexes.lock().iter().find(|index| index.key == key) {
            return Arc::clone(known);
        }
        // The lock is not held meanwhile, so another thread may build the same index.
        let index = Arc::new(HashIndex::build(self, key, cores));
        let mut indexes = self.indexes.lock();
        indexes.retain(|other| other.key != index.key);
        indexes.push(Arc::clone(&index));
        index
    }
}

/// A table's rows, in buckets by the hash of some columns.
pub(super) struct HashIndex {
    /// The columns that are hashed.
    pub key: Vec<usize>,
    width: usize,
    /// The row at which each bucket starts, and then the number of rows.
    offsets: Vec<u32>,
    cells: Vec<Id>,
}

impl HashIndex {
    fn build(table: &Table, key: Vec<usize>, cores: Cores) -> Self {
        let width = table.width;
        let buckets = table.row_count() + 1;
        let bucket_of = |row: &[Id]| bucket(key_of(row, &key), buckets);

        let mut offsets = vec![0; buckets + 1];
        let mut cells = table.cells.clone();
        if cores == Cores::All && buckets >= 2 * BUCKETS_PER_PARTITION {
            sort_in_partitions(table, bucket_of, &mut offsets, &mut cells);
        } else {
            let whole = Partition {
                pieces: vec![&table.cells],
                first_bucket: 0,
                first_row: 0,
                offsets: &mut offsets,
                cells: &mut cells,
            };
            whole.counting_sort(width, bucket_of);
        }
        Self {
            key,
            width,
            offsets,
            cells,
        }
    }

    /// The rows with this key, and those whose keys collide with it.
    #[inline]
    pub fn probe(&self, key: impl Iterator<Item = Id>) -> &[Id] {
        let bucket = self.bucket(key);
        let start = self.offsets[bucket] as usize;
        let end = self.offsets[bucket + 1] as usize;
        &self.cells[start * self.width..end * self.width]
    }

    #[inline]
    fn bucket(&self, key: impl Iterator<Item = Id>) -> usize {
        bucket(key, self.offsets.len() - 1)
    }

    /// Loads the buckets that rows of another table will probe with their `columns`. The loads do
    /// not depend on each other, so many are under way at once, where a search would wait for each.
    pub fn prefetch(&self, probing: &[Id], width: usize, columns: &[usize]) {
        let starts: Vec<u32> = probing
            .chunks_exact(width)
            .map(|row| self.offsets[self.bucket(key_of(row, columns))])
            .collect();
        let mut checksum = 0;
        for start in starts {
            if let Some(id) = self.cells.get(start as usize * self.width) {
                checksum ^= id.number();
            }
        }
        std::hint::black_box(checksum);
    }
}

#[inline]
fn key_of(row: &[Id], columns: &[usize]) -> impl Iterator<Item = Id> {
    columns.iter().map(|&column| row[column])
}

/// Hashes a key to one of so many buckets, by a multiplication in place of a division.
#[inline]
fn bucket(key: impl Iterator<Item = Id>, buckets: usize) -> usize {
    let hash = key.fold(0, |hash, id| mix(hash, id.number().into()));
    ((u128::from(hash) * buckets as u128) >> 64) as usize
}

/// The rows of a range of buckets, and the parts of an index that they go to.
struct Partition<'a> {
    /// The rows, in any number of pieces.
    pieces: Vec<&'a [Id]>,
    first_bucket: usize,
    /// How many rows the earlier partitions have.
    first_row: u32,
    offsets: &'a mut [u32],
    cells: &'a mut [Id],
}

impl Partition<'_> {
    fn counting_sort(self, width: usize, bucket_of: impl Fn(&[Id]) -> usize) {
        for piece in &self.pieces {
            for row in piece.chunks_exact(width) {
                self.offsets[bucket_of(row) - self.first_bucket] += 1;
            }
        }

        let mut end = self.first_row;
        for offset in self.offsets.iter_mut() {
            end += *offset;
            *offset = end;
        }

        // Filling each bucket from its end keeps the rows in order, and leaves its start behind.
        for piece in self.pieces.iter().rev() {
            for row in piece.chunks_exact(width).rev() {
                let offset = &mut self.offsets[bucket_of(row) - self.first_bucket];
                *offset -= 1;
                let start = (*offset - self.first_row) as usize * width;
                for (cell, &id) in self.cells[start..start + width].iter_mut().zip(row) {
                    *cell = id;
                }
            }
        }
    }
}

/// Sorts a table's rows by bucket into `cells` on all cores, and fills in the `offsets`.
fn sort_in_partitions(
    table: &Table,
    bucket_of: impl Fn(&[Id]) -> usize + Sync,
    offsets: &mut [u32],
    mut cells: &mut [Id],
) {
    let width = table.width;
    let partition_count = offsets.len().div_ceil(BUCKETS_PER_PARTITION);
    let rows_per_task =
        BUCKETS_PER_PARTITION.max(table.row_count().div_ceil(MAX_PARTITIONING_TASKS));

    // Each task deals its rows into one piece for each partition.
    let tasks = table.cells.par_chunks(rows_per_task * width);
    let dealt: Vec<Vec<Vec<Id>>> = tasks
        .map(|rows| {
            let mut pieces = vec![Vec::new(); partition_count];
            for row in rows.chunks_exact(width) {
                pieces[bucket_of(row) / BUCKETS_PER_PARTITION].extend_from_slice(row);
            }
            pieces
        })
        .collect();

    let mut partitions = Vec::with_capacity(partition_count);
    let mut first_row = 0;
    for (number, offsets) in offsets.chunks_mut(BUCKETS_PER_PARTITION).enumerate() {
        let pieces: Vec<&[Id]> = dealt.iter().map(|task| &task[number][..]).collect();
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        let (own_cells, later_cells) = cells.split_at_mut(len);
        cells = later_cells;
        partitions.push(Partition {
            pieces,
            first_bucket: number * BUCKETS_PER_PARTITION,
            first_row,
            offsets,
            cells: own_cells,
        });
        first_row += (len / width) as u32;
    }

    partitions
        .into_par_iter()
        .for_each(|partition| partition.counting_sort(width, &bucket_of));
}
