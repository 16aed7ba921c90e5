//! The frames of a served space. They are listed in it, and go by name.

use atomspace::internal::text::{Writer, items};
use atomspace::{AtomSpace, Error, Result, types};

use super::{Shared, request};
use crate::backend::deep;
use crate::frames::{BASE, lineage, stored_name};

/// The name and parents in `(AtomSpace "name" parent…)`, if that is what the text is.
pub fn parts(text: &str) -> Option<(&str, Vec<&str>)> {
    match &items(text.starts_with("(AtomSpace").then_some(text)?)?[..] {
        ["AtomSpace", name, parents @ ..] => Some((name, parents.into())),
        _ => None,
    }
}

impl Shared {
    /// The listed spaces that lie over the served one, and their ancestors; parents first.
    pub(super) fn frames(&self) -> Vec<AtomSpace> {
        let listed = self
            .space
            .atoms_of_type(types::AtomSpace)
            .filter_map(|atom| atom.to_space());
        let lineages = listed
            .map(|space| lineage(&space))
            .filter(|it| it.contains(&self.space));
        let mut met = foldhash::HashSet::default();
        lineages
            .flatten()
            .filter(|frame| met.insert(frame.clone()))
            .collect()
    }

    pub(super) fn frame(&self, name: &str) -> Result<AtomSpace> {
        if name == BASE || name == self.space.name() {
            return Ok(self.space.clone());
        }
        let listed = self
            .space
            .find_node(types::AtomSpace, name)
            .and_then(|atom| atom.to_space());
        let found = listed.or_else(|| {
            self.frames()
                .into_iter()
                .find(|frame| stored_name(frame) == name)
        });
        found.ok_or_else(|| Error::foreign(format!("there is no frame `{name}`")))
    }

    /// The frame that the text names, made if need be. An unknown space without parents is the served one.
    pub(super) fn define(&self, text: &str) -> Result<AtomSpace> {
        let (name, parents) =
            parts(text).ok_or_else(|| Error::foreign("expected (AtomSpace \"name\" parent…)"))?;
        let name = request::string(name)?;
        if parents.is_empty() {
            return Ok(self.frame(&name).unwrap_or_else(|_| self.space.clone()));
        }
        let parents: Vec<_> = deep(|| {
            parents
                .iter()
                .map(|parent| self.define(parent))
                .collect::<Result<_>>()
        })?;
        self.make_frame(&name, &parents)
    }

    pub(super) fn make_frame(&self, name: &str, parents: &[AtomSpace]) -> Result<AtomSpace> {
        let _alone = self.framing.lock();
        match self.frame(name) {
            Ok(known) if known.parents() == parents => return Ok(known),
            // A client stored the frame as an atom, before it stored the frames.
            Ok(known)
                if known != self.space
                    && known.parents().is_empty()
                    && known.is_empty()
                    && self.space.extract(known.as_atom())? => {}
            Ok(_) => {
                return Err(Error::foreign(format!(
                    "the frame `{name}` exists already, with other parents"
                )));
            }
            Err(_) => {}
        }
        let frame = AtomSpace::with_parents(Some(name), parents)?;
        self.space.add(frame.as_atom()).map(|_| frame)
    }

    pub(super) fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        if self
            .frames()
            .iter()
            .any(|other| other.parents().contains(frame))
        {
            return Err(Error::foreign(format!(
                "the frame `{}` has frames over it; delete those first",
                frame.name()
            )));
        }
        frame.clear()?;
        self.space.extract_recursive(frame.as_atom()).map(drop)
    }

    /// Writes a list with each frame's name and its parents'.
    pub(super) fn write_catalog(&self, text: &mut Writer) {
        let name = |frame: &AtomSpace| {
            if *frame == self.space {
                BASE.into()
            } else {
                stored_name(frame)
            }
        };
        text.push("(");
        for frame in self.frames() {
            text.push("(").quoted(&name(&frame));
            if frame == self.space {
                // A client takes this for any space of its own that has no parents.
                text.quoted(
                    &self
                        .base_name
                        .lock()
                        .clone()
                        .unwrap_or_else(|| "*-space-0-*".into()),
                );
            } else {
                frame
                    .parents()
                    .iter()
                    .for_each(|parent| text.quoted(&name(parent)));
            }
            text.push(")");
        }
        text.push(")");
    }

    /// Writes a frame with all its ancestors inside it.
    pub(super) fn write_frame(
        text: &mut Writer,
        frame: &AtomSpace,
        budget: &mut usize,
    ) -> Result<()> {
        *budget = budget
            .checked_sub(1)
            .ok_or_else(|| Error::foreign("there are too many frames; use (cog-frames)"))?;
        text.push("(AtomSpace").quoted(frame.name());
        deep(|| {
            frame
                .parents()
                .iter()
                .try_for_each(|parent| Self::write_frame(text.push(" "), parent, budget))
        })?;
        Ok(_ = text.push(")"))
    }
}
