//! A batch: some thousands of records, stored by column.
//! It has the names of each record's atom, and a sparse column of cells for each key.

use std::path::Path;
use std::sync::Arc;

use atomspace::{Type, Value};

use crate::Place;

/// A list of strings, which lie end to end in one buffer.
#[derive(Default)]
pub struct Strings {
    buffer: String,
    ends: Vec<usize>,
}

impl Strings {
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.buffer.push_str(text);
        self.ends.push(self.buffer.len());
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &str {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.buffer[start..self.ends[index]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// The kind of atom that every record of a batch becomes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    Node(Type),
    Edge {
        source: Type,
        target: Type,
    },
    /// An edge whose target may be a literal, as `rdf::literal_name` spells it.
    Statement {
        source: Type,
        target: Type,
    },
}

impl Shape {
    /// The type of the sources, and that of the targets.
    pub fn end_types(self) -> [Type; 2] {
        match self {
            Self::Node(ty) => [ty, ty],
            Self::Edge { source, target } | Self::Statement { source, target } => [source, target],
        }
    }
}

/// What names a record's atom. A node has only a source.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct Names<'a> {
    pub source: &'a str,
    pub relation: &'a str,
    pub target: &'a str,
}

impl<'a> Names<'a> {
    pub fn node(name: &'a str) -> Self {
        Self {
            source: name,
            ..Self::default()
        }
    }
}

/// The position of a key in the list of a file's keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyId(usize);

impl KeyId {
    pub fn new(index: usize) -> Self {
        Self(index)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0
    }
}

/// A sparse column: the rows that have a cell, in ascending order, and those cells.
#[derive(Default)]
pub struct Sparse<Items> {
    pub rows: Vec<u32>,
    pub items: Items,
}

impl<T> Sparse<Vec<T>> {
    #[inline]
    pub fn push(&mut self, row: usize, item: T) {
        self.rows.push(row as u32);
        self.items.push(item);
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.rows.iter().map(|&row| row as usize).zip(&self.items)
    }

    fn get(&self, row: usize) -> Option<&T> {
        let index = self.rows.binary_search(&(row as u32)).ok()?;
        Some(&self.items[index])
    }
}

impl Sparse<Strings> {
    #[inline]
    pub fn push(&mut self, row: usize, text: &str) {
        self.rows.push(row as u32);
        self.items.push(text);
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &str)> {
        self.rows
            .iter()
            .map(|&row| row as usize)
            .zip(self.items.iter())
    }
}

/// The cells under one key. A row is in at most one of the lists.
#[derive(Default)]
pub struct Column {
    /// Text whose type depends on the rest of the file. `typing` moves it to the other lists.
    pub untyped: Sparse<Strings>,
    pub numbers: Sparse<Vec<f64>>,
    pub values: Sparse<Vec<Value>>,
    /// Whether some value is the text of numbers that doubles would change.
    pub has_digits: bool,
    /// A vector for every row, all in one.
    pub matrix: Option<DenseRows>,
}

/// A `FloatValue` or a `Float32Value` that is rows of `width` numbers.
pub struct DenseRows {
    pub numbers: Value,
    pub width: usize,
}

impl Column {
    pub fn value(&self, row: usize) -> Option<Value> {
        if let Some(DenseRows { numbers, width }) = &self.matrix {
            let span = row * width..(row + 1) * width;
            return match numbers {
                Value::Float32(all) => Some(all[span].into()),
                other => Some(other.as_floats()?[span].into()),
            };
        }
        let number = self.numbers.get(row).map(|&number| Value::from(number));
        number.or_else(|| self.values.get(row).cloned())
    }
}

/// Records of one file that have the same shape.
pub struct Batch {
    pub path: Arc<Path>,
    pub shape: Shape,
    len: usize,
    /// Where the records are in the file. Most follow the one before them, and are left out here.
    places: Sparse<Vec<Place>>,
    pub sources: Strings,
    /// One for each record, or one for all. Empty in a batch of nodes, as `targets` is.
    relations: Strings,
    pub targets: Strings,
    /// By `KeyId`. Keys past the last one that the batch uses are left out.
    pub columns: Vec<Column>,
    /// The rows that are left out, with the cause.
    pub bad_rows: std::collections::BTreeMap<usize, String>,
}

impl Batch {
    pub fn new(path: Arc<Path>, shape: Shape) -> Self {
        Self {
            path,
            shape,
            len: 0,
            places: Sparse::default(),
            sources: Strings::default(),
            relations: Strings::default(),
            targets: Strings::default(),
            columns: Vec::new(),
            bad_rows: Default::default(),
        }
    }

