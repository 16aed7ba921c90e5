//! The changes to one shard of a frame's atoms since the last flush.

use std::sync::Arc;

use super::{AtomChange, Log, TypeFilter};
use crate::store::Atom;

pub(in crate::store) struct AtomBuffer {
    pub(super) log: Arc<Log>,
    pub(super) types: TypeFilter,
    pub(super) changes: Vec<AtomChange>,
    /// Changes beyond so many are dropped, and `has_overflowed` is set.
    pub(super) capacity: usize,
    pub(super) has_overflowed: bool,
}

impl AtomBuffer {
    #[inline]
    pub fn push(&mut self, kind: fn(Atom) -> AtomChange, atom: &Atom) {
        if !self.types.admits(atom.atom_type()) {
            return;
        }
        if self.changes.is_empty() {
            self.log.mark_dirty();
        }
        if self.changes.len() >= self.capacity {
            self.has_overflowed = true;
            return;
        }

        let change = kind(atom.clone());
        if let AtomChange::Removed(_) = change {
            self.log.count_removal();
        }
        self.changes.push(change);
    }
}
