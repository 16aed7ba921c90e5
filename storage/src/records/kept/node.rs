//! A kept space as a storage node. To a script in that space, memory is the store.

use std::any::Any;
use std::sync::Arc;

use atomspace::internal::{AtomExt, SpaceExt, TransactionHandle, WriteSink};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};
use parking_lot::Mutex;

use super::{Kept, Requests};
use crate::backend::{Backend, Deletion, Mishap, Question, Read, Write};
use crate::frames::{is_named, lineage};
use crate::records::Layers;

/// An atom that was stored on purpose, with keys and their values.
struct Gift {
    atom: Atom,
    values: Vec<(Atom, Option<Value>)>,
    has_all_values: bool,
    is_in_transaction: bool,
}

struct Gifts(Arc<Mutex<Requests>>);

impl WriteSink for Gifts {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()> {
        for gift in items
            .into_iter()
            .filter_map(|item| item.downcast::<Gift>().ok())
        {
            let given = &mut self.0.lock().given;
            if gift.has_all_values {
                given.values.remove(&gift.atom);
                given.whole.insert(gift.atom.clone());
            }
            given.is_from_transaction |= gift.is_in_transaction;
            given.add(gift.atom, gift.values);
        }
        Ok(())
    }
}

/// Adds an atom to a space, with its values.
fn copy(atom: &Atom, into: &AtomSpace) -> Result<Atom> {
    let mut copy = into.add(atom)?;
    for (key, value) in atom.entries() {
        copy = into.set_value(&copy, &key, value)?;
    }
    Ok(copy)
}

/// Adds to a vector of either precision. Any other value is left alone, as in the other stores.
fn add(space: &AtomSpace, atom: &Atom, key: &Atom, amounts: &[f64]) -> Result<Atom> {
    match space.increment(atom, key, 0, amounts) {
        Err(Error::WrongOperand { .. }) => space.increment_f32(atom, key, amounts),
        added => added,
    }
}

impl<L: Layers> Kept<L> {
    fn is_over_base(&self, space: &AtomSpace) -> bool {
        *space == self.space || lineage(space).contains(&self.space)
    }

    /// Whether a space's atoms are kept as its own. Those of any other are copied to the base.
    fn keeps_apart(&self, space: &AtomSpace) -> bool {
        let is_named_root = |root: &AtomSpace| root.parents().is_empty() && is_named(root.name());
        self.is_over_base(space) || lineage(space).iter().any(is_named_root)
    }

    /// Has a cached answer saved, if that is what lies under the key.
    fn keep_answer(&self, query: &Atom, key: &Atom) -> Result<()> {
        let mut requests = self.requests.lock();
        let Some(cached) = requests.answers.get_mut(query) else {
            return Ok(());
        };
        cached.retain(|(own, _)| !own.same_content(key));
        drop(requests);
        match (query.space(), query.value(key)) {
            (Some(home), Some(answer)) => home.set_value(query, key, answer).map(drop),
            _ => Ok(()),
        }
    }

    /// What a space apart from the kept one asks for.
    fn wanted(&self, read: Read<'_>) -> Vec<Atom> {
        match read {
            Read::Atom(atom) | Read::Value(atom, _) => self.space.find(atom).into_iter().collect(),
            Read::Incoming(atom, Some(ty)) => self.space.incoming_of_type(atom, ty).collect(),
            Read::Incoming(atom, None) => self.space.incoming(atom).collect(),
            Read::Type(ty) => self.space.atoms_of_type(ty).collect(),
            Read::Everything => self.space.atoms().collect(),
        }
    }
}

