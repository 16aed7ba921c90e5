//! The JSON that JsonSplit reads. Unlike a strict reader, it keeps each scalar's spelling, repeated
//! keys, leading zeros and unknown escapes, and it stops after the first value.

use crate::limits::MAX_JSON_DEPTH;
use crate::stack::deep;
use crate::value::Value;

pub fn parse(text: &str) -> Result<Value, String> {
    let mut reader = Reader {
        rest: text.trim_start_matches('\u{feff}'),
    };
    reader.value(0).map_err(|expected| {
        let read = &text[..text.len() - reader.rest.len()];
        let column = read.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        format!(
            "expected {expected} at line {}, column {column}",
            read.matches('\n').count() + 1
        )
    })
}

/// What was expected.
type Outcome<T> = Result<T, &'static str>;

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn token(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.eat(token)
    }

    fn value(&mut self, depth: usize) -> Outcome<Value> {
        if depth > MAX_JSON_DEPTH {
            return Err("at most 10,000 levels of nesting");
        }
        if self.token("[") {
            return deep(|| self.items("]", |this| this.value(depth + 1)));
        }
        if self.token("{") {
            return deep(|| self.items("}", |this| this.pair(depth + 1)));
        }
        if self.token("\"") {
            return self.string();
        }
        ["true", "false", "null"]
            .into_iter()
            .find(|word| self.eat(word))
            .map_or_else(|| self.number(), |word| Ok(word.into()))
    }

    fn items(&mut self, end: &str, item: impl Fn(&mut Self) -> Outcome<Value>) -> Outcome<Value> {
        let mut items = Vec::new();
        while !self.token(end) {
            if !items.is_empty() && !self.token(",") {
                return Err("a comma or the closing bracket");
            }
            items.push(item(self)?);
        }
        Ok(items.into())
    }

    fn pair(&mut self, depth: usize) -> Outcome<Value> {
        let key = if self.token("\"") {
            self.string()?
        } else {
            return Err("a key in quotes");
        };
        if self.token(":") {
            Ok([key, self.value(depth)?].into())
        } else {
            Err("a colon")
        }
    }

    fn number(&mut self) -> Outcome<Value> {
        let start = self.rest;
        self.eat("-");
        self.digits().map_err(|_| "a value")?;
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            let _has_sign = self.eat("+") || self.eat("-");
            self.digits()?;
        }
        Ok(start[..start.len() - self.rest.len()].into())
    }

    fn digits(&mut self) -> Outcome<()> {
        let before = self.rest.len();
        self.rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        if self.rest.len() < before {
            Ok(())
        } else {
            Err("a digit")
        }
    }

    /// The rest of a string, after its opening quote.
    fn string(&mut self) -> Outcome<Value> {
        let mut text = String::new();
        loop {
            let (plain, rest) = self
                .rest
                .split_at(self.rest.find(['"', '\\']).unwrap_or(self.rest.len()));
            text.push_str(plain);
            self.rest = rest;
            if self.eat("\"") {
                return Ok([text].into());
            }
            let units: Vec<u16> = std::iter::from_fn(|| self.code_unit()).collect();
            if !units.is_empty() {
                text.push_str(&String::from_utf16_lossy(&units));
            } else if self.eat("\\") {
                let escapes = [
                    ("\"", '"'),
                    ("\\", '\\'),
                    ("/", '/'),
                    ("b", '\x08'),
                    ("f", '\x0c'),
                    ("n", '\n'),
                    ("r", '\r'),
                    ("t", '\t'),
                ];
                text.push(
                    escapes
                        .into_iter()
                        .find(|(letter, _)| self.eat(letter))
                        .map_or('\\', |(_, meaning)| meaning),
                );
            } else {
                return Err("the closing quote");
            }
        }
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix("\\u")?.split_at_checked(4)?;
        let unit = u16::from_str_radix(digits, 16)
            .ok()
            .filter(|_| !digits.starts_with('+'))?;
        self.rest = rest;
        Some(unit)
    }
}
