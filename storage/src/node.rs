//! The state behind a storage node, and the list of all that are open.

use std::any::Any;
use std::sync::Arc;

use atomspace::{Atom, AtomSpace, Context, Error, Result, Session, Value, types};
use parking_lot::{Mutex, RwLock};

use super::address::{self, Options};
use super::backend::{Backend, Mishap};
use super::deferred;
use super::proxy;

/// An ordinary key. If it holds a true bit on opening, a file's cut-off last record is a warning.
pub const ALLOW_TRUNCATED: &str = "*-allow-truncated-*";

/// In the order of opening, so a proxy comes after its parts.
static OPEN: Mutex<Vec<Atom>> = Mutex::new(Vec::new());

#[derive(Default)]
pub struct State {
    opened: RwLock<Option<Opened>>,
    parts: Mutex<Vec<Atom>>,
}

struct Opened {
    backend: Arc<dyn Backend>,
    /// What receives fetches that name no space.
    space: Option<AtomSpace>,
    /// The session of the script that opened it.
    owner: Option<Session>,
}

/// An atom that is known to be a storage node. It may be stale.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub atom: &'a Atom,
    state: &'a State,
}

impl<'a> Node<'a> {
    pub fn of(atom: &'a Atom) -> Result<Self> {
        let state = atom
            .object()
            .and_then(|object| (&**object as &dyn Any).downcast_ref());
        let refusal = || Error::wrong_operand("storage", "a StorageNode", &atom.into());
        Ok(Self {
            atom,
            state: state.ok_or_else(refusal)?,
        })
    }

    fn refusal(self, cause: &str) -> Error {
        let (ty, url) = (self.atom.atom_type(), address::shown(self.atom.name()));
        Error::foreign(format!("({ty} {url:?}) {cause}"))
    }

    /// The node's value under a predicate.
    pub fn setting(self, name: &str) -> Option<Value> {
        self.atom
            .value(&Atom::node(types::PredicateNode, name).ok()?)
    }

    pub fn is_open(self) -> bool {
        self.state.opened.read().is_some()
    }

    pub fn is_connected(self) -> bool {
        self.backend().is_ok_and(|backend| backend.is_connected())
    }

    pub fn backend(self) -> Result<Arc<dyn Backend>> {
        match &*self.state.opened.read() {
            Some(opened) => Ok(deferred::for_this_thread(&opened.backend)),
            None if self.atom.is_a(types::NullProxyNode) => Ok(Arc::new(proxy::Null)),
            None => Err(self.refusal("is not open")),
        }
    }

    pub fn default_space(self, context: &Context) -> AtomSpace {
        let given = self
            .state
            .opened
            .read()
            .as_ref()
            .and_then(|opened| opened.space.clone());
        let space = given
            .or_else(|| self.atom.space())
            .unwrap_or_else(|| context.space().clone());
        // Loading the base alone would show its older values through the stored frames over it.
        let current = context.space();
        let is_stored_over = *current != space
            && super::frames::lineage(current).contains(&space)
            && self
                .backend()
                .is_ok_and(|backend| backend.has_frame(current));
        if is_stored_over {
            current.clone()
        } else {
            space
        }
    }

    /// Has the node closed when that session's interpreter is dropped.
    pub fn set_owner(self, session: &Session) {
        if let Some(opened) = &mut *self.state.opened.write() {
            opened.owner = Some(session.clone());
            opened.backend.answer_to(session);
        }
    }

    /// The parts that were sent to a proxy, or else those that it was loaded with.
    pub fn parts(self) -> Result<Vec<Atom>> {
        let sent = self.state.parts.lock().clone();
        let loaded = sent
            .is_empty()
            .then(|| self.setting(proxy::PARTS))
            .flatten();
        loaded.map_or(Ok(sent), |parts| proxy::parts_in(&parts))
    }

    pub fn add_parts(self, parts: Vec<Atom>) {
        self.state.parts.lock().extend(parts);
    }

