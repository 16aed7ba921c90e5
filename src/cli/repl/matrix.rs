//! Shows a matrix with the atoms of its rows, which its plain text leaves out.

use crate::matrix::{Axis, Matrix};
use crate::types::{BoolValue, Float32Value, FloatValue};
use crate::{Context, Result, Value};

const SHOWN_ROWS: usize = 12;
const SHOWN_COLUMNS: usize = 8;
const MAX_LABEL_CHARACTERS: usize = 48;

/// One line of the table.
struct Row {
    labels: String,
    numbers: String,
}

/// The first rows of a matrix as text. Returns `None` unless the value is a matrix whose rows have
/// atoms.
pub fn table(context: &mut Context, value: &Value) -> Result<Option<String>> {
    // Reading any other value, such as a stream, could have side effects.
    let ty = value.value_type();
    if ![FloatValue, Float32Value, BoolValue].contains(&ty) {
        return Ok(None);
    }
    let matrix = match Matrix::try_from(value) {
        Ok(matrix) if matrix.rows().is_some() => matrix,
        _ => return Ok(None),
    };
    let [height, width] = matrix.shape();
    let numbers = context.contents(&matrix.numbers()?)?.to_floats()?;
    let print = |&number: &f64| {
        if ty == Float32Value {
            format!("{:?}", number as f32)
        } else {
            format!("{number:?}")
        }
    };

    let mut rows = Vec::new();
    let (title, row_count) = if let Some(positions) = matrix.positions() {
        for ([row, column], number) in positions.zip(&numbers).take(SHOWN_ROWS) {
            let labels = [label(matrix.rows(), row), label(matrix.columns(), column)].join(" ");
            rows.push(Row {
                labels,
                numbers: print(number),
            });
        }
        ("sparse matrix", numbers.len())
    } else {
        for row in 0..height.min(SHOWN_ROWS) {
            let shown = &numbers[row * width..][..width.min(SHOWN_COLUMNS)];
            let mut cells: Vec<String> = shown.iter().map(print).collect();
            if width > SHOWN_COLUMNS {
                cells.push("...".into());
            }
            rows.push(Row {
                labels: label(matrix.rows(), row),
                numbers: cells.join(" "),
            });
        }
        ("matrix", height)
    };

    let margin = rows
        .iter()
        .map(|row| row.labels.chars().count())
        .max()
        .unwrap_or(0);
    let mut text = format!("{title} of {height} × {width}, a {ty}");
    for Row { labels, numbers } in rows {
        text += &format!("\n  {labels:margin$}  {numbers}");
    }
    if row_count > SHOWN_ROWS {
        text += &format!("\n  ... {} more", row_count - SHOWN_ROWS);
    }
    Ok(Some(text))
}

/// The atom of a row or a column, shortened; or its position if it has none.
fn label(axis: Option<&Axis>, position: usize) -> String {
    let Some(axis) = axis else {
        return position.to_string();
    };
    let text = format!("{:?}", axis[position]);
    match text.char_indices().nth(MAX_LABEL_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
