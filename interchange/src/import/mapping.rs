//! Maps the columns of a table to the names of a row's atom and the keys of its values. CSV, JSON
//! and Parquet share this, so the options `--as`, `--columns`, `--ignore`, `--text` and `--numbers`
//! mean the same for all three.

use std::borrow::Cow;

use atomspace::{Result, Type, types};
use foldhash::HashSet;

use super::batch::{KeyId, Names, Shape};
use super::headings::{Heading, Headings, Role};
use super::layout::{LayoutChooser, Naming, Sample};
use super::sink::Sink;
use super::{Import, Layout, node_type, require_free_names};
use crate::conventions::DEFAULT_RELATION;
use crate::error::{RecordResult, quoted};
use crate::import::cell::{Cell, Declared, Hint};
use crate::{Fault, Place};

/// A row of a format that has types of its own, such as JSON or Parquet.
#[derive(Default)]
pub struct DecodedRow<'a> {
    /// Each name, with its column.
    pub names: Vec<(usize, Cow<'a, str>)>,
    pub cells: Vec<(KeyId, Cell<'a>)>,
}

/// What becomes of each column.
pub struct Mapping {
    pub naming: Naming,
    pub headings: Headings,
    /// For each column, the key that its cells go under.
    pub keys: Vec<Option<KeyId>>,
    shape: Shape,
}

/// The columns that an option names, by heading or by position from 1.
fn resolve(wanted: &[String], headings: &Headings) -> Result<Vec<usize>, Fault> {
    let mut columns = Vec::new();
    for list in wanted {
        // A heading may have a comma of its own.
        if let Some(column) = find_column(list, headings) {
            columns.push(column);
            continue;
        }
        for name in list.split(',') {
            let column = find_column(name, headings);
            columns.push(column.ok_or_else(|| no_such_column(name, headings))?);
        }
    }
    Ok(columns)
}

fn find_column(name: &str, headings: &Headings) -> Option<usize> {
    if let Some(column) = headings.position(name) {
        return Some(column);
    }
    let column = name.parse::<usize>().ok()?.checked_sub(1)?;
    (column < headings.len()).then_some(column)
}

fn no_such_column(name: &str, headings: &Headings) -> Fault {
    let known: Vec<String> = headings
        .iter()
        .take(20)
        .map(|heading| quoted(&heading.text))
        .collect();
    let help = format!("its columns are {}", known.join(", "));
    Fault::mismatch(format!("it has no column {}", quoted(name)), help)
}

/// The columns that the options or Neo4j's headings leave out.
fn ignored_columns(import: &Import, headings: &Headings) -> Result<Vec<usize>, Fault> {
    let mut ignored = resolve(&import.ignored, headings)?;
    ignored.extend((0..headings.len()).filter(|&column| headings[column].role == Role::Ignored));
    Ok(ignored)
}

impl Import {
    /// The layout that `--as` asks for, or that the number of `--columns` implies.
    pub(super) fn asked_layout(&self) -> Option<Layout> {
        let count = self.columns.iter().flat_map(|list| list.split(',')).count();
        let by_count = Layout::ALL
            .into_iter()
            .find(|layout| layout.naming_columns() == count);
        self.layout.or(by_count)
    }

    pub(super) fn has_edge_options(&self) -> bool {
        self.source_type.is_some() || self.target_type.is_some()
    }
}

fn choose_naming(import: &Import, sample: &Sample, ignored: &[usize]) -> Result<Naming, Fault> {
    let too_few = |found: usize| {
        let cause = format!(
            "a table takes one column of names, edges two and triples three, but there are {found}"
        );
        let help = match sample.width() {
            1 => "if a line has several cells, say what is between them, as in --separator space",
            _ => "give --as and --columns that agree",
        };
        Fault::mismatch(cause, help)
    };
    let asked = resolve(&import.columns, &sample.headings)?;
    if !asked.is_empty() {
        let fits = |naming: &Naming| import.layout.is_none_or(|layout| layout == naming.layout());
        return Naming::of_columns(&asked)
            .filter(fits)
            .ok_or_else(|| too_few(asked.len()));
    }
    let mut layout = import.layout;
    if layout.is_none() && sample.headings.ends().is_none() {
        if import.has_edge_options() && (sample.has_header || sample.width() != 3) {
            layout = Some(Layout::Edges);
        } else if import.key.is_some() {
            layout = Some(Layout::Table);
        }
    }
    match LayoutChooser::new(sample, ignored).choose(layout) {
        Some(Ok(naming)) => Ok(naming),
        Some(Err(ambiguity)) => Err(ambiguity.into_fault(sample, import)),
        None => Err(too_few(sample.width().saturating_sub(ignored.len()))),
    }
}

impl Mapping {
    /// Declares the keys, and tells the report how the rows are read.
    pub fn new(sink: &mut Sink<'_>, sample: &Sample) -> Result<Self> {
        let import = sink.import;
        let in_file = |fault: Fault| fault.in_file(&import.path);
        let ignored = ignored_columns(import, &sample.headings).map_err(in_file)?;
        let naming = choose_naming(import, sample, &ignored).map_err(in_file)?;
        check_options_fit(import, naming).map_err(in_file)?;

        let headings = sample.headings.clone();
        let shape = shape(import, &headings, naming)?;
        let mut mapping = Self {
            naming,
            headings,
            keys: Vec::new(),
            shape,
        };
        sink.note(mapping.describe());
        sink.schema.joined_key = import.key.clone();
        sink.schema.is_named_by_default = import.asked_layout().is_none()
            && matches!(naming, Naming::Node(column) if mapping.headings.name() != Some(column));
        mapping
            .declare_keys(sink, sample, &ignored)
            .map_err(in_file)?;
        Ok(mapping)
    }

    fn declare_keys(
        &mut self,
        sink: &mut Sink<'_>,
        sample: &Sample,
        ignored: &[usize],
    ) -> Result<(), Fault> {
        let texts = resolve(&sink.import.texts, &self.headings)?;
        let rounded = resolve(&sink.import.numbers, &self.headings)?;
        let naming = self.naming.columns();
        let has_weight =
            !sample.has_header && naming.len() > 1 && sample.width() == naming.len() + 1;
        let mut seen = HashSet::default();
        for (column, heading) in self.headings.iter().enumerate() {
            self.keys.push(None);
            if naming.contains(&column) || ignored.contains(&column) {
                continue;
            }
            let is_index = column == 0 || sample.index == Some(column);
            let name = match &*heading.key {
                _ if has_weight && column == naming.len() => "weight".into(),
                "" if is_index && sample.holds_numbers(column) => {
                    sink.note("the unnamed column of row numbers left out");
                    continue;
                }
                "" => format!("c{}", column + 1),
                key => key.into(),
            };
            if !seen.insert(name.clone()) {
                let cause = format!("two columns have the heading {}", quoted(&name));
                return Err(Fault::mismatch(
                    cause,
                    format!("rename one, or give --ignore {}", column + 1),
                ));
            }
            let hint = match heading.role {
                _ if texts.contains(&column) => Hint::Text,
                _ if rounded.contains(&column) => Hint::Rounded,
                Role::Property {
                    scalar: Declared::Text,
                    ..
                }
                | Role::Id => Hint::Text,
                _ => Hint::None,
            };
            self.keys[column] = sink.key(&name, hint);
        }
        Ok(())
    }

    /// Adds a column of values that the first rows did not have, and returns its position.
    pub fn add_column(&mut self, sink: &mut Sink<'_>, heading: &str) -> usize {
        self.headings.push(Heading::plain(heading));
        self.keys.push(sink.named_key(heading));
        self.keys.len() - 1
    }

    fn describe(&self) -> String {
        let label = |column: usize| match &*self.headings[column].text {
            "" => format!("column {}", column + 1),
            text => quoted(text),
        };
        let typed = |column: usize, ty: Type| match ty {
            types::ConceptNode => label(column),
            other => format!("{} ({other})", label(column)),
        };
        let [source_type, target_type] = self.shape.end_types();
        match self.naming {
            Naming::Node(name) => format!("nodes from {}", typed(name, source_type)),
            Naming::Edge { source, target } => {
                format!(
                    "edges from {} to {}",
                    typed(source, source_type),
                    typed(target, target_type)
                )
            }
            Naming::Triple {
                source,
                relation,
                target,
            } => format!(
                "triples from {} by {} to {}",
                typed(source, source_type),
                label(relation),
                typed(target, target_type)
            ),
        }
    }

    /// Starts the record of a row. If a name is missing, it rejects the row and returns `false`.
    #[inline]
    pub fn begin_row<'a>(
        &self,
        sink: &mut Sink<'_>,
        place: Place,
        name: impl Fn(usize) -> &'a str,
    ) -> Result<bool> {
        let import = sink.import;
        let names = match self.naming {
            Naming::Node(column) => Names::node(name(column)),
            Naming::Edge { source, target } => Names {
                source: name(source),
                relation: &import.relation,
                target: name(target),
            },
            Naming::Triple {
                source,
                relation,
                target,
            } => Names {
                source: name(source),
                relation: name(relation),
                target: name(target),
            },
        };
        let missing = match self.naming {
            Naming::Node(source) | Naming::Edge { source, .. } | Naming::Triple { source, .. }
                if names.source.is_empty() =>
            {
                source
            }
            Naming::Triple { relation, .. } if names.relation.is_empty() => relation,
            Naming::Edge { target, .. } | Naming::Triple { target, .. }
                if names.target.is_empty() =>
            {
                target
            }
            _ => {
                sink.record(place, self.shape, names)?;
                return Ok(true);
            }
        };
        sink.reject(place, self.in_column(missing, "the name is missing"))?;
        Ok(false)
    }

    /// Writes a decoded row, or rejects it if decoding has failed.
    pub fn write_row(
        &self,
        sink: &mut Sink<'_>,
        place: Place,
        row: RecordResult<DecodedRow<'_>>,
    ) -> Result<()> {
        let DecodedRow { names, cells } = match row {
            Ok(row) => row,
            Err(cause) => return sink.reject(place, cause),
        };
        let name = |wanted| match names.iter().find(|(column, _)| *column == wanted) {
            Some((_, name)) => &**name,
            None => "",
        };
        if self.begin_row(sink, place, name)? {
            for (key, cell) in cells {
                sink.cell(key, cell);
            }
        }
        Ok(())
    }

    /// Puts a column's heading before the cause of a bad record.
    pub fn in_column(&self, column: usize, cause: &str) -> String {
        format!("column {}: {cause}", quoted(&self.headings[column].text))
    }
}

