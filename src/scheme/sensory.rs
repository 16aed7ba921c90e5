//! The sensory nodes that are not implemented. A message to one is an error, and is not stored as a value.

use std::sync::Arc;

use atomspace::{Atom, Context, Error, Object, Result, Value, types};

/// A subtype that has an object of its own keeps it.
pub fn register() {
    atomspace::register_object(types::SensoryNode, |_| Ok(Arc::new(Unimplemented)));
}

struct Unimplemented;

impl Object for Unimplemented {
    fn messages(&self) -> &[&str] {
        &[
            "*-open-*",
            "*-close-*",
            "*-read-*",
            "*-write-*",
            "*-stream-*",
            "*-follow-*",
            "*-barrier-*",
            "*-connected?-*",
            "*-monitor-*",
        ]
    }

    fn send(&self, context: &mut Context, node: &Atom, message: &str, _: Value) -> Result<()> {
        self.ask(context, node, message).map(drop)
    }

    fn ask(&self, _: &mut Context, node: &Atom, message: &str) -> Result<Option<Value>> {
        Err(Error::Unsupported {
            what: format!("{message} on the type {}", node.atom_type()),
        })
    }
}
