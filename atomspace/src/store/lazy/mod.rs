//! Lazy links: links of nodes that are kept as rows of ids, until somebody takes their handles.
//!
//! A row stands for `(Inheritance a b)`, or with a *label* for `(Edge label (List a b))`. Its nodes
//! are a *tuple*, and the link right above them is the *inner* link. Each bulk call adds one
//! immutable [`Block`] of rows to a space without parents.
//!
//! Whatever reads a table or an incoming set first *makes* the links that it would find there.
//! Making a link changes nothing that a caller can see, so it takes no latch, and neither the change
//! log nor a transaction hears of it. From then on the atom is the truth, and its row is ignored.
//!
//! All rows of one tuple are made together. So while a row is lazy, its inner link does not exist.

mod add;
mod block;
mod census;
mod dictionary;
mod link_rows;
mod make;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::{Mutex, MutexGuard};

pub(crate) use self::block::{Block, Form, MadeRows};
pub use self::dictionary::NodeDictionary;
pub use self::link_rows::{LinkRows, can_be_rows};
use super::frame::Frame;
use super::{Atom, AtomSpace};
use crate::hash::{finish, mix};
use crate::tuning::LAZY_STRIPES;
use crate::types::Type;
use crate::unique_id::unique_id;

/// A frame's blocks, oldest first.
pub(crate) type Blocks = Arc<[Arc<Block>]>;

/// One frame's lazy links, behind a striped lock. A tuple is made under one stripe. What changes the
/// list of blocks, or counts links, holds all of them.
pub(super) struct LazyLinks {
    stripes: Box<[AlignedStripe]>,
}

#[repr(align(64))]
#[derive(Default)]
struct AlignedStripe {
    mutex: Mutex<Stripe>,
}

#[derive(Default)]
struct Stripe {
    /// The same in all stripes.
    blocks: Blocks,
    tuples_made: u64,
}

impl Default for LazyLinks {
    fn default() -> Self {
        let stripes = (0..LAZY_STRIPES).map(|_| AlignedStripe::default());
        Self {
            stripes: stripes.collect(),
        }
    }
}

impl LazyLinks {
    fn lock_tuple(&self, tuple: &[u32]) -> MutexGuard<'_, Stripe> {
        let hash = finish(tuple.iter().copied().map(u64::from).fold(0, mix));
        self.stripes[hash as usize % LAZY_STRIPES].mutex.lock()
    }
}

/// While this lives, no link of a frame is made, and no block comes or goes.
pub(super) struct AllStripes<'a> {
    frame: &'a Frame,
    stripes: Vec<MutexGuard<'a, Stripe>>,
}

impl AllStripes<'_> {
    fn blocks(&self) -> &Blocks {
        &self.stripes[0].blocks
    }

    fn tuples_made(&self) -> u64 {
        self.stripes.iter().map(|stripe| stripe.tuples_made).sum()
    }

    /// Returns the old blocks, to be dropped under no lock.
    #[must_use]
    fn replace_blocks(&mut self, blocks: Blocks) -> Blocks {
        let old = self.blocks().clone();
        let version = if blocks.is_empty() { 0 } else { unique_id() };
        for stripe in &mut self.stripes {
            stripe.blocks = blocks.clone();
        }
        self.frame.lazy_version.store(version, SeqCst);
        old
    }

    /// Each type of lazy link, with a count. A type may come several times.
    pub fn counts(&self) -> impl Iterator<Item = (Type, usize)> {
        self.blocks().iter().flat_map(|block| block.lazy_counts())
    }

    /// How many lazy links have this label: all of them, or those of one type. `None` if the atom is
    /// in tuples too.
    pub fn count_labelled(&self, atom: &Atom, only: Option<Type>) -> Option<usize> {
        let mut count = 0;
        for block in self.blocks().iter() {
            if block.has_member(atom, only) {
                return None;
            }
            count += block.lazy_with_label(atom, only);
        }
        Some(count)
    }
}

impl Frame {
    /// It changes whenever the list of blocks does, and is 0 while there is none.
    #[inline]
    pub(super) fn lazy_version(&self) -> u64 {
        self.lazy_version.load(SeqCst)
    }

    fn lazy_links(&self) -> &LazyLinks {
        self.lazy.get_or_init(LazyLinks::default)
    }

    fn lock_all_stripes(&self) -> AllStripes<'_> {
        let stripes = self.lazy_links().stripes.iter();
        AllStripes {
            frame: self,
            stripes: stripes.map(|stripe| stripe.mutex.lock()).collect(),
        }
    }

    /// Holds the lazy links still, if there are any.
    #[inline]
    pub(super) fn lock_lazy(&self) -> Option<AllStripes<'_>> {
        (self.lazy_version() != 0).then(|| self.lock_all_stripes())
    }

    /// Forgets all rows, as the frame is emptied.
    pub(super) fn drop_blocks(&self) {
        let Some(mut all) = self.lock_lazy() else {
            return;
        };
        let old = all.replace_blocks(Blocks::default());
        drop(all);
        drop(old);
        if let Some(log) = self.log.get() {
            log.restart_caches();
        }
    }
}

impl AtomSpace {
    /// This frame's blocks, if it has any.
    #[inline]
    pub(crate) fn blocks(&self) -> Option<Blocks> {
        let frame = self.frame();
        (frame.lazy_version() != 0).then(|| frame.lazy_links().lock_tuple(&[]).blocks.clone())
    }

    /// How many of this frame's rows are still lazy.
    pub(crate) fn lazy_row_count(&self) -> usize {
        let blocks = self.blocks().unwrap_or_default();
        blocks.iter().map(|block| block.lazy_rows()).sum()
    }
}
