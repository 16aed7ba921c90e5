//! Reads a file into batches of columns, and adds those to a space once all of it is known to be good.
//!
//! A format's reader writes records into an `Intake`, through a `Mapping` of columns if it has rows.
//! `passes` then decides what only the whole file can tell: the kind of each column, and which
//! records name the same atom.

mod add;
mod batch;
mod cell;
mod delimited;
mod detect;
mod graphml;
mod headings;
mod intake;
mod json;
mod kinds;
mod layout;
mod mapping;
mod nested;
mod networkx;
mod npy;
mod numbers;
#[cfg(feature = "parquet")]
mod parquet;
mod passes;
mod preview;
mod rdf;
mod repeats;
mod report;
mod stored;
mod typing;
mod vectors;
mod xml;

use std::path::PathBuf;
use std::str::FromStr;

use atomspace::{Context, Error, Result, Type, types};

pub(super) use self::numbers::MAX_EXACT_INTEGER;
use self::passes::Checked;
pub use self::report::Report;
use super::{Fault, Format};

pub(super) const DEFAULT_RELATION: &str = "edge";

/// A file to import, and how. What is left open is found from the file, if the file proves it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// The file, a folder of Parquet parts, or `-` for standard input. A file may be compressed with gzip.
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
    /// Columns that are numbers, even where a double rounds them or drops a leading zero.
    pub numbers: Vec<String>,
    /// Further words that stand for no value among numbers, as `NA` does.
    pub missing: Vec<String>,
    /// What becomes of several records for one atom. Without it, they must agree.
    pub repeats: Option<Repeats>,
    /// The type of the nodes.
    pub node_type: Type,
    /// The type of each edge's source, in place of `node_type`.
    pub source_type: Option<Type>,
    /// The type of each edge's target, in place of `node_type`.
    pub target_type: Option<Type>,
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
    /// Whether every line that starts like a comment is one, or none is.
    pub comments: Option<bool>,
    /// The ASCII character between cells. A space stands for any run of spaces and tabs.
    pub separator: Option<u8>,
    /// Whether a double quote is a character like any other.
    pub ignores_quotes: bool,
    /// Whether a double quote at the start of a cell always opens a quoted cell, even between tabs.
    pub trusts_quotes: bool,
    /// What becomes of spaces around an unquoted cell, or around a line of the file of names.
    pub spaces: Option<Spaces>,
    /// The decimal mark: a point or a comma.
    pub decimal: Option<char>,
    /// The encoding of text without a byte order mark, if it is not UTF-8.
    pub encoding: Option<String>,
    /// Whether bad records are counted and left out.
    pub skips_bad: bool,
    /// Whether the file is only checked. The report then has its first atoms.
    pub is_dry_run: bool,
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
    /// An `Edge` whose predicate the row names too.
    Triples,
}

/// What becomes of the values that several records give one atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeats {
    /// Numbers and vectors are added up. Other values must agree.
    Sum,
    /// Every atom gets the number of its records under the key `count`, and no other value.
    Count,
    /// Under each key, the first value stays.
    First,
    /// Under each key, the last value stays.
    Last,
    /// Under each key, the values are listed in the order of the file.
    List,
}

/// What becomes of spaces around a cell or a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spaces {
    /// They are part of it.
    Keep,
    /// They are dropped.
    Trim,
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
            numbers: Vec::new(),
            missing: Vec::new(),
            repeats: None,
            node_type: types::ConceptNode,
            source_type: None,
            target_type: None,
            relation: DEFAULT_RELATION.into(),
            key: None,
            names: None,
            header: None,
            skipped_lines: None,
            comments: None,
            separator: None,
            ignores_quotes: false,
            trusts_quotes: false,
            spaces: None,
            decimal: None,
            encoding: None,
            skips_bad: false,
            is_dry_run: false,
            shows_progress: false,
        }
    }

    /// Adds the file's atoms and values to the context's space: all, or after an error none.
    /// An interrupt counts as an error until the whole file has been read.
    pub fn run(&self, context: &Context) -> Result<Report> {
        if self.is_dry_run {
            return Ok(Checked::new(self, context.session(), self.is_large())?.report);
        }
        let space = context.space();
        if space.is_read_only() {
            return Err(Error::ReadOnly {
                space: space.name().into(),
            });
        }
        Checked::new(self, context.session(), false)?
            .drain(|batch, keys| batch.add_to(context, keys))
    }

    fn check_options(&self) -> Result<()> {
        for ty in [Some(self.node_type), self.source_type, self.target_type]
            .into_iter()
            .flatten()
        {
            taking_any_name(ty)?;
        }
        let fault = if self.decimal.is_some_and(|mark| mark != '.' && mark != ',') {
            Fault::mismatch("the decimal mark is unknown", "give a point or a comma")
        } else if self
            .separator
            .is_some_and(|separator| !separator.is_ascii())
        {
            Fault::mismatch("the separator is not ASCII", "give a character such as `;`")
        } else {
            return Ok(());
        };
        Err(fault.in_file(&self.path))
    }
}

fn taking_any_name(ty: Type) -> Result<Type> {
    let restricts_names = ty.is_any(&[types::NumberNode, types::TypeNode, types::ObjectNode]);
    if !ty.is_a(types::Node) || restricts_names {
        return Err(Error::WrongType {
            expected: "a type of node that takes any name",
            got: ty,
        });
    }
    Ok(ty)
}

/// The type of node with this name. A new one is declared as a kind of `Concept`: `user`, `User`
/// and `UserNode` all give `UserNode`.
pub(super) fn node_type(name: &str) -> Result<Type> {
    let mut letters = name.strip_suffix("Node").unwrap_or(name).chars();
    let initial = letters.next().into_iter().flat_map(char::to_uppercase);
    let long_name = initial.chain(letters).collect::<String>() + "Node";
    let known = Type::named(name)
        .filter(|ty| ty.is_a(types::Node))
        .or(Type::named(&long_name));
    known.map_or_else(|| Type::declare(&long_name, &[types::ConceptNode]), Ok)
}

impl Layout {
    const ALL: [Self; 3] = [Self::Table, Self::Edges, Self::Triples];

    /// How many columns name a row's atom.
    fn naming_columns(self) -> usize {
        self as usize + 1
    }

    fn name(self) -> &'static str {
        ["table", "edges", "triples"][self as usize]
    }
}

impl Repeats {
    const ALL: [Self; 5] = [Self::Sum, Self::Count, Self::First, Self::Last, Self::List];

    fn name(self) -> &'static str {
        ["sum", "count", "first", "last", "list"][self as usize]
    }
}

fn parse_choice<T: Copy>(text: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T, String> {
    all.iter()
        .copied()
        .find(|choice| name(*choice) == text)
        .ok_or_else(|| {
            let names: Vec<&str> = all.iter().copied().map(name).collect();
            format!("`{text}` is not one of {}", names.join(", "))
        })
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_choice(text, &Self::ALL, Self::name)
    }
}

impl FromStr for Repeats {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_choice(text, &Self::ALL, Self::name)
    }
}

impl FromStr for Spaces {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_choice(text, &[Self::Keep, Self::Trim], |spaces| {
            ["keep", "trim"][spaces as usize]
        })
    }
}
