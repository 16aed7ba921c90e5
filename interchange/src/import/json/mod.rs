//! Reads JSON: records on lines of their own, or in one array. A record is an object, whose keys
//! are the columns, or an array of cells.

mod document;
mod fields;

use std::borrow::Cow;

use atomspace::Result;
use foldhash::HashMap;

use self::document::Document;
use self::fields::Fields;
pub use self::fields::{cell_of_text, keyed_cells};
use super::headings::Headings;
use super::intake::Intake;
use super::layout::{SHOWN_ROWS, Sample};
use super::mapping::Mapping;
use crate::format::ending;
use crate::lines::{Line, Lines, SAMPLE_BYTES, SAMPLE_LINES};
use crate::source::Source;
use crate::{Fault, Place};

enum Records {
    Lines(Lines),
    Document(Document),
}

impl Records {
    /// `start` is the text's first part.
    fn new(source: Source, start: &str, skipped_lines: Option<u64>) -> Result<Self> {
        let mut lines = start.trim_start().split(['\n', '\r']);
        let first = lines.next().unwrap_or("").trim_end();
        let after_bracket = start.trim_start().strip_prefix('[').map(str::trim_start);
        let is_array = after_bracket.is_some_and(|rest| rest.starts_with(['{', '[', ']']));
        let is_indented = first.starts_with('{')
            && !first.ends_with('}')
            && lines
                .find(|line| !line.is_empty())
                .is_some_and(|line| !line.starts_with('{'));
        if skipped_lines.is_none() && (is_array || is_indented) {
            return Ok(Self::Document(Document::new(source)));
        }
        let mut lines = Lines::new(source);
        lines.skip_through(skipped_lines.unwrap_or(0))?;
        Ok(Self::Lines(lines))
    }

    fn read(&mut self, record: &mut Line) -> Result<bool> {
        match self {
            Self::Document(document) => document.read(record),
            Self::Lines(lines) => {
                while lines.read(record)? {
                    if !record.is_blank() {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }
}

fn parse(record: &Line) -> Result<Fields<'_>, String> {
    Fields::parse(record.checked()?)
}

pub fn read(source: Source, start: &str, intake: &mut Intake<'_>) -> Result<()> {
    let mut records = Records::new(source, start, intake.import.skipped_lines)?;
    let mut first_records = Vec::new();
    let mut record = Line::default();
    let mut bytes = 0;
    while first_records.len() < SAMPLE_LINES && bytes < SAMPLE_BYTES && records.read(&mut record)? {
        bytes += record.text.len();
        match parse(&record) {
            Err(cause) if !intake.import.skips_bad => return intake.reject(record.place(), cause),
            _ => first_records.push(std::mem::take(&mut record)),
        }
    }
    let Some(last) = first_records.last() else {
        return Ok(());
    };
    let parsed: Vec<Fields<'_>> = first_records
        .iter()
        .filter_map(|record| parse(record).ok())
        .collect();
    match &parsed[..] {
        [] => {
            return Err(Fault::malformed("none of its first records is JSON")
                .at(&intake.import.path, last.place()));
        }
        _ if !intake.import.columns.is_empty() => {}
        [Fields::Keyed(fields), ..]
            if fields
                .iter()
                .any(|(key, _)| ["@context", "@graph", "@id"].contains(&&**key)) =>
        {
            return Err(intake.error(Fault::OtherFormat {
                name: "JSON-LD",
                help: "convert it to Turtle or RDF/XML",
            }));
        }
        [Fields::Keyed(fields)] => {
            refuse_whole_document(fields).map_err(|fault| intake.error(fault))?
        }
        [Fields::Listed(_)]
            if intake.import.layout.is_none()
                && ending(&intake.import.path).is_some_and(|ending| ending == "json") =>
        {
            let help = "give --as edges or --as triples if it is one record, or put each item in an array of its own";
            return Err(intake.error(Fault::mismatch(
                "it is one array of cells, and no list of records",
                help,
            )));
        }
        _ => {}
    }

    let has_header_row =
        matches!(parsed[0], Fields::Listed(_)) && starts_with_header(&parsed[0], intake);
    let (sample, columns) = sample(&parsed, has_header_row);
    let mapping = Mapping::new(intake, &sample)?;
    let mut reader = Reader { mapping, columns };
    for record in &first_records[usize::from(has_header_row)..] {
        reader.write(record, intake)?;
    }
    while records.read(&mut record)? {
        reader.write(&record, intake)?;
    }
    Ok(())
}

/// A file's only object may hold all the records, in a layout that is not read.
fn refuse_whole_document(fields: &[(String, &str)]) -> Result<(), Fault> {
    let has = |name: &str| fields.iter().any(|(key, _)| key == name);
    let headings = Headings::new(fields.iter().map(|(key, _)| &**key));
    let names_atoms = match headings.ends() {
        Some(ends) => Some(ends.source),
        None => headings.id().or(headings.name()),
    };
    let (name, help) = if has("nodes") && (has("links") || has("edges")) {
        (
            "a node-link graph in JSON",
            "save it as GraphML, or import each array, as from `jq .nodes`",
        )
    } else if names_atoms.is_some_and(|column| !fields[column].1.starts_with(['{', '['])) {
        return Ok(());
    } else {
        (
            "one JSON object in place of a list of records",
            "take its array out, as with `jq .data`; in pandas give orient=\"records\"; \
             or give --columns if it is a record",
        )
    };
    Err(Fault::OtherFormat { name, help })
}

fn texts_of<'a>(cells: &[&'a str]) -> Vec<Cow<'a, str>> {
    cells
        .iter()
        .map(|raw| fields::text(raw).unwrap_or_default())
        .collect()
}

