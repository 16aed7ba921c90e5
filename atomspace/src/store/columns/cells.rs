//! For each atom, the column and row of each of its values.

use hashbrown::HashTable;

use super::{RUN, SHARD_COUNT};
use crate::hash::widen;
use crate::store::Id;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cell {
    pub key_hash: u32,
    pub column: u32,
    pub row: u32,
}

/// Stands where an atom has no first value.
const NO_CELL: Cell = Cell {
    key_hash: 0,
    column: u32::MAX,
    row: 0,
};

/// The first cells of consecutive atoms.
struct Run {
    cells: [Cell; RUN],
    taken: usize,
}

/// Most atoms have one value, whose cell is found by the atom's number. The others have a table
/// each, so an atom with a million keys is as quick as any.
pub(super) struct Cells {
    first: Vec<Option<Box<Run>>>,
    further: HashTable<(Id, HashTable<Cell>)>,
}

/// Which of a shard's runs the atom is in, and where.
#[inline]
fn address(atom: Id) -> (usize, usize) {
    let number = atom.number() as usize;
    (number / RUN / SHARD_COUNT, number % RUN)
}

fn hash_of(entry: &(Id, HashTable<Cell>)) -> u64 {
    widen(entry.0.number())
}

impl Cells {
    pub const fn new() -> Self {
        Self {
            first: Vec::new(),
            further: HashTable::new(),
        }
    }

    #[inline]
    fn first(&self, atom: Id) -> Option<Cell> {
        let (run, at) = address(atom);
        Some(self.first.get(run)?.as_ref()?.cells[at]).filter(|cell| cell.column != NO_CELL.column)
    }

    fn set_first(&mut self, atom: Id, cell: Cell) {
        let (run, at) = address(atom);
        if run >= self.first.len() {
            self.first.resize_with(run + 1, || None);
        }
        let cells = self.first[run].get_or_insert_with(|| {
            Box::new(Run {
                cells: [NO_CELL; RUN],
                taken: 0,
            })
        });
        let old = std::mem::replace(&mut cells.cells[at], cell);
        cells.taken = cells.taken + usize::from(cell != NO_CELL) - usize::from(old != NO_CELL);
        self.first[run].take_if(|cells| cells.taken == 0);
    }

    #[inline]
    fn further(&self, atom: Id) -> Option<&HashTable<Cell>> {
        self.further
            .find(widen(atom.number()), |entry| entry.0 == atom)
            .map(|entry| &entry.1)
    }

    #[inline]
    pub fn find(&self, atom: Id, key_hash: u32, is_key: impl Fn(&Cell) -> bool) -> Option<Cell> {
        let is_match = |cell: &Cell| cell.key_hash == key_hash && is_key(cell);
        let first = self.first(atom).filter(is_match);
        first.or_else(|| self.further(atom)?.find(widen(key_hash), is_match).copied())
    }

    pub fn of(&self, atom: Id) -> impl Iterator<Item = Cell> {
        self.first(atom)
            .into_iter()
            .chain(self.further(atom).into_iter().flatten().copied())
    }

    pub fn insert(&mut self, atom: Id, cell: Cell) {
        if self.first(atom).is_none() {
            return self.set_first(atom, cell);
        }
        let entry = self
            .further
            .entry(widen(atom.number()), |entry| entry.0 == atom, hash_of);
        let cells = &mut entry
            .or_insert_with(|| (atom, HashTable::new()))
            .into_mut()
            .1;
        cells.insert_unique(widen(cell.key_hash), cell, |cell| widen(cell.key_hash));
    }

    pub fn remove(&mut self, atom: Id, cell: Cell) {
        if self.first(atom) == Some(cell) {
            return self.set_first(atom, NO_CELL);
        }
        let Ok(mut further) = self
            .further
            .find_entry(widen(atom.number()), |entry| entry.0 == atom)
        else {
            return;
        };
        let cells = &mut further.get_mut().1;
        if let Ok(entry) = cells.find_entry(widen(cell.key_hash), |other| *other == cell) {
            entry.remove();
        }
        if cells.is_empty() {
            further.remove();
        }
        if self.further.len() < self.further.capacity() / 16 {
            self.further.shrink_to(2 * self.further.len(), hash_of);
        }
    }

    /// Notes that the atom's row in the column of `to` is now the row of `to`.
    pub fn move_row(&mut self, atom: Id, to: Cell) {
        let in_column = |cell: &Cell| cell.column == to.column;
        if self.first(atom).as_ref().is_some_and(in_column) {
            return self.set_first(atom, to);
        }
        let further = self
            .further
            .find_mut(widen(atom.number()), |entry| entry.0 == atom);
        if let Some(cell) =
            further.and_then(|(_, cells)| cells.find_mut(widen(to.key_hash), in_column))
        {
            cell.row = to.row;
        }
    }
}
