//! `load-table`, which turns each column of a file into one vector on an atom. It follows the rules
//! that scripts for the OpenCog AtomSpace expect, and shares only its line reader with the
//! importer. The first rows decide each column's type, and whether there is a header.

use std::path::Path;

use atomspace::{Atom, Context, Result, Value, types};

use super::lines::{Line, Lines};
use super::source::Source;
use super::{BadRecord, Fault};
use crate::error::{RecordResult, check_interrupt, quoted};
use crate::limits::MAX_EXACT_INTEGER;

/// This many rows at the top decide the types of the columns.
const DECIDING_ROWS: usize = 20;
const HELP: &str = "import-file reads such tables";

struct Row {
    line: Line,
    cells: Vec<String>,
}

/// Sets a vector for each column of a table on `atom`, and their keys under `*-column-keys-*`.
pub fn load_table(context: &Context, atom: &Atom, path: &Path) -> Result<()> {
    let mut lines = Lines::new(Source::open(path, None)?.decoded(None)?);
    let mut rows = std::iter::from_fn(|| next_row(&mut lines, path).transpose());
    let mut sample: Vec<Row> = rows.by_ref().take(DECIDING_ROWS).collect::<Result<_>>()?;
    let headings = take_headings(&mut sample).map_err(|fault| fault.in_file(path))?;
    let width = headings.len();

    let mut columns: Vec<Column> = (0..width)
        .map(|column| Column::holding(&cells_of(&sample, column)))
        .collect();
    for row in sample.into_iter().map(Ok).chain(rows) {
        let Row { line, cells } = row?;
        check_interrupt(context.session())?;
        let bad = |cause| BadRecord::new(path, line.place(), format!("{cause}\nhelp: {HELP}"));
        if cells.len() != width {
            return Err(bad(format!("expected {width} cells, but found {}", cells.len())).into());
        }
        for (column, cell) in columns.iter_mut().zip(cells) {
            column.push(cell).map_err(bad)?;
        }
    }

    let space = context.space();
    let mut keys = Vec::new();
    for (heading, column) in headings.iter().zip(columns) {
        let key = space.node(types::PredicateNode, heading)?;
        space.set_value(atom, &key, column)?;
        keys.push(Value::from(key));
    }
    let list_key = space.node(types::PredicateNode, "*-column-keys-*")?;
    space.set_value(atom, &list_key, keys)?;
    Ok(())
}

/// Removes the header from the first rows. If there is none, the headings are `c0`, `c1` and so on.
fn take_headings(sample: &mut Vec<Row>) -> Result<Vec<String>, Fault> {
    let (first, below) = match &sample[..] {
        [] => return Err(Fault::mismatch("it is empty", HELP)),
        [_] => return Err(Fault::mismatch("it has only one row", HELP)),
        [first, below @ ..] => (first, below),
    };
    let width = first.cells.len();
    if width == 1 && sample.iter().all(|row| row.line.text.contains(';')) {
        return Err(Fault::mismatch("its cells lie between semicolons", HELP));
    }

    // A word above a column that has no other words is a heading.
    let is_word = |cell: &String| bit(cell).is_none() && leading_number(cell).is_none();
    let has_header = (0..width).any(|column| {
        is_word(&first.cells[column]) && !cells_of(below, column).iter().any(is_word)
    });
    if !has_header {
        return Ok((0..width).map(|column| format!("c{column}")).collect());
    }

    let headings = sample.remove(0).cells;
    let mut seen = foldhash::HashSet::default();
    if let Some(twice) = headings.iter().find(|heading| !seen.insert(*heading)) {
        let cause = format!("two columns have the heading {}", quoted(twice));
        return Err(Fault::mismatch(cause, HELP));
    }
    Ok(headings)
}

fn cells_of(rows: &[Row], column: usize) -> Vec<String> {
    rows.iter()
        .filter_map(|row| row.cells.get(column).cloned())
        .collect()
}

fn next_row(lines: &mut Lines, path: &Path) -> Result<Option<Row>> {
    let mut line = Line::default();
    while lines.read(&mut line)? {
        let text = line
            .checked()
            .map_err(|cause| BadRecord::new(path, line.place(), cause))?;
        if text.starts_with(['#', ';', '!']) {
            continue;
        }
        let cells = split(text);
        if !cells.is_empty() {
            return Ok(Some(Row { line, cells }));
        }
    }
    Ok(None)
}

