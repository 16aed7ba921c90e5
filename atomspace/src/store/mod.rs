//! The hypergraph: atoms, the spaces that hold them, and the values that they carry.
//!
//! Locks are taken in this order, and none is held across a call out of the store: a gate's latches, a
//! subject's uniqueness lock, the lock of States, a log's listeners, a shard of a frame's tables, and then one atom's lock, a chain's
//! index or a shard of the columns. Only a seal of the change log holds several shards, in their order.

mod arena;
mod atom;
mod attach;
mod bulk;
mod census;
mod chain;
mod changes;
mod checks;
mod columns;
mod content;
mod draft;
mod extract;
mod frame;
mod gate;
mod insert;
#[cfg(all(test, shuttle))]
mod interleavings;
mod listing;
mod lookahead;
mod number;
mod object;
mod patterns;
mod placement;
mod questions;
mod scan;
pub(crate) mod scope;
mod space;
#[cfg_attr(shuttle, path = "sync_scheduled.rs")]
mod sync;
mod syntax;
mod table;
mod transaction;
mod undo;
mod unique;

pub(crate) use arena::Id;
pub use atom::Atom;
pub(crate) use changes::{
    AtomChange, Interest, Subscription, TypeFilter, ValueFilter, ViewSubscription,
};
pub use changes::{ChangeFeed, FrameChanges};
pub(crate) use columns::bulk as rows;
pub(crate) use content::ByContent;
pub(crate) use gate::read_optimistically;
pub use gate::{FreezeGuard, WorkerAccess, WriteGuard};
pub(crate) use lookahead::Prefetcher;
pub use object::{Object, register_object};
pub use questions::{add_implicitly, promotion_count};
pub use space::AtomSpace;
pub(crate) use transaction::save_old_values;
pub use transaction::{TransactionHandle, WriteSink};
