//! One shard's columns. A column holds the values under one key that share a layout.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use hashbrown::HashTable;

use super::loan::Loan;
use crate::hash::widen;
use crate::store::{Atom, Id};
use crate::value::Value;

/// A longer vector stays boxed, so that reading it shares it instead of copying it.
pub(crate) const MAX_ROW_WIDTH: usize = 4096;

/// What a cell holds.
pub(super) enum Stored {
    Value(Value),
    Lent(Arc<Loan>, u32),
}

impl Stored {
    /// Must be called under no lock.
    #[inline]
    pub fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value,
            Self::Lent(loan, row) => loan.read(row),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Float(usize),
    Float32(usize),
    Boxed,
    /// Rows of the [`Loan`] at this address.
    Lent(usize),
}

impl Layout {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Float(row) if row.len() <= MAX_ROW_WIDTH => Self::Float(row.len()),
            Value::Float32(row) if row.len() <= MAX_ROW_WIDTH => Self::Float32(row.len()),
            _ => Self::Boxed,
        }
    }
}

/// Of the four vectors of values, only the one that the layout names is in use.
pub(crate) struct Column {
    pub key: Atom,
    pub layout: Layout,
    /// The atom of each row.
    pub(super) owners: Vec<Id>,
    pub(super) floats: Vec<f64>,
    pub(super) floats32: Vec<f32>,
    boxed: Vec<Value>,
    pub(super) lent: Vec<u32>,
    pub(super) loan: Option<Arc<Loan>>,
    /// Whether each row is in a tail of the change log. Rows past its end are not.
    logged: Vec<bool>,
}

pub(super) fn span(row: u32, width: usize) -> Range<usize> {
    row as usize * width..(row as usize + 1) * width
}

fn swap_remove_row<T: Copy>(numbers: &mut Vec<T>, row: u32, width: usize) {
    let last = numbers.len() - width;
    numbers.copy_within(last.., span(row, width).start);
    numbers.truncate(last);
    if numbers.len() < numbers.capacity() / 8 {
        numbers.shrink_to(2 * numbers.len());
    }
}

impl Column {
    #[inline]
    pub(super) fn read(&self, row: u32) -> Stored {
        Stored::Value(match self.layout {
            Layout::Float(width) => Value::Float(self.floats[span(row, width)].into()),
            Layout::Float32(width) => Value::Float32(self.floats32[span(row, width)].into()),
            Layout::Boxed => self.boxed[row as usize].clone(),
            Layout::Lent(_) => {
                let loan = self.loan.clone().expect("lent rows have a loan");
                return Stored::Lent(loan, self.lent[row as usize]);
            }
        })
    }

    #[inline]
    pub fn is_logged(&self, row: u32) -> bool {
        self.logged.get(row as usize) == Some(&true)
    }

    #[inline]
    pub fn set_logged(&mut self, row: u32, is_logged: bool) {
        if self.logged.len() <= row as usize {
            self.logged.resize(self.owners.capacity(), false);
        }
        self.logged[row as usize] = is_logged;
    }

    /// The doubles of a row that is not boxed.
    #[inline]
    pub fn floats(&self, row: u32) -> Option<&[f64]> {
        match self.layout {
            Layout::Float(width) => Some(&self.floats[span(row, width)]),
            _ => None,
        }
    }

    /// The doubles of a row, if they can be changed in place.
    #[inline]
    pub fn floats_mut(&mut self, row: u32) -> Option<&mut [f64]> {
        match self.layout {
            Layout::Float(width) => Some(&mut self.floats[span(row, width)]),
            Layout::Float32(_) | Layout::Lent(_) => None,
            Layout::Boxed => match &mut self.boxed[row as usize] {
                Value::Float(numbers) => numbers.get_mut(),
                _ => None,
            },
        }
    }

    /// Overwrites a row with a value of this layout. Returns the boxed value that was there.
    pub fn write(&mut self, row: u32, value: &Value) -> Option<Value> {
        match (self.layout, value) {
            (Layout::Float(width), Value::Float(new)) => {
                self.floats[span(row, width)].copy_from_slice(new)
            }
            (Layout::Float32(width), Value::Float32(new)) => {
                self.floats32[span(row, width)].copy_from_slice(new)
            }
            _ => {
                return Some(std::mem::replace(
                    &mut self.boxed[row as usize],
                    value.clone(),
                ));
            }
        }
        None
    }

