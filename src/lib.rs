#![doc = include_str!("../docs/rust.md")]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod scheme;

pub use atomspace::{
    self, Atom, AtomSpace, Clause, Context, Error, Formula, LinkRows, Placement, Query,
    QueryBuilder, Queue, Result, Rows, Session, TruthValue, Type, Value, Vector, types,
};
#[cfg(feature = "interchange")]
pub use interchange;
pub use opencl_values;
pub use scheme::{interpreter, interpreter_in};
pub use sexpr::{self, Interpreter, load_file, load_text, read_atom};

/// Questions in one expression, with tables as their answers. See [`atomspace::select`] for an example.
pub mod select {
    pub use atomspace::select::{
        Cell, Fault, FromCell, FromCells, Select, SelectError, Table, describe,
    };
}

/// Rules, what they derive, and why. See [`atomspace::rules`] for an example.
pub mod rules {
    pub use atomspace::rules::{Proof, Step, define, list, materialize, remove, saturate, why};
}

/// Training the values on atoms. [`Formula`] has the parts of a model.
pub mod learn {
    pub use atomspace::{LearningError, Optimizer, Pairing, Precision, Training};
}

/// Matrices that know which atom each row is. See [`atomspace::matrix`] for an example.
pub mod matrix {
    pub use atomspace::matrix::{
        Axis, Combine, Communities, Matrix, Metric, Narrow, Nearest, PageRank, Row, Sample,
        VectorIndex, Walks, Weights,
    };
    #[cfg(feature = "interchange")]
    pub use interchange::{read_array, read_npy};
}

/// Keeps atoms in a text file, an embedded database, a server or a Valkey cluster.
///
/// [`Storage`](storage::Storage) stores and fetches on request. A `Database` is a space whose
/// changes are saved by commits.
#[cfg(feature = "storage")]
pub mod storage {
    #[cfg(fuzzing)]
    pub use storage::internal::{decode, encode};
    pub use storage::{
        ClientError, ClusterError, Fault, FrameError, ListenError, NodeError, Storage,
        StorageError, UrlError, print_space, save_file,
    };
    #[cfg(feature = "redb")]
    pub use storage::{Database, OpenError};

    #[cfg(feature = "redb")]
    pub use crate::scheme::keep::{commit, keep, keep_read_only, note_current_space};
}

/// A server that lets many programs share one space, and one GPU.
#[cfg(feature = "server")]
pub mod server {
    pub use storage::server::{Options, Server};

    pub use crate::scheme::cogserver::serve_script;
}
