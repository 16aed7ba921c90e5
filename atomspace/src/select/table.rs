//! Tables: the results of `select`.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::cell::{Cell, Kind};
use super::column::TableColumn;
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
    body: Arc<Body>,
}

/// A table is made of rows or of columns. The rows of the latter are made when somebody borrows one.
struct Body {
    len: usize,
    rows: OnceLock<Vec<Row>>,
    packed: Option<Vec<TableColumn>>,
    log: Option<RunLog>,
}

impl Table {
    pub(super) fn new(columns: Arc<[String]>, rows: Vec<Row>) -> Self {
        let body = Body {
            len: rows.len(),
            rows: rows.into(),
            packed: None,
            log: None,
        };
        Self {
            columns,
            body: body.into(),
        }
    }

    pub(crate) fn of_columns(columns: Arc<[String]>, len: usize, packed: Vec<TableColumn>) -> Self {
        let body = Body {
            len,
            rows: OnceLock::new(),
            packed: Some(packed),
            log: None,
        };
        Self {
            columns,
            body: body.into(),
        }
    }

    /// Gives a new table its plan.
    pub(super) fn with_log(mut self, log: RunLog) -> Self {
        Arc::get_mut(&mut self.body).expect("the table is new").log = Some(log);
        self
    }

    pub(crate) fn packed_columns(&self) -> Option<&[TableColumn]> {
        self.body.packed.as_deref()
    }

    fn all_rows(&self) -> &[Row] {
        self.body.rows.get_or_init(|| {
            let columns = self.packed_columns().unwrap_or_default();
            let row_at = |row| {
                columns
                    .iter()
                    .map(|column| column.cell(row).into_owned())
                    .collect()
            };
            (0..self.len()).map(row_at).collect()
        })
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
        Ok(Self::new(columns.into(), rows))
    }

    /// The name of each column: a variable's without its `?`, or the text of an expression.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.body.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each row's cells.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Cell]> + DoubleEndedIterator {
        self.all_rows().iter().map(|row| &**row)
    }

    /// The cells of the row at this position.
    pub fn row(&self, position: usize) -> Option<&[Cell]> {
        self.all_rows().get(position).map(|row| &**row)
    }

    /// One cell. On a large result this takes less memory than [`Self::rows`].
    ///
    /// # Panics
    /// If there is no such row or column.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> Cow<'_, Cell> {
        assert!(row < self.len(), "the table has no row {row}");
        match self.packed_columns() {
            Some(columns) => columns[column].cell(row),
            None => Cow::Borrowed(&self.all_rows()[row][column]),
        }
    }

    /// Calls `read` with each row, and keeps none of them.
    fn map_rows<T>(&self, mut read: impl FnMut(&[Cell]) -> T) -> impl Iterator<Item = T> {
        let mut cells = Vec::new();
        (0..self.len()).map(move |row| match self.body.rows.get() {
            Some(rows) => read(&rows[row]),
            None => {
                cells.clear();
                cells.extend(
                    (0..self.columns.len()).map(|column| self.cell(row, column).into_owned()),
                );
                read(&cells)
            }
        })
    }

    /// The rows as tuples, such as `(Atom, u64)`.
    pub fn to_rows<R: FromCells>(&self) -> Result<Vec<R>> {
        self.map_rows(R::from_cells).collect()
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
        (0..self.len())
            .map(|row| read(&self.cell(row, position)))
            .collect()
    }

    /// How it was found: each step, with its estimated and actual rows, its time and its device.
    pub fn plan(&self) -> Self {
        match &self.body.log {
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
        let shown_rows = 0..f.precision().unwrap_or(usize::MAX).min(self.len());
        let max_width = if f.precision().is_some() {
            MAX_SHOWN_WIDTH
        } else {
            usize::MAX
        };

        let mut lines = vec![String::new(); shown_rows.len() + 2];
        for (position, name) in self.columns.iter().enumerate() {
            let cells = shown_rows.clone().map(|row| self.cell(row, position));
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
        Ok(Value::Link(self.map_rows(row_value).collect()))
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
