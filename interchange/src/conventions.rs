//! The names and paths that an export writes and an import recognises, so that data survives the
//! round trip.

use std::path::{Path, PathBuf};

/// The predicate of edges whose file names none.
pub const DEFAULT_RELATION: &str = "edge";

/// What an export to N-Triples puts before a name that is no IRI, and an import takes off again.
pub const DEFAULT_BASE_IRI: &str = "urn:atomese:";

/// The GraphML data that holds the type of a node that is not a `Concept`.
pub const GRAPHML_TYPE: &str = "atomese.type";

/// The GraphML data that holds the name of such a node.
pub const GRAPHML_NAME: &str = "atomese.name";

/// Whether the path stands for standard input or output.
pub fn is_stdio(path: &Path) -> bool {
    path == Path::new("-")
}

/// The file with the names of an array's rows, unless an option names another.
pub fn names_beside(array: &Path) -> PathBuf {
    array.with_extension("names.txt")
}

/// The file with the names of a matrix's columns, if those are atoms.
pub fn column_atoms_beside(array: &Path) -> PathBuf {
    array.with_extension("column-atoms.txt")
}
