//! The frames of a served space. The served space lists them, and clients name them.

use atomspace::internal::text::{Writer, items};
use atomspace::{AtomSpace, Result, types};

use super::error::RequestError;
use super::{Shared, arguments};
use crate::backend::with_stack;
use crate::error::FrameError;
use crate::frames::{BASE, lineage, stored_name};

/// The name and the parents in `(AtomSpace "name" parent…)`, if that is what the text is.
pub fn parts(text: &str) -> Option<(&str, Vec<&str>)> {
    if !text.starts_with("(AtomSpace") {
        return None;
    }
    match &items(text)?[..] {
        ["AtomSpace", name, parents @ ..] => Some((name, parents.into())),
        _ => None,
    }
}

impl Shared {
    /// The listed spaces that lie over the served one, and their ancestors. Parents come first.
    pub(super) fn frames(&self) -> Vec<AtomSpace> {
        let mut frames = Vec::new();
        let mut seen = foldhash::HashSet::default();
        for atom in self.space.atoms_of_type(types::AtomSpace) {
            let Some(listed) = atom.to_space() else {
                continue;
            };
            let lineage = lineage(&listed);
            if lineage.contains(&self.space) {
                frames.extend(
                    lineage
                        .into_iter()
                        .filter(|frame| seen.insert(frame.clone())),
                );
            }
        }
        frames
    }

    pub(super) fn find_frame(&self, name: &str) -> Option<AtomSpace> {
        if name == BASE || name == self.space.name() {
            return Some(self.space.clone());
        }
        let listed = self.space.find_node(types::AtomSpace, name);
        if let Some(frame) = listed.and_then(|atom| atom.to_space()) {
            return Some(frame);
        }
        self.frames()
            .into_iter()
            .find(|frame| stored_name(frame) == name)
    }

    /// Finds or makes the frame that `(AtomSpace "name" parent…)` stands for. An unknown space
    /// without parents is the served one.
    pub(super) fn define_frame(&self, text: &str) -> Result<AtomSpace> {
        let (name, parent_texts) = parts(text).ok_or(RequestError::NotAFrame)?;
        let name = arguments::string(name)?;
        if parent_texts.is_empty() {
            return Ok(self.find_frame(&name).unwrap_or_else(|| self.space.clone()));
        }
        let mut parents = Vec::new();
        for parent in parent_texts {
            parents.push(with_stack(|| self.define_frame(parent))?);
        }
        self.make_frame(&name, &parents)
    }

    /// Makes and lists a frame, unless it exists with these parents.
    pub(super) fn make_frame(&self, name: &str, parents: &[AtomSpace]) -> Result<AtomSpace> {
        let _making = self.making_frame.lock();
        if let Some(known) = self.find_frame(name) {
            if known.parents() == parents {
                return Ok(known);
            }
            // A client that stores a frame's atom before its frames leaves an empty space of that
            // name.
            let is_placeholder =
                known != self.space && known.parents().is_empty() && known.is_empty();
            if !is_placeholder || !self.space.extract(known.as_atom())? {
                return Err(FrameError::ServedWithOtherParents(name.into()).into());
            }
        }
        let frame = AtomSpace::with_parents(Some(name), parents)?;
        self.space.add(frame.as_atom())?;
        Ok(frame)
    }

    pub(super) fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        if self
            .frames()
            .iter()
            .any(|other| other.parents().contains(frame))
        {
            return Err(FrameError::HasChildren(frame.name().into()).into());
        }
        frame.clear()?;
        self.space.extract_recursive(frame.as_atom())?;
        Ok(())
    }

    /// Writes the reply to `(cog-frames)`: a list for each frame, of its name and its parents'. The
    /// base has the name that clients know it by in place of parents.
    pub(super) fn write_catalog(&self, text: &mut Writer) {
        let name_of = |frame: &AtomSpace| {
            if *frame == self.space {
                BASE.into()
            } else {
                stored_name(frame)
            }
        };
        text.push("(");
        for frame in self.frames() {
            text.push("(").quoted(&name_of(&frame));
            if frame == self.space {
                // A client takes an automatic name for any space of its own that has no parents.
                text.quoted(self.base_name.lock().as_deref().unwrap_or("*-space-0-*"));
            } else {
                for parent in frame.parents() {
                    text.quoted(&name_of(parent));
                }
            }
            text.push(")");
        }
        text.push(")");
    }
}

/// Writes a frame with all its ancestors nested inside it. `budget` is how many frames may still be
/// written.
pub fn write_nested(text: &mut Writer, frame: &AtomSpace, budget: &mut usize) -> Result<()> {
    *budget = budget.checked_sub(1).ok_or(RequestError::TooManyFrames)?;
    text.push("(AtomSpace").quoted(frame.name());
    for parent in frame.parents() {
        with_stack(|| write_nested(text.push(" "), parent, budget))?;
    }
    text.push(")");
    Ok(())
}
