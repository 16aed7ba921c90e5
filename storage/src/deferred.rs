//! A store as a transaction sees it. Writes wait until the transaction succeeds, and whatever could
//! not be undone is refused.

use std::any::Any;
use std::sync::Arc;

use atomspace::internal::{AtomExt, TransactionHandle, WriteSink};
use atomspace::select::Table;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};

use super::backend::{Backend, Deletion, QueryRequest, Read, Write};
use crate::backend::{ProxyCommand, TableRequest};

#[derive(Clone)]
struct Deferred {
    backend: Arc<dyn Backend>,
}

/// A write, with the values that the atom had when it was asked for.
struct DeferredWrite {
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

impl DeferredWrite {
    /// The atom with the values that it had when the write was asked for.
    ///
    /// If those have changed, the result is a copy in a new space of the same name, which a store
    /// takes for the same frame. That space is returned too, since it must outlive the write.
    fn snapshot(&self) -> Result<(Atom, Option<AtomSpace>)> {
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

/// The store itself, or if this thread is in a transaction, a wrapper that defers its writes.
pub fn for_this_thread(backend: &Arc<dyn Backend>) -> Arc<dyn Backend> {
    if TransactionHandle::current().is_open() && !backend.is_persistent_space() {
        Arc::new(Deferred {
            backend: backend.clone(),
        })
    } else {
        backend.clone()
    }
}

fn refuse<T>(what: &'static str) -> Result<T> {
    Err(Error::InTransaction { what })
}

impl WriteSink for Deferred {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.backend).addr()
    }

    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()> {
        let deferred: Vec<&DeferredWrite> = items
            .iter()
            .filter_map(|item| item.downcast_ref())
            .collect();
        let snapshots: Vec<_> = deferred
            .iter()
            .map(|write| write.snapshot())
            .collect::<Result<_>>()?;

        let mut writes = Vec::with_capacity(deferred.len());
        for (write, (atom, _)) in deferred.iter().zip(&snapshots) {
            writes.push(match (&write.key, &write.amounts) {
                (Some(key), Some(amounts)) => Write::Add(atom, key, amounts),
                (Some(key), None) => Write::Value(atom, key),
                (None, _) => Write::Atom(atom),
            });
        }
        self.backend.write_all(&writes)
    }
}

impl Backend for Deferred {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let atom = match read {
            Read::Atom(atom) | Read::Value(atom, _) => Some(atom),
            _ => None,
        };
        if TransactionHandle::current().has_deferred(self, atom) {
            return refuse("fetching what may have been stored since it began");
        }
        self.backend.read(context, read)
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let atom = write.atom();
        let (key, amounts) = match write {
            Write::Atom(_) => (None, None),
            Write::Value(_, key) => (Some(key), None),
            Write::Add(_, key, amounts) => (Some(key), Some(amounts.into())),
        };
        let owned = DeferredWrite {
            atom: atom.clone(),
            home: atom.space(),
            key: key.cloned(),
            values: values_of(atom, key),
            amounts,
        };
        TransactionHandle::current().defer(Box::new(self.clone()), atom, Box::new(owned))
    }

    fn delete(&self, _: &AtomSpace, _: &Atom, _: bool) -> Result<Deletion> {
        refuse("deleting from a storage node")
    }

    fn store_space(&self, _: &AtomSpace) -> Result<()> {
        refuse("storing a whole space")
    }

    fn erase(&self) -> Result<()> {
        refuse("erasing a storage node")
    }

    fn store_frames(&self, _: &AtomSpace) -> Result<()> {
        refuse("storing frames")
    }

    fn load_frames(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.backend.load_frames(current)
    }

    fn has_frame(&self, space: &AtomSpace) -> bool {
        self.backend.has_frame(space)
    }

    fn delete_frame(&self, _: &AtomSpace) -> Result<()> {
        refuse("deleting a stored frame")
    }

    fn prepare(&self, context: &mut Context, request: &QueryRequest<'_>) -> Result<Option<Value>> {
        if TransactionHandle::current().has_deferred(self, None) {
            return refuse("querying a storage node after writing to it");
        }
        self.backend.prepare(context, request)
    }

    fn request_table(&self, context: &mut Context, request: TableRequest<'_>) -> Result<Table> {
        if TransactionHandle::current().has_deferred(self, None) {
            return refuse("querying a storage node after writing to it");
        }
        self.backend.request_table(context, request)
    }

    fn control_proxy(&self, _: ProxyCommand<'_>) -> Result<()> {
        refuse("a command about a server's proxy")
    }

    fn barrier(&self) -> Result<()> {
        refuse("a barrier")
    }

    fn is_connected(&self) -> bool {
        self.backend.is_connected()
    }

    fn describe(&self) -> Result<String> {
        self.backend.describe()
    }
}
