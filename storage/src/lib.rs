//! Keeps atoms in a text file, an embedded database, a server or a Valkey cluster.
//!
//! ```
//! use atomese_storage::Storage;
//! use atomspace::{AtomSpace, Value, types::*};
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
//! # Ok::<(), atomspace::Error>(())
//! ```

#![allow(missing_docs)]

mod address;
mod backend;
mod client;
#[cfg(feature = "redb")]
mod database;
mod deferred;
pub mod draft;
mod file;
mod frames;
mod handle;
#[cfg(feature = "redb")]
mod keep;
mod messages;
mod node;
mod operations;
mod proxy;
mod recipe;
#[cfg(any(feature = "redb", feature = "valkey"))]
mod records;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "valkey")]
mod valkey;

use std::sync::{Arc, Once};

use atomspace::{register_executor, register_object, register_value, types};

pub use self::file::{print as print_space, save as save_file};
pub use self::handle::Storage;
pub use self::node::close_all;
#[cfg(fuzzing)]
pub use self::records::codec::{decode, encode};
#[cfg(feature = "server")]
pub(crate) use self::{client::TOKEN, proxy::Null};
#[cfg(feature = "redb")]
pub use self::{database::OpenError, keep::Database};

/// What the bindings of a scripting language need.
pub mod internal {
    pub use crate::backend::{Mishap, Read, Write};
    #[cfg(feature = "redb")]
    pub use crate::keep::keep;
    pub use crate::messages::{MESSAGES, send};
    pub use crate::node::{ALLOW_TRUNCATED, Node, close_all_after, close_those_of};
    pub use crate::operations::{delete, fetch};
}

/// Makes storage nodes, and the values that they load, work in this process.
pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(arrays) = atomspace::ArrayPlugin::linked() {
            (arrays.register)();
        }
        register_object(types::StorageNode, |_| Ok(Arc::new(node::State::default())));
        register_executor(types::FetchValueOfLink, operations::move_value);
        register_executor(types::StoreValueOfLink, operations::move_value);
        register_value(types::OpenclDataValue, recipe::make);
    });
}
