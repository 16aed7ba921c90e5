//! Reads CSV, TSV and other delimited text. The first lines are a sample, from which the separator,
//! the header and the layout are inferred. Then the whole file is read, and its cells stay untyped
//! text until all of it has been seen.

mod header;
mod parallel;
mod separator;
mod split;

use atomspace::Result;

use self::header::TableStart;
use self::separator::UsualWidth;
use self::split::{Cells, Dialect};
use crate::error::{counted, quoted};
use crate::import::cell::Cell;
use crate::import::headings::{Headings, Role};
use crate::import::layout::Sample;
use crate::import::mapping::Mapping;
use crate::import::sink::Sink;
use crate::import::{Import, numbers};
use crate::lines::{Line, Lines};
use crate::tuning::BATCH_ROWS;
use crate::{BadRecord, Fault, Format, Reading};

/// The lines at the top that are no rows.
#[derive(Default)]
struct Preamble {
    comments: u64,
    /// The last of them, which may be a header, or even a record.
    last_comments: Vec<Line>,
    /// What a spreadsheet's `sep=;` says.
    separator: Option<u8>,
}

/// Writes the rows below the header.
struct RowWriter {
    dialect: Dialect,
    mapping: Mapping,
    header: Option<Cells>,
    /// How many cells a row has at least, and how many of them may be filled.
    width: usize,
    /// Whether a line that starts like a comment is one, even if it has the cells of a row.
    trusts_comments: bool,
    /// Whether `#word` starts a comment too. Between spaces, any two words look like an edge.
    has_tight_comments: bool,
}

/// The lines below the header that are no rows.
#[derive(Default)]
struct Skipped {
    comments: u64,
    repeated_headers: u64,
}

pub fn read(mut lines: Lines, format: Format, sink: &mut Sink<'_>) -> Result<()> {
    let import = sink.import;
    let preamble = Preamble::read(&mut lines, import)?;
    let mut sample = lines.sample()?;
    sample.retain(|line| !starts_comment(import, line) || line.text.contains('"'));
    let separator = match import.separator.or(preamble.separator) {
        Some(separator) => separator,
        None => separator::find(import, &sample, format).map_err(|fault| sink.error(fault))?,
    };
    let dialect = Dialect::new(import, separator);
    let mut records = dialect.records(&sample);
    records.retain(|cells| !starts_comment(import, &cells.line));
    let Some(first) = records.first() else {
        return Ok(());
    };
    // A bad first row cannot be skipped if it may be the header.
    if let Some(cause) = first.fault
        && (!import.skips_bad || import.header != Some(false))
    {
        return Err(BadRecord::new(&import.path, first.place(), cause).into());
    }
    let first_fault = records
        .iter()
        .find_map(|cells| Some(BadRecord::new(&import.path, cells.place(), cells.fault?)));
    records.retain(|cells| cells.fault.is_none());
    if records.is_empty() {
        return first_fault.map_or(Ok(()), |record| Err(record.into()));
    }

    let top = header::find(import, dialect, preamble.last_comments.last(), &records);
    let top = match (top, first_fault) {
        (Ok(top), _) => top,
        // The bad record may be what makes the header unclear.
        (Err(_), Some(record)) if !import.skips_bad => return Err(record.into()),
        (Err(undecided), _) => return Err(undecided.fault.at(&import.path, undecided.place)),
    };

    let sample = sample_of(&top);
    let mapping = Mapping::new(sink, &sample)?;
    sink.schema.has_semicolons = separator == b';';
    sink.schema.may_have_totals = true;
    describe(&top, sink);

    let body = RowWriter {
        dialect,
        mapping,
        header: top.header.clone(),
        width: sample.width(),
        trusts_comments: import
            .comments
            .unwrap_or(separator == b' ' && preamble.comments > 0),
        has_tight_comments: separator == b' '
            && import.comments != Some(false)
            && !has_tags(top.rows),
    };
    if top.header.is_none() {
        body.check_comments(&preamble.last_comments, top.rows, sink)?;
    }
    let last_line_above = top
        .header
        .as_ref()
        .or(top.title.last())
        .map_or(0, |cells| cells.line.number);
    let mut skipped = Skipped::default();
    let mut cells = Cells::default();
    let mut has_tried_pieces = false;
    while dialect.read(&mut lines, &mut cells)? {
        if cells.line.number <= last_line_above {
            continue;
        }
        body.write(&cells, sink, &mut skipped)?;
        if !has_tried_pieces && cells.line.number >= BATCH_ROWS as u64 && lines.has_no_lookahead() {
            has_tried_pieces = true;
            body.write_pieces(&mut lines, sink, &mut skipped)?;
        }
    }
    note_skipped(sink, preamble.comments + skipped.comments, "comment line");
    note_skipped(sink, skipped.repeated_headers, "repeated header");
    Ok(())
}

