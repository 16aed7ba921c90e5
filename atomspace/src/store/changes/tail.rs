//! The unsealed changes to one shard of a frame's atoms.

use std::sync::Arc;

use super::{AtomChange, Log, TypeFilter};
use crate::store::Atom;

pub(in crate::store) struct AtomTail {
    pub(super) log: Arc<Log>,
    pub(super) types: TypeFilter,
    /// How many changes it holds at most.
    pub(super) capacity: usize,
    pub(super) changes: Vec<AtomChange>,
    pub(super) has_overflowed: bool,
}

impl AtomTail {
    #[inline]
    pub fn note(&mut self, kind: fn(Atom) -> AtomChange, atom: &Atom) {
        if !self.types.admits(atom.atom_type()) {
            return;
        }
        if self.changes.is_empty() {
            self.log.note_news();
        }
        if self.changes.len() >= self.capacity {
            self.has_overflowed = true;
            return;
        }
        let change = kind(atom.clone());
        if matches!(change, AtomChange::Removed(_)) {
            self.log.note_removal();
        }
        self.changes.push(change);
    }
}
