//! The part of a file that is in memory, and where in the file it lies.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::parse::Fault;
use crate::text::{Location, Span};
use crate::{Error, Result, Source};

/// The bytes that one core takes at a time. They and their parsed form stay in its cache.
const PIECE: usize = 1 << 17;
/// Enough that cores seldom wait for each other at the end of a window.
const PIECES_PER_CORE: usize = 16;
const LONGEST_RECORD: usize = 1 << 31;
/// How much of a faulty line is kept for the message, on either side of the fault.
const CONTEXT: usize = 1 << 16;

pub struct Window<'a, R> {
    path: &'a Path,
    source: R,
    text: Vec<u8>,
    is_last: bool,
    /// Whether a compressed stream stopped before its end.
    ends_early: bool,
    /// It grows while one record does not fit.
    piece: usize,
    /// The lines and, on the last of them, the bytes that came before.
    lines_before: usize,
    column: usize,
}

impl<'a, R: Read> Window<'a, R> {
    pub fn new(path: &'a Path, source: R) -> Self {
        Self {
            path,
            source,
            text: Vec::new(),
            is_last: false,
            ends_early: false,
            piece: PIECE,
            lines_before: 0,
            column: 0,
        }
    }

    /// Reads on, and says whether there is anything left.
    pub fn fill(&mut self) -> Result<bool> {
        let is_first = self.text.capacity() == 0;
        // A small file never starts the pool of threads.
        let size = if is_first {
            PIECE
        } else {
            self.piece
                .max(PIECE * PIECES_PER_CORE * rayon::current_num_threads())
        };
        let wanted = size.saturating_sub(self.text.len());
        if !self.is_last {
            self.text.reserve(wanted);
            let read = (&mut self.source)
                .take(wanted as u64)
                .read_to_end(&mut self.text);
            self.ends_early = read
                .as_ref()
                .is_err_and(|it| it.kind() == ErrorKind::UnexpectedEof);
            self.is_last =
                self.ends_early || read.map_err(|error| Error::system(&error, self.path))? < wanted;
        }
        if is_first {
            self.check_encoding()?;
        }
        Ok(!self.text.is_empty())
    }

    fn check_encoding(&mut self) -> Result<()> {
        let refuse = |cause, help| {
            Err(
                Error::new("decoding-error", format!("{} {cause}", self.path.display()))
                    .with_help(help),
            )
        };
        match self.text[..] {
            [0xef, 0xbb, 0xbf, ..] => drop(self.text.drain(..3)),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..] => {
                return refuse(
                    "is UTF-16, UTF-32 or binary, not UTF-8",
                    "save the file as UTF-8",
                );
            }
            [0x1f, 0x8b, ..] => return refuse("is compressed with gzip", "unpack it first"),
            _ => {}
        }
        Ok(())
    }

    /// Lets go of the first bytes.
    pub fn advance(&mut self, used: usize) -> Result<()> {
        if used == 0 && self.piece >= LONGEST_RECORD {
            return Err(self.error(Fault {
                span: 0..1,
                message: format!("this record is longer than the limit of {LONGEST_RECORD} bytes"),
                help: None,
            }));
        }
        self.piece = if used == 0 { 2 * self.piece } else { PIECE };
        self.lines_before += memchr::memchr_iter(b'\n', &self.text[..used]).count();
        self.column = memchr::memrchr(b'\n', &self.text[..used])
            .map_or(self.column + used, |end| used - end - 1);
        self.text.drain(..used);
        Ok(())
    }
}

impl<'a> Window<'a, std::io::Empty> {
    /// All of a text at once.
    pub fn over(path: &'a Path, text: &str) -> Self {
        Self {
            text: text.into(),
            is_last: true,
            ..Self::new(path, std::io::empty())
        }
    }
}

impl<R> Window<'_, R> {
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Ranges that cover the text. Where possible, each starts with a bracket that starts a line.
    pub fn cuts(&self) -> Vec<Range<usize>> {
        let (mut cuts, mut start) = (Vec::new(), 0);
        while start < self.text.len() {
            let least = self.text.len().min(start + self.piece);
            let end = memchr::memmem::find(&self.text[least..], b"\n(")
                .map_or(self.text.len(), |at| least + at + 1);
            cuts.push(start..end);
            start = end;
        }
        cuts
    }

    pub fn error(&self, fault: Fault) -> Error {
        let (before, after) = self.text.split_at(fault.span.start);
        let line_start = memchr::memrchr2(b'\n', b'\r', before).map(|end| end + 1);
        let line_len = memchr::memchr2(b'\n', b'\r', after)
            .unwrap_or(after.len())
            .min(CONTEXT);
        let lost = if line_start.is_none() {
            self.column.min(CONTEXT)
        } else {
            0
        };
        let mut line =
            " ".repeat(lost) + &String::from_utf8_lossy(&before[line_start.unwrap_or(0)..]);
        let start = line.len();
        let (marked, rest) = after[..line_len].split_at(fault.span.len().min(line_len));
        line += &String::from_utf8_lossy(marked);
        let span = Span::new(start, line.len());
        line += &String::from_utf8_lossy(rest);
        let number = 1 + self.lines_before + memchr::memchr_iter(b'\n', before).count();
        let source = Arc::new(Source::part_of_file(
            self.path,
            number,
            line.replace('\u{feff}', "   "),
        ));
        fault
            .help
            .into_iter()
            .fold(Error::atomese(fault.message), Error::with_help)
            .at(Location::new(Some(&source), span))
    }

    pub fn early_end(&self) -> Option<Error> {
        let message = || {
            format!(
                "{} ends in the middle of its gzip data",
                self.path.display()
            )
        };
        self.ends_early.then(|| Error::atomese(message()))
    }

    pub fn is_last(&self) -> bool {
        self.is_last
    }
}
