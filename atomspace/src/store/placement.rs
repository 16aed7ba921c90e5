//! Exactly what a frame has and hides, for a database that must put it back as it was.

use super::{Atom, AtomSpace};
use crate::error::Result;

impl AtomSpace {
    /// The frame's own atom with this content, unless it is hidden.
    pub(crate) fn own_copy(&self, atom: &Atom) -> Option<Atom> {
        self.frame().shard(atom.content_hash()).get(atom).cloned()
    }

    /// The atom with this content that the frame hides. It is the frame's own if links above hold it.
    pub(crate) fn hidden_copy(&self, atom: &Atom) -> Option<Atom> {
        self.frame()
            .shard(atom.content_hash())
            .hidden
            .get(atom)
            .cloned()
    }

    /// The spaces that this very frame lists.
    pub(crate) fn listed_spaces(&self) -> Vec<Self> {
        let mut listed = Vec::new();
        for shard in self.frame().shards() {
            let atoms = shard
                .of_type(crate::types::AtomSpace)
                .into_iter()
                .flat_map(|table| table.iter());
            listed.extend(atoms.filter_map(Atom::to_space));
        }
        listed.sort_unstable_by_key(Self::serial);
        listed
    }

    /// Gives the frame its own atom of this content over these very members, whatever lies below.
    pub(crate) fn insert_own_copy(&self, content: &Atom, members: &[Atom]) -> Result<Atom> {
        self.intern(content, || content.copy_over(members))
    }

    /// Hides the lower frames' atoms of this content, and nothing above them.
    pub(crate) fn hide_content(&self, content: &Atom) -> Result<()> {
        let _step = self.begin_write()?;
        self.hide_lower(content);
        Ok(())
    }

    /// Hides one of the frame's own atoms.
    pub(crate) fn hide_own_copy(&self, own: &Atom) -> Result<()> {
        let _step = self.begin_write()?;
        let _replaced = self.hide_own(&mut self.frame().shard(own.content_hash()), own);
        Ok(())
    }

    /// Makes the frame neither have nor hide this content. The links that hold its own copy go too.
    pub(crate) fn forget_content(&self, content: &Atom) -> Result<()> {
        let _step = self.begin_write()?;
        for copy in self
            .own_copy(content)
            .into_iter()
            .chain(self.hidden_copy(content))
        {
            self.discard(&copy);
        }
        Ok(())
    }
}
