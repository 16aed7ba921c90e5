//! Where the values on atoms are kept.
//!
//! Numbers under one key with one width lie side by side in a column; every other value is boxed.
//! An atom belongs to one frame, so its id is all the address that its values need. Ids are dealt
//! to shards in runs, each shard has its part of every column, and one lock makes an increment atomic.

pub(crate) mod bulk;
mod cells;
mod column;
mod loan;
mod tails;

use hashbrown::HashTable;
use smallvec::SmallVec;

pub(super) use self::tails::{AllShards, SealedValues, Watched};

use self::cells::{Cell, Cells};
use self::column::{Column, Columns, Layout, Stored};
use self::loan::Recall;
use self::tails::{Tail, frame_of};
use super::arena::Flag;
use super::sync::{Mutex, MutexGuard};
use super::{Atom, Id, WriteGuard, gate, save_old_values};
use crate::error::{Error, Result};
use crate::value::Value;

const SHARD_COUNT: usize = 64;
/// Consecutive ids that share a shard. Atoms made together stay together, and threads apart.
const RUN: usize = 256;

#[repr(align(64))]
struct Padded(Mutex<Shard>);

static SHARDS: [Padded; SHARD_COUNT] = [const {
    Padded(Mutex::new(Shard {
        cells: Cells::new(),
        columns: Columns::new(),
        tails: HashTable::new(),
    }))
}; _];

struct Shard {
    cells: Cells,
    columns: Columns,
    tails: HashTable<Tail>,
}

/// What a change let go of. Dropping it may free a space, and so take a shard's lock: it must
/// outlive the guard.
#[derive(Default)]
#[expect(dead_code, reason = "the fields exist to be dropped late")]
pub(super) struct Released {
    value: Option<Value>,
    column: Option<Box<Column>>,
    recall: Option<Recall>,
}

#[inline]
fn shard_number(atom: Id) -> usize {
    atom.number() as usize / RUN % SHARD_COUNT
}

#[inline]
fn shard(atom: Id) -> MutexGuard<'static, Shard> {
    SHARDS[shard_number(atom)].0.lock()
}

/// Locks the shard of an atom that is about to get a value. Extraction sets `Stale` and then reads
/// `HasValues`; this does the reverse, so a value is never left behind on a removed atom.
#[inline]
fn shard_to_write(
    atom: &Atom,
    key: &Atom,
    step: &mut Option<WriteGuard>,
) -> Result<MutexGuard<'static, Shard>> {
    atom.0.set(Flag::HasValues);
    let mut shard = shard(atom.id());
    if gate::is_any_closed() {
        drop(shard);
        shard = shard_beyond_the_gate(atom, key, step)?;
    }
    atom.ensure_fresh()?;
    Ok(shard)
}

/// `step` gets what must be held until the value is written.
#[cold]
fn shard_beyond_the_gate(
    atom: &Atom,
    key: &Atom,
    step: &mut Option<WriteGuard>,
) -> Result<MutexGuard<'static, Shard>> {
    if let (None, Some(space)) = (&step, atom.to_space().or_else(|| atom.space())) {
        *step = Some(space.begin_write()?);
    }
    save_old_values(std::slice::from_ref(atom), key);
    Ok(shard(atom.id()))
}

#[inline]
pub(super) fn get(atom: &Atom, key: &Atom) -> Option<Value> {
    let stored = shard(atom.id()).read(atom.id(), key)?;
    Some(stored.into_value())
}

/// Like `shard_to_write`, for a change that reads the value under `key`, which is then not lent.
#[inline]
fn shard_to_update(
    atom: &Atom,
    key: &Atom,
    step: &mut Option<WriteGuard>,
) -> Result<(MutexGuard<'static, Shard>, Option<Cell>)> {
    loop {
        let shard = shard_to_write(atom, key, step)?;
        let cell = shard.find(atom.id(), key);
        let lent = cell.filter(|cell| shard.columns[cell.column].loan.is_some());
        let Some(Stored::Lent(loan, row)) =
            lent.map(|cell| shard.columns[cell.column].read(cell.row))
        else {
            return Ok((shard, cell));
        };
        drop(shard);
        loan.take_back(std::slice::from_ref(atom), &[row])?;
    }
}

pub(super) fn get_boxed(atom: &Atom, key: &Atom) -> Option<Value> {
    let shard = shard(atom.id());
    let cell = shard.find(atom.id(), key)?;
    let column = &shard.columns[cell.column];
    (column.layout == Layout::Boxed).then(|| column.read(cell.row).into_value())
}

