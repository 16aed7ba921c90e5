//! Splits text into lines that end in LF, CRLF or CR. Lines can be put back. That lets a reader
//! look at a sample of the first lines, and then read the text from its start, even from a pipe.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomspace::Result;

use super::source::Source;
use super::{Fault, Place};
use crate::limits::{MAX_RECORD_BYTES, SAMPLE_BYTES, SAMPLE_LINES};
use crate::tuning::{BUFFER_BYTES, PIECE_BYTES};

const NOT_UTF_8: &str = "it is not UTF-8\nhelp: name its encoding, as in --encoding windows-1252";
const HAS_NUL: &str = "it holds a NUL byte, so it is not text\n\
                       help: for UTF-16 without a byte order mark, give --encoding utf-16le";

/// A line of text.
#[derive(Clone, Default)]
pub struct Line {
    pub number: u64,
    /// The line without its ending.
    pub text: String,
    /// The line ending, as the file has it. The last line may have none.
    pub ending: &'static str,
    /// Set if the line's bytes are not proper text.
    defect: Option<&'static str>,
}

impl Line {
    #[inline]
    pub fn of_bytes(number: u64, bytes: Vec<u8>, ending: &'static str) -> Self {
        let mut defect = memchr::memchr(0, &bytes).map(|_| HAS_NUL);
        let text = String::from_utf8(bytes).unwrap_or_else(|error| {
            defect.get_or_insert(NOT_UTF_8);
            String::from_utf8_lossy(error.as_bytes()).into()
        });
        Self {
            number,
            text,
            ending,
            defect,
        }
    }

    pub fn place(&self) -> Place {
        Place::Line(self.number)
    }

    /// The text, unless the line's bytes are not proper text.
    #[inline]
    pub fn checked(&self) -> Result<&str, &'static str> {
        match self.defect {
            None => Ok(&self.text),
            Some(defect) => Err(defect),
        }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// The text after `# ` or `% `, if the line starts like a comment.
    #[inline]
    pub fn comment(&self) -> Option<&str> {
        Self::comment_in(&self.text)
    }

    #[inline]
    pub fn comment_in(text: &str) -> Option<&str> {
        let rest = text.strip_prefix(['#', '%'])?;
        if rest.is_empty() {
            Some(rest)
        } else {
            rest.strip_prefix(' ')
        }
    }
}

/// A reader of lines.
pub struct Lines {
    path: PathBuf,
    reader: Box<dyn BufRead>,
    count: u64,
    /// Lines that were put back. They are read before any more of the file.
    lookahead: VecDeque<Line>,
    /// How often a read has found the end of the text.
    ends_found: usize,
}

/// Whole lines that were cut from the text, so that another thread can read them.
pub struct Piece {
    bytes: Arc<[u8]>,
    lines_before: u64,
}

/// Gives an error that came up while reading ahead, once the text before it has been read.
struct Failure {
    error: Option<io::Error>,
}

impl Read for Failure {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.error.take().map_or(Ok(0), Err)
    }
}

impl Piece {
    /// Each line with its number, if all are proper text, have no quote, and end in LF or CRLF.
    pub fn plain_lines(&self) -> Option<impl Iterator<Item = (u64, &str)>> {
        let bytes = &*self.bytes;
        if memchr::memchr2(0, b'"', bytes).is_some() || lone_returns(bytes).next().is_some() {
            return None;
        }
        let text = str::from_utf8(bytes).ok()?;
        let mut start = 0;
        let lines = memchr::memchr_iter(b'\n', bytes).map(move |end| {
            let line = &text[std::mem::replace(&mut start, end + 1)..end];
            line.strip_suffix('\r').unwrap_or(line)
        });
        Some((self.lines_before + 1..).zip(lines))
    }

    pub fn lines(&self, path: &Path) -> Lines {
        Lines {
            path: path.into(),
            reader: Box::new(Cursor::new(self.bytes.clone())),
            count: self.lines_before,
            lookahead: VecDeque::new(),
            ends_found: 0,
        }
    }
}

fn lone_returns(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'))
}

fn count_endings(bytes: &[u8]) -> u64 {
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns(bytes).count()) as u64
}

impl Lines {
    /// Reads a source that has been decoded to UTF-8.
    pub fn new(source: Source) -> Self {
        let reader = Box::new(BufReader::with_capacity(BUFFER_BYTES, source.reader));
        Self {
            path: source.path,
            reader,
            count: 0,
            lookahead: VecDeque::new(),
            ends_found: 0,
        }
    }

