//! Reads and writes the catalog of frames, and decides which frame takes a space's atoms.

use atomspace::{AtomSpace, Result};

use super::bytes::{Reader, put_bytes};
use super::{Layers, Store};
use crate::error::FrameError;
use crate::frames::{BASE, Catalog, is_named, stored_name};

impl<L: Layers> Store<L> {
    pub fn read_catalog(&mut self) -> Result<()> {
        let mut catalog = Catalog::default();
        for (name, bytes) in self.layers.frames()? {
            let parents = Reader::new(&bytes).texts()?;
            catalog
                .entries
                .insert(name, parents.into_iter().map(String::from).collect());
        }
        self.catalog = catalog;
        Ok(())
    }

    /// Stores the frames of a space and its ancestors, without their contents.
    pub fn register(&mut self, top: &AtomSpace) -> Result<()> {
        self.read_catalog()?;
        let mut catalog = self.catalog.clone();
        let added = catalog.register(top)?;
        for name in &added {
            let is_root = catalog.entries[name].is_empty();
            if is_root && self.base_writers.contains(name) {
                return Err(FrameError::StoredAsBase(name.clone()).into());
            }
        }
        for name in added {
            self.register_frame(&name, catalog.entries[&name].clone())?;
        }
        Ok(())
    }

    /// Stores one entry of the catalog. That of the base has its name in place of parents.
    pub fn register_frame(&mut self, name: &str, parents: Vec<String>) -> Result<()> {
        let mut bytes = Vec::new();
        for parent in &parents {
            put_bytes(&mut bytes, parent.as_bytes());
        }
        self.layers.set_frame(name, Some(&bytes))?;
        self.catalog.entries.insert(name.into(), parents);
        Ok(())
    }

    /// The frame that takes a space's atoms. It is stored if it is new. Atoms without a space go to
    /// the base.
    pub fn frame_for(&mut self, space: Option<&AtomSpace>) -> Result<String> {
        let Some(space) = space else {
            return Ok(BASE.into());
        };
        let is_root = space.parents().is_empty();
        if is_root {
            self.register_named_root(space)?;
        }
        let frame = match self.catalog.frame_of(space) {
            Some(frame) if is_root || self.has_same_parents(&frame, space) => frame,
            _ => {
                self.register(space)?;
                stored_name(space)
            }
        };
        if frame == BASE && !self.base_writers.contains(space.name()) {
            self.base_writers
                .extend([space.name().into(), stored_name(space)]);
        }
        Ok(frame)
    }

    fn has_same_parents(&self, frame: &str, space: &AtomSpace) -> bool {
        let stored = self.catalog.parents(frame).iter().cloned().map(Some);
        stored.eq(space
            .parents()
            .iter()
            .map(|parent| self.catalog.frame_of(parent)))
    }

    /// The first named space that is stored becomes the base. Another becomes a root of its own,
    /// unless it was loaded from the base.
    fn register_named_root(&mut self, root: &AtomSpace) -> Result<()> {
        let name = root.name();
        let uses_base = self.base_writers.contains(name) || self.base_readers.contains(name);
        if uses_base || !is_named(name) || self.catalog.contains(name) {
            return Ok(());
        }
        self.read_catalog()?;
        match self.catalog.base_name() {
            None => self.register_frame(BASE, vec![name.into()]),
            Some(base) if base != name && is_named(base) => self.register(root),
            Some(_) => Ok(()),
        }
    }
}
