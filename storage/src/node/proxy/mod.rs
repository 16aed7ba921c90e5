//! Proxies: storage nodes that pass requests on to other storage nodes, their parts.

mod buffer;
mod dynamic;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Session, Value, types};

use super::StorageNode;
use crate::backend::{Backend, Deletion, QueryRequest, Read, Write, with_stack};
use crate::error::{NodeError, try_all};
use crate::internal::Message;
use crate::limits::MAX_PROXY_PARTS;
use crate::operations::seen_value;

/// A store that ignores every request.
pub struct Null;

impl Backend for Null {}

/// The storage nodes in a value of `*-proxy-parts-*`.
pub fn parts_in(value: &Value) -> Result<Vec<Atom>> {
    if let Some(atom) = value.as_atom() {
        let parts = match atom.atom_type() {
            types::ListLink => atom.members(),
            _ => std::slice::from_ref(atom),
        };
        if parts.iter().all(|part| StorageNode::of(part).is_ok()) {
            return Ok(parts.into());
        }
    }
    let expected = "a StorageNode, or a List of them";
    Err(Error::wrong_operand(
        Message::ProxyParts.name(),
        expected,
        value,
    ))
}

/// A node, and then its parts at any depth, each once.
pub fn with_all_parts(proxy: &Atom) -> Result<Vec<Atom>> {
    let mut nodes = Vec::new();
    let mut seen = foldhash::HashSet::default();
    let mut stack = vec![proxy.clone()];
    while let Some(node) = stack.pop() {
        if seen.insert(node.clone()) {
            stack.extend(StorageNode::of(&node)?.parts()?);
            nodes.push(node);
        }
    }
    Ok(nodes)
}

/// Checks a setting, and keeps it as a value of the node.
pub fn configure(
    context: &mut Context,
    node: StorageNode<'_>,
    message: Message,
    value: &Value,
) -> Result<()> {
    if message == Message::ProxyParts {
        let parts = parts_in(value)?;
        node.state.parts.lock().extend(parts);
    } else if buffer::seconds(value).is_none() {
        let expected = "a Number of seconds above zero";
        return Err(Error::wrong_operand(message.name(), expected, value));
    }

    let home = node.atom.space().unwrap_or_else(|| context.space().clone());
    let key = Atom::node(types::PredicateNode, message.name())?;
    home.set_value(node.atom, &key, value.clone())?;
    Ok(())
}

/// Opens a proxy's parts, and makes the back end that its type calls for.
pub fn open(session: &Session, node: StorageNode<'_>) -> Result<Arc<dyn Backend>> {
    let ty = node.atom.atom_type();
    let parts = node.parts()?;
    if ty.is_a(types::DynamicDataProxyNode) {
        return Ok(Arc::new(dynamic::DynamicData {
            proxy: node.atom.clone(),
        }));
    }
    if ty.is_a(types::NullProxyNode) {
        return Ok(Arc::new(Null));
    }

    let mut proxy = Proxy {
        readers: Vec::new(),
        writers: Vec::new(),
        turn: AtomicUsize::new(0),
        is_cache: ty.is_a(types::CachingProxyNode),
        is_sequential: ty.is_a(types::SequentialReadProxyNode),
    };
    if ty.is_a(types::WriteThruProxyNode) {
        proxy.writers.clone_from(&parts);
    } else if ty.is_a(types::ReadWriteProxyNode) {
        let [reader, writer] = &parts[..] else {
            return Err(NodeError::PartCount {
                ty,
                count: parts.len(),
            }
            .into());
        };
        proxy.readers.push(reader.clone());
        proxy.writers.push(writer.clone());
    } else {
        proxy.readers.clone_from(&parts);
    }
    open_parts(session, &parts)?;

    if ty.is_a(types::WriteBufferProxyNode) {
        let delay = node.setting(Message::DecayConstant.name());
        return buffer::start(proxy, delay.as_ref().and_then(buffer::seconds));
    }
    Ok(Arc::new(proxy))
}

