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
use crate::error::RecordResult;
use crate::format::extension;
use crate::import::headings::Headings;
use crate::import::layout::{SHOWN_ROWS, Sample};
use crate::import::mapping::{DecodedRow, Mapping};
use crate::import::sink::Sink;
use crate::limits::{SAMPLE_BYTES, SAMPLE_LINES};
use crate::lines::{Line, Lines};
use crate::source::Source;
use crate::{Fault, Import};

enum Records {
    Lines(Lines),
    Document(Document),
}

impl Records {
    /// Chooses by `start`, the beginning of the text, between JSON Lines and one document.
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

fn parse(record: &Line) -> RecordResult<Fields<'_>> {
    Fields::parse(record.checked()?)
}

pub fn read(source: Source, start: &str, sink: &mut Sink<'_>) -> Result<()> {
    let mut records = Records::new(source, start, sink.import.skipped_lines)?;
    let mut first_records = Vec::new();
    let mut record = Line::default();
    let mut bytes = 0;
    while first_records.len() < SAMPLE_LINES && bytes < SAMPLE_BYTES && records.read(&mut record)? {
        bytes += record.text.len();
        match parse(&record) {
            Err(cause) if !sink.import.skips_bad => return sink.reject(record.place(), cause),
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
    if parsed.is_empty() {
        let fault = Fault::malformed("none of its first records is JSON");
        return Err(fault.at(&sink.import.path, last.place()));
    }
    if sink.import.columns.is_empty() {
        refuse_other_layouts(sink.import, &parsed).map_err(|fault| sink.error(fault))?;
    }

    let has_header_row = starts_with_header(&parsed[0], sink);
    let mut columns = None;
    let sample = match &parsed[0] {
        Fields::Array(first) => sample_of_arrays(first, &parsed, has_header_row),
        Fields::Object(_) => sample_of_objects(&parsed, columns.insert(HashMap::default())),
    };
    let mapping = Mapping::new(sink, &sample)?;

    let mut reader = Reader { mapping, columns };
    for record in &first_records[usize::from(has_header_row)..] {
        reader.write(record, sink)?;
    }
    while records.read(&mut record)? {
        reader.write(&record, sink)?;
    }
    Ok(())
}

/// Fails if the first records show that the file is JSON-LD, or anything but a list of records.
fn refuse_other_layouts(import: &Import, records: &[Fields<'_>]) -> Result<(), Fault> {
    let is_linked_data = |key: &str| ["@context", "@graph", "@id"].contains(&key);
    match records {
        [Fields::Object(fields), ..] if fields.iter().any(|(key, _)| is_linked_data(key)) => {
            Err(Fault::OtherFormat {
                name: "JSON-LD",
                help: "convert it to Turtle or RDF/XML",
            })
        }
        [Fields::Object(fields)] => refuse_whole_document(fields),
        [Fields::Array(_)]
            if import.layout.is_none() && extension(&import.path).as_deref() == Some("json") =>
        {
            let cause = "it is one array of cells, and no list of records";
            let help = "give --as edges or --as triples if it is one record, \
or put each item in an array of its own";
            Err(Fault::mismatch(cause, help))
        }
        _ => Ok(()),
    }
}

/// Fails unless a file's only object is itself a record, and not a wrapper around the records.
fn refuse_whole_document(fields: &[(String, &str)]) -> Result<(), Fault> {
    let has = |name: &str| fields.iter().any(|(key, _)| key == name);
    let headings = Headings::new(fields.iter().map(|(key, _)| &**key));
    let name_column = match headings.ends() {
        Some(ends) => Some(ends.source),
        None => headings.id().or(headings.name()),
    };
    if has("nodes") && (has("links") || has("edges")) {
        return Err(Fault::OtherFormat {
            name: "a node-link graph in JSON",
            help: "save it as GraphML, or import each array, as from `jq .nodes`",
        });
    }
    if let Some(column) = name_column {
        let (_, raw_name) = fields[column];
        if !raw_name.starts_with(['{', '[']) {
            return Ok(());
        }
    }
    Err(Fault::OtherFormat {
        name: "one JSON object in place of a list of records",
        help: "take its array out, as with `jq .data`; in pandas give orient=\"records\"; \
or give --columns if it is a record",
    })
}

fn texts_of<'a>(cells: &[&'a str]) -> Vec<Cow<'a, str>> {
    cells
        .iter()
        .map(|raw| fields::text(raw).unwrap_or_default())
        .collect()
}

