//! One commit. It is read from the spaces while they are frozen, and encoded and written while they
//! go on changing.

use atomspace::internal::{AtomExt, FrameChanges, SpaceExt};
use atomspace::{Atom, AtomSpace, Error, Result, Value};

use super::ledger::{Frame, Ledger, Names, home_of};
use super::marks::{LOWER, Settings, placement};
use crate::frames::{BASE, dropped_keys};
use crate::records::batch::AtomTable;
use crate::records::bytes::damaged;
use crate::records::persistent::questions::CachedAnswers;
use crate::records::{Initial, Layers, Store, codec, hidden_layer, own_layer, placement_layer};

/// All that a commit writes.
pub struct Commit {
    base: AtomSpace,
    /// The names of the frames to delete.
    dropped: Vec<String>,
    /// One for each frame of the ledger, in its order.
    frames: Vec<FrameCommit>,
}

struct FrameCommit {
    name: String,
    is_root: bool,
    /// The names of its parents, if the frame is new.
    parents: Option<Vec<String>>,
    settings: Settings,
    has_new_settings: bool,
    removed: Vec<Atom>,
    atoms: Vec<Atom>,
    /// The mark of each new atom of a frame with parents. See `marks`.
    placements: Vec<(Atom, Vec<u8>)>,
    /// The mark of each atom that is newly hidden, or none for one that is no longer hidden.
    hidden: Vec<(Atom, Option<Vec<u8>>)>,
    cells: Vec<Cell>,
}

/// An atom's value under a key, or its removal.
pub struct Cell {
    pub atom: Atom,
    pub key: Atom,
    pub value: Option<Value>,
}

impl Cell {
    /// The value that the atom has now.
    fn read(atom: &Atom, key: &Atom) -> Self {
        Self {
            atom: atom.clone(),
            key: key.clone(),
            value: atom.value(key),
        }
    }
}

/// A value that could not be saved.
pub struct Unsaved {
    pub atom: Atom,
    pub key: Atom,
    pub cause: Error,
}

/// The mark that says in which frame each of a link's members lives.
fn placement_of(atom: &Atom, names: &Names) -> Vec<u8> {
    placement(atom.members_in_hash_order().iter().map(|member| {
        match member.space().and_then(|home| names.get(&home)) {
            Some(name) => name,
            None => BASE,
        }
    }))
}

impl Frame {
    /// Whether an atom that changed here is still one of the frame's visible atoms.
    fn shows(&self, atom: &Atom) -> bool {
        !atom.is_stale()
            && (self.changes.hidden.is_empty() || self.space.own_copy(atom).as_ref() == Some(atom))
    }

    fn has_changes(&self, names: &Names) -> bool {
        let FrameChanges {
            added,
            removed,
            hidden,
            values,
        } = &self.changes;
        added.len() + removed.len() + hidden.len() + values.len() + self.released.len() > 0
            || self.stored != Some(self.settings(names))
    }

    fn read_changes(&self, names: &Names, answers: &CachedAnswers) -> FrameCommit {
        let is_root = self.space.parents().is_empty();
        let settings = self.settings(names);
        let parent_names = self
            .space
            .parents()
            .iter()
            .map(|parent| names[parent].clone());

        let new_atoms = self.changes.added.iter().chain(&self.released);
        let atoms: Vec<Atom> = new_atoms.filter(|atom| self.shows(atom)).cloned().collect();
        let mut placements = Vec::new();
        if !is_root {
            for atom in atoms.iter().filter(|atom| atom.to_space().is_none()) {
                placements.push((atom.clone(), placement_of(atom, names)));
            }
        }
        let mut hidden = Vec::new();
        for content in &self.changes.hidden {
            hidden.push((content.clone(), self.hidden_mark(content, names)));
        }

        FrameCommit {
            name: self.name.clone(),
            is_root,
            parents: self.stored.is_none().then(|| parent_names.collect()),
            has_new_settings: self.stored.as_ref() != Some(&settings),
            settings,
            removed: self.changes.removed.clone(),
            atoms,
            placements,
            hidden,
            cells: self.read_cells(answers),
        }
    }

