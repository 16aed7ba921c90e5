//! Removing atoms from a space.
//!
//! A frame *evicts* an atom of its own: the atom leaves its tables and goes stale. It *hides* an
//! atom that must live on, because it belongs to a parent or because links of children hold it.

use std::sync::atomic::Ordering::Relaxed;

use super::arena::Flag;
use super::frame::{mark_removed, remove_values};
use super::shard::Shard;
use super::transaction::{Undo, log_undo};
use super::{Atom, AtomSpace, TransactionHandle, incoming, save_old_values};
use crate::error::Result;
use crate::stack::deep;
use crate::types;

/// What `evict` does with an atom that links still hold.
#[derive(Clone, Copy, PartialEq)]
enum IfHeld {
    Refuse,
    Hide,
    Evict,
}

fn is_extractable(atom: &Atom) -> bool {
    !atom.handle.has(Flag::Pinned)
}

impl AtomSpace {
    /// Removes an atom that no link holds, with its values, and says whether it did.
    /// Handles to it go stale. A copy-on-write frame hides a parent's atom instead.
    pub fn extract(&self, atom: &Atom) -> Result<bool> {
        self.ensure_writable()?;
        let _guard = self.begin_write()?;
        let found = self.find(atom);
        Ok(found.is_some_and(|atom| is_extractable(&atom) && self.remove(&atom)))
    }

    /// Removes an atom and every link above it, and says whether it did. Members stay.
    pub fn extract_recursive(&self, atom: &Atom) -> Result<bool> {
        self.ensure_writable()?;
        let _guard = self.begin_write()?;
        let found = self.find(atom);
        Ok(found.is_some_and(|atom| self.remove_tree(&atom, is_extractable)))
    }

    /// Removes all of this frame's own atoms, and the links of its children that hold them.
    /// What the frame hid shows again.
    pub fn clear(&self) -> Result<()> {
        self.ensure_writable()?;
        let _guard = self.begin_write()?;
        if TransactionHandle::current().is_open() {
            // The undo log needs each atom apart, after the links that hold it.
            let (own, hidden) = self.own_and_hidden();
            for atom in own.iter().chain(&hidden) {
                self.discard(atom);
            }
            return Ok(());
        }

        if self.has_feed() {
            // A database must hear of each link.
            self.make_of_types(|_| true);
        }
        // What still holds a removed atom is a link of a child, or one that was added meanwhile.
        let mut removed = self.frame().remove_all(self.id());
        while let Some(atom) = removed.pop() {
            if atom.is_space() {
                continue;
            }
            for link in atom.incoming_in_all_frames() {
                if let Some(home) = link.space() {
                    home.evict(&link, IfHeld::Evict);
                    removed.push(link);
                }
            }
        }
        self.trim_log();
        Ok(())
    }

    /// Takes an atom out of this frame's tables. If it is the frame's own, the links above it go
    /// first.
    pub(super) fn discard(&self, atom: &Atom) {
        if !self.is_home_of(atom) {
            return self.reveal(&mut self.shard_of(atom), atom);
        }
        for link in &atom.incoming_in_all_frames() {
            // A space stays usable, so links in other spaces may go on holding it.
            if link.is_link()
                && let Some(home) = link.space()
                && (!atom.is_space() || home == *self)
            {
                deep(|| home.discard(link));
            }
        }
        self.evict(atom, IfHeld::Evict);
    }

    /// Removes an atom and the links above it. It removes nothing unless all are removable.
    pub(super) fn remove_tree(&self, atom: &Atom, is_removable: impl Fn(&Atom) -> bool) -> bool {
        let mut last_attempt = Vec::new();
        loop {
            let mut tree = Vec::new();
            self.collect_tree(atom, &mut foldhash::HashSet::default(), &mut tree);
            if tree == last_attempt || !tree.iter().all(&is_removable) {
                return false;
            }

            // `atom` comes last. It stays if another thread has added a link meanwhile.
            let mut is_removed = false;
            for atom in &tree {
                is_removed = self.remove(atom);
            }
            if is_removed {
                return true;
            }
            last_attempt = tree;
        }
    }

    /// Appends `atom` and the links above it, each after all that hold it.
    fn collect_tree(&self, atom: &Atom, seen: &mut foldhash::HashSet<Atom>, into: &mut Vec<Atom>) {
        let incoming = if self.is_copy_on_write() {
            self.visible_incoming(atom, None)
        } else if self.lineage_owns(atom) {
            self.incoming_of_copies(atom, None)
        } else {
            atom.incoming_in_all_frames()
        };
        for link in incoming {
            if link.is_link() && seen.insert(link.clone()) {
                deep(|| self.collect_tree(&link, seen, into));
            }
        }
        into.push(atom.clone());
    }

