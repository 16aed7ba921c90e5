//! Writes a table or a neighbourhood to a file, which appears whole or not at all.

mod dot;
mod fields;
mod graph;
mod graphml;
mod n_triples;
mod neighbourhood;
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
mod text;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomspace::{Context, Error, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use self::fields::Sheet;
use self::graph::Graph;
pub use self::neighbourhood::Neighbourhood;
pub use self::table::Table;
use super::{Fault, Format, is_standard};

/// A file to write, and how.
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
    /// Whether a bar is drawn while standard error is a terminal.
    pub shows_progress: bool,
}

/// Why writing stopped: the file, or the data.
enum Stop {
    Writing(io::Error),
    Data(Fault),
    Other(Error),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Data(fault)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Writing(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

type Out<'a> = &'a mut (dyn Write + Send);

impl Export {
    /// An export to this file, with all else left open.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            format: None,
            headings: Vec::new(),
            names: None,
            separator: None,
            is_raw: false,
            base_iri: None,
            shows_progress: false,
        }
    }

    /// The format that is asked for, or that the file's name says.
    pub fn chosen_format(&self) -> Option<Format> {
        self.format.or(Format::of_path(&self.path))
    }

    /// Writes a table as CSV, TSV, JSON Lines, Parquet or `.npy`; or its atoms as a graph in GraphML,
    /// N-Triples or DOT.
    pub fn table(&self, context: &Context, table: &Table) -> Result<()> {
        let piped = is_standard(&self.path).then_some(Format::Csv);
        let write: fn(&Self, &Sheet<'_>, Out<'_>) -> Result<(), Stop> = match self
            .chosen_format()
            .or(piped)
        {
            Some(Format::Csv) => |export, sheet, out| text::write_csv(export, b',', sheet, out),
            Some(Format::Tsv) => |export, sheet, out| text::write_csv(export, b'\t', sheet, out),
            Some(Format::JsonLines) => |_, sheet, out| text::write_json(sheet, out),
            Some(Format::Npy) => return npy::export(self, table, context.session()),
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => |_, sheet, out| parquet::write(sheet, out),
            Some(format) if format.is_written_as_graph() => {
                return replace(&self.path, |out| {
                    self.write_graph(format, &table.to_graph()?, out)
                });
            }
            _ => return Err(self.unwritten("csv, tsv, jsonl, parquet, npy, graphml, nt and dot")),
        };
        replace(&self.path, |out| {
            write(self, &Sheet::survey(self, table, context.session())?, out)
        })
    }

    /// Writes a neighbourhood as GraphML, N-Triples or, unless a format is chosen, as Graphviz DOT.
    pub fn graph(&self, neighbourhood: &Neighbourhood) -> Result<()> {
        let format = self.chosen_format().unwrap_or(Format::Dot);
        if !format.is_written_as_graph() {
            return Err(self.unwritten("graphml, nt and dot"));
        }
        replace(&self.path, |out| {
            self.write_graph(format, &Graph::of_neighbourhood(neighbourhood), out)
        })
    }

    fn write_graph(&self, format: Format, graph: &Graph, out: Out<'_>) -> Result<(), Stop> {
        match format {
            Format::GraphMl => graphml::write(graph, out),
            Format::Dot => Ok(dot::write(graph, out)?),
            _ => n_triples::write(self, graph, out),
        }
    }

    fn unwritten(&self, formats: &str) -> Error {
        let cause = format!("the formats that this is written in are {formats}");
        Fault::mismatch(cause, "end the name so, or give --format").in_file(&self.path)
    }
}

/// Has `write` fill a draft, which then takes the file's place. A pipe or a device is written itself.
fn replace(path: &Path, write: impl FnOnce(Out<'_>) -> Result<(), Stop>) -> Result<()> {
    let fill = |out: Out<'_>| -> Result<(), Stop> {
        if path.extension().is_some_and(|ending| ending == "gz") {
            let mut packed = BufWriter::new(GzEncoder::new(out, Compression::fast()));
            write(&mut packed)?;
            packed
                .into_inner()
                .map_err(io::Error::from)?
                .finish()?
                .flush()?;
        } else {
            let mut buffered = BufWriter::with_capacity(1 << 16, out);
            write(&mut buffered)?;
            buffered.flush()?;
        }
        Ok(())
    };
    let outcome = if is_standard(path) {
        fill(&mut io::stdout())
    } else if storage::draft::is_written_in_place(path) {
        let file = File::options().create(true).append(true).open(path);
        file.map_err(Stop::from)
            .and_then(|mut file| fill(&mut file))
    } else {
        storage::draft::replace(path, |draft| fill(draft))
    };
    match outcome {
        Ok(()) => Ok(()),
        // A reader that has left, such as `head`, wanted no more.
        Err(Stop::Writing(cause))
            if cause.kind() == io::ErrorKind::BrokenPipe && is_standard(path) =>
        {
            Ok(())
        }
        Err(Stop::Writing(cause)) => Err(Fault::Io(cause).in_file(path)),
        Err(Stop::Data(fault)) => Err(fault.in_file(path)),
        Err(Stop::Other(error)) => Err(error),
    }
}
