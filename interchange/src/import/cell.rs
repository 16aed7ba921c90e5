//! What a record has under one key, and how text of a declared type becomes that.

use std::borrow::Cow;

use atomspace::Value;

use super::headings::Declared;
use super::intake::Hint;
use super::numbers;
use crate::quoted;

/// Neo4j puts this between the items of a list.
const ITEM_SEPARATOR: char = ';';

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
fn exact_number(numeral: &str, hint: Hint) -> Result<Option<f64>, String> {
    let number = numbers::list_item(numeral)
        .ok_or_else(|| format!("{} is not a number", quoted(numeral)))?;
    Ok(Some(number).filter(|_| hint == Hint::Rounded || !numbers::loses_digits(numeral, number)))
}

impl Cell<'_> {
    /// The error is the cause of a bad record.
    pub fn of_numeral(numeral: &str, hint: Hint) -> Result<Self, String> {
        Ok(exact_number(numeral, hint)?.map_or_else(|| Self::Digits(numeral.into()), Self::Number))
    }

    pub fn of_numerals(numerals: &[&str], hint: Hint) -> Result<Self, String> {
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

    /// What it is as an item of a list.
    pub fn into_value(self) -> Value {
        match self {
            Self::Absent => Value::Void,
            Self::Untyped(text) => Value::from(&*text),
            Self::Number(number) => number.into(),
            Self::Digits(value) | Self::Value(value) => value,
        }
    }
}

fn truth(text: &str) -> Result<bool, String> {
    match text.trim() {
        "1" => Ok(true),
        "0" => Ok(false),
        word => {
            numbers::truth(word).ok_or_else(|| format!("{} is not true or false", quoted(text)))
        }
    }
}

impl Declared {
    /// The error is the cause of a bad record.
    pub fn cell(self, text: &str, hint: Hint) -> Result<Cell<'_>, String> {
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

    pub fn list(self, text: &str, hint: Hint) -> Result<Cell<'_>, String> {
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