impl<L: Layers> Backend for Kept<L> {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let space = context.space();
        if self.is_over_base(space) {
            return Ok(());
        }
        for atom in self
            .wanted(read)
            .iter()
            .filter(|atom| atom.to_space().is_none())
        {
            match read {
                Read::Value(asker, key) => atom
                    .value(key)
                    .map(|value| space.set_value(asker, key, value))
                    .transpose()?,
                _ => Some(copy(atom, space)?),
            };
        }
        Ok(())
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let home = write.atom().space().filter(|home| self.keeps_apart(home));
        if let Some(home) = home.as_ref().filter(|home| !self.is_over_base(home)) {
            self.note_current(home);
        }
        let (atom, only) = match (write, &home) {
            (Write::Add(atom, key, amounts), _) => (
                add(home.as_ref().unwrap_or(&self.space), atom, key, amounts)?,
                Some(key),
            ),
            (Write::Atom(atom), Some(_)) => (atom.clone(), None),
            (Write::Value(atom, key), Some(_)) => (atom.clone(), Some(key)),
            (Write::Atom(atom), None) => (copy(atom, &self.space)?, None),
            (Write::Value(atom, key), None) => match atom.value(key) {
                Some(value) => (self.space.set_value(atom, key, value)?, Some(key)),
                None => (self.space.remove_value(atom, key)?, Some(key)),
            },
        };
        let values = match only {
            Some(key) => vec![(key.clone(), atom.value(key))],
            None => atom
                .entries()
                .into_iter()
                .map(|(key, value)| (key, Some(value)))
                .collect(),
        };
        if let Some(key) = only {
            self.keep_answer(&atom, key)?;
        }
        let membership = TransactionHandle::current();
        let gift = Gift {
            atom: atom.clone(),
            values,
            has_all_values: only.is_none(),
            is_in_transaction: membership.is_open(),
        };
        membership.defer(
            Box::new(Gifts(self.requests.clone())),
            &atom,
            Box::new(gift),
        )
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        match self.keeps_apart(space) {
            true => {}
            false if is_recursive => _ = self.space.extract_recursive(atom)?,
            false if self.space.incoming_count(atom, None) > 0 => return Ok(Deletion::Held),
            false => _ = self.space.extract(atom)?,
        }
        Ok(Deletion::Done)
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        if self.keeps_apart(space) {
            return self.store_frames(space);
        }
        space
            .atoms()
            .try_for_each(|atom| copy(&atom, &self.space).map(drop))
    }

    fn erase(&self) -> Result<()> {
        self.space.clear()
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.requests.lock().anchored.push(top.clone());
        Ok(())
    }

    fn load_frames(&self, _: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let anchored = self.requests.lock().anchored.clone();
        let mut family = super::family(self.ledger.lock().family().into_iter().chain(anchored));
        let covered: foldhash::HashSet<_> = family
            .iter()
            .flat_map(|frame| frame.parents().to_vec())
            .collect();
        family.retain(|frame| !covered.contains(frame));
        Ok(family)
    }

    fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        self.requests
            .lock()
            .anchored
            .retain(|anchored| anchored != frame);
        let mut ledger = self.ledger.lock();
        ledger.anchored.retain(|anchored| anchored != frame);
        ledger
            .frames
            .iter()
            .for_each(|kept| kept.space.remove_unlisted(frame));
        drop(ledger);
        frame.as_atom().space().map_or(Ok(()), |home| {
            home.extract_recursive(frame.as_atom()).map(drop)
        })
    }

    fn prepare(&self, context: &mut Context, _: &Question<'_>) -> Result<Option<Value>> {
        self.read(context, Read::Everything).map(|()| None)
    }

    fn keeps_a_space(&self) -> bool {
        true
    }

    fn refuses_changes(&self) -> bool {
        self.database.is_read_only
    }

    fn note_answer(&self, query: &Atom, key: &Atom, answer: &Value) {
        let mut requests = self.requests.lock();
        let cached = requests.answers.entry(query.clone()).or_default();
        cached.retain(|(own, _)| !own.same_content(key));
        cached.push((key.clone(), answer.clone()));
    }

    fn note_current(&self, space: &AtomSpace) {
        // A frame without a name that no space lists is a temporary one.
        let is_lasting = |space: &&AtomSpace| space.parents().is_empty() || is_named(space.name());
        if space.as_atom().space().is_none() && *space != self.space {
            let unlisted = lineage(space)
                .iter()
                .filter(is_lasting)
                .filter(|space| **space != self.space)
                .cloned()
                .collect::<Vec<_>>();
            self.requests.lock().anchored.extend(unlisted);
        }
    }

    fn barrier(&self) -> Result<()> {
        self.commit()
    }

    fn close(&self) -> Result<()> {
        let saved = self.commit();
        saved.and(self.database.close())
    }

    fn close_after(&self, mishap: Mishap) -> Result<()> {
        let saved = if mishap == Mishap::Signal {
            self.commit_given()
        } else {
            Ok(())
        };
        saved.and(self.database.close())
    }

    fn describe(&self) -> Result<String> {
        self.database.describe()
    }
}
