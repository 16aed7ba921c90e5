//! Imports a NumPy array. Each row becomes a value on a node, and a second file names those nodes.
//! If a third file names the columns too, each entry becomes an edge.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use atomspace::{Result, Value};
use opencl_values::ElementType;
use rayon::prelude::*;

use super::vectors::vector_key;
use crate::conventions::{column_atoms_beside, names_beside};
use crate::error::quoted;
use crate::import::batch::{Batch, Column, DenseRows, Names, Shape, Strings};
use crate::import::cell::{Cell, Hint};
use crate::import::sink::{Pass, Sink};
use crate::lines::{Line, Lines};
use crate::npy::{NpyError, NpyReader};
use crate::progress::Progress;
use crate::source::Source;
use crate::tuning::{BATCH_ROWS, NPY_BATCH_NUMBERS, NPY_HELD_BATCH_NUMBERS, NPY_PARALLEL_BYTES};
use crate::{BadRecord, Fault, Import, Place, Reading, Spaces};

/// Reads the array's rows a batch at a time.
struct Rows {
    reader: NpyReader,
    /// The same file, if its elements can be read in place.
    file: Option<std::fs::File>,
    progress: Arc<Progress>,
    /// The number of elements in a row.
    width: usize,
    /// The number of rows that have been read.
    done: usize,
}

pub fn read(source: Source, sink: &mut Sink<'_>) -> Result<()> {
    let import = sink.import;
    let malformed = |error: NpyError| Fault::malformed(error).in_file(&import.path);
    let reader = NpyReader::new(source.reader).map_err(malformed)?;
    let Some((&height, row_shape)) = reader.shape.split_first() else {
        return Err(sink.error(Fault::mismatch(
            "it is one number, and has no rows",
            "read it with read-npy",
        )));
    };
    let width: usize = row_shape.iter().product();
    let beside = Some(names_beside(&import.path)).filter(|path| path.exists());
    let Some(names_path) = import.names.clone().or(beside) else {
        let help = "give --names FILE, with one on each line";
        return Err(sink.error(Fault::mismatch("its rows need names", help)));
    };
    let names = read_names(import, &names_path, height, "rows")?;
    let column_atoms = column_atoms_beside(&import.path);
    if column_atoms.exists() {
        return read_entries(reader, &names, &column_atoms, sink);
    }
    let key = vector_key(
        sink,
        format!(
            "the rows of an array of {} with the shape {:?}",
            reader.element, reader.shape
        ),
    );

    let mut rows = Rows {
        reader,
        file: source.file,
        progress: source.progress,
        width,
        done: 0,
    };
    let batch_rows = if sink.pass == Pass::Hold {
        NPY_HELD_BATCH_NUMBERS / width.max(1)
    } else {
        (NPY_BATCH_NUMBERS / width.max(1)).min(BATCH_ROWS)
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
        sink.emit(batch)?;
    }
    if rows.in_place().is_none() {
        rows.reader.expect_end().map_err(malformed)?;
    }
    Ok(())
}

/// Reads a matrix whose columns are atoms. Each entry is an edge, as in the other formats.
fn read_entries(
    mut reader: NpyReader,
    sources: &Strings,
    column_atoms: &Path,
    sink: &mut Sink<'_>,
) -> Result<()> {
    let import = sink.import;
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
    sink.note(reading);
    let key = sink.key(import.key.as_deref().unwrap_or("value"), Hint::None);
    let [source, target] = sink.end_types();
    let shape = Shape::Edge { source, target };
    for (row, source) in sources.iter().enumerate() {
        let numbers = Value::from(reader.read_shaped(&[width]).map_err(malformed)?).to_floats()?;
        for (target, &number) in targets.iter().zip(numbers.iter()) {
            let names = Names {
                source,
                relation: &import.relation,
                target,
            };
            sink.record(Place::Row(row as u64 + 1), shape, names)?;
            if let Some(key) = key {
                sink.cell(key, Cell::Number(number));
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

    /// The file and the offset of its elements, if they can be copied straight into memory.
    fn in_place(&self) -> Option<(&std::fs::File, u64)> {
        let file = self.file.as_ref()?;
        let offset = self.reader.native_offset?;
        let bytes = self.reader.shape[0] * self.width * self.reader.element.size();
        let has_exact_len = Some(file.metadata().ok()?.len()) == offset.checked_add(bytes as u64);
        (self.are_plain() && has_exact_len).then_some((file, offset))
    }

    fn next(&mut self, count: usize) -> Result<Column, NpyError> {
        let mut column = Column::default();
        if self.are_plain() {
            let numbers = match self.reader.element {
                ElementType::F32 => Value::from(self.floats::<f32>(count)?),
                _ => Value::from(self.floats::<f64>(count)?),
            };
            column.matrix = Some(DenseRows {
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

    /// Reads the next rows, on all cores if they are read in place.
    fn floats<T: bytemuck::Pod>(&mut self, rows: usize) -> Result<Vec<T>, NpyError> {
        let Some((file, offset)) = self.in_place() else {
            return self.reader.read(rows * self.width);
        };
        let start = offset + (self.done * self.width * size_of::<T>()) as u64;
        let no_room = |()| std::io::Error::from(std::io::ErrorKind::OutOfMemory);
        let mut numbers = bytemuck::try_zeroed_vec(rows * self.width).map_err(no_room)?;

        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut numbers);
        let progress = &self.progress;
        let chunks = bytes.par_chunks_mut(NPY_PARALLEL_BYTES).enumerate();
        chunks.try_for_each(|(index, chunk)| {
            progress.advance(chunk.len());
            file.read_exact_at(chunk, start + (index * NPY_PARALLEL_BYTES) as u64)
        })?;
        Ok(numbers)
    }
}

/// Reads a file with one name on each line. A bad line is never skipped, since that would shift all
/// rows after it.
fn read_names(import: &Import, path: &Path, count: usize, axis: &str) -> Result<Strings> {
    let mut lines = Lines::new(Source::open(path, None)?.decoded(import.encoding.as_deref())?);
    let mut names = Strings::default();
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
