//! Cuts lines into cells. Unlike the usual CSV parsers, it reports a quote that is out of place,
//! which would otherwise join records in silence.

use atomspace::Result;

use super::Place;
use super::source::{LONGEST_RECORD, Line, Lines};
use crate::interchange::spreadsheet::unguarded;

#[derive(Clone, Copy)]
pub struct Dialect {
    /// An ASCII character. A space stands for any run of spaces and tabs.
    pub separator: u8,
    pub has_quotes: bool,
}

/// The cells of a record.
#[derive(Clone, Default)]
pub struct Cells {
    /// Its first line.
    pub line: Line,
    text: String,
    ends: Vec<usize>,
    /// Why it could not be cut.
    pub fault: Option<String>,
}

impl Cells {
    pub fn place(&self) -> Place {
        self.line.place()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The cells up to the last that is not empty.
    pub fn filled_len(&self) -> usize {
        (0..self.len()).rfind(|at| !self.get(*at).is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell past the last is empty.
    #[inline]
    pub fn get(&self, at: usize) -> &str {
        let Some(&end) = self.ends.get(at) else { return "" };
        unguarded(&self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|at| self.get(at))
    }
}

impl Dialect {
    /// Overwrites `cells` with the next record that is not blank, and says whether there was one.
    pub fn read(self, lines: &mut Lines, cells: &mut Cells) -> Result<bool> {
        while lines.read(&mut cells.line)? {
            cells.text.clear();
            cells.ends.clear();
            let mut further = Vec::new();
            cells.fault = self.cut(lines, cells, &mut further)?.err();
            if cells.fault.is_some() {
                lines.put_back(further);
                return Ok(true);
            }
            if !cells.text.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `further` gets the lines after the first that quoted cells took.
    fn cut(
        self,
        lines: &mut Lines,
        cells: &mut Cells,
        further: &mut Vec<Line>,
    ) -> Result<Result<(), String>> {
        let Cells { line: first, text, ends, .. } = cells;
        let mut at = 0;
        loop {
            let line = further.last().unwrap_or(first);
            let rest = match line.checked() {
                Ok(all) => self.skip_padding(&all[at..]),
                Err(fault) => return Ok(Err(fault)),
            };
            at = line.text.len() - rest.len();
            let is_quoted = self.has_quotes && rest.starts_with('"');
            let (taken, start) = (further.len(), text.len());
            match is_quoted
                .then(|| self.quoted(lines, (first, further), at + 1, text))
                .transpose()?
            {
                Some(Ok(end)) => at = end,
                // Much TSV knows no quoting, and has text that only starts with a quote.
                Some(Err(fault)) if self.separator != b'\t' => return Ok(Err(fault.into())),
                _ => {
                    if is_quoted {
                        lines.put_back(further.split_off(taken));
                        text.truncate(start);
                    }
                    let rest = &further.last().unwrap_or(first).text[at..];
                    let len = self.find_separator(rest).unwrap_or(rest.len());
                    text.push_str(rest[..len].trim_end_matches(' '));
                    at += len;
                }
            }
            ends.push(text.len());
            let rest = &further.last().unwrap_or(first).text[at..];
            if rest.is_empty() || (self.separator == b' ' && self.skip_padding(rest).is_empty()) {
                return Ok(Ok(()));
            }
            at += usize::from(self.separator != b' ');
        }
    }

    /// Appends the cell whose opening quote ends at `at`, and gives its end in the last line.
    fn quoted(
        self,
        lines: &mut Lines,
        (first, further): (&Line, &mut Vec<Line>),
        mut at: usize,
        text: &mut String,
    ) -> Result<Result<usize, &'static str>> {
        loop {
            let line = further.last().unwrap_or(first);
            let rest = &line.text[at..];
            let Some((inside, after)) = rest.split_once('"') else {
                text.push_str(rest);
                text.push(line.ending);
                let mut next = Line::default();
                if text.len() > LONGEST_RECORD || !lines.read(&mut next)? {
                    return Ok(Err(
                        "a quote is never closed\nhelp: if quotes mean nothing here, give --no-quotes",
                    ));
                }
                let is_text = next.checked().is_ok();
                further.push(next);
                if !is_text {
                    return Ok(Err("a quoted cell runs on into a line that is not UTF-8"));
                }
                at = 0;
                continue;
            };
            text.push_str(inside);
            if after.starts_with('"') {
                text.push('"');
                at += inside.len() + 2;
                continue;
            }
            let after = if self.separator == b' ' { after } else { self.skip_padding(after) };
            return Ok(match after.is_empty() || self.find_separator(after) == Some(0) {
                true => Ok(line.text.len() - after.len()),
                false => Err(
                    "text follows a closing quote\nhelp: double a quote that is inside a cell, or give --no-quotes",
                ),
            });
        }
    }

    #[inline]
    fn skip_padding(self, text: &str) -> &str {
        text.trim_start_matches(|it| it == ' ' || (it == '\t' && self.separator == b' '))
    }

    #[inline]
    fn find_separator(self, text: &str) -> Option<usize> {
        match self.separator {
            b' ' => memchr::memchr2(b' ', b'\t', text.as_bytes()),
            separator => memchr::memchr(separator, text.as_bytes()),
        }
    }
}