/// What `look` makes of a short FloatValue, read in place.
#[inline]
pub(super) fn peek<T>(
    atom: &Atom,
    key: &Atom,
    look: impl FnOnce(&[f64]) -> Option<T>,
) -> Option<T> {
    let shard = shard(atom.id());
    let cell = shard.find(atom.id(), key)?;
    look(shard.columns[cell.column].floats(cell.row)?)
}

/// Like `get`, but boxes the value, so that every reader shares one vector and its uploaded copy.
pub(super) fn get_shared(atom: &Atom, key: &Atom) -> Option<Value> {
    let mut shard = shard(atom.id());
    let cell = shard.find(atom.id(), key)?;
    let is_boxed = shard.columns[cell.column].layout == Layout::Boxed;
    let value = match shard.columns[cell.column].read(cell.row) {
        Stored::Value(value) => value,
        lent => {
            drop(shard);
            return Some(lent.into_value());
        }
    };
    // The value stays the same, so the change log need not hear of it.
    let released = (!is_boxed).then(|| {
        let was_logged = shard.columns[cell.column].is_logged(cell.row);
        let (released, moved) = shard.move_cell(atom.id(), cell, key, &value, Layout::Boxed);
        if was_logged {
            shard.columns[moved.column].set_logged(moved.row, true);
        }
        released
    });
    drop(shard);
    drop(released);
    Some(value)
}

/// Stores `value` only if `is_expected` holds for what is there, and says whether it did.
pub(super) fn set_if(
    atom: &Atom,
    key: &Atom,
    value: &Value,
    is_expected: impl FnOnce(Option<&Value>) -> bool,
) -> Result<bool> {
    let mut step = None;
    let (mut shard, cell) = shard_to_update(atom, key, &mut step)?;
    let present = cell.map(|cell| shard.columns[cell.column].read(cell.row).into_value());
    let released = is_expected(present.as_ref()).then(|| shard.set(atom.id(), key, value));
    drop(shard);
    Ok(released.is_some())
}

pub(super) fn entries(atom: &Atom) -> Vec<(Atom, Value)> {
    let shard = shard(atom.id());
    let stored = shard.entries(atom.id());
    drop(shard);
    stored
        .into_iter()
        .map(|(key, stored)| (key, stored.into_value()))
        .collect()
}

/// The atoms and keys, in all spaces, of the values that are not plain data.
pub(super) fn containers() -> Vec<(Atom, Atom)> {
    let mut found = Vec::new();
    SHARDS
        .iter()
        .for_each(|shard| shard.0.lock().columns.list_containers(&mut found));
    found
}

/// Tells the change log of the values that an atom was given before it entered its frame.
pub(super) fn note_arrival(atom: &Atom) {
    let mut shard = shard(atom.id());
    if !shard.tails.is_empty() {
        let cells: Vec<Cell> = shard.cells.of(atom.id()).collect();
        for cell in cells {
            shard.note_gain(atom.id(), cell);
        }
    }
}

pub(super) fn set(atom: &Atom, key: &Atom, value: Value) -> Result<Released> {
    let mut step = None;
    let mut shard = shard_to_write(atom, key, &mut step)?;
    Ok(shard.set(atom.id(), key, &value))
}

pub(super) fn remove(atom: &Atom, key: &Atom) -> Result<Option<Released>> {
    let mut step = None;
    let mut shard = shard_to_write(atom, key, &mut step)?;
    Ok(shard.unset(atom.id(), key))
}

/// Puts back what a transaction has changed.
pub(super) fn restore(atom: &Atom, key: &Atom, value: Option<&Value>) {
    let mut shard = shard(atom.id());
    let released = match value {
        Some(value) if !atom.is_stale() => Some(shard.set(atom.id(), key, value)),
        _ => shard.unset(atom.id(), key),
    };
    drop(shard);
    drop(released);
}

/// `frame` is the one whose change log has the atom's values.
pub(super) fn remove_all(atom: Id, frame: Id) {
    let mut released = Vec::new();
    let mut shard = shard(atom);
    let cells: Vec<Cell> = shard.cells.of(atom).collect();
    for cell in cells {
        shard.note_loss(atom, cell, frame);
        released.push(shard.remove(atom, cell));
    }
    drop(shard);
}

