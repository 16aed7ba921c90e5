//! The state behind a storage node, and the list of all that are open.

use std::any::Any;
use std::sync::Arc;

use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};
use parking_lot::{Mutex, RwLock};

use super::address::{self, Options};
use super::backend::Backend;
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
}

/// An atom that is known to be a storage node. It may be stale.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub atom: &'a Atom,
    state: &'a State,
}

impl<'a> Node<'a> {
    pub fn of(atom: &'a Atom) -> Result<Self> {
        let state = atom.object().and_then(|object| (&**object as &dyn Any).downcast_ref());
        let refusal = || Error::wrong_operand("storage", "a StorageNode", &atom.into());
        Ok(Self { atom, state: state.ok_or_else(refusal)? })
    }

    fn refusal(self, cause: &str) -> Error {
        let (ty, url) = (self.atom.atom_type(), address::shown(self.atom.name()));
        Error::foreign(format!("({ty} {url:?}) {cause}"))
    }

    /// The node's value under a predicate.
    pub fn setting(self, name: &str) -> Option<Value> {
        self.atom.value(&Atom::node(types::PredicateNode, name).ok()?)
    }

    pub fn is_open(self) -> bool {
        self.state.opened.read().is_some()
    }

    pub fn is_connected(self) -> bool {
        self.backend().is_ok_and(|backend| backend.is_connected())
    }

    pub fn backend(self) -> Result<Arc<dyn Backend>> {
        match &*self.state.opened.read() {
            Some(opened) => Ok(opened.backend.clone()),
            None if self.atom.is_a(types::NullProxyNode) => Ok(Arc::new(proxy::Null)),
            None => Err(self.refusal("is not open")),
        }
    }

    pub fn default_space(self, context: &Context) -> AtomSpace {
        let given = self.state.opened.read().as_ref().and_then(|opened| opened.space.clone());
        given.or_else(|| self.atom.space()).unwrap_or_else(|| context.space().clone())
    }

    /// The parts that were sent to a proxy, or else those that it was loaded with.
    pub fn parts(self) -> Result<Vec<Atom>> {
        let sent = self.state.parts.lock().clone();
        let loaded = sent.is_empty().then(|| self.setting(proxy::PARTS)).flatten();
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
        let options = Options { is_read_only, allows_truncated };
        let backend = match is_proxy {
            true => proxy::open(self)?,
            false => address::open(self.atom.atom_type(), self.atom.name(), options)?,
        };
        self.attach(backend, space)
    }

    pub fn attach(self, backend: Arc<dyn Backend>, space: Option<AtomSpace>) -> Result<()> {
        let mut opened = self.state.opened.write();
        if opened.is_some() {
            return Err(self.refusal("is already open"));
        }
        *opened = Some(Opened { backend, space });
        OPEN.lock().push(self.atom.clone());
        Ok(())
    }

    /// The node is closed even if its last writes fail.
    pub fn close(self) -> Result<()> {
        let Some(opened) = self.state.opened.write().take() else { return Ok(()) };
        let is_this =
            |open: &mut Atom| Node::of(open).is_ok_and(|it| std::ptr::eq(it.state, self.state));
        let _listed: Vec<Atom> = OPEN.lock().extract_if(.., is_this).collect();
        opened.backend.close()
    }
}

/// Closes every storage node that scripts left open, which saves their writes.
/// It goes on after a failure, and returns the first.
pub fn close_all() -> Result<()> {
    // Whoever comes second must not end the process while the first still saves.
    static CLOSING: Mutex<()> = Mutex::new(());
    let _alone = CLOSING.lock();
    let open = OPEN.lock().clone();
    open.iter().rev().map(|node| Node::of(node)?.close()).fold(Ok(()), Result::and)
}
