//! Writes a table's numbers as one NumPy array, and its column of text as the names of the rows.

use std::borrow::Cow;

use atomspace::{Result, Session, Value};
use opencl_values::{Array, ElementType, Scalar};

use super::fields::{Column, Element, TypedTable, label, measure, plain};
use super::table::{Labelled, as_array};
use super::{Export, Out, Table, WriteError, replace};
use crate::Fault;
use crate::conventions::{column_atoms_beside, is_stdio, names_beside};
use crate::error::quoted;
use crate::npy::write_header;

/// The element type and the shape of each row of the file.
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
        None => write_table(export, &TypedTable::survey(export, table, session)?, out),
    })?;
    // An import would take an earlier matrix's column atoms for this array's.
    let stale = column_atoms_beside(path);
    if !is_stdio(path) && stale.exists() {
        std::fs::remove_file(&stale).map_err(|error| Fault::from(error).in_file(&stale))?;
    }
    Ok(())
}

/// Writes a matrix, and beside it the names of its rows and of its columns. Rows that have no atoms
/// are named by their positions.
fn write_labelled(export: &Export, matrix: &Labelled, out: Out<'_>) -> Result<(), WriteError> {
    if is_stdio(&export.path) {
        let cause = "the atoms of the matrix's columns need a file beside the array";
        return Err(Fault::mismatch(cause, "give a file's name, or another --format").into());
    }
    let row_names = match &matrix.rows {
        Some(atoms) => name_lines(atoms.iter().map(label))?,
        None => name_lines((0..matrix.height).map(|row| row.to_string().into()))?,
    };
    let column_names = name_lines(matrix.columns.iter().map(label))?;
    let flat = as_array(&matrix.numbers)?.expect("a matrix holds numbers");
    let array = flat.reshape(&[matrix.height, matrix.columns.len()]);
    write_array(&array.map_err(atomspace::Error::from)?, out)?;
    out.flush()?;

    let row_path = export
        .names
        .clone()
        .unwrap_or_else(|| names_beside(&export.path));
    replace(&row_path, |out| Ok(out.write_all(row_names.as_bytes())?))?;
    let column_path = column_atoms_beside(&export.path);
    replace(&column_path, |out| {
        Ok(out.write_all(column_names.as_bytes())?)
    })?;
    Ok(())
}

/// The text of a file of names, with one on each line.
fn name_lines<'a>(names: impl Iterator<Item = Cow<'a, str>>) -> Result<String, Fault> {
    let mut lines = String::new();
    for name in names {
        lines.extend([checked_name(Some(&name))?, "\n"]);
    }
    Ok(lines)
}

fn write_array(array: &Array, out: Out<'_>) -> Result<(), WriteError> {
    write_header(out, array.element_type(), array.shape())?;
    write_elements(array, out)
}

fn write_elements(array: &Array, out: Out<'_>) -> Result<(), WriteError> {
    let bytes = array
        .cast(ElementType::U8)
        .and_then(|flat| flat.read::<u8>());
    Ok(out.write_all(&bytes.map_err(atomspace::Error::from)?)?)
}

