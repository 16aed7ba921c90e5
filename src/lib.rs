#![doc = include_str!("../docs/rust.md")]

mod scheme;

pub use atomspace::{
    Atom, AtomSpace, Clause, Context, Error, Formula, Placement, Query, QueryBuilder, Queue,
    Result, Rows, Session, TruthValue, Type, Value, Vector, types,
};
#[cfg(feature = "interchange")]
pub use interchange;
pub use scheme::{interpreter, interpreter_in};
pub use sexpr::{Interpreter, load_file, load_text, read_atom};
pub use {atomspace, opencl_values, sexpr};

/// Matrices that know which atom each row is. See [`atomspace::matrix`] for an example.
pub mod matrix {
    pub use atomspace::matrix::{Axis, Combine, Matrix, Metric, Nearest, PageRank, Weights};
    #[cfg(feature = "interchange")]
    pub use interchange::{read_array, read_npy};
}

/// Keeps atoms in a text file, an embedded database, a server or a Valkey cluster.
#[cfg(feature = "storage")]
pub mod storage {
    #[cfg(feature = "redb")]
    pub use storage::{Database, OpenError};
    pub use storage::{Storage, close_all, print_space, save_file};
    #[cfg(fuzzing)]
    pub use storage::{decode, encode};

    pub use crate::scheme::persist::{commit_kept, note_current_space};
    #[cfg(feature = "redb")]
    pub use crate::scheme::persist::{keep, keep_read_only};
}

/// A server that lets many programs share one space, and one GPU.
#[cfg(feature = "server")]
pub mod server {
    pub use storage::server::{Options, Server};

    pub use crate::scheme::cogserver::serve_script;
}
