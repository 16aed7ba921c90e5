//! Reads a file into columnar batches, and adds those to a space once all of it is known to be good.
//!
//! | Step | Module |
//! |---|---|
//! | Detect the format, and parse it into records | `readers` |
//! | Decide which columns name a row's atom | `mapping`, with `layout` and `headings` |
//! | Collect the records in batches | `sink`, `batch` |
//! | Infer each column's type from the whole file | `stats`, then `typing` |
//! | Merge the records that name one atom | `repeats` |
//! | Add the atoms and values | `add`, `edges`, `stored` |
//!
//! `passes` runs these steps in order.

mod add;
mod batch;
mod cell;
mod edges;
mod headings;
mod layout;
mod mapping;
mod nested;
mod numbers;
mod passes;
mod preview;
mod readers;
mod repeats;
mod report;
mod sink;
mod stats;
mod stored;
mod typing;

use std::path::PathBuf;
use std::str::FromStr;

use atomspace::internal::SpaceExt;
use atomspace::{Context, Error, Result, Type, types};

use self::edges::EdgeRows;
use self::passes::CheckedFile;
pub use self::report::Report;
use super::{Fault, Format};
use crate::conventions::DEFAULT_RELATION;

/// A file to import, with its options.
///
/// An option that is not set is inferred from the file. If the file can be read in two ways that
/// give different atoms, the import fails with [`Fault::Ambiguous`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Import {
    /// The file, a folder of Parquet parts, or `-` for standard input. A file may be compressed
    /// with gzip.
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
    /// The rows, if they are in memory. `path` is then only what messages call them.
    #[cfg(feature = "arrow")]
    batches: Option<Vec<arrow_array::RecordBatch>>,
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
    /// An import of this file, with no option set.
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
            #[cfg(feature = "arrow")]
            batches: None,
        }
    }

    /// An import of Arrow's record batches, which have the same columns. They are read as a Parquet
    /// file would be, and errors call them `name`.
    #[cfg(feature = "arrow")]
    pub fn of_record_batches(name: &str, batches: Vec<arrow_array::RecordBatch>) -> Self {
        Self {
            batches: Some(batches),
            ..Self::new(name)
        }
    }

    /// Adds the file's atoms and values to the context's space. After an error, nothing was added.
    ///
    /// An interrupt stops the import until the whole file has been read and checked.
    pub fn run(&self, context: &Context) -> Result<Report> {
        if self.is_dry_run {
            return Ok(CheckedFile::new(self, context.session(), self.is_large())?.report);
        }
        let space = context.space();
        if space.is_read_only() {
            return Err(Error::ReadOnly {
                space: space.name().into(),
            });
        }
        let file = CheckedFile::new(self, context.session(), false)?;
        if !space.keeps_rows_lazy(file.report.records as usize) {
            return file.for_each_batch(|batch, keys| batch.add_to(context, keys));
        }
        let mut edges = EdgeRows::new(context);
        let report = file.for_each_batch(|batch, keys| edges.add(batch, keys))?;
        edges.flush()?;
        Ok(report)
    }

    fn check_options(&self) -> Result<()> {
        let node_types = [Some(self.node_type), self.source_type, self.target_type];
        for ty in node_types.into_iter().flatten() {
            require_free_names(ty)?;
        }
        if self.decimal.is_some_and(|mark| mark != '.' && mark != ',') {
            let fault = Fault::mismatch("the decimal mark is unknown", "give a point or a comma");
            return Err(fault.in_file(&self.path));
        }
        if self
            .separator
            .is_some_and(|separator| !separator.is_ascii())
        {
            let fault =
                Fault::mismatch("the separator is not ASCII", "give a character such as `;`");
            return Err(fault.in_file(&self.path));
        }
        Ok(())
    }
}

/// Returns the type if any text can be the name of such a node.
fn require_free_names(ty: Type) -> Result<Type> {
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
pub fn node_type(name: &str) -> Result<Type> {
    let mut letters = name.strip_suffix("Node").unwrap_or(name).chars();
    let initial = letters.next().into_iter().flat_map(char::to_uppercase);
    let long_name = initial.chain(letters).collect::<String>() + "Node";
    let as_given = Type::named(name).filter(|ty| ty.is_a(types::Node));
    match as_given.or(Type::named(&long_name)) {
        Some(known) => Ok(known),
        None => Type::declare(&long_name, &[types::ConceptNode]),
    }
}

impl Layout {
    const ALL: [Self; 3] = [Self::Table, Self::Edges, Self::Triples];

    /// How many columns name a row's atom.
    fn naming_columns(self) -> usize {
        match self {
            Self::Table => 1,
            Self::Edges => 2,
            Self::Triples => 3,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Edges => "edges",
            Self::Triples => "triples",
        }
    }
}

impl Repeats {
    const ALL: [Self; 5] = [Self::Sum, Self::Count, Self::First, Self::Last, Self::List];

    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Count => "count",
            Self::First => "first",
            Self::Last => "last",
            Self::List => "list",
        }
    }
}

impl Spaces {
    const ALL: [Self; 2] = [Self::Keep, Self::Trim];

    fn name(self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Trim => "trim",
        }
    }
}

/// Finds the choice with this name. The error lists all names.
fn parse_choice<T: Copy>(text: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T, String> {
    let names: Vec<&str> = all.iter().copied().map(name).collect();
    match names.iter().position(|name| *name == text) {
        Some(position) => Ok(all[position]),
        None => Err(format!("`{text}` is not one of {}", names.join(", "))),
    }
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
        parse_choice(text, &Self::ALL, Self::name)
    }
}
