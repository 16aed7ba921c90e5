//! The storage nodes that a session has opened, so that they can be closed when it ends.

use std::sync::{Arc, OnceLock};

use atomspace::internal::session_extension;
use atomspace::{Atom, Result, Session};
use parking_lot::Mutex;

use super::StorageNode;
use crate::backend::Exit;
use crate::error::try_all;

/// The open nodes of a session, or of a server and all its clients.
#[derive(Default)]
pub struct OpenNodes {
    /// In the order of opening, so a proxy comes after its parts.
    nodes: Mutex<Vec<Atom>>,
    /// Held while all are closed. A second thread that ends the process must wait until the first
    /// has saved everything.
    closing: Mutex<()>,
}

/// What a session holds.
#[derive(Default)]
struct Slot(OnceLock<Arc<OpenNodes>>);

impl OpenNodes {
    pub fn of(session: &Session) -> Arc<Self> {
        let Slot(nodes) = session_extension(session);
        nodes.get_or_init(Arc::default).clone()
    }

    /// Has a new session enter its nodes in this list.
    #[cfg(feature = "server")]
    pub fn share_with(self: &Arc<Self>, session: &Session) {
        let Slot(nodes) = session_extension(session);
        nodes.get_or_init(|| self.clone());
    }

    pub fn add(&self, node: StorageNode<'_>) {
        self.nodes.lock().push(node.atom.clone());
    }

    pub fn remove(&self, node: StorageNode<'_>) {
        let is_that = |open: &mut Atom| StorageNode::of(open).is_ok_and(|open| open.is(node));
        // The atoms are dropped after the lock is released.
        let _removed: Vec<Atom> = self.nodes.lock().extract_if(.., is_that).collect();
    }

    /// An open node with this content that has been extracted from its space.
    pub fn find_stale(&self, content: &Atom) -> Option<Atom> {
        let nodes = self.nodes.lock();
        nodes
            .iter()
            .find(|open| open.is_stale() && open.same_content(content))
            .cloned()
    }

    /// Closes all nodes, proxies before their parts. It goes on after a failure, and returns the
    /// first.
    pub fn close_all(&self, exit: Exit) -> Result<()> {
        if exit == Exit::Signal {
            // A silent server then gets a short time, and not its whole timeout.
            let interrupted = Session::new();
            interrupted.interrupt();
            let nodes = self.nodes.lock().clone();
            for node in &nodes {
                StorageNode::of(node)?.interrupt_on(&interrupted);
            }
        }
        let _closing = self.closing.lock();
        let nodes = self.nodes.lock().clone();
        try_all(nodes.iter().rev(), |node| {
            StorageNode::of(node)?.close_after(exit)
        })
    }
}

/// Closes every storage node that the session has left open, which saves their writes. It goes on
/// after a failure, and returns the first.
pub fn close_all(session: &Session, exit: Exit) -> Result<()> {
    OpenNodes::of(session).close_all(exit)
}
