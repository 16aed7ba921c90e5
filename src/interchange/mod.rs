//! Brings other programs' files into a space, and writes results in their formats.
//!
//! ```
//! use atomese::interchange::{Export, Import, Table};
//! use atomese::{AtomSpace, Context, Session, types::*};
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
//! # Ok::<(), atomese::Error>(())
//! ```

mod export;
mod format;
mod import;
mod load_table;
pub(crate) mod procedures;
mod progress;
mod settings;
mod spreadsheet;

pub use self::export::{Export, Neighbourhood, Table};
pub use self::format::Format;
pub use self::import::{BadRecord, Import, Layout, Place, Report};
#[doc(hidden)]
pub use self::settings::{Configurable, Setting};

use std::fmt::Display;
use std::path::{Path, PathBuf};

use atomspace::{Error, Session, WaitError};

/// An error about a file as a whole.
fn failure(path: &Path, cause: impl Display) -> Error {
    Error::foreign(format!("{}: {cause}", shown(path)))
}

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

fn shown(path: &Path) -> String {
    if is_standard(path) { "(standard stream)".into() } else { path.display().to_string() }
}

/// Where the names of an array's rows are, unless an option says.
fn names_beside(array: &Path) -> PathBuf {
    array.with_extension("names.txt")
}

fn check_interrupt(session: &Session) -> atomspace::Result<()> {
    if session.is_interrupted() { Err(WaitError::Interrupted.into()) } else { Ok(()) }
}
