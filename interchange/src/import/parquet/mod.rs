//! Reads Parquet through Arrow: one file, or a folder of parts.

mod column;
mod folder;
mod schema;

use std::borrow::Cow;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use arrow_array::RecordBatch;
use atomspace::{Error, Result};
use foldhash::{HashMap, HashSet};
use indicatif::ProgressBar;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use parquet::errors::ParquetError;

use self::column::Column;
use self::folder::Folder;
use super::headings::Headings;
use super::intake::{Cell, Intake};
use super::layout::Sample;
use super::mapping::Mapping;
use crate::source::Source;
use crate::{Fault, Place, counted, progress};

const DECODED_ROWS: usize = 2048;

pub fn read_file(mut source: Source, intake: &mut Intake<'_>) -> Result<()> {
    // The file is read from its end, which a pipe cannot be.
    let file = match source.file.take() {
        Some(file) => file,
        None => source.spool()?,
    };
    let part = Part::open(&source.path, file, Vec::new())?;
    source.bar.finish_and_clear();
    let bar = progress::of_records(intake.import.shows_progress, part.rows());
    Reader::new(&part, intake)?.read(&part, &bar, intake)
}

pub fn read_folder(intake: &mut Intake<'_>) -> Result<()> {
    let folder = Folder::list(&intake.import.path).map_err(|fault| intake.error(fault))?;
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
    let bar = progress::of_records(intake.import.shows_progress, rows);
    let mut reader = Reader::new(&open(first_filled.unwrap_or(&folder.parts[0]))?, intake)?;
    for listed in &folder.parts {
        intake.start_part(&listed.path)?;
        reader.read(&open(listed)?, &bar, intake)?;
    }
    intake
        .schema
        .reading
        .push(counted(folder.parts.len() as u64, "Parquet part"));
    if folder.other_files > 0 {
        intake.schema.reading.push(format!(
            "{} passed over",
            counted(folder.other_files, "other file")
        ));
    }
    Ok(())
}

/// The decoder asserts some of what a damaged file breaks. That is neither fatal nor printed.
fn decoding<T>(path: &Path, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    thread_local!(static IS_DECODING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                print(panic);
            }
        }));
    });
    IS_DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_DECODING.set(false);
    let outcome = outcome.map_err(|_| damaged(path))?;
    outcome.map_err(|error| Fault::malformed(error).in_file(path))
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
        implied.extend(
            partitions
                .into_iter()
                .map(|(heading, cell)| (heading, Implied::Partition(cell))),
        );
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
                .with_batch_size(DECODED_ROWS)
                .build()
        })
    }

    /// The next rows: their number, and their columns.
    fn next(&self, batches: &mut ParquetRecordBatchReader) -> Result<Option<(usize, Vec<Column>)>> {
        decoding(&self.path, || {
            let batch = batches.next().transpose()?;
            Ok(batch.map(|batch| {
                (
                    batch.num_rows(),
                    column::columns(&batch, &|heading| self.uuids.contains(heading)),
                )
            }))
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
    fn new(first: &Part, intake: &mut Intake<'_>) -> Result<Self> {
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
            return Err(intake.error(Fault::mismatch(
                "two columns have the same heading",
                "rename one",
            )));
        }
        Ok(Self {
            mapping: Mapping::new(intake, &sample)?,
            positions,
        })
    }

    fn read(&mut self, part: &Part, bar: &ProgressBar, intake: &mut Intake<'_>) -> Result<()> {
        for heading in part.headings() {
            self.positions
                .entry(heading.into())
                .or_insert_with(|| self.mapping.add_column(intake, heading));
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
                let place = Place::Row(done + 1);
                match self.write(part, &placed, row, done, intake) {
                    Ok(outcome) => outcome?,
                    Err(cause) => intake.reject(place, cause)?,
                }
                done += 1;
            }
            bar.inc(rows as u64);
        }
        if done == part.rows() {
            Ok(())
        } else {
            Err(damaged(&part.path))
        }
    }

    /// Writes a batch's `row`, which has `earlier` rows before it in its file. The outer error is
    /// the cause of a bad record.
    fn write(
        &self,
        part: &Part,
        columns: &[(usize, &Column)],
        row: usize,
        earlier: u64,
        intake: &mut Intake<'_>,
    ) -> Result<Result<()>, String> {
        let mapping = &self.mapping;
        let mut names = Vec::new();
        let mut cells = Vec::new();
        for &(position, column) in columns {
            let blame = |cause: String| mapping.blame(position, &cause);
            if let Some(key) = mapping.keys[position] {
                cells.push((key, column.cell(row, intake.hint(key)).map_err(blame)?));
            } else if mapping.naming.uses(position) {
                names.push((position, column.name(row).map_err(blame)?));
            }
        }
        for (heading, implied) in &part.implied {
            let position = self.positions[heading];
            match (mapping.keys[position], implied.text(earlier)) {
                (Some(key), text) if !text.is_empty() => cells.push((key, Cell::Untyped(text))),
                (_, text) => names.push((position, text)),
            }
        }
        Ok(mapping.write_row(intake, Place::Row(earlier + 1), &names, cells))
    }
}
