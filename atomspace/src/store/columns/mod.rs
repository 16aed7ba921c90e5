//! The column store that holds the values on atoms.
//!
//! Numbers under one key with one width lie side by side in a *column*. Every other value is boxed.
//! A *cell* says in which column and row one value of an atom lies.
//!
//! An atom belongs to one frame, so its id is all the address that its values need. Like the arena,
//! the columns therefore belong to the process. Ids are dealt to shards in runs. Each shard has its
//! part of every column, and its one lock makes an increment atomic.

pub(crate) mod bulk;
mod cells;
mod column;
mod lent;
mod shard;
mod value_buffer;

use smallvec::SmallVec;

use self::cells::Cell;
use self::column::{Layout, Stored};
use self::shard::{Garbage, Shard, lock_shard};
pub(super) use self::value_buffer::{AllShards, FlushedValues, WatchedValues};
use super::arena::Flag;
use super::sync::MutexGuard;
use super::transaction::is_any_exclusive;
use super::{Atom, Id, WriteGuard, save_old_values};
use crate::error::{Error, Result};
use crate::value::Value;

#[inline]
pub(super) fn get(atom: &Atom, key: &Atom) -> Option<Value> {
    let stored = lock_shard(atom.id()).read(atom.id(), key)?;
    Some(stored.into_value())
}

/// The value, if it is boxed.
pub(super) fn get_boxed(atom: &Atom, key: &Atom) -> Option<Value> {
    let shard = lock_shard(atom.id());
    let cell = shard.find(atom.id(), key)?;
    shard.columns[cell.column].boxed(cell.row).cloned()
}

/// What `look` makes of a short FloatValue, read in place.
#[inline]
pub(super) fn peek<T>(
    atom: &Atom,
    key: &Atom,
    look: impl FnOnce(&[f64]) -> Option<T>,
) -> Option<T> {
    let shard = lock_shard(atom.id());
    let cell = shard.find(atom.id(), key)?;
    look(shard.columns[cell.column].floats(cell.row)?)
}

/// Like `get`, but boxes the value, so that every reader shares one vector and its uploaded copy.
pub(super) fn get_shared(atom: &Atom, key: &Atom) -> Option<Value> {
    let mut shard = lock_shard(atom.id());
    let cell = shard.find(atom.id(), key)?;
    let value = match shard.read_cell(cell) {
        Stored::Value(value) => value,
        Stored::Lent(row) => {
            drop(shard);
            return Some(row.read());
        }
    };

    if shard.columns[cell.column].layout != Layout::Boxed {
        let garbage = shard.box_in_place(atom.id(), cell, key, &value);
        drop(shard);
        drop(garbage);
    }
    Some(value)
}

/// Each key of an atom, with its value.
pub(super) fn entries(atom: &Atom) -> Vec<(Atom, Value)> {
    let stored = lock_shard(atom.id()).entries(atom.id());
    stored
        .into_iter()
        .map(|(key, stored)| (key, stored.into_value()))
        .collect()
}

/// Locks the shard of an atom that is about to get a value. `guard` may get something that must be
/// held until the value is written.
///
/// Extraction sets `Stale` and then reads `HasValues`. This does the reverse, so one of the two
/// sees the other, and no value is left behind on a removed atom.
#[inline]
fn lock_to_write(
    atom: &Atom,
    key: &Atom,
    guard: &mut Option<WriteGuard>,
) -> Result<MutexGuard<'static, Shard>> {
    atom.handle.set(Flag::HasValues);
    let mut shard = lock_shard(atom.id());
    if is_any_exclusive() {
        drop(shard);
        prepare_contended_write(atom, key, guard)?;
        shard = lock_shard(atom.id());
    }
    atom.ensure_fresh()?;
    Ok(shard)
}

/// Waits for another thread's transaction or commit, or logs the old value for this thread's.
#[cold]
fn prepare_contended_write(atom: &Atom, key: &Atom, guard: &mut Option<WriteGuard>) -> Result<()> {
    if guard.is_none()
        && let Some(space) = atom.to_space().or_else(|| atom.space())
    {
        *guard = Some(space.begin_write()?);
    }
    save_old_values(std::slice::from_ref(atom), key);
    Ok(())
}

