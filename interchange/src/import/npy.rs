//! Reads a NumPy array, whose rows become values on the nodes that a second file names.

use std::path::Path;
use std::sync::Arc;

use atomspace::{Result, Value};
use opencl_values::ElementType;

use super::batch::{Batch, Column, Names, RowMajor, Shape, Texts};
use super::intake::{BATCH_ROWS, Cell, Hint, Intake};
use super::vectors::vector_key;
use super::{Import, Spaces};
use crate::lines::{Line, Lines};
use crate::npy::{NpyError, NpyReader};
use crate::source::Source;
use crate::{BadRecord, Fault, Place, Reading, column_atoms_beside, names_beside, quoted};

/// About so many numbers make a batch. Columns of narrow rows are copied as they grow batch by batch,
/// so batches that are all held anyway are as large as can be had twice.
const BATCH_NUMBERS: usize = 1 << 23;
const HELD_BATCH_NUMBERS: usize = 1 << 29;

struct Rows {
    reader: NpyReader,
    /// The same file, if its elements can be read in place.
    file: Option<std::fs::File>,
    bar: indicatif::ProgressBar,
    /// How many elements a row has, and how many rows have been read.
    width: usize,
    done: usize,
}

pub fn read(source: Source, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let malformed = |error: NpyError| Fault::malformed(error).in_file(&import.path);
    let reader = NpyReader::new(source.reader).map_err(malformed)?;
    let Some((&height, row_shape)) = reader.shape.split_first() else {
        return Err(intake.error(Fault::mismatch(
            "it is one number, and has no rows",
            "read it with read-npy",
        )));
    };
    let width: usize = row_shape.iter().product();
    let beside = Some(names_beside(&import.path)).filter(|path| path.exists());
    let Some(names_path) = import.names.clone().or(beside) else {
        let help = "give --names FILE, with one on each line";
        return Err(intake.error(Fault::mismatch("its rows need names", help)));
    };
    let names = read_names(import, &names_path, height, "rows")?;
    let column_atoms = column_atoms_beside(&import.path);
    if column_atoms.exists() {
        return read_entries(reader, &names, &column_atoms, intake);
    }
    let key = vector_key(
        intake,
        format!(
            "the rows of an array of {} with the shape {:?}",
            reader.element, reader.shape
        ),
    );

    let mut rows = Rows {
        reader,
        file: source.file,
        bar: source.bar,
        width,
        done: 0,
    };
    let batch_rows = match intake.holds_all {
        true => HELD_BATCH_NUMBERS / width.max(1),
        false => (BATCH_NUMBERS / width.max(1)).min(BATCH_ROWS),
    };
    let path: Arc<Path> = import.path.as_path().into();
    while rows.done < height {
        let mut batch = Batch::new(path.clone(), Shape::Node(import.node_type));
        for row in rows.done..height.min(rows.done + batch_rows.max(1)) {
            batch.push(Place::Row(row as u64 + 1), Names::node(names.get(row)));
        }
        let column = rows.next(batch.len()).map_err(malformed)?;
        if let Some(key) = key {
            *batch.column(key) = column;
        }
        intake.hand_on(batch)?;
    }
    if !rows.is_read_in_place() {
        rows.reader.expect_end().map_err(malformed)?;
    }
    Ok(())
}

/// Each entry of a matrix whose columns are atoms is an edge, as the other formats have it.
fn read_entries(
    mut reader: NpyReader,
    sources: &Texts,
    column_atoms: &Path,
    intake: &mut Intake<'_>,
) -> Result<()> {
    let import = intake.import;
    let malformed = |error: NpyError| Fault::malformed(error).in_file(&import.path);
    let (&[_, width], ElementType::F32 | ElementType::F64) = (&reader.shape[..], reader.element)
    else {
        let fault = Fault::mismatch("the array beside it is no matrix of floats", "remove it");
        return Err(fault.in_file(column_atoms));
    };
    let targets = read_names(import, column_atoms, width, "columns")?;
    let reading = format!(
        "edges from the rows to the columns in {}",
        column_atoms.display()
    );
    intake.schema.reading.push(reading);
    let key = intake.key(import.key.as_deref().unwrap_or("value"), Hint::None);
    let [source, target] = intake.end_types();
    let shape = Shape::Edge { source, target };
    for (row, source) in sources.iter().enumerate() {
        let numbers = Value::from(reader.read_shaped(&[width]).map_err(malformed)?).to_floats()?;
        for (target, &number) in targets.iter().zip(numbers.iter()) {
            let names = Names {
                source,
                relation: &import.relation,
                target,
            };
            intake.record(Place::Row(row as u64 + 1), shape, names)?;
            if let Some(key) = key {
                intake.cell(key, Cell::Number(number));
            }
        }
    }
    reader.expect_end().map_err(malformed)
}