fn check_options_fit(import: &Import, naming: Naming) -> Result<(), Fault> {
    let option = match naming {
        Naming::Edge { .. } => return Ok(()),
        _ if import.relation != DEFAULT_RELATION => "--relation is",
        Naming::Node(_) if import.has_edge_options() => "--source-type and --target-type are",
        _ => return Ok(()),
    };
    let rows = if naming.layout() == Layout::Table {
        "a table"
    } else {
        "triples"
    };
    let cause = format!("{option} for edges, but the rows are read as {rows}");
    Err(Fault::mismatch(cause, "give --as edges"))
}

/// The kind of atom that the rows become. An option's type takes precedence over that of a Neo4j ID
/// space.
fn shape(import: &Import, headings: &Headings, naming: Naming) -> Result<Shape> {
    let type_of = |column: usize, own: Option<Type>| match (own, &headings[column].id_space) {
        (Some(ty), _) => Ok(ty),
        (None, Some(space)) if import.node_type == types::ConceptNode => {
            node_type(space).and_then(require_free_names)
        }
        (None, _) => Ok(import.node_type),
    };
    Ok(match naming {
        Naming::Node(column) => Shape::Node(type_of(column, None)?),
        Naming::Edge { source, target } | Naming::Triple { source, target, .. } => Shape::Edge {
            source: type_of(source, import.source_type)?,
            target: type_of(target, import.target_type)?,
        },
    })
}
