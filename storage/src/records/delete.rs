//! Deletes atoms, frames or everything from a store.

use std::collections::BTreeSet;

use atomspace::{Atom, AtomSpace, Result};

use super::references::ABOUT;
use super::{KEYS, Layers, RecordSet, Removal, Store, hidden_layer, own_layer, placement_layer};
use crate::backend::Deletion;
use crate::error::FrameError;
use crate::frames::BASE;

impl<L: Layers> Store<L> {
    /// Deletes an atom as extraction does in memory: the copies of lower frames are hidden, and the
    /// links of higher frames count as its incoming set.
    pub fn delete(
        &mut self,
        space: &AtomSpace,
        atom: &Atom,
        is_recursive: bool,
    ) -> Result<Deletion> {
        self.flush()?;
        self.record_references()?;
        // Without copy-on-write, the atom is deleted from the frame that it lives in.
        let space = match space.find(atom).and_then(|seen| seen.space()) {
            Some(home) if !space.is_copy_on_write() => home,
            _ => space.clone(),
        };
        let frame = self.frame_for(Some(&space))?;

        // Nothing is removed until it is known that no frame forbids it.
        let levels = if is_recursive { usize::MAX } else { 1 };
        let mut removals = Vec::new();
        for other in std::iter::once(frame.clone()).chain(self.catalog.descendants(&frame)) {
            let layer = own_layer(&other);
            let own_id = self.id_of(&layer, atom)?;
            let mut ids = self.with_links_above(&layer, own_id.as_slice(), levels)?;
            if !is_recursive && ids.len() > 1 {
                return Ok(Deletion::Referenced);
            }
            // A higher frame keeps a copy that has values of its own.
            if other != frame && !self.cells(&layer, atom, None)?.is_empty() {
                ids.retain(|&id| Some(id) != own_id);
            }
            removals.push((layer, ids));
        }
        for (layer, ids) in &removals {
            self.remove(layer, ids)?;
        }

        for (lower, _) in self.stored_lineage(&space) {
            if lower != frame {
                self.hide_lower_copy(&frame, &own_layer(&lower), atom)?;
            }
        }
        Ok(Deletion::Done)
    }

    /// Has `frame` hide a lower layer's copy of an atom, and the links above it there.
    fn hide_lower_copy(&mut self, frame: &str, lower_layer: &str, atom: &Atom) -> Result<()> {
        let own_id = self.id_of(lower_layer, atom)?;
        let ids = self.with_links_above(lower_layer, own_id.as_slice(), usize::MAX)?;
        let records = RecordSet::gather(&mut self.layers, lower_layer, &ids)?;
        let atoms = records.build_detached()?;
        for id in ids {
            if let Some(atom) = records.atom_of(id, &atoms) {
                self.hide(frame, atom)?;
            }
        }
        Ok(())
    }

    /// These atoms and the links above them, up to so many levels, by breadth-first search.
    pub fn with_links_above(
        &mut self,
        layer: &str,
        start: &[L::Id],
        levels: usize,
    ) -> Result<Vec<L::Id>> {
        let mut all = BTreeSet::from_iter(start.iter().copied());
        let mut level = start.to_vec();
        for _ in 0..levels {
            if level.is_empty() {
                break;
            }
            level.sort_unstable();
            let above = self.incoming(layer, &level, None)?;
            level = above.ids().filter(|&id| all.insert(id)).collect();
        }
        Ok(all.into_iter().collect())
    }

    /// Removes these records from a layer, with their values.
    pub fn remove(&mut self, layer: &str, ids: &[L::Id]) -> Result<()> {
        let records = RecordSet::gather(&mut self.layers, layer, ids)?;
        let atoms = records.build_detached()?;
        let mut removals = Vec::new();
        for &id in ids {
            if let Some(position) = records.position(id)
                && let Some(atom) = &atoms[position]
            {
                let members = records.members(&records.entries[position]);
                removals.push(Removal { id, atom, members });
            }
        }
        self.layers.remove(layer, &removals)
    }

    pub fn delete_frame(&mut self, space: &AtomSpace) -> Result<()> {
        self.flush()?;
        self.read_catalog()?;
        let frame = match self.catalog.frame_of(space) {
            Some(frame) if self.catalog.contains(&frame) => frame,
            _ => return Err(FrameError::NotStored(space.name().into()).into()),
        };
        if !self.catalog.descendants(&frame).is_empty() {
            return Err(FrameError::HasChildren(space.name().into()).into());
        }
        self.clear_frame(&frame)
    }

    pub fn erase(&mut self) -> Result<()> {
        self.read_catalog()?;
        self.waiting.clear();
        self.waiting_bytes = 0;
        self.keys.clear();
        self.base_writers.clear();

        let frames: Vec<String> = self.catalog.entries.keys().cloned().collect();
        for frame in frames.iter().filter(|frame| *frame != BASE) {
            self.clear_frame(frame)?;
        }
        self.clear_frame(BASE)?;
        self.records_references = false;
        self.layers.clear(ABOUT)?;
        self.layers.clear(KEYS)
    }

    /// Removes a frame's layers and its entry in the catalog.
    pub fn clear_frame(&mut self, frame: &str) -> Result<()> {
        self.layers.clear(&own_layer(frame))?;
        self.layers.clear(&hidden_layer(frame))?;
        self.layers.clear(&placement_layer(frame))?;
        self.catalog.entries.remove(frame);
        self.layers.set_frame(frame, None)
    }
}
