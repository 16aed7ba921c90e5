//! Removing atoms from a space, or hiding those of its parents.

use std::sync::atomic::Ordering::Relaxed;

use super::arena::Flag;
use super::frame::{Shard, drop_values, leave_members, leave_space};
use super::undo::Undo;
use super::{Atom, AtomSpace, TransactionHandle, save_old_values, transaction};
use crate::error::Result;
use crate::stack::deep;
use crate::types;

impl AtomSpace {
    /// Removes an atom that no link holds, with its values, and says whether it did.
    /// Handles to it go stale. A copy-on-write frame hides a parent's atom instead.
    pub fn extract(&self, atom: &Atom) -> Result<bool> {
        self.ensure_writable()?;
        let _step = self.begin_write()?;
        Ok(self
            .find(atom)
            .is_some_and(|atom| !atom.0.has(Flag::Pinned) && self.remove(&atom)))
    }

    /// Removes an atom and every link above it, and says whether it did. Members stay.
    pub fn extract_recursive(&self, atom: &Atom) -> Result<bool> {
        self.ensure_writable()?;
        let _step = self.begin_write()?;
        let is_free = |atom: &Atom| !atom.0.has(Flag::Pinned);
        Ok(self
            .find(atom)
            .is_some_and(|atom| self.remove_tree(&atom, is_free)))
    }

    /// Removes all of this frame's own atoms, and the links of its children that hold them.
    /// What the frame hid shows again.
    pub fn clear(&self) -> Result<()> {
        self.ensure_writable()?;
        let _step = self.begin_write()?;
        if TransactionHandle::current().is_open() {
            // The undo log needs each atom apart, and its holders before it.
            let (own, hidden) = self.own_and_hidden();
            own.iter()
                .chain(&hidden)
                .for_each(|atom| self.discard(atom));
            return Ok(());
        }
        // Links of children, and links that other threads added meanwhile, are left over.
        let mut removed = self.frame().empty(self.id());
        while let Some(atom) = removed.pop() {
            let mut holders = Vec::new();
            if atom.frame().is_none() {
                atom.collect_holders(None, &mut holders);
            }
            for link in holders {
                if let Some(home) = link.space() {
                    home.evict(&link, Held::Regardless);
                    removed.push(link);
                }
            }
        }
        self.trim_log();
        Ok(())
    }

    /// Takes an atom out of this frame's tables. If it is the frame's own, all links above it go first.
    pub(super) fn discard(&self, atom: &Atom) {
        if atom.home() != Some(self.id()) {
            return self.reveal(&mut self.frame().shard(atom.content_hash()), atom);
        }
        let mut holders = Vec::new();
        atom.collect_holders(None, &mut holders);
        for link in holders.iter().filter(|link| link.is_link()) {
            if let Some(home) = link
                .space()
                .filter(|home| atom.frame().is_none() || home == self)
            {
                deep(|| home.discard(link));
            }
        }
        self.evict(atom, Held::Regardless);
    }

    /// Removes nothing unless every atom concerned is `removable`.
    pub(super) fn remove_tree(&self, atom: &Atom, removable: impl Fn(&Atom) -> bool) -> bool {
        let mut tried = Vec::new();
        loop {
            let mut holders_first = Vec::new();
            self.collect_tree(atom, &mut foldhash::HashSet::default(), &mut holders_first);
            if holders_first == tried || !holders_first.iter().all(&removable) {
                return false;
            }
            // Another thread may add a holder meanwhile, which calls for another round.
            if holders_first
                .iter()
                .map(|atom| self.remove(atom))
                .fold(false, |_, last| last)
            {
                return true;
            }
            tried = holders_first;
        }
    }

    fn collect_tree(&self, atom: &Atom, seen: &mut foldhash::HashSet<Atom>, into: &mut Vec<Atom>) {
        let mut holders = if self.is_copy_on_write() {
            self.visible_holders(atom, None)
        } else if self.lineage_owns(atom) {
            self.holders_of_copies(atom, None)
        } else {
            let mut holders = Vec::new();
            atom.collect_holders(None, &mut holders);
            holders
        };
        holders.retain(|link| link.is_link());
        for link in holders {
            if seen.insert(link.clone()) {
                deep(|| self.collect_tree(&link, seen, into));
            }
        }
        into.push(atom.clone());
    }

