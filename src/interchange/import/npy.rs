//! Reads a NumPy array, whose rows become vectors on the nodes that a second file names.

use std::ops::Range;

use atomspace::{Result, Value};

use super::batch::Batch;
use super::intake::Intake;
use super::source::{Line, Source};
use super::vectors::DEFAULT_KEY;
use super::{BadRecord, quoted};
use crate::interchange::{failure, names_beside};
use crate::matrix::npy::Header;

/// About so many numbers make a batch. Columns of narrow rows are copied as they grow batch by batch,
/// so batches that are all held anyway are as large as can be had twice.
const PIECE: usize = 1 << 23;
const HELD_PIECE: usize = 1 << 29;

pub fn read(mut source: Source, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let header = Header::read(&mut source.reader).map_err(|cause| intake.failure(cause))?;
    let (height, width) = (header.height, header.width);
    let path =
        import.names.clone().or_else(|| Some(names_beside(&import.path)).filter(|it| it.exists()));
    let path = path.ok_or_else(|| {
        intake.failure("its rows need names\nhelp: give --names FILE, with one on each line")
    })?;
    let (text, mut names) = read_names(Source::open(&path, false)?, import.encoding.as_deref())?;
    while names.len() > height
        && names.pop_if(|name| text[name.clone()].trim().is_empty()).is_some()
    {}
    if names.len() != height || width == 0 {
        let cause =
            format!("it has {} names, for an array of {height} rows of {width}", names.len());
        return Err(failure(&path, cause));
    }
    let key = import.key.as_deref().unwrap_or(DEFAULT_KEY);
    intake.report.reading = format!("vectors of {width} numbers under {}", quoted(key));

    // No row of an array that lies by column is whole before the file's end.
    let all = header.is_by_column.then(|| header.read_all(&mut source.reader)).transpose();
    let all = all.map_err(|cause| intake.failure(cause))?;
    let rows =
        if intake.holds_all { HELD_PIECE / width } else { (PIECE / width).min(1 << 16) }.max(1);
    for (start, names) in (0..).step_by(rows).zip(names.chunks(rows)) {
        let span = start * width..(start + names.len()) * width;
        let numbers = match &all {
            Some(Value::Float(all)) => all[span].to_vec().into(),
            Some(Value::Float32(all)) => all[span].to_vec().into(),
            _ => next_numbers(&mut source, &header, span.len())
                .map_err(|cause| intake.failure(cause))?,
        };
        let mut batch = Batch::new(import.node_type);
        names.iter().for_each(|name| batch.push_name(&text[name.clone()]));
        batch.attach_rows(key, numbers, width);
        intake.hand_on(batch)?;
    }
    Ok(())
}

/// The next elements. Floats that lie in a plain file as they do in memory are read on all cores.
fn next_numbers(source: &mut Source, header: &Header, count: usize) -> Result<Value, String> {
    #[cfg(unix)]
    if let Some(file) = &source.file {
        let numbers = match header.native_float_size() {
            Some(4) => read_in_place::<f32>(file, count, &source.bar).map(|it| it.map(Value::from)),
            Some(8) => read_in_place::<f64>(file, count, &source.bar).map(|it| it.map(Value::from)),
            _ => Ok(None),
        };
        if let Some(numbers) = numbers.map_err(|cause| cause.to_string())? {
            return Ok(numbers);
        }
    }
    header.read_elements(&mut source.reader, count)
}

/// `None` if the file is too short.
#[cfg(unix)]
fn read_in_place<T: bytemuck::Pod>(
    mut file: &std::fs::File,
    count: usize,
    bar: &indicatif::ProgressBar,
) -> std::io::Result<Option<Vec<T>>> {
    use std::io::{self, Seek, SeekFrom};
    use std::os::unix::fs::FileExt;

    use rayon::prelude::*;

    const SHARE: usize = 8 << 20;
    let start = file.stream_position()?;
    if file.metadata()?.len().saturating_sub(start) / (size_of::<T>() as u64) < count as u64 {
        return Ok(None);
    }
    let mut numbers = bytemuck::try_zeroed_vec(count).map_err(|()| io::ErrorKind::OutOfMemory)?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut numbers);
    bytes.par_chunks_mut(SHARE).enumerate().try_for_each(|(at, share)| {
        file.read_exact_at(share, start + (at * SHARE) as u64).map(|()| bar.inc(share.len() as u64))
    })?;
    file.seek(SeekFrom::Start(start + bytes.len() as u64))?;
    Ok(Some(numbers))
}

/// Each line is a name as it is. Leaving a bad one out would shift all rows after it.
fn read_names(source: Source, encoding: Option<&str>) -> Result<(String, Vec<Range<usize>>)> {
    let (path, mut lines) = (source.path.clone(), source.lines(encoding)?);
    let (mut text, mut names, mut line) = (String::new(), Vec::new(), Line::default());
    let mut first_empty = None;
    while lines.read(&mut line)? {
        match (
            line.checked().map_err(|cause| BadRecord::at(&path, line.place(), cause))?,
            first_empty,
        ) {
            ("", _) => first_empty = first_empty.or(Some(line.place())),
            (_, Some(place)) => {
                return Err(BadRecord::at(&path, place, "the name is missing").into());
            }
            (name, None) => {
                names.push(text.len()..text.len() + name.len());
                text += name;
            }
        }
    }
    Ok((text, names))
}
