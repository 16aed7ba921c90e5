//! Reads Parquet with the `parquet` crate's Arrow reader: one file, or a folder of parts. Only the
//! columns that are used are decoded. Hive partitions and a pandas range index are not stored as
//! columns, and are added here.

mod column;
mod folder;
mod schema;

use std::borrow::Cow;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use arrow_array::RecordBatch;
use atomspace::{Error, Result};
use foldhash::{HashMap, HashSet};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use parquet::errors::ParquetError;

use self::column::Column;
use self::folder::Folder;
use crate::error::{RecordResult, counted};
use crate::import::cell::Cell;
use crate::import::headings::Headings;
use crate::import::layout::Sample;
use crate::import::mapping::{DecodedRow, Mapping};
use crate::import::sink::Sink;
use crate::progress::Progress;
use crate::source::Source;
use crate::tuning::PARQUET_BATCH_ROWS;
use crate::{Fault, Place};

pub fn read_file(mut source: Source, sink: &mut Sink<'_>) -> Result<()> {
    // The file is read from its end, which a pipe cannot be.
    let file = match source.file.take() {
        Some(file) => file,
        None => source.spool()?,
    };
    let part = Part::open(&source.path, file, Vec::new())?;
    // From here on the progress is in rows, and not in bytes.
    drop(source);
    let progress = Progress::new(sink.session, "rows read", Some(part.rows()));
    Reader::new(&part, sink)?.read(&part, &progress, sink)
}

pub fn read_folder(sink: &mut Sink<'_>) -> Result<()> {
    let folder = Folder::list(&sink.import.path).map_err(|fault| sink.error(fault))?;
    let open = |part: &folder::Part| {
        let file =
            File::open(&part.path).map_err(|error| Fault::from(error).in_file(&part.path))?;
        Part::open(&part.path, file, part.partitions.clone())
    };
    let mut rows = 0;
    let mut first_filled = None;
    for listed in &folder.parts {
        let part_rows = open(listed)?.rows();
        rows += part_rows;
        first_filled = first_filled.or((part_rows > 0).then_some(listed));
    }
    let progress = Progress::new(sink.session, "rows read", Some(rows));
    let mut reader = Reader::new(&open(first_filled.unwrap_or(&folder.parts[0]))?, sink)?;
    for listed in &folder.parts {
        sink.start_part(&listed.path)?;
        reader.read(&open(listed)?, &progress, sink)?;
    }

    sink.note(counted(folder.parts.len() as u64, "Parquet part"));
    if folder.other_files > 0 {
        let others = counted(folder.other_files, "other file");
        sink.note(format!("{others} passed over"));
    }
    Ok(())
}

/// Runs a call of the decoder. It panics on some damaged files, which becomes an error here.
fn decoding<T>(path: &Path, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(|error| Fault::malformed(error).in_file(path)),
        Err(_) => Err(damaged(path)),
    }
}

fn damaged(path: &Path) -> Error {
    Fault::malformed("it is damaged").in_file(path)
}

/// A column that is not stored with the others.
enum Implied {
    /// A folder's name gives it to every row.
    Partition(String),
    /// pandas describes an index of evenly spaced integers.
    Range { start: i128, step: i128 },
}

impl Implied {
    fn text(&self, row: u64) -> Cow<'_, str> {
        match self {
            Self::Partition(text) => text.into(),
            Self::Range { start, step } => (start + step * i128::from(row)).to_string().into(),
        }
    }
}

/// One file.
struct Part {
    path: std::path::PathBuf,
    file: File,
    metadata: ArrowReaderMetadata,
    implied: Vec<(String, Implied)>,
    /// The heading of a data frame's index.
    index: Option<String>,
    /// The headings of the columns of UUIDs.
    uuids: HashSet<String>,
    /// The columns, without rows.
    empty_columns: Vec<Column>,
}

impl Part {
    fn open(path: &Path, file: File, partitions: Vec<(String, String)>) -> Result<Self> {
        let metadata = schema::load_metadata(path, &file)?;
        let leaves = metadata.parquet_schema().columns().iter();
        let uuids = leaves.filter(|leaf| leaf.logical_type_ref() == Some(&LogicalType::Uuid));
        let uuids = uuids
            .map(|leaf| leaf.path().string().replace(".list.element", ""))
            .collect();
        let empty_columns = decoding(path, || {
            Ok(column::columns(
                &RecordBatch::new_empty(metadata.schema().clone()),
                &|_| false,
            ))
        })?;

        let mut implied = Vec::new();
        let pandas = pandas_index(&metadata).unwrap_or_default();
        let index = pandas
            .as_str()
            .or(pandas["name"].as_str())
            .map(String::from);
        if let (Some(name), Some(start), Some(step)) =
            (&index, pandas["start"].as_i64(), pandas["step"].as_i64())
        {
            implied.push((
                name.clone(),
                Implied::Range {
                    start: start.into(),
                    step: step.into(),
                },
            ));
        }
        for (heading, cell) in partitions {
            implied.push((heading, Implied::Partition(cell)));
        }
        implied.retain(|(heading, _)| {
            empty_columns
                .iter()
                .all(|column| column.heading != *heading)
        });
        Ok(Self {
            path: path.into(),
            file,
            metadata,
            implied,
            index,
            uuids,
            empty_columns,
        })
    }

    fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(0) as u64
    }

    fn batches(&self, mask: ProjectionMask) -> Result<ParquetRecordBatchReader> {
        decoding(&self.path, || {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.file.try_clone()?,
                self.metadata.clone(),
            );
            builder
                .with_projection(mask)
                .with_batch_size(PARQUET_BATCH_ROWS)
                .build()
        })
    }

    /// The next rows: their number, and their columns.
    fn next(&self, batches: &mut ParquetRecordBatchReader) -> Result<Option<(usize, Vec<Column>)>> {
        decoding(&self.path, || {
            let Some(batch) = batches.next() else {
                return Ok(None);
            };
            let batch = batch?;
            let columns = column::columns(&batch, &|heading| self.uuids.contains(heading));
            Ok(Some((batch.num_rows(), columns)))
        })
    }

    fn headings(&self) -> impl Iterator<Item = &str> {
        let stored = self.empty_columns.iter().map(|column| &*column.heading);
        stored.chain(self.implied.iter().map(|(heading, _)| &**heading))
    }
}

/// What pandas says of an index of one level: its column's heading, or its range.
fn pandas_index(metadata: &ArrowReaderMetadata) -> Option<serde_json::Value> {
    let entries = metadata.metadata().file_metadata().key_value_metadata()?;
    let entry = entries.iter().find(|entry| entry.key == "pandas")?;
    let description: serde_json::Value = serde_json::from_str(entry.value.as_ref()?).ok()?;
    match &description["index_columns"].as_array()?[..] {
        [index] => Some(index.clone()),
        _ => None,
    }
}

struct Reader {
    mapping: Mapping,
    /// The mapping's column for each heading. Parts may differ in their columns and their order.
    positions: HashMap<String, usize>,
}

impl Reader {
    fn new(first: &Part, sink: &mut Sink<'_>) -> Result<Self> {
        let mut columns = vec![Vec::new(); first.empty_columns.len()];
        let (rows, decoded) = first
            .next(&mut first.batches(ProjectionMask::all())?)?
            .unwrap_or_default();
        for (cells, column) in columns.iter_mut().zip(&decoded) {
            cells.extend((0..rows).map(|row| column.sample(row)));
        }
        for (_, implied) in &first.implied {
            columns.push(
                (0..rows as u64)
                    .map(|row| implied.text(row).into())
                    .collect(),
            );
        }
        let index = first
            .headings()
            .position(|heading| Some(heading) == first.index.as_deref());
        let sample = Sample {
            headings: Headings::new(first.headings()),
            has_header: true,
            columns,
            index,
        };
        let positions: HashMap<String, usize> =
            first.headings().map(String::from).zip(0..).collect();
        if positions.len() < sample.width() {
            return Err(sink.error(Fault::mismatch(
                "two columns have the same heading",
                "rename one",
            )));
        }
        Ok(Self {
            mapping: Mapping::new(sink, &sample)?,
            positions,
        })
    }

    fn read(&mut self, part: &Part, progress: &Progress, sink: &mut Sink<'_>) -> Result<()> {
        for heading in part.headings() {
            self.positions
                .entry(heading.into())
                .or_insert_with(|| self.mapping.add_column(sink, heading));
        }
        let is_used = |column: &&Column| {
            let position = self.positions[&column.heading];
            self.mapping.keys[position].is_some() || self.mapping.naming.uses(position)
        };
        let roots = part
            .empty_columns
            .iter()
            .filter(is_used)
            .map(|column| column.root);
        let mut batches =
            part.batches(ProjectionMask::roots(part.metadata.parquet_schema(), roots))?;
        let mut done = 0;
        while let Some((rows, columns)) = part.next(&mut batches)? {
            let placed: Vec<(usize, &Column)> = columns
                .iter()
                .map(|column| (self.positions[&column.heading], column))
                .collect();
            for row in 0..rows {
                let decoded = self.decode(part, &placed, row, done, sink);
                done += 1;
                self.mapping.write_row(sink, Place::Row(done), decoded)?;
            }
            progress.advance(rows);
        }
        if done == part.rows() {
            Ok(())
        } else {
            Err(damaged(&part.path))
        }
    }

    /// Decodes a batch's `row`, which has `earlier` rows before it in its file.
    fn decode<'a>(
        &self,
        part: &'a Part,
        columns: &[(usize, &'a Column)],
        row: usize,
        earlier: u64,
        sink: &Sink<'_>,
    ) -> RecordResult<DecodedRow<'a>> {
        let mapping = &self.mapping;
        let mut decoded = DecodedRow::default();
        for &(position, column) in columns {
            let in_column = |cause: String| mapping.in_column(position, &cause);
            if let Some(key) = mapping.keys[position] {
                let cell = column.cell(row, sink.hint(key)).map_err(in_column)?;
                decoded.cells.push((key, cell));
            } else if mapping.naming.uses(position) {
                let name = column.name(row).map_err(in_column)?;
                decoded.names.push((position, name));
            }
        }

        for (heading, implied) in &part.implied {
            let position = self.positions[heading];
            let text = implied.text(earlier);
            match mapping.keys[position] {
                Some(key) if !text.is_empty() => decoded.cells.push((key, Cell::Untyped(text))),
                _ => decoded.names.push((position, text)),
            }
        }
        Ok(decoded)
    }
}
