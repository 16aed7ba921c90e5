//! Splits the lines of CSV or TSV into cells. This is not the `csv` crate, because that takes a
//! misplaced quote for the start of a cell, and silently joins all records up to the next quote.
//! Here such a quote makes one bad record, and the lines that it swallowed are read again. A line
//! without quotes is split in place.

use std::ops::Range;

use atomspace::Result;

use crate::Place;
use crate::error::quoted;
use crate::import::{Import, Spaces};
use crate::limits::MAX_RECORD_BYTES;
use crate::lines::{Line, Lines};
use crate::spreadsheet::unguarded;

const NEVER_CLOSED: &str =
    "a quote is never closed\nhelp: if quotes mean nothing here, give --no-quotes";
const TEXT_AFTER_QUOTE: &str =
    "text follows a closing quote\nhelp: double a quote that is inside a cell, or give --no-quotes";
const JOINS_ROWS: &str = "a quote joins lines that are whole rows by themselves\n\
                          help: give --no-quotes if they are rows, or --quotes if they are one";

/// How a file's cells are separated and quoted.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// An ASCII character. A space stands for any run of spaces and tabs.
    pub separator: u8,
    has_quotes: bool,
    /// Whether a quote that opens no proper cell is text, as in much TSV.
    has_stray_quotes: bool,
    trims: bool,
}

/// The cells of a record.
#[derive(Clone, Default)]
pub struct Cells {
    /// Its first line.
    pub line: Line,
    /// The cells of a record that has quotes. Those of any other lie in its line.
    unquoted: Option<String>,
    spans: Vec<Range<usize>>,
    /// Why the record could not be split.
    pub fault: Option<&'static str>,
}

impl Cells {
    pub fn place(&self) -> Place {
        self.line.place()
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The number of cells up to the last that is not empty.
    #[inline]
    pub fn filled_len(&self) -> usize {
        self.spans
            .iter()
            .rposition(|span| !span.is_empty())
            .map_or(0, |last| last + 1)
    }

    /// The text of a cell. A cell past the last is empty.
    #[inline]
    pub fn get(&self, column: usize) -> &str {
        let text = self.unquoted.as_ref().unwrap_or(&self.line.text);
        self.spans
            .get(column)
            .map_or("", |span| unguarded(&text[span.clone()]))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }

    /// The first cells, for a message.
    pub fn excerpt(&self) -> String {
        let cells: Vec<String> = self.iter().take(8).map(quoted).collect();
        cells.join(" ")
    }

    /// Puts an empty cell before the others.
    pub fn shift_right(&mut self) {
        self.spans.insert(0, 0..0);
    }
}

/// A record with quotes, while it is being split.
struct QuotedRecord<'a> {
    dialect: Dialect,
    lines: &'a mut Lines,
    first: &'a Line,
    /// The lines after the first that quoted cells have taken.
    further: Vec<Line>,
    /// How far the last line has been taken.
    offset: usize,
    text: String,
}

impl Dialect {
    pub fn new(import: &Import, separator: u8) -> Self {
        Self {
            separator,
            has_quotes: !import.ignores_quotes,
            has_stray_quotes: separator == b'\t' && !import.trusts_quotes,
            trims: import.spaces != Some(Spaces::Keep),
        }
    }

    /// The records of a sample.
    pub fn records(self, sample: &[Line]) -> Vec<Cells> {
        let mut lines = Lines::of_sample(sample);
        let mut cells = Cells::default();
        let mut records = Vec::new();
        while self.read(&mut lines, &mut cells).unwrap_or(false) {
            records.push(cells.clone());
        }
        records
    }

