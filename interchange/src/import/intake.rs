//! Takes a reader's records one at a time, and hands them on in batches.

use std::path::Path;
use std::sync::Arc;

use atomspace::{Error, Result, Session, Type, Value, types};
use foldhash::HashMap;

use super::batch::{Batch, KeyId, Names, Shape};
pub use super::cell::Cell;
use super::{Import, Repeats};
use crate::{BadRecord, Fault, Place, check_interrupt};

/// A batch is full at so many records, or bytes of names and cells.
pub const BATCH_ROWS: usize = 1 << 16;
const BATCH_BYTES: usize = 32 << 20;

/// The name of a `Predicate` that values go under.
#[derive(Clone)]
pub struct Key {
    pub name: String,
    pub hint: Hint,
}

/// What the options say about a key's cells.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    /// They are numbers, and may be rounded.
    Rounded,
    Text,
}

/// What a reader found out about a file, apart from its records.
#[derive(Clone, Default)]
pub struct Schema {
    pub keys: Vec<Key>,
    /// How the file is read, in phrases for the report.
    pub reading: Vec<String>,
    /// The key that a row's numbers are joined under.
    pub joined_key: Option<String>,
    /// Whether cells lie between semicolons, as where the decimal mark is a comma.
    pub has_semicolons: bool,
    /// Whether a spreadsheet may have added a last row of totals.
    pub may_have_totals: bool,
    /// Whether the values of an atom's records are a set, as the graphs of an RDF triple are.
    pub has_sets: bool,
    /// Whether nothing but their place says that the first column's cells are names.
    pub is_named_by_default: bool,
}

/// Where batches go, each with the keys so far.
pub type Sink<'a> = &'a mut dyn FnMut(Batch, &[Key]) -> Result<()>;

pub struct Intake<'a> {
    pub import: &'a Import,
    pub schema: Schema,
    /// Whether the sink keeps every batch, so that nothing is gained by small ones.
    pub holds_all: bool,
    session: &'a Session,
    key_ids: HashMap<String, KeyId>,
    /// The file that is being read, which is one of a folder's parts or else `import.path`.
    path: Arc<Path>,
    /// One for each shape that has come since the last were handed on.
    batches: Vec<Batch>,
    /// The batch of the last record.
    current: usize,
    rows: usize,
    bytes: usize,
    sink: Sink<'a>,
}

impl<'a> Intake<'a> {
    pub fn new(import: &'a Import, session: &'a Session, holds_all: bool, sink: Sink<'a>) -> Self {
        Self {
            import,
            schema: Schema::default(),
            holds_all,
            session,
            key_ids: HashMap::default(),
            path: import.path.as_path().into(),
            batches: Vec::new(),
            current: 0,
            rows: 0,
            bytes: 0,
            sink,
        }
    }

    /// The key with this name, or `None` if only records are counted. The first hint stays.
    pub fn key(&mut self, name: &str, hint: Hint) -> Option<KeyId> {
        if self.import.repeats == Some(Repeats::Count) {
            return None;
        }
        if let Some(&known) = self.key_ids.get(name) {
            return Some(known);
        }
        let id = KeyId(self.schema.keys.len());
        self.schema.keys.push(Key {
            name: name.into(),
            hint,
        });
        self.key_ids.insert(name.into(), id);
        Some(id)
    }

    /// Like [`Self::key`], where there are no columns and the options can only name a key.
    pub fn named_key(&mut self, name: &str) -> Option<KeyId> {
        if let Some(&known) = self.key_ids.get(name) {
            return Some(known);
        }
        let import = self.import;
        let is_in = |lists: &[String]| {
            lists
                .iter()
                .any(|list| list == name || list.split(',').any(|item| item == name))
        };
        let hint = match () {
            () if is_in(&import.ignored) => return None,
            () if is_in(&import.texts) => Hint::Text,
            () if is_in(&import.numbers) => Hint::Rounded,
            () => Hint::None,
        };
        self.key(name, hint)
    }

