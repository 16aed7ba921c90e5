//! One commit: read from the spaces while they are frozen, and written while they go on.

use atomspace::internal::{AtomExt, FrameChanges, SpaceExt};
use atomspace::{Atom, AtomSpace, Error, Result, Value};

use super::ledger::{Frame, Ledger, home_of, settings_of};
use super::marks::{LOWER, Settings, placement};
use super::questions::Purposes;
use crate::frames::{BASE, dropped_keys};
use crate::records::{Layers, Start, Store, codec, hidden_layer, own_layer, placement_layer};

type Names = foldhash::HashMap<AtomSpace, String>;

pub struct Commit {
    base: AtomSpace,
    gone: Vec<String>,
    frames: Vec<FrameCommit>,
}

struct FrameCommit {
    name: String,
    is_root: bool,
    /// Those of a frame that is new.
    parents: Option<Vec<String>>,
    settings: Settings,
    has_new_settings: bool,
    removed: Vec<Atom>,
    atoms: Vec<Atom>,
    placements: Vec<(Atom, Vec<u8>)>,
    hidden: Vec<(Atom, Option<Vec<u8>>)>,
    cells: Vec<Cell>,
}

pub struct Cell {
    pub atom: Atom,
    pub key: Atom,
    pub value: Option<Value>,
}

/// A value that could not be saved.
pub struct Refused {
    pub atom: Atom,
    pub key: Atom,
    pub cause: Error,
}

fn placement_of(atom: &Atom, names: &Names) -> Vec<u8> {
    let home = |member: &Atom| {
        member
            .space()
            .and_then(|home| names.get(&home))
            .map_or(BASE, String::as_str)
    };
    placement(atom.members().iter().map(home))
}

impl Frame {
    /// Whether an atom that changed here is still one of the frame's visible atoms.
    fn shows(&self, atom: &Atom) -> bool {
        !atom.is_stale()
            && (self.changes.hidden.is_empty() || self.space.own_copy(atom).as_ref() == Some(atom))
    }

    fn read(&self, names: &Names, purposes: &Purposes<'_>) -> FrameCommit {
        let is_root = self.space.parents().is_empty();
        let settings = settings_of(self, names);
        let atoms = self
            .changes
            .added
            .iter()
            .chain(&self.whole)
            .filter(|atom| self.shows(atom));
        let atoms: Vec<Atom> = atoms.cloned().collect();
        let placed = atoms
            .iter()
            .filter(|atom| !is_root && atom.to_space().is_none());
        let mark = |content: &Atom| {
            let hidden = self.space.hidden_copy(content)?;
            let is_own = hidden.space().as_ref() == Some(&self.space);
            Some(if is_own {
                placement_of(&hidden, names)
            } else {
                vec![LOWER]
            })
        };

        let mut cells = Vec::with_capacity(self.changes.values.len());
        for (atom, key) in self
            .changes
            .values
            .iter()
            .filter(|(atom, _)| atom.to_space().is_none() && self.shows(atom))
        {
            cells.push(Cell {
                atom: atom.clone(),
                key: key.clone(),
                value: atom.value(key),
            });
        }
        for atom in self.whole.iter().filter(|atom| self.shows(atom)) {
            let values = atom.entries().into_iter().filter(|(key, value)| {
                !value.is_last_results() && !(purposes.is_answer)(atom, key)
            });
            let dropped = dropped_keys(atom).into_iter().map(|key| (key, None));
            let all = values.map(|(key, value)| (key, Some(value))).chain(dropped);
            cells.extend(all.map(|(key, value)| Cell {
                atom: atom.clone(),
                key,
                value,
            }));
        }
        FrameCommit {
            name: self.name.clone(),
            is_root,
            parents: self.stored.is_none().then(|| {
                self.space
                    .parents()
                    .iter()
                    .map(|parent| names[parent].clone())
                    .collect()
            }),
            has_new_settings: self.stored.as_ref() != Some(&settings),
            settings,
            removed: self.changes.removed.clone(),
            placements: placed
                .map(|atom| (atom.clone(), placement_of(atom, names)))
                .collect(),
            atoms,
            hidden: self
                .changes
                .hidden
                .iter()
                .map(|content| (content.clone(), mark(content)))
                .collect(),
            cells,
        }
    }
}

impl Ledger {
    pub fn has_changes(&self) -> bool {
        let names = self.names();
        let has_changed = |frame: &Frame| {
            let FrameChanges {
                added,
                removed,
                hidden,
                values,
            } = &frame.changes;
            added.len() + removed.len() + hidden.len() + values.len() + frame.whole.len() > 0
                || frame.stored != Some(settings_of(frame, &names))
        };
        !self.gone.is_empty() || self.frames.iter().any(has_changed)
    }

    /// The spaces must be frozen.
    pub fn read_commit(&mut self, purposes: &Purposes<'_>) -> Commit {
        let names = self.names();
        let mut frames: Vec<FrameCommit> = self
            .frames
            .iter()
            .map(|frame| frame.read(&names, purposes))
            .collect();
        // The values on a space lie in the frame that lists it, or else in the base.
        for (position, frame) in self.frames.iter().enumerate() {
            for (atom, key) in frame
                .changes
                .values
                .iter()
                .filter(|(atom, _)| atom.to_space().is_some())
            {
                let home = frames
                    .iter()
                    .position(|home| frames[position].settings.home.as_ref() == Some(&home.name));
                frames[home.unwrap_or(0)].cells.push(Cell {
                    atom: atom.clone(),
                    key: key.clone(),
                    value: atom.value(key),
                });
            }
        }
        for Cell { atom, key, value } in frames.iter().flat_map(|frame| &frame.cells) {
            self.containers.watch(atom, key, value.as_ref());
        }
        Commit {
            base: self.frames[0].space.clone(),
            gone: self.gone.clone(),
            frames,
        }
    }