#[inline]
pub(super) fn increment<T>(
    atom: &Atom,
    key: &Atom,
    start: usize,
    amounts: &[f64],
    read: impl FnOnce(&[f64]) -> T,
) -> Result<T> {
    let end = start + amounts.len();
    let add = |totals: &mut [f64]| {
        totals[start..end]
            .iter_mut()
            .zip(amounts)
            .for_each(|(total, amount)| *total += amount);
        read(totals)
    };
    let mut step = None;
    let (mut shard, cell) = shard_to_update(atom, key, &mut step)?;
    let mut totals = SmallVec::<[f64; 4]>::new();
    if let Some(cell) = cell {
        shard.note_set(atom.id(), cell);
        let column = &mut shard.columns[cell.column];
        if let Some(totals) = column
            .floats_mut(cell.row)
            .filter(|totals| totals.len() >= end)
        {
            return Ok(add(totals));
        }
        match column.read(cell.row).into_value() {
            Value::Float(shorter) => totals.extend_from_slice(&shorter),
            other => {
                drop(shard);
                return Err(Error::wrong_operand(
                    "an increment",
                    "a FloatValue to add to",
                    &other,
                ));
            }
        }
    }
    totals.resize(totals.len().max(end), 0.0);
    let result = add(&mut totals);
    let released = shard.set(atom.id(), key, &Value::Float(totals[..].into()));
    drop(shard);
    drop(released);
    Ok(result)
}

impl Shard {
    #[inline]
    fn find(&self, atom: Id, key: &Atom) -> Option<Cell> {
        self.cells.find(atom, key.content_hash(), |cell| {
            self.columns[cell.column].key.same_content(key)
        })
    }

    #[inline]
    fn read(&self, atom: Id, key: &Atom) -> Option<Stored> {
        self.find(atom, key)
            .map(|cell| self.columns[cell.column].read(cell.row))
    }

    fn entries(&self, atom: Id) -> SmallVec<[(Atom, Stored); 2]> {
        let entry = |cell: Cell| {
            let column = &self.columns[cell.column];
            (column.key.clone(), column.read(cell.row))
        };
        self.cells.of(atom).map(entry).collect()
    }

    fn set(&mut self, atom: Id, key: &Atom, value: &Value) -> Released {
        let layout = Layout::of(value);
        let Some(cell) = self.find(atom, key) else {
            let cell = self.insert(atom, key, value, layout);
            self.note_gain(atom, cell);
            return Released::default();
        };
        if self.columns[cell.column].layout == layout {
            self.note_set(atom, cell);
            return Released {
                value: self.columns[cell.column].write(cell.row, value),
                ..Released::default()
            };
        }
        let was_logged = self.columns[cell.column].is_logged(cell.row);
        let (released, moved) = self.move_cell(atom, cell, key, value, layout);
        self.note_move(atom, moved, was_logged);
        released
    }

    fn unset(&mut self, atom: Id, key: &Atom) -> Option<Released> {
        let cell = self.find(atom, key)?;
        if let Some(frame) = frame_of(atom) {
            self.note_loss(atom, cell, frame);
        }
        Some(self.remove(atom, cell))
    }

    /// Notes that a value was replaced by one in another column.
    fn note_move(&mut self, atom: Id, cell: Cell, was_logged: bool) {
        if was_logged {
            self.columns[cell.column].set_logged(cell.row, true);
        } else {
            self.note_set(atom, cell);
        }
    }

    fn insert(&mut self, atom: Id, key: &Atom, value: &Value, layout: Layout) -> Cell {
        let column = self.columns.open(key, layout);
        let row = self.columns[column].push(atom, value);
        let cell = Cell {
            key_hash: key.content_hash(),
            column,
            row,
        };
        self.cells.insert(atom, cell);
        cell
    }

    fn move_cell(
        &mut self,
        atom: Id,
        cell: Cell,
        key: &Atom,
        value: &Value,
        layout: Layout,
    ) -> (Released, Cell) {
        let released = self.remove(atom, cell);
        (released, self.insert(atom, key, value, layout))
    }

    fn remove(&mut self, atom: Id, cell: Cell) -> Released {
        self.cells.remove(atom, cell);
        let column = &mut self.columns[cell.column];
        let recall = column.loan.as_ref().and_then(|loan| loan.release(1));
        let (value, moved) = column.swap_remove(cell.row);
        if let Some(moved) = moved {
            self.cells.move_row(moved, cell);
        }
        Released {
            value,
            column: self.columns.close_if_empty(cell.column),
            recall,
        }
    }
}
