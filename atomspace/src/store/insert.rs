//! Adding atoms to a space, by hash-consing: an atom that the space sees already is returned.
//!
//! `add_link` first makes sure that the space sees each member. `store_link` then decides whether
//! a lower frame's link will do. `intern`, at the bottom, finds or inserts under one shard's lock.

use std::borrow::Borrow;

use smallvec::SmallVec;

use super::arena::Flag;
use super::draft::{LinkDraft, NodeDraft, Probe};
use super::frame::mark_removed;
use super::transaction::{Undo, is_any_exclusive, log_undo};
use super::{Atom, AtomSpace, Id, checks, columns, incoming};
use crate::error::{Error, Result};
use crate::stack::deep;
use crate::types::{self, Type};
use crate::value::Vector;

/// How many members of a link have their incoming sets prefetched.
pub(super) const PREFETCHED_MEMBERS: usize = 4;

/// The copies made so far of the links in one tree, so that a shared subtree is added once. The map
/// is made for the first of them.
type Copies = Option<foldhash::HashMap<Id, Atom>>;

impl AtomSpace {
    /// The node of this type and name, added if this space does not see it yet.
    pub fn node(&self, ty: Type, name: &str) -> Result<Atom> {
        self.add_node(&NodeDraft::new(ty, name)?)
    }

    /// The `NumberNode` of these numbers, added if this space does not see it yet.
    pub fn number(&self, numbers: impl Into<Vector<f64>>) -> Result<Atom> {
        self.add_node(&NodeDraft::number(types::NumberNode, numbers.into()))
    }

    /// The link of this type and members, added if this space does not see it yet.
    /// Members from unrelated spaces are copied in with their values. A stale member is an error.
    pub fn link<M: Borrow<Atom>>(&self, ty: Type, members: &[M]) -> Result<Atom> {
        for member in members.iter().take(PREFETCHED_MEMBERS) {
            member.borrow().handle.prefetch_incoming();
        }
        // What another thread's transaction has added may be rolled back, so it must not be found.
        let _guard = self.begin_write_if_contended()?;
        for member in members {
            member.borrow().ensure_fresh()?;
        }

        let link = LinkDraft::with(ty, members, |draft| self.add_link(draft, None, &mut None))?;
        link.promote_if_explicit();
        Ok(link)
    }

    /// The atom with the content of `atom`, added with its members if this space does not see it
    /// yet. `atom` may be stale or belong anywhere; if it is copied, its values come along.
    ///
    /// A space is not copied. It is listed here, unless it is listed somewhere already.
    pub fn add(&self, atom: &Atom) -> Result<Atom> {
        let _guard = self.begin_write_if_contended()?;
        if let Some(space) = atom.to_space() {
            return self.list_space(&space);
        }
        let added = self.add_tree(atom, &mut None)?;
        added.promote_if_explicit();
        Ok(added)
    }

    #[inline]
    fn add_node(&self, draft: &NodeDraft<'_>) -> Result<Atom> {
        let _guard = self.begin_write_if_contended()?;
        if !self.parents().is_empty()
            && let Some(found) = self.lookup(draft)
        {
            found.promote_if_explicit();
            return Ok(found);
        }
        if draft.ty().is_a(types::ObjectNode) {
            // Its factory is foreign code, which must not run under a lock.
            let node = match self.lookup(draft) {
                Some(found) => found,
                None => draft.build()?,
            };
            return self.intern(draft, || Ok(node.clone()));
        }
        self.intern(draft, || draft.build())
    }

    fn add_tree(&self, atom: &Atom, copies: &mut Copies) -> Result<Atom> {
        if self.contains_directly(atom) || atom.is_space() {
            return Ok(atom.clone());
        }
        if !atom.is_link() {
            return match self.lookup(atom) {
                Some(found) => Ok(found),
                None => self.copy_here(atom),
            };
        }
        if let Some(copy) = copies.as_ref().and_then(|copies| copies.get(&atom.id())) {
            return Ok(copy.clone());
        }
        if self.lineage_owns(atom)
            && let Some(found) = self.lookup(atom)
        {
            return Ok(found);
        }

        let copy = deep(|| LinkDraft::of(atom, |draft| self.add_link(draft, Some(atom), copies)))?;
        copies
            .get_or_insert_default()
            .insert(atom.id(), copy.clone());
        Ok(copy)
    }

