//! One shard's columns. A column holds the values under one key that share a layout, without gaps.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use hashbrown::HashTable;
use tensor::Packing;

use super::lent::{LentMatrix, LentRow};
use crate::hash::widen;
use crate::store::{Atom, Id};
use crate::tuning::MAX_ROW_WIDTH;
use crate::value::{NarrowValue, Value};

/// What a cell holds.
pub(super) enum Stored {
    Value(Value),
    Lent(LentRow),
}

impl Stored {
    /// Reading a lent row may wait for a device, so no lock may be held for one.
    #[inline]
    pub fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value,
            Self::Lent(row) => row.read(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// So many doubles in each row.
    Float(usize),
    Float32(usize),
    Narrow(Packing),
    /// A `Value` in each row.
    Boxed,
    /// Rows of the [`LentMatrix`] at this address.
    Lent(usize),
}

impl Layout {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Float(row) if row.len() <= MAX_ROW_WIDTH => Self::Float(row.len()),
            Value::Float32(row) if row.len() <= MAX_ROW_WIDTH => Self::Float32(row.len()),
            _ => match value.downcast_ref().map(NarrowValue::packing) {
                Some(packing) if packing.width <= MAX_ROW_WIDTH => Self::Narrow(packing),
                _ => Self::Boxed,
            },
        }
    }
}

/// Of `floats`, `floats32`, `words`, `boxed` and `lent_rows`, only the one that the layout names is in use.
pub(crate) struct Column {
    pub key: Atom,
    pub layout: Layout,
    /// The atom of each row.
    pub(super) owners: Vec<Id>,
    pub(super) floats: Vec<f64>,
    pub(super) floats32: Vec<f32>,
    pub(super) words: Vec<u32>,
    boxed: Vec<Value>,
    /// For each row, the row of `lender` that it stands for.
    pub(super) lent_rows: Vec<u32>,
    pub(super) lender: Option<Arc<LentMatrix>>,
    /// Whether each row is in a buffer of the change log. Rows past its end are not.
    logged: Vec<bool>,
}

/// Where a row lies in a row-major matrix.
#[inline]
pub(super) fn row_range(row: u32, width: usize) -> Range<usize> {
    row as usize * width..(row as usize + 1) * width
}

/// The words of a narrow value. Any other has none.
fn words_of(value: &Value) -> &[u32] {
    value.downcast_ref().map_or(&[], NarrowValue::words)
}

fn swap_remove_row<T: Copy>(numbers: &mut Vec<T>, row: u32, width: usize) {
    let last_row = numbers.len() - width;
    numbers.copy_within(last_row.., row_range(row, width).start);
    numbers.truncate(last_row);
    if numbers.len() < numbers.capacity() / 8 {
        numbers.shrink_to(2 * numbers.len());
    }
}

