//! The formats, with their names and the endings of their files.

use std::path::Path;
use std::str::FromStr;

/// A format of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Cells between commas, or between another separator.
    Csv,
    /// Cells between tabs.
    Tsv,
    /// One JSON object or array on each line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// A NumPy array.
    Npy,
    /// The text of word2vec, GloVe and fastText. It is only read.
    Vectors,
    /// RDF, one triple on each line. It is only read.
    NTriples,
    /// RDF in Turtle. It is only read.
    Turtle,
    /// A Graphviz graph. It is only written.
    Dot,
}

/// Each format with its names, which are the endings of its files too.
const NAMES: &[(Format, &[&str])] = &[
    (Format::Csv, &["csv"]),
    (Format::Tsv, &["tsv", "tab"]),
    (Format::JsonLines, &["jsonl", "ndjson", "json"]),
    (Format::Parquet, &["parquet", "pq"]),
    (Format::Npy, &["npy"]),
    (Format::Vectors, &["vectors", "vec", "glove", "word2vec"]),
    (Format::NTriples, &["nt", "ntriples"]),
    (Format::Turtle, &["ttl", "turtle"]),
    (Format::Dot, &["dot", "gv"]),
];

impl Format {
    /// What the ending of a file's name says, with `.gz` left out.
    pub(super) fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1.parse().ok()
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(_, names)| names.contains(&name));
        found.map(|(format, _)| *format).ok_or_else(|| {
            let known: Vec<_> = NAMES.iter().map(|(_, names)| names[0]).collect();
            format!("`{name}` is not one of {}", known.join(", "))
        })
    }
}
