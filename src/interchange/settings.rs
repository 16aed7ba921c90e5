//! The options of an import and an export by name, as the command line and scripts give them.

use std::str::FromStr;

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

/// Something with options.
pub trait Configurable: Sized + 'static {
    /// All of them.
    const SETTINGS: &[Setting<Self>];
}

const fn setting<T>(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    set: fn(&mut T, &str) -> Result<(), String>,
) -> Setting<T> {
    Setting { name, value, help, set }
}

fn parse<T: FromStr<Err: ToString>>(text: &str, into: &mut T) -> Result<(), String> {
    text.parse().map(|value| *into = value).map_err(|error: T::Err| error.to_string())
}

fn some<T: FromStr<Err: ToString>>(text: &str, into: &mut Option<T>) -> Result<(), String> {
    text.parse().map(|value| *into = Some(value)).map_err(|error: T::Err| error.to_string())
}

fn push(text: &str, onto: &mut Vec<String>) -> Result<(), String> {
    onto.push(text.into());
    Ok(())
}

fn separator(text: &str, into: &mut Option<u8>) -> Result<(), String> {
    *into = Some(match text.as_bytes() {
        b"tab" | b"\\t" => b'\t',
        b"space" => b' ',
        &[byte] if !b"\"\r\n".contains(&byte) => byte,
        _ => {
            return Err(
                "it must be one ASCII character other than a quote, `tab` or `space`".into()
            );
        }
    });
    Ok(())
}

impl Configurable for Import {
    #[rustfmt::skip]
    const SETTINGS: &[Setting<Self>] = &[
        setting("format", "FORMAT", "csv, tsv, jsonl, parquet, npy, vectors, nt or ttl", |it, text| some(text, &mut it.format)),
        setting("as", "LAYOUT", "What a row is: edges, triples or table", |it, text| some(text, &mut it.layout)),
        setting("columns", "COLUMNS", "The one, two or three columns that name atoms, by heading or from 1", |it, text| push(text, &mut it.columns)),
        setting("ignore", "COLUMNS", "Columns to leave out", |it, text| push(text, &mut it.ignored)),
        setting("text", "COLUMNS", "Columns that are text, whatever they look like", |it, text| push(text, &mut it.texts)),
        setting("type", "TYPE", "The type of the nodes [default: Concept]", |it, text| parse(text, &mut it.node_type)),
        setting("relation", "NAME", "The predicate of an edge list [default: edge]", |it, text| parse(text, &mut it.relation)),
        setting("key", "NAME", "The key of vectors [default: vector]; of a table, joins its numbers into one", |it, text| some(text, &mut it.key)),
        setting("names", "FILE", "The names of an array's rows, one on each line", |it, text| some(text, &mut it.names)),
        setting("header", "", "The first row holds headings", |it, text| some(text, &mut it.header)),
        setting("no-header", "", "The first row is data", |it, text| parse(text, it.header.insert(true)).map(|()| it.header = it.header.map(|is_absent| !is_absent))),
        setting("skip-lines", "N", "Lines to pass over at the top", |it, text| some(text, &mut it.skipped_lines)),
        setting("separator", "CHARACTER", "What stands between cells: a character, tab or space", |it, text| separator(text, &mut it.separator)),
        setting("no-quotes", "", "A double quote is a character like any other", |it, text| parse(text, &mut it.ignores_quotes)),
        setting("decimal", "MARK", "The decimal mark: a point or a comma", |it, text| some(text, &mut it.decimal)),
        setting("encoding", "NAME", "Such as windows-1252, for text that is not UTF-8 and has no byte order mark", |it, text| some(text, &mut it.encoding)),
        setting("skip-bad", "", "Count bad records and go on", |it, text| parse(text, &mut it.skips_bad)),
    ];
}

impl Configurable for Export {
    #[rustfmt::skip]
    const SETTINGS: &[Setting<Self>] = &[
        setting("format", "FORMAT", "csv, tsv, jsonl, parquet, npy or dot", |it, text| some(text, &mut it.format)),
        setting("headings", "NAMES", "Other headings for the columns", |it, text| push(text, &mut it.headings)),
        setting("names", "FILE", "Where the names of an array's rows go", |it, text| some(text, &mut it.names)),
        setting("separator", "CHARACTER", "What stands between cells: a character or tab", |it, text| separator(text, &mut it.separator)),
        setting("raw", "", "Put no apostrophe before text that a spreadsheet would run", |it, text| parse(text, &mut it.is_raw)),
    ];
}
