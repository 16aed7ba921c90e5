//! Keeps atoms in a text file, an embedded database, a server or a Valkey cluster.
//!
//! ```
//! use atomese_storage::Storage;
//! use atomspace::{AtomSpace, Value, types::*};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let url = format!("redb://{}/pets.redb", folder.path().display());
//! let space = AtomSpace::new();
//! let cat = space.node(ConceptNode, "cat")?;
//! let legs = space.node(PredicateNode, "legs")?;
//! space.set_value(&cat, &legs, [4.0])?;
//! let storage = Storage::open(&url)?;
//! storage.store_space(&space)?;
//! storage.close()?;
//!
//! let later = AtomSpace::new();
//! let cat = Storage::open(&url)?.fetch_atom(&later, &later.node(ConceptNode, "cat")?)?;
//! assert_eq!(cat.value(&legs), Some(Value::from([4.0])));
//! # Ok::<(), atomspace::Error>(())
//! ```

// Each module uses only those in the groups before its own.

// What all back ends share.
mod address;
mod backend;
mod deferred;
mod draft;
mod error;
mod frames;
mod limits;
mod message;
mod operations;
mod protocol;
mod recipe;
mod table_text;
mod tuning;

// Atoms as records in layers, for the database and the cluster.
#[cfg(any(feature = "redb", feature = "valkey"))]
mod records;

// The back ends.
mod client;
#[cfg(feature = "redb")]
mod database;
mod file;
#[cfg(feature = "valkey")]
mod valkey;

// What scripts and Rust programs hold.
mod handle;
mod node;
mod open;
#[cfg(feature = "redb")]
mod persistent;

// The server.
#[cfg(feature = "server")]
pub mod server;

#[cfg(feature = "redb")]
pub use self::database::OpenError;
pub use self::error::{
    ClientError, ClusterError, Fault, FrameError, ListenError, NodeError, StorageError, UrlError,
};
pub use self::file::{print_space, save_file};
pub use self::handle::Storage;
#[cfg(feature = "redb")]
pub use self::persistent::Database;

/// What the other crates of Atomese need: the bindings of a scripting language, and exports.
/// Nothing here is stable.
#[doc(hidden)]
pub mod internal {
    pub use crate::backend::{Exit, TableRequest};
    pub use crate::draft::{is_written_in_place, replace_file};
    pub use crate::message::{ALLOW_TRUNCATED, Message};
    pub use crate::node::{StorageNode, close_all, register};
    #[cfg(feature = "redb")]
    pub use crate::persistent::{attach_database, open_on_disk};
    #[cfg(fuzzing)]
    pub use crate::records::codec::{decode, encode};
    #[cfg(feature = "server")]
    pub use crate::server::host::{Callbacks, Host, start_server};
}
