//! A persistent space as a storage node.
//!
//! To a script in that space or in a frame over it, memory is the store: a fetch has nothing to do,
//! and a write is saved by the next commit anyway. Any other space exchanges copies with it.

use atomspace::internal::{AtomExt, SpaceExt};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};

use super::PersistentSpace;
use crate::backend::{Backend, Deletion, Exit, QueryRequest, Read, Write};
use crate::error::Fault;
use crate::frames::{is_named, lineage};
use crate::operations::extract;
use crate::records::Layers;

/// Adds an atom to a space, with its values.
fn copy(atom: &Atom, into: &AtomSpace) -> Result<Atom> {
    let mut copy = into.add(atom)?;
    for (key, value) in atom.entries() {
        copy = into.set_value(&copy, &key, value)?;
    }
    Ok(copy)
}

/// Adds to a vector of numbers. A value without numbers is left alone, as in the other stores.
fn increment(space: &AtomSpace, atom: &Atom, key: &Atom, amounts: &[f64]) -> Result<Atom> {
    match space.increment(atom, key, 0, amounts) {
        Err(Error::WrongOperand { .. }) => {
            let atom = space.increment_any(atom, key, amounts)?;
            // An array that has taken the increment is a plain vector now.
            match atom.value(key) {
                Some(Value::Foreign(array)) if array.shape().is_some() => {
                    Err(Fault::NotAddedTo.into())
                }
                _ => Ok(atom),
            }
        }
        added => added,
    }
}

impl<L: Layers> PersistentSpace<L> {
    /// Whether a space is the base, or a frame over it.
    fn sees_base(&self, space: &AtomSpace) -> bool {
        *space == self.space || lineage(space).contains(&self.space)
    }

    /// Whether a space is saved as a frame of its own. The atoms of any other space are copied to
    /// the base.
    fn is_saved_as_frame(&self, space: &AtomSpace) -> bool {
        let is_named_root = |root: &AtomSpace| root.parents().is_empty() && is_named(root.name());
        self.sees_base(space) || lineage(space).iter().any(is_named_root)
    }

    /// If the value under the key is a cached answer, turns it into an ordinary value that is
    /// saved.
    fn save_answer(&self, query: &Atom, key: &Atom) -> Result<()> {
        let has_answers = self.answers.lock().forget(query, key);
        if has_answers && let (Some(home), Some(answer)) = (query.space(), query.value(key)) {
            // Setting it again puts it into the change log.
            home.set_value(query, key, answer)?;
        }
        Ok(())
    }

    /// The atoms of the base that a read asks for.
    fn select(&self, read: Read<'_>) -> Vec<Atom> {
        match read {
            Read::Atom(atom) | Read::Value(atom, _) => self.space.find(atom).into_iter().collect(),
            Read::Incoming(atom, Some(ty)) => self.space.incoming_of_type(atom, ty).collect(),
            Read::Incoming(atom, None) => self.space.incoming(atom).collect(),
            Read::Type(ty) => self.space.atoms_of_type(ty).collect(),
            Read::Everything => self.space.atoms().collect(),
        }
    }
}

impl<L: Layers> Backend for PersistentSpace<L> {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let space = context.space();
        if self.sees_base(space) {
            return Ok(());
        }
        for atom in self.select(read) {
            if atom.to_space().is_some() {
                continue;
            }
            if let Read::Value(target, key) = read {
                if let Some(value) = atom.value(key) {
                    space.set_value(target, key, value)?;
                }
            } else {
                copy(&atom, space)?;
            }
        }
        Ok(())
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let frame = write
            .atom()
            .space()
            .filter(|home| self.is_saved_as_frame(home));
        if let Some(frame) = &frame
            && !self.sees_base(frame)
        {
            self.note_current(frame);
        }

        let atom = match (write, &frame) {
            (Write::Add(atom, key, amounts), _) => {
                increment(frame.as_ref().unwrap_or(&self.space), atom, key, amounts)?
            }
            (_, Some(_)) => write.atom().clone(),
            (Write::Atom(atom), None) => copy(atom, &self.space)?,
            (Write::Value(atom, key), None) => match atom.value(key) {
                Some(value) => self.space.set_value(atom, key, value)?,
                None => self.space.remove_value(atom, key)?,
            },
        };
        if let Some(key) = write.key() {
            self.save_answer(&atom, key)?;
        }
        self.note_explicit_write(&atom, write.key())
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        // The caller extracts the atom from `space`, which is all that a frame needs.
        if !self.is_saved_as_frame(space) {
            if !is_recursive && self.space.incoming_count(atom, None) > 0 {
                return Ok(Deletion::Referenced);
            }
            extract(&self.space, atom, is_recursive)?;
        }
        Ok(Deletion::Done)
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        if self.is_saved_as_frame(space) {
            return self.store_frames(space);
        }
        for atom in space.atoms() {
            copy(&atom, &self.space)?;
        }
        Ok(())
    }

    fn erase(&self) -> Result<()> {
        self.space.clear()
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.anchors.add(top);
        Ok(())
    }

    fn load_frames(&self, _: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let mut spaces = self.ledger.lock().spaces(&self.anchors);
        let covered: foldhash::HashSet<_> = spaces
            .iter()
            .flat_map(|frame| frame.parents().to_vec())
            .collect();
        spaces.retain(|frame| !covered.contains(frame));
        Ok(spaces)
    }

    fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        self.anchors.remove(frame);
        for other in &self.ledger.lock().frames {
            other.space.remove_unlisted(frame);
        }
        if let Some(home) = frame.as_atom().space() {
            home.extract_recursive(frame.as_atom())?;
        }
        Ok(())
    }

    fn prepare(&self, context: &mut Context, _: &QueryRequest<'_>) -> Result<Option<Value>> {
        self.read(context, Read::Everything)?;
        Ok(None)
    }

    fn is_persistent_space(&self) -> bool {
        true
    }

    #[cfg(feature = "server")]
    fn refuses_changes(&self) -> bool {
        self.database.is_read_only
    }

    fn note_answer(&self, query: &Atom, key: &Atom, answer: &Value) {
        self.answers.lock().add(query, key, answer);
    }

    fn note_current(&self, current: &AtomSpace) {
        if current.as_atom().space().is_some() || *current == self.space {
            return;
        }
        for space in lineage(current) {
            // A frame that has no name, and that no space lists, is a temporary one.
            let is_lasting = space.parents().is_empty() || is_named(space.name());
            if is_lasting && space != self.space {
                self.anchors.add(&space);
            }
        }
    }

    fn barrier(&self) -> Result<()> {
        self.commit()
    }

    fn close(&self) -> Result<()> {
        self.close_after(Exit::Success)
    }

    fn close_after(&self, exit: Exit) -> Result<()> {
        let saved = match exit {
            Exit::Success => self.commit(),
            Exit::Signal => self.commit_explicit_writes(),
            Exit::Failure => Ok(()),
        };
        saved.and(self.database.close())
    }

    fn describe(&self) -> Result<String> {
        self.database.describe()
    }
}
