//! Exactly what one frame has and hides, for a database that saves it and puts it back as it was.
//!
//! Unlike the rest of the store's methods, these ignore the frames below.

use super::{Atom, AtomSpace};
use crate::error::Result;
use crate::types;

impl AtomSpace {
    /// The frame's own atoms, oldest first; and the atoms that it hides.
    pub(crate) fn own_and_hidden(&self) -> (Vec<Atom>, Vec<Atom>) {
        self.make_of_types(|_| true);
        let mut own = Vec::new();
        let mut hidden = Vec::new();
        for shard in self.frame().shards() {
            own.extend(shard.atoms(|_| true).cloned());
            hidden.extend(shard.hidden.iter().cloned());
        }
        own.sort_unstable_by_key(Atom::id);
        (own, hidden)
    }

    /// The frame's own atom with this content, unless it is hidden.
    pub(crate) fn own_copy(&self, atom: &Atom) -> Option<Atom> {
        self.shard_of(atom).get(atom).cloned()
    }

    /// The atom with this content that the frame hides. It is the frame's own if links above hold
    /// it.
    pub(crate) fn hidden_copy(&self, atom: &Atom) -> Option<Atom> {
        self.shard_of(atom).hidden.get(atom).cloned()
    }

    /// The spaces that are atoms of this very frame, oldest first.
    pub(crate) fn listed_spaces(&self) -> Vec<Self> {
        let mut listed = Vec::new();
        for shard in self.frame().shards() {
            listed.extend(
                shard
                    .atoms(|ty| ty == types::AtomSpace)
                    .filter_map(Atom::to_space),
            );
        }
        listed.sort_unstable_by_key(Self::serial);
        listed
    }

    /// Gives the frame its own atom of this content, over these very members. They may be in hash
    /// order.
    pub(crate) fn insert_own_copy(&self, content: &Atom, members: &[Atom]) -> Result<Atom> {
        let mut members = Vec::from_iter(members);
        if super::content::lists_nodes_first(content.atom_type()) {
            members.sort_by_key(|member| member.is_link());
        }
        self.intern(content, || content.copy_with_members(&members))
    }

    /// Hides the lower frames' atoms of this content, but not the links that hold them.
    pub(crate) fn hide_content(&self, content: &Atom) -> Result<()> {
        let _guard = self.begin_write()?;
        self.hide_lower(content);
        Ok(())
    }

    /// Hides one of the frame's own atoms.
    pub(crate) fn hide_own_copy(&self, own: &Atom) -> Result<()> {
        let _guard = self.begin_write()?;
        let replaced = self.hide_own(&mut self.shard_of(own), own);
        drop(replaced);
        Ok(())
    }

    /// Makes the frame neither have nor hide this content. The links that hold its own copy go too.
    pub(crate) fn forget_content(&self, content: &Atom) -> Result<()> {
        let _guard = self.begin_write()?;
        for copy in [self.own_copy(content), self.hidden_copy(content)]
            .iter()
            .flatten()
        {
            self.discard(copy);
        }
        Ok(())
    }
}
