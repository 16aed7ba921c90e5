//! Writes a table's numbers as one NumPy array, and its column of text as the names of the rows.

use atomspace::{Error, Value};

use super::fields::{Column, Element, Sheet, measure};
use super::{Export, Out, Stop, replace};
use crate::interchange::import::quoted;
use crate::interchange::{failure, is_standard, names_beside};

/// The array is `float32` if every column of numbers is. A missing value is a row of NaN.
pub fn write(export: &Export, sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    let refusal = |cause: String| failure(&export.path, cause);
    let (texts, numbers): (Vec<&Column>, Vec<_>) =
        sheet.columns.iter().partition(|it| it.element == Element::Text);
    match (&texts[..], numbers.is_empty()) {
        (_, true) => return Err(refusal("an array needs a column of numbers".into()).into()),
        ([_, column, ..], _) | ([column @ Column { is_list: true, .. }], _) => {
            let cause = format!(
                "an array holds numbers, with one name for each row, so not {}",
                quoted(&column.heading)
            );
            return Err(refusal(cause).into());
        }
        _ => {}
    }
    let is_single = numbers.iter().all(|column| column.element == Element::F32);
    write_header(out, is_single, [sheet.len(), numbers.iter().map(|column| column.width).sum()])?;
    let mut write_rows = |names: Out<'_>| {
        let mut bytes = Vec::new();
        sheet.for_each_row(|row| {
            bytes.clear();
            for (value, column) in row.iter().zip(&sheet.columns) {
                match (value, measure(value)) {
                    _ if column.element == Element::Text => {
                        writeln!(names, "{}", name(value).map_err(refusal)?)?
                    }
                    (_, Some((_, len))) if len != column.width => {
                        let heading = quoted(&column.heading);
                        return Err(refusal(format!(
                            "{heading} has vectors of {len} and of {}",
                            column.width
                        ))
                        .into());
                    }
                    (Value::Float32(all), _) if is_single => {
                        bytes.extend(all.iter().flat_map(|it| it.to_le_bytes()))
                    }
                    _ if is_single => bytes.extend(f32::NAN.to_le_bytes().repeat(column.width)),
                    _ => bytes.extend(
                        doubles(value, column.width)?.iter().flat_map(|it| it.to_le_bytes()),
                    ),
                }
            }
            Ok(out.write_all(&bytes)?)
        })?;
        Ok(out.flush()?)
    };
    let beside = (!is_standard(&export.path)).then(|| names_beside(&export.path));
    match export.names.clone().or(beside).filter(|_| !texts.is_empty()) {
        Some(path) => Ok(replace(&path, write_rows)?),
        None => write_rows(&mut std::io::sink()),
    }
}

fn name(value: &Value) -> Result<&str, String> {
    match value {
        Value::String(all) if all[0].is_empty() || all[0].contains(['\n', '\r']) => {
            Err(format!("the name {} cannot be a line of the names' file", quoted(&all[0])))
        }
        Value::String(all) => Ok(&all[0]),
        _ => Err("a row has no name".into()),
    }
}

fn doubles(value: &Value, width: usize) -> Result<atomspace::Vector<f64>, Error> {
    match value {
        Value::Void => Ok(vec![f64::NAN; width].into()),
        Value::Bool(bits) => Ok(bits.iter().map(|bit| u8::from(*bit).into()).collect()),
        numbers => numbers.to_floats(),
    }
}

/// Version 1.0, padded so that the elements start at a multiple of 64 bytes.
fn write_header(out: Out<'_>, is_single: bool, [height, width]: [usize; 2]) -> std::io::Result<()> {
    const LEN: u16 = 128 - 10;
    let size = if is_single { 4 } else { 8 };
    let text =
        format!("{{'descr': '<f{size}', 'fortran_order': False, 'shape': ({height}, {width}), }}");
    out.write_all(b"\x93NUMPY\x01\x00")?;
    out.write_all(&LEN.to_le_bytes())?;
    writeln!(out, "{text:0$}", usize::from(LEN) - 1)
}