fn starts_with_header(first: &Fields<'_>, intake: &Intake<'_>) -> bool {
    let Fields::Listed(cells) = first else {
        return false;
    };
    intake.import.header.unwrap_or_else(|| {
        let texts = texts_of(cells);
        let headings = Headings::new(texts.iter().map(|text| &**text));
        headings.ends().is_some_and(|ends| !ends.is_weak)
            || headings.id().or(headings.name()) == Some(0)
    })
}

/// The first rows, and the column of each key if the records are objects.
fn sample(
    records: &[Fields<'_>],
    has_header_row: bool,
) -> (Sample, Option<HashMap<String, usize>>) {
    if let Fields::Listed(first) = &records[0] {
        let mut columns = vec![Vec::new(); first.len()];
        for record in &records[usize::from(has_header_row)..] {
            let Fields::Listed(cells) = record else {
                continue;
            };
            for (column, text) in columns.iter_mut().zip(texts_of(cells)) {
                column.push(text.into_owned());
            }
        }
        let headings = match has_header_row {
            true => Headings::new(texts_of(first).iter().map(|text| &**text)),
            false => Headings::numbered(first.len()),
        };
        return (
            Sample {
                headings,
                has_header: has_header_row,
                columns,
                index: None,
            },
            None,
        );
    }

    let mut keys: Vec<&str> = Vec::new();
    let mut positions = HashMap::default();
    let mut columns: Vec<Vec<String>> = Vec::new();
    for (row, record) in records.iter().enumerate() {
        let Fields::Keyed(fields) = record else {
            continue;
        };
        for (key, raw) in fields {
            let position = *positions.entry(key.clone()).or_insert_with(|| {
                keys.push(key);
                columns.push(Vec::new());
                keys.len() - 1
            });
            if row < SHOWN_ROWS {
                columns[position].resize(row, String::new());
            }
            columns[position].push(fields::text(raw).unwrap_or_default().into_owned());
        }
    }
    (
        Sample {
            headings: Headings::new(keys),
            has_header: true,
            columns,
            index: None,
        },
        Some(positions),
    )
}

struct Reader {
    mapping: Mapping,
    /// The column of each key, if the records are objects.
    columns: Option<HashMap<String, usize>>,
}

impl Reader {
    fn write(&mut self, record: &Line, intake: &mut Intake<'_>) -> Result<()> {
        let placed = parse(record).and_then(|fields| self.placed(fields, intake));
        match placed.and_then(|fields| self.write_fields(record.place(), &fields, intake)) {
            Ok(outcome) => outcome,
            Err(cause) => intake.reject(record.place(), cause),
        }
    }

    /// Each field with its column.
    fn placed<'a>(
        &mut self,
        fields: Fields<'a>,
        intake: &mut Intake<'_>,
    ) -> Result<Vec<(usize, &'a str)>, String> {
        match (fields, &mut self.columns) {
            (Fields::Listed(cells), None) if cells.len() == self.mapping.keys.len() => {
                Ok(cells.into_iter().enumerate().collect())
            }
            (Fields::Keyed(fields), Some(columns)) => {
                let mut placed = Vec::with_capacity(fields.len());
                for (key, raw) in fields {
                    let column = columns
                        .entry(key)
                        .or_insert_with_key(|key| self.mapping.add_column(intake, key));
                    placed.push((*column, raw));
                }
                Ok(placed)
            }
            _ => Err("it has not the form of the first record".into()),
        }
    }

    /// Only the record's own keys are visited, however many the file has. The outer error is the
    /// cause of a bad record.
    fn write_fields(
        &self,
        place: Place,
        fields: &[(usize, &str)],
        intake: &mut Intake<'_>,
    ) -> Result<Result<()>, String> {
        let mut names = Vec::new();
        let mut cells = Vec::new();
        for &(column, raw) in fields {
            let blame = |cause: String| self.mapping.blame(column, &cause);
            if let Some(key) = self.mapping.keys[column] {
                cells.push((key, fields::cell(raw, intake.hint(key)).map_err(blame)?));
            } else if self.mapping.naming.uses(column) {
                names.push((column, fields::name(raw).map_err(blame)?));
            }
        }
        Ok(self.mapping.write_row(intake, place, &names, cells))
    }
}