    /// Takes one atom out of this space's sight, unless a link prevents that.
    fn remove(&self, atom: &Atom) -> bool {
        if !self.lineage_owns(atom) {
            // It is a child's link, above an atom that is being removed.
            let home = atom.space();
            return home.is_some_and(|child| child.evict(atom, IfHeld::Refuse));
        }
        let is_layered = self.is_copy_on_write() || !self.parents().is_empty();
        if is_layered && self.has_own_link_to(atom) {
            return false;
        }

        if self.is_home_of(atom) {
            let if_held = if self.is_copy_on_write() {
                IfHeld::Hide
            } else {
                IfHeld::Refuse
            };
            if !self.evict(atom, if_held) {
                return false;
            }
        }

        // A lower copy would show now, so that goes too.
        if self.parents().is_empty() {
            return true;
        }
        let Some(lower) = self.nearest_copy(atom) else {
            return true;
        };
        if let Some(parent) = self.parent_to_write(&lower) {
            return deep(|| parent.remove(&lower));
        }
        self.hide_lower(&lower);
        true
    }

    fn has_own_link_to(&self, atom: &Atom) -> bool {
        let incoming = self.visible_incoming(atom, None);
        incoming
            .iter()
            .any(|link| link.is_link() && self.is_home_of(link))
    }

    /// The parent that changes to a lower atom go to, unless they stay in this frame.
    pub(super) fn parent_to_write(&self, lower: &Atom) -> Option<&Self> {
        if self.is_copy_on_write() {
            return None;
        }
        let parent = self
            .parents()
            .iter()
            .find(|parent| parent.lineage_owns(lower))?;
        (!parent.is_read_only()).then_some(parent)
    }

    pub(super) fn hide_lower(&self, lower: &Atom) {
        self.frame().has_hidden_atoms.store(true, Relaxed);
        let mut shard = self.shard_of(lower);
        if shard.hidden.get(lower).is_none() {
            self.index_in_chain(lower.content_hash());
            shard.hide(lower);
            log_undo(|| Undo::Hidden(self.clone(), lower.clone()));
        }
    }

    /// Returns the lower copy that was hidden until now, to be dropped under no lock.
    pub(super) fn hide_own(&self, shard: &mut Shard, atom: &Atom) -> Option<Atom> {
        self.frame().has_hidden_atoms.store(true, Relaxed);
        shard.remove(atom);
        log_undo(|| Undo::Removed(self.clone(), atom.clone()));

        let replaced = shard.hidden.get(atom).cloned();
        if let Some(lower) = &replaced {
            self.reveal(shard, lower);
        }
        shard.hide(atom);
        log_undo(|| Undo::Hidden(self.clone(), atom.clone()));
        replaced
    }

    /// Stops hiding this very atom, if the frame does.
    pub(super) fn reveal(&self, shard: &mut Shard, atom: &Atom) {
        if shard.hidden.contains(atom) {
            shard.reveal(atom);
            log_undo(|| Undo::Revealed(self.clone(), atom.clone()));
        }
    }

    /// Takes one of this frame's own atoms out of its sight, and says whether it did.
    fn evict(&self, atom: &Atom, if_held: IfHeld) -> bool {
        atom.make_incoming(None);
        if TransactionHandle::current().is_open() {
            for (key, _) in atom.entries() {
                save_old_values(std::slice::from_ref(atom), &key);
            }
        }
        let mut shard = self.shard_of(atom);
        let is_visible = shard.contains(atom);
        if !self.is_home_of(atom) || !(is_visible || shard.hidden.contains(atom)) {
            return false;
        }

        let mut replaced = None;
        if try_mark_removed(atom, if_held) {
            if is_visible {
                shard.remove(atom);
                log_undo(|| Undo::Removed(self.clone(), atom.clone()));
            }
            self.reveal(&mut shard, atom);
            incoming::unlink_members(atom, atom.members(), self.id());
            log_undo(|| Undo::Detached(self.clone(), atom.clone()));
        } else if if_held == IfHeld::Refuse {
            return false;
        } else if is_visible {
            replaced = self.hide_own(&mut shard, atom);
        }
        drop(shard);
        drop(replaced);

        remove_values(atom, self.id());
        self.trim_log();
        true
    }
}

/// Marks an atom as removed unless a link prevents that. The test and the mark are one step.
fn try_mark_removed(atom: &Atom, if_held: IfHeld) -> bool {
    atom.handle.with_incoming(|incoming| {
        let children = if atom.is_space() {
            incoming.count(Some(types::AtomSpace))
        } else {
            0
        };
        let may_leave = incoming.count(None) == children || if_held == IfHeld::Evict;
        if may_leave {
            mark_removed(atom);
        }
        may_leave
    })
}