    /// Takes one atom out of this space's sight, unless a holder prevents that.
    fn remove(&self, atom: &Atom) -> bool {
        let is_own = |link: &Atom| link.is_link() && link.home() == Some(self.id());
        if !self.lineage_owns(atom) {
            return atom
                .space()
                .is_some_and(|child| child.evict(atom, Held::Refuse));
        }
        let is_layered = self.is_copy_on_write() || !self.parents().is_empty();
        if is_layered && self.visible_holders(atom, None).iter().any(is_own) {
            return false;
        }
        if atom.home() == Some(self.id()) {
            let held = if self.is_copy_on_write() {
                Held::Hide
            } else {
                Held::Refuse
            };
            if !self.evict(atom, held) {
                return false;
            }
        }
        if self.parents().is_empty() {
            return true;
        }
        let Some(lower) = self.nearest(atom) else {
            return true;
        };
        match self.parent_to_write(&lower) {
            Some(parent) => deep(|| parent.remove(&lower)),
            None => {
                self.hide_lower(&lower);
                true
            }
        }
    }

    pub(super) fn hide_lower(&self, lower: &Atom) {
        self.frame().hides_atoms.store(true, Relaxed);
        let mut shard = self.frame().shard(lower.content_hash());
        if shard.hidden.get(lower).is_none() {
            if let Some(link) = self.chain_link() {
                link.note(lower.content_hash());
            }
            shard.hide(lower);
            transaction::note(|| Undo::Hidden(self.clone(), lower.clone()));
        }
    }

    /// Returns the lower atom that was hidden in its place, to be dropped under no lock.
    pub(super) fn hide_own(&self, shard: &mut Shard, atom: &Atom) -> Option<Atom> {
        self.frame().hides_atoms.store(true, Relaxed);
        shard.remove(atom);
        transaction::note(|| Undo::Removed(self.clone(), atom.clone()));
        let replaced = shard.hidden.get(atom).cloned();
        if let Some(lower) = &replaced {
            self.reveal(shard, lower);
        }
        shard.hide(atom);
        transaction::note(|| Undo::Hidden(self.clone(), atom.clone()));
        replaced
    }

    fn reveal(&self, shard: &mut Shard, atom: &Atom) {
        if shard.hidden.contains(atom) {
            shard.reveal(atom);
            transaction::note(|| Undo::Revealed(self.clone(), atom.clone()));
        }
    }

    /// The parent that changes to a lower atom go to, if they do not stay in this frame.
    pub(super) fn parent_to_write(&self, lower: &Atom) -> Option<&Self> {
        if self.is_copy_on_write() {
            return None;
        }
        self.parents()
            .iter()
            .find(|parent| parent.lineage_owns(lower))
            .filter(|p| !p.is_read_only())
    }

    /// Takes one of this frame's own atoms out of its tables.
    fn evict(&self, atom: &Atom, held: Held) -> bool {
        if TransactionHandle::current().is_open() {
            for (key, _) in atom.entries() {
                save_old_values(std::slice::from_ref(atom), &key);
            }
        }
        let mut shard = self.frame().shard(atom.content_hash());
        let is_visible = shard.contains(atom);
        if atom.home() != Some(self.id()) || !(is_visible || shard.hidden.contains(atom)) {
            return false;
        }
        let has_left = atom.0.with_holders(|holders| {
            let links = holders.count(None)
                - atom
                    .frame()
                    .map_or(0, |_| holders.count(Some(types::AtomSpace)));
            let may_leave = links == 0 || held == Held::Regardless;
            if may_leave {
                leave_space(atom);
            }
            may_leave
        });
        let mut replaced = None;
        if has_left {
            if is_visible {
                shard.remove(atom);
                transaction::note(|| Undo::Removed(self.clone(), atom.clone()));
            }
            self.reveal(&mut shard, atom);
            leave_members(atom, atom.members(), self.id());
            transaction::note(|| Undo::Left(self.clone(), atom.clone()));
        } else if held == Held::Refuse {
            return false;
        } else if is_visible {
            replaced = self.hide_own(&mut shard, atom);
        }
        drop(shard);
        drop(replaced);
        drop_values(atom, self.id());
        self.trim_log();
        true
    }
}

/// What to do with an atom that links still hold.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Refuse,
    Hide,
    Regardless,
}
