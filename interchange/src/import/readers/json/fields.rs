//! Splits a JSON record into its fields, and turns those into names and cells.

use std::borrow::Cow;

use atomspace::Value;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::error::{RecordResult, quoted};
use crate::import::batch::KeyId;
use crate::import::cell::{Cell, Hint};
use crate::import::nested::stacked;
use crate::import::sink::Sink;

/// The fields of a record in their order, each as its raw JSON text.
pub enum Fields<'a> {
    Object(Vec<(String, &'a str)>),
    Array(Vec<&'a str>),
}

/// Python writes `NaN` and `Infinity`, which JSON itself lacks.
fn parser(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

/// The text of the next value.
fn raw_value<'a>(parser: &mut Jiter<'a>, text: &'a str) -> Result<&'a str, JiterError> {
    let peek = parser.peek()?;
    let start = parser.current_index();
    parser.known_skip(peek)?;
    Ok(&text[start..parser.current_index()])
}

impl<'a> Fields<'a> {
    /// Splits an object or an array, and checks that it is valid JSON.
    pub fn parse(text: &'a str) -> RecordResult<Self> {
        use JsonErrorType::{
            EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue,
        };
        let fields = Self::split(text).map_err(|error| match error.error_type {
            JiterErrorType::JsonError(
                EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue,
            ) => "the record does not end on its line".into(),
            other => format!(
                "it is not a JSON record: {other} at byte {}",
                error.index + 1
            ),
        })?;
        if let Self::Object(fields) = &fields {
            let mut keys: Vec<&String> = fields.iter().map(|(key, _)| key).collect();
            keys.sort_unstable();
            if let Some(twice) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("it has the key {} twice", quoted(twice[0])));
            }
        }
        Ok(fields)
    }

    fn split(text: &'a str) -> Result<Self, JiterError> {
        let mut parser = parser(text);
        let fields = if parser.peek()? == Peek::Array {
            let mut items = Vec::new();
            let mut next = parser.known_array()?;
            while next.is_some() {
                items.push(raw_value(&mut parser, text)?);
                next = parser.array_step()?;
            }
            Self::Array(items)
        } else {
            let mut fields = Vec::new();
            let mut next = parser.next_object()?.map(String::from);
            while let Some(key) = next {
                fields.push((key, raw_value(&mut parser, text)?));
                next = parser.next_key()?.map(String::from);
            }
            Self::Object(fields)
        };
        parser.finish()?;
        Ok(fields)
    }
}

/// A string's content, or any other value as it was typed. `null` and `NaN` are empty.
pub fn text(raw: &str) -> RecordResult<Cow<'_, str>> {
    match raw {
        "null" | "NaN" => Ok("".into()),
        _ if !raw.starts_with('"') => Ok(raw.into()),
        _ if !raw.contains('\\') => Ok(raw[1..raw.len() - 1].into()),
        _ => match parser(raw).next_str() {
            Ok(text) => Ok(text.to_owned().into()),
            Err(_) => Err(format!("{} is not valid Unicode", quoted(raw))),
        },
    }
}

pub fn name(raw: &str) -> RecordResult<Cow<'_, str>> {
    if raw.starts_with(['{', '[']) {
        return Err(format!(
            "{} is not a name\nhelp: choose the names with --columns",
            quoted(raw)
        ));
    }
    text(raw)
}

/// Converts one valid JSON value to a cell.
pub fn cell(raw: &str, hint: Hint) -> RecordResult<Cell<'_>> {
    Ok(match raw.as_bytes()[0] {
        b'n' => Cell::Absent,
        b'N' if hint == Hint::Text => Cell::Absent,
        b'"' if hint == Hint::Rounded => Cell::Untyped(text(raw)?),
        b'"' | b'{' => Cell::Value(Value::from(&*text(raw)?)),
        b'[' => list(raw, hint)?,
        _ if hint == Hint::Text => Cell::Value(raw.into()),
        b't' | b'f' => Cell::Value((raw == "true").into()),
        _ => Cell::of_numeral(raw, hint)?,
    })
}

/// Like [`cell`], for text that may not be JSON.
pub fn cell_of_text(text: &str, hint: Hint) -> RecordResult<Cell<'_>> {
    Fields::parse(text)?;
    cell(text.trim(), hint)
}

/// Converts a JSON array to a cell.
///
/// Numbers, strings or truth values make one vector, and among numbers `null` is NaN. Equally long
/// lists of numbers or truth values make an array. Anything else stays its JSON text.
fn list(raw: &str, hint: Hint) -> RecordResult<Cell<'_>> {
    let Fields::Array(items) = Fields::parse(raw)? else {
        unreachable!("it starts with a bracket")
    };
    let all_start_with = |firsts: &[u8]| {
        items
            .iter()
            .all(|item| firsts.contains(&item.as_bytes()[0]))
    };
    if all_start_with(b"0123456789-nNI") {
        return Cell::of_numerals(&items, hint);
    }
    if all_start_with(b"[") && hint != Hint::Text {
        let mut rows = Vec::new();
        for item in &items {
            rows.push(list(item, hint).map_or(Value::Void, Cell::into_value));
        }
        return Ok(Cell::Value(stacked(&rows).unwrap_or_else(|| raw.into())));
    }
    Ok(Cell::Value(if all_start_with(b"\"") {
        let texts = items.iter().map(|item| text(item).map(Cow::into_owned));
        texts.collect::<Result<Vec<_>, _>>()?.into()
    } else if all_start_with(b"tf") && hint != Hint::Text {
        Value::Bool(items.iter().map(|item| *item == "true").collect())
    } else {
        raw.into()
    }))
}

/// The cells of an object whose every key is that of a value.
pub fn keyed_cells<'a>(
    object: &'a str,
    sink: &mut Sink<'_>,
) -> RecordResult<Vec<(KeyId, Cell<'a>)>> {
    let mut cells = Vec::new();
    if let Fields::Object(fields) = Fields::parse(object)? {
        for (name, raw) in fields {
            if let Some(key) = sink.named_key(&name) {
                cells.push((key, cell(raw, sink.hint(key))?));
            }
        }
    }
    Ok(cells)
}