    /// The mark for an atom that the frame hides, or `None` if it does not.
    fn hidden_mark(&self, content: &Atom, names: &Names) -> Option<Vec<u8>> {
        let hidden = self.space.hidden_copy(content)?;
        let is_own = hidden.space().as_ref() == Some(&self.space);
        Some(if is_own {
            placement_of(&hidden, names)
        } else {
            vec![LOWER]
        })
    }

    /// The values that have changed, and all values of the atoms that are no longer set aside.
    fn read_cells(&self, answers: &CachedAnswers) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(self.changes.values.len());
        for (atom, key) in &self.changes.values {
            if atom.to_space().is_none() && self.shows(atom) {
                cells.push(Cell::read(atom, key));
            }
        }
        for atom in self.released.iter().filter(|atom| self.shows(atom)) {
            for (key, value) in atom.entries() {
                if !value.is_last_results() && !answers.contains(atom, &key) {
                    cells.push(Cell {
                        atom: atom.clone(),
                        key,
                        value: Some(value),
                    });
                }
            }
            for key in dropped_keys(atom) {
                cells.push(Cell {
                    atom: atom.clone(),
                    key,
                    value: None,
                });
            }
        }
        cells
    }
}

impl Ledger {
    pub fn has_changes(&self) -> bool {
        let names = self.names();
        !self.dropped.is_empty() || self.frames.iter().any(|frame| frame.has_changes(&names))
    }

    /// Reads all that has changed. The spaces must be frozen.
    pub fn read_commit(&mut self, answers: &CachedAnswers) -> Commit {
        let names = self.names();
        let mut frames: Vec<FrameCommit> = self
            .frames
            .iter()
            .map(|frame| frame.read_changes(&names, answers))
            .collect();

        // The values on a space's own atom are stored in the frame that lists it, or else in the
        // base.
        for (position, frame) in self.frames.iter().enumerate() {
            for (atom, key) in &frame.changes.values {
                if atom.to_space().is_some() {
                    let home_name = frames[position].settings.home.as_ref();
                    let home = frames.iter().position(|home| home_name == Some(&home.name));
                    frames[home.unwrap_or(0)].cells.push(Cell::read(atom, key));
                }
            }
        }

        for Cell { atom, key, value } in frames.iter().flat_map(|frame| &frame.cells) {
            self.containers.watch(atom, key, value.as_ref());
        }
        Commit {
            base: self.frames[0].space.clone(),
            dropped: self.dropped.clone(),
            frames,
        }
    }

    /// Notes that the commit is durable. The values that it could not save stay changed, so the
    /// next commit tries them again.
    pub fn note_written(&mut self, commit: Commit, unsaved: &[Unsaved]) {
        self.dropped.clear();
        self.has_written = true;
        for (frame, written) in self.frames.iter_mut().zip(commit.frames) {
            frame.stored = Some(written.settings);
            frame.released = Vec::new();
            frame.changes = FrameChanges::default();
            for Unsaved { atom, key, .. } in unsaved {
                if home_of(atom).as_ref() == Some(&frame.space) {
                    frame.changes.values.push((atom.clone(), key.clone()));
                }
            }
        }
    }
}

impl<L: Layers> Store<L> {
    /// Writes a commit in one transaction of the database. Returns the values that could not be
    /// encoded.
    pub(super) fn write_commit(&mut self, commit: &mut Commit) -> Result<Vec<Unsaved>> {
        self.record_references()?;
        for name in &commit.dropped {
            self.clear_frame(name)?;
        }
        let mut unsaved = Vec::new();
        for frame in &mut commit.frames {
            if let Some(parents) = &frame.parents {
                self.register_frame_over(&commit.base, &frame.name, parents.clone())?;
            }
            if frame.has_new_settings {
                self.stage_settings(&frame.name, &frame.settings)?;
            }
            self.write_frame(&commit.base, frame, &mut unsaved)?;
        }
        self.commit()?;
        Ok(unsaved)
    }

    /// Stores a frame's entry in the catalog, and that of the base if it has none yet.
    pub(super) fn register_frame_over(
        &mut self,
        base: &AtomSpace,
        name: &str,
        parents: Vec<String>,
    ) -> Result<()> {
        if !self.catalog.contains(BASE) {
            self.register_frame(BASE, vec![base.name().into()])?;
        }
        self.register_frame(name, parents)
    }

