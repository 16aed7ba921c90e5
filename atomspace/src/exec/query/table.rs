//! All matches of one clause as flat rows of ids, and hash indexes on them.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::hash::mix;
use crate::store::{Atom, Id};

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
        Self { cells, held, indexes: Mutex::default() }
    }

    /// The index on these columns, made on first use.
    pub fn index(&self, width: usize, key: Vec<usize>) -> Arc<Index> {
        let mut indexes = self.indexes.lock();
        let at = indexes.iter().position(|index| index.key == key).unwrap_or_else(|| {
            indexes.push(Arc::new(Index::new(self, width, key)));
            indexes.len() - 1
        });
        indexes[at].clone()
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

impl Index {
    fn new(table: &Table, width: usize, key: Vec<usize>) -> Self {
        let rows = table.cells.chunks_exact(width);
        let groups = rows.len() + 1;
        let group_of: Vec<u32> = rows
            .clone()
            .map(|row| group(key.iter().map(|&column| row[column]), groups) as u32)
            .collect();
        let mut starts = vec![0_u32; groups + 1];
        group_of.iter().for_each(|&group| starts[group as usize] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        // Filling each group from its end leaves its start behind, and keeps the rows in order.
        let mut cells = table.cells.clone();
        for (row, &group) in rows.zip(&group_of).rev() {
            starts[group as usize] -= 1;
            cells[starts[group as usize] as usize * width..][..width].copy_from_slice(row);
        }
        Self { key, starts, cells, width }
    }

    /// The rows with this key, and perhaps a few others.
    #[inline]
    pub fn rows(&self, key: impl Iterator<Item = Id>) -> &[Id] {
        let group = group(key, self.starts.len() - 1);
        &self.cells
            [self.starts[group] as usize * self.width..self.starts[group + 1] as usize * self.width]
    }
}
