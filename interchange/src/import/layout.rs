//! Infers the layout of a table: which columns name a row's atom, and whether that is a node, an
//! edge or a triple. Headings decide, if there are any. Without headings, two or three columns are
//! taken for edges or triples only if their cells allow no other reading. In every other case the
//! result is an [`Ambiguity`], which shows the user the first rows under each reading.

use foldhash::HashSet;

use super::headings::{Ends, Headings, is_id};
use super::stats::{ColumnStats, Kind};
use super::{Import, Layout, numbers};
use crate::error::quoted;
use crate::{Fault, Reading};

/// The rows that an error shows under each possible reading.
pub const SHOWN_ROWS: usize = 3;
/// The values that it shows of each row.
const SHOWN_VALUES: usize = 4;

/// The first rows of a file, as text.
pub struct Sample {
    pub headings: Headings,
    pub has_header: bool,
    /// Each column's cells. Past the rows that are shown, empty ones may be left out.
    pub columns: Vec<Vec<String>>,
    /// The column that the file itself marks as the names of its rows.
    pub index: Option<usize>,
}

/// The columns that name a row's atom.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Node(usize),
    Edge {
        source: usize,
        target: usize,
    },
    Triple {
        source: usize,
        relation: usize,
        target: usize,
    },
}

/// What the file leaves open, and the namings that it could mean.
pub struct Ambiguity {
    pub question: &'static str,
    pub namings: Vec<Naming>,
}

impl Naming {
    pub fn of_columns(columns: &[usize]) -> Option<Self> {
        match *columns {
            [name] => Some(Self::Node(name)),
            [source, target] => Some(Self::Edge { source, target }),
            [source, relation, target] => Some(Self::Triple {
                source,
                relation,
                target,
            }),
            _ => None,
        }
    }

    /// In the order of `--columns`.
    pub fn columns(self) -> Vec<usize> {
        match self {
            Self::Node(name) => vec![name],
            Self::Edge { source, target } => vec![source, target],
            Self::Triple {
                source,
                relation,
                target,
            } => vec![source, relation, target],
        }
    }

    #[inline]
    pub fn uses(self, column: usize) -> bool {
        match self {
            Self::Node(name) => column == name,
            Self::Edge { source, target } => [source, target].contains(&column),
            Self::Triple {
                source,
                relation,
                target,
            } => [source, relation, target].contains(&column),
        }
    }

    pub fn layout(self) -> Layout {
        Layout::ALL[self.columns().len() - 1]
    }
}

impl Sample {
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.columns[column]
            .iter()
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    pub fn is_empty(&self, column: usize) -> bool {
        self.cells(column).next().is_none()
    }

    pub fn holds_numbers(&self, column: usize) -> bool {
        let stats = ColumnStats::of(self.cells(column));
        stats.majority() == Kind::Number && !stats.has_identifier()
    }

    fn holds_words(&self, column: usize) -> bool {
        !self.is_empty(column) && ColumnStats::of(self.cells(column)).majority() == Kind::Text
    }

    /// Fractions, vectors and truth values are measures, and name nothing.
    fn holds_measures(&self, column: usize) -> bool {
        match ColumnStats::of(self.cells(column)).majority() {
            Kind::Number => self.cells(column).any(numbers::is_fraction),
            Kind::Text => false,
            _ => true,
        }
    }

    /// Whether the cells go up by one from 0 or 1.
    fn counts_rows(&self, column: usize) -> bool {
        let counts_from = |start: u64| {
            self.cells(column)
                .zip(start..)
                .all(|(cell, number)| cell.parse() == Ok(number))
        };
        counts_from(0) || counts_from(1)
    }

    fn distinct(&self, column: usize) -> HashSet<&str> {
        self.cells(column).collect()
    }

    fn share_a_name(&self, left: usize, right: usize) -> bool {
        !self.distinct(left).is_disjoint(&self.distinct(right))
    }

    /// What the first rows become under a naming.
    fn reading(&self, naming: Naming, relation: &str) -> Reading {
        let naming_columns = naming.columns();
        let mut rows = Vec::new();
        for row in 0..SHOWN_ROWS.min(self.columns.first().map_or(0, Vec::len)) {
            let cell = |column: usize| self.columns[column].get(row).map_or("", String::as_str);
            let name = |column| quoted(cell(column));
            let mut text = match naming {
                Naming::Node(column) => format!("node {}", name(column)),
                Naming::Edge { source, target } => {
                    format!("{} -{relation}-> {}", name(source), name(target))
                }
                Naming::Triple {
                    source,
                    relation,
                    target,
                } => {
                    format!(
                        "{} -{}-> {}",
                        name(source),
                        name(relation).trim_matches('`'),
                        name(target)
                    )
                }
            };
            let valued = (0..self.width()).filter(|column| !naming_columns.contains(column));
            for column in valued
                .filter(|&column| !cell(column).is_empty())
                .take(SHOWN_VALUES)
            {
                let key = quoted(&self.headings[column].key);
                text += &format!(", {} = {}", key.trim_matches('`'), name(column));
            }
            rows.push(text);
        }
        let positions: Vec<String> = naming_columns
            .iter()
            .map(|column| (column + 1).to_string())
            .collect();
        let options = format!(
            "--as {} --columns {}",
            naming.layout().name(),
            positions.join(",")
        );
        Reading { options, rows }
    }
}

