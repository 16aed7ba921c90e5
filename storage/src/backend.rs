//! The trait [`Backend`], which every kind of store implements, and the requests that it takes.

use atomspace::select::{Cell, Table};
use atomspace::{Atom, AtomSpace, Context, Result, Type, Value};

use crate::error::NodeError;

/// What to bring into the context's space.
#[derive(Clone, Copy)]
pub enum Read<'a> {
    /// All of an atom's values.
    Atom(&'a Atom),
    /// An atom's value under a key.
    Value(&'a Atom, &'a Atom),
    /// An atom's incoming set, with its values. With a type, only the links of that type.
    Incoming(&'a Atom, Option<Type>),
    /// The atoms of exactly this type, with their values.
    Type(Type),
    Everything,
}

/// What to save. It goes to the frame that the atom lives in.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    /// An atom with all its values. Other keys that are stored stay.
    Atom(&'a Atom),
    /// The value under one key; if there is none, the stored one is removed.
    Value(&'a Atom, &'a Atom),
    /// Amounts to add to the stored value, whatever memory holds.
    Add(&'a Atom, &'a Atom, &'a [f64]),
}

impl<'a> Write<'a> {
    pub fn atom(self) -> &'a Atom {
        let (Self::Atom(atom) | Self::Value(atom, _) | Self::Add(atom, ..)) = self;
        atom
    }

    /// The one key that is written, or `None` if all are.
    pub fn key(self) -> Option<&'a Atom> {
        match self {
            Self::Atom(_) => None,
            Self::Value(_, key) | Self::Add(_, key, _) => Some(key),
        }
    }
}

/// The outcome of a deletion. Among a proxy's parts, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deletion {
    /// No store took the request, so the atom stays in memory too.
    Ignored,
    Done,
    /// The atom stays, since a link contains it.
    Referenced,
}

/// How the program that closes a store has ended. Only a persistent space tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Everything is saved.
    Success,
    /// After an error, a persistent space stays as at its last barrier.
    Failure,
    /// After a signal, it also saves what `store-atom` was given since.
    Signal,
}

/// A command about the storage behind a server.
#[derive(Clone, Copy)]
pub enum ProxyCommand<'a> {
    /// The first node is the proxy. The others are its parts, at any depth.
    Set(&'a [Atom]),
    Open,
    Close,
}

/// A request for the result of a query, which is cached under a key.
pub struct QueryRequest<'a> {
    pub query: &'a Atom,
    pub key: &'a Atom,
    /// The key for the time at which the query ran.
    pub time_key: Option<&'a Atom>,
    /// Whether the query must run again, even if a result is cached.
    pub is_fresh: bool,
}

/// A question that a server answers with a table.
#[derive(Clone, Copy)]
pub enum TableRequest<'a> {
    /// The rows of a `select`, from its text and its parameters.
    Select(&'a str, &'a [(&'a str, Cell)]),
    /// The steps that it took.
    Plan(&'a str, &'a [(&'a str, Cell)]),
    /// The relations, types and keys of the graph.
    Describe,
}

/// An open store. Writes may wait in a buffer until a barrier, but reads see them.
///
/// The default methods ignore their request, as a proxy does with those that it does not serve.
pub trait Backend: Send + Sync {
    fn read(&self, _: &mut Context, _: Read<'_>) -> Result<()> {
        Ok(())
    }

    fn write(&self, _: Write<'_>) -> Result<()> {
        Ok(())
    }

    /// Applies several writes. Where the store can promise it, no barrier of another thread comes
    /// between them.
    fn write_all(&self, writes: &[Write<'_>]) -> Result<()> {
        for &write in writes {
            self.write(write)?;
        }
        Ok(())
    }

    fn delete(&self, _: &AtomSpace, _: &Atom, _is_recursive: bool) -> Result<Deletion> {
        Ok(Deletion::Ignored)
    }

    fn store_space(&self, _: &AtomSpace) -> Result<()> {
        Ok(())
    }

    fn erase(&self) -> Result<()> {
        Ok(())
    }

    fn store_frames(&self, _top: &AtomSpace) -> Result<()> {
        Ok(())
    }

    /// Returns the topmost stored frames. Those that `current` does not list yet are made, and
    /// listed there.
    fn load_frames(&self, _current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        Ok(Vec::new())
    }

    /// Whether this space is one of the stored frames.
    fn has_frame(&self, _: &AtomSpace) -> bool {
        false
    }

    fn delete_frame(&self, _: &AtomSpace) -> Result<()> {
        Ok(())
    }

    /// Fetches what a query could match. If the store can answer by itself, it does.
    fn prepare(&self, _: &mut Context, _: &QueryRequest<'_>) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Has a server answer a question about the frame that the context's space stands for.
    fn request_table(&self, _: &mut Context, _: TableRequest<'_>) -> Result<Table> {
        Err(NodeError::CannotSelect.into())
    }

    /// Whether the store mirrors a space in memory, so that a write touches nothing but memory.
    fn is_persistent_space(&self) -> bool {
        false
    }

    /// Whether it is a persistent space whose changes cannot be saved.
    #[cfg(feature = "server")]
    fn refuses_changes(&self) -> bool {
        false
    }

    /// Is told that the value under a key only caches the result of a query.
    fn note_answer(&self, _query: &Atom, _key: &Atom, _answer: &Value) {}

    /// Is told which space is current, before a barrier.
    fn note_current(&self, _: &AtomSpace) {}

    /// Closes the store at the end of a program. An ordinary store saves its writes however that
    /// ended.
    fn close_after(&self, _: Exit) -> Result<()> {
        self.close()
    }

    /// Sends a command about its proxy to a server.
    fn control_proxy(&self, _: ProxyCommand<'_>) -> Result<()> {
        Err(NodeError::NotAServer.into())
    }

    /// Makes all writes so far durable.
    fn barrier(&self) -> Result<()> {
        Ok(())
    }

    fn close(&self) -> Result<()> {
        self.barrier()
    }

    fn is_connected(&self) -> bool {
        true
    }

    /// From now on, an interrupt of the session ends a wait for a remote store.
    fn interrupt_on(&self, _: &atomspace::Session) {}

    /// A few words on the store's state.
    fn describe(&self) -> Result<String> {
        Ok("open".into())
    }
}

/// Does `work` with another space as the context's.
pub fn in_space<T>(
    context: &mut Context,
    space: &AtomSpace,
    work: impl FnOnce(&mut Context) -> T,
) -> T {
    let outer = context.set_space(space.clone());
    let result = work(context);
    context.set_space(outer);
    result
}

/// Runs one step of a recursion over data of any depth, on a new stack segment if need be.
#[inline]
pub fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 8 << 20, step)
}
