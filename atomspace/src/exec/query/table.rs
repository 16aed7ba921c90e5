//! All matches of one clause as flat rows of ids, and hash indexes on them.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::hash::mix;
use crate::store::{Atom, Id};

/// The groups that one core sorts at a time.
const PART: usize = 1 << 14;

#[derive(Default)]
pub struct Table {
    /// One for each variable of the clause, row after row.
    pub cells: Vec<Id>,
    /// What keeps those atoms alive.
    pub held: Vec<Atom>,
    indexes: Mutex<Vec<Arc<Index>>>,
}

impl Table {
    pub fn new(cells: Vec<Id>, held: Vec<Atom>) -> Self {
        Self {
            cells,
            held,
            indexes: Mutex::default(),
        }
    }

    /// The index on these columns, made on first use. Only a thread that no other waits for may
    /// make it on all cores.
    pub fn index(&self, width: usize, key: Vec<usize>, in_parallel: bool) -> Arc<Index> {
        if let Some(known) = self.indexes.lock().iter().find(|index| index.key == key) {
            return known.clone();
        }
        let index = Arc::new(Index::new(self, width, key, in_parallel));
        let mut indexes = self.indexes.lock();
        indexes.retain(|twin| twin.key != index.key);
        indexes.push(index.clone());
        index
    }
}

/// A table's rows, grouped by the hash of some columns.
pub struct Index {
    pub key: Vec<usize>,
    /// Where each group starts in `cells`, in rows.
    starts: Vec<u32>,
    cells: Vec<Id>,
    width: usize,
}

#[inline]
fn group(key: impl Iterator<Item = Id>, groups: usize) -> usize {
    ((u128::from(key.fold(0, |hash, id| mix(hash, id.number().into()))) * groups as u128) >> 64)
        as usize
}

/// Sorts rows by group into `cells`, which come after so many rows, and notes where each group starts.
fn sort_part(
    rows: &[&[Id]],
    width: usize,
    group_of: impl Fn(&[Id]) -> usize,
    before: u32,
    starts: &mut [u32],
    cells: &mut [Id],
) {
    let rows = || rows.iter().flat_map(|rows| rows.chunks_exact(width));
    rows().for_each(|row| starts[group_of(row)] += 1);
    let mut end = before;
    for start in starts.iter_mut() {
        end += *start;
        *start = end;
    }
    // Filling each group from its end leaves its start behind, and keeps the rows in order.
    rows().rev().for_each(|row| {
        let start = &mut starts[group_of(row)];
        *start -= 1;
        let to = &mut cells[(*start - before) as usize * width..][..width];
        to.iter_mut().zip(row).for_each(|(cell, id)| *cell = *id);
    });
}

impl Index {
    fn new(table: &Table, width: usize, key: Vec<usize>, in_parallel: bool) -> Self {
        let groups = table.cells.len() / width + 1;
        let group_of = |row: &[Id]| group(key.iter().map(|&column| row[column]), groups);
        let (mut starts, mut cells) = (vec![0_u32; groups + 1], table.cells.clone());
        if !in_parallel || groups < 2 * PART {
            sort_part(&[&table.cells], width, group_of, 0, &mut starts, &mut cells);
            return Self {
                key,
                starts,
                cells,
                width,
            };
        }
        // Rows are first dealt to parts whose groups fit a core's cache.
        let parts = starts.len().div_ceil(PART);
        let deal = |share: &[Id]| {
            let mut dealt = vec![Vec::new(); parts];
            share
                .chunks_exact(width)
                .for_each(|row| dealt[group_of(row) / PART].extend_from_slice(row));
            dealt
        };
        let share = PART.max(groups.div_ceil(64)) * width;
        let dealt: Vec<Vec<Vec<Id>>> = table.cells.par_chunks(share).map(deal).collect();
        let (mut rest, mut before, mut jobs) = (&mut cells[..], 0, Vec::new());
        for (part, starts) in starts.chunks_mut(PART).enumerate() {
            let rows = Vec::from_iter(dealt.iter().map(|share| &share[part][..]));
            let cells;
            let len: usize = rows.iter().map(|rows| rows.len()).sum();
            (cells, rest) = std::mem::take(&mut rest).split_at_mut(len);
            jobs.push((part, rows, before, starts, cells));
            before += (len / width) as u32;
        }
        jobs.into_par_iter()
            .for_each(|(part, rows, before, starts, cells)| {
                sort_part(
                    &rows,
                    width,
                    |row| group_of(row) - part * PART,
                    before,
                    starts,
                    cells,
                );
            });
        Self {
            key,
            starts,
            cells,
            width,
        }
    }

    /// Loads the groups whose keys are in these columns of other rows. The loads do not depend on
    /// each other, so many are under way at once, where a search would wait for each.
    pub fn warm(&self, rows: &[Id], width: usize, columns: &[usize]) {
        let group_of = |row: &[Id]| group(columns.iter().map(|&it| row[it]), self.starts.len() - 1);
        let starts = Vec::from_iter(
            rows.chunks_exact(width)
                .map(|row| self.starts[group_of(row)]),
        );
        let firsts = starts
            .iter()
            .filter_map(|&start| self.cells.get(start as usize * self.width));
        std::hint::black_box(firsts.fold(0, |all, id| all ^ id.number()));
    }

    /// How many rows have their key in these columns of each of the other rows, in all.
    pub fn count(&self, others: &[Id], width: usize, columns: &[usize]) -> usize {
        let others = || others.chunks_exact(width);
        // As in `warm`, all groups are found before any is read.
        let groups =
            Vec::from_iter(others().map(|other| self.rows(columns.iter().map(|&it| other[it]))));
        let mut count = 0;
        for (other, rows) in others().zip(groups) {
            let agrees = |row: &&[Id]| {
                self.key
                    .iter()
                    .zip(columns)
                    .all(|(&a, &b)| row[a] == other[b])
            };
            count += rows.chunks_exact(self.width).filter(agrees).count();
        }
        count
    }

    /// The rows with this key, and perhaps a few others.
    #[inline]
    pub fn rows(&self, key: impl Iterator<Item = Id>) -> &[Id] {
        let group = group(key, self.starts.len() - 1);
        &self.cells
            [self.starts[group] as usize * self.width..self.starts[group + 1] as usize * self.width]
    }
}
