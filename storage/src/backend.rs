//! What a storage node asks of the place that keeps its atoms.

use std::fmt::Display;

use atomspace::{Atom, AtomSpace, Context, Error, Result, Type, Value};

/// What to bring into the context's space.
#[derive(Clone, Copy)]
pub enum Read<'a> {
    /// All of an atom's values.
    Atom(&'a Atom),
    Value(&'a Atom, &'a Atom),
    /// The links that hold an atom, perhaps of one type, with their values.
    Incoming(&'a Atom, Option<Type>),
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
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deletion {
    /// Nobody took the request, so the atom stays in memory too.
    Dropped,
    Done,
    /// A link holds the atom.
    Held,
}

/// How a run ended badly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// An error. A kept space stays as at its last barrier.
    Failure,
    /// A signal. A kept space also saves what `store-atom` was given.
    Signal,
}

/// A request for the result of a query, which is cached under a key.
pub struct Question<'a> {
    pub query: &'a Atom,
    pub key: &'a Atom,
    /// The key for the time at which the query ran.
    pub time_key: Option<&'a Atom>,
    pub is_fresh: bool,
}

/// An open store. Writes may wait in a buffer until a barrier, but reads see them.
/// The defaults drop a request, as proxies do with those that they do not serve.
pub trait Backend: Send + Sync {
    fn read(&self, _: &mut Context, _: Read<'_>) -> Result<()> {
        Ok(())
    }

    fn write(&self, _: Write<'_>) -> Result<()> {
        Ok(())
    }

    /// Writes that no barrier of another thread comes between, where the store can promise that.
    fn write_all(&self, writes: &[Write<'_>]) -> Result<()> {
        writes.iter().try_for_each(|&write| self.write(write))
    }

    fn delete(&self, _: &AtomSpace, _: &Atom, _is_recursive: bool) -> Result<Deletion> {
        Ok(Deletion::Dropped)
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

    /// The topmost frames. Those that `current` does not list yet are made, and listed there.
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
    fn prepare(&self, _: &mut Context, _: &Question<'_>) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Whether it follows a space in memory, so that a write needs nothing but memory.
    fn keeps_a_space(&self) -> bool {
        false
    }

    /// Whether it is a kept space whose changes cannot be saved.
    fn refuses_changes(&self) -> bool {
        false
    }

    /// Hears that the value under a key only caches the result of a query.
    fn note_answer(&self, _query: &Atom, _key: &Atom, _answer: &Value) {}

    /// Hears which space is current, before a barrier.
    fn note_current(&self, _: &AtomSpace) {}

    /// Closes it after a run that did not end well. What a store was given stays given.
    fn close_after(&self, _: Mishap) -> Result<()> {
        self.close()
    }

    /// Sends a command about its proxy to a server.
    fn control_proxy(&self, _command: &str, _proxy: Option<&Atom>) -> Result<()> {
        Err(Error::foreign(
            "only a server has a proxy to set, open or close",
        ))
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

    /// A few words on the store's state.
    /// From now on, an interrupt of the session ends a wait for a remote store.
    fn answer_to(&self, _: &atomspace::Session) {}

    fn describe(&self) -> Result<String> {
        Ok("open".into())
    }
}

/// An error that names the store, and then the cause.
#[cold]
pub fn failure(place: impl Display, cause: impl Display) -> Error {
    Error::foreign(format!("{place}: {cause}"))
}

/// Does `work` with another space as the context's.
pub fn within<T>(
    context: &mut Context,
    space: &AtomSpace,
    work: impl FnOnce(&mut Context) -> T,
) -> T {
    let outer = context.set_space(space.clone());
    let result = work(context);
    context.set_space(outer);
    result
}

/// Runs one step of a recursion over data of any depth.
#[inline]
pub fn deep<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 8 << 20, step)
}