    /// Appends a value of this layout, and returns its row.
    pub fn push(&mut self, owner: Id, value: &Value) -> u32 {
        match (self.layout, value) {
            (Layout::Float(_), Value::Float(new)) => self.floats.extend_from_slice(new),
            (Layout::Float32(_), Value::Float32(new)) => self.floats32.extend_from_slice(new),
            _ => self.boxed.push(value.clone()),
        }
        self.owners.push(owner);
        self.owners.len() as u32 - 1
    }

    /// Moves the last row into this one's place. Returns the boxed value that was there, and the
    /// atom whose row moved.
    pub fn swap_remove(&mut self, row: u32) -> (Option<Value>, Option<Id>) {
        let mut removed = None;
        match self.layout {
            Layout::Float(width) => swap_remove_row(&mut self.floats, row, width),
            Layout::Float32(width) => swap_remove_row(&mut self.floats32, row, width),
            Layout::Lent(_) => swap_remove_row(&mut self.lent, row, 1),
            Layout::Boxed => removed = Some(self.boxed.swap_remove(row as usize)),
        }
        if !self.logged.is_empty() {
            let last = self.owners.len() as u32 - 1;
            self.set_logged(row, self.is_logged(last));
            self.set_logged(last, false);
        }
        swap_remove_row(&mut self.owners, row, 1);
        (removed, self.owners.get(row as usize).copied())
    }
}

/// Columns by number. A cell has room for 32 bits, which is half a `slotmap` key.
pub(super) struct Columns {
    slots: Vec<Option<Column>>,
    vacant: Vec<u32>,
    /// The key's hash and the column's number.
    by_key: HashTable<(u32, u32)>,
}

impl Columns {
    pub const fn new() -> Self {
        Self {
            slots: Vec::new(),
            vacant: Vec::new(),
            by_key: HashTable::new(),
        }
    }

    /// Appends the owners and keys of the values that are not plain data.
    pub fn list_containers(&self, into: &mut Vec<(Atom, Atom)>) {
        for column in self.slots.iter().flatten() {
            for (owner, value) in column.owners.iter().zip(&column.boxed) {
                if matches!(
                    value,
                    Value::Foreign(_) | Value::Link(_) | Value::Section(_)
                ) {
                    into.extend(
                        owner
                            .upgrade()
                            .map(|owner| (Atom(owner), column.key.clone())),
                    );
                }
            }
        }
    }

    /// The columns of this key.
    pub fn of<'a>(&'a self, key: &'a Atom) -> impl Iterator<Item = &'a Column> {
        let candidates = self.by_key.iter_hash(widen(key.content_hash()));
        candidates
            .map(|&(_, number)| &self[number])
            .filter(|column| column.key.same_content(key))
    }

    /// The number of the column for this key and layout, made if there is none.
    pub fn open(&mut self, key: &Atom, layout: Layout) -> u32 {
        let key_hash = key.content_hash();
        let is_match = |&(hash, number): &(u32, u32)| {
            hash == key_hash && self[number].layout == layout && self[number].key.same_content(key)
        };
        if let Some(&(_, number)) = self.by_key.find(widen(key_hash), is_match) {
            return number;
        }
        let number = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slots[number as usize] = Some(Column {
            key: key.clone(),
            layout,
            owners: Vec::new(),
            floats: Vec::new(),
            floats32: Vec::new(),
            boxed: Vec::new(),
            lent: Vec::new(),
            loan: None,
            logged: Vec::new(),
        });
        self.by_key
            .insert_unique(widen(key_hash), (key_hash, number), |&(hash, _)| {
                widen(hash)
            });
        number
    }

    /// Returns the column, if it had no rows left.
    pub fn close_if_empty(&mut self, number: u32) -> Option<Box<Column>> {
        let column = self.slots[number as usize].take_if(|column| column.owners.is_empty())?;
        let hash = widen(column.key.content_hash());
        if let Ok(entry) = self.by_key.find_entry(hash, |entry| entry.1 == number) {
            entry.remove();
        }
        self.vacant.push(number);
        Some(Box::new(column))
    }
}

impl Index<u32> for Columns {
    type Output = Column;

    #[inline]
    fn index(&self, number: u32) -> &Column {
        self.slots[number as usize]
            .as_ref()
            .expect("a column stays open while it has rows")
    }
}

impl IndexMut<u32> for Columns {
    #[inline]
    fn index_mut(&mut self, number: u32) -> &mut Column {
        self.slots[number as usize]
            .as_mut()
            .expect("a column stays open while it has rows")
    }
}