/// Like `lock_to_write`, for a change that reads the value. It also returns the value's cell, which
/// is not lent.
#[inline]
fn lock_to_update(
    atom: &Atom,
    key: &Atom,
    guard: &mut Option<WriteGuard>,
) -> Result<(MutexGuard<'static, Shard>, Option<Cell>)> {
    loop {
        let shard = lock_to_write(atom, key, guard)?;
        let cell = shard.find(atom.id(), key);
        let Some(lent) = cell.and_then(|cell| shard.columns[cell.column].lent_row(cell.row)) else {
            return Ok((shard, cell));
        };
        drop(shard);
        lent.copy_into_store(atom)?;
    }
}

pub(super) fn set(atom: &Atom, key: &Atom, value: Value) -> Result<()> {
    let mut guard = None;
    let garbage = lock_to_write(atom, key, &mut guard)?.set(atom.id(), key, &value);
    drop(guard);
    drop(garbage);
    Ok(())
}

/// Stores `value` only if `is_expected` holds for what is there, and says whether it did.
pub(super) fn set_if(
    atom: &Atom,
    key: &Atom,
    value: &Value,
    is_expected: impl FnOnce(Option<&Value>) -> bool,
) -> Result<bool> {
    let mut guard = None;
    let (mut shard, cell) = lock_to_update(atom, key, &mut guard)?;
    let present = cell.map(|cell| shard.read_cell(cell).into_value());
    let garbage = is_expected(present.as_ref()).then(|| shard.set(atom.id(), key, value));
    drop(shard);
    Ok(garbage.is_some())
}

pub(super) fn remove(atom: &Atom, key: &Atom) -> Result<()> {
    let mut guard = None;
    let garbage = lock_to_write(atom, key, &mut guard)?.remove(atom.id(), key);
    drop(guard);
    drop(garbage);
    Ok(())
}

/// Puts back what a transaction has changed.
pub(super) fn restore(atom: &Atom, key: &Atom, value: Option<&Value>) {
    let mut shard = lock_shard(atom.id());
    let garbage = match value {
        Some(value) if !atom.is_stale() => shard.set(atom.id(), key, value),
        _ => shard.remove(atom.id(), key),
    };
    drop(shard);
    drop(garbage);
}

/// Removes all values of an atom. `frame` is the one whose change log has them.
pub(super) fn remove_all(atom: Id, frame: Id) {
    let mut garbage: Vec<Garbage> = Vec::new();
    let mut shard = lock_shard(atom);
    let cells: Vec<Cell> = shard.cells.of(atom).collect();
    for cell in cells {
        shard.log_loss(atom, cell, frame);
        garbage.push(shard.remove_cell(atom, cell));
    }
    drop(shard);
}

/// Tells the change log of the values that an atom was given before it entered its frame.
pub(super) fn log_initial_values(atom: &Atom) {
    let mut shard = lock_shard(atom.id());
    if !shard.buffers.is_empty() {
        let cells: Vec<Cell> = shard.cells.of(atom.id()).collect();
        for cell in cells {
            shard.log_gain(atom.id(), cell);
        }
    }
}

/// Adds `amounts` from position `start` on, and returns what `read` makes of the totals.
#[inline]
pub(super) fn increment<T>(
    atom: &Atom,
    key: &Atom,
    start: usize,
    amounts: &[f64],
    read: impl FnOnce(&[f64]) -> T,
) -> Result<T> {
    let end = start + amounts.len();
    let mut guard = None;
    let (mut shard, cell) = lock_to_update(atom, key, &mut guard)?;

    let mut totals = SmallVec::<[f64; 4]>::new();
    if let Some(cell) = cell {
        shard.log_overwrite(atom.id(), cell);
        if let Some(totals) = shard.columns[cell.column].floats_mut(cell.row)
            && totals.len() >= end
        {
            add(&mut totals[start..end], amounts);
            return Ok(read(totals));
        }
        // The vector is too short, or somebody else shares it.
        match shard.read_cell(cell).into_value() {
            Value::Float(floats) => totals.extend_from_slice(&floats),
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
    add(&mut totals[start..end], amounts);
    let result = read(&totals);
    let garbage = shard.set(atom.id(), key, &Value::Float(totals[..].into()));
    drop(shard);
    drop(garbage);
    Ok(result)
}

#[inline]
fn add(totals: &mut [f64], amounts: &[f64]) {
    for (total, amount) in totals.iter_mut().zip(amounts) {
        *total += amount;
    }
}
