//! The readers, one for each format, and the detection of a file's format. A signature in the first
//! bytes decides, then `--format`, then the file name's extension, and only then the first lines of
//! text. A new format needs a variant of `Format`, a reader that writes to the `Sink`, and an arm
//! here.

#[cfg(feature = "arrow")]
mod arrow;
mod delimited;
mod graphml;
mod json;
mod networkx;
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
pub mod rdf;
mod unsupported;
mod vectors;
mod xml;

use atomspace::Result;

use crate::import::readers::unsupported::{AS_CSV, AS_GRAPHML, AS_TURTLE};
use crate::import::sink::Sink;
use crate::lines::{Line, Lines};
use crate::npy::MAGIC;
use crate::source::Source;
use crate::tuning::BUFFER_BYTES;
use crate::{Fault, Format};

/// Reads the import's file, in whatever format it is.
pub fn read(sink: &mut Sink<'_>) -> Result<()> {
    let import = sink.import;
    #[cfg(feature = "arrow")]
    if let Some(batches) = &import.batches {
        return arrow::read_batches(batches, sink);
    }
    #[cfg(feature = "parquet")]
    if import.path.is_dir() {
        return parquet::read_folder(sink);
    }
    let mut source = Source::open(&import.path, Some(sink.session))?;
    let start = source.peek(BUFFER_BYTES)?;
    let mut format = format_of_signature(&start).or(import.format);
    if format.is_none() {
        unsupported::check(import, &start).map_err(|fault| sink.error(fault))?;
        format = format_of_name(&import.path, &start);
    }

    match format {
        Some(Format::Npy) => npy::read(source, sink),
        #[cfg(feature = "parquet")]
        Some(Format::Parquet) => parquet::read_file(source, sink),
        Some(Format::BinaryVectors) => vectors::read_binary(source, sink),
        _ => read_text(source, format, &start, sink),
    }
}

fn format_of_signature(start: &[u8]) -> Option<Format> {
    match start {
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => Some(Format::Parquet),
        _ => start.starts_with(MAGIC).then_some(Format::Npy),
    }
}

/// The format that a file's name says. Word vectors are text or binary under any name, so there the
/// first bytes decide.
fn format_of_name(path: &std::path::Path, start: &[u8]) -> Option<Format> {
    let has_binary_vectors = vectors::is_binary(start);
    match Format::of_path(path) {
        Some(Format::BinaryVectors) if !has_binary_vectors => None,
        None | Some(Format::Vectors) if has_binary_vectors && start.contains(&0) => {
            Some(Format::BinaryVectors)
        }
        by_name => by_name,
    }
}

fn read_text(
    mut source: Source,
    format: Option<Format>,
    raw_start: &[u8],
    sink: &mut Sink<'_>,
) -> Result<()> {
    let import = sink.import;
    let declared = xml::declared_encoding(raw_start);
    source = source.decoded(import.encoding.as_deref().or(declared.as_deref()))?;
    let start = String::from_utf8_lossy(&source.peek(BUFFER_BYTES)?).into_owned();
    let format = match (import.format, xml::root_element(&start)) {
        (Some(format), _) => format,
        (None, Some(root)) => format_of_root(&root).map_err(|fault| sink.error(fault))?,
        (None, None) => format.unwrap_or_else(|| format_of_lines(&start)),
    };
    match format {
        Format::Csv | Format::Tsv => {
            let mut lines = Lines::new(source);
            lines.skip_through(import.skipped_lines.unwrap_or(0))?;
            match networkx::separator(import, &lines.sample()?) {
                Some(separator) => networkx::read(lines, separator, sink),
                None => delimited::read(lines, format, sink),
            }
        }
        Format::JsonLines => json::read(source, &start, sink),
        Format::Vectors => vectors::read_text(Lines::new(source), sink),
        Format::NTriples | Format::NQuads | Format::Turtle | Format::RdfXml => {
            rdf::read(source, format, sink)
        }
        Format::GraphMl => graphml::read(source, sink),
        Format::Dot => Err(sink.error(Fault::OtherFormat {
            name: "Graphviz DOT",
            help: AS_GRAPHML,
        })),
        _ => {
            let help = "build Atomese with the feature `parquet`";
            Err(sink.error(Fault::OtherFormat {
                name: "Parquet",
                help,
            }))
        }
    }
}

/// The format of an XML document with this root element.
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
