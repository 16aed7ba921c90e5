//! The hypergraph: atoms, the spaces that hold them, and the values that they carry.
//!
//! # Words
//!
//! - A *frame* is a space seen as one layer. Its *lineage* is itself and its ancestors, nearest
//!   first. The last of those is its *base*.
//! - An atom's *home* is the one frame that holds it. Atoms of equal content in different frames
//!   are *copies*. A frame *sees* the nearest copy, unless a frame *hides* it before that.
//! - An atom's *incoming set* holds the links that have it as a member.
//! - An atom that has left its home is *stale*.
//!
//! # Lock order
//!
//! 1. the latches of `transaction::isolation`
//! 2. a subject's lock in `unique`, then the lock of States
//! 3. the stripes of a frame's lazy links, or a change log's subscribers
//! 4. one shard of a frame's tables
//! 5. one atom's incoming set, or a chain's index, or one shard of the columns
//!
//! Only a flush of the change log holds several shards, and it takes them in order. No lock is held
//! across a call out of the store. Dropping an atom may free a whole space, and so take any lock:
//! the last handle is never dropped under one.

mod arena;
mod atom;
mod bulk;
mod chain;
mod changes;
mod checks;
mod columns;
mod content;
mod count_delta;
mod draft;
mod estimates;
mod extract;
mod frame;
mod frame_contents;
mod id_set;
mod incoming;
mod insert;
#[cfg(all(test, shuttle))]
mod interleavings;
mod lazy;
mod listing;
mod number;
mod object;
mod patterns;
mod prefetch;
mod questions;
pub(crate) mod scope;
mod shard;
mod space;
#[cfg_attr(shuttle, path = "sync_scheduled.rs")]
mod sync;
mod syntax;
mod table;
mod transaction;
mod unique;
mod values;

pub(crate) use arena::Id;
pub use atom::Atom;
pub(crate) use changes::{
    AtomChange, Interest, Subscription, TypeFilter, ValueFilter, ViewSubscription,
};
pub use changes::{ChangeFeed, FrameChanges};
pub(crate) use columns::bulk as rows;
pub(crate) use content::ByContent;
pub(crate) use id_set::IdSet;
pub(crate) use lazy::{Block, Form, MadeRows};
pub use lazy::{LinkRows, NodeDictionary, can_be_rows};
pub use object::{Object, register_object};
pub(crate) use prefetch::Prefetcher;
pub use questions::{add_implicitly, promotion_count};
pub use space::AtomSpace;
pub use transaction::{
    FreezeGuard, OpenTransaction, TransactionHandle, WorkerAccess, WriteGuard, WriteSink,
};
pub(crate) use transaction::{read_optimistically, save_old_values};
