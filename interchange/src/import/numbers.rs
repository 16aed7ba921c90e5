//! Parses numbers, lists of numbers and truth values as people and programs spell them. That
//! includes decimal commas, thousands separators, the usual words for a missing value, and the way
//! that NumPy prints an array.

use crate::limits::MAX_EXACT_INTEGER;

/// Words that stand for no value among numbers or truth values, in upper or lower case. In a column
/// of text they stay as they are.
const MISSING: &[&str] = &[
    "", "NA", "N/A", "#N/A", "<NA>", "n.a.", "null", "None", "\\N", "-", "--", "?", ".",
];

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn truth(cell: &str) -> Option<bool> {
    let is_true = cell.eq_ignore_ascii_case("true");
    (is_true || cell.eq_ignore_ascii_case("false")).then_some(is_true)
}

/// A decimal mark.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A number as people type it.
#[derive(Clone, Copy)]
pub struct Numeral {
    pub value: f64,
    /// Whether it has a decimal mark.
    pub has_mark: bool,
    /// The character between its groups of three digits, if it has one.
    pub thousands_mark: Option<char>,
}

/// Reads a number with this decimal mark, and perhaps with its thousands set apart.
#[inline]
pub fn numeral(cell: &str, mark: DecimalMark) -> Option<Numeral> {
    let has_point = cell.as_bytes().contains(&b'.');
    if (mark == DecimalMark::Point || !has_point)
        && let Ok(value) = cell.parse()
    {
        return Some(Numeral {
            value,
            has_mark: has_point,
            thousands_mark: None,
        });
    }
    formatted_numeral(cell, mark)
}

/// Parses what Rust's own parser does not: a decimal comma, thousands separators or a Unicode
/// minus.
fn formatted_numeral(cell: &str, mark: DecimalMark) -> Option<Numeral> {
    let (sign, unsigned) = match cell.strip_prefix(['-', '\u{2212}']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", cell.strip_prefix('+').unwrap_or(cell)),
    };
    let other_mark = if mark == DecimalMark::Point { ',' } else { '.' };
    let mark = if mark == DecimalMark::Point { '.' } else { ',' };
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
    let thousands_marks = [other_mark, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
    let thousands_mark = whole
        .chars()
        .find(|character| thousands_marks.contains(character));
    if let Some(thousands_mark) = thousands_mark {
        let mut groups = whole.split(thousands_mark);
        let first = groups.next()?;
        let is_group =
            |group: &str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        if first.len() > 3 || first.starts_with('0') || !groups.all(is_group) {
            return None;
        }
    }
    let has_mark = whole.len() < unsigned.len();
    let digits: String = whole
        .chars()
        .filter(|&character| Some(character) != thousands_mark)
        .collect();
    let point = if has_mark { "." } else { "" };
    let value = format!("{sign}{digits}{point}{fraction}").parse().ok()?;
    Some(Numeral {
        value,
        has_mark,
        thousands_mark,
    })
}

pub fn is_number(cell: &str) -> bool {
    numeral(cell, DecimalMark::Point)
        .or_else(|| numeral(cell, DecimalMark::Comma))
        .is_some()
}

/// Whether a cell is a number with a fractional part. Such a number is a measurement, and hardly a
/// name.
pub fn is_fraction(cell: &str) -> bool {
    let number = numeral(cell, DecimalMark::Point).or_else(|| numeral(cell, DecimalMark::Comma));
    number.is_some_and(|number| number.has_mark && number.value.fract() != 0.0)
}

/// Whether a number that was read as `value` has digits that the double does not give back: a
/// leading zero, or more than it holds before the decimal mark.
#[inline]
pub fn loses_digits(cell: &str, value: f64) -> bool {
    let digits = cell.trim_start_matches(['-', '+', '\u{2212}']);
    if digits.len() > 1
        && digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit())
    {
        return true;
    }
    if value.abs() < MAX_EXACT_INTEGER as f64
        || !digits.starts_with(|first: char| first.is_ascii_digit())
    {
        return false;
    }
    if digits.contains(['e', 'E']) {
        // `1e999` is how JSON spells infinity.
        value.is_infinite() && digits != "1e999"
    } else if digits.contains('.') {
        exact_decimal(digits).is_none()
    } else {
        digits.parse() != Ok(MAX_EXACT_INTEGER)
    }
}

/// Whether a number is written as an international telephone number is: `+` and seven digits or
/// more.
#[inline]
pub fn is_telephone(cell: &str) -> bool {
    cell.strip_prefix('+').is_some_and(|digits| {
        digits.len() >= 7
            && digits
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b' ')
    })
}

/// The double of an exact decimal, if it prints as the same digits again.
pub fn exact_decimal(text: &str) -> Option<f64> {
    let value: f64 = text.parse().ok()?;
    let significant = |text: &str| {
        text.replace(['+', '-', '.'], "")
            .trim_matches('0')
            .to_owned()
    };
    (significant(text) == significant(&value.to_string())).then_some(value)
}

/// The items of a list of numbers as JSON, pandas and NumPy print it: `[1, 2]`, `[1. 2.]` or
/// `[np.float32(1.0), np.float32(2.0)]`. NumPy's `...` for what it left out counts as an item.
pub fn list_items(cell: &str) -> Option<Vec<&str>> {
    let inside = cell.strip_prefix('[')?.strip_suffix(']')?.trim();
    let items: Vec<&str> = if inside.contains(',') {
        inside
            .split(',')
            .map(|item| unwrapped(item.trim()))
            .collect()
    } else {
        inside.split_whitespace().map(unwrapped).collect()
    };
    items
        .iter()
        .all(|item| *item == "..." || list_item(item).is_some())
        .then_some(items)
}

/// Parses an item of a list. A missing item is NaN.
pub fn list_item(item: &str) -> Option<f64> {
    if item == "null" || item == "None" {
        Some(f64::NAN)
    } else {
        item.parse().ok()
    }
}

/// What stands in the brackets of a NumPy scalar, such as `np.int64(7)`.
pub fn unwrapped(item: &str) -> &str {
    let call = item
        .strip_prefix("np.")
        .and_then(|rest| rest.strip_suffix(')')?.split_once('('));
    match call {
        Some((_, argument)) => argument,
        None => item,
    }
}
