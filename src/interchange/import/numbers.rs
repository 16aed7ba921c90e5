//! Finds what a column of text holds, and reads its cells as that.

use atomspace::Value;

use super::batch::Datum;
use super::mapping::Cell;
use super::quoted;

/// What stands for no value among numbers or truth values. Among text it stays as typed.
const MISSING: &[&str] = &["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N", "-"];

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    /// No cell has had anything yet.
    Empty,
    Text,
    Bool,
    Number(Decimal),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Decimal {
    Point,
    Comma,
    /// Nothing has shown which. A point is then taken for the mark, and a comma is refused.
    LikelyPoint,
    /// Likewise, in a file whose separator suggests a comma: `1.234` is refused too.
    Unknown,
}

impl Kind {
    /// What most of the cells are. One that only text could keep makes the column text.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let (mut filled, mut present, mut numbers, mut bools) = (0, 0, 0, 0);
        let (mut points, mut commas) = (0, 0);
        for cell in cells.filter(|cell| !cell.is_empty()) {
            filled += 1;
            if is_identifier(cell) {
                return Self::Text;
            }
            let readings = [number(cell, '.'), number(cell, ',')].map(|it| it.is_some());
            present += usize::from(!MISSING.contains(&cell));
            numbers += usize::from(readings != [false; 2]);
            bools += usize::from(truth(cell).is_some());
            points += usize::from(readings == [true, false]);
            commas += usize::from(readings == [false, true]);
        }
        match (points, commas) {
            _ if filled == 0 => Self::Empty,
            _ if 2 * bools > present => Self::Bool,
            _ if 2 * numbers <= present => Self::Text,
            (0, 0) => Self::Number(Decimal::LikelyPoint),
            _ => Self::Number(if commas > points { Decimal::Comma } else { Decimal::Point }),
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number(_))
    }

    /// The error is what the cell is not, with help.
    pub fn read(self, cell: &str) -> Result<Cell, String> {
        let misfit = |what: &str, help: &str| format!("{} {what}\nhelp: {help}", quoted(cell));
        let as_text = "if the column is text, name it with --text";
        Ok(match self {
            Self::Empty | Self::Text if cell.is_empty() => Cell::Absent,
            Self::Empty | Self::Text => Cell::Datum(Datum::Other(cell.into())),
            Self::Bool => match truth(cell) {
                Some(bit) => Cell::Datum(Datum::Other(Value::from([bit]))),
                None if MISSING.contains(&cell) => Cell::Absent,
                None => return Err(misfit("is neither true nor false", as_text)),
            },
            Self::Number(_) if is_identifier(cell) => {
                return Err(misfit("would lose digits as a number", as_text));
            }
            Self::Number(decimal) => {
                let is_doubtful = match decimal {
                    Decimal::LikelyPoint => cell.contains(',') && number(cell, ',').is_some(),
                    Decimal::Unknown => number(cell, ',').is_some() && cell.contains([',', '.']),
                    Decimal::Point | Decimal::Comma => false,
                };
                match number(cell, if decimal == Decimal::Comma { ',' } else { '.' }) {
                    _ if is_doubtful => {
                        let help = "give --decimal . or --decimal ,";
                        return Err(misfit("depends on which mark is the decimal one", help));
                    }
                    Some(number) => Cell::Datum(Datum::Number(number)),
                    None if MISSING.contains(&cell) => Cell::NoNumber,
                    None => return Err(misfit("is not a number like the others", as_text)),
                }
            }
        })
    }
}

fn truth(cell: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|it| cell.eq_ignore_ascii_case(if *it { "true" } else { "false" }))
}

/// Digits that a double would not give back, as in `007` or a long serial number.
pub fn is_identifier(cell: &str) -> bool {
    let digits = cell.strip_prefix('-').unwrap_or(cell);
    (digits.len() > 15 || (digits.len() > 1 && cell.starts_with('0')))
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && (digits.starts_with('0') || !digits.parse::<u128>().is_ok_and(fits_a_double))
}

pub fn fits_a_double(whole: u128) -> bool {
    whole <= 1 << f64::MANTISSA_DIGITS
}

/// Reads a number with this decimal mark, and perhaps with its thousands set apart.
#[inline]
pub fn number(cell: &str, mark: char) -> Option<f64> {
    let plain = (mark == '.' || !cell.contains('.')).then(|| cell.parse().ok());
    plain.flatten().or_else(|| formatted_number(cell, mark))
}

fn formatted_number(cell: &str, mark: char) -> Option<f64> {
    let unsigned = cell.strip_prefix(['-', '\u{2212}']);
    let (sign, rest) =
        unsigned.map_or(("", cell.strip_prefix('+').unwrap_or(cell)), |it| ("-", it));
    let (whole, fraction) = rest.split_once(mark).unwrap_or((rest, ""));
    let gaps = [if mark == '.' { ',' } else { '.' }, ' ', '\u{a0}', '\u{202f}', '\''];
    let mut groups = whole.split(gaps);
    let first = groups.next()?;
    let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0');
    if first.starts_with(['+', '-']) || !groups.all(|group| is_grouped && group.len() == 3) {
        return None;
    }
    let mark = if whole.len() < rest.len() { "." } else { "" };
    format!("{sign}{}{mark}{fraction}", whole.replace(gaps, "")).parse().ok()
}
