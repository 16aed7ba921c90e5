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

/// About so many numbers make a batch.
const PIECE: usize = 1 << 23;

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
    let (all, rows) =
        (all.map_err(|cause| intake.failure(cause))?, (PIECE / width).clamp(1, 1 << 16));
    for (start, names) in (0..).step_by(rows).zip(names.chunks(rows)) {
        let span = start * width..(start + names.len()) * width;
        let numbers = match &all {
            Some(Value::Float(all)) => all[span].to_vec().into(),
            Some(Value::Float32(all)) => all[span].to_vec().into(),
            _ => header
                .read_elements(&mut source.reader, span.len())
                .map_err(|cause| intake.failure(cause))?,
        };
        let mut batch = Batch::new(import.node_type);
        names.iter().for_each(|name| batch.push_name(&text[name.clone()]));
        batch.attach_rows(key, numbers, width);
        intake.hand_on(batch)?;
    }
    Ok(())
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
