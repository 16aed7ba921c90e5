//! A recursive-descent parser for the JSON that `JsonSplit` reads.
//!
//! An array becomes a LinkValue, an object a LinkValue of pairs, and every scalar a StringValue.
//! A strict parser such as `serde_json` would not do. As the reference does, this one keeps each
//! scalar's spelling, repeated keys, leading zeros and unknown escapes, and stops after one value.

use crate::error::{Error, Result};
use crate::limits::MAX_JSON_DEPTH;
use crate::stack::deep;
use crate::value::Value;

/// The letter after a backslash, and the character that it stands for.
const ESCAPES: [(&str, char); 8] = [
    ("\"", '"'),
    ("\\", '\\'),
    ("/", '/'),
    ("b", '\x08'),
    ("f", '\x0c'),
    ("n", '\n'),
    ("r", '\r'),
    ("t", '\t'),
];

pub(super) fn parse(text: &str) -> Result<Value> {
    let mut parser = Parser {
        rest: text.trim_start_matches('\u{feff}'),
    };
    parser.value(0).map_err(|Expected(expected)| {
        let read = &text[..text.len() - parser.rest.len()];
        let last_line = read.rsplit('\n').next().unwrap_or_default();
        Error::Json {
            text: Value::from(text).excerpt().into(),
            expected,
            line: read.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    })
}

/// What should have come where the parser stopped.
struct Expected(&'static str);

type Parsed<T> = Result<T, Expected>;

struct Parser<'a> {
    /// The text that has not been read.
    rest: &'a str,
}

impl Parser<'_> {
    /// Reads a prefix, if it comes next.
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// Like [`Self::eat`], after any white space.
    fn eat_token(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.eat(token)
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        if depth > MAX_JSON_DEPTH {
            return Err(Expected("at most 10,000 levels of nesting"));
        }
        if self.eat_token("[") {
            return deep(|| self.items("]", Self::value, depth + 1));
        }
        if self.eat_token("{") {
            return deep(|| self.items("}", Self::pair, depth + 1));
        }
        if self.eat_token("\"") {
            return self.string();
        }
        for word in ["true", "false", "null"] {
            if self.eat(word) {
                return Ok(word.into());
            }
        }
        self.number()
    }

    /// The rest of an array or an object, after its opening bracket.
    fn items(
        &mut self,
        closing: &str,
        item: fn(&mut Self, usize) -> Parsed<Value>,
        depth: usize,
    ) -> Parsed<Value> {
        let mut items = Vec::new();
        while !self.eat_token(closing) {
            if !items.is_empty() && !self.eat_token(",") {
                return Err(Expected("a comma or the closing bracket"));
            }
            items.push(item(self, depth)?);
        }
        Ok(items.into())
    }

    fn pair(&mut self, depth: usize) -> Parsed<Value> {
        if !self.eat_token("\"") {
            return Err(Expected("a key in quotes"));
        }
        let key = self.string()?;
        if !self.eat_token(":") {
            return Err(Expected("a colon"));
        }
        Ok([key, self.value(depth)?].into())
    }

    fn number(&mut self) -> Parsed<Value> {
        let start = self.rest;
        self.eat("-");
        if !self.eat_digits() {
            return Err(Expected("a value"));
        }
        if self.eat(".") && !self.eat_digits() {
            return Err(Expected("a digit"));
        }
        if self.eat("e") || self.eat("E") {
            if !self.eat("+") {
                self.eat("-");
            }
            if !self.eat_digits() {
                return Err(Expected("a digit"));
            }
        }
        Ok(start[..start.len() - self.rest.len()].into())
    }

    /// Reads all digits that come next, and says whether there were any.
    fn eat_digits(&mut self) -> bool {
        let len_before = self.rest.len();
        self.rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        self.rest.len() < len_before
    }

    /// The rest of a string, after its opening quote.
    fn string(&mut self) -> Parsed<Value> {
        let mut text = String::new();
        loop {
            let plain_len = self.rest.find(['"', '\\']).unwrap_or(self.rest.len());
            text.push_str(&self.rest[..plain_len]);
            self.rest = &self.rest[plain_len..];
            if self.eat("\"") {
                return Ok([text].into());
            }

            // A run of `\u` escapes is decoded together, since two may make one character.
            let units: Vec<u16> = std::iter::from_fn(|| self.code_unit()).collect();
            if !units.is_empty() {
                text.push_str(&String::from_utf16_lossy(&units));
            } else if self.eat("\\") {
                text.push(self.escaped_character());
            } else {
                return Err(Expected("the closing quote"));
            }
        }
    }

    /// What follows a backslash. Before an unknown letter, the backslash stands for itself.
    fn escaped_character(&mut self) -> char {
        for (letter, character) in ESCAPES {
            if self.eat(letter) {
                return character;
            }
        }
        '\\'
    }

    /// Reads a `\u` escape, if one comes next.
    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix("\\u")?.split_at_checked(4)?;
        // `from_str_radix` would take a sign.
        if digits.starts_with('+') {
            return None;
        }
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.rest = rest;
        Some(unit)
    }
}