/// Writes the table's numbers, and its one column of text to the file of names.
///
/// A single column of arrays that are alike is stacked, which keeps their shape and their element
/// type. Any other numbers lie side by side as floats, with NaN where a value is missing.
fn write_table(export: &Export, typed: &TypedTable<'_>, out: Out<'_>) -> Result<(), WriteError> {
    let numeric = numeric_columns(typed)?;
    let stacked = match numeric[..] {
        [column] => common_row_type(typed, column)?,
        _ => None,
    };
    let is_stacked = stacked.is_some();
    let row_type = match stacked {
        Some(row_type) => row_type,
        None => side_by_side(typed, &numeric)?,
    };
    let shape = [&[typed.len()], &row_type.shape[..]].concat();
    write_header(out, row_type.element, &shape)?;

    let mut write_rows = |names: Out<'_>| {
        typed.for_each_raw_row(|row| {
            for (value, column) in row.iter().zip(&typed.columns) {
                if column.element == Element::Text {
                    writeln!(
                        names,
                        "{}",
                        checked_name(column.fit(value)?.value.as_str())?
                    )?;
                } else if !is_stacked {
                    write_floats(value, column, column.width(), row_type.element, out)?;
                } else if matches!(value, Value::Void) {
                    let width = row_type.shape.iter().product();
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

    let has_names = numeric.len() < typed.columns.len();
    match &export.names {
        Some(path) if has_names => Ok(replace(path, write_rows)?),
        None if has_names && !is_stdio(&export.path) => {
            Ok(replace(&names_beside(&export.path), write_rows)?)
        }
        _ => write_rows(&mut std::io::sink()),
    }
}

/// The positions of the columns of numbers. Fails unless the rest is at most one column of names.
fn numeric_columns(typed: &TypedTable<'_>) -> Result<Vec<usize>, Fault> {
    let is_text = |column: &usize| typed.columns[*column].element == Element::Text;
    let (texts, numeric): (Vec<usize>, Vec<usize>) = (0..typed.columns.len()).partition(is_text);
    let help = "choose the columns with --key, or write Parquet";
    if numeric.is_empty() {
        return Err(Fault::mismatch("an array needs a column of numbers", help));
    }
    let refused = match texts[..] {
        [_, second, ..] => second,
        [only] if typed.columns[only].is_list => only,
        _ => return Ok(numeric),
    };
    let heading = quoted(&typed.columns[refused].heading);
    let cause = format!("an array holds numbers, with one name for each row, so not {heading}");
    Err(Fault::mismatch(cause, help))
}

/// The type of a row that has all these columns as one vector of floats.
fn side_by_side(typed: &TypedTable<'_>, numeric: &[usize]) -> Result<RowType, Fault> {
    if let Some(column) = typed.columns.iter().find(|column| column.rank() > 1) {
        let heading = quoted(&column.heading);
        let cause = format!("the arrays of {heading} would lose their shape");
        let help = "export arrays of one shape and type alone, or write Parquet";
        return Err(Fault::mismatch(cause, help));
    }
    let mut element = ElementType::F32;
    let mut width = 0;
    for &position in numeric {
        let column = &typed.columns[position];
        width += column.width();
        if column.element != Element::F32 {
            element = ElementType::F64;
        }
    }
    Ok(RowType {
        element,
        shape: vec![width],
    })
}

/// The type that all of a column's values have. Only floats can have gaps.
fn common_row_type(typed: &TypedTable<'_>, column: usize) -> Result<Option<RowType>> {
    let mut common = None;
    let mut has_gaps = false;
    for row in 0..typed.len() {
        let value = &typed.table.row(row)?[column];
        let row_type = as_array(value)?.map(|array| RowType::of(value, &array));
        match (&common, row_type) {
            (_, None) if matches!(value, Value::Void) => has_gaps = true,
            (None, row_type @ Some(_)) => common = row_type,
            (Some(common), Some(row_type)) if *common == row_type => {}
            _ => return Ok(None),
        }
    }
    Ok(common.filter(|common| {
        !has_gaps || matches!(common.element, ElementType::F32 | ElementType::F64)
    }))
}

fn write_floats(
    value: &Value,
    column: &Column,
    width: usize,
    element: ElementType,
    out: Out<'_>,
) -> Result<(), WriteError> {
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
    if let Some(array) = value.downcast_ref::<Array>() {
        for scalar in array.scalars().map_err(atomspace::Error::from)? {
            if let Scalar::Integer(whole) = scalar
                && whole as f64 as i128 != whole
            {
                let cause = format!("a float would change {scalar} in {}", heading());
                return Err(Fault::mismatch(cause, help).into());
            }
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

/// Checks that a name can be a line of the file of names.
fn checked_name(text: Option<&str>) -> Result<&str, Fault> {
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
