//! Shows a matrix with the atoms of its rows, which its plain text leaves out.

use atomese::matrix::{Axis, Matrix};
use atomese::types::{BoolValue, Float32Value, FloatValue};
use atomese::{Context, Result, Value};

const SHOWN_ROWS: usize = 12;
const SHOWN_COLUMNS: usize = 8;
const LONGEST_NAME: usize = 48;

/// `None` unless the value is a matrix whose rows have atoms.
pub fn table(context: &mut Context, value: &Value) -> Result<Option<String>> {
    // Reading any other value, such as a stream, could have effects.
    let is_vector = [FloatValue, Float32Value, BoolValue].contains(&value.value_type());
    let matrix = is_vector.then(|| Matrix::try_from(value).ok()).flatten();
    let Some(matrix) = matrix.filter(|it| it.rows().is_some()) else {
        return Ok(None);
    };
    let ([height, width], numbers) = (
        matrix.shape(),
        context.contents(&matrix.numbers()?)?.to_floats()?,
    );
    let is_narrow = value.is_a(Float32Value);
    let number = |it: &f64| {
        if is_narrow {
            format!("{:?}", *it as f32)
        } else {
            format!("{it:?}")
        }
    };
    let (title, count, lines): (_, _, Vec<(String, String)>) = match matrix.positions() {
        Some(positions) => {
            let entry = |([row, column], it): ([usize; 2], _)| {
                (
                    format!(
                        "{} {}",
                        name(matrix.rows(), row),
                        name(matrix.columns(), column)
                    ),
                    number(it),
                )
            };
            (
                "sparse matrix",
                numbers.len(),
                positions
                    .zip(&numbers)
                    .take(SHOWN_ROWS)
                    .map(entry)
                    .collect(),
            )
        }
        None => {
            let row = |at: usize| {
                let cells = numbers[at * width..][..width]
                    .iter()
                    .take(SHOWN_COLUMNS)
                    .map(number);
                let cells =
                    Vec::from_iter(cells.chain((width > SHOWN_COLUMNS).then(|| "...".into())));
                (name(matrix.rows(), at), cells.join(" "))
            };
            (
                "matrix",
                height,
                (0..height.min(SHOWN_ROWS)).map(row).collect(),
            )
        }
    };
    let margin = lines
        .iter()
        .map(|it| it.0.chars().count())
        .max()
        .unwrap_or(0);
    let mut text = format!("{title} of {height} × {width}, a {}", value.value_type());
    text.extend(
        lines
            .iter()
            .map(|(names, cells)| format!("\n  {names:margin$}  {cells}")),
    );
    text.extend((count > SHOWN_ROWS).then(|| format!("\n  ... {} more", count - SHOWN_ROWS)));
    Ok(Some(text))
}

fn name(axis: Option<&Axis>, at: usize) -> String {
    let text = axis.map_or_else(|| at.to_string(), |axis| format!("{:?}", axis[at]));
    text.char_indices()
        .nth(LONGEST_NAME)
        .map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
}
