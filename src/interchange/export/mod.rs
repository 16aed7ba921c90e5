//! Writes a table or a neighbourhood to a file, which appears whole or not at all.

mod dot;
mod fields;
mod npy;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
mod text;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomspace::{Context, Error, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

pub use self::dot::Neighbourhood;
use self::fields::Sheet;
pub use self::table::Table;
use super::{Format, failure, is_standard};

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
    /// Whether a bar is drawn while standard error is a terminal.
    pub shows_progress: bool,
}

/// Why writing stopped: the file, or the data.
enum Stop {
    Writing(io::Error),
    Other(Error),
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
            shows_progress: false,
        }
    }

    /// Writes a table as CSV, TSV, JSON Lines, Parquet or `.npy`.
    pub fn table(&self, context: &Context, table: &Table) -> Result<()> {
        let piped = is_standard(&self.path).then_some(Format::Csv);
        let format = self.format.or(Format::of_path(&self.path)).or(piped);
        let write: fn(&Self, &Sheet<'_>, Out<'_>) -> Result<(), Stop> = match format {
            Some(Format::Csv) => |export, sheet, out| text::write_csv(export, b',', sheet, out),
            Some(Format::Tsv) => |export, sheet, out| text::write_csv(export, b'\t', sheet, out),
            Some(Format::JsonLines) => |_, sheet, out| text::write_json(sheet, out),
            Some(Format::Npy) => npy::write,
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => |_, sheet, out| parquet::write(sheet, out),
            _ => {
                let cause = "a table is written as csv, tsv, jsonl, parquet or npy";
                return Err(failure(
                    &self.path,
                    format!("{cause}\nhelp: end the name so, or give --format"),
                ));
            }
        };
        let sheet = Sheet::survey(self, table, context.session())?;
        replace(&self.path, |out| write(self, &sheet, out))
    }

    /// Writes a neighbourhood as Graphviz DOT.
    pub fn graph(&self, neighbourhood: &Neighbourhood) -> Result<()> {
        if self.format.or(Format::of_path(&self.path)).is_some_and(|it| it != Format::Dot) {
            return Err(failure(&self.path, "a neighbourhood is written as dot"));
        }
        replace(&self.path, |out| Ok(neighbourhood.write(out)?))
    }
}

/// Has `write` fill a draft, which then takes the file's place. A pipe or a device is written itself.
fn replace(path: &Path, write: impl FnOnce(Out<'_>) -> Result<(), Stop>) -> Result<()> {
    let fill = |out: Out<'_>| -> Result<(), Stop> {
        if path.extension().is_some_and(|ending| ending == "gz") {
            let mut packed = BufWriter::new(GzEncoder::new(out, Compression::fast()));
            write(&mut packed)?;
            packed.into_inner().map_err(io::Error::from)?.finish()?.flush()?;
        } else {
            let mut buffered = BufWriter::with_capacity(1 << 16, out);
            write(&mut buffered)?;
            buffered.flush()?;
        }
        Ok(())
    };
    let outcome = match fs::metadata(path) {
        _ if is_standard(path) => fill(&mut io::stdout()),
        _ if crate::draft::is_written_in_place(path) => {
            let file = File::options().create(true).append(true).open(path);
            file.map_err(Stop::from).and_then(|mut file| fill(&mut file))
        }
        old => through_draft(path, old.ok(), fill),
    };
    match outcome {
        Ok(()) => Ok(()),
        // A reader that has left, such as `head`, wanted no more.
        Err(Stop::Writing(cause))
            if cause.kind() == io::ErrorKind::BrokenPipe && is_standard(path) =>
        {
            Ok(())
        }
        Err(Stop::Writing(cause)) => Err(failure(path, cause)),
        Err(Stop::Other(error)) => Err(error),
    }
}

fn through_draft(
    path: &Path,
    old: Option<fs::Metadata>,
    fill: impl FnOnce(Out<'_>) -> Result<(), Stop>,
) -> Result<(), Stop> {
    crate::draft::refuse_database(path)?;
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    folder.metadata()?;
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    old.map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
    fill(draft.as_file_mut())?;
    draft.as_file().sync_data()?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}
