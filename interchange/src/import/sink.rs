//! The sink that every reader writes its records to. It collects them in batches, and passes each
//! full batch to a callback. A reader calls [`Sink::record`] for a record's names, and then
//! [`Sink::cell`] for each of its values.

use std::path::Path;
use std::sync::Arc;

use atomspace::{Error, Result, Session, Type, Value, types};
use foldhash::HashMap;

use super::batch::{Batch, KeyId, Names, Shape};
use super::{Import, Repeats};
use crate::error::check_interrupt;
use crate::import::cell::{Cell, Hint};
use crate::tuning::{BATCH_BYTES, BATCH_ROWS};
use crate::{BadRecord, Fault, Place};

/// The name of a `Predicate` that values go under.
#[derive(Clone)]
pub struct Key {
    pub name: String,
    pub hint: Hint,
}

/// What a reader found out about a file, apart from its records.
#[derive(Clone, Default)]
pub struct Schema {
    pub keys: Vec<Key>,
    /// How the file is read, in phrases for the report.
    pub notes: Vec<String>,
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

/// Is called with each full batch, and the keys so far.
pub type OnBatch<'a> = &'a mut dyn FnMut(Batch, &[Key]) -> Result<()>;

/// What the batches of one reading of the file are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// They all stay in memory, so nothing is gained by small ones.
    Hold,
    /// Each is looked at, and dropped.
    Inspect,
    /// They are added to a space. An interrupt must not stop that halfway.
    Add,
}

pub struct Sink<'a> {
    pub import: &'a Import,
    pub schema: Schema,
    pub pass: Pass,
    pub session: &'a Session,
    key_ids: HashMap<String, KeyId>,
    /// The file that is being read, which is one of a folder's parts or else `import.path`.
    path: Arc<Path>,
    /// The batches that are being filled: one for each shape.
    batches: Vec<Batch>,
    /// The position in `batches` of the last record's batch.
    current: usize,
    rows: usize,
    bytes: usize,
    on_batch: OnBatch<'a>,
}

/// What lets other threads read pieces of a sink's file, once its keys are known.
#[derive(Clone, Copy)]
pub struct Pieces<'a> {
    import: &'a Import,
    session: &'a Session,
    pass: Pass,
    schema: &'a Schema,
    path: &'a Arc<Path>,
}

impl Pieces<'_> {
    /// Gives `read` a sink of its own, and returns the batches that it has filled.
    pub fn collect(self, read: impl FnOnce(&mut Sink<'_>) -> Result<()>) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        let mut on_batch = |batch, _: &[Key]| {
            batches.push(batch);
            Ok(())
        };
        let mut sink = Sink::new(self.import, self.session, self.pass, &mut on_batch);
        sink.schema = self.schema.clone();
        sink.path = self.path.clone();
        read(&mut sink)?;
        sink.finish()?;
        Ok(batches)
    }
}

impl<'a> Sink<'a> {
    pub fn pieces(&self) -> Pieces<'_> {
        Pieces {
            import: self.import,
            session: self.session,
            pass: self.pass,
            schema: &self.schema,
            path: &self.path,
        }
    }

    pub fn new(
        import: &'a Import,
        session: &'a Session,
        pass: Pass,
        on_batch: OnBatch<'a>,
    ) -> Self {
        Self {
            import,
            schema: Schema::default(),
            pass,
            session,
            key_ids: HashMap::default(),
            path: import.path.as_path().into(),
            batches: Vec::new(),
            current: 0,
            rows: 0,
            bytes: 0,
            on_batch,
        }
    }

    /// Finds or adds the key with this name. Its first hint stays. With `--repeats count`, no cell
    /// is wanted, and this returns `None`.
    pub fn key(&mut self, name: &str, hint: Hint) -> Option<KeyId> {
        if self.import.repeats == Some(Repeats::Count) {
            return None;
        }
        if let Some(&known) = self.key_ids.get(name) {
            return Some(known);
        }
        let id = KeyId::new(self.schema.keys.len());
        self.schema.keys.push(Key {
            name: name.into(),
            hint,
        });
        self.key_ids.insert(name.into(), id);
        Some(id)
    }

    /// Like [`Self::key`], for a format without columns. The options name such a key, and may leave
    /// it out.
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
        if is_in(&import.ignored) {
            return None;
        }
        let hint = if is_in(&import.texts) {
            Hint::Text
        } else if is_in(&import.numbers) {
            Hint::Rounded
        } else {
            Hint::None
        };
        self.key(name, hint)
    }

    pub fn hint(&self, key: KeyId) -> Hint {
        self.schema.keys[key.index()].hint
    }

    /// Adds a phrase to the report's account of how the file was read.
    pub fn note(&mut self, phrase: impl Into<String>) {
        self.schema.notes.push(phrase.into());
    }

    /// The types of an edge's source and target, as the options give them.
    pub fn end_types(&self) -> [Type; 2] {
        let import = self.import;
        [import.source_type, import.target_type].map(|own| own.unwrap_or(import.node_type))
    }

    /// Starts a record, which the following cells belong to.
    #[inline]
    pub fn record(&mut self, place: Place, shape: Shape, names: Names<'_>) -> Result<()> {
        if self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        let current = self.batches.get(self.current);
        if current.is_none_or(|batch| batch.shape != shape) {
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

    /// Reports a bad record. That is an error, unless `--skip-bad` has it counted and left out.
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

    /// Like [`Self::reject`], for the record that has just been started.
    #[cold]
    pub fn reject_last(&mut self, cause: String) -> Result<()> {
        let batch = &mut self.batches[self.current];
        let row = batch.len() - 1;
        if !self.import.skips_bad {
            return Err(BadRecord::new(&self.path, batch.place(row), cause).into());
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

    /// Passes on a whole batch. A reader that builds its own batches calls this directly.
    pub fn emit(&mut self, batch: Batch) -> Result<()> {
        if self.pass != Pass::Add {
            check_interrupt(self.session)?;
        }
        (self.on_batch)(batch, &self.schema.keys)
    }

    /// Passes on the batches that are being filled.
    pub fn flush(&mut self) -> Result<()> {
        self.rows = 0;
        self.bytes = 0;
        for batch in std::mem::take(&mut self.batches) {
            self.emit(batch)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Schema> {
        self.flush()?;
        Ok(self.schema)
    }
}