    /// Reads the lines of a sample again.
    pub fn of_sample(sample: &[Line]) -> Self {
        let lookahead = sample.iter().cloned().collect();
        Self {
            path: PathBuf::new(),
            reader: Box::new(io::empty()),
            count: 0,
            lookahead,
            ends_found: 0,
        }
    }

    /// Overwrites `line` with the next line, reusing its memory. Returns `false` at the end.
    pub fn read(&mut self, line: &mut Line) -> Result<bool> {
        if let Some(next) = self.lookahead.pop_front() {
            *line = next;
            return Ok(true);
        }
        let mut bytes = std::mem::take(&mut line.text).into_bytes();
        bytes.clear();
        let number = self.count + 1;
        let ending = self.read_bytes(&mut bytes);
        let ending = ending.map_err(|defect| defect.at(&self.path, Place::Line(number)))?;
        if ending.is_empty() && bytes.is_empty() {
            self.ends_found += 1;
            return Ok(false);
        }
        self.count = number;
        *line = Line::of_bytes(number, bytes, ending);
        Ok(true)
    }

    /// Appends a line to `bytes`, and returns its ending.
    fn read_bytes(&mut self, bytes: &mut Vec<u8>) -> Result<&'static str, Fault> {
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let len = end.unwrap_or(buffer.len());
            let ending = end.map(|end| buffer[end]);
            bytes.extend_from_slice(&buffer[..len]);
            if bytes.len() > MAX_RECORD_BYTES {
                return Err(Fault::malformed("the line is longer than 16 MiB"));
            }
            self.reader.consume(len + usize::from(end.is_some()));
            match ending {
                Some(b'\n') => return Ok("\n"),
                Some(_) if self.reader.fill_buf()?.starts_with(b"\n") => {
                    self.reader.consume(1);
                    return Ok("\r\n");
                }
                Some(_) => return Ok("\r"),
                None if len == 0 => return Ok(""),
                None => {}
            }
        }
    }

    pub fn ends_found(&self) -> usize {
        self.ends_found
    }

    /// Whether the next line will come from the text itself.
    pub fn has_no_lookahead(&self) -> bool {
        self.lookahead.is_empty()
    }

    /// Cuts up to `count` pieces off. They are fewer where no LF comes soon, as near the end.
    pub fn take_pieces(&mut self, count: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut bytes = Vec::with_capacity(PIECE_BYTES + BUFFER_BYTES);
        while pieces.len() < count {
            bytes.clear();
            let outcome = (&mut self.reader)
                .take(PIECE_BYTES as u64)
                .read_to_end(&mut bytes)
                .and_then(|_| {
                    (&mut self.reader)
                        .take(PIECE_BYTES as u64)
                        .read_until(b'\n', &mut bytes)
                });
            if outcome.is_err() || bytes.len() <= PIECE_BYTES || !bytes.ends_with(b"\n") {
                let error = outcome.err();
                self.prepend(Cursor::new(bytes).chain(BufReader::new(Failure { error })));
                break;
            }
            pieces.push(Piece {
                bytes: bytes[..].into(),
                lines_before: self.count,
            });
            self.count += count_endings(&bytes);
        }
        pieces
    }

    /// Undoes the taking of the last pieces.
    pub fn put_back_pieces(&mut self, pieces: &[Piece]) {
        if let Some(first) = pieces.first() {
            self.count = first.lines_before;
            let bytes: Vec<&[u8]> = pieces.iter().map(|piece| &*piece.bytes).collect();
            self.prepend(Cursor::new(bytes.concat()));
        }
    }

    fn prepend(&mut self, start: impl BufRead + 'static) {
        let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
        self.reader = Box::new(start.chain(rest));
    }

    /// Makes these lines the next to be read.
    pub fn put_back(&mut self, lines: Vec<Line>) {
        for line in lines.into_iter().rev() {
            self.lookahead.push_front(line);
        }
    }

    /// Passes over the lines up to this number.
    pub fn skip_through(&mut self, last: u64) -> Result<()> {
        let mut line = Line::default();
        while self.read(&mut line)? {
            if line.number > last {
                self.put_back(vec![line]);
                break;
            }
        }
        Ok(())
    }

    /// Returns the next lines without consuming them.
    pub fn sample(&mut self) -> Result<Vec<Line>> {
        let mut sample = Vec::new();
        let mut line = Line::default();
        let mut bytes = 0;
        while sample.len() < SAMPLE_LINES && bytes < SAMPLE_BYTES && self.read(&mut line)? {
            bytes += line.text.len();
            sample.push(std::mem::take(&mut line));
        }
        self.put_back(sample.clone());
        Ok(sample)
    }
}