    /// A new link starts with the values of `original`.
    #[inline]
    fn add_link(
        &self,
        draft: &LinkDraft<'_>,
        original: Option<&Atom>,
        copies: &mut Copies,
    ) -> Result<Atom> {
        let is_constrained = draft
            .ty()
            .is_any(&[types::ConstraintSig, types::TriggerLink]);
        if !is_constrained
            && !self.parents().is_empty()
            && let Some(found) = self.reusable_link(draft)
        {
            return Ok(found);
        }

        let added: SmallVec<[Atom; 4]>;
        let borrowed: SmallVec<[&Atom; 4]>;
        let mut members = draft.members;
        if !members.iter().all(|member| self.contains_directly(member)) {
            added = self.add_members(members, original.is_some(), copies)?;
            borrowed = added.iter().collect();
            members = &borrowed;
        }
        let draft = draft.with_members(members);

        if is_constrained {
            checks::check_storable(draft.ty(), members)?;
            if draft.ty().is_a(types::UniqueLink) {
                return self.store_unique(&draft, original);
            }
        } else if let Some(found) = self.find_through_last_member(&draft) {
            return Ok(found);
        }
        self.store_link(&draft, original)
    }

    fn add_members(
        &self,
        members: &[&Atom],
        may_be_stale: bool,
        copies: &mut Copies,
    ) -> Result<SmallVec<[Atom; 4]>> {
        let mut added = SmallVec::with_capacity(members.len());
        for &member in members {
            if self.contains_directly(member) {
                added.push(member.clone());
                continue;
            }
            if !may_be_stale {
                // Another thread may just have extracted it, and then it must not come back.
                member.ensure_fresh()?;
            }
            added.push(self.add_tree(member, copies)?);
        }
        Ok(added)
    }

    /// Finds a link such as `(Edge predicate list)` without its table. The incoming set of its last
    /// member usually lies in that member's record, which is in the cache already. A new link
    /// enters that set last, so what is found there is complete.
    #[inline]
    fn find_through_last_member(&self, draft: &LinkDraft<'_>) -> Option<Atom> {
        let &[first, last] = draft.members else {
            return None;
        };
        if !last.is_link() || first == last {
            return None;
        }
        let candidates = last
            .handle
            .with_incoming(|incoming| incoming.inline_links());
        for id in candidates.into_iter().flatten() {
            // The slot may be reused until the handle is taken, so the type is read again.
            if id.ty() == draft.ty()
                && let Some(link) = Atom::from_id(id)
                && self.contains_directly(&link)
                && link.atom_type() == draft.ty()
                && link.members().iter().eq([first, last])
            {
                return Some(link);
            }
        }
        None
    }

    /// The link that this space sees for the draft, if it serves as it is. This is asked before
    /// `add_members` replaces the draft's members with nearer copies.
    fn reusable_link(&self, draft: &LinkDraft<'_>) -> Option<Atom> {
        if !draft.members.iter().all(|member| self.lineage_owns(member)) {
            return None;
        }
        self.lookup(draft)
            .filter(|found| !self.needs_own_copy(draft, found))
    }

    /// Whether the draft has a member that was copied up, where the lower link has the original.
    fn needs_own_copy(&self, draft: &LinkDraft<'_>, lower: &Atom) -> bool {
        if !self.is_copy_on_write() || self.is_read_only() || self.is_home_of(lower) {
            return false;
        }
        std::iter::zip(draft.members, lower.members()).any(|(&mine, theirs)| {
            mine != theirs
                && mine.same_content(theirs)
                && lower.space().is_some_and(|home| !home.lineage_owns(mine))
        })
    }