    /// Overwrites `cells` with the next record that is not blank, and says whether there was one.
    #[inline]
    pub fn read(self, lines: &mut Lines, cells: &mut Cells) -> Result<bool> {
        while lines.read(&mut cells.line)? {
            cells.spans.clear();
            cells.unquoted = None;
            cells.fault = cells.line.checked().err();
            if cells.fault.is_some() {
                return Ok(true);
            }
            if self.has_quotes && cells.line.text.as_bytes().contains(&b'"') {
                self.split_quoted(lines, cells)?;
            } else {
                self.split_unquoted(&cells.line.text, &mut cells.spans);
            }
            if cells.fault.is_some() || cells.filled_len() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Overwrites `cells`, which no other method has filled, with a line of proper text that has no
    /// quote. Says whether that is a record.
    #[inline]
    pub fn split_plain(self, number: u64, text: &str, cells: &mut Cells) -> bool {
        cells.line.number = number;
        cells.line.text.clear();
        cells.line.text.push_str(text);
        cells.spans.clear();
        self.split_unquoted(text, &mut cells.spans);
        cells.filled_len() > 0
    }

    #[inline]
    fn split_unquoted(self, text: &str, spans: &mut Vec<Range<usize>>) {
        let bytes = text.as_bytes();
        let mut start = 0;
        loop {
            let stop = self
                .find_separator(&bytes[start..])
                .map_or(bytes.len(), |len| start + len);
            let mut span = start..stop;
            while self.trims && span.start < span.end && bytes[span.start] == b' ' {
                span.start += 1;
            }
            while self.trims && span.start < span.end && bytes[span.end - 1] == b' ' {
                span.end -= 1;
            }
            if self.separator != b' ' || start < stop {
                spans.push(span);
            }
            if stop == bytes.len() {
                return;
            }
            start = stop + 1;
        }
    }

    fn split_quoted(self, lines: &mut Lines, cells: &mut Cells) -> Result<()> {
        let first = &cells.line;
        let mut record = QuotedRecord {
            dialect: self,
            lines,
            first,
            further: Vec::new(),
            offset: 0,
            text: String::new(),
        };
        cells.fault = record.split(&mut cells.spans)?.err();
        let QuotedRecord { further, text, .. } = record;
        let is_whole_row = |line: &Line| line.text.split('\t').count() == cells.spans.len();
        let joins_rows =
            !further.is_empty() && is_whole_row(first) && further.iter().all(is_whole_row);
        if self.has_stray_quotes && cells.spans.len() > 1 && joins_rows {
            cells.fault = Some(JOINS_ROWS);
        }
        // A quote in a comment opens nothing.
        if cells.fault.is_some() || (first.comment().is_some() && !further.is_empty()) {
            cells.fault = cells.fault.or(Some(NEVER_CLOSED));
            lines.put_back(further);
        }
        cells.unquoted = Some(text);
        Ok(())
    }

    #[inline]
    fn find_separator(self, text: &[u8]) -> Option<usize> {
        match self.separator {
            b' ' => memchr::memchr2(b' ', b'\t', text),
            // For a short line, a call costs more than the search.
            separator if text.len() < 16 => text.iter().position(|byte| *byte == separator),
            separator => memchr::memchr(separator, text),
        }
    }

    fn skip_padding(self, text: &str) -> &str {
        text.trim_start_matches(|next| next == ' ' || (next == '\t' && self.separator == b' '))
    }
}

impl QuotedRecord<'_> {
    fn line(&self) -> &Line {
        self.further.last().unwrap_or(self.first)
    }

    fn rest(&self) -> &str {
        &self.line().text[self.offset..]
    }

    /// Splits the whole record. The outer error is the file's, and the inner one the record's.
    fn split(&mut self, spans: &mut Vec<Range<usize>>) -> Result<Result<(), &'static str>> {
        let dialect = self.dialect;
        loop {
            let padding = self.rest().len() - dialect.skip_padding(self.rest()).len();
            let is_quoted = self.rest()[padding..].starts_with('"');
            if is_quoted || dialect.trims || dialect.separator == b' ' {
                self.offset += padding;
            }
            let start = self.text.len();
            let offset = self.offset;
            let lines_taken = self.further.len();
            if !is_quoted {
                self.push_plain();
            } else if let Err(fault) = self.push_quoted()? {
                if !dialect.has_stray_quotes {
                    return Ok(Err(fault));
                }
                // The quote was ordinary text, so the cell is read again as that.
                self.lines.put_back(self.further.split_off(lines_taken));
                self.text.truncate(start);
                self.offset = offset;
                self.push_plain();
            }
            spans.push(start..self.text.len());
            match dialect.separator {
                b' ' if dialect.skip_padding(self.rest()).is_empty() => return Ok(Ok(())),
                _ if self.rest().is_empty() => return Ok(Ok(())),
                _ => self.offset += 1,
            }
        }
    }

    fn push_plain(&mut self) {
        let rest = &self.further.last().unwrap_or(self.first).text[self.offset..];
        let len = self
            .dialect
            .find_separator(rest.as_bytes())
            .unwrap_or(rest.len());
        self.text += if self.dialect.trims {
            rest[..len].trim_end_matches(' ')
        } else {
            &rest[..len]
        };
        self.offset += len;
    }

    /// Appends the cell whose opening quote comes next. Line endings in it stay as they are.
    fn push_quoted(&mut self) -> Result<Result<(), &'static str>> {
        self.offset += 1;
        loop {
            let line = self.further.last().unwrap_or(self.first);
            let rest = &line.text[self.offset..];
            let Some((inside, after)) = rest.split_once('"') else {
                self.text.extend([rest, line.ending]);
                let mut next = Line::default();
                if self.text.len() > MAX_RECORD_BYTES || !self.lines.read(&mut next)? {
                    return Ok(Err(NEVER_CLOSED));
                }
                let fault = next.checked().err();
                self.further.push(next);
                self.offset = 0;
                match fault {
                    Some(fault) => return Ok(Err(fault)),
                    None => continue,
                }
            };
            self.text += inside;
            if after.starts_with('"') {
                self.text.push('"');
                self.offset += inside.len() + 2;
                continue;
            }
            let dialect = self.dialect;
            let after = if dialect.separator == b' ' {
                after
            } else {
                dialect.skip_padding(after)
            };
            self.offset = line.text.len() - after.len();
            let ends_here = after.is_empty() || dialect.find_separator(after.as_bytes()) == Some(0);
            return Ok(if ends_here {
                Ok(())
            } else {
                Err(TEXT_AFTER_QUOTE)
            });
        }
    }
}
