//! Imports CSV, JSON, Parquet, NumPy arrays, word vectors, RDF and GraphML into a space, and
//! exports atoms and query results in such formats.
//!
//! What is wrong with a file comes as an [`atomspace::Error::Foreign`] that holds a [`BadRecord`]
//! or a [`FileError`].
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

mod conventions;
mod error;
mod export;
mod format;
mod import;
mod limits;
mod lines;
mod load_table;
mod npy;
mod progress;
mod settings;
mod source;
mod spreadsheet;
mod tuning;

pub use self::error::{BadRecord, Fault, FileError, Place, Reading};
#[cfg(feature = "arrow")]
pub use self::export::to_record_batches;
pub use self::export::{Export, Neighbourhood, Table};
pub use self::format::Format;
pub use self::import::{Import, Layout, Repeats, Report, Spaces};
pub use self::npy::{read_array, read_npy};
pub use self::settings::{Configurable, Setting};

/// What the bindings of a scripting language need.
#[doc(hidden)]
pub mod internal {
    pub use crate::export::is_left_over;
    pub use crate::import::node_type;
    pub use crate::load_table::load_table;
    pub use crate::npy::read_npy_value;
}
