//! The sensory nodes that are not implemented. Without an object of their own, a message to one
//! would be stored as an ordinary value, and the script would go on as if it had been sent. This
//! makes it an error.

use std::sync::Arc;

use atomspace::{Atom, Context, Error, Object, Result, Value, types};

/// Covers every `SensoryNode`. A subtype that registers its own object, as `TextFileNode` does,
/// keeps that.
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
