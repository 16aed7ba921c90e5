//! Where the values on atoms are kept.
//!
//! Numbers under one key with one width lie side by side in a column; every other value is boxed.
//! An atom belongs to one frame, so its id is all the address that its values need. Ids are dealt
//! to shards in runs, each shard has its part of every column, and one lock makes an increment atomic.

pub(crate) mod bulk;
mod cells;
mod column;
mod journal;

use self::cells::{Cell, Cells};
use self::column::{Columns, Layout};
use self::journal::Journals;
use super::arena::Flag;
use super::sync::{Mutex, MutexGuard};
use super::{Atom, Id};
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
        journals: Journals::new(),
    }))
}; _];

struct Shard {
    cells: Cells,
    columns: Columns,
    journals: Journals,
}

/// What a change let go of. Dropping it may free a space, and so take a shard's lock: it must
/// outlive the guard.
#[derive(Default)]
#[expect(dead_code, reason = "the fields exist to be dropped late")]
pub(super) struct Released {
    value: Option<Value>,
    key: Option<Atom>,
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
fn shard_to_write(atom: &Atom) -> Result<MutexGuard<'static, Shard>> {
    atom.0.set(Flag::HasValues);
    let shard = shard(atom.id());
    atom.ensure_fresh()?;
    Ok(shard)
}

#[inline]
pub(super) fn get(atom: &Atom, key: &Atom) -> Option<Value> {
    let shard = shard(atom.id());
    shard.find(atom.id(), key).map(|cell| shard.columns[cell.column].read(cell.row))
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
    let column = &shard.columns[cell.column];
    let is_on_device = column.source.as_ref().is_some_and(|source| source.on_host().is_none());
    let (value, is_boxed) = (column.read(cell.row), column.layout == Layout::Boxed || is_on_device);
    let released = (!is_boxed).then(|| shard.set_as(atom.id(), key, &value, Layout::Boxed));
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
    let mut shard = shard_to_write(atom)?;
    let present = shard.find(atom.id(), key).map(|cell| shard.columns[cell.column].read(cell.row));
    let released = is_expected(present.as_ref()).then(|| shard.set(atom.id(), key, value));
    drop(shard);
    Ok(released.is_some())
}

pub(super) fn entries(atom: &Atom) -> Vec<(Atom, Value)> {
    let shard = shard(atom.id());
    let entry = |cell: Cell| {
        let column = &shard.columns[cell.column];
        (column.key.clone(), column.read(cell.row))
    };
    shard.cells.of(atom.id()).map(entry).collect()
}

pub(super) fn set(atom: &Atom, key: &Atom, value: Value) -> Result<Released> {
    Ok(shard_to_write(atom)?.set(atom.id(), key, &value))
}

pub(super) fn remove(atom: &Atom, key: &Atom) -> Option<Released> {
    let mut shard = shard(atom.id());
    shard.find(atom.id(), key).map(|cell| shard.remove(atom.id(), cell))
}

pub(super) fn remove_all(atom: Id) {
    let mut released = Vec::new();
    let mut shard = shard(atom);
    let cells: Vec<Cell> = shard.cells.of(atom).collect();
    released.extend(cells.into_iter().map(|cell| shard.remove(atom, cell)));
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
        totals[start..end].iter_mut().zip(amounts).for_each(|(total, amount)| *total += amount);
        read(totals)
    };
    let mut shard = shard_to_write(atom)?;
    let mut totals = smallvec::SmallVec::<[f64; 4]>::new();
    if let Some(cell) = shard.find(atom.id(), key) {
        shard.journals.note(cell.key_hash, atom.id());
        let column = &mut shard.columns[cell.column];
        if let Some(totals) = column.floats_mut(cell.row).filter(|totals| totals.len() >= end) {
            return Ok(add(totals));
        }
        match column.read(cell.row) {
            Value::Float(shorter) => totals.extend_from_slice(&shorter),
            other => {
                drop(shard);
                return Err(Error::wrong_operand("an increment", "a FloatValue to add to", &other));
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
        self.cells
            .find(atom, key.content_hash(), |cell| self.columns[cell.column].key.same_content(key))
    }

    fn set(&mut self, atom: Id, key: &Atom, value: &Value) -> Released {
        self.set_as(atom, key, value, Layout::of(value))
    }

    fn set_as(&mut self, atom: Id, key: &Atom, value: &Value, layout: Layout) -> Released {
        let mut released = Released::default();
        if let Some(cell) = self.find(atom, key) {
            let column = &mut self.columns[cell.column];
            if column.layout == layout {
                self.journals.note(cell.key_hash, atom);
                return Released { value: column.write(cell.row, value), key: None };
            }
            released = self.remove(atom, cell);
        }
        self.journals.note_owner(key.content_hash(), atom);
        let column = self.columns.open(key, layout);
        let row = self.columns[column].push(atom, value);
        self.cells.insert(atom, Cell { key_hash: key.content_hash(), column, row });
        released
    }

    fn remove(&mut self, atom: Id, cell: Cell) -> Released {
        self.journals.note_owner(cell.key_hash, atom);
        self.cells.remove(atom, cell);
        let (value, moved) = self.columns[cell.column].swap_remove(cell.row);
        if let Some(moved) = moved {
            self.cells.move_row(moved, cell);
        }
        Released { value, key: self.columns.close_if_empty(cell.column) }
    }
}