impl Ambiguity {
    pub fn into_fault(self, sample: &Sample, import: &Import) -> Fault {
        let reading = |naming| sample.reading(naming, &import.relation);
        let readings = self.namings.into_iter().map(reading).collect();
        Fault::Ambiguous {
            question: self.question.into(),
            readings,
        }
    }
}

/// Chooses the naming columns among those that are not ignored.
pub struct LayoutChooser<'a> {
    sample: &'a Sample,
    headings: Headings,
    /// The columns with a heading.
    usable: Vec<usize>,
    /// A first column without one, as pandas and R write their index.
    unnamed_index: Option<usize>,
}

impl<'a> LayoutChooser<'a> {
    pub fn new(sample: &'a Sample, ignored: &[usize]) -> Self {
        let headings = sample.headings.without(ignored);
        let has_heading = |column: &usize| !headings[*column].key.is_empty();
        let usable = (0..sample.width()).filter(has_heading).collect();
        let index = sample.index.unwrap_or(0);
        let is_unnamed_index = index < sample.width()
            && !has_heading(&index)
            && !ignored.contains(&index)
            && !sample.is_empty(index);
        let unnamed_index = is_unnamed_index.then_some(index);
        Self {
            sample,
            headings,
            usable,
            unnamed_index,
        }
    }

    /// Chooses the columns for a layout, or with `None` the layout too. Returns `None` if there are
    /// too few columns.
    pub fn choose(&self, layout: Option<Layout>) -> Option<Result<Naming, Ambiguity>> {
        match layout {
            Some(Layout::Table) => self.table(),
            Some(Layout::Edges) => self.edges(),
            Some(Layout::Triples) => self.triples(),
            None if self.sample.has_header => self.by_headings(),
            None => self.by_cells(),
        }
    }

    /// A naming for each layout that there are enough columns for.
    pub fn by_position(&self) -> Vec<Naming> {
        (1..=3)
            .filter_map(|count| Naming::of_columns(self.usable.get(..count)?))
            .collect()
    }

    fn by_headings(&self) -> Option<Result<Naming, Ambiguity>> {
        let Some(ends @ Ends { source, target, .. }) = self.headings.ends() else {
            return self.table();
        };
        let relation = self
            .headings
            .relation()
            .filter(|&column| !self.sample.holds_measures(column));
        let edges = match relation {
            Some(relation) => Naming::Triple {
                source,
                relation,
                target,
            },
            None => Naming::Edge { source, target },
        };
        let are_measures = self.sample.holds_measures(source) || self.sample.holds_measures(target);
        let Some(rival) = self.rival_of(ends).or(are_measures.then(|| self.usable[0])) else {
            return Some(Ok(edges));
        };
        let question = "whether a row is a node or an edge";
        Some(Err(Ambiguity {
            question,
            namings: vec![Naming::Node(self.headings.id().unwrap_or(rival)), edges],
        }))
    }

    /// A column that could name the rows as nodes. The supposed ends would then be ordinary values.
    fn rival_of(&self, ends: Ends) -> Option<usize> {
        let is_other = |column: &usize| ![ends.source, ends.target].contains(column);
        let name = self.headings.name().filter(is_other);
        if ends.is_ambiguous
            && let Some(named) = self.headings.id().filter(is_other).or(name)
        {
            return Some(named);
        }
        for column in self
            .unnamed_index
            .into_iter()
            .chain(self.usable.iter().copied())
        {
            if column >= ends.source.min(ends.target) {
                continue;
            }
            let is_relation = Some(column) == self.headings.possible_relation();
            if Some(column) == name
                || (ends.is_ambiguous && !is_relation && self.sample.holds_words(column))
            {
                return Some(column);
            }
        }
        None
    }

    /// Chooses the column that names a table's nodes. `id` wins over `name`, and both win over the
    /// first column.
    fn table(&self) -> Option<Result<Naming, Ambiguity>> {
        let sample = self.sample;
        let named_index = sample.index.filter(|column| self.usable.contains(column));
        let text_index = self
            .unnamed_index
            .filter(|&column| !sample.holds_numbers(column));
        let named = named_index
            .or(self.headings.id())
            .or(text_index)
            .or(self.headings.name());
        if let Some(column) = named {
            return Some(Ok(Naming::Node(column)));
        }
        let words = self
            .usable
            .iter()
            .copied()
            .find(|&column| sample.holds_words(column));
        let candidates = match (self.unnamed_index, words) {
            (Some(index), None) => vec![index],
            (Some(index), Some(words)) if sample.counts_rows(index) => vec![words],
            (Some(index), Some(words)) => vec![index, words],
            (None, Some(words)) if sample.holds_measures(self.usable[0]) => {
                vec![self.usable[0], words]
            }
            (None, _) => vec![*self.usable.first()?],
        };
        Some(single_or_ambiguous(
            "which column names the rows",
            candidates.into_iter().map(Naming::Node).collect(),
        ))
    }