    fn write_frame(
        &mut self,
        base: &AtomSpace,
        frame: &mut FrameCommit,
        unsaved: &mut Vec<Unsaved>,
    ) -> Result<()> {
        let layer = own_layer(&frame.name);
        let placements = placement_layer(&frame.name);
        let hidden = hidden_layer(&frame.name);
        if frame.is_root && !frame.removed.is_empty() {
            // The links that contain the removed atoms went too. Any that came back are among the
            // new atoms.
            let ids = self.ids_of(&layer, &frame.removed)?;
            let ids = self.with_links_above(&layer, &ids, usize::MAX)?;
            self.remove(&layer, &ids)?;
        } else if !frame.removed.is_empty() {
            // A removed atom's record may have to stay, as a member of a link that contains a lower
            // frame's copy of it. So only its values and its mark go now, and `sweep` decides below.
            self.stage_removal_of_values(base, &layer, &frame.removed)?;
            for atom in &frame.removed {
                self.stage_mark(&placements, atom, None)?;
            }
        }

        for atom in &frame.atoms {
            self.stage_in(&layer, atom, None)?;
        }
        for (atom, placement) in frame.placements.drain(..) {
            self.stage_mark(&placements, &atom, Some(placement))?;
        }
        let mut revealed = Vec::new();
        for (atom, mark) in frame.hidden.drain(..) {
            if mark.is_none() {
                revealed.push(atom.clone());
            }
            self.stage_mark(&hidden, &atom, mark)?;
        }
        for cell in std::mem::take(&mut frame.cells) {
            self.stage_cell(&layer, frame.is_root, cell, unsaved)?;
        }
        // Records that have lost their last mark are removed once that is written.
        if !revealed.is_empty() {
            self.flush()?;
            self.sweep(&hidden, &hidden, &revealed)?;
        }
        if !frame.is_root && !frame.removed.is_empty() {
            self.flush()?;
            self.sweep(&placements, &placements, &frame.removed)?;
            self.sweep(&layer, &placements, &frame.removed)?;
        }
        Ok(())
    }

    /// Encodes and stages one value. One that cannot be encoded goes to `unsaved`.
    pub(super) fn stage_cell(
        &mut self,
        layer: &str,
        is_root: bool,
        cell: Cell,
        unsaved: &mut Vec<Unsaved>,
    ) -> Result<()> {
        let Cell { atom, key, value } = cell;
        let initial = match value.map(|value| codec::encode(&atom, &value)) {
            Some(Ok(bytes)) => Initial::Replaced(bytes),
            Some(Err(cause)) => {
                unsaved.push(Unsaved { atom, key, cause });
                return Ok(());
            }
            None if is_root => Initial::Removed,
            // A storage node that reads the frame must not see the value of the copy below.
            None => Initial::Replaced(Vec::new()),
        };
        self.stage_in(layer, &atom, Some((&key, initial)))
    }

    /// Stages the removal of every stored value of these atoms.
    pub(super) fn stage_removal_of_values(
        &mut self,
        base: &AtomSpace,
        layer: &str,
        atoms: &[Atom],
    ) -> Result<()> {
        let mut table = AtomTable::default();
        let positions: Vec<u32> = atoms.iter().map(|atom| table.add(atom)).collect();
        let found = self.layers.find(layer, &table)?;
        let mut owners = std::collections::BTreeMap::new();
        for (atom, position) in atoms.iter().zip(positions) {
            if let Some(id) = found[position as usize] {
                owners.insert(id, atom);
            }
        }

        let ids: Vec<L::Id> = owners.keys().copied().collect();
        let mut cells = Vec::new();
        self.layers
            .values(layer, Some(&ids), None, &mut |id, key_id, _| {
                cells.push((owners[&id], key_id));
                Ok(())
            })?;

        let keys = self.keys_for(cells.iter().map(|&(_, key_id)| key_id).collect(), base)?;
        for (atom, key_id) in cells {
            let key = keys.get(&key_id).ok_or_else(damaged)?;
            self.stage_in(layer, atom, Some((key, Initial::Removed)))?;
        }
        Ok(())
    }
}
