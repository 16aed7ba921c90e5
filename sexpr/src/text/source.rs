//! Program text, and places in it.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use atomspace::internal::text::{SourceLine, is_delimiter, is_wide_or_binary};

use crate::{Error, Result};

/// Program text, with the name that errors call it by.
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) is_file: bool,
    first_line: usize,
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    /// Text that is not a file. A byte order mark is dropped, and CRLF becomes LF.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if text.contains('\r') {
            text = text.replace("\r\n", "\n");
            if !text.contains('\n') {
                text = text.replace('\r', "\n");
            }
        }
        Source {
            name: name.into(),
            text,
            is_file: false,
            first_line: 1,
            line_ends: OnceLock::new(),
        }
    }

    /// Reads a UTF-8 file.
    pub fn read(path: &Path) -> Result<Source> {
        let bytes = std::fs::read(path).map_err(|error| Error::system(&error, path))?;
        let text = decode(bytes).map_err(|problem| {
            Error::new("decoding-error", format!("{} {problem}", path.display()))
                .with_help("save the file as UTF-8")
        })?;

        let mut source = Source::part_of_file(path, 1, text);
        // In Guile, `#!` opens a comment. A plain first line for the shell never closes it.
        if source.text.starts_with("#!") && !source.text.contains("!#") {
            source.text.replace_range(..1, ";");
        }
        Ok(source)
    }

    /// A piece of a file that starts at `first_line`.
    pub fn part_of_file(path: &Path, first_line: usize, text: impl Into<String>) -> Source {
        Source {
            is_file: true,
            first_line,
            ..Source::new(path.to_string_lossy(), text)
        }
    }
}

/// Why a file is not UTF-8.
#[derive(Debug, thiserror::Error)]
enum BadEncoding {
    #[error("is UTF-16, UTF-32 or binary, not UTF-8")]
    WideOrBinary,
    #[error("is not UTF-8: line {line} has the byte {byte:#04x}")]
    Byte { line: usize, byte: u8 },
}

fn decode(bytes: Vec<u8>) -> Result<String, BadEncoding> {
    if is_wide_or_binary(&bytes) {
        return Err(BadEncoding::WideOrBinary);
    }
    String::from_utf8(bytes).map_err(|error| {
        let (valid, rest) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
        BadEncoding::Byte {
            line: 1 + memchr::memchr_iter(b'\n', valid).count(),
            byte: rest[0],
        }
    })
}

/// A range of bytes in a [`Source`]. The default stands for no place.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        match (start.try_into(), end.try_into()) {
            (Ok(start), Ok(end)) => Span { start, end },
            _ => Span::default(),
        }
    }
}

/// A place in a source.
#[derive(Clone)]
pub(crate) struct Location {
    pub source: Arc<Source>,
    pub span: Span,
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.span == other.span && Arc::ptr_eq(&self.source, &other.source)
    }
}

impl Location {
    pub fn new(source: Option<&Arc<Source>>, span: Span) -> Option<Location> {
        if span == Span::default() {
            return None;
        }
        Some(Location {
            source: source?.clone(),
            span,
        })
    }

    pub fn line(&self) -> usize {
        let Source {
            text,
            first_line,
            line_ends,
            ..
        } = &*self.source;
        let ends = line_ends.get_or_init(|| memchr::memchr_iter(b'\n', text.as_bytes()).collect());
        first_line + ends.partition_point(|&end| end < self.span.start as usize)
    }

    /// The first line of the place, as a report shows it.
    pub fn source_line(&self) -> SourceLine<'_> {
        let text = &self.source.text;
        let start = self.span.start as usize;
        let line_start = text[..start].rfind('\n').map_or(0, |line_end| line_end + 1);
        let line_end = text[start..]
            .find('\n')
            .map_or(text.len(), |len| start + len);
        let end = line_end.min(self.span.end as usize);
        SourceLine {
            file: self.source.name.as_str().into(),
            number: self.line(),
            text: &text[line_start..line_end],
            marked: start - line_start..end - line_start,
        }
    }

    /// In characters, from 1.
    pub fn column(&self) -> usize {
        let before = &self.source.text[..self.span.start as usize];
        1 + before
            .chars()
            .rev()
            .take_while(|letter| *letter != '\n')
            .count()
    }

    /// The place of the first use of `name` within this one, if there is any.
    pub fn narrowed_to(mut self, name: &str) -> Location {
        let start = self.span.start as usize;
        let text = &self.source.text[start..self.span.end as usize];
        for (from, _) in text.match_indices(name) {
            let to = from + name.len();
            if ends_word(text[..from].chars().next_back()) && ends_word(text[to..].chars().next()) {
                self.span = Span::new(start + from, start + to);
                break;
            }
        }
        self
    }
}

/// Whether a word ends at this neighbouring character, or at the end of the text.
fn ends_word(neighbour: Option<char>) -> bool {
    neighbour.is_none_or(|c| is_delimiter(c) || ",@".contains(c))
}
