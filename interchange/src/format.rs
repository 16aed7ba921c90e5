//! The file formats, with their names and file name extensions.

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
    /// One JSON object or array on each line. One array of those is read too.
    JsonLines,
    /// Apache Parquet: a file, or a folder of parts.
    Parquet,
    /// A NumPy array.
    Npy,
    /// The text of word2vec, GloVe and fastText. It is only read.
    Vectors,
    /// RDF, one triple on each line.
    NTriples,
    /// RDF in Turtle or TriG. It is only read.
    Turtle,
    /// A Graphviz graph. It is only written.
    Dot,
    /// The binary vectors of word2vec. It is only read.
    BinaryVectors,
    /// RDF, one triple with its graph on each line. It is only read.
    NQuads,
    /// RDF in XML. It is only read.
    RdfXml,
    /// GraphML.
    GraphMl,
}

/// Each format with its names, which are its file name extensions too.
const NAMES: &[(Format, &[&str])] = &[
    (Format::Csv, &["csv"]),
    (Format::Tsv, &["tsv", "tab"]),
    (Format::JsonLines, &["jsonl", "ndjson", "json"]),
    (Format::Parquet, &["parquet", "pq"]),
    (Format::Npy, &["npy"]),
    (Format::Vectors, &["vectors", "vec", "glove", "word2vec"]),
    (Format::BinaryVectors, &["bin"]),
    (Format::NTriples, &["nt", "ntriples"]),
    (Format::NQuads, &["nq", "nquads"]),
    (Format::Turtle, &["ttl", "turtle", "trig"]),
    (Format::RdfXml, &["rdf", "rdfxml"]),
    (Format::GraphMl, &["graphml"]),
    (Format::Dot, &["dot", "gv"]),
];

/// The extension of a file's name, in lower case. A final `.gz` is left out.
pub(super) fn extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let (_, extension) = name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?;
    Some(extension.into())
}

impl Format {
    /// Whether an export in this format holds a graph, and not rows.
    pub fn is_written_as_graph(self) -> bool {
        matches!(self, Self::GraphMl | Self::NTriples | Self::Dot)
    }

    /// The format that a file's extension stands for.
    pub(super) fn of_path(path: &Path) -> Option<Self> {
        extension(path)?.parse().ok()
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some((format, _)) = NAMES.iter().find(|(_, names)| names.contains(&name)) {
            return Ok(*format);
        }
        let known: Vec<&str> = NAMES.iter().map(|(_, names)| names[0]).collect();
        Err(format!("`{name}` is not one of {}", known.join(", ")))
    }
}
