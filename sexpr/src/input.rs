//! The reading side of a port, on which text and bytes may alternate.
//!
//! Text is decoded a line at a time. Reading bytes first gives back what was decoded but not read.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};

use crate::Value;
use crate::port::write_standard_output;
use crate::text::reader::Reader;

pub(crate) struct Input {
    /// What has been decoded.
    text: String,
    /// The offset in `text` of the first unread byte.
    position: usize,
    /// How many lines have been decoded.
    pub lines: usize,
    /// Bytes that come after `text`, and before the rest of `origin`.
    returned: VecDeque<u8>,
    origin: Origin,
    /// Whether each byte is a character. Otherwise the text is UTF-8.
    is_latin1: bool,
}

/// Where an input port gets its bytes.
pub(crate) enum Origin {
    Memory(Cursor<Vec<u8>>),
    File(BufReader<File>),
    StandardInput,
}

impl Origin {
    fn read<T>(&mut self, work: impl FnOnce(&mut dyn BufRead) -> io::Result<T>) -> io::Result<T> {
        match self {
            Origin::Memory(bytes) => work(bytes),
            Origin::File(file) => work(file),
            Origin::StandardInput => {
                // A prompt must be visible before the wait.
                write_standard_output(b"", true)?;
                work(&mut io::stdin().lock())
            }
        }
    }
}

impl Input {
    pub fn new(origin: Origin) -> Input {
        Input {
            text: String::new(),
            position: 0,
            lines: 0,
            returned: VecDeque::new(),
            origin,
            is_latin1: false,
        }
    }

    /// The text that has been fetched but not yet read.
    pub fn rest(&self) -> &str {
        &self.text[self.position..]
    }

    /// Fetches one more line. Returns `false` at the end of the input.
    pub fn fill(&mut self) -> io::Result<bool> {
        self.text.drain(..std::mem::take(&mut self.position));
        let length = self.origin.read(|origin| {
            let mut source = (&mut self.returned).chain(origin);
            if !self.is_latin1 {
                return source.read_line(&mut self.text);
            }
            let mut line = Vec::new();
            source.read_until(b'\n', &mut line)?;
            self.text.extend(line.iter().copied().map(char::from));
            Ok(line.len())
        })?;
        let is_start_of_file =
            self.lines == 0 && length > 0 && !matches!(self.origin, Origin::Memory(_));
        if is_start_of_file && self.text.starts_with('\u{feff}') {
            self.text.remove(0);
        }
        self.lines += usize::from(length > 0);
        Ok(length > 0)
    }

    pub fn peek(&mut self) -> io::Result<Option<char>> {
        if self.rest().is_empty() {
            self.fill()?;
        }
        Ok(self.rest().chars().next())
    }

    pub fn take(&mut self, bytes: usize) -> &str {
        self.position += bytes;
        &self.text[self.position - bytes..self.position]
    }

    pub fn next_char(&mut self) -> io::Result<Option<char>> {
        let next = self.peek()?;
        if let Some(character) = next {
            self.position += character.len_utf8();
        }
        Ok(next)
    }

    /// Reads `count` characters, or all that are left.
    pub fn characters(&mut self, count: usize) -> io::Result<String> {
        let mut text = String::new();
        for _ in 0..count {
            let Some(character) = self.next_char()? else {
                break;
            };
            text.push(character);
        }
        Ok(text)
    }

    pub fn unread(&mut self, text: &str) {
        self.text.insert_str(self.position, text);
    }

    /// How many whole lines have been read.
    pub fn line(&self) -> usize {
        let is_unfinished = !self.text.is_empty() && !self.text.ends_with('\n');
        self.lines
            .saturating_sub(self.rest().matches('\n').count() + usize::from(is_unfinished))
    }

    /// Turns the unread text back into bytes.
    fn return_text(&mut self) {
        if self.text.is_empty() {
            return;
        }
        self.lines = self.line();
        let rest = std::mem::take(&mut self.text).split_off(std::mem::take(&mut self.position));
        if self.is_latin1 {
            let bytes: Vec<u8> = rest
                .chars()
                .map(|c| u8::try_from(c).unwrap_or(b'?'))
                .collect();
            self.unread_bytes(&bytes);
        } else {
            self.unread_bytes(rest.as_bytes());
        }
    }

    pub fn set_latin1(&mut self, is_latin1: bool) {
        self.return_text();
        self.is_latin1 = is_latin1;
    }

    pub fn unread_bytes(&mut self, bytes: &[u8]) {
        self.return_text();
        for &byte in bytes.iter().rev() {
            self.returned.push_front(byte);
        }
    }

    /// Reads `count` bytes, or all that are left.
    pub fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        self.return_text();
        let mut bytes = Vec::new();
        self.origin.read(|origin| {
            (&mut self.returned)
                .chain(origin)
                .take(count as u64)
                .read_to_end(&mut bytes)
        })?;
        Ok(bytes)
    }

    /// How many bytes can be read at once. It waits for one, so zero means the end of the input.
    pub fn available(&mut self) -> io::Result<usize> {
        self.return_text();
        if !self.returned.is_empty() {
            return Ok(self.returned.len());
        }
        self.origin.read(|origin| Ok(origin.fill_buf()?.len()))
    }

    /// Moves to an offset in bytes, and returns it.
    pub fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.return_text();
        let target = match target {
            SeekFrom::Current(offset) => {
                SeekFrom::Current(offset.saturating_sub(self.returned.len() as i64))
            }
            absolute => absolute,
        };
        let offset = match &mut self.origin {
            Origin::Memory(bytes) => bytes.seek(target)?,
            Origin::File(file) => file.seek(target)?,
            Origin::StandardInput => return Err(io::ErrorKind::NotSeekable.into()),
        };
        self.returned.clear();
        Ok(offset)
    }

    /// Scheme's `read`. It parses the fetched text, and starts again with more if that ends early.
    pub fn datum(&mut self) -> io::Result<Value> {
        loop {
            let mut reader = Reader::new(self.rest());
            let outcome = match reader.read() {
                Ok(Some(datum)) => {
                    self.position += reader.position;
                    return Ok(datum);
                }
                Ok(None) => Ok(Value::Eof),
                Err(error) if error.is_unfinished() => Err(error.fault),
                Err(error) => {
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, error.fault));
                }
            };

            // The text is doubled for each new try, which keeps the cost linear.
            let tried = self.rest().len();
            let can_read_ahead = !matches!(self.origin, Origin::StandardInput);
            while self.fill()? && can_read_ahead && self.text.len() < tried * 2 {}
            if self.text.len() == tried {
                self.position = tried;
                return outcome
                    .map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message));
            }
        }
    }
}