/// Splits a line at runs of commas, tabs and spaces. Quotes group, and a backslash escapes.
fn split(text: &str) -> Vec<String> {
    let mut cells = Vec::new();
    let mut cell = None::<String>;
    let mut is_quoted = false;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            ',' | '\t' | ' ' if !is_quoted => cells.extend(cell.take()),
            '"' => {
                is_quoted = !is_quoted;
                cell.get_or_insert_default();
            }
            '\\' => cell.get_or_insert_default().extend(characters.next()),
            _ => cell.get_or_insert_default().push(character),
        }
    }
    cells.extend(cell);
    cells
}

enum Column {
    Bits(Vec<bool>),
    /// Every cell has the same `unit` after its number, so leaving that out merges no two cells.
    Numbers {
        numbers: Vec<f64>,
        unit: String,
    },
    Texts(Vec<String>),
}

impl Column {
    /// An empty column of the narrowest type that keeps these cells apart.
    fn holding(cells: &[String]) -> Self {
        if cells.iter().all(|cell| bit(cell).is_some()) {
            return Self::Bits(Vec::new());
        }
        let unit_of = |cell| quantity(cell).map(|quantity| quantity.rest);
        let mut units = cells.iter().map(|cell| unit_of(cell));
        match units.next().flatten() {
            Some(unit) if units.all(|other| other == Some(unit)) => Self::Numbers {
                numbers: Vec::new(),
                unit: unit.into(),
            },
            // A decimal comma or separated thousands are refused, and not taken for text.
            _ if cells.iter().all(|cell| leading_number(cell).is_some())
                && cells.iter().any(|cell| is_formatted_number(cell)) =>
            {
                Self::Numbers {
                    numbers: Vec::new(),
                    unit: String::new(),
                }
            }
            _ => Self::Texts(Vec::new()),
        }
    }

    /// Appends a cell, if it fits the column's type.
    fn push(&mut self, cell: String) -> RecordResult<()> {
        let mismatch = |what| {
            let cell = quoted(&cell);
            format!("{cell} is not {what}, as its column is in the first {DECIDING_ROWS} rows")
        };
        match self {
            Self::Bits(bits) => bits.push(bit(&cell).ok_or_else(|| mismatch("a truth value"))?),
            Self::Numbers { numbers, unit } => {
                let start = leading_number(&cell).ok_or_else(|| mismatch("a number"))?;
                if start.rest != unit || quantity(&cell).is_none() {
                    return Err(format!(
                        "{} would be read as {}",
                        quoted(&cell),
                        start.number
                    ));
                }
                numbers.push(start.number);
            }
            Self::Texts(texts) => texts.push(cell),
        }
        Ok(())
    }
}

impl From<Column> for Value {
    fn from(column: Column) -> Self {
        match column {
            Column::Bits(bits) => bits.into(),
            Column::Numbers { numbers, .. } => numbers.into(),
            Column::Texts(texts) => texts.into(),
        }
    }
}

fn bit(cell: &str) -> Option<bool> {
    match cell {
        "1" | "T" | "t" => Some(true),
        "0" | "F" | "f" => Some(false),
        _ => None,
    }
}

/// The number that a cell starts with, and the text after it.
struct LeadingNumber<'a> {
    number: f64,
    rest: &'a str,
}

fn leading_number(cell: &str) -> Option<LeadingNumber<'_>> {
    const MAX_NUMERAL_BYTES: usize = 400;
    if let Ok(number) = cell.parse() {
        return Some(LeadingNumber { number, rest: "" });
    }
    let is_numeral = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let longest = cell
        .bytes()
        .take(MAX_NUMERAL_BYTES)
        .take_while(is_numeral)
        .count();
    (1..=longest).rev().find_map(|len| {
        Some(LeadingNumber {
            number: cell[..len].parse().ok()?,
            rest: &cell[len..],
        })
    })
}

/// A leading number that has all of the cell's digits: `12kg`, but not a date or a long serial
/// number.
fn quantity(cell: &str) -> Option<LeadingNumber<'_>> {
    let start = leading_number(cell)?;
    let whole = cell[..cell.len() - start.rest.len()].parse::<i128>();
    let is_rounded = whole.is_ok_and(|whole| whole.unsigned_abs() > MAX_EXACT_INTEGER);
    (!is_rounded && !start.rest.contains(|next: char| next.is_ascii_digit())).then_some(start)
}

/// Whether a cell is a number such as `1,5` or `1 234.5`. Two points make a date or a version.
fn is_formatted_number(cell: &str) -> bool {
    const GAPS: [char; 5] = [',', ';', '\'', ' ', '\u{a0}'];
    cell.contains(GAPS) && cell.replace(GAPS, "").parse::<f64>().is_ok()
}