    /// Notes that the commit is durable. The values that it had to refuse are tried again.
    pub fn note_written(&mut self, commit: Commit, refused: &[Refused]) {
        self.gone.clear();
        self.has_written = true;
        for (frame, written) in self.frames.iter_mut().zip(commit.frames) {
            frame.stored = Some(written.settings);
            frame.whole = Vec::new();
            frame.changes = FrameChanges::default();
            for Refused { atom, key, .. } in refused {
                if home_of(atom).as_ref() == Some(&frame.space) {
                    frame.changes.values.push((atom.clone(), key.clone()));
                }
            }
        }
    }
}

impl<L: Layers> Store<L> {
    pub(super) fn write_commit(&mut self, commit: &mut Commit) -> Result<Vec<Refused>> {
        self.record_references()?;
        for name in &commit.gone {
            self.clear_frame(name)?;
        }
        let mut refused = Vec::new();
        for frame in &mut commit.frames {
            if let Some(parents) = &frame.parents {
                self.enter_kept_frame(&commit.base, &frame.name, parents.clone())?;
            }
            if frame.has_new_settings {
                self.stage_settings(&frame.name, &frame.settings)?;
            }
            self.write_frame(&commit.base, frame, &mut refused)?;
        }
        self.commit().map(|()| refused)
    }

    pub(super) fn enter_kept_frame(
        &mut self,
        base: &AtomSpace,
        name: &str,
        parents: Vec<String>,
    ) -> Result<()> {
        if !self.catalog.0.contains_key(BASE) {
            self.enter_frame(BASE, vec![base.name().into()])?;
        }
        self.enter_frame(name, parents)
    }

    fn write_frame(
        &mut self,
        base: &AtomSpace,
        frame: &mut FrameCommit,
        refused: &mut Vec<Refused>,
    ) -> Result<()> {
        let layer = own_layer(&frame.name);
        let placements = placement_layer(&frame.name);
        let hidden = hidden_layer(&frame.name);
        if frame.is_root && !frame.removed.is_empty() {
            // The links above them were removed too. Any that came back are among the new atoms.
            let ids = self.ids_of(&layer, &frame.removed)?;
            let ids = self.climb(&layer, &ids, usize::MAX)?;
            self.remove(&layer, &ids)?;
        } else if !frame.removed.is_empty() {
            // Their records stay while the frame's links hold other copies of them.
            self.stage_removal_of_values(base, &layer, &frame.removed)?;
            frame
                .removed
                .iter()
                .try_for_each(|atom| self.stage_mark(&placements, atom, None))?;
        }
        frame
            .atoms
            .iter()
            .try_for_each(|atom| self.stage_in(&layer, atom, None))?;
        for (atom, placement) in frame.placements.drain(..) {
            self.stage_mark(&placements, &atom, Some(placement))?;
        }
        let mut revealed = Vec::new();
        for (atom, mark) in frame.hidden.drain(..) {
            revealed.extend(mark.is_none().then(|| atom.clone()));
            self.stage_mark(&hidden, &atom, mark)?;
        }
        for cell in std::mem::take(&mut frame.cells) {
            self.stage_cell(&layer, frame.is_root, cell, refused)?;
        }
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

    pub(super) fn stage_cell(
        &mut self,
        layer: &str,
        is_root: bool,
        cell: Cell,
        refused: &mut Vec<Refused>,
    ) -> Result<()> {
        let Cell { atom, key, value } = cell;
        let start = match value.map(|value| codec::encode(&atom, &value)) {
            Some(Ok(bytes)) => Start::Replaced(bytes),
            Some(Err(cause)) => {
                refused.push(Refused { atom, key, cause });
                return Ok(());
            }
            None if is_root => Start::Removed,
            // A storage node that reads the frame must not see the value of the copy below.
            None => Start::Replaced(Vec::new()),
        };
        self.stage_in(layer, &atom, Some((&key, start)))
    }

    pub(super) fn stage_removal_of_values(
        &mut self,
        base: &AtomSpace,
        layer: &str,
        atoms: &[Atom],
    ) -> Result<()> {
        let mut graph = crate::records::Graph::default();
        let positions: Vec<u32> = atoms.iter().map(|atom| graph.add(atom)).collect();
        let found = self.layers.find(layer, &graph)?;
        let owners = positions
            .iter()
            .zip(atoms)
            .filter_map(|(&position, atom)| Some((found[position as usize]?, atom)));
        let owners: std::collections::BTreeMap<L::Id, &Atom> = owners.collect();
        let mut cells = Vec::new();
        self.layers.values(
            layer,
            Some(&Vec::from_iter(owners.keys().copied())),
            None,
            &mut |id, key, _| {
                cells.push((owners[&id], key));
                Ok(())
            },
        )?;
        let keys = self.keys_for(cells.iter().map(|&(_, key)| key).collect(), base)?;
        for (atom, key) in cells {
            self.stage_in(
                layer,
                atom,
                Some((keys.get(&key).ok_or_else(codec::damaged)?, Start::Removed)),
            )?;
        }
        Ok(())
    }
}