    pub fn open(self, space: Option<AtomSpace>, is_read_only: bool) -> Result<()> {
        let is_proxy = self.atom.is_a(types::ProxyNode);
        if is_proxy && is_read_only {
            return Err(self.refusal("cannot be opened for reading only"));
        }
        if self.is_open() {
            if !is_proxy {
                return Err(self.refusal("is already open"));
            }
            self.close()?;
        }
        // Once its space is cleared, a script has no way to name the node that holds this store.
        let is_lost = |open: &&Atom| open.is_stale() && open.same_content(self.atom);
        let lost = OPEN.lock().iter().find(is_lost).cloned();
        lost.map_or(Ok(()), |lost| Node::of(&lost)?.close())?;
        let allows_truncated = matches!(self.setting(ALLOW_TRUNCATED), Some(Value::Bool(bits)) if bits.contains(&true));
        let options = Options {
            is_read_only,
            allows_truncated,
        };
        let backend = match is_proxy {
            true => proxy::open(self)?,
            false => address::open(
                self.atom.atom_type(),
                &atomspace::internal::passwords::restore(self.atom.name()),
                options,
            )?,
        };
        self.attach(backend, space)
    }

    pub fn attach(self, backend: Arc<dyn Backend>, space: Option<AtomSpace>) -> Result<()> {
        let mut opened = self.state.opened.write();
        if opened.is_some() {
            return Err(self.refusal("is already open"));
        }
        *opened = Some(Opened {
            backend,
            space,
            owner: None,
        });
        OPEN.lock().push(self.atom.clone());
        Ok(())
    }

    /// The node is closed even if its last writes fail.
    pub fn close(self) -> Result<()> {
        self.close_after(None)
    }

    fn close_after(self, mishap: Option<Mishap>) -> Result<()> {
        let Some(opened) = self.state.opened.write().take() else {
            return Ok(());
        };
        let is_this =
            |open: &mut Atom| Node::of(open).is_ok_and(|it| std::ptr::eq(it.state, self.state));
        let _listed: Vec<Atom> = OPEN.lock().extract_if(.., is_this).collect();
        mishap.map_or_else(
            || opened.backend.close(),
            |mishap| opened.backend.close_after(mishap),
        )
    }
}

/// Closes every storage node that scripts left open, which saves their writes.
/// It goes on after a failure, and returns the first.
pub fn close_all() -> Result<()> {
    close_where(None, |_| true)
}

/// Like [`close_all`], but a kept space stays as at its last barrier.
pub fn close_all_after(mishap: Mishap) -> Result<()> {
    if matches!(mishap, Mishap::Signal) {
        // A silent server then gets moments, and not its whole timeout.
        let ended = Session::new();
        ended.interrupt();
        for node in OPEN.lock().clone() {
            Node::of(&node)?.set_owner(&ended);
        }
    }
    close_where(Some(mishap), |_| true)
}

/// Closes the nodes of an interpreter that is being dropped.
pub fn close_those_of(session: &Session) -> Result<()> {
    let mishap = std::thread::panicking().then_some(Mishap::Failure);
    close_where(mishap, |opened| {
        opened.owner.as_ref().is_some_and(|owner| owner.is(session))
    })
}

fn close_where(mishap: Option<Mishap>, is_meant: impl Fn(&Opened) -> bool) -> Result<()> {
    // Whoever comes second must not end the process while the first still saves.
    static CLOSING: Mutex<()> = Mutex::new(());
    let _alone = CLOSING.lock();
    let open = OPEN.lock().clone();
    let close = |node| {
        let node = Node::of(node)?;
        let is_meant = node.state.opened.read().as_ref().is_some_and(&is_meant);
        if is_meant {
            node.close_after(mishap)
        } else {
            Ok(())
        }
    };
    open.iter().rev().map(close).fold(Ok(()), Result::and)
}
