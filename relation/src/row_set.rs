//! A hash set of rows that numbers them: what distinct, grouping and hash joins are made of.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// Rows of one width, numbered in the order in which they first came.
#[derive(Clone)]
pub struct RowSet {
    width: usize,
    /// Row after row.
    ids: Vec<u32>,
    table: HashTable<u32>,
}

fn hash(row: &[u32]) -> u64 {
    match *row {
        [id] => FixedState::default().hash_one(id),
        _ => FixedState::default().hash_one(row),
    }
}

impl RowSet {
    /// An empty set for rows of so many ids.
    pub fn new(width: usize) -> Self {
        Self {
            width,
            ids: Vec::new(),
            table: HashTable::new(),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// About the memory that one more row takes.
    pub fn bytes_per_row(&self) -> usize {
        2 * (self.width + 3) * size_of::<u32>()
    }

    /// The row with this number.
    #[inline]
    pub fn row(&self, number: usize) -> &[u32] {
        &self.ids[number * self.width..][..self.width]
    }

    /// The number of a row, if it is in the set.
    #[inline]
    pub fn find(&self, row: &[u32]) -> Option<usize> {
        let found = self.table.find(hash(row), |&number| {
            self.row(number as usize).iter().eq(row)
        });
        found.map(|&number| number as usize)
    }

    /// The number of a row. A new one is added, and gets the number [`Self::len`] had.
    #[inline]
    pub fn insert(&mut self, row: &[u32]) -> usize {
        let Self { width, ids, table } = self;
        let next = table.len() as u32;
        let row_at = |number: &u32| &ids[*number as usize * *width..][..*width];
        let entry = table.entry(
            hash(row),
            |number| row_at(number).iter().eq(row),
            |number| hash(row_at(number)),
        );
        match entry {
            Entry::Occupied(known) => *known.get() as usize,
            Entry::Vacant(place) => {
                place.insert(next);
                ids.extend_from_slice(row);
                next as usize
            }
        }
    }

    /// Makes room for so many more rows, which spares hashing the others again and again.
    pub fn reserve(&mut self, more: usize) {
        let Self { width, ids, table } = self;
        ids.reserve(more * *width);
        table.reserve(more, |&number| {
            hash(&ids[number as usize * *width..][..*width])
        });
    }

    /// The rows, as columns.
    pub fn to_columns(&self) -> Vec<Vec<u32>> {
        let column = |first| {
            self.ids
                .iter()
                .skip(first)
                .step_by(self.width)
                .copied()
                .collect()
        };
        (0..self.width).map(column).collect()
    }
}
