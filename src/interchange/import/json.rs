//! Reads JSON Lines: on each line an object, whose keys are the columns, or an array of cells.

use std::borrow::Cow;
use std::fmt;

use atomspace::{Result, Value};
use foldhash::HashMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::batch::Datum;
use super::delimited::default_headings;
use super::intake::Intake;
use super::mapping::{Cell, Mapping, Row, resolve};
use super::numbers::is_identifier;
use super::source::{Line, Lines};
use super::{Layout, quoted, survey};

pub fn read(mut lines: Lines, intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    let sample = lines.sample(survey::SAMPLE)?;
    let (mut headings, mut columns) = (Vec::new(), HashMap::<String, usize>::default());
    let (mut array_len, mut first_fault) = (None, None);
    for line in sample.iter().filter(|line| !line.is_blank()) {
        let fields =
            parse(line).map_err(|cause| _ = first_fault.get_or_insert((line.place(), cause)));
        match fields {
            Ok(Fields::Keyed(fields)) => fields.into_iter().for_each(|(key, _)| {
                columns.entry(key).or_insert_with_key(|key| {
                    headings.push(key.clone());
                    headings.len() - 1
                });
            }),
            Ok(Fields::Listed(cells)) => array_len = array_len.or(Some(cells.len())),
            Err(()) => {}
        }
    }
    let mut layout = import.layout;
    match (array_len.filter(|_| headings.is_empty()), first_fault) {
        (_, Some((place, cause))) if !import.skips_bad => return intake.refuse(place, cause),
        (Some(len), _) => {
            let usual = [Layout::Edges, Layout::Triples].get(len.wrapping_sub(2)).copied();
            layout = layout.or(usual.filter(|_| import.columns.is_empty()));
            headings = default_headings(len, layout);
        }
        (None, None) if sample.iter().all(Line::is_blank) => return Ok(()),
        (None, _) => {}
    }
    let texts = resolve(&import.texts, &headings).map_err(|cause| intake.failure(cause))?;
    let mut mapping =
        Mapping::new(import, headings, layout, None).map_err(|cause| intake.failure(cause))?;
    intake.report.reading = mapping.describe();

    let (mut line, usual) = (Line::default(), mapping.valued.clone());
    let first_late = mapping.headings.len();
    while lines.read(&mut line)? {
        if line.is_blank() {
            continue;
        }
        intake.record(line.place(), |batch| {
            let mut cells = match parse(&line)? {
                Fields::Listed(cells) if columns.is_empty() && cells.len() == first_late => {
                    cells.into_iter().enumerate().collect()
                }
                Fields::Keyed(fields) if !columns.is_empty() => {
                    let column = |key: &String| {
                        mapping.headings.push(key.clone());
                        mapping.headings.len() - 1
                    };
                    place_fields(fields, &mut columns, column)
                }
                _ => return Err("it has not the form of the first record".into()),
            };
            cells.sort_by_key(|(column, _)| *column);
            if let Some(twice) = cells.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(format!(
                    "it has the key {} twice",
                    quoted(&mapping.headings[twice[0].0])
                ));
            }
            // Only the row's own keys are visited, however many the file has.
            let present = cells.iter().map(|(column, _)| *column);
            mapping.valued =
                present.filter(|at| *at >= first_late || usual.binary_search(at).is_ok()).collect();
            mapping.write(&mut Object { cells, texts: &texts }, batch)
        })?;
    }
    Ok(())
}

/// Each field with its column. `add_column` makes one for a key that is new.
fn place_fields<'a>(
    fields: Vec<(String, &'a str)>,
    columns: &mut HashMap<String, usize>,
    mut add_column: impl FnMut(&String) -> usize,
) -> Vec<(usize, &'a str)> {
    let place = |(key, raw)| (*columns.entry(key).or_insert_with_key(&mut add_column), raw);
    fields.into_iter().map(place).collect()
}

/// The values of a line as they were typed, in their order.
enum Fields<'a> {
    Keyed(Vec<(String, &'a str)>),
    Listed(Vec<&'a str>),
}

fn parse(line: &Line) -> Result<Fields<'_>, String> {
    let help = "help: JSON Lines has one whole object on each line";
    match serde_json::from_str(line.checked()?) {
        Ok(Fields::Listed(cells)) if cells.first().is_some_and(|it| it.starts_with('{')) => {
            Err(format!("it is an array of objects\n{help}"))
        }
        Ok(fields) => Ok(fields),
        Err(error) if error.is_eof() => Err(format!("the record does not end on its line\n{help}")),
        Err(_) if ["NaN", "Infinity"].iter().any(|word| line.text.contains(word)) => {
            Err("it is not JSON, which has no NaN and no Infinity\nhelp: write null for those"
                .into())
        }
        Err(error) => Err(error.to_string().replace("at line 1 column", "at character")),
    }
}

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'a> Visitor<'a> for FieldsVisitor {
    type Value = Fields<'a>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Fields<'a>, A::Error> {
        let fields = std::iter::from_fn(|| map.next_entry::<String, &RawValue>().transpose());
        fields
            .map(|field| field.map(|(key, raw)| (key, raw.get())))
            .collect::<Result<_, _>>()
            .map(Fields::Keyed)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Fields<'a>, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<&RawValue>().transpose());
        items.map(|item| item.map(RawValue::get)).collect::<Result<_, _>>().map(Fields::Listed)
    }
}

struct Object<'a> {
    /// In the order of their columns.
    cells: Vec<(usize, &'a str)>,
    texts: &'a [usize],
}

impl Object<'_> {
    fn raw(&self, column: usize) -> &str {
        self.cells
            .binary_search_by_key(&column, |cell| cell.0)
            .map_or("null", |at| self.cells[at].1)
    }
}

fn text(raw: &str) -> Result<String, String> {
    serde_json::from_str(raw).map_err(|_| format!("{} is not valid Unicode", quoted(raw)))
}

impl Row for Object<'_> {
    fn name(&self, column: usize) -> Result<Cow<'_, str>, String> {
        match self.raw(column) {
            "null" => Ok("".into()),
            raw if raw.starts_with('"') => text(raw).map(Cow::Owned),
            raw if raw.starts_with(['{', '[']) => Err(format!("{} is not a name", quoted(raw))),
            raw => Ok(raw.into()),
        }
    }

    fn cell(&mut self, column: usize) -> Result<Cell, String> {
        let raw = self.raw(column);
        let value = match raw.as_bytes()[0] {
            b'n' => return Ok(Cell::Absent),
            b'"' => Value::from([text(raw)?]),
            _ if self.texts.contains(&column) || is_identifier(raw) => raw.into(),
            b't' | b'f' => [raw == "true"].into(),
            b'[' => list(raw).unwrap_or_else(|| raw.into()),
            _ => match raw.parse() {
                Ok(number) => return Ok(Cell::Datum(Datum::Number(number))),
                Err(_) => raw.into(),
            },
        };
        Ok(Cell::Datum(Datum::Other(value)))
    }
}

/// An array of numbers, of strings or of truth values. Among numbers `null` is NaN.
fn list(raw: &str) -> Option<Value> {
    let numbers = serde_json::from_str::<Vec<Option<f64>>>(raw).ok();
    let numbers =
        numbers.map(|all| Value::Float(all.into_iter().map(|it| it.unwrap_or(f64::NAN)).collect()));
    numbers
        .or_else(|| serde_json::from_str::<Vec<String>>(raw).ok().map(Value::from))
        .or_else(|| serde_json::from_str::<Vec<bool>>(raw).ok().map(Value::from))
}
