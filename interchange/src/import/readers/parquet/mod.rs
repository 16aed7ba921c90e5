//! Reads Parquet with the `parquet` crate's Arrow reader: one file, or a folder of parts. Only the
//! columns that are used are decoded. Hive partitions and a pandas range index are not stored as
//! columns, and are added here.

mod folder;
mod schema;

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use arrow_array::RecordBatch;
use atomspace::{Error, Result};
use foldhash::HashSet;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use parquet::errors::ParquetError;

use self::folder::Folder;
use super::arrow::{Column, Implied, Reader, Rows, columns};
use crate::Fault;
use crate::error::counted;
use crate::import::sink::Sink;
use crate::progress::Progress;
use crate::source::Source;
use crate::tuning::PARQUET_BATCH_ROWS;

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
    part.read(&mut part.new_reader(sink)?, &progress, sink)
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
    let mut reader = open(first_filled.unwrap_or(&folder.parts[0]))?.new_reader(sink)?;
    for listed in &folder.parts {
        sink.start_part(&listed.path)?;
        open(listed)?.read(&mut reader, &progress, sink)?;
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
            Ok(columns(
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
            let columns = columns(&batch, &|heading| self.uuids.contains(heading));
            Ok(Some((batch.num_rows(), columns)))
        })
    }

    fn new_reader(&self, sink: &mut Sink<'_>) -> Result<Reader> {
        let first = self.next(&mut self.batches(ProjectionMask::all())?)?;
        let (len, columns) = match &first {
            Some((len, columns)) => (*len, columns),
            None => (0, &self.empty_columns),
        };
        let rows = Rows {
            columns,
            implied: &self.implied,
            len,
            earlier: 0,
        };
        Reader::new(rows, self.index.as_deref(), sink)
    }

    fn read(&self, reader: &mut Reader, progress: &Progress, sink: &mut Sink<'_>) -> Result<()> {
        let mut rows = Rows {
            columns: &self.empty_columns,
            implied: &self.implied,
            len: 0,
            earlier: 0,
        };
        reader.add_headings(rows, sink);
        let roots = reader.used_roots(&self.empty_columns);
        let mut batches =
            self.batches(ProjectionMask::roots(self.metadata.parquet_schema(), roots))?;
        while let Some((len, columns)) = self.next(&mut batches)? {
            let columns = &columns;
            reader.write(
                Rows {
                    columns,
                    len,
                    ..rows
                },
                sink,
            )?;
            rows.earlier += len as u64;
            progress.advance(len);
        }
        if rows.earlier == self.rows() {
            Ok(())
        } else {
            Err(damaged(&self.path))
        }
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