    /// The number of records, bad ones included.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Where a record is in the file.
    pub fn place(&self, row: usize) -> Place {
        let run = self
            .places
            .rows
            .partition_point(|&first| first as usize <= row)
            - 1;
        self.place_in_run(run, row)
    }

    #[inline]
    fn place_in_run(&self, run: usize, row: usize) -> Place {
        let offset = row as u64 - u64::from(self.places.rows[run]);
        match self.places.items[run] {
            Place::Line(first) => Place::Line(first + offset),
            Place::Row(first) => Place::Row(first + offset),
        }
    }

    /// Appends a record, and returns its row.
    #[inline]
    pub fn push(&mut self, place: Place, names: Names<'_>) -> usize {
        self.sources.push(names.source);
        if !matches!(self.shape, Shape::Node(_)) {
            self.push_relation(names.relation);
            self.targets.push(names.target);
        }
        let row = self.len;
        if row == 0 || self.place_in_run(self.places.rows.len() - 1, row) != place {
            self.places.push(row, place);
        }
        self.len += 1;
        row
    }

    #[inline]
    fn push_relation(&mut self, name: &str) {
        if let Some(only) = self.only_relation() {
            if only == name {
                return;
            }
            let only = only.to_owned();
            for _ in 1..self.len() {
                self.relations.push(&only);
            }
        }
        self.relations.push(name);
    }

    /// The relation of all records, if they have the same.
    #[inline]
    pub fn only_relation(&self) -> Option<&str> {
        (self.relations.len() == 1).then_some(&self.relations.buffer)
    }

    #[inline]
    pub fn relation(&self, row: usize) -> &str {
        self.only_relation()
            .unwrap_or_else(|| self.relations.get(row))
    }

    #[inline]
    pub fn names(&self, row: usize) -> Names<'_> {
        let source = self.sources.get(row);
        match self.shape {
            Shape::Node(_) => Names::node(source),
            _ => Names {
                source,
                relation: self.relation(row),
                target: self.targets.get(row),
            },
        }
    }

    #[inline]
    pub fn column(&mut self, key: KeyId) -> &mut Column {
        if self.columns.len() <= key.index() {
            self.columns.resize_with(key.index() + 1, Column::default);
        }
        &mut self.columns[key.index()]
    }

    /// Marks a row as bad. If it is bad already, its first cause stays.
    pub fn reject(&mut self, row: usize, cause: String) {
        self.bad_rows.entry(row).or_insert(cause);
    }

    pub fn good_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|row| !self.bad_rows.contains_key(row))
    }

    /// The values of some rows, which are in ascending order. The cost is that of the batch's
    /// cells, however many keys there are.
    pub fn values_of(&self, rows: &[usize]) -> Vec<Vec<(KeyId, Value)>> {
        let mut values = vec![Vec::new(); rows.len()];
        let mut slots = vec![None; self.len()];
        for (slot, &row) in rows.iter().enumerate() {
            slots[row] = Some(slot);
        }
        for (index, column) in self.columns.iter().enumerate() {
            let dense = if column.matrix.is_some() { rows } else { &[] };
            let sparse = column.numbers.rows.iter().chain(&column.values.rows);
            for row in sparse.map(|&row| row as usize).chain(dense.iter().copied()) {
                if let Some(slot) = slots[row] {
                    values[slot].extend(column.value(row).map(|value| (KeyId(index), value)));
                }
            }
        }
        values
    }
}
