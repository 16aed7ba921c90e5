//! The rows that a query found.

use crate::error::{Error, Result};
use crate::hash::mix;
use crate::store::Atom;

/// The rows of a query, one after another. A variable that a row leaves open stands for itself.
#[derive(Default)]
pub(crate) struct Groundings {
    pub width: usize,
    /// How many rows there are. The cells cannot tell if the query has no variables.
    pub rows: usize,
    pub cells: Vec<Atom>,
}

impl Groundings {
    pub fn empty(width: usize) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    pub fn row(&self, number: usize) -> &[Atom] {
        &self.cells[number * self.width..][..self.width]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Atom]> {
        (0..self.rows).map(|number| self.row(number))
    }

    /// Makes room for more rows. The allocator may refuse what the budget allows, if the process
    /// has a cap on its address space.
    pub(super) fn reserve(&mut self, rows: usize) -> Result<()> {
        if self.cells.try_reserve(rows * self.width).is_err() {
            let limit = (self.rows + rows) * self.width * size_of::<Atom>();
            return Err(Error::ResultTooLarge { limit });
        }
        Ok(())
    }

    /// Moves the rows of `other` to the end.
    pub(super) fn append(&mut self, mut other: Self) {
        self.rows += other.rows;
        if self.cells.is_empty() {
            self.cells = other.cells;
        } else {
            self.cells.append(&mut other.cells);
        }
    }

    pub(super) fn retain(&mut self, keep: impl FnMut(&[Atom]) -> bool) {
        let mask: Vec<bool> = self.iter().map(keep).collect();
        self.retain_by_mask(&mask);
    }

    fn retain_by_mask(&mut self, mask: &[bool]) {
        let mut cell_mask = mask
            .iter()
            .flat_map(|&keeps| std::iter::repeat_n(keeps, self.width));
        self.cells.retain(|_| cell_mask.next() == Some(true));
        self.rows = mask.iter().filter(|&&keeps| keeps).count();
    }

    /// Keeps only the first of each set of equal rows.
    pub fn distinct(mut self) -> Self {
        // The table holds the numbers of rows, so that no row is copied.
        let mut firsts = hashbrown::HashTable::<usize>::with_capacity(self.rows);
        let mut is_first = Vec::with_capacity(self.rows);
        for (number, row) in self.iter().enumerate() {
            let entry = firsts.entry(
                hash_row(row),
                |&other| are_same_rows(row, self.row(other)),
                |&other| hash_row(self.row(other)),
            );
            is_first.push(*entry.or_insert(number).get() == number);
        }
        self.retain_by_mask(&is_first);
        self
    }
}

fn hash_row(row: &[Atom]) -> u64 {
    row.iter()
        .fold(0, |hash, atom| mix(hash, atom.content_hash().into()))
}

fn are_same_rows(left: &[Atom], right: &[Atom]) -> bool {
    left.iter().zip(right).all(|(a, b)| a.same_content(b))
}
