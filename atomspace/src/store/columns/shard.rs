//! One lock's worth of values. It keeps cells and columns in step, and logs each change.

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::cells::{Cell, Cells};
use super::column::{Column, ColumnId, Columns, Layout, Stored};
use super::lent::Reclaim;
use super::value_buffer::{ValueBuffer, logging_frame};
use crate::store::sync::{Mutex, MutexGuard};
use crate::store::{Atom, Id};
use crate::tuning::{COLUMN_RUN, COLUMN_SHARDS};
use crate::value::Value;

pub(super) struct Shard {
    pub cells: Cells,
    pub columns: Columns,
    /// One for each frame whose change log has a subscriber to values.
    pub buffers: HashTable<ValueBuffer>,
}

/// It shares no cache line with another.
#[repr(align(64))]
pub(super) struct AlignedShard {
    mutex: Mutex<Shard>,
}

impl AlignedShard {
    const fn new() -> Self {
        let shard = Shard {
            cells: Cells::new(),
            columns: Columns::new(),
            buffers: HashTable::new(),
        };
        Self {
            mutex: Mutex::new(shard),
        }
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, Shard> {
        self.mutex.lock()
    }
}

pub(super) static SHARDS: [AlignedShard; COLUMN_SHARDS] = [const { AlignedShard::new() }; _];

#[inline]
pub(super) fn shard_index(atom: Id) -> usize {
    atom.number() as usize / COLUMN_RUN % COLUMN_SHARDS
}

#[inline]
pub(super) fn lock_shard(atom: Id) -> MutexGuard<'static, Shard> {
    SHARDS[shard_index(atom)].lock()
}

/// What a change let go of. Dropping it may free a space, and so take a shard's lock. It must
/// therefore outlive the guard.
#[derive(Default)]
#[must_use]
#[expect(dead_code, reason = "the fields exist to be dropped late")]
pub(super) struct Garbage {
    pub value: Option<Value>,
    pub column: Option<Box<Column>>,
    pub reclaim: Option<Reclaim>,
}

impl Shard {
    #[inline]
    pub fn find(&self, atom: Id, key: &Atom) -> Option<Cell> {
        let has_key = |cell: &Cell| self.columns[cell.column].key.same_content(key);
        self.cells.find(atom, key.content_hash(), has_key)
    }

    #[inline]
    pub fn read(&self, atom: Id, key: &Atom) -> Option<Stored> {
        Some(self.read_cell(self.find(atom, key)?))
    }

    #[inline]
    pub fn read_cell(&self, cell: Cell) -> Stored {
        self.columns[cell.column].read(cell.row)
    }

    /// Each key of an atom, with what is stored under it.
    pub fn entries(&self, atom: Id) -> SmallVec<[(Atom, Stored); 2]> {
        let cells = self.cells.of(atom);
        cells
            .map(|cell| (self.columns[cell.column].key.clone(), self.read_cell(cell)))
            .collect()
    }

    pub fn set(&mut self, atom: Id, key: &Atom, value: &Value) -> Garbage {
        let layout = Layout::of(value);
        let Some(cell) = self.find(atom, key) else {
            let cell = self.insert_cell(atom, key, value, layout);
            self.log_gain(atom, cell);
            return Garbage::default();
        };
        if self.columns[cell.column].layout == layout {
            self.log_overwrite(atom, cell);
            return Garbage {
                value: self.columns[cell.column].write(cell.row, value),
                ..Garbage::default()
            };
        }

        let was_logged = self.is_logged(cell);
        let garbage = self.remove_cell(atom, cell);
        let moved = self.insert_cell(atom, key, value, layout);
        self.log_move(atom, moved, was_logged);
        garbage
    }

    /// Moves a cell's own value to the boxed column. It stays the same, so nothing new is logged.
    pub fn box_in_place(&mut self, atom: Id, cell: Cell, key: &Atom, value: &Value) -> Garbage {
        let was_logged = self.is_logged(cell);
        let garbage = self.remove_cell(atom, cell);
        let moved = self.insert_cell(atom, key, value, Layout::Boxed);
        if was_logged {
            self.set_logged(moved, true);
        }
        garbage
    }

    pub fn remove(&mut self, atom: Id, key: &Atom) -> Garbage {
        let Some(cell) = self.find(atom, key) else {
            return Garbage::default();
        };
        if let Some(frame) = logging_frame(atom) {
            self.log_loss(atom, cell, frame);
        }
        self.remove_cell(atom, cell)
    }

    /// The row of `column` that the atom's new value goes to. It may be the one after the last,
    /// whose numbers the caller must then append.
    #[inline]
    pub fn claim_row(
        &mut self,
        atom: Id,
        key: &Atom,
        column: ColumnId,
        garbage: &mut Vec<Garbage>,
    ) -> u32 {
        let mut was_logged = None;
        if let Some(earlier) = self.find(atom, key) {
            if earlier.column == column {
                self.log_overwrite(atom, earlier);
                return earlier.row;
            }
            was_logged = Some(self.is_logged(earlier));
            garbage.push(self.remove_cell(atom, earlier));
        }

        let cell = self.append_cell(atom, key, column);
        match was_logged {
            Some(was_logged) => self.log_move(atom, cell, was_logged),
            None => self.log_gain(atom, cell),
        }
        cell.row
    }

    fn insert_cell(&mut self, atom: Id, key: &Atom, value: &Value, layout: Layout) -> Cell {
        let column = self.columns.open(key, layout);
        self.columns[column].push(value);
        self.append_cell(atom, key, column)
    }

    /// Makes the atom the owner of a column's next row.
    #[inline]
    fn append_cell(&mut self, atom: Id, key: &Atom, column: ColumnId) -> Cell {
        let owners = &mut self.columns[column].owners;
        let cell = Cell {
            key_hash: key.content_hash(),
            column,
            row: owners.len() as u32,
        };
        owners.push(atom);
        self.cells.insert(atom, cell);
        cell
    }

    /// Logs nothing. The column's last row moves into the gap.
    pub fn remove_cell(&mut self, atom: Id, cell: Cell) -> Garbage {
        self.cells.remove(atom, cell);
        let column = &mut self.columns[cell.column];
        let reclaim = column.lender.as_ref().and_then(|matrix| matrix.release(1));
        let value = column.swap_remove(cell.row);
        if let Some(&moved) = column.owners.get(cell.row as usize) {
            self.cells.move_row(moved, cell);
        }
        Garbage {
            value,
            column: self.columns.close_if_empty(cell.column),
            reclaim,
        }
    }
}
