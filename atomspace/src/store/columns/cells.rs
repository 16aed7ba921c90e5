//! For each atom, the column and row of each of its values.

use hashbrown::HashTable;

use crate::hash::widen;
use crate::store::Id;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cell {
    pub key_hash: u32,
    pub column: u32,
    pub row: u32,
}

/// Most atoms have one value, which costs one small entry. The others have a table each, so an
/// atom with a million keys is as quick as any.
pub(super) struct Cells {
    first: HashTable<(Id, Cell)>,
    further: HashTable<(Id, HashTable<Cell>)>,
}

fn hash_of<T>(entry: &(Id, T)) -> u64 {
    widen(entry.0.number())
}

#[inline]
fn get<T>(table: &HashTable<(Id, T)>, atom: Id) -> Option<&T> {
    table.find(widen(atom.number()), |entry| entry.0 == atom).map(|entry| &entry.1)
}

fn get_mut<T>(table: &mut HashTable<(Id, T)>, atom: Id) -> Option<&mut T> {
    table.find_mut(widen(atom.number()), |entry| entry.0 == atom).map(|entry| &mut entry.1)
}

fn forget<T>(table: &mut HashTable<(Id, T)>, atom: Id) {
    if let Ok(entry) = table.find_entry(widen(atom.number()), |entry| entry.0 == atom) {
        entry.remove();
    }
    if table.len() < table.capacity() / 16 {
        table.shrink_to(2 * table.len(), hash_of);
    }
}

impl Cells {
    pub const fn new() -> Self {
        Self { first: HashTable::new(), further: HashTable::new() }
    }

    #[inline]
    pub fn find(&self, atom: Id, key_hash: u32, is_key: impl Fn(&Cell) -> bool) -> Option<Cell> {
        let is_match = |cell: &Cell| cell.key_hash == key_hash && is_key(cell);
        let first = get(&self.first, atom).filter(|cell| is_match(cell));
        first.or_else(|| get(&self.further, atom)?.find(widen(key_hash), is_match)).copied()
    }

    pub fn of(&self, atom: Id) -> impl Iterator<Item = Cell> {
        get(&self.first, atom)
            .into_iter()
            .chain(get(&self.further, atom).into_iter().flatten())
            .copied()
    }

    pub fn insert(&mut self, atom: Id, cell: Cell) {
        let hash = widen(atom.number());
        if get(&self.first, atom).is_none() {
            self.first.insert_unique(hash, (atom, cell), hash_of);
            return;
        }
        let entry = self.further.entry(hash, |entry| entry.0 == atom, hash_of);
        let cells = &mut entry.or_insert_with(|| (atom, HashTable::new())).into_mut().1;
        cells.insert_unique(widen(cell.key_hash), cell, |cell| widen(cell.key_hash));
    }

    pub fn remove(&mut self, atom: Id, cell: Cell) {
        if get(&self.first, atom) == Some(&cell) {
            return forget(&mut self.first, atom);
        }
        let Some(cells) = get_mut(&mut self.further, atom) else { return };
        if let Ok(entry) = cells.find_entry(widen(cell.key_hash), |other| *other == cell) {
            entry.remove();
        }
        if cells.is_empty() {
            forget(&mut self.further, atom);
        }
    }

    /// Notes that the atom's row in the column of `to` is now the row of `to`.
    pub fn move_row(&mut self, atom: Id, to: Cell) {
        let in_column = |cell: &Cell| cell.column == to.column;
        let first = get_mut(&mut self.first, atom).filter(|cell| in_column(cell));
        let further = get_mut(&mut self.further, atom)
            .and_then(|cells| cells.find_mut(widen(to.key_hash), in_column));
        if let Some(cell) = first.or(further) {
            cell.row = to.row;
        }
    }
}
