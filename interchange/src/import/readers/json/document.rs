//! Splits a JSON document into its records without holding all of it in memory. The records are the
//! items of one array, or objects that follow each other. JSON Lines does not come here.

use std::io::Read;

use atomspace::{Error, Result};
use jiter::Jiter;

use crate::limits::MAX_RECORD_BYTES;
use crate::lines::Line;
use crate::source::Source;
use crate::{Fault, Place};

const MIN_READ_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum State {
    OutsideArray,
    BeforeItem,
    AfterItem,
}

pub struct Document {
    source: Source,
    buffer: Vec<u8>,
    /// How many bytes of the buffer have been consumed.
    consumed: usize,
    /// The line of the next byte.
    line: u64,
    state: State,
}

impl Document {
    /// `source` must already be decoded to UTF-8.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            consumed: 0,
            line: 1,
            state: State::OutsideArray,
        }
    }

    /// Overwrites `record` with the next record, and says whether there was one.
    pub fn read(&mut self, record: &mut Line) -> Result<bool> {
        loop {
            self.state = match (self.state, self.peek()?) {
                (State::OutsideArray, None) => return Ok(false),
                (_, None) => return Err(self.error("it is cut off inside its array")),
                (State::OutsideArray, Some(b'[')) | (State::AfterItem, Some(b',')) => {
                    State::BeforeItem
                }
                (State::BeforeItem | State::AfterItem, Some(b']')) => State::OutsideArray,
                (State::AfterItem, _) => {
                    return Err(self.error("expected `,` or `]` after a record"));
                }
                (_, Some(b'{' | b'[')) => break,
                _ => return Err(self.error("expected a record, which is an object or an array")),
            };
            self.consumed += 1;
        }
        let len = self.value_len()?;
        *record = Line::of_bytes(self.line, self.buffer[self.consumed..][..len].into(), "");
        self.advance(len);
        if self.state == State::BeforeItem {
            self.state = State::AfterItem;
        }
        Ok(true)
    }

    /// Skips white space, and returns the next byte.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = &self.buffer[self.consumed..];
            self.advance(rest.len() - rest.trim_ascii_start().len());
            if self.consumed < self.buffer.len() || !self.fill()? {
                return Ok(self.buffer.get(self.consumed).copied());
            }
        }
    }

    /// The length of the next value. A syntax error may only mean that the buffer ends inside the
    /// value, so it is reported only when no more can be read.
    fn value_len(&mut self) -> Result<usize> {
        loop {
            let rest = &self.buffer[self.consumed..];
            let mut parser = Jiter::new(rest).with_allow_inf_nan();
            let Err(error) = parser.next_skip() else {
                return Ok(parser.current_index());
            };
            let is_full = rest.len() > MAX_RECORD_BYTES;
            if is_full && error.index + MIN_READ_BYTES > rest.len() {
                return Err(self.error("the record is longer than 16 MiB"));
            }
            if is_full || !self.fill()? {
                self.advance(error.index.min(self.buffer.len() - self.consumed));
                return Err(self.error(format!("it is not JSON: {}", error.error_type)));
            }
        }
    }

    /// Drops the consumed bytes, and reads enough to double the rest. Returns `false` at the end of
    /// the file.
    fn fill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.consumed);
        self.consumed = 0;
        let wanted = self.buffer.len().max(MIN_READ_BYTES) as u64;
        let read = (&mut self.source.reader)
            .take(wanted)
            .read_to_end(&mut self.buffer);
        Ok(read.map_err(|error| self.source.error(error))? > 0)
    }

    fn advance(&mut self, len: usize) {
        self.line +=
            memchr::memchr_iter(b'\n', &self.buffer[self.consumed..][..len]).count() as u64;
        self.consumed += len;
    }

    fn error(&self, cause: impl Into<String>) -> Error {
        Fault::malformed(cause.into()).at(&self.source.path, Place::Line(self.line))
    }
}