impl Column {
    fn new(key: Atom, layout: Layout) -> Self {
        Self {
            key,
            layout,
            owners: Vec::new(),
            floats: Vec::new(),
            floats32: Vec::new(),
            words: Vec::new(),
            boxed: Vec::new(),
            lent_rows: Vec::new(),
            lender: None,
            logged: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn read(&self, row: u32) -> Stored {
        Stored::Value(match self.layout {
            Layout::Float(width) => Value::Float(self.floats[row_range(row, width)].into()),
            Layout::Float32(width) => Value::Float32(self.floats32[row_range(row, width)].into()),
            Layout::Narrow(packing) => {
                let words = self.words[row_range(row, packing.pitch())].into();
                NarrowValue::of_words(packing, words).expect("they are one row")
            }
            Layout::Boxed => self.boxed[row as usize].clone(),
            Layout::Lent(_) => {
                return Stored::Lent(self.lent_row(row).expect("lent rows have a lender"));
            }
        })
    }

    pub fn boxed(&self, row: u32) -> Option<&Value> {
        self.boxed.get(row as usize)
    }

    #[inline]
    pub(super) fn lent_row(&self, row: u32) -> Option<LentRow> {
        Some(LentRow {
            matrix: self.lender.clone()?,
            row: self.lent_rows[row as usize],
        })
    }

    /// The doubles of a row that is not boxed.
    #[inline]
    pub fn floats(&self, row: u32) -> Option<&[f64]> {
        match self.layout {
            Layout::Float(width) => Some(&self.floats[row_range(row, width)]),
            _ => None,
        }
    }

    /// The doubles of a row, if they can be changed in place.
    #[inline]
    pub fn floats_mut(&mut self, row: u32) -> Option<&mut [f64]> {
        match self.layout {
            Layout::Float(width) => Some(&mut self.floats[row_range(row, width)]),
            Layout::Float32(_) | Layout::Narrow(_) | Layout::Lent(_) => None,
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
                self.floats[row_range(row, width)].copy_from_slice(new);
            }
            (Layout::Float32(width), Value::Float32(new)) => {
                self.floats32[row_range(row, width)].copy_from_slice(new);
            }
            (Layout::Narrow(packing), new) => {
                self.words[row_range(row, packing.pitch())].copy_from_slice(words_of(new));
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

    /// Appends a value of this layout. The caller appends its owner.
    pub fn push(&mut self, value: &Value) {
        match (self.layout, value) {
            (Layout::Float(_), Value::Float(new)) => self.floats.extend_from_slice(new),
            (Layout::Float32(_), Value::Float32(new)) => self.floats32.extend_from_slice(new),
            (Layout::Narrow(_), new) => self.words.extend_from_slice(words_of(new)),
            _ => self.boxed.push(value.clone()),
        }
    }

    /// Moves the last row into this one's place. Returns the boxed value that was there.
    pub fn swap_remove(&mut self, row: u32) -> Option<Value> {
        let mut removed = None;
        match self.layout {
            Layout::Float(width) => swap_remove_row(&mut self.floats, row, width),
            Layout::Float32(width) => swap_remove_row(&mut self.floats32, row, width),
            Layout::Narrow(packing) => swap_remove_row(&mut self.words, row, packing.pitch()),
            Layout::Lent(_) => swap_remove_row(&mut self.lent_rows, row, 1),
            Layout::Boxed => removed = Some(self.boxed.swap_remove(row as usize)),
        }
        if !self.logged.is_empty() {
            let last = self.owners.len() as u32 - 1;
            self.set_logged(row, self.is_logged(last));
            self.set_logged(last, false);
        }
        swap_remove_row(&mut self.owners, row, 1);
        removed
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
}

/// A column of one shard. A cell has room for 32 bits, which is half a `slotmap` key.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ColumnId(u32);

impl ColumnId {
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A slab of columns, with an index by key.
pub(super) struct Columns {
    slots: Vec<Option<Column>>,
    vacant: Vec<ColumnId>,
    by_key: HashTable<KeyEntry>,
}

struct KeyEntry {
    key_hash: u32,
    column: ColumnId,
}

impl Columns {
    pub const fn new() -> Self {
        Self {
            slots: Vec::new(),
            vacant: Vec::new(),
            by_key: HashTable::new(),
        }
    }

    /// The columns of this key, in any layout.
    pub fn of_key<'a>(&'a self, key: &'a Atom) -> impl Iterator<Item = &'a Column> {
        self.by_key
            .iter_hash(widen(key.content_hash()))
            .map(|entry| &self[entry.column])
            .filter(|column| column.key.same_content(key))
    }

    /// The column for this key and layout, made if there is none.
    pub fn open(&mut self, key: &Atom, layout: Layout) -> ColumnId {
        let key_hash = key.content_hash();
        let is_match = |entry: &KeyEntry| {
            entry.key_hash == key_hash
                && self[entry.column].layout == layout
                && self[entry.column].key.same_content(key)
        };
        if let Some(entry) = self.by_key.find(widen(key_hash), is_match) {
            return entry.column;
        }

        let column = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            ColumnId(self.slots.len() as u32 - 1)
        });
        self.slots[column.index()] = Some(Column::new(key.clone(), layout));
        let entry = KeyEntry { key_hash, column };
        self.by_key
            .insert_unique(widen(key_hash), entry, |entry| widen(entry.key_hash));
        column
    }

    /// Removes and returns the column, if it has no rows left.
    pub fn close_if_empty(&mut self, id: ColumnId) -> Option<Box<Column>> {
        let column = self.slots[id.index()].take_if(|column| column.owners.is_empty())?;
        let hash = widen(column.key.content_hash());
        if let Ok(entry) = self.by_key.find_entry(hash, |entry| entry.column == id) {
            entry.remove();
        }
        self.vacant.push(id);
        Some(Box::new(column))
    }
}

const STAYS_OPEN: &str = "a column stays open while it has rows";

impl Index<ColumnId> for Columns {
    type Output = Column;

    #[inline]
    fn index(&self, id: ColumnId) -> &Column {
        self.slots[id.index()].as_ref().expect(STAYS_OPEN)
    }
}

impl IndexMut<ColumnId> for Columns {
    #[inline]
    fn index_mut(&mut self, id: ColumnId) -> &mut Column {
        self.slots[id.index()].as_mut().expect(STAYS_OPEN)
    }
}
