//! Finds a file's format, and hands it to that format's reader.
//!
//! A signature in the first bytes decides, then `--format`, then the ending of the name, and only
//! then the first lines.

use atomspace::Result;

use super::intake::Intake;
use super::{delimited, graphml, json, networkx, npy, rdf, vectors, xml};
use crate::format::ending;
use crate::lines::{Line, Lines};
use crate::npy::MAGIC;
use crate::source::Source;
use crate::{Fault, Format};

const AS_CSV: &str = "save it as CSV";
const AS_PARQUET: &str = "save it as Parquet or CSV";
const AS_GRAPHML: &str = "save it as GraphML, or as an edge list";
const AS_TURTLE: &str = "convert it to Turtle or RDF/XML";
const AS_NPY: &str = "save each array with numpy.save";
const UNPACK: &str = "unpack it into a pipe, and import `-`";
const MARKET: &str =
    "to take its entries as edges, give --skip-lines with the number of its line of sizes";

/// A format that is known and not read: how it starts, its endings, its name, and what to do.
type Other = (
    &'static [&'static [u8]],
    &'static [&'static str],
    &'static str,
    &'static str,
);

#[rustfmt::skip]
const OTHERS: &[Other] = &[
    (&[], &["xlsx", "xlsm", "xlsb"], "an Excel workbook", AS_CSV),
    (&[], &["ods"], "an OpenDocument spreadsheet", AS_CSV),
    (&[], &["npz"], "a NumPy .npz archive", AS_NPY),
    (&[], &["pt", "pth"], "a PyTorch checkpoint", AS_NPY),
    (&[], &["safetensors"], "a safetensors file", AS_NPY),
    (&[], &["tar", "tgz"], "a tar archive", "unpack it, and import its files"),
    (&[b"PK\x03\x04"], &[], "a zip archive", "unpack it, and import its files"),
    (&[b"\xd0\xcf\x11\xe0"], &[], "an Excel 97 workbook", AS_CSV),
    (&[b"\x28\xb5\x2f\xfd"], &[], "compressed with zstd", UNPACK),
    (&[b"\xfd7zXZ"], &[], "compressed with xz", UNPACK),
    (&[b"BZh91AY", b"BZh11AY"], &["bz2"], "compressed with bzip2", UNPACK),
    (&[b"\x04\x22\x4d\x18"], &[], "compressed with lz4", UNPACK),
    (&[b"7z\xbc\xaf"], &[], "a 7z archive", UNPACK),
    (&[b"ARROW1\0", b"FEA1\0"], &["arrow", "arrows", "feather"], "Arrow IPC (Feather)", AS_PARQUET),
    (&[b"Obj\x01"], &[], "Avro", AS_PARQUET),
    (&[], &["orc"], "ORC", AS_PARQUET),
    (&[b"\x89HDF"], &[], "HDF5", AS_NPY),
    (&[b"MATLAB 5.0"], &[], "a MATLAB file", AS_CSV),
    (&[b"SQLite format 3\0"], &[], "an SQLite database", "save each table as CSV"),
    (&[], &["duckdb"], "a DuckDB database", "save each table as Parquet"),
    (&[b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"], &[], "a Python pickle", AS_PARQUET),
    (&[b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"], &[], "an R data file", AS_CSV),
    (&[b"\xba\x16\x4f\x2f"], &[], "a fastText model", "import its .vec file"),
    (&[b"%PDF-"], &[], "PDF", AS_CSV),
    (&[b"%%MatrixMarket"], &[], "Matrix Market", MARKET),
    (&[b"*Vertices", b"*vertices", b"*Network", b"*network"], &[], "Pajek", AS_GRAPHML),
    (&[b"graph [", b"graph\n[", b"graph\r\n[", b"Creator \""], &["gml"], "GML", AS_GRAPHML),
    (&[b"digraph ", b"strict digraph ", b"strict graph ", b"graph {"], &["dot", "gv"], "Graphviz DOT", AS_GRAPHML),
    (&[b"nodedef>"], &[], "GDF", AS_GRAPHML),
    (&[], &["adjlist"], "an adjacency list", AS_GRAPHML),
    (&[b"format-version: "], &["obo"], "OBO", "import the ontology's .owl file"),
    (&[b"Prefix(", b"Ontology("], &["ofn", "omn"], "OWL in functional or Manchester syntax", AS_TURTLE),
    (&[], &["jsonld"], "JSON-LD", AS_TURTLE),
    (&[b"@relation ", b"@RELATION "], &["arff"], "ARFF", AS_CSV),
    (&[], &["yaml", "yml"], "YAML", "convert it to JSON"),
    (&[], &["sql"], "SQL", "save each table as CSV"),
    (&[], &["cypher", "cql"], "Cypher", AS_GRAPHML),
    (&[b"(use-modules "], &["scm"], "Atomese or Scheme", "load it with `atomese -l`, or with load-file"),
];

pub fn read(intake: &mut Intake<'_>) -> Result<()> {
    let import = intake.import;
    #[cfg(feature = "parquet")]
    if import.path.is_dir() {
        return super::parquet::read_folder(intake);
    }
    let mut source = Source::open(&import.path, import.shows_progress)?;
    let start = source.peek(1 << 16)?;
    let format = match signed_format(&start).or(import.format) {
        Some(format) => Some(format),
        None => {
            refuse_others(&start, intake)?;
            let has_binary_vectors = vectors::is_binary(&start);
            match Format::of_path(&import.path) {
                Some(Format::BinaryVectors) if !has_binary_vectors => None,
                None | Some(Format::Vectors) if has_binary_vectors && start.contains(&0) => {
                    Some(Format::BinaryVectors)
                }
                by_name => by_name,
            }
        }
    };
    match format {
        Some(Format::Npy) => npy::read(source, intake),
        #[cfg(feature = "parquet")]
        Some(Format::Parquet) => super::parquet::read_file(source, intake),
        Some(Format::BinaryVectors) => vectors::read_binary(source, intake),
        _ => read_text(source, format, &start, intake),
    }
}

fn signed_format(start: &[u8]) -> Option<Format> {
    match start {
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => Some(Format::Parquet),
        _ => start.starts_with(MAGIC).then_some(Format::Npy),
    }
}

fn refuse_others(start: &[u8], intake: &Intake<'_>) -> Result<()> {
    let import = intake.import;
    let own_ending = ending(&import.path).unwrap_or_default();
    let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start);
    // A CSV file may well start with the word `digraph`.
    let is_said_to_be_text =
        import.skipped_lines.is_some() || Format::of_path(&import.path).is_some();
    let fits = |signature: &&[u8]| {
        let is_words = signature.is_ascii() && signature[0].is_ascii_lowercase();
        let is_skipped = import.skipped_lines.is_some() && signature.is_ascii();
        start.starts_with(signature) && !is_skipped && !(is_words && is_said_to_be_text)
    };
    for &(signatures, endings, name, help) in OTHERS {
        if endings.contains(&&*own_ending) || signatures.iter().any(fits) {
            return Err(intake.error(Fault::OtherFormat { name, help }));
        }
    }
    Ok(())
}

fn read_text(
    mut source: Source,
    format: Option<Format>,
    raw_start: &[u8],
    intake: &mut Intake<'_>,
) -> Result<()> {
    let import = intake.import;
    let declared = xml::declared_encoding(raw_start);
    source = source.decoded(import.encoding.as_deref().or(declared.as_deref()))?;
    let start = String::from_utf8_lossy(&source.peek(1 << 16)?).into_owned();
    let format = match (import.format, xml::root_element(&start)) {
        (Some(format), _) => format,
        (None, Some(root)) => format_of_root(&root).map_err(|fault| intake.error(fault))?,
        (None, None) => format.unwrap_or_else(|| format_of_lines(&start)),
    };
    match format {
        Format::Csv | Format::Tsv => {
            let mut lines = Lines::new(source);
            lines.skip_through(import.skipped_lines.unwrap_or(0))?;
            match networkx::separator(import, &lines.sample()?) {
                Some(separator) => networkx::read(lines, separator, intake),
                None => delimited::read(lines, format, intake),
            }
        }
        Format::JsonLines => json::read(source, &start, intake),
        Format::Vectors => vectors::read_text(Lines::new(source), intake),
        Format::NTriples | Format::NQuads | Format::Turtle | Format::RdfXml => {
            rdf::read(source, format, intake)
        }
        Format::GraphMl => graphml::read(source, intake),
        Format::Dot => Err(intake.error(Fault::OtherFormat {
            name: "Graphviz DOT",
            help: AS_GRAPHML,
        })),
        _ => {
            let help = "build Atomese with the feature `parquet`";
            Err(intake.error(Fault::OtherFormat {
                name: "Parquet",
                help,
            }))
        }
    }
}

fn format_of_root(root: &str) -> Result<Format, Fault> {
    let other = |name, help| Err(Fault::OtherFormat { name, help });
    match root {
        "graphml" => Ok(Format::GraphMl),
        "RDF" => Ok(Format::RdfXml),
        "gexf" => other("GEXF", AS_GRAPHML),
        "graph" => other("XGMML", AS_GRAPHML),
        "Ontology" => other("OWL/XML", AS_TURTLE),
        "TriX" | "trix" => other("TriX", AS_TURTLE),
        "Workbook" => other("an Excel workbook in XML", AS_CSV),
        "html" | "HTML" | "table" => other(
            "HTML",
            "check that the download gave the data, and not a page",
        ),
        _ => other(
            "XML other than GraphML and RDF/XML",
            "convert it to CSV or JSON",
        ),
    }
}

/// The format of a text whose name does not say.
fn format_of_lines(start: &str) -> Format {
    let is_content = |text: &&str| !text.is_empty() && Line::comment_in(text).is_none();
    let mut lines = start.split(['\n', '\r']).map(str::trim).filter(is_content);
    let first = lines.next().unwrap_or("");
    let second = lines.next().unwrap_or("");

    let starts_json = first.strip_prefix(['{', '[']).is_some_and(|rest| {
        rest.is_empty()
            || rest.trim_start().starts_with(['"', '{', '['])
            || rest.ends_with(['}', ']'])
    });
    let starts_terms = first.starts_with(['<', '_']) && first.contains(" <") && first.contains(':');
    let turtle_starts = ["@prefix ", "@base ", "PREFIX ", "BASE <"];
    if starts_json {
        Format::JsonLines
    } else if starts_terms && rdf::is_quad(first) {
        Format::NQuads
    } else if starts_terms || turtle_starts.iter().any(|word| first.starts_with(word)) {
        Format::Turtle
    } else if vectors::starts_text(first, second) {
        Format::Vectors
    } else {
        Format::Tsv
    }
}
