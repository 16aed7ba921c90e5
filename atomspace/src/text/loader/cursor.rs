//! The parser's view of the lexer: it asks for the token that it expects, and gets its meaning.
//!
//! The text may be a piece of a longer one, so a token that reaches its end is never taken as whole.

use std::borrow::Cow;
use std::convert::Infallible;

use super::error::{Fault, SpannedFault};
use crate::text::lexer::{self, Lexer, Unfinished};
use crate::text::{numeral, strings};

/// How much of an unexpected word a message shows.
const MAX_SHOWN_BYTES: usize = 40;

/// Why parsing cannot go on.
pub enum Stop {
    OutOfText,
    Fault(Box<SpannedFault>),
}

impl From<Box<SpannedFault>> for Stop {
    fn from(fault: Box<SpannedFault>) -> Self {
        Self::Fault(fault)
    }
}

#[derive(Clone)]
pub struct Cursor<'a> {
    lexer: Lexer<'a>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], position: usize) -> Self {
        Self {
            lexer: Lexer::new(text, position),
        }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.lexer.position()
    }

    /// The first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        self.lexer.peek().ok_or(Stop::OutOfText)
    }

    /// Checks that only blanks are left, given that no more text will come.
    pub fn finish(&mut self) -> Result<(), Unfinished> {
        match self.lexer.next_token()? {
            None => Ok(()),
            Some(token) => Err(Unfinished {
                what: "character",
                start: token.span.start,
            }),
        }
    }

    /// Takes a token of one byte.
    #[inline]
    pub fn expect(&mut self, byte: u8, expected: &'static str) -> Result<(), Stop> {
        if self.peek()? != byte {
            return Err(self.unexpected(expected));
        }
        self.lexer.take(1);
        Ok(())
    }

    /// Refuses the token that `peek` found.
    #[cold]
    pub fn unexpected(&self, expected: &'static str) -> Stop {
        unexpected(self.lexer.rest(), self.position(), expected)
    }

    /// The next word, which is empty before a delimiter.
    #[inline]
    pub fn word(&mut self) -> Result<&'a [u8], Stop> {
        self.peek()?;
        let len = lexer::word_len(self.lexer.rest()).ok_or(Stop::OutOfText)?;
        Ok(self.lexer.take(len))
    }

    /// The name in a `'Name`, whose quote `peek` found.
    pub fn quoted_name(&mut self) -> Result<Cow<'a, str>, Stop> {
        Ok(String::from_utf8_lossy(&self.word()?[1..]))
    }

    /// The next string. It is copied only if it has escapes.
    #[inline]
    pub fn string(&mut self, expected: &'static str) -> Result<Cow<'a, str>, Stop> {
        self.expect(b'"', expected)?;
        let start = self.position();
        let body = lexer::string_body(self.lexer.rest()).map_err(|_| Stop::OutOfText)?;
        let bytes = &self.lexer.take(body.len + 1)[..body.len];

        let written = std::str::from_utf8(bytes).map_err(|error| {
            let offset = error.valid_up_to();
            Fault::NotUtf8(bytes[offset]).at_byte(start + offset)
        })?;
        if body.is_verbatim {
            return Ok(written.into());
        }
        let Ok(text) = strings::unescape::<Infallible>(written, |_, _| Ok(()));
        Ok(text)
    }

    pub fn strings(&mut self) -> Result<Vec<String>, Stop> {
        let mut strings = Vec::new();
        while self.peek()? == b'"' {
            strings.push(self.string("a string")?.into_owned());
        }
        Ok(strings)
    }

    pub fn floats(&mut self) -> Result<Vec<f64>, Stop> {
        self.words("a number", |word, floats| {
            floats.push(numeral::float(word)?);
            Some(())
        })
    }

    pub fn integers(&mut self) -> Result<Vec<i128>, Stop> {
        self.words("a whole number", |word, integers| {
            integers.push(numeral::integer(word)?);
            Some(())
        })
    }

    pub fn bits(&mut self) -> Result<Vec<bool>, Stop> {
        self.words("a bit", append_bits)
    }

    /// Collects what `append` makes of each word up to the next bracket. Its `None` refuses a word.
    #[inline]
    fn words<T>(
        &mut self,
        expected: &'static str,
        append: impl Fn(&str, &mut Vec<T>) -> Option<()>,
    ) -> Result<Vec<T>, Stop> {
        let mut items = Vec::new();
        while !matches!(self.peek()?, b'(' | b')') {
            let start = self.position();
            let rest = self.lexer.rest();
            let word = std::str::from_utf8(self.word()?).ok();
            if word.and_then(|word| append(word, &mut items)).is_none() {
                return Err(unexpected(rest, start, expected));
            }
        }
        Ok(items)
    }
}

/// A word is one bit, or after `#x`, four for each hexadecimal digit.
fn append_bits(word: &str, bits: &mut Vec<bool>) -> Option<()> {
    if let Some(digits) = word.strip_prefix("#x") {
        for digit in digits.chars() {
            let digit = digit.to_digit(16)?;
            bits.extend([8, 4, 2, 1].map(|bit| digit & bit != 0));
        }
        return Some(());
    }
    bits.push(match word {
        "#t" | "#true" => true,
        "#f" | "#false" => false,
        _ => word.parse::<i64>().ok()? != 0,
    });
    Some(())
}

/// Refuses the token that starts `text`, which lies at `start`.
#[cold]
fn unexpected(text: &[u8], start: usize, expected: &'static str) -> Stop {
    let word_len = lexer::word_len(text).unwrap_or(text.len());
    let len = word_len.clamp(1, MAX_SHOWN_BYTES);
    let found = String::from_utf8_lossy(&text[..len]).into_owned();
    Stop::Fault(Fault::Unexpected { expected, found }.at(start..start + len))
}
