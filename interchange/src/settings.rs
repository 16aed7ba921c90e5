//! The options of an import and an export as a table of names, help and parsers. The command line
//! and the Scheme procedures both build their options from this table, so a new option needs one
//! field and one row.

use std::str::FromStr;

use super::import::node_type;
use super::{Export, Import};

/// One option.
pub struct Setting<T> {
    /// Its name, without dashes or a colon before it.
    pub name: &'static str,
    /// What its value is called, or nothing for a flag, whose value is `true` or `false`.
    pub value: &'static str,
    /// A line of help.
    pub help: &'static str,
    /// Applies a value. An option that takes a list gets its items one at a time.
    pub set: fn(&mut T, &str) -> Result<(), String>,
}

/// [`Import`] and [`Export`], whose options can be set by name.
pub trait Configurable: Sized + 'static {
    /// Every option.
    const SETTINGS: &[Setting<Self>];
}

/// A setting that assigns what a parser makes of its text to a field, or with `push` appends it.
macro_rules! setting {
    ($name:literal, $value:literal, $help:literal, push $field:ident) => {
        setting!($name, $value, $help, |subject, text| {
            subject.$field.push(text.into());
            Ok(())
        })
    };
    ($name:literal, $value:literal, $help:literal, $field:ident = $parser:expr) => {
        setting!($name, $value, $help, |subject, text| {
            subject.$field = $parser(text).map_err(describe)?;
            Ok(())
        })
    };
    ($name:literal, $value:literal, $help:literal, $set:expr) => {
        Setting {
            name: $name,
            value: $value,
            help: $help,
            set: $set,
        }
    };
}

fn describe(error: impl ToString) -> String {
    error.to_string()
}

fn some<T: FromStr>(text: &str) -> Result<Option<T>, T::Err> {
    text.parse().map(Some)
}

fn some_negated(text: &str) -> Result<Option<bool>, std::str::ParseBoolError> {
    text.parse().map(|is_set: bool| Some(!is_set))
}

fn some_type(name: &str) -> atomspace::Result<Option<atomspace::Type>> {
    node_type(name).map(Some)
}

fn separator(text: &str) -> Result<Option<u8>, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(Some(b'\t')),
        b"space" => Ok(Some(b' ')),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(Some(byte)),
        _ => Err("it must be one ASCII character other than a quote, `tab` or `space`"),
    }
}

impl Configurable for Import {
    #[rustfmt::skip]
    const SETTINGS: &[Setting<Self>] = &[
        setting!("dry-run", "", "Check the file, show its first atoms and how it is read, and add nothing", is_dry_run = str::parse),
        setting!("format", "FORMAT", "csv, tsv, jsonl, parquet, npy, vectors, bin, nt, nq, ttl, rdf or graphml", format = some),
        setting!("as", "LAYOUT", "What a row is: edges, triples or table", layout = some),
        setting!("columns", "COLUMNS", "The one, two or three columns that name atoms, by heading or from 1", push columns),
        setting!("repeats", "HOW", "What to do with several records for one atom: sum, count, first, last or list", repeats = some),
        setting!("type", "TYPE", "The type of the nodes; a new one is declared [default: Concept]", node_type = node_type),
        setting!("source-type", "TYPE", "The type of each edge's source", source_type = some_type),
        setting!("target-type", "TYPE", "The type of each edge's target", target_type = some_type),
        setting!("relation", "NAME", "The predicate of an edge list [default: edge]", relation = str::parse),
        setting!("ignore", "COLUMNS", "Columns to leave out", push ignored),
        setting!("text", "COLUMNS", "Columns that are text, whatever they look like", push texts),
        setting!("numbers", "COLUMNS", "Columns that are numbers, even where a double rounds them", push numbers),
        setting!("missing", "WORD", "A further word that stands for no number", push missing),
        setting!("key", "NAME", "The key of vectors [default: vector]; of a table, joins its numbers into one", key = some),
        setting!("names", "FILE", "The names of an array's rows, one on each line", names = some),
        setting!("header", "", "The first row holds headings", header = some),
        setting!("no-header", "", "The first row is a record", header = some_negated),
        setting!("skip-lines", "N", "Lines to pass over at the top", skipped_lines = some),
        setting!("comments", "", "Every line that starts like a comment is one", comments = some),
        setting!("no-comments", "", "No line is a comment", comments = some_negated),
        setting!("separator", "CHARACTER", "What stands between cells: a character, tab or space", separator = separator),
        setting!("quotes", "", "A double quote at the start of a cell always opens a quoted cell", trusts_quotes = str::parse),
        setting!("no-quotes", "", "A double quote is a character like any other", ignores_quotes = str::parse),
        setting!("spaces", "HOW", "What to do with spaces around a cell or a name: keep or trim", spaces = some),
        setting!("decimal", "MARK", "The decimal mark: a point or a comma", decimal = some),
        setting!("encoding", "NAME", "Such as windows-1252, for text that is not UTF-8 and has no byte order mark", encoding = some),
        setting!("skip-bad", "", "Count bad records and go on", skips_bad = str::parse),
    ];
}

impl Configurable for Export {
    #[rustfmt::skip]
    const SETTINGS: &[Setting<Self>] = &[
        setting!("format", "FORMAT", "csv, tsv, jsonl, parquet, npy, graphml, nt or dot", format = some),
        setting!("headings", "NAMES", "Other headings for the columns", push headings),
        setting!("names", "FILE", "Where the names of an array's rows go", names = some),
        setting!("separator", "CHARACTER", "What stands between cells: a character or tab", separator = separator),
        setting!("raw", "", "Put no apostrophe before text that a spreadsheet would run", is_raw = str::parse),
        setting!("base", "IRI", "What N-Triples puts before a name that is no IRI [default: urn:atomese:]", base_iri = some),
    ];
}
