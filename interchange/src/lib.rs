//! Brings other programs' files into a space, and writes results in their formats.
//!
//! What is wrong with a file comes as an [`atomspace::Error::Foreign`] that holds a [`BadRecord`] or
//! a [`FileError`].
//!
//! ```
//! use atomese_interchange::{Export, Import, Table};
//! use atomspace::{AtomSpace, Context, Session, types::*};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let [trees, heights] = ["trees.csv", "heights.jsonl"].map(|name| folder.path().join(name));
//! std::fs::write(&trees, "name,height\noak,21.5\nyew,12\n").unwrap();
//! let context = Context::new(&Session::new(), AtomSpace::new());
//! assert_eq!(Import::new(&trees).run(&context)?.records, 2);
//!
//! let space = context.space();
//! let key = space.node(PredicateNode, "height")?;
//! let table = Table::of_atoms(space.atoms_of_type(ConceptNode), [key]);
//! Export::new(&heights).table(&context, &table)?;
//! assert!(std::fs::read_to_string(heights).unwrap().contains(r#"{"name":"oak","height":21.5}"#));
//! # Ok::<(), atomspace::Error>(())
//! ```

mod error;
mod export;
mod format;
mod import;
mod lines;
mod load_table;
mod npy;
mod progress;
mod settings;
mod source;
mod spreadsheet;

pub use self::error::{BadRecord, Fault, FileError, Place, Reading};
pub use self::export::{Export, Neighbourhood, Table};
pub use self::format::Format;
pub use self::import::{Import, Layout, Repeats, Report, Spaces};
pub use self::load_table::load_table;
pub use self::npy::{read_array, read_npy, read_value};
#[doc(hidden)]
pub use self::settings::{Configurable, Setting};

use std::path::{Path, PathBuf};

use atomspace::{Result, Session, WaitError};

/// What an export to N-Triples puts before a name that is no IRI, and an import takes off again.
const DEFAULT_BASE_IRI: &str = "urn:atomese:";
/// The data in GraphML with the type and the name of a node that is no `Concept`.
const GRAPHML_TYPE: &str = "atomese.type";
const GRAPHML_NAME: &str = "atomese.name";

/// Whether the path stands for standard input or output.
fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Where the names of an array's rows are, unless an option says.
fn names_beside(array: &Path) -> PathBuf {
    array.with_extension("names.txt")
}

/// Where the names of a matrix's columns are, if those are atoms.
fn column_atoms_beside(array: &Path) -> PathBuf {
    array.with_extension("column-atoms.txt")
}

fn check_interrupt(session: &Session) -> Result<()> {
    if session.is_interrupted() {
        Err(WaitError::Interrupted.into())
    } else {
        Ok(())
    }
}

/// The start of a cell, in backquotes, for a message.
fn quoted(cell: &str) -> String {
    let start: String = cell.chars().take(40).collect();
    let ellipsis = if start.len() < cell.len() { "..." } else { "" };
    format!("`{}{ellipsis}`", start.replace(char::is_control, " "))
}

/// A number with its noun, as in `1 row` and `2 rows`.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