/// Opens the parts that are closed. If one fails, those that this call opened are closed again.
fn open_parts(session: &Session, parts: &[Atom]) -> Result<()> {
    check_part_count(parts)?;
    let mut opened: Vec<StorageNode<'_>> = Vec::new();
    for part in parts {
        let part = StorageNode::of(part)?;
        if part.is_open() {
            continue;
        }
        if let Err(error) = with_stack(|| part.open_shared(session, None, false)) {
            for earlier in opened {
                let _ = earlier.close();
            }
            return Err(error);
        }
        opened.push(part);
    }
    Ok(())
}

/// Walks the parts breadth first, and fails if there are too many. A cycle has infinitely many.
fn check_part_count(parts: &[Atom]) -> Result<()> {
    let mut reached = parts.to_vec();
    let mut next = 0;
    while let Some(part) = reached.get(next).cloned() {
        if reached.len() > MAX_PROXY_PARTS {
            return Err(NodeError::TooManyParts {
                limit: MAX_PROXY_PARTS,
            }
            .into());
        }
        reached.extend(StorageNode::of(&part)?.parts()?);
        next += 1;
    }
    Ok(())
}

/// Sends each read to one of its readers, and each write to all of its writers.
struct Proxy {
    readers: Vec<Atom>,
    writers: Vec<Atom>,
    /// Counts the reads, which go to the readers in turn.
    turn: AtomicUsize,
    /// Whether a read of something that memory has already is skipped.
    is_cache: bool,
    /// Whether a read tries the readers in order, until one has an answer.
    is_sequential: bool,
}

fn backend(part: &Atom) -> Result<Arc<dyn Backend>> {
    StorageNode::of(part)?.backend()
}

/// Whether memory has some of what is asked for already.
fn is_known(space: &AtomSpace, read: Read<'_>) -> bool {
    match read {
        Read::Atom(atom) => space
            .find(atom)
            .is_some_and(|atom| !atom.entries().is_empty()),
        Read::Value(atom, key) => seen_value(space, atom, key).is_some(),
        Read::Incoming(atom, ty) => space.incoming_count(atom, ty) > 0,
        Read::Type(_) | Read::Everything => false,
    }
}

impl Proxy {
    /// The readers to try for the next read.
    fn next_reader(&self) -> &[Atom] {
        match self.readers.len() {
            count if count < 2 || self.is_sequential => &self.readers,
            count => std::slice::from_ref(&self.readers[self.turn.fetch_add(1, Relaxed) % count]),
        }
    }

    /// Goes on after a failure, so that one part's trouble costs the others nothing.
    fn each_writer(&self, mut act: impl FnMut(&dyn Backend) -> Result<()>) -> Result<()> {
        try_all(&self.writers, |part| act(&*backend(part)?))
    }
}

impl Backend for Proxy {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let space = context.space().clone();
        if matches!(read, Read::Everything) || (self.is_cache && is_known(&space, read)) {
            return Ok(());
        }
        let count = || {
            if let Read::Type(ty) = read {
                space.count(ty)
            } else {
                0
            }
        };
        let before = count();
        for part in self.next_reader() {
            backend(part)?.read(context, read)?;
            if is_known(&space, read) || count() > before {
                break;
            }
        }
        Ok(())
    }

    fn prepare(&self, context: &mut Context, request: &QueryRequest<'_>) -> Result<Option<Value>> {
        for part in self.next_reader() {
            if let Some(result) = backend(part)?.prepare(context, request)? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        self.each_writer(|part| part.write(write))
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        let mut deletion = Deletion::Ignored;
        self.each_writer(|part| {
            deletion = deletion.max(part.delete(space, atom, is_recursive)?);
            Ok(())
        })?;
        Ok(deletion)
    }

    fn barrier(&self) -> Result<()> {
        self.each_writer(|part| part.barrier())
    }

    fn close(&self) -> Result<()> {
        let parts = self.writers.iter().chain(&self.readers);
        try_all(parts, |part| StorageNode::of(part)?.close())
    }

    fn is_connected(&self) -> bool {
        !self.readers.is_empty() || !self.writers.is_empty()
    }

    fn describe(&self) -> Result<String> {
        Ok(format!(
            "reads from {} parts, and writes to {}",
            self.readers.len(),
            self.writers.len()
        ))
    }
}
