//! Adding atoms to a space.

use std::borrow::Borrow;

use smallvec::SmallVec;

use super::arena::Flag;
use super::draft::{LinkDraft, NodeDraft, Probe};
use super::frame::{join_members, leave_space};
use super::sync::Mutex;
use super::undo::Undo;
use super::{Atom, AtomSpace, Id, checks, columns, gate, transaction};
use crate::error::{Error, Result};
use crate::stack::deep;
use crate::types::{self, Type};
use crate::value::{Value, Vector};

/// The copies made so far of the links in one tree, so that a shared subtree is added once.
type Added = Option<foldhash::HashMap<Id, Atom>>;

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
        members
            .iter()
            .take(4)
            .for_each(|member| member.borrow().0.prefetch_holders());
        // What another thread's transaction has added may yet go again, so it must not be found.
        let _step = self.step_if_closed()?;
        members
            .iter()
            .try_for_each(|member| member.borrow().ensure_fresh())?;
        LinkDraft::with(ty, members, |draft| self.add_link(draft, None, &mut None))
            .inspect(Atom::note_added_again)
    }

    /// The atom with the content of `atom`, added with its members if this space does not see it
    /// yet. `atom` may be stale or belong anywhere; if it is copied, its values come along.
    ///
    /// A space is not copied. It is listed here, unless it is listed somewhere already.
    pub fn add(&self, atom: &Atom) -> Result<Atom> {
        let _step = self.step_if_closed()?;
        match atom.to_space() {
            Some(space) => self.list_space(&space),
            None => self
                .add_tree(atom, &mut None)
                .inspect(Atom::note_added_again),
        }
    }

    #[inline]
    fn add_node(&self, draft: &NodeDraft<'_>) -> Result<Atom> {
        let _step = self.step_if_closed()?;
        if !self.parents().is_empty()
            && let Some(found) = self.lookup(draft)
        {
            found.note_added_again();
            return Ok(found);
        }
        if draft.ty().is_a(types::ObjectNode) {
            // Its factory is foreign code, which must not run under a lock.
            let node = self.lookup(draft).map_or_else(|| draft.build(), Ok)?;
            return self.intern(draft, || Ok(node.clone()));
        }
        self.intern(draft, || draft.build())
    }

    fn add_tree(&self, atom: &Atom, added: &mut Added) -> Result<Atom> {
        if self.contains_directly(atom) || atom.frame().is_some() {
            return Ok(atom.clone());
        }
        if !atom.is_link() {
            return self.lookup(atom).map_or_else(|| self.copy_here(atom), Ok);
        }
        if let Some(copy) = added.as_ref().and_then(|added| added.get(&atom.id())) {
            return Ok(copy.clone());
        }
        if self.lineage_owns(atom)
            && let Some(found) = self.lookup(atom)
        {
            return Ok(found);
        }
        let copy = deep(|| LinkDraft::of(atom, |draft| self.add_link(draft, Some(atom), added)))?;
        added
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
        added: &mut Added,
    ) -> Result<Atom> {
        let is_constrained = draft
            .ty()
            .is_any(&[types::ConstraintSig, types::TriggerLink]);
        if !is_constrained && !self.parents().is_empty() && self.lower_link_stands(draft) {
            // Found again below, unless another thread has just extracted it.
            if let Some(found) = self.lookup(draft) {
                return Ok(found);
            }
        }
        let (copies, copy_refs): (SmallVec<[Atom; 4]>, SmallVec<[&Atom; 4]>);
        let mut members = draft.members;
        if !members.iter().all(|member| self.contains_directly(member)) {
            let add = |&member: &&Atom| match self.contains_directly(member) {
                true => Ok(member.clone()),
                // Another thread has just extracted it, and it must not come back.
                false if original.is_none() && member.is_stale() => Err(member.stale_error()),
                false => self.add_tree(member, added),
            };
            copies = members.iter().map(add).collect::<Result<_>>()?;
            copy_refs = copies.iter().collect();
            members = &copy_refs;
        }
        let draft = draft.over(members);
        if !is_constrained {
            return self
                .beside_last_member(&draft)
                .map_or_else(|| self.store_link(&draft, original), Ok);
        }
        checks::check_storable(draft.ty(), members)?;
        if draft.ty().is_a(types::UniqueLink) {
            return self.store_unique(&draft, original);
        }
        self.store_link(&draft, original)
    }

    /// Finds a link such as `(Edge predicate list)` among the few holders of its last member, which
    /// lie beside that in memory. The last member is joined last, so the link is complete.
    #[inline]
    fn beside_last_member(&self, draft: &LinkDraft<'_>) -> Option<Atom> {
        let &[first, last] = draft.members else {
            return None;
        };
        let holders = (last.is_link() && first != last)
            .then(|| last.0.with_holders(|holders| holders.few()))?;
        let candidates = holders
            .into_iter()
            .flatten()
            .filter(|id| id.ty() == draft.ty());
        candidates.filter_map(Id::upgrade).map(Atom).find(|link| {
            self.contains_directly(link)
                && link.atom_type() == draft.ty()
                && link.members().iter().eq([first, last])
        })
    }

    /// Whether a link that this space sees serves for the draft, although `add_tree` might replace
    /// the draft's members with nearer copies.
    fn lower_link_stands(&self, draft: &LinkDraft<'_>) -> bool {
        draft.members.iter().all(|member| self.lineage_owns(member))
            && self
                .lookup(draft)
                .is_some_and(|found| !self.outgrows(draft, &found))
    }

    /// Whether the draft has a member that was copied up, where the lower link has the original.
    fn outgrows(&self, draft: &LinkDraft<'_>, lower: &Atom) -> bool {
        self.is_copy_on_write()
            && !self.is_read_only()
            && lower.home() != Some(self.id())
            && draft
                .members
                .iter()
                .zip(lower.members())
                .any(|(&mine, theirs)| {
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
        let lower = if self.parents().is_empty() {
            None
        } else {
            self.lookup(draft)
        };
        match lower {
            Some(found) if !self.outgrows(draft, &found) => Ok(found),
            _ => self.intern_with_values(draft, lower.as_ref().or(original), || draft.build()),
        }
    }

    /// Copies an atom into this very frame, with its values.
    pub(super) fn copy_here(&self, atom: &Atom) -> Result<Atom> {
        let mut added = None;
        let members: SmallVec<[Atom; 4]> = atom
            .members()
            .iter()
            .map(|m| self.add_tree(m, &mut added))
            .collect::<Result<_>>()?;
        self.intern_with_values(atom, Some(atom), || atom.copy_over(&members))
    }

    #[inline]
    fn intern_with_values(
        &self,
        probe: &impl Probe,
        original: Option<&Atom>,
        build: impl FnOnce() -> Result<Atom>,
    ) -> Result<Atom> {
        let Some(original) = original.filter(|original| original.0.has(Flag::HasValues)) else {
            return self.intern(probe, build);
        };
        // The copy gets its values before anyone can see it, so that no increment is overwritten.
        let _step = self.begin_write()?;
        let copy = build()?;
        let values: Vec<(Atom, Value)> = columns::entries(original);
        values
            .into_iter()
            .try_for_each(|(key, value)| columns::set(&copy, &key, value).map(drop))?;
        if original.0.has(Flag::Pinned) {
            copy.0.set(Flag::Pinned);
        }
        let stored = self.intern(probe, || Ok(copy.clone()));
        if stored.as_ref().ok() != Some(&copy) {
            columns::remove_all(copy.id(), copy.id());
        } else {
            columns::note_arrival(&copy);
        }
        stored
    }

    /// This frame's own atom for `probe`, made by `build` if there is none.
    #[inline]
    pub(super) fn intern(
        &self,
        probe: &impl Probe,
        build: impl FnOnce() -> Result<Atom>,
    ) -> Result<Atom> {
        let _step;
        let mut shard = self.frame().shard(probe.hash());
        if gate::is_any_closed() {
            drop(shard);
            _step = self.begin_write()?;
            shard = self.frame().shard(probe.hash());
        }
        if let Some(found) = shard.get(probe) {
            found.note_added_again();
            return Ok(found.clone());
        }
        self.ensure_writable()?;
        let atom = match shard
            .hidden
            .get(probe)
            .filter(|atom| atom.home() == Some(self.id()))
        {
            Some(own) => {
                let own = own.clone();
                shard.reveal(&own);
                transaction::note(|| Undo::Revealed(self.clone(), own.clone()));
                own
            }
            None => {
                let atom = build()?;
                atom.note_added();
                atom.0.set_home(Some(self.id()));
                if let Err(member) = join_members(&atom, self.id()) {
                    leave_space(&atom);
                    drop(shard);
                    return Err(member.stale_error());
                }
                transaction::note(|| Undo::Arrived(self.clone(), atom.clone()));
                atom
            }
        };
        if let Some(link) = self.chain_link() {
            link.note(probe.hash());
        }
        shard.insert(&atom);
        transaction::note(|| Undo::Inserted(self.clone(), atom.clone()));
        Ok(atom)
    }

    fn list_space(&self, space: &Self) -> Result<Atom> {
        static LISTING: Mutex<()> = Mutex::new(());
        let _step = self.begin_write()?;
        let _one_at_a_time = LISTING.lock();
        if space.0.home().is_some() || self.distance_to(space.id()).is_some() {
            return Ok(space.0.clone());
        }
        let name = NodeDraft::space(space.name());
        let listed = self.intern(&name, || Ok(space.0.clone()))?;
        if listed == space.0 {
            Ok(listed)
        } else {
            Err(Error::Redefinition {
                name: format!("the space `{}`", space.name()),
                definition: listed.excerpt(),
            })
        }
    }
}
