//! The words, strings and numbers of a data file. It reads bytes, and copies only what has escapes.

use std::borrow::Cow;
use std::ops::Range;

use crate::text::token::escape;

/// What is wrong, and at which bytes of the window.
pub struct Fault {
    pub span: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Fault {
    #[cold]
    pub fn at(span: Range<usize>, message: impl Into<String>) -> Fault {
        Fault {
            span,
            message: message.into(),
            help: None,
        }
    }
}

pub enum Stop {
    OutOfText,
    Fault(Box<Fault>),
}

impl From<Fault> for Stop {
    #[cold]
    fn from(fault: Fault) -> Stop {
        Stop::Fault(Box::new(fault))
    }
}

pub struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

#[inline]
fn ends_a_word(byte: u8) -> bool {
    byte <= b' ' || matches!(byte, b'(' | b')' | b'"' | b';')
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        Self { text, at }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.at
    }

    /// Skips blanks and comments. If the text ends inside a comment, says where that starts.
    #[inline]
    pub fn skip_blanks(&mut self) -> Option<usize> {
        while let Some(&byte) = self.text.get(self.at) {
            match byte {
                b' ' | b'\t'..=b'\r' => self.at += 1,
                // Files that were joined have a byte order mark between them.
                b';' | b'#' | 0xef => match self.comment_len() {
                    Some(0) => break,
                    Some(len) => self.at += len,
                    None => return Some(std::mem::replace(&mut self.at, self.text.len())),
                },
                _ => break,
            }
        }
        None
    }

    /// The length of the comment here: 0 if there is none, and `None` if it has no end.
    fn comment_len(&self) -> Option<usize> {
        match &self.text[self.at..] {
            rest @ [b';', ..] => memchr::memchr2(b'\n', b'\r', rest),
            [b'#', b'|', rest @ ..] => Some(memchr::memmem::find(rest, b"|#")? + 4),
            [0xef, 0xbb, 0xbf, ..] => Some(3),
            _ => Some(0),
        }
    }

    /// The first byte after any blanks.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        self.skip_blanks();
        self.text.get(self.at).copied().ok_or(Stop::OutOfText)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8, expected: &str) -> Result<(), Stop> {
        if self.peek()? != byte {
            return Err(self.unexpected(self.at, expected));
        }
        self.at += 1;
        Ok(())
    }

    #[cold]
    pub fn unexpected(&self, at: usize, expected: &str) -> Stop {
        let len = self.text[at..]
            .iter()
            .take(40)
            .take_while(|&&byte| !ends_a_word(byte))
            .count()
            .max(1);
        let found = String::from_utf8_lossy(&self.text[at..at + len]);
        Fault::at(
            at..at + len,
            format!("expected {expected}, but found `{}`", found.escape_debug()),
        )
        .into()
    }

    #[inline]
    pub fn word(&mut self) -> Result<&'a [u8], Stop> {
        self.peek()?;
        let rest = &self.text[self.at..];
        let len = rest
            .iter()
            .position(|&byte| ends_a_word(byte))
            .ok_or(Stop::OutOfText)?;
        self.at += len;
        Ok(&rest[..len])
    }

    #[inline]
    pub fn string(&mut self, expected: &str) -> Result<Cow<'a, str>, Stop> {
        self.expect(b'"', expected)?;
        let (start, mut is_plain) = (self.at, true);
        loop {
            self.at += memchr::memchr3(
                b'"',
                b'\\',
                b'\r',
                self.text.get(self.at..).unwrap_or_default(),
            )
            .ok_or(Stop::OutOfText)?;
            match self.text[self.at] {
                b'"' => break,
                byte => (self.at, is_plain) = (self.at + 1 + usize::from(byte == b'\\'), false),
            }
        }
        let written = std::str::from_utf8(&self.text[start..self.at]).map_err(|error| {
            let at = start + error.valid_up_to();
            Fault {
                help: Some("save the file as UTF-8".into()),
                ..Fault::at(
                    at..at + 1,
                    format!("the byte {:#04x} is not UTF-8", self.text[at]),
                )
            }
        })?;
        self.at += 1;
        Ok(if is_plain {
            written.into()
        } else {
            unescape(written).into()
        })
    }

    pub fn strings(&mut self) -> Result<Vec<String>, Stop> {
        let mut strings = Vec::new();
        while self.peek()? == b'"' {
            strings.push(self.string("a string")?.into_owned());
        }
        Ok(strings)
    }

    /// Shows `take` each word up to the next bracket.
    fn words(
        &mut self,
        expected: &str,
        mut take: impl FnMut(&str) -> Option<()>,
    ) -> Result<(), Stop> {
        while !matches!(self.peek()?, b'(' | b')') {
            let at = self.at;
            std::str::from_utf8(self.word()?)
                .ok()
                .and_then(&mut take)
                .ok_or_else(|| self.unexpected(at, expected))?;
        }
        Ok(())
    }

    pub fn numbers(&mut self) -> Result<Vec<f64>, Stop> {
        let mut numbers = Vec::new();
        self.words("a number", |word| {
            word.parse()
                .ok()
                .or_else(|| {
                    let bits = u64::from_str_radix(word.strip_prefix("nan:")?, 16).ok()?;
                    Some(f64::from_bits(bits)).filter(|number| number.is_nan())
                })
                .or_else(|| crate::text::numeral::parse(word, 10)?.to_f64())
                .map(|number| numbers.push(number))
        })?;
        Ok(numbers)
    }

    pub fn integers(&mut self) -> Result<Vec<i128>, Stop> {
        let mut integers = Vec::new();
        self.words("a whole number", |word| {
            word.parse()
                .ok()
                .or_else(|| crate::text::numeral::parse(word, 10)?.to_whole())
                .map(|integer| integers.push(integer))
        })?;
        Ok(integers)
    }

    pub fn bits(&mut self) -> Result<Vec<bool>, Stop> {
        let mut bits = Vec::new();
        self.words("a bit", |word| match (word, word.strip_prefix("#x")) {
            ("#t" | "#f" | "#true" | "#false", _) => {
                bits.push(word.starts_with("#t"));
                Some(())
            }
            (_, None) => word
                .parse::<i64>()
                .ok()
                .map(|number| bits.push(number != 0)),
            (_, Some(digits)) => digits.chars().try_for_each(|digit| {
                digit
                    .to_digit(16)
                    .map(|digit| bits.extend([8, 4, 2, 1].map(|bit| digit & bit != 0)))
            }),
        })?;
        Ok(bits)
    }
}

/// An escape means what it does in a script, and one that a script refuses stays as it is written.
/// A line break is a line feed, however it was saved.
fn unescape(written: &str) -> String {
    let written = written.replace("\r\n", "\n");
    let mut text = String::with_capacity(written.len());
    let mut rest = written.as_str();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        text.push_str(plain);
        let mut characters = escaped.chars();
        let known = characters
            .next()
            .and_then(|mark| escape(mark, characters.as_str()).ok());
        let (meaning, after) = known.unwrap_or((Some('\\'), escaped));
        text.extend(meaning);
        rest = after;
    }
    text + rest
}
