//! Reads Parquet, some thousands of rows of each column at a time.

mod column;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use atomspace::Result;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};

use self::column::{Column, heading};
use super::intake::Intake;
use super::mapping::{Cell, Mapping, Row, resolve};
use super::source::Source;
use super::{Place, quoted};

const ROWS_AT_ONCE: usize = 2048;

pub fn read(mut source: Source, intake: &mut Intake<'_>) -> Result<()> {
    // The file is read from its end, which a pipe cannot be.
    let spool = || -> io::Result<File> {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut source.reader, &mut copy).map(|_| copy)
    };
    let file = source.file.take().map_or_else(spool, Ok).map_err(|cause| intake.failure(cause))?;
    without_panics(|| read_file(file, &source, intake))
        .unwrap_or_else(|| Err(intake.failure("it is damaged")))
}

/// The decoder asserts some of what a damaged file breaks. That is neither fatal nor printed.
fn without_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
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
    outcome.ok()
}

fn read_file(file: File, source: &Source, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let failure = |cause: &dyn std::fmt::Display| crate::interchange::failure(&import.path, cause);
    let reader = SerializedFileReader::new(file).map_err(|cause| failure(&cause))?;
    let metadata = reader.metadata().file_metadata();
    let schema = metadata.schema_descr();
    let mut headings = Vec::from_iter(schema.columns().iter().map(|it| heading(it)));
    let index = pandas_index(metadata).and_then(|name| headings.iter().position(|it| *it == name));
    // An index without a name that is not text only counted the rows before some were dropped.
    let index = index.filter(|&at| {
        let is_unnamed = headings[at].starts_with("__index_level_");
        is_unnamed.then(|| headings[at].clear());
        !is_unnamed || schema.column(at).physical_type() == parquet::basic::Type::BYTE_ARRAY
    });
    let texts = resolve(&import.texts, &headings).map_err(|cause| failure(&cause))?;
    let mut mapping =
        Mapping::new(import, headings, import.layout, index).map_err(|cause| failure(&cause))?;
    intake.report.reading = mapping.describe();

    let mut number = 0;
    for at in 0..reader.num_row_groups() {
        let group = reader.get_row_group(at).map_err(|cause| failure(&cause))?;
        let blame = |at: usize, cause: String| {
            failure(&format!("column {}: {cause}", quoted(&heading(&schema.column(at)))))
        };
        let open = |at| {
            let column = mapping.uses(at).then(|| Column::open(&*group, at, texts.contains(&at)));
            column.transpose().map_err(|cause| blame(at, cause))
        };
        let mut columns: Vec<_> = (0..schema.num_columns()).map(open).collect::<Result<_>>()?;
        let rows =
            usize::try_from(group.metadata().num_rows()).map_err(|_| failure(&"it is damaged"))?;
        for start in (0..rows).step_by(ROWS_AT_ONCE) {
            let len = ROWS_AT_ONCE.min(rows - start);
            for (at, column) in columns.iter_mut().enumerate() {
                column
                    .iter_mut()
                    .try_for_each(|it| it.advance(len))
                    .map_err(|cause| blame(at, cause))?;
            }
            for row in 0..len {
                number += 1;
                intake.record(Place::Row(number), |batch| {
                    mapping.write(&mut Cursor(&columns, row), batch)
                })?;
            }
            let done = number as f64 / metadata.num_rows() as f64;
            source.bar.set_position((done * source.bar.length().unwrap_or(0) as f64) as u64);
        }
    }
    Ok(())
}

/// The column that pandas wrote for a data frame's index.
fn pandas_index(metadata: &FileMetaData) -> Option<String> {
    let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    let description: serde_json::Value = serde_json::from_str(entry.value.as_ref()?).ok()?;
    description["index_columns"][0].as_str().map(String::from)
}

struct Cursor<'a>(&'a [Option<Column>], usize);

impl Cursor<'_> {
    fn column(&self, at: usize) -> &Column {
        self.0[at].as_ref().expect("the mapping said that it uses the column")
    }
}

impl Row for Cursor<'_> {
    fn name(&self, column: usize) -> Result<Cow<'_, str>, String> {
        self.column(column).name(self.1)
    }

    fn cell(&mut self, column: usize) -> Result<Cell, String> {
        self.column(column).cell(self.1)
    }
}
