//! A cell, which is what a record has under one key, and the parsing of text whose type the file
//! declares.

use std::borrow::Cow;

use atomspace::Value;

use super::numbers;
use crate::error::{RecordResult, quoted};

/// Neo4j puts this between the items of a list.
const ITEM_SEPARATOR: char = ';';

/// What the options say about a key's cells.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    /// `--numbers`: the cells are numbers, and may be rounded.
    Rounded,
    /// `--text`: the cells are text, whatever they look like.
    Text,
}

/// The type that a file declares for a column, as Neo4j's headings and GraphML's keys do.
#[derive(Clone, Copy, PartialEq)]
pub enum Declared {
    Number,
    Bool,
    Text,
}

pub enum Cell<'a> {
    Absent,
    /// Text whose meaning depends on the rest of its column.
    Untyped(Cow<'a, str>),
    Number(f64),
    /// A number or a list of numbers that doubles would change, as text. It makes its column text.
    Digits(Value),
    Value(Value),
}

/// The number that a program wrote, or `None` if a double would change it.
fn exact_number(numeral: &str, hint: Hint) -> RecordResult<Option<f64>> {
    let number = numbers::list_item(numeral)
        .ok_or_else(|| format!("{} is not a number", quoted(numeral)))?;
    let is_acceptable = hint == Hint::Rounded || !numbers::loses_digits(numeral, number);
    Ok(is_acceptable.then_some(number))
}

impl Cell<'_> {
    /// A number, or its text if a double would change it.
    pub fn of_numeral(numeral: &str, hint: Hint) -> RecordResult<Self> {
        Ok(match exact_number(numeral, hint)? {
            Some(number) => Self::Number(number),
            None => Self::Digits(numeral.into()),
        })
    }

    /// A vector, or the text of its items if a double would change any of them.
    pub fn of_numerals(numerals: &[&str], hint: Hint) -> RecordResult<Self> {
        let mut numbers = Vec::with_capacity(numerals.len());
        for numeral in numerals {
            numbers.extend(exact_number(numeral, hint)?);
        }
        if numbers.len() == numerals.len() && hint != Hint::Text {
            return Ok(Self::Value(numbers.into()));
        }
        Ok(Self::Digits(Value::String(
            numerals.iter().map(|&numeral| numeral.into()).collect(),
        )))
    }

    /// The cell as an item of a list.
    pub fn into_value(self) -> Value {
        match self {
            Self::Absent => Value::Void,
            Self::Untyped(text) => Value::from(&*text),
            Self::Number(number) => number.into(),
            Self::Digits(value) | Self::Value(value) => value,
        }
    }
}

fn truth(text: &str) -> RecordResult<bool> {
    match text.trim() {
        "1" => Ok(true),
        "0" => Ok(false),
        word => {
            numbers::truth(word).ok_or_else(|| format!("{} is not true or false", quoted(text)))
        }
    }
}

impl Declared {
    /// Parses a single value of this type.
    pub fn cell(self, text: &str, hint: Hint) -> RecordResult<Cell<'_>> {
        match self {
            _ if text.is_empty() => Ok(Cell::Absent),
            _ if hint == Hint::Text => Ok(Cell::Value(text.into())),
            Self::Text if hint == Hint::Rounded => Ok(Cell::Untyped(text.into())),
            Self::Text => Ok(Cell::Value(text.into())),
            _ if numbers::is_missing(text.trim()) => Ok(Cell::Absent),
            Self::Number => Cell::of_numeral(text.trim(), hint),
            Self::Bool => Ok(Cell::Value(truth(text)?.into())),
        }
    }

    /// Parses a list of such values, with semicolons between them.
    pub fn list(self, text: &str, hint: Hint) -> RecordResult<Cell<'_>> {
        let items = text.split(ITEM_SEPARATOR);
        match self {
            Self::Number => Cell::of_numerals(&items.map(str::trim).collect::<Vec<_>>(), hint),
            Self::Bool => Ok(Cell::Value(
                items.map(truth).collect::<Result<Vec<_>, _>>()?.into(),
            )),
            Self::Text => Ok(Cell::Value(Value::String(
                items.map(String::from).collect(),
            ))),
        }
    }
}