    pub fn hint(&self, key: KeyId) -> Hint {
        self.schema.keys[key.0].hint
    }

    /// The types of an edge's source and target, as the options give them.
    pub fn end_types(&self) -> [Type; 2] {
        let import = self.import;
        [import.source_type, import.target_type].map(|own| own.unwrap_or(import.node_type))
    }

    /// Starts a record.
    #[inline]
    pub fn record(&mut self, place: Place, shape: Shape, names: Names<'_>) -> Result<()> {
        if self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        if self
            .batches
            .get(self.current)
            .is_none_or(|batch| batch.shape != shape)
        {
            let open = self.batches.iter().position(|batch| batch.shape == shape);
            self.current = open.unwrap_or(self.batches.len());
            if open.is_none() {
                self.batches.push(Batch::new(self.path.clone(), shape));
            }
        }
        self.batches[self.current].push(place, names);
        self.rows += 1;
        self.bytes += names.source.len() + names.relation.len() + names.target.len();
        Ok(())
    }

    /// Gives the last record a cell.
    #[inline]
    pub fn cell(&mut self, key: KeyId, cell: Cell<'_>) {
        let batch = &mut self.batches[self.current];
        let row = batch.len() - 1;
        self.bytes += size_of::<Value>();
        match cell {
            Cell::Absent => {}
            Cell::Untyped(text) => {
                self.bytes += text.len();
                batch.column(key).untyped.push(row, &text);
            }
            Cell::Number(number) => batch.column(key).numbers.push(row, number),
            Cell::Digits(value) => {
                let column = batch.column(key);
                column.has_digits = true;
                column.values.push(row, value);
            }
            Cell::Value(value) => {
                self.bytes += match &value {
                    Value::Float(numbers) => size_of_val(&numbers[..]),
                    Value::Float32(numbers) => size_of_val(&numbers[..]),
                    Value::String(texts) => texts.iter().map(String::len).sum(),
                    Value::Foreign(array) => array.known_len().unwrap_or(0) * size_of::<f64>(),
                    _ => 0,
                };
                batch.column(key).values.push(row, value);
            }
        }
    }

    /// Fails with a bad record, or takes it as a row that is left out.
    #[cold]
    pub fn reject(&mut self, place: Place, cause: impl Into<String>) -> Result<()> {
        if !self.import.skips_bad {
            return Err(BadRecord::new(&self.path, place, cause).into());
        }
        let current = self.batches.get(self.current);
        let shape = current.map_or(Shape::Node(types::ConceptNode), |batch| batch.shape);
        self.record(place, shape, Names::default())?;
        self.reject_last(cause.into())
    }

    /// Likewise for the record that has just been started.
    #[cold]
    pub fn reject_last(&mut self, cause: String) -> Result<()> {
        let batch = &mut self.batches[self.current];
        let row = batch.len() - 1;
        if !self.import.skips_bad {
            return Err(BadRecord::new(&self.path, batch.places[row], cause).into());
        }
        batch.reject(row, cause);
        Ok(())
    }

    /// An error that skipping records would not cure.
    pub fn error(&self, fault: impl Into<Fault>) -> Error {
        fault.into().in_file(&self.path)
    }

    /// Says that the next records come from this part of a folder.
    #[cfg(feature = "parquet")]
    pub fn start_part(&mut self, path: &Path) -> Result<()> {
        self.flush()?;
        self.path = path.into();
        Ok(())
    }

    /// Hands on a batch that a reader has made whole.
    pub fn hand_on(&mut self, batch: Batch) -> Result<()> {
        check_interrupt(self.session)?;
        (self.sink)(batch, &self.schema.keys)
    }

    fn flush(&mut self) -> Result<()> {
        self.rows = 0;
        self.bytes = 0;
        for batch in std::mem::take(&mut self.batches) {
            self.hand_on(batch)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Schema> {
        self.flush()?;
        Ok(self.schema)
    }
}
