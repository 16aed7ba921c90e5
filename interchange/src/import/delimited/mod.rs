//! Reads CSV, TSV and their kin.

mod cells;
mod header;
mod separator;

use atomspace::Result;

use self::cells::{Cells, Dialect};
use self::header::Top;
use self::separator::UsualWidth;
use super::Import;
use super::headings::{Headings, Role};
use super::intake::{Cell, Intake};
use super::layout::Sample;
use super::mapping::Mapping;
use super::numbers;
use crate::lines::{Line, Lines};
use crate::{BadRecord, Fault, Format, Reading, counted, quoted};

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
struct Body {
    dialect: Dialect,
    mapping: Mapping,
    header: Option<Cells>,
    /// How many cells a row has at least, and how many of them may be filled.
    width: usize,
    /// Whether a line that starts like a comment is one, even if it has the cells of a row.
    trusts_comments: bool,
    /// Whether `#word` starts a comment too. Between spaces, any two words look like an edge.
    has_tight_comments: bool,
    comments: u64,
    repeated_headers: u64,
}

pub fn read(mut lines: Lines, format: Format, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let preamble = Preamble::read(&mut lines, import)?;
    let mut sample = lines.sample()?;
    sample.retain(|line| !starts_comment(import, line) || line.text.contains('"'));
    let separator = match import.separator.or(preamble.separator) {
        Some(separator) => separator,
        None => separator::find(import, &sample, format).map_err(|fault| intake.error(fault))?,
    };
    let dialect = Dialect::new(import, separator);
    let mut records = dialect.records(&sample);
    records.retain(|cells| !starts_comment(import, &cells.line));
    let Some(first) = records.first() else {
        return Ok(());
    };
    if let Some(cause) = first
        .fault
        .filter(|_| !import.skips_bad || import.header != Some(false))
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
    let top = top.map_err(
        |undecided| match first_fault.filter(|_| !import.skips_bad) {
            Some(record) => record.into(),
            None => undecided.fault.at(&import.path, undecided.place),
        },
    )?;
    let sample = sample_of(&top);
    let mapping = Mapping::new(intake, &sample)?;
    intake.schema.has_semicolons = separator == b';';
    intake.schema.may_have_totals = true;
    describe(&top, intake);

    let mut body = Body {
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
        comments: preamble.comments,
        repeated_headers: 0,
    };
    if top.header.is_none() {
        body.check_comments(&preamble.last_comments, top.rows, intake)?;
    }
    let above = top
        .header
        .as_ref()
        .or(top.title.last())
        .map_or(0, |cells| cells.line.number);
    let mut cells = Cells::default();
    while dialect.read(&mut lines, &mut cells)? {
        if cells.line.number > above {
            body.write(&cells, intake)?;
        }
    }
    for (count, noun) in [
        (body.comments, "comment line"),
        (body.repeated_headers, "repeated header"),
    ] {
        if count > 0 {
            intake
                .schema
                .reading
                .push(format!("{} passed over", counted(count, noun)));
        }
    }
    Ok(())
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
        const MAX_KEPT: usize = 16;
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
                if preamble.last_comments.len() == MAX_KEPT {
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

/// Empty columns at the right are no columns.
fn sample_of(top: &Top<'_>) -> Sample {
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

fn describe(top: &Top<'_>, intake: &mut Intake<'_>) {
    let reading = &mut intake.schema.reading;
    reading.push(match &top.header {
        Some(header) => format!("a header on line {}", header.line.number),
        None => "no header".into(),
    });
    if let Some(first) = top.title.first() {
        let text = first
            .iter()
            .find(|cell| !cell.is_empty())
            .unwrap_or_default();
        reading.push(format!(
            "the title {} ({}) passed over",
            quoted(text),
            counted(top.title.len() as u64, "row")
        ));
    }
}

impl Body {
    #[inline]
    fn has_row_width(&self, cells: &Cells) -> bool {
        cells.len() == self.width || (cells.len() > self.width && cells.filled_len() <= self.width)
    }

    /// With no header below it, a comment at the top may be the first record.
    fn check_comments(&self, comments: &[Line], rows: &[Cells], intake: &Intake<'_>) -> Result<()> {
        let is_like_rows = |cells: &Cells| {
            let is_alike = |index| {
                rows.first().is_some_and(|row| {
                    numbers::is_number(row.get(index)) == numbers::is_number(cells.get(index))
                })
            };
            self.width > 1 && self.has_row_width(cells) && (1..self.width).all(is_alike)
        };
        match self
            .dialect
            .records(comments)
            .iter()
            .find(|cells| is_like_rows(cells))
        {
            Some(cells) if !self.trusts_comments => Err(comment_or_record(cells, intake)),
            _ => Ok(()),
        }
    }

    #[inline]
    fn write(&mut self, cells: &Cells, intake: &mut Intake<'_>) -> Result<()> {
        let place = cells.place();
        let is_tight = self.has_tight_comments && cells.line.text.starts_with('#');
        if is_tight || starts_comment(intake.import, &cells.line) {
            let is_trusted = match is_tight && cells.line.comment().is_none() {
                true => intake.import.comments.is_some(),
                false => self.trusts_comments,
            };
            if cells.fault.is_none() && self.has_row_width(cells) && !is_trusted {
                return Err(comment_or_record(cells, intake));
            }
            self.comments += 1;
            return Ok(());
        }
        if let Some(cause) = cells.fault {
            return intake.reject(place, cause);
        }
        if !self.has_row_width(cells) {
            let mut cause = format!("expected {} cells, but found {}", self.width, cells.len());
            if cells.line.text.starts_with('#') {
                if intake.import.comments == Some(true) {
                    self.comments += 1;
                    return Ok(());
                }
                cause += "\nhelp: if it is a comment, give --comments";
            }
            return intake.reject(place, cause);
        }
        if self
            .header
            .as_ref()
            .is_some_and(|header| self.width > 1 && is_same_row(header, cells))
        {
            self.repeated_headers += 1;
            return Ok(());
        }
        if !self
            .mapping
            .start_record(intake, place, |column| cells.get(column))?
        {
            return Ok(());
        }
        for (column, key) in self.mapping.keys.iter().enumerate() {
            let Some(key) = *key else { continue };
            match (cells.get(column), self.mapping.headings.0[column].role) {
                ("", _) => {}
                (text, Role::Property { scalar, is_list }) => {
                    let hint = intake.hint(key);
                    match if is_list {
                        scalar.list(text, hint)
                    } else {
                        scalar.cell(text, hint)
                    } {
                        Ok(cell) => intake.cell(key, cell),
                        Err(cause) => {
                            return intake.reject_last(self.mapping.blame(column, &cause));
                        }
                    }
                }
                (text, _) => intake.cell(key, Cell::Untyped(text.into())),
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

fn comment_or_record(cells: &Cells, intake: &Intake<'_>) -> atomspace::Error {
    let record: Vec<String> = cells.iter().take(8).map(quoted).collect();
    let reading = |options: &str, row: String| Reading {
        options: options.into(),
        rows: vec![row],
    };
    let readings = vec![
        reading("--comments", "nothing".into()),
        reading("--no-comments", format!("record {}", record.join(" "))),
    ];
    let question = "whether this line is a comment or a record".into();
    Fault::Ambiguous { question, readings }.at(&intake.import.path, cells.place())
}
