//! The index from an atom to the column and row of each of its values.
//!
//! Most atoms have one value. Its cell lies in an array that the atom's id indexes. An atom with
//! more values also has a hash table of its own, so one with a million keys is as quick as any.

use hashbrown::HashTable;

use super::column::ColumnId;
use crate::hash::widen;
use crate::store::Id;
use crate::tuning::{COLUMN_RUN, COLUMN_SHARDS};

/// Where one value lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cell {
    pub key_hash: u32,
    pub column: ColumnId,
    pub row: u32,
}

impl Cell {
    /// Stands where an atom has no first value. An `Option` would make each cell larger.
    const EMPTY: Self = Self {
        key_hash: 0,
        column: ColumnId::NONE,
        row: 0,
    };

    #[inline]
    fn is_empty(&self) -> bool {
        self.column == ColumnId::NONE
    }
}

/// The first cells of one run of consecutive atoms.
struct Run {
    cells: [Cell; COLUMN_RUN],
    /// How many are not empty.
    len: usize,
}

/// The cells of one atom beyond its first.
struct MoreCells {
    atom: Id,
    cells: HashTable<Cell>,
}

pub(super) struct Cells {
    first: Vec<Option<Box<Run>>>,
    more: HashTable<MoreCells>,
}

/// Which of its shard's runs the atom is in.
#[inline]
fn run_of(atom: Id) -> usize {
    atom.number() as usize / COLUMN_RUN / COLUMN_SHARDS
}

#[inline]
fn index_in_run(atom: Id) -> usize {
    atom.number() as usize % COLUMN_RUN
}

#[inline]
fn hash_of(atom: Id) -> u64 {
    widen(atom.number())
}

impl Cells {
    pub const fn new() -> Self {
        Self {
            first: Vec::new(),
            more: HashTable::new(),
        }
    }

    #[inline]
    fn first(&self, atom: Id) -> Option<Cell> {
        let run = self.first.get(run_of(atom))?.as_ref()?;
        let cell = run.cells[index_in_run(atom)];
        (!cell.is_empty()).then_some(cell)
    }

    fn set_first(&mut self, atom: Id, cell: Cell) {
        if run_of(atom) >= self.first.len() {
            self.first.resize_with(run_of(atom) + 1, || None);
        }
        let slot = &mut self.first[run_of(atom)];
        let run = slot.get_or_insert_with(|| {
            Box::new(Run {
                cells: [Cell::EMPTY; _],
                len: 0,
            })
        });

        let old = std::mem::replace(&mut run.cells[index_in_run(atom)], cell);
        run.len += usize::from(!cell.is_empty());
        run.len -= usize::from(!old.is_empty());
        if run.len == 0 {
            *slot = None;
        }
    }

    #[inline]
    fn more(&self, atom: Id) -> Option<&HashTable<Cell>> {
        let more = self.more.find(hash_of(atom), |more| more.atom == atom)?;
        Some(&more.cells)
    }

    /// The atom's cell with this hash that `is_wanted` accepts.
    #[inline]
    pub fn find(&self, atom: Id, key_hash: u32, is_wanted: impl Fn(&Cell) -> bool) -> Option<Cell> {
        let is_match = |cell: &Cell| cell.key_hash == key_hash && is_wanted(cell);
        match self.first(atom) {
            Some(first) if is_match(&first) => Some(first),
            _ => self.more(atom)?.find(widen(key_hash), is_match).copied(),
        }
    }

    pub fn of(&self, atom: Id) -> impl Iterator<Item = Cell> {
        let more = self.more(atom).into_iter().flatten().copied();
        self.first(atom).into_iter().chain(more)
    }

    pub fn insert(&mut self, atom: Id, cell: Cell) {
        if self.first(atom).is_none() {
            return self.set_first(atom, cell);
        }
        let cells = HashTable::new();
        let more = self
            .more
            .entry(
                hash_of(atom),
                |more| more.atom == atom,
                |more| hash_of(more.atom),
            )
            .or_insert(MoreCells { atom, cells })
            .into_mut();
        more.cells
            .insert_unique(widen(cell.key_hash), cell, |cell| widen(cell.key_hash));
    }

    pub fn remove(&mut self, atom: Id, cell: Cell) {
        if self.first(atom) == Some(cell) {
            return self.set_first(atom, Cell::EMPTY);
        }
        let Ok(mut more) = self
            .more
            .find_entry(hash_of(atom), |more| more.atom == atom)
        else {
            return;
        };
        let cells = &mut more.get_mut().cells;
        if let Ok(entry) = cells.find_entry(widen(cell.key_hash), |other| *other == cell) {
            entry.remove();
        }
        if cells.is_empty() {
            more.remove();
        }
        if self.more.len() < self.more.capacity() / 16 {
            self.more
                .shrink_to(2 * self.more.len(), |more| hash_of(more.atom));
        }
    }

    /// Points the atom's cell in the column of `to` at the row of `to`.
    pub fn move_row(&mut self, atom: Id, to: Cell) {
        let is_in_column = |cell: &Cell| cell.column == to.column;
        if self.first(atom).as_ref().is_some_and(is_in_column) {
            return self.set_first(atom, to);
        }
        if let Some(more) = self.more.find_mut(hash_of(atom), |more| more.atom == atom)
            && let Some(cell) = more.cells.find_mut(widen(to.key_hash), is_in_column)
        {
            cell.row = to.row;
        }
    }
}