    fn edges(&self) -> Option<Result<Naming, Ambiguity>> {
        let relation = self.headings.relation().filter(|_| self.usable.len() > 2);
        let orders = self.ends(relation)?;
        let namings = orders
            .into_iter()
            .map(|[source, target]| Naming::Edge { source, target });
        Some(single_or_ambiguous(
            "which columns hold the ends",
            namings.collect(),
        ))
    }

    /// The possible pairs of source and target. Usual headings decide. Otherwise it is the first
    /// two columns, and other pairs too if a heading suggests them.
    fn ends(&self, relation: Option<usize>) -> Option<Vec<[usize; 2]>> {
        if let Some(Ends { source, target, .. }) = self.headings.ends() {
            return Some(vec![[source, target]]);
        }
        let mut others = self
            .usable
            .iter()
            .copied()
            .filter(|&column| Some(column) != relation);
        let first = others.next()?;
        let second = others.next()?;
        let mut orders = vec![[first, second]];
        if self.headings.is_target(first) || self.headings.is_source(second) {
            orders.push([second, first]);
        }
        if is_id(&self.headings[first].key) {
            orders.extend(others.next().map(|third| [second, third]));
        }
        Some(orders)
    }

    fn triples(&self) -> Option<Result<Naming, Ambiguity>> {
        let triple = |[source, target]: [usize; 2], relation| Naming::Triple {
            source,
            relation,
            target,
        };
        let question = "which column holds the relation";
        if let Some(relation) = self.headings.possible_relation() {
            let namings = self
                .ends(Some(relation))?
                .into_iter()
                .map(|ends| triple(ends, relation));
            return Some(single_or_ambiguous(
                "which columns hold the ends",
                namings.collect(),
            ));
        }
        if let Some(Ends { source, target, .. }) = self.headings.ends() {
            let mut others = self.usable.clone();
            others.retain(|column| ![source, target].contains(column));
            others.retain(|&column| !self.sample.holds_measures(column));
            if others.is_empty() {
                return None;
            }
            let namings = others
                .into_iter()
                .map(|relation| triple([source, target], relation));
            return Some(single_or_ambiguous(
                question,
                namings.take(SHOWN_VALUES).collect(),
            ));
        }
        let &[first, second, third] = self.usable.first_chunk()?;
        let mut namings = vec![triple([first, third], second)];
        if self.sample.share_a_name(first, second) && !self.sample.share_a_name(first, third) {
            namings.push(triple([first, second], third));
        }
        Some(single_or_ambiguous(question, namings))
    }

    /// Chooses the layout of a file without a header, from what its cells look like.
    fn by_cells(&self) -> Option<Result<Naming, Ambiguity>> {
        let sample = self.sample;
        let are_alike = |left, right| {
            sample.holds_numbers(left) == sample.holds_numbers(right)
                && !sample.holds_measures(left)
                && !sample.holds_measures(right)
        };
        let mut namings = self.by_position();
        match *self.usable {
            [] => return None,
            [source, target] if are_alike(source, target) => {
                return Some(Ok(Naming::Edge { source, target }));
            }
            // Three whole numbers could as well be a triple.
            [source, target, weight]
                if are_alike(source, target)
                    && sample.holds_numbers(weight)
                    && (sample.cells(weight).any(|cell| cell.contains(['.', ',']))
                        || !sample.holds_numbers(source)) =>
            {
                return Some(Ok(Naming::Edge { source, target }));
            }
            [first, second, third] => {
                // A relation is no end of another row, and is no rarer than the targets are.
                let is_relation = sample.holds_words(second)
                    && !sample.holds_measures(first)
                    && (!sample.share_a_name(first, second) || sample.share_a_name(first, third))
                    && sample.distinct(second).len() <= sample.distinct(third).len();
                if is_relation {
                    return Some(Ok(Naming::Triple {
                        source: first,
                        relation: second,
                        target: third,
                    }));
                }
                namings.push(Naming::Triple {
                    source: first,
                    relation: third,
                    target: second,
                });
            }
            _ => {}
        }
        Some(Err(Ambiguity {
            question: "what a row is, without a header",
            namings,
        }))
    }
}

fn single_or_ambiguous(question: &'static str, namings: Vec<Naming>) -> Result<Naming, Ambiguity> {
    match namings[..] {
        [naming] => Ok(naming),
        _ => Err(Ambiguity { question, namings }),
    }
}
