//! Proxies: storage nodes that pass requests on to other storage nodes, their parts.

mod buffer;
mod dynamic;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};

use super::backend::{Backend, Deletion, Question, Read, Write};
use super::node::Node;
use super::operations::seen_value;

pub const PARTS: &str = "*-proxy-parts-*";
pub const DECAY: &str = "*-decay-const-*";
/// Proxies that one proxy reaches, counted as often as they are reached.
const MOST_PARTS: usize = 1024;

pub struct Null;

impl Backend for Null {}

pub fn parts_in(value: &Value) -> Result<Vec<Atom>> {
    let parts = value.as_atom().map(|atom| match atom.atom_type() {
        types::ListLink => atom.members(),
        _ => std::slice::from_ref(atom),
    });
    let parts = parts.filter(|parts| parts.iter().all(|part| Node::of(part).is_ok()));
    let refusal = || Error::wrong_operand(PARTS, "a StorageNode, or a List of them", value);
    parts.map(Vec::from).ok_or_else(refusal)
}

/// Checks a setting, and keeps it as a value of the node.
pub fn configure(
    context: &mut Context,
    node: Node<'_>,
    message: &str,
    value: &Value,
) -> Result<()> {
    if message == PARTS {
        node.add_parts(parts_in(value)?);
    } else if buffer::seconds(value).is_none() {
        return Err(Error::wrong_operand(
            DECAY,
            "a Number of seconds above zero",
            value,
        ));
    }
    let home = node.atom.space().unwrap_or_else(|| context.space().clone());
    home.set_value(
        node.atom,
        &Atom::node(types::PredicateNode, message)?,
        value.clone(),
    )
    .map(drop)
}

pub fn open(node: Node<'_>) -> Result<Arc<dyn Backend>> {
    let (ty, parts) = (node.atom.atom_type(), node.parts()?);
    let is = |family| ty.is_a(family);
    if is(types::DynamicDataProxyNode) {
        return Ok(Arc::new(dynamic::DynamicData(node.atom.clone())));
    }
    let (readers, writers) = match &parts[..] {
        _ if is(types::NullProxyNode) => return Ok(Arc::new(Null)),
        all if is(types::WriteThruProxyNode) => (Vec::new(), all.into()),
        [reader, writer] if is(types::ReadWriteProxyNode) => {
            (vec![reader.clone()], vec![writer.clone()])
        }
        all if is(types::ReadWriteProxyNode) => {
            let count = all.len();
            return Err(Error::foreign(format!(
                "a {ty} takes a reader and a writer, but has {count} parts"
            )));
        }
        all => (all.into(), Vec::new()),
    };
    open_parts(&parts)?;
    let proxy = Proxy {
        readers,
        writers,
        turn: AtomicUsize::new(0),
        skips_known: is(types::CachingProxyNode),
        asks_in_order: is(types::SequentialReadProxyNode),
    };
    if is(types::WriteBufferProxyNode) {
        return buffer::start(
            proxy,
            node.setting(DECAY).as_ref().and_then(buffer::seconds),
        );
    }
    Ok(Arc::new(proxy))
}

/// Opens those that are closed: all of them, or none.
fn open_parts(parts: &[Atom]) -> Result<()> {
    let (mut reached, mut at) = (parts.to_vec(), 0);
    while let Some(part) = reached.get(at).cloned() {
        if reached.len() > MOST_PARTS {
            return Err(Error::foreign(format!(
                "a proxy is a part of itself, or has more than {MOST_PARTS} parts"
            )));
        }
        reached.extend(Node::of(&part)?.parts()?);
        at += 1;
    }
    let mut opened = Vec::new();
    for part in parts {
        let part = Node::of(part)?;
        if !part.is_open() {
            let undo = |_: &Error| opened.iter().for_each(|it: &Node<'_>| drop(it.close()));
            super::backend::deep(|| part.open(None, false)).inspect_err(undo)?;
            opened.push(part);
        }
    }
    Ok(())
}

struct Proxy {
    readers: Vec<Atom>,
    writers: Vec<Atom>,
    turn: AtomicUsize,
    skips_known: bool,
    asks_in_order: bool,
}

fn backend(part: &Atom) -> Result<Arc<dyn Backend>> {
    Node::of(part)?.backend()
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
    fn next_reader(&self) -> &[Atom] {
        match self.readers.len() {
            count if count < 2 || self.asks_in_order => &self.readers,
            count => std::slice::from_ref(&self.readers[self.turn.fetch_add(1, Relaxed) % count]),
        }
    }

    /// Goes on after a failure, so that one part's trouble costs the others nothing.
    fn each_writer(&self, mut act: impl FnMut(&dyn Backend) -> Result<()>) -> Result<()> {
        self.writers
            .iter()
            .map(|part| act(&*backend(part)?))
            .fold(Ok(()), Result::and)
    }
}

impl Backend for Proxy {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let space = context.space().clone();
        if matches!(read, Read::Everything) || (self.skips_known && is_known(&space, read)) {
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

    fn prepare(&self, context: &mut Context, question: &Question<'_>) -> Result<Option<Value>> {
        for part in self.next_reader() {
            if let Some(result) = backend(part)?.prepare(context, question)? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        self.each_writer(|part| part.write(write))
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        let mut deletion = Deletion::Dropped;
        self.each_writer(|part| {
            part.delete(space, atom, is_recursive)
                .map(|it| deletion = deletion.max(it))
        })?;
        Ok(deletion)
    }

    fn barrier(&self) -> Result<()> {
        self.each_writer(|part| part.barrier())
    }

    fn close(&self) -> Result<()> {
        let parts = self.writers.iter().chain(&self.readers);
        parts
            .map(|part| Node::of(part)?.close())
            .fold(Ok(()), Result::and)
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