fn starts_with_header(first: &Fields<'_>, sink: &Sink<'_>) -> bool {
    let Fields::Array(cells) = first else {
        return false;
    };
    sink.import.header.unwrap_or_else(|| {
        let texts = texts_of(cells);
        let headings = Headings::new(texts.iter().map(|text| &**text));
        headings.ends().is_some_and(|ends| !ends.is_ambiguous)
            || headings.id().or(headings.name()) == Some(0)
    })
}

/// The sample of records that are arrays. `first` is the first of them.
fn sample_of_arrays(first: &[&str], records: &[Fields<'_>], has_header: bool) -> Sample {
    let mut columns = vec![Vec::new(); first.len()];
    for record in &records[usize::from(has_header)..] {
        if let Fields::Array(cells) = record {
            for (column, text) in columns.iter_mut().zip(texts_of(cells)) {
                column.push(text.into_owned());
            }
        }
    }

    let headings = if has_header {
        Headings::new(texts_of(first).iter().map(|text| &**text))
    } else {
        Headings::numbered(first.len())
    };
    Sample {
        headings,
        has_header,
        columns,
        index: None,
    }
}

/// The sample of records that are objects. `positions` gets the column of each key.
fn sample_of_objects(records: &[Fields<'_>], positions: &mut HashMap<String, usize>) -> Sample {
    let mut keys: Vec<&str> = Vec::new();
    let mut columns: Vec<Vec<String>> = Vec::new();
    for (row, record) in records.iter().enumerate() {
        let Fields::Object(fields) = record else {
            continue;
        };
        for (key, raw) in fields {
            let position = *positions.entry(key.clone()).or_insert(keys.len());
            if position == keys.len() {
                keys.push(key);
                columns.push(Vec::new());
            }
            // The rows that an error shows must line up, so a missing key leaves an empty cell.
            if row < SHOWN_ROWS {
                columns[position].resize(row, String::new());
            }
            columns[position].push(fields::text(raw).unwrap_or_default().into_owned());
        }
    }
    Sample {
        headings: Headings::new(keys),
        has_header: true,
        columns,
        index: None,
    }
}

struct Reader {
    mapping: Mapping,
    /// The column of each key, if the records are objects.
    columns: Option<HashMap<String, usize>>,
}

impl Reader {
    fn write(&mut self, record: &Line, sink: &mut Sink<'_>) -> Result<()> {
        let row = self.decode(record, sink);
        self.mapping.write_row(sink, record.place(), row)
    }

    /// Parses a record into a row. It visits only that record's keys, however many the file has.
    fn decode<'a>(
        &mut self,
        record: &'a Line,
        sink: &mut Sink<'_>,
    ) -> RecordResult<DecodedRow<'a>> {
        let mut row = DecodedRow::default();
        for (column, raw) in self.with_columns(parse(record)?, sink)? {
            let in_column = |cause: String| self.mapping.in_column(column, &cause);
            if let Some(key) = self.mapping.keys[column] {
                let cell = fields::cell(raw, sink.hint(key)).map_err(in_column)?;
                row.cells.push((key, cell));
            } else if self.mapping.naming.uses(column) {
                row.names
                    .push((column, fields::name(raw).map_err(in_column)?));
            }
        }
        Ok(row)
    }

    /// Each field with its column.
    fn with_columns<'a>(
        &mut self,
        fields: Fields<'a>,
        sink: &mut Sink<'_>,
    ) -> RecordResult<Vec<(usize, &'a str)>> {
        match (fields, &mut self.columns) {
            (Fields::Array(cells), None) if cells.len() == self.mapping.keys.len() => {
                Ok(cells.into_iter().enumerate().collect())
            }
            (Fields::Object(fields), Some(columns)) => {
                let mut placed = Vec::with_capacity(fields.len());
                for (key, raw) in fields {
                    let column = columns
                        .entry(key)
                        .or_insert_with_key(|key| self.mapping.add_column(sink, key));
                    placed.push((*column, raw));
                }
                Ok(placed)
            }
            _ => Err("it has not the form of the first record".into()),
        }
    }
}
