//! [`Storage`]: an open store as a Rust program holds it, with explicit stores and fetches.

use std::sync::Arc;

use atomspace::select::{Cell, Table};
use atomspace::{Atom, AtomSpace, Context, Result, Session, Type, types};

use super::backend::{Backend, Read, TableRequest, Write};
use super::operations;
use crate::address::without_password;
use crate::open::{OpenOptions, open_backend, split_scheme};

/// An open file, database, server or cluster. Any thread may use it.
///
/// Writes are durable after [`Storage::barrier`] or [`Storage::close`]. Dropping it closes it too,
/// but cannot report a failure.
pub struct Storage {
    backend: Arc<dyn Backend>,
    url: String,
    is_closed: bool,
}

impl Storage {
    /// Opens or creates the store at a URL that starts with `file://`, `redb://`, `cog://` or
    /// `valkey://`. A bare path is a `redb` database.
    pub fn open(url: &str) -> Result<Self> {
        Self::open_with(url, OpenOptions::default())
    }

    /// Opens a database or a cluster, and refuses writes. Several readers can share a database.
    pub fn open_read_only(url: &str) -> Result<Self> {
        Self::open_with(
            url,
            OpenOptions {
                is_read_only: true,
                ..OpenOptions::default()
            },
        )
    }

    fn open_with(url: &str, options: OpenOptions) -> Result<Self> {
        crate::node::register();
        let ty = match split_scheme(url)? {
            Some((ty, _)) => ty,
            None => types::RedbStorageNode,
        };
        Ok(Self {
            backend: open_backend(ty, url, options)?,
            url: without_password(url),
            is_closed: false,
        })
    }

    fn backend(&self) -> Arc<dyn Backend> {
        super::deferred::for_this_thread(&self.backend)
    }

    /// Stores an atom with all its values. Stored keys that it lacks stay.
    pub fn store_atom(&self, atom: &Atom) -> Result<()> {
        self.backend().write(Write::Atom(atom))
    }

    /// Stores the value under one key, or removes the stored one if the atom has none.
    pub fn store_value(&self, atom: &Atom, key: &Atom) -> Result<()> {
        self.backend().write(Write::Value(atom, key))
    }

    /// Adds to the stored vector in one atomic step, and leaves memory alone.
    pub fn increment(&self, atom: &Atom, key: &Atom, amounts: &[f64]) -> Result<()> {
        self.backend().write(Write::Add(atom, key, amounts))
    }

    /// Stores every atom and value of a space and its ancestors, beside what is stored already.
    pub fn store_space(&self, space: &AtomSpace) -> Result<()> {
        self.backend().store_space(space)
    }

    /// Loads an atom's values, and returns the space's copy of it.
    pub fn fetch_atom(&self, space: &AtomSpace, atom: &Atom) -> Result<Atom> {
        self.fetch(space, Read::Atom(atom))?;
        space.add(atom)
    }

    /// Loads the value under one key, and returns the space's copy of the atom.
    pub fn fetch_value(&self, space: &AtomSpace, atom: &Atom, key: &Atom) -> Result<Atom> {
        self.fetch(space, Read::Value(atom, key))?;
        space.add(atom)
    }

    /// Loads an atom's incoming set, with its values: all links, or those of one exact type.
    pub fn fetch_incoming(&self, space: &AtomSpace, atom: &Atom, only: Option<Type>) -> Result<()> {
        self.fetch(space, Read::Incoming(&space.add(atom)?, only))
    }

    /// Loads the atoms of exactly this type, with their values.
    pub fn load_type(&self, space: &AtomSpace, ty: Type) -> Result<()> {
        self.fetch(space, Read::Type(ty))
    }

    /// Loads everything that belongs to a space and its ancestors.
    pub fn load_space(&self, space: &AtomSpace) -> Result<()> {
        self.fetch(space, Read::Everything)
    }

    fn fetch(&self, space: &AtomSpace, read: Read<'_>) -> Result<()> {
        let mut context = Context::new(&Session::new(), space.clone());
        operations::fetch(&mut context, &*self.backend(), read)
    }

    /// Has a server run a `select` on the frame that `space` stands for. Only the table comes
    /// back. An atom in it is the copy that `space` has, or else belongs to no space.
    ///
    /// Any other store refuses this. Load it, and run the [`Select`](atomspace::select::Select).
    pub fn select(
        &self,
        space: &AtomSpace,
        text: &str,
        parameters: &[(&str, Cell)],
    ) -> Result<Table> {
        self.request_table(space, TableRequest::Select(text, parameters))
    }

    /// Like [`Self::select`], but returns [the steps](Table::plan) in place of the rows.
    pub fn select_plan(
        &self,
        space: &AtomSpace,
        text: &str,
        parameters: &[(&str, Cell)],
    ) -> Result<Table> {
        self.request_table(space, TableRequest::Plan(text, parameters))
    }

    /// Has a server [describe](atomspace::select::describe) the frame that `space` stands for.
    pub fn describe(&self, space: &AtomSpace) -> Result<Table> {
        self.request_table(space, TableRequest::Describe)
    }

    fn request_table(&self, space: &AtomSpace, request: TableRequest<'_>) -> Result<Table> {
        let mut context = Context::new(&Session::new(), space.clone());
        self.backend().request_table(&mut context, request)
    }

    /// Deletes an atom from the store and the space. If a link contains it, it stays, and this
    /// returns `false`.
    pub fn delete(&self, space: &AtomSpace, atom: &Atom) -> Result<bool> {
        operations::delete(&*self.backend(), space, atom, false)
    }

    /// Deletes an atom and every link above it, from the store and the space.
    pub fn delete_recursive(&self, space: &AtomSpace, atom: &Atom) -> Result<()> {
        operations::delete(&*self.backend(), space, atom, true)?;
        Ok(())
    }

    /// Stores the names and parents of a frame and its ancestors, without their contents.
    pub fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.backend().store_frames(top)
    }

    /// Makes the stored frames, empty, lists them in `space`, and returns the topmost ones.
    pub fn load_frames(&self, space: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.backend().load_frames(space)
    }

    /// Deletes a topmost frame from the store, with its contents.
    pub fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        self.backend().delete_frame(frame)
    }

    /// Deletes everything that is stored.
    pub fn erase(&self) -> Result<()> {
        self.backend().erase()
    }

    /// Returns when all writes so far are durable.
    pub fn barrier(&self) -> Result<()> {
        self.backend().barrier()
    }

    /// Makes all writes durable, and closes the store.
    pub fn close(mut self) -> Result<()> {
        self.is_closed = true;
        self.backend.close()
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if !self.is_closed {
            let _ = self.backend.close();
        }
    }
}

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Storage").field(&self.url).finish()
    }
}
