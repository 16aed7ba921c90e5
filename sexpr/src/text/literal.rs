//! The data that single tokens stand for: words, strings, characters and braced symbols.

use atomspace::internal::text::{BadEscape, code_point, unescape};

use super::numeral;
use crate::data::{Bytevector, Element};
use crate::{Symbol, Value};

/// The names that may follow `#\`. A character prints under the first name that it has here.
pub(super) const CHARACTER_NAMES: &[(&str, char)] = &[
    ("space", ' '),
    ("newline", '\n'),
    ("tab", '\t'),
    ("nul", '\0'),
    ("return", '\r'),
    ("alarm", '\x07'),
    ("backspace", '\x08'),
    ("vtab", '\x0b'),
    ("page", '\x0c'),
    ("esc", '\x1b'),
    ("delete", '\x7f'),
    ("null", '\0'),
    ("linefeed", '\n'),
    ("nl", '\n'),
    ("escape", '\x1b'),
    ("del", '\x7f'),
    ("soh", '\x01'),
];

/// A token that stands for no datum.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadLiteral {
    #[error("unknown syntax `{0}`")]
    Syntax(String),
    #[error("Guile's `#nil` is not supported: write #f or '()")]
    Nil,
    #[error("unknown character name `{0}`")]
    Character(String),
    #[error("{source}")]
    Escape { source: BadEscape, offset: usize },
}

impl BadLiteral {
    /// Where in the token the fault lies.
    pub fn offset(&self) -> usize {
        match self {
            Self::Syntax(_) | Self::Nil => 0,
            Self::Character(_) => r"#\".len(),
            Self::Escape { offset, .. } => *offset,
        }
    }
}

pub(super) fn word(token: &str) -> Result<Value, BadLiteral> {
    if !token.starts_with('#') {
        return Ok(numeral::parse(token, 10).unwrap_or_else(|| Value::symbol(token)));
    }
    if let Some(name) = token.strip_prefix("#:") {
        return Ok(Value::Keyword(Symbol::new(name)));
    }
    if let Some(digits) = token.strip_prefix("#*")
        && digits.bytes().all(|digit| matches!(digit, b'0' | b'1'))
    {
        let bits = digits.bytes().map(|digit| digit - b'0').collect();
        return Ok(Bytevector::wrap(Element::Bit, bits));
    }
    match token {
        "#t" | "#T" | "#true" => Ok(true.into()),
        "#f" | "#F" | "#false" => Ok(false.into()),
        "#nil" => Err(BadLiteral::Nil),
        _ => numeral::parse(token, 10).ok_or_else(|| BadLiteral::Syntax(token.into())),
    }
}

pub(super) fn string(token: &str) -> Result<Value, BadLiteral> {
    let text = unescape(&token[1..token.len() - 1], |source, offset| {
        let offset = offset + 1;
        Err(BadLiteral::Escape { source, offset })
    })?;
    Ok((*text).into())
}

pub(super) fn character(token: &str) -> Result<Value, BadLiteral> {
    let name = &token[r"#\".len()..];
    if let Ok(only) = name.parse::<char>() {
        return Ok(only.into());
    }
    for &(known, character) in CHARACTER_NAMES {
        if known.eq_ignore_ascii_case(name) {
            return Ok(character.into());
        }
    }
    let octal = u32::from_str_radix(name, 8).ok().and_then(char::from_u32);
    match octal.or_else(|| name.strip_prefix('x').and_then(code_point)) {
        Some(character) => Ok(character.into()),
        None => Err(BadLiteral::Character(name.into())),
    }
}

/// Reads `#{a\x20;name}#`, in which each `\x`, code and semicolon stand for a character.
pub(super) fn braced_symbol(token: &str) -> Value {
    let mut parts = token[2..token.len() - 2].split("\\x");
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((code, rest)) = part.split_once(';')
            && let Some(character) = code_point(code)
        {
            name.push(character);
            name.push_str(rest);
        } else {
            name.extend(["\\x", part]);
        }
    }
    Value::symbol(&name)
}
