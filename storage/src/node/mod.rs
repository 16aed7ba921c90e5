//! Storage nodes: atoms that stand for a store, and are driven by messages.
//!
//! A node's atom owns a [`State`], which holds the back end while the node is open. `dispatch`
//! turns each message into calls of that back end.

mod dispatch;
pub mod proxy;
mod registry;

use std::any::Any;
use std::sync::{Arc, Once, Weak};

use atomspace::internal::passwords;
use atomspace::select::Table;
use atomspace::{
    ArrayPlugin, Atom, AtomSpace, Context, Error, Result, Session, Value, WaitError, types,
};
use parking_lot::{Mutex, RwLock};

pub use self::registry::{OpenNodes, close_all};
use crate::address::without_password;
use crate::backend::{Backend, Exit, Read, TableRequest, Write};
use crate::error::NodeError;
use crate::frames::lineage;
use crate::message::{ALLOW_TRUNCATED, Message};
use crate::open::{OpenOptions, open_backend};
use crate::{deferred, operations, recipe};

/// Makes storage nodes, and the values that they load, work in this process.
pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(arrays) = ArrayPlugin::linked() {
            (arrays.register)();
        }
        atomspace::register_object(types::StorageNode, |_| Ok(Arc::new(State::default())));
        atomspace::register_executor(types::FetchValueOfLink, dispatch::execute_value_link);
        atomspace::register_executor(types::StoreValueOfLink, dispatch::execute_value_link);
        atomspace::register_value(types::OpenclDataValue, recipe::make_data_value);
    });
}

/// The object behind a storage node's atom.
#[derive(Default)]
struct State {
    opened: RwLock<Option<Opened>>,
    /// The parts that were sent to a proxy.
    parts: Mutex<Vec<Atom>>,
}

struct Opened {
    backend: Arc<dyn Backend>,
    /// The space that receives fetches which name none.
    space: Option<AtomSpace>,
    /// The list that the node is in.
    open_nodes: Weak<OpenNodes>,
}

/// An atom that is known to be a storage node. It stays usable after it is extracted from its
/// space.
#[derive(Clone, Copy)]
pub struct StorageNode<'a> {
    atom: &'a Atom,
    state: &'a State,
}

impl<'a> StorageNode<'a> {
    /// Fails unless the atom is a storage node.
    pub fn of(atom: &'a Atom) -> Result<Self> {
        let object = atom.object().map(|object| &**object as &dyn Any);
        match object.and_then(<dyn Any>::downcast_ref) {
            Some(state) => Ok(Self { atom, state }),
            None => Err(Error::wrong_operand(
                "storage",
                "a StorageNode",
                &atom.into(),
            )),
        }
    }

    fn is(self, other: StorageNode<'_>) -> bool {
        std::ptr::eq(self.state, other.state)
    }

    /// The node as errors show it.
    fn shown(self) -> String {
        format!(
            "({} {:?})",
            self.atom.atom_type(),
            without_password(self.atom.name())
        )
    }

    /// The node's value under a predicate.
    fn setting(self, name: &str) -> Option<Value> {
        let key = Atom::node(types::PredicateNode, name).ok()?;
        self.atom.value(&key)
    }

    /// Whether the node has been opened, and not closed since.
    pub fn is_open(self) -> bool {
        self.state.opened.read().is_some()
    }

    /// Whether the node is open, and has not lost its connection.
    pub fn is_connected(self) -> bool {
        self.backend().is_ok_and(|backend| backend.is_connected())
    }

    /// The open store, as this thread may use it.
    pub(crate) fn backend(self) -> Result<Arc<dyn Backend>> {
        match &*self.state.opened.read() {
            Some(opened) => Ok(deferred::for_this_thread(&opened.backend)),
            None if self.atom.is_a(types::NullProxyNode) => Ok(Arc::new(proxy::Null)),
            None => Err(NodeError::NotOpen { node: self.shown() }.into()),
        }
    }

    /// The space that a message without one is about.
    fn default_space(self, current: &AtomSpace) -> AtomSpace {
        let given = match &*self.state.opened.read() {
            Some(opened) => opened.space.clone(),
            None => None,
        };
        let Some(space) = given.or_else(|| self.atom.space()) else {
            return current.clone();
        };
        // Loading the base alone would show its older values through the stored frames over it.
        let is_current_stored_over_it = *current != space
            && lineage(current).contains(&space)
            && self
                .backend()
                .is_ok_and(|backend| backend.has_frame(current));
        if is_current_stored_over_it {
            current.clone()
        } else {
            space
        }
    }

    /// The parts that were sent to a proxy, or else those that it was loaded with.
    fn parts(self) -> Result<Vec<Atom>> {
        let sent = self.state.parts.lock().clone();
        if sent.is_empty()
            && let Some(loaded) = self.setting(Message::ProxyParts.name())
        {
            return proxy::parts_in(&loaded);
        }
        Ok(sent)
    }

