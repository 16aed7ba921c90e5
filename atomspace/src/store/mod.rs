//! The hypergraph: atoms, the spaces that hold them, and the values that they carry.
//!
//! Locks are taken in this order, and none is held across a call out of the store: a subject's
//! uniqueness lock, a shard of a frame's tables, one atom's lock. A shard of the columns is taken alone.

mod arena;
mod atom;
mod attach;
mod bulk;
mod checks;
mod columns;
mod content;
mod draft;
mod extract;
mod frame;
mod insert;
#[cfg(all(test, shuttle))]
mod interleavings;
mod listing;
mod lookahead;
mod number;
mod object;
mod scan;
pub(crate) mod scope;
mod space;
#[cfg_attr(shuttle, path = "sync_scheduled.rs")]
mod sync;
mod syntax;
mod table;
mod unique;

pub(crate) use arena::Id;
pub use atom::Atom;
pub(crate) use columns::bulk as rows;
pub(crate) use content::ByContent;
pub use lookahead::Lookahead;
pub use object::{Object, register_object};
pub(crate) use scan::Edition;
pub use space::AtomSpace;
