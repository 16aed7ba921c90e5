//! Writes a table's numbers as one NumPy array, and its column of text as the names of the rows.

use std::borrow::Cow;
use std::path::Path;

use atomspace::{Result, Session, Value};
use opencl_values::{Array, ElementType, Scalar};

use super::fields::{Column, Element, Sheet, label, measure, plain};
use super::table::{Labelled, as_array};
use super::{Export, Out, Stop, Table, replace};
use crate::npy::write_header;
use crate::{Fault, column_atoms_beside, is_standard, names_beside, quoted};

/// What each row of the file is.
#[derive(PartialEq)]
struct RowType {
    element: ElementType,
    shape: Vec<usize>,
}

impl RowType {
    /// An ordinary vector of one element is a single number, with no axis.
    fn of(value: &Value, array: &Array) -> Self {
        let is_single = array.shape() == [1] && value.downcast_ref::<Array>().is_none();
        Self {
            element: array.element_type(),
            shape: if is_single {
                Vec::new()
            } else {
                array.shape().into()
            },
        }
    }
}

pub fn export(export: &Export, table: &Table, session: &Session) -> Result<()> {
    let path = &export.path;
    if let Some(matrix) = table.labelled() {
        return replace(path, |out| write_labelled(export, matrix, out));
    }
    replace(path, |out| match table.array() {
        Some(array) => write_array(array, out),
        None => write_sheet(export, &Sheet::survey(export, table, session)?, out),
    })?;
    // An import would take an earlier matrix's column atoms for this array's.
    let stale = column_atoms_beside(path);
    if !is_standard(path) && stale.exists() {
        std::fs::remove_file(&stale).map_err(|error| Fault::from(error).in_file(&stale))?;
    }
    Ok(())
}

/// Rows that have no atoms are named by their positions.
fn write_labelled(export: &Export, matrix: &Labelled, out: Out<'_>) -> Result<(), Stop> {
    if is_standard(&export.path) {
        let cause = "the atoms of the matrix's columns need a file beside the array";
        return Err(Fault::mismatch(cause, "give a file's name, or another --format").into());
    }
    let row_names = match &matrix.rows {
        Some(atoms) => lines(atoms.iter().map(label))?,
        None => lines((0..matrix.height).map(|row| row.to_string().into()))?,
    };
    let column_names = lines(matrix.columns.iter().map(label))?;
    let flat = as_array(&matrix.numbers)?.expect("a matrix holds numbers");
    let array = flat.reshape(&[matrix.height, matrix.columns.len()]);
    write_array(&array.map_err(atomspace::Error::from)?, out)?;
    out.flush()?;

    let save = |path: &Path, text: &str| replace(path, |out| Ok(out.write_all(text.as_bytes())?));
    save(
        &export
            .names
            .clone()
            .unwrap_or_else(|| names_beside(&export.path)),
        &row_names,
    )?;
    Ok(save(&column_atoms_beside(&export.path), &column_names)?)
}

fn lines<'a>(names: impl Iterator<Item = Cow<'a, str>>) -> Result<String, Fault> {
    let mut lines = String::new();
    for own in names {
        lines.extend([name(Some(&own))?, "\n"]);
    }
    Ok(lines)
}

fn write_array(array: &Array, out: Out<'_>) -> Result<(), Stop> {
    write_header(out, array.element_type(), array.shape())?;
    write_elements(array, out)
}

fn write_elements(array: &Array, out: Out<'_>) -> Result<(), Stop> {
    let bytes = array
        .cast(ElementType::U8)
        .and_then(|flat| flat.read::<u8>());
    Ok(out.write_all(&bytes.map_err(atomspace::Error::from)?)?)
}