    /// Opens the node for a session, whose interrupt then ends a wait for a remote store. `space`
    /// receives the fetches that name none.
    pub fn open(
        self,
        session: &Session,
        space: Option<AtomSpace>,
        is_read_only: bool,
    ) -> Result<()> {
        self.open_shared(session, space, is_read_only)?;
        self.interrupt_on(session);
        Ok(())
    }

    /// Like [`Self::open`], for a node that other sessions use too. No interrupt reaches it.
    pub(crate) fn open_shared(
        self,
        session: &Session,
        space: Option<AtomSpace>,
        is_read_only: bool,
    ) -> Result<()> {
        let is_proxy = self.atom.is_a(types::ProxyNode);
        if is_proxy && is_read_only {
            return Err(NodeError::ReadOnlyProxy { node: self.shown() }.into());
        }
        if self.is_open() {
            if !is_proxy {
                return Err(NodeError::AlreadyOpen { node: self.shown() }.into());
            }
            self.close()?;
        }
        // After its space was cleared, an earlier node may still hold this store, and a script has
        // no way to name it.
        if let Some(earlier) = OpenNodes::of(session).find_stale(self.atom) {
            StorageNode::of(&earlier)?.close()?;
        }

        let backend = if is_proxy {
            proxy::open(session, self)?
        } else {
            let allows_truncated = match self.setting(ALLOW_TRUNCATED) {
                Some(Value::Bool(bits)) => bits.contains(&true),
                _ => false,
            };
            let options = OpenOptions {
                is_read_only,
                allows_truncated,
            };
            let url = passwords::restore(self.atom.name());
            open_backend(self.atom.atom_type(), &url, options)?
        };
        self.attach(session, backend, space)
    }

    /// Makes the node stand for a store that is open already.
    pub(crate) fn attach(
        self,
        session: &Session,
        backend: Arc<dyn Backend>,
        space: Option<AtomSpace>,
    ) -> Result<()> {
        let mut opened = self.state.opened.write();
        if opened.is_some() {
            return Err(NodeError::AlreadyOpen { node: self.shown() }.into());
        }
        let open_nodes = OpenNodes::of(session);
        open_nodes.add(self);
        *opened = Some(Opened {
            backend,
            space,
            open_nodes: Arc::downgrade(&open_nodes),
        });
        Ok(())
    }

    fn interrupt_on(self, session: &Session) {
        if let Some(opened) = &*self.state.opened.read() {
            opened.backend.interrupt_on(session);
        }
    }

    /// Makes all writes durable, and closes the node. It is closed even if those writes fail.
    pub fn close(self) -> Result<()> {
        self.close_after(Exit::Success)
    }

    fn close_after(self, exit: Exit) -> Result<()> {
        let Some(opened) = self.state.opened.write().take() else {
            return Ok(());
        };
        if let Some(open_nodes) = opened.open_nodes.upgrade() {
            open_nodes.remove(self);
        }
        opened.backend.close_after(exit)
    }

    /// Has the next commit of a persistent space include `current`, even if no space lists it.
    pub fn note_current(self, current: &AtomSpace) {
        if let Ok(backend) = self.backend() {
            backend.note_current(current);
        }
    }

    /// Makes all writes so far durable. `current` is as for [`Self::note_current`].
    pub fn barrier(self, current: &AtomSpace) -> Result<()> {
        let backend = self.backend()?;
        backend.note_current(current);
        backend.barrier()
    }

    /// Deletes an atom from the store and the space. Returns `false` if a link contains it.
    pub fn delete(self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<bool> {
        operations::delete(&*self.backend()?, space, atom, is_recursive)
    }

    /// Has the node's server answer a question with a table.
    pub fn request_table(self, context: &mut Context, request: TableRequest<'_>) -> Result<Table> {
        self.backend()?.request_table(context, request)
    }

    /// Loads all links above an atom, at any height.
    pub fn load_referrers(self, context: &mut Context, atom: &Atom) -> Result<()> {
        let backend = self.backend()?;
        walk_upward(context, atom, |context, atom| {
            operations::fetch(context, &*backend, Read::Incoming(atom, None))
        })
    }

    /// Stores the topmost links above an atom.
    pub fn store_referrers(self, context: &mut Context, atom: &Atom) -> Result<()> {
        let backend = self.backend()?;
        walk_upward(context, atom, |context, atom| {
            if context.space().incoming_count(atom, None) == 0 {
                backend.write(Write::Atom(atom))?;
            }
            Ok(())
        })
    }
}

/// Visits an atom and all links above it. Each is visited before its incoming set is listed.
fn walk_upward(
    context: &mut Context,
    start: &Atom,
    mut visit: impl FnMut(&mut Context, &Atom) -> Result<()>,
) -> Result<()> {
    let mut stack = vec![start.clone()];
    let mut seen = foldhash::HashSet::default();
    while let Some(atom) = stack.pop() {
        if context.session().is_interrupted() {
            return Err(WaitError::Interrupted.into());
        }
        visit(context, &atom)?;
        stack.extend(
            context
                .space()
                .incoming(&atom)
                .filter(|link| seen.insert(link.clone())),
        );
    }
    Ok(())
}
