//! Recognises formats that are not read, so that the error can name them and say how to convert
//! them.

use crate::format::extension;
use crate::{Fault, Format, Import};

pub const AS_CSV: &str = "save it as CSV";
const AS_PARQUET: &str = "save it as Parquet or CSV";
pub const AS_GRAPHML: &str = "save it as GraphML, or as an edge list";
pub const AS_TURTLE: &str = "convert it to Turtle or RDF/XML";
const AS_NPY: &str = "save each array with numpy.save";
const UNPACK: &str = "unpack it into a pipe, and import `-`";
const MARKET: &str =
    "to take its entries as edges, give --skip-lines with the number of its line of sizes";

/// A format that is recognised, and not read.
struct Unsupported {
    /// How its files start.
    signatures: &'static [&'static [u8]],
    extensions: &'static [&'static str],
    name: &'static str,
    /// How to get a file that is read.
    help: &'static str,
}

const fn format(
    signatures: &'static [&'static [u8]],
    extensions: &'static [&'static str],
    name: &'static str,
    help: &'static str,
) -> Unsupported {
    Unsupported {
        signatures,
        extensions,
        name,
        help,
    }
}

#[rustfmt::skip]
const FORMATS: &[Unsupported] = &[
    format(&[], &["xlsx", "xlsm", "xlsb"], "an Excel workbook", AS_CSV),
    format(&[], &["ods"], "an OpenDocument spreadsheet", AS_CSV),
    format(&[], &["npz"], "a NumPy .npz archive", AS_NPY),
    format(&[], &["pt", "pth"], "a PyTorch checkpoint", AS_NPY),
    format(&[], &["safetensors"], "a safetensors file", AS_NPY),
    format(&[], &["tar", "tgz"], "a tar archive", "unpack it, and import its files"),
    format(&[b"PK\x03\x04"], &[], "a zip archive", "unpack it, and import its files"),
    format(&[b"\xd0\xcf\x11\xe0"], &[], "an Excel 97 workbook", AS_CSV),
    format(&[b"\x28\xb5\x2f\xfd"], &[], "compressed with zstd", UNPACK),
    format(&[b"\xfd7zXZ"], &[], "compressed with xz", UNPACK),
    format(&[b"BZh91AY", b"BZh11AY"], &["bz2"], "compressed with bzip2", UNPACK),
    format(&[b"\x04\x22\x4d\x18"], &[], "compressed with lz4", UNPACK),
    format(&[b"7z\xbc\xaf"], &[], "a 7z archive", UNPACK),
    format(&[b"ARROW1\0", b"FEA1\0"], &["arrow", "arrows", "feather"], "Arrow IPC (Feather)", AS_PARQUET),
    format(&[b"Obj\x01"], &[], "Avro", AS_PARQUET),
    format(&[], &["orc"], "ORC", AS_PARQUET),
    format(&[b"\x89HDF"], &[], "HDF5", AS_NPY),
    format(&[b"MATLAB 5.0"], &[], "a MATLAB file", AS_CSV),
    format(&[b"SQLite format 3\0"], &[], "an SQLite database", "save each table as CSV"),
    format(&[], &["duckdb"], "a DuckDB database", "save each table as Parquet"),
    format(&[b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"], &[], "a Python pickle", AS_PARQUET),
    format(&[b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"], &[], "an R data file", AS_CSV),
    format(&[b"\xba\x16\x4f\x2f"], &[], "a fastText model", "import its .vec file"),
    format(&[b"%PDF-"], &[], "PDF", AS_CSV),
    format(&[b"%%MatrixMarket"], &[], "Matrix Market", MARKET),
    format(&[b"*Vertices", b"*vertices", b"*Network", b"*network"], &[], "Pajek", AS_GRAPHML),
    format(&[b"graph [", b"graph\n[", b"graph\r\n[", b"Creator \""], &["gml"], "GML", AS_GRAPHML),
    format(&[b"digraph ", b"strict digraph ", b"strict graph ", b"graph {"], &["dot", "gv"], "Graphviz DOT", AS_GRAPHML),
    format(&[b"nodedef>"], &[], "GDF", AS_GRAPHML),
    format(&[], &["adjlist"], "an adjacency list", AS_GRAPHML),
    format(&[b"format-version: "], &["obo"], "OBO", "import the ontology's .owl file"),
    format(&[b"Prefix(", b"Ontology("], &["ofn", "omn"], "OWL in functional or Manchester syntax", AS_TURTLE),
    format(&[], &["jsonld"], "JSON-LD", AS_TURTLE),
    format(&[b"@relation ", b"@RELATION "], &["arff"], "ARFF", AS_CSV),
    format(&[], &["yaml", "yml"], "YAML", "convert it to JSON"),
    format(&[], &["sql"], "SQL", "save each table as CSV"),
    format(&[], &["cypher", "cql"], "Cypher", AS_GRAPHML),
    format(&[b"(use-modules "], &["scm"], "Atomese or Scheme", "load it with `atomese -l`, or with load-file"),
];

/// Fails if the file's first bytes or its extension are those of such a format.
pub fn check(import: &Import, start: &[u8]) -> Result<(), Fault> {
    let extension = extension(&import.path).unwrap_or_default();
    let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start);
    let skips_lines = import.skipped_lines.is_some();
    let is_said_to_be_text = skips_lines || Format::of_path(&import.path).is_some();
    let starts_with = |signature: &&[u8]| {
        // A CSV file may well start with the word `digraph`.
        let is_word = signature.is_ascii() && signature[0].is_ascii_lowercase();
        let is_skipped = skips_lines && signature.is_ascii();
        start.starts_with(signature) && !is_skipped && !(is_word && is_said_to_be_text)
    };

    for format in FORMATS {
        if format.extensions.contains(&&*extension) || format.signatures.iter().any(starts_with) {
            return Err(Fault::OtherFormat {
                name: format.name,
                help: format.help,
            });
        }
    }
    Ok(())
}
