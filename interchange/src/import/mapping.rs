//! Says which columns name a row's atom and which become its values, for every format with rows.

use std::borrow::Cow;

use atomspace::{Result, Type, types};
use foldhash::HashSet;

use super::batch::{KeyId, Names, Shape};
use super::headings::{Declared, Heading, Headings, Role};
use super::intake::{Cell, Hint, Intake};
use super::layout::{Chooser, Naming, Sample};
use super::{DEFAULT_RELATION, Import, Layout, node_type, taking_any_name};
use crate::{Fault, Place, quoted};

pub struct Mapping {
    pub naming: Naming,
    pub headings: Headings,
    /// For each column, the key that its cells go under.
    pub keys: Vec<Option<KeyId>>,
    shape: Shape,
}

/// The columns that an option names by heading, or by position from 1.
pub fn resolve(wanted: &[String], headings: &Headings) -> Result<Vec<usize>, Fault> {
    let find = |name: &str| {
        let position = name
            .parse::<usize>()
            .ok()
            .and_then(|number| number.checked_sub(1));
        headings
            .position(name)
            .or(position.filter(|&column| column < headings.0.len()))
    };
    let mut columns = Vec::new();
    for list in wanted {
        // A heading may have a comma of its own.
        let names = if find(list).is_some() {
            vec![&**list]
        } else {
            list.split(',').collect()
        };
        for name in names {
            columns.push(find(name).ok_or_else(|| {
                let known = headings
                    .0
                    .iter()
                    .take(20)
                    .map(|heading| quoted(&heading.text));
                let help = format!("its columns are {}", known.collect::<Vec<_>>().join(", "));
                Fault::mismatch(format!("it has no column {}", quoted(name)), help)
            })?);
        }
    }
    Ok(columns)
}

/// The columns that the options or Neo4j's headings leave out.
pub fn ignored_columns(import: &Import, headings: &Headings) -> Result<Vec<usize>, Fault> {
    let mut ignored = resolve(&import.ignored, headings)?;
    ignored
        .extend((0..headings.0.len()).filter(|&column| headings.0[column].role == Role::Ignored));
    Ok(ignored)
}

impl Import {
    /// The layout that the options ask for, in so many words or not.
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
    let choice = Chooser::new(sample, ignored).choose(layout);
    let choice = choice.ok_or_else(|| too_few(sample.width().saturating_sub(ignored.len())))?;
    choice.map_err(|doubt| doubt.into_fault(sample, import))
}

impl Mapping {
    /// Declares the keys, and tells the report how the rows are read.
    pub fn new(intake: &mut Intake<'_>, sample: &Sample) -> Result<Self> {
        let import = intake.import;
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
        intake.schema.reading.push(mapping.describe());
        intake.schema.joined_key = import.key.clone();
        intake.schema.is_named_by_default = import.asked_layout().is_none()
            && matches!(naming, Naming::Node(column) if mapping.headings.name() != Some(column));
        mapping
            .declare_keys(intake, sample, &ignored)
            .map_err(in_file)?;
        Ok(mapping)
    }

    fn declare_keys(
        &mut self,
        intake: &mut Intake<'_>,
        sample: &Sample,
        ignored: &[usize],
    ) -> Result<(), Fault> {
        let texts = resolve(&intake.import.texts, &self.headings)?;
        let rounded = resolve(&intake.import.numbers, &self.headings)?;
        let naming = self.naming.columns();
        let has_weight =
            !sample.has_header && naming.len() > 1 && sample.width() == naming.len() + 1;
        let mut seen = HashSet::default();
        for (column, heading) in self.headings.0.iter().enumerate() {
            self.keys.push(None);
            if naming.contains(&column) || ignored.contains(&column) {
                continue;
            }
            let is_index = column == 0 || sample.index == Some(column);
            let name = match &*heading.key {
                _ if has_weight && column == naming.len() => "weight".into(),
                "" if is_index && sample.holds_numbers(column) => {
                    intake
                        .schema
                        .reading
                        .push("the unnamed column of row numbers left out".into());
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
            self.keys[column] = intake.key(&name, hint);
        }
        Ok(())
    }

    /// Takes a column that the first rows did not have as one of values.
    pub fn add_column(&mut self, intake: &mut Intake<'_>, heading: &str) -> usize {
        self.headings.0.push(Heading::plain(heading));
        self.keys.push(intake.named_key(heading));
        self.keys.len() - 1
    }

    fn describe(&self) -> String {
        let label = |column: usize| match &*self.headings.0[column].text {
            "" => format!("column {}", column + 1),
            text => quoted(text),
        };
        let typed = |column: usize, ty: Type| match ty {
            types::ConceptNode => label(column),
            other => format!("{} ({other})", label(column)),
        };
        let (source_type, target_type) = match self.shape {
            Shape::Node(ty) => (ty, ty),
            Shape::Edge { source, target } | Shape::Statement { source, target } => {
                (source, target)
            }
        };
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

    /// Starts the record of a row, or rejects it if a name is missing. Says whether it did start.
    #[inline]
    pub fn start_record<'a>(
        &self,
        intake: &mut Intake<'_>,
        place: Place,
        name: impl Fn(usize) -> &'a str,
    ) -> Result<bool> {
        let import = intake.import;
        let (names, is_whole) = match self.naming {
            Naming::Node(column) => (Names::node(name(column)), true),
            Naming::Edge { source, target } => {
                let names = Names {
                    source: name(source),
                    relation: &import.relation,
                    target: name(target),
                };
                (names, !names.target.is_empty())
            }
            Naming::Triple {
                source,
                relation,
                target,
            } => {
                let names = Names {
                    source: name(source),
                    relation: name(relation),
                    target: name(target),
                };
                (
                    names,
                    !names.target.is_empty() && !names.relation.is_empty(),
                )
            }
        };
        if is_whole && !names.source.is_empty() {
            intake.record(place, self.shape, names)?;
            return Ok(true);
        }
        let missing = self
            .naming
            .columns()
            .into_iter()
            .find(|&column| name(column).is_empty());
        intake.reject(
            place,
            self.blame(missing.expect("a name is empty"), "the name is missing"),
        )?;
        Ok(false)
    }

    /// Writes a row whose names, each with its column, and whose cells have been decoded.
    pub fn write_row(
        &self,
        intake: &mut Intake<'_>,
        place: Place,
        names: &[(usize, Cow<'_, str>)],
        cells: Vec<(KeyId, Cell<'_>)>,
    ) -> Result<()> {
        let name = |wanted| {
            names
                .iter()
                .find(|(column, _)| *column == wanted)
                .map_or("", |(_, name)| name)
        };
        if self.start_record(intake, place, name)? {
            for (key, cell) in cells {
                intake.cell(key, cell);
            }
        }
        Ok(())
    }

    /// The cause of a bad record, with its column.
    pub fn blame(&self, column: usize, cause: &str) -> String {
        format!("column {}: {cause}", quoted(&self.headings.0[column].text))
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

/// An option's type goes before that of a Neo4j ID space.
fn shape(import: &Import, headings: &Headings, naming: Naming) -> Result<Shape> {
    let type_of = |column: usize, own: Option<Type>| match (own, &headings.0[column].id_space) {
        (Some(ty), _) => Ok(ty),
        (None, Some(space)) if import.node_type == types::ConceptNode => {
            node_type(space).and_then(taking_any_name)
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
