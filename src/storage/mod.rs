//! Keeps atoms in a text file, an embedded database, a server or a Valkey cluster.
//!
//! ```
//! use atomese::storage::Storage;
//! use atomese::{AtomSpace, Value, types::*};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let url = format!("redb://{}/pets.redb", folder.path().display());
//! let space = AtomSpace::new();
//! let (cat, legs) = (space.node(ConceptNode, "cat")?, space.node(PredicateNode, "legs")?);
//! space.set_value(&cat, &legs, [4.0])?;
//! let storage = Storage::open(&url)?;
//! storage.store_space(&space)?;
//! storage.close()?;
//!
//! let later = AtomSpace::new();
//! let cat = Storage::open(&url)?.fetch_atom(&later, &later.node(ConceptNode, "cat")?)?;
//! assert_eq!(cat.value(&legs), Some(Value::from([4.0])));
//! # Ok::<(), atomese::Error>(())
//! ```

mod address;
pub(crate) mod backend;
mod client;
#[cfg(feature = "redb")]
mod database;
mod deferred;
mod file;
pub(crate) mod frames;
mod handle;
#[cfg(feature = "redb")]
mod keep;
mod messages;
pub(crate) mod node;
pub(crate) mod operations;
pub(crate) mod procedures;
mod proxy;
mod recipe;
#[cfg(any(feature = "redb", feature = "valkey"))]
mod records;
pub(crate) mod text;
#[cfg(feature = "valkey")]
mod valkey;

use std::sync::{Arc, Once};

use atomspace::{register_executor, register_object, register_value, types};

#[doc(hidden)]
pub use self::file::print as print_space;
pub use self::file::save as save_file;
pub use self::handle::Storage;
pub use self::node::close_all;
#[cfg(fuzzing)]
pub use self::records::codec::{decode, encode};
#[doc(hidden)]
pub use self::{
    backend::Mishap, node::close_all_after, procedures::commit_kept, procedures::note_current_space,
};
#[cfg(feature = "server")]
pub(crate) use self::{client::TOKEN, proxy::Null};
#[cfg(feature = "redb")]
pub use self::{
    database::OpenError,
    keep::{Database, keep, keep_read_only},
};

/// Makes storage nodes, and the values that they load, work in this process.
pub(crate) fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        opencl_values::register();
        register_object(types::StorageNode, |_| Ok(Arc::new(node::State::default())));
        register_executor(types::FetchValueOfLink, operations::move_value);
        register_executor(types::StoreValueOfLink, operations::move_value);
        register_value(types::OpenclDataValue, recipe::make);
    });
}
