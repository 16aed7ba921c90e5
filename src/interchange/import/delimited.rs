//! Reads CSV, TSV and their kin.

use std::borrow::Cow;

use atomspace::Result;

use super::cells::{Cells, Dialect};
use super::intake::Intake;
use super::mapping::{Cell, Mapping, Row, resolve, usual_name};
use super::numbers::{Decimal, Kind};
use super::source::{Line, Lines};
use super::{BadRecord, Import, Layout, quoted, survey};
use crate::interchange::failure;

/// `likely` is the separator that the format's name suggests.
pub fn read(mut lines: Lines, likely: u8, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let declared = skip_preamble(&mut lines, import)?;
    let (sample, has_quotes) = (lines.sample(survey::SAMPLE)?, !import.ignores_quotes);
    let separator = import
        .separator
        .or(declared)
        .unwrap_or_else(|| survey::separator(&sample, likely, has_quotes));
    if !separator.is_ascii() {
        return Err(intake.failure("the separator must be an ASCII character"));
    }
    let dialect = Dialect { separator, has_quotes };
    let mut records = survey::records(&sample, dialect);
    let usual_len = survey::usual_len(&records).0;
    let title_len =
        if import.skipped_lines.is_some() { 0 } else { survey::title_len(&records, usual_len) };
    let title: Vec<_> = records.drain(..title_len).collect();
    let Some(top) = records.first().cloned() else { return Ok(()) };
    let at_top = |cause| BadRecord::at(&import.path, top.place(), cause);
    if let Some(fault) =
        top.fault.clone().filter(|_| !import.skips_bad || import.header != Some(false))
    {
        return Err(at_top(fault).into());
    }
    records.retain(|cells| {
        cells.fault.is_none() && (cells.len() == usual_len || cells.place() == top.place())
    });
    let rest = records.get(1..).unwrap_or_default();
    let (has_header, layout) = survey::header_and_layout(import, &top, rest).map_err(at_top)?;
    let rows = if has_header { rest } else { &records };

    let headings = match has_header {
        true => name_the_rest(top.iter().map(String::from).collect(), rows),
        false => default_headings(rows.iter().map(Cells::filled_len).max().unwrap_or(0), layout),
    };
    let mut kinds = kinds(import, &headings, rows, separator).map_err(at_top)?;
    // pandas and R write no heading above their index, which often only counts the rows.
    let has_other_names = kinds[1..].contains(&Kind::Text) || usual_name(&headings).is_some();
    let index = (headings[0].is_empty() && !(kinds[0].is_number() && has_other_names)).then_some(0);
    let mut mapping = Mapping::new(import, headings, layout, index).map_err(at_top)?;
    let header = if has_header {
        format!("a header on line {}", top.line.number)
    } else {
        "no header".into()
    };
    let title = title.first().map(|it| format!(", and the title {}", quoted(it.get(0))));
    intake.report.reading =
        format!("{}, with {header}{}", mapping.describe(), title.unwrap_or_default());

    let (mut cells, width) = (Cells::default(), mapping.headings.len());
    let least = mapping.headings.iter().rposition(|it| !it.is_empty()).map_or(1, |last| last + 1);
    for _ in 0..title_len + usize::from(has_header) {
        dialect.read(&mut lines, &mut cells)?;
    }
    while dialect.read(&mut lines, &mut cells)? {
        intake.record(cells.place(), |batch| {
            if let Some(fault) = cells.fault.take() {
                return Err(fault);
            }
            if cells.len() < least || (cells.len() > least && cells.filled_len() > least) {
                return Err(format!("expected {width} cells, but found {}", cells.len()));
            }
            mapping.write(&mut Typed { cells: &cells, kinds: &mut kinds, import }, batch)
        })?;
    }
    Ok(())
}

/// Passes over the lines that were asked for, or else over comments. A spreadsheet's `sep=;` among
/// them gives the separator.
fn skip_preamble(lines: &mut Lines, import: &Import) -> Result<Option<u8>> {
    let (mut line, mut declared) = (Line::default(), None);
    while lines.read(&mut line)? {
        let is_skipped = match (line.text.trim_matches('"').as_bytes(), import.skipped_lines) {
            ([b's', b'e', b'p', b'=', separator], _) => declared.replace(*separator).is_none(),
            (_, Some(count)) => line.number <= count,
            (text, None) if text.starts_with(b"%%MatrixMarket") => {
                let cause = "Matrix Market is not read as such, and its line of sizes would become an edge\n\
                             help: to take its entries as edges, give --skip-lines with that line's number";
                return Err(failure(&import.path, cause));
            }
            (_, None) => line.is_blank() || survey::is_comment(&line),
        };
        if !is_skipped {
            lines.put_back(vec![line]);
            break;
        }
    }
    Ok(declared)
}

/// `c1`, `c2` and so on; but the one column after an edge's names is its weight.
pub fn default_headings(width: usize, layout: Option<Layout>) -> Vec<String> {
    let mut headings = Vec::from_iter((1..=width.max(1)).map(|number| format!("c{number}")));
    if let (Some(Layout::Edges), 3) | (Some(Layout::Triples), 4) = (layout, width) {
        headings[width - 1] = "weight".into();
    }
    headings
}

/// Gives a heading to each column after the first that has cells and lacks one.
fn name_the_rest(mut headings: Vec<String>, rows: &[Cells]) -> Vec<String> {
    for (at, heading) in headings.iter_mut().enumerate().skip(1) {
        if heading.is_empty() && rows.iter().any(|cells| !cells.get(at).is_empty()) {
            *heading = format!("c{}", at + 1);
        }
    }
    headings
}

/// A column whose numbers do not show their decimal mark goes by the others.
fn kinds(
    import: &Import,
    headings: &[String],
    rows: &[Cells],
    separator: u8,
) -> Result<Vec<Kind>, String> {
    let of_column = |at| Kind::of(rows.iter().map(|cells| cells.get(at)));
    let mut kinds = Vec::from_iter((0..headings.len()).map(of_column));
    resolve(&import.texts, headings)?.into_iter().for_each(|at| kinds[at] = Kind::Text);
    let shown = [Decimal::Point, Decimal::Comma].map(|it| kinds.contains(&Kind::Number(it)));
    let common = match shown {
        [true, false] => Decimal::Point,
        [false, true] => Decimal::Comma,
        [false, false] if separator != b';' => Decimal::LikelyPoint,
        _ => Decimal::Unknown,
    };
    for kind in &mut kinds {
        if *kind == Kind::Number(Decimal::LikelyPoint) {
            *kind = Kind::Number(common);
        }
        *kind = as_asked(*kind, import);
    }
    Ok(kinds)
}

fn as_asked(kind: Kind, import: &Import) -> Kind {
    match (kind, import.decimal) {
        (Kind::Number(_), Some(',')) => Kind::Number(Decimal::Comma),
        (Kind::Number(_), Some(_)) => Kind::Number(Decimal::Point),
        _ => kind,
    }
}

struct Typed<'a> {
    cells: &'a Cells,
    kinds: &'a mut [Kind],
    import: &'a Import,
}

impl Row for Typed<'_> {
    #[inline]
    fn name(&self, column: usize) -> Result<Cow<'_, str>, String> {
        Ok(self.cells.get(column).into())
    }

    fn cell(&mut self, column: usize) -> Result<Cell, String> {
        let (cell, kind) = (self.cells.get(column), &mut self.kinds[column]);
        if *kind == Kind::Empty {
            *kind = as_asked(Kind::of([cell].into_iter()), self.import);
        }
        kind.read(cell)
    }
}