fn note_skipped(sink: &mut Sink<'_>, count: u64, noun: &str) {
    if count > 0 {
        sink.note(format!("{} passed over", counted(count, noun)));
    }
}

#[inline]
fn starts_comment(import: &Import, line: &Line) -> bool {
    line.comment().is_some() && import.comments != Some(false)
}

/// Whether names start with `#` where no comment can.
fn has_tags(rows: &[Cells]) -> bool {
    rows.iter()
        .any(|cells| cells.iter().skip(1).any(|cell| cell.starts_with('#')))
}

impl Preamble {
    fn read(lines: &mut Lines, import: &Import) -> Result<Self> {
        const MAX_LAST_COMMENTS: usize = 16;
        let mut preamble = Self::default();
        let mut line = Line::default();
        while lines.read(&mut line)? {
            if let [b's', b'e', b'p', b'=', separator, padding @ ..] =
                line.text.trim_matches('"').as_bytes()
                && padding.iter().all(|byte| byte == separator)
            {
                preamble.separator = Some(*separator);
            } else if starts_comment(import, &line) {
                preamble.comments += 1;
                if preamble.last_comments.len() == MAX_LAST_COMMENTS {
                    preamble.last_comments.remove(0);
                }
                preamble.last_comments.push(std::mem::take(&mut line));
            } else if !line.is_blank() {
                lines.put_back(vec![line]);
                break;
            }
        }
        Ok(preamble)
    }
}

/// The sample that the layout is inferred from. Empty columns at the right are left out.
fn sample_of(top: &TableStart<'_>) -> Sample {
    let usual_width = match &top.header {
        Some(header) => header.len(),
        None => UsualWidth::of(top.rows).width,
    };
    let fits = |cells: &&Cells| {
        cells.len() == usual_width || (top.header.is_some() && cells.filled_len() <= usual_width)
    };
    let rows: Vec<&Cells> = top.rows.iter().filter(fits).collect();
    let width = rows
        .iter()
        .copied()
        .chain(&top.header)
        .map(Cells::filled_len)
        .max()
        .unwrap_or(0);
    let column = |index| rows.iter().map(|cells| cells.get(index).into()).collect();
    let headings = match &top.header {
        Some(header) => Headings::new(header.iter().take(width)),
        None => Headings::numbered(width),
    };
    Sample {
        headings,
        // Numbers say nothing about what the columns hold.
        has_header: top
            .header
            .as_ref()
            .is_some_and(|cells| !header::is_numbered(cells)),
        columns: (0..width).map(column).collect(),
        index: None,
    }
}

fn describe(top: &TableStart<'_>, sink: &mut Sink<'_>) {
    sink.note(match &top.header {
        Some(header) => format!("a header on line {}", header.line.number),
        None => "no header".into(),
    });
    if let Some(first) = top.title.first() {
        let text = first
            .iter()
            .find(|cell| !cell.is_empty())
            .unwrap_or_default();
        sink.note(format!(
            "the title {} ({}) passed over",
            quoted(text),
            counted(top.title.len() as u64, "row")
        ));
    }
}

impl RowWriter {
    #[inline]
    fn has_row_width(&self, cells: &Cells) -> bool {
        cells.len() == self.width || (cells.len() > self.width && cells.filled_len() <= self.width)
    }