    /// Stores a link whose members this space sees.
    #[inline]
    pub(super) fn store_link(
        &self,
        draft: &LinkDraft<'_>,
        original: Option<&Atom>,
    ) -> Result<Atom> {
        let seen = if self.parents().is_empty() {
            None
        } else {
            self.lookup(draft)
        };
        match seen {
            Some(found) if !self.needs_own_copy(draft, &found) => Ok(found),
            _ => self.intern_with_values(draft, seen.as_ref().or(original), || draft.build()),
        }
    }

    /// Copies an atom into this very frame, with its values.
    pub(super) fn copy_here(&self, atom: &Atom) -> Result<Atom> {
        let mut copies = None;
        let mut members = SmallVec::<[Atom; 4]>::with_capacity(atom.members().len());
        for member in atom.members() {
            members.push(self.add_tree(member, &mut copies)?);
        }
        self.intern_with_values(atom, Some(atom), || atom.copy_with_members(&members))
    }

    /// Like `intern`. A new atom starts with the values of `original`.
    #[inline]
    fn intern_with_values(
        &self,
        probe: &impl Probe,
        original: Option<&Atom>,
        build: impl FnOnce() -> Result<Atom>,
    ) -> Result<Atom> {
        let Some(original) = original.filter(|original| original.handle.has(Flag::HasValues))
        else {
            return self.intern(probe, build);
        };

        // The copy gets its values before anyone can see it, so that no increment is overwritten.
        let _guard = self.begin_write()?;
        let copy = build()?;
        for (key, value) in columns::entries(original) {
            columns::set(&copy, &key, value)?;
        }
        if original.handle.has(Flag::Pinned) {
            copy.handle.set(Flag::Pinned);
        }

        let stored = self.intern(probe, || Ok(copy.clone()));
        match &stored {
            Ok(stored) if *stored == copy => columns::log_initial_values(&copy),
            _ => columns::remove_all(copy.id(), copy.id()),
        }
        stored
    }

    /// This frame's own atom for `probe`. If there is none, `build` makes it under the shard's
    /// lock.
    #[inline]
    pub(super) fn intern(
        &self,
        probe: &impl Probe,
        build: impl FnOnce() -> Result<Atom>,
    ) -> Result<Atom> {
        let _guard;
        let mut shard = self.shard_of(probe);
        if is_any_exclusive() {
            drop(shard);
            _guard = self.begin_write()?;
            shard = self.shard_of(probe);
        }
        if let Some(found) = shard.get(probe) {
            found.promote_if_explicit();
            return Ok(found.clone());
        }
        self.ensure_writable()?;

        let atom = match shard.hidden.get(probe) {
            Some(hidden) if self.is_home_of(hidden) => {
                let own = hidden.clone();
                self.reveal(&mut shard, &own);
                own
            }
            _ => {
                let atom = build()?;
                atom.mark_if_implicit();
                atom.handle.set_home(Some(self.id()));
                if let Err(stale_member) = incoming::link_members(&atom, self.id()) {
                    mark_removed(&atom);
                    drop(shard);
                    return Err(stale_member.stale_error());
                }
                log_undo(|| Undo::Attached(self.clone(), atom.clone()));
                atom
            }
        };

        self.index_in_chain(probe.hash());
        shard.insert(&atom);
        log_undo(|| Undo::Inserted(self.clone(), atom.clone()));
        Ok(atom)
    }

    /// Makes another space an atom of this one, unless it has a home or is in this one's lineage.
    fn list_space(&self, space: &Self) -> Result<Atom> {
        let _guard = self.begin_write()?;
        let _one_at_a_time = space.frame().being_listed.lock();
        if space.atom.is_stored() || self.distance_to(space.id()).is_some() {
            return Ok(space.atom.clone());
        }

        let listed = self.intern(&NodeDraft::space(space.name()), || Ok(space.atom.clone()))?;
        if listed != space.atom {
            return Err(Error::Redefinition {
                name: format!("the space `{}`", space.name()),
                definition: listed.excerpt(),
            });
        }
        Ok(listed)
    }
}
