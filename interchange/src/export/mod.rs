//! Writes a table or a neighbourhood to a file. The file appears whole or not at all. An export
//! passes over its [`Table`] twice: `fields` first gives each column one type, and then a format's
//! writer takes the rows. DOT, GraphML and N-Triples are written from a `Graph` instead.

#[cfg(feature = "arrow")]
mod arrow;
mod dot;
mod fields;
mod graph;
mod graphml;
mod n_triples;
mod neighbourhood;
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
mod selected;
mod table;
mod text;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomspace::{Context, Error, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use storage::internal::{is_written_in_place, replace_file};

#[cfg(feature = "arrow")]
pub use self::arrow::to_record_batches;
use self::fields::TypedTable;
use self::graph::Graph;
pub use self::neighbourhood::Neighbourhood;
pub use self::table::{Table, is_left_over};
use super::{Fault, Format};
use crate::conventions::is_stdio;
use crate::tuning::BUFFER_BYTES;

/// A file to write, with its options.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The file, or `-` for standard output. A name that ends in `.gz` is compressed.
    pub path: PathBuf,
    /// Its format, if its name does not say. Standard output takes CSV.
    pub format: Option<Format>,
    /// Headings in place of the table's own.
    pub headings: Vec<String>,
    /// Where the names of an array's rows go, one on each line. By default it is beside the array,
    /// with the ending `.names.txt`.
    pub names: Option<PathBuf>,
    /// The ASCII character between cells.
    pub separator: Option<u8>,
    /// Whether text that a spreadsheet would run as a formula is written as it is.
    pub is_raw: bool,
    /// What N-Triples puts before a name that is no IRI. By default it is `urn:atomese:`.
    pub base_iri: Option<String>,
}

/// Why a writer stopped. [`replace`] adds the file's name.
#[derive(Debug, thiserror::Error)]
enum WriteError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The data does not fit the format.
    #[error(transparent)]
    Data(#[from] Fault),
    /// A value could not be read, or the export was interrupted.
    #[error(transparent)]
    Other(#[from] Error),
}

/// What a writer writes to.
type Out<'a> = &'a mut (dyn Write + Send);

type TableWriter = fn(&Export, &TypedTable<'_>, Out<'_>) -> Result<(), WriteError>;
impl Export {
    /// An export to this file, with no option set.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            format: None,
            headings: Vec::new(),
            names: None,
            separator: None,
            is_raw: false,
            base_iri: None,
        }
    }

    /// The format that is asked for, or that the file's name says.
    pub fn chosen_format(&self) -> Option<Format> {
        self.format.or(Format::of_path(&self.path))
    }

    /// Writes a table as CSV, TSV, JSON Lines, Parquet or `.npy`; or its atoms as a graph in
    /// GraphML, N-Triples or DOT.
    pub fn table(&self, context: &Context, table: &Table) -> Result<()> {
        let piped = is_stdio(&self.path).then_some(Format::Csv);
        let write: TableWriter = match self.chosen_format().or(piped) {
            Some(Format::Csv) => |export, typed, out| text::write_csv(export, b',', typed, out),
            Some(Format::Tsv) => |export, typed, out| text::write_csv(export, b'\t', typed, out),
            Some(Format::JsonLines) => |_, typed, out| text::write_json(typed, out),
            Some(Format::Npy) => return npy::export(self, table, context.session()),
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => |_, typed, out| parquet::write(typed, out),
            Some(format) if format.is_written_as_graph() => {
                return replace(&self.path, |out| {
                    self.write_graph(format, &table.to_graph()?, out)
                });
            }
            _ => {
                return Err(
                    self.unsupported_format("csv, tsv, jsonl, parquet, npy, graphml, nt and dot")
                );
            }
        };
        replace(&self.path, |out| {
            let typed = TypedTable::survey(self, table, context.session())?;
            write(self, &typed, out)
        })
    }

    /// Writes a neighbourhood as GraphML, N-Triples or, unless a format is chosen, as Graphviz DOT.
    pub fn graph(&self, neighbourhood: &Neighbourhood) -> Result<()> {
        let format = self.chosen_format().unwrap_or(Format::Dot);
        if !format.is_written_as_graph() {
            return Err(self.unsupported_format("graphml, nt and dot"));
        }
        replace(&self.path, |out| {
            self.write_graph(format, &Graph::of_neighbourhood(neighbourhood), out)
        })
    }

    fn write_graph(&self, format: Format, graph: &Graph, out: Out<'_>) -> Result<(), WriteError> {
        match format {
            Format::GraphMl => graphml::write(graph, out),
            Format::Dot => Ok(dot::write(graph, out)?),
            _ => n_triples::write(self, graph, out),
        }
    }

    fn unsupported_format(&self, formats: &str) -> Error {
        let cause = format!("the formats that this is written in are {formats}");
        Fault::mismatch(cause, "end the name so, or give --format").in_file(&self.path)
    }
}

/// Has `write` fill a draft, which then takes the file's place. A pipe or a device is written
/// directly.
fn replace(path: &Path, write: impl FnOnce(Out<'_>) -> Result<(), WriteError>) -> Result<()> {
    let outcome = if is_stdio(path) {
        write_buffered(path, &mut io::stdout(), write)
    } else if is_written_in_place(path) {
        match File::options().create(true).append(true).open(path) {
            Ok(mut file) => write_buffered(path, &mut file, write),
            Err(cause) => Err(cause.into()),
        }
    } else {
        replace_file(path, |file| write_buffered(path, file, write))
    };

    match outcome {
        Ok(()) => Ok(()),
        // A reader that has left, such as `head`, wanted no more.
        Err(WriteError::Io(cause))
            if cause.kind() == io::ErrorKind::BrokenPipe && is_stdio(path) =>
        {
            Ok(())
        }
        Err(WriteError::Io(cause)) => Err(Fault::Io(cause).in_file(path)),
        Err(WriteError::Data(fault)) => Err(fault.in_file(path)),
        Err(WriteError::Other(error)) => Err(error),
    }
}

/// Puts a buffer between `write` and `out`, and gzip too if the file's name ends in `.gz`.
fn write_buffered(
    path: &Path,
    out: Out<'_>,
    write: impl FnOnce(Out<'_>) -> Result<(), WriteError>,
) -> Result<(), WriteError> {
    if path.extension() == Some("gz".as_ref()) {
        let mut buffered = BufWriter::new(GzEncoder::new(out, Compression::fast()));
        write(&mut buffered)?;
        let encoder = buffered.into_inner().map_err(io::Error::from)?;
        encoder.finish()?.flush()?;
    } else {
        let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, out);
        write(&mut buffered)?;
        buffered.flush()?;
    }
    Ok(())
}
