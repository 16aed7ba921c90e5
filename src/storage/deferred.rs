//! A store, as a transaction sees it: writes wait for its end, and what could not be taken back is refused.

use std::any::Any;
use std::sync::Arc;

use atomspace::{Atom, AtomSpace, Context, Error, Membership, Outlet, Result, Value};

use super::backend::{Backend, Deletion, Question, Read, Write};

#[derive(Clone)]
struct Deferred(Arc<dyn Backend>);

enum OwnedWrite {
    Atom(Atom),
    Value(Atom, Atom),
    Add(Atom, Atom, Vec<f64>),
}

/// The store itself, unless this thread is in a transaction.
pub fn for_this_thread(backend: &Arc<dyn Backend>) -> Arc<dyn Backend> {
    if Membership::current().is_open() && !backend.keeps_a_space() {
        Arc::new(Deferred(backend.clone()))
    } else {
        backend.clone()
    }
}

fn refusal<T>(what: &'static str) -> Result<T> {
    Err(Error::InTransaction { what })
}

impl Outlet for Deferred {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn apply(&self, items: Vec<Box<dyn Any + Send>>) -> Result<()> {
        let writes = items.iter().filter_map(|item| item.downcast_ref()).map(|write| match write {
            OwnedWrite::Atom(atom) => Write::Atom(atom),
            OwnedWrite::Value(atom, key) => Write::Value(atom, key),
            OwnedWrite::Add(atom, key, amounts) => Write::Add(atom, key, amounts),
        });
        self.0.write_all(&Vec::from_iter(writes))
    }
}

impl Backend for Deferred {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        self.0.read(context, read)
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let write = match write {
            Write::Atom(atom) => OwnedWrite::Atom(atom.clone()),
            Write::Value(atom, key) => OwnedWrite::Value(atom.clone(), key.clone()),
            Write::Add(atom, key, amounts) => {
                OwnedWrite::Add(atom.clone(), key.clone(), amounts.into())
            }
        };
        Membership::current().defer(Box::new(self.clone()), Box::new(write))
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