    /// With no header below it, a comment at the top may be the first record.
    fn check_comments(&self, comments: &[Line], rows: &[Cells], sink: &Sink<'_>) -> Result<()> {
        let is_like_rows = |cells: &Cells| {
            let is_alike = |index| {
                rows.first().is_some_and(|row| {
                    numbers::is_number(row.get(index)) == numbers::is_number(cells.get(index))
                })
            };
            self.width > 1 && self.has_row_width(cells) && (1..self.width).all(is_alike)
        };
        let records = self.dialect.records(comments);
        match records.iter().find(|cells| is_like_rows(cells)) {
            Some(cells) if !self.trusts_comments => Err(comment_or_record(cells, sink)),
            _ => Ok(()),
        }
    }

    /// Writes a row, unless it is a comment, a bad record or a repeat of the header.
    #[inline]
    fn write(&self, cells: &Cells, sink: &mut Sink<'_>, skipped: &mut Skipped) -> Result<()> {
        let place = cells.place();
        let is_tight = self.has_tight_comments && cells.line.text.starts_with('#');
        if is_tight || starts_comment(sink.import, &cells.line) {
            let is_trusted = if is_tight && cells.line.comment().is_none() {
                sink.import.comments.is_some()
            } else {
                self.trusts_comments
            };
            if cells.fault.is_none() && self.has_row_width(cells) && !is_trusted {
                return Err(comment_or_record(cells, sink));
            }
            skipped.comments += 1;
            return Ok(());
        }
        if let Some(cause) = cells.fault {
            return sink.reject(place, cause);
        }
        if !self.has_row_width(cells) {
            let mut cause = format!("expected {} cells, but found {}", self.width, cells.len());
            if cells.line.text.starts_with('#') {
                if sink.import.comments == Some(true) {
                    skipped.comments += 1;
                    return Ok(());
                }
                cause += "\nhelp: if it is a comment, give --comments";
            }
            return sink.reject(place, cause);
        }
        if let Some(header) = &self.header
            && self.width > 1
            && is_same_row(header, cells)
        {
            skipped.repeated_headers += 1;
            return Ok(());
        }
        self.write_record(cells, sink)
    }

    #[inline]
    fn write_record(&self, cells: &Cells, sink: &mut Sink<'_>) -> Result<()> {
        let place = cells.place();
        if !self
            .mapping
            .begin_row(sink, place, |column| cells.get(column))?
        {
            return Ok(());
        }
        for (column, key) in self.mapping.keys.iter().enumerate() {
            let Some(key) = *key else { continue };
            match (cells.get(column), self.mapping.headings[column].role) {
                ("", _) => {}
                (text, Role::Property { scalar, is_list }) => {
                    let hint = sink.hint(key);
                    let parsed = if is_list {
                        scalar.list(text, hint)
                    } else {
                        scalar.cell(text, hint)
                    };
                    match parsed {
                        Ok(cell) => sink.cell(key, cell),
                        Err(cause) => {
                            return sink.reject_last(self.mapping.in_column(column, &cause));
                        }
                    }
                }
                (text, _) => sink.cell(key, Cell::Untyped(text.into())),
            }
        }
        Ok(())
    }
}

/// Files that have been joined may each have had a byte order mark.
#[inline]
fn is_same_row(header: &Cells, cells: &Cells) -> bool {
    header.get(1) == cells.get(1)
        && header
            .iter()
            .eq(cells.iter().map(|cell| cell.trim_start_matches('\u{feff}')))
}

fn comment_or_record(cells: &Cells, sink: &Sink<'_>) -> atomspace::Error {
    let reading = |options: &str, row: String| Reading {
        options: options.into(),
        rows: vec![row],
    };
    let readings = vec![
        reading("--comments", "nothing".into()),
        reading("--no-comments", format!("record {}", cells.excerpt())),
    ];
    let question = "whether this line is a comment or a record".into();
    Fault::Ambiguous { question, readings }.at(&sink.import.path, cells.place())
}
