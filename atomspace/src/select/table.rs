//! Tables: the results of `select`.

use std::fmt;
use std::sync::Arc;

use super::cell::{Cell, Kind};
use super::convert::{FromCell, FromCells, read};
use super::run::RunLog;
use crate::Context;
use crate::error::{Error, Result};
use crate::types::{LinkValue, Type};
use crate::value::{ForeignValue, Value};

/// The characters of a cell that a shortened table shows.
const MAX_SHOWN_WIDTH: usize = 60;

pub(super) type Row = Box<[Cell]>;

/// Rows of cells, under named columns. Clones share the rows.
///
/// It prints as a table. With a precision, as in `{:.20}`, it shows that many rows, and cuts long
/// cells. As a [`Value`] it is a `LinkValue` with one for each row.
#[derive(Clone)]
pub struct Table {
    columns: Arc<[String]>,
    rows: Arc<Vec<Row>>,
    log: Option<Arc<RunLog>>,
}

impl Table {
    pub(super) fn new(columns: Arc<[String]>, rows: Vec<Row>, log: Option<RunLog>) -> Self {
        Self {
            columns,
            rows: Arc::new(rows),
            log: log.map(Arc::new),
        }
    }

    /// A table of these rows, each of which must have a cell for each column. It has no plan.
    pub fn from_rows(columns: Vec<String>, rows: Vec<Vec<Cell>>) -> Result<Self> {
        let odd_row = rows.iter().find(|row| row.len() != columns.len());
        if columns.is_empty() || odd_row.is_some() {
            let cells = odd_row.map_or(0, Vec::len);
            return Err(Error::WrongOperand {
                operation: "a table",
                expected: "at least one column, and a cell for each in every row",
                got: format!("{} columns, and a row of {cells} cells", columns.len()),
            });
        }
        let rows = rows.into_iter().map(Row::from).collect();
        Ok(Self::new(columns.into(), rows, None))
    }

    /// The name of each column: a variable's without its `?`, or the text of an expression.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each row's cells.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Cell]> + DoubleEndedIterator {
        self.rows.iter().map(|row| &**row)
    }

    /// The cells of the row at this position.
    pub fn row(&self, position: usize) -> Option<&[Cell]> {
        self.rows.get(position).map(|row| &**row)
    }

    /// The rows as tuples, such as `(Atom, u64)`.
    pub fn to_rows<R: FromCells>(&self) -> Result<Vec<R>> {
        self.rows().map(R::from_cells).collect()
    }

    /// The cells of the column at this position.
    pub fn column<T: FromCell>(&self, position: usize) -> Result<Vec<T>> {
        let len = self.columns.len();
        if position >= len {
            return Err(Error::OutOfRange {
                index: position as f64,
                len,
            });
        }
        self.rows().map(|row| read(&row[position])).collect()
    }

    /// How it was found: each step, with its estimated and actual rows, its time and its device.
    pub fn plan(&self) -> Self {
        match &self.log {
            Some(log) => log.to_table(),
            None => RunLog::empty_table(),
        }
    }
}

/// A cell on one line. Control characters are escaped, so that data cannot steer a terminal.
fn shown_text(text: &str, max_width: usize) -> String {
    let mut shown = String::new();
    for (index, character) in text.chars().enumerate() {
        if index == max_width {
            shown += "...";
            break;
        }
        if character.is_control() {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }
    shown
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown_rows = &self.rows[..f.precision().unwrap_or(usize::MAX).min(self.len())];
        let max_width = if f.precision().is_some() {
            MAX_SHOWN_WIDTH
        } else {
            usize::MAX
        };

        let mut lines = vec![String::new(); shown_rows.len() + 2];
        for (position, name) in self.columns.iter().enumerate() {
            let cells = shown_rows.iter().map(|row| &row[position]);
            let mut texts = vec![shown_text(name, max_width), String::new()];
            texts.extend(
                cells
                    .clone()
                    .map(|cell| shown_text(&cell.to_string(), max_width)),
            );
            let width = texts
                .iter()
                .map(|text| text.chars().count())
                .max()
                .unwrap_or(0);
            texts[1] = "-".repeat(width);

            let is_numeric = cells.clone().any(|cell| cell.kind() == Kind::Number);
            for (line, text) in lines.iter_mut().zip(texts) {
                let padding = " ".repeat(width - text.chars().count());
                line.extend(if is_numeric {
                    [&padding, &text, "  "]
                } else {
                    [&text, &padding, "  "]
                });
            }
        }

        for line in lines {
            writeln!(f, "{}", line.trim_end())?;
        }
        match self.len() {
            1 => write!(f, "1 row"),
            len if len > shown_rows.len() => write!(f, "{} of {len} rows", shown_rows.len()),
            len => write!(f, "{len} rows"),
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.20}")
    }
}

impl ForeignValue for Table {
    fn value_type(&self) -> Type {
        LinkValue
    }

    fn contents(&self, _caller: Option<&mut Context>) -> Result<Value> {
        let row_value = |row: &[Cell]| Value::Link(row.iter().map(Cell::to_value).collect());
        Ok(Value::Link(self.rows().map(row_value).collect()))
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.len())
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        Some(fmt::Display::fmt(self, f))
    }
}

impl From<Table> for Value {
    fn from(table: Table) -> Self {
        Self::foreign(table)
    }
}