impl Rows {
    /// Whether a row is an ordinary vector. An array keeps any other shape and element type.
    fn are_plain(&self) -> bool {
        matches!(self.reader.element, ElementType::F32 | ElementType::F64)
            && matches!(self.reader.shape[..], [_] | [_, (2..)])
    }

    /// Plain rows are read on all cores from a file that has just their bytes, as memory does.
    fn is_read_in_place(&self) -> bool {
        let bytes = (self.reader.shape[0] * self.width * self.reader.element.size()) as u64;
        let len = self
            .file
            .as_ref()
            .and_then(|file| Some(file.metadata().ok()?.len()));
        let end = self
            .reader
            .native_offset
            .and_then(|offset| offset.checked_add(bytes));
        cfg!(unix) && self.are_plain() && len.is_some() && len == end
    }

    fn next(&mut self, count: usize) -> Result<Column, NpyError> {
        let mut column = Column::default();
        if self.are_plain() {
            let numbers = match self.reader.element {
                ElementType::F32 => Value::from(self.floats::<f32>(count)?),
                _ => Value::from(self.floats::<f64>(count)?),
            };
            column.matrix = Some(RowMajor {
                numbers,
                width: self.width,
            });
        } else {
            let row_shape = self.reader.shape[1..].to_vec();
            for row in 0..count {
                column
                    .values
                    .push(row, self.reader.read_shaped(&row_shape)?.into());
            }
        }
        self.done += count;
        Ok(column)
    }

    fn floats<T: bytemuck::Pod>(&mut self, rows: usize) -> Result<Vec<T>, NpyError> {
        #[cfg(unix)]
        if let (true, Some(file), Some(offset)) = (
            self.is_read_in_place(),
            &self.file,
            self.reader.native_offset,
        ) {
            use std::os::unix::fs::FileExt;

            use rayon::prelude::*;

            const CHUNK_BYTES: usize = 8 << 20;
            let start = offset + (self.done * self.width * size_of::<T>()) as u64;
            let no_room = |()| std::io::Error::from(std::io::ErrorKind::OutOfMemory);
            let mut numbers = bytemuck::try_zeroed_vec(rows * self.width).map_err(no_room)?;
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut numbers);
            let bar = &self.bar;
            bytes
                .par_chunks_mut(CHUNK_BYTES)
                .enumerate()
                .try_for_each(|(index, chunk)| {
                    bar.inc(chunk.len() as u64);
                    file.read_exact_at(chunk, start + (index * CHUNK_BYTES) as u64)
                })?;
            return Ok(numbers);
        }
        self.reader.read(rows * self.width)
    }
}

/// Each line is a name. Leaving a bad one out would shift all rows after it.
fn read_names(import: &Import, path: &Path, count: usize, axis: &str) -> Result<Texts> {
    let mut lines = Lines::new(Source::open(path, false)?.decoded(import.encoding.as_deref())?);
    let mut names = Texts::default();
    let mut line = Line::default();
    let mut first_empty = None;
    while lines.read(&mut line)? {
        let text = line
            .checked()
            .map_err(|cause| BadRecord::new(path, line.place(), cause))?;
        let trimmed = text.trim_matches([' ', '\t']);
        let name = if import.spaces == Some(Spaces::Keep) && names.len() < count {
            text
        } else {
            trimmed
        };
        if name.is_empty() {
            first_empty = first_empty.or(Some(line.place()));
        } else if let Some(place) = first_empty {
            return Err(BadRecord::new(path, place, "the name is missing").into());
        } else if name != text && import.spaces.is_none() {
            let reading = |how, name| Reading {
                options: format!("--spaces {how}"),
                rows: vec![format!("node {}", quoted(name))],
            };
            let question = "whether the spaces around a name belong to it".into();
            let readings = vec![reading("trim", trimmed), reading("keep", text)];
            return Err(Fault::Ambiguous { question, readings }.at(path, line.place()));
        } else {
            names.push(name);
        }
    }
    if names.len() != count {
        let cause = format!(
            "it has {} names, for an array of {count} {axis}",
            names.len()
        );
        return Err(
            Fault::mismatch(cause, "give one name on each line, with no header").in_file(path),
        );
    }
    Ok(names)
}