/// One column of arrays that are alike is stacked, and keeps their shape and their element type.
/// Any other numbers lie side by side as floats, with NaN where a value is missing.
fn write_sheet(export: &Export, sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    let is_text = |column: &usize| sheet.columns[*column].element == Element::Text;
    let (texts, numbers): (Vec<usize>, Vec<usize>) = (0..sheet.columns.len()).partition(is_text);
    let help = "choose the columns with --key, or write Parquet";
    if numbers.is_empty() {
        return Err(Fault::mismatch("an array needs a column of numbers", help).into());
    }
    if let Some(&extra) = texts.get(1).or(texts
        .first()
        .filter(|&&column| sheet.columns[column].is_list))
    {
        let heading = quoted(&sheet.columns[extra].heading);
        let cause = format!("an array holds numbers, with one name for each row, so not {heading}");
        return Err(Fault::mismatch(cause, help).into());
    }
    let stacked = match numbers[..] {
        [column] => common_row_type(sheet, column)?,
        _ => None,
    };
    let is_stacked = stacked.is_some();
    if !is_stacked && let Some(column) = sheet.columns.iter().find(|column| column.rank() > 1) {
        let cause = format!(
            "the arrays of {} would lose their shape",
            quoted(&column.heading)
        );
        let help = "export arrays of one shape and type alone, or write Parquet";
        return Err(Fault::mismatch(cause, help).into());
    }
    let row_type = stacked.unwrap_or_else(|| {
        let columns = || numbers.iter().map(|&column| &sheet.columns[column]);
        let is_single = columns().all(|column| column.element == Element::F32);
        let element = if is_single {
            ElementType::F32
        } else {
            ElementType::F64
        };
        RowType {
            element,
            shape: vec![columns().map(|column| column.width()).sum()],
        }
    });
    write_header(
        out,
        row_type.element,
        &[&[sheet.len()], &row_type.shape[..]].concat(),
    )?;

    let mut write_rows = |names: Out<'_>| {
        sheet.for_each_raw_row(|row| {
            for (value, column) in row.iter().zip(&sheet.columns) {
                if column.element == Element::Text {
                    writeln!(names, "{}", name(column.fit(value)?.value.as_str())?)?;
                } else if !is_stacked || matches!(value, Value::Void) {
                    let width = if is_stacked {
                        row_type.shape.iter().product()
                    } else {
                        column.width()
                    };
                    write_floats(value, column, width, row_type.element, out)?;
                } else {
                    let array =
                        as_array(value)?.filter(|array| RowType::of(value, array) == row_type);
                    write_elements(&array.ok_or_else(|| column.changed())?, out)?;
                }
            }
            Ok(())
        })?;
        Ok(out.flush()?)
    };
    let beside = (!is_standard(&export.path)).then(|| names_beside(&export.path));
    match export
        .names
        .clone()
        .or(beside)
        .filter(|_| !texts.is_empty())
    {
        Some(path) => Ok(replace(&path, write_rows)?),
        None => write_rows(&mut std::io::sink()),
    }
}

/// The type that all of a column's values have. Only floats can have gaps.
fn common_row_type(sheet: &Sheet<'_>, column: usize) -> Result<Option<RowType>> {
    let mut common = None;
    let mut has_gap = false;
    for row in 0..sheet.len() {
        let value = &sheet.table.row(row)?[column];
        let own = as_array(value)?.map(|array| RowType::of(value, &array));
        match (&common, own) {
            (_, None) if matches!(value, Value::Void) => has_gap = true,
            (None, own @ Some(_)) => common = own,
            (Some(common), Some(own)) if *common == own => {}
            _ => return Ok(None),
        }
    }
    Ok(common
        .filter(|common| !has_gap || matches!(common.element, ElementType::F32 | ElementType::F64)))
}

fn write_floats(
    value: &Value,
    column: &Column,
    width: usize,
    element: ElementType,
    out: Out<'_>,
) -> Result<(), Stop> {
    let value = plain(value)?;
    let heading = || quoted(&column.heading);
    let help = "export that column alone, or write Parquet";
    if let Some((_, len)) = measure(&value).filter(|(_, len)| *len != width) {
        return Err(Fault::mismatch(
            format!("{} has vectors of {len} and of {width}", heading()),
            "write Parquet",
        )
        .into());
    }
    if let Some(integers) = value.downcast_ref::<Array>() {
        let is_inexact = |scalar: &Scalar| matches!(*scalar, Scalar::Integer(whole) if whole as f64 as i128 != whole);
        if let Some(whole) = integers
            .scalars()
            .map_err(atomspace::Error::from)?
            .find(is_inexact)
        {
            return Err(Fault::mismatch(
                format!("a float would change {whole} in {}", heading()),
                help,
            )
            .into());
        }
    }
    let doubles = match &value {
        Value::Void => vec![f64::NAN; width].into(),
        Value::Bool(bits) => bits.iter().map(|bit| u8::from(*bit).into()).collect(),
        numbers => numbers.to_floats()?,
    };
    for &number in doubles.iter() {
        match element {
            ElementType::F32 => out.write_all(&(number as f32).to_ne_bytes())?,
            _ => out.write_all(&number.to_ne_bytes())?,
        }
    }
    Ok(())
}

fn name(text: Option<&str>) -> Result<&str, Fault> {
    let help = "write Parquet, which holds any name";
    match text {
        Some(name) if name.is_empty() || name.contains(['\n', '\r']) => Err(Fault::mismatch(
            format!(
                "the name {} cannot be a line of the names' file",
                quoted(name)
            ),
            help,
        )),
        Some(name) => Ok(name),
        None => Err(Fault::mismatch("a row has no name", help)),
    }
}
