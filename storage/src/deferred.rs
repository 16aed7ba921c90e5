//! A store, as a transaction sees it: writes wait for its end, and what could not be taken back is refused.

use std::any::Any;
use std::sync::Arc;

use atomspace::internal::{AtomExt, TransactionHandle, WriteSink};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};

use super::backend::{Backend, Deletion, Question, Read, Write};

#[derive(Clone)]
struct Deferred(Arc<dyn Backend>);

/// A write, with the values that the atom had when it was asked for.
struct OwnedWrite {
    atom: Atom,
    home: Option<AtomSpace>,
    key: Option<Atom>,
    values: Vec<(Atom, Value)>,
    amounts: Option<Vec<f64>>,
}

fn values_of(atom: &Atom, key: Option<&Atom>) -> Vec<(Atom, Value)> {
    match key {
        Some(key) => Vec::from_iter(atom.value(key).map(|value| (key.clone(), value))),
        None => atom.entries(),
    }
}

impl OwnedWrite {
    /// The atom as it was. If it has changed, that is a copy in a space of the same name, which a
    /// store takes for the same frame. The space must outlive the write.
    fn as_it_was(&self) -> Result<(Atom, Option<AtomSpace>)> {
        let is_same =
            || self.amounts.is_some() || values_of(&self.atom, self.key.as_ref()) == self.values;
        if !self.atom.is_stale() && is_same() {
            return Ok((self.atom.clone(), None));
        }
        let twin = match &self.home {
            Some(home) => AtomSpace::with_parents(Some(home.name()), home.parents())?,
            None => AtomSpace::new(),
        };
        twin.set_copy_on_write(true);
        let mut copy = twin.add(&self.atom)?;
        for (key, _) in copy.entries() {
            copy = twin.remove_value(&copy, &key)?;
        }
        for (key, value) in &self.values {
            copy = twin.set_value(&copy, key, value.clone())?;
        }
        Ok((copy, Some(twin)))
    }
}

/// The store itself, unless this thread is in a transaction.
pub fn for_this_thread(backend: &Arc<dyn Backend>) -> Arc<dyn Backend> {
    if TransactionHandle::current().is_open() && !backend.keeps_a_space() {
        Arc::new(Deferred(backend.clone()))
    } else {
        backend.clone()
    }
}

fn refusal<T>(what: &'static str) -> Result<T> {
    Err(Error::InTransaction { what })
}

impl WriteSink for Deferred {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()> {
        let owned: Vec<&OwnedWrite> = items
            .iter()
            .filter_map(|item| item.downcast_ref())
            .collect();
        let atoms = owned
            .iter()
            .map(|write| write.as_it_was())
            .collect::<Result<Vec<_>>>()?;
        let writes =
            owned
                .iter()
                .zip(&atoms)
                .map(|(write, (atom, _))| match (&write.key, &write.amounts) {
                    (Some(key), Some(amounts)) => Write::Add(atom, key, amounts),
                    (Some(key), None) => Write::Value(atom, key),
                    (None, _) => Write::Atom(atom),
                });
        self.0.write_all(&Vec::from_iter(writes))
    }
}

impl Backend for Deferred {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let atom = match read {
            Read::Atom(atom) | Read::Value(atom, _) => Some(atom),
            _ => None,
        };
        if TransactionHandle::current().has_deferred(self, atom) {
            return refusal("fetching what may have been stored since it began");
        }
        self.0.read(context, read)
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let atom = write.atom();
        let (key, amounts) = match write {
            Write::Atom(_) => (None, None),
            Write::Value(_, key) => (Some(key), None),
            Write::Add(_, key, amounts) => (Some(key), Some(amounts.into())),
        };
        let owned = OwnedWrite {
            atom: atom.clone(),
            home: atom.space(),
            key: key.cloned(),
            values: values_of(atom, key),
            amounts,
        };
        TransactionHandle::current().defer(Box::new(self.clone()), atom, Box::new(owned))
    }

    fn delete(&self, _: &AtomSpace, _: &Atom, _: bool) -> Result<Deletion> {
        refusal("deleting from a storage node")
    }

    fn store_space(&self, _: &AtomSpace) -> Result<()> {
        refusal("storing a whole space")
    }

    fn erase(&self) -> Result<()> {
        refusal("erasing a storage node")
    }

    fn store_frames(&self, _: &AtomSpace) -> Result<()> {
        refusal("storing frames")
    }

    fn load_frames(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.0.load_frames(current)
    }

    fn has_frame(&self, space: &AtomSpace) -> bool {
        self.0.has_frame(space)
    }

    fn delete_frame(&self, _: &AtomSpace) -> Result<()> {
        refusal("deleting a stored frame")
    }

    fn prepare(&self, context: &mut Context, question: &Question<'_>) -> Result<Option<Value>> {
        if TransactionHandle::current().has_deferred(self, None) {
            return refusal("querying a storage node after writing to it");
        }
        self.0.prepare(context, question)
    }

    fn control_proxy(&self, _: &str, _: Option<&Atom>) -> Result<()> {
        refusal("a command about a server's proxy")
    }

    fn barrier(&self) -> Result<()> {
        refusal("a barrier")
    }

    fn is_connected(&self) -> bool {
        self.0.is_connected()
    }

    fn describe(&self) -> Result<String> {
        self.0.describe()
    }
}
