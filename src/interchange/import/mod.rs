//! Reads a file into batches, and adds those to a space once all of it is known to be good.

mod batch;
mod cells;
mod delimited;
mod intake;
mod json;
mod mapping;
mod npy;
mod numbers;
#[cfg(feature = "parquet")]
mod parquet;
mod rdf;
mod source;
#[cfg(feature = "storage")]
mod stored;
mod survey;
mod vectors;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use atomspace::{Context, Error, Result, Session, Type, types};

use self::batch::Batch;
use self::intake::Intake;
pub(super) use self::source::{Line, Source};
use super::{Format, failure, progress};

const USUAL_RELATION: &str = "edge";

/// A file to import, and how. What is left open is found from the file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// The file, or `-` for standard input. It may be compressed with gzip.
    pub path: PathBuf,
    /// Its format.
    pub format: Option<Format>,
    /// What a row stands for.
    pub layout: Option<Layout>,
    /// The one, two or three columns that name atoms: headings, or positions from 1.
    pub columns: Vec<String>,
    /// Columns to leave out.
    pub ignored: Vec<String>,
    /// Columns that are text, whatever they look like.
    pub texts: Vec<String>,
    /// The type of the nodes.
    pub node_type: Type,
    /// The predicate of an edge list.
    pub relation: String,
    /// The key of vectors. With one, the numbers of a table's row are joined into one vector.
    pub key: Option<String>,
    /// The file with the names of an array's rows, one on each line.
    pub names: Option<PathBuf>,
    /// Whether the first row holds headings.
    pub header: Option<bool>,
    /// The lines to pass over at the top.
    pub skipped_lines: Option<u64>,
    /// The ASCII character between cells. A space stands for any run of spaces and tabs.
    pub separator: Option<u8>,
    /// Whether a double quote is a character like any other.
    pub ignores_quotes: bool,
    /// The decimal mark: a point or a comma.
    pub decimal: Option<char>,
    /// The encoding of text without a byte order mark, if it is not UTF-8.
    pub encoding: Option<String>,
    /// Whether bad records are counted and left out.
    pub skips_bad: bool,
    /// Whether a bar is drawn while standard error is a terminal.
    pub shows_progress: bool,
}

/// What a row stands for. Its other columns become values on that atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// A node.
    Table,
    /// An `Edge` between two nodes.
    Edges,
    /// An `Edge` whose predicate stands between its two nodes.
    Triples,
}

/// What an import did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The records that were imported.
    pub records: u64,
    /// Those that were bad, and left out.
    pub skipped: u64,
    /// The first ten of those.
    pub examples: Vec<BadRecord>,
    /// How the file was understood, in words.
    pub reading: String,
}

/// A record that cannot be imported. It is what an [`Error::Foreign`] holds then.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRecord {
    /// The file.
    pub path: PathBuf,
    /// Where the record starts.
    pub place: Place,
    /// What is wrong with it.
    pub cause: String,
}

/// A position in a file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In text.
    Line(u64),
    /// In a binary file.
    Row(u64),
}

impl Import {
    /// An import of this file, with all else left open.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            format: None,
            layout: None,
            columns: Vec::new(),
            ignored: Vec::new(),
            texts: Vec::new(),
            node_type: types::ConceptNode,
            relation: USUAL_RELATION.into(),
            key: None,
            names: None,
            header: None,
            skipped_lines: None,
            separator: None,
            ignores_quotes: false,
            decimal: None,
            encoding: None,
            skips_bad: false,
            shows_progress: false,
        }
    }

    /// Adds the file's atoms and values to the context's space: all, or after an error none.
    /// An interrupt counts as an error until the whole file has been read.
    pub fn run(&self, context: &Context) -> Result<Report> {
        let space = context.space();
        if space.is_read_only() {
            return Err(Error::ReadOnly { space: space.name().into() });
        }
        let mut batches = Vec::new();
        let report = self.read(context.session(), true, &mut |batch| {
            batches.push(batch);
            Ok(())
        })?;
        self.add_all(batches, context).map(|()| report)
    }

    fn add_all(&self, batches: Vec<Batch>, context: &Context) -> Result<()> {
        let records = batches.iter().map(|batch| batch.len() as u64).sum();
        let bar = progress::of_records(self.shows_progress, records);
        batches.into_iter().try_for_each(|batch| {
            let len = batch.len() as u64;
            batch.add_to(context).map(|()| bar.inc(len))
        })
    }

    fn read(
        &self,
        session: &Session,
        holds_all: bool,
        sink: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<Report> {
        let ty = self.node_type;
        if !ty.is_a(types::Node)
            || ty.is_any(&[types::NumberNode, types::TypeNode, types::ObjectNode])
        {
            return Err(Error::WrongType {
                expected: "a type of node that takes any name",
                got: ty,
            });
        }
        if self.decimal.is_some_and(|mark| mark != '.' && mark != ',') {
            return Err(failure(&self.path, "the decimal mark must be a point or a comma"));
        }
        let mut source = Source::open(&self.path, self.shows_progress)?;
        let mut intake = Intake::new(self, session, holds_all, sink);
        let format = source.binary_format()?.or(self.format).or(Format::of_path(&self.path));
        let encoding = self.encoding.as_deref();
        match format {
            Some(Format::Npy) => npy::read(source, &mut intake),
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => parquet::read(source, &mut intake),
            Some(Format::Dot) => Err(failure(&self.path, "DOT is only written, not read")),
            _ => {
                let mut lines = source.lines(encoding)?;
                match format.map_or_else(|| survey::text_format(&mut lines), Ok)? {
                    Format::Csv => delimited::read(lines, b',', &mut intake),
                    Format::Tsv => delimited::read(lines, b'\t', &mut intake),
                    Format::JsonLines => json::read(lines, &mut intake),
                    Format::Vectors => vectors::read(lines, &mut intake),
                    Format::NTriples => rdf::read_n_triples(lines, &mut intake),
                    Format::Turtle => rdf::read_turtle(lines, &mut intake),
                    _ => Err(Error::Unsupported { what: "Parquet, in this build,".into() }),
                }
            }
        }?;
        intake.finish()
    }
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "table" => Ok(Self::Table),
            "edges" => Ok(Self::Edges),
            "triples" => Ok(Self::Triples),
            _ => Err(format!("`{name}` is not one of edges, triples, table")),
        }
    }
}

impl BadRecord {
    pub(super) fn at(path: &Path, place: Place, cause: impl Into<String>) -> Self {
        Self { path: path.into(), place, cause: cause.into() }
    }
}

impl fmt::Display for BadRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, cause) = (super::shown(&self.path), &self.cause);
        match self.place {
            Place::Line(line) => write!(out, "{file}:{line}: {cause}"),
            Place::Row(row) => write!(out, "{file}: row {row}: {cause}"),
        }
    }
}

impl std::error::Error for BadRecord {}

impl From<BadRecord> for Error {
    fn from(record: BadRecord) -> Self {
        Self::foreign(record)
    }
}

/// The start of a cell, in backquotes, for a message.
pub(super) fn quoted(cell: &str) -> String {
    let start: String = cell.chars().take(40).collect();
    format!(
        "`{}{}`",
        start.replace(char::is_control, " "),
        if start.len() < cell.len() { "..." } else { "" }
    )
}
