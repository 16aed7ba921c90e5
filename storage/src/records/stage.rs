//! Collects writes in a batch for each layer, and sends the batches to the back end.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use atomspace::internal::{AtomExt, SpaceExt};
use atomspace::{Atom, AtomSpace, Result, Type, Value, types};

use super::{AtomTable, Batch, Initial, Layers, RecordSet, Store, codec, hidden_layer, own_layer};
use crate::backend::Write;
use crate::error::try_all;
use crate::frames::dropped_keys;
use crate::tuning::records::{BULK_BUFFER_BYTES, ENTRY_BYTES};

/// The key of the marks in layers of hidden atoms and of placements. It tells the marked atoms from
/// those that are only their members.
pub static MARK_KEY: LazyLock<Atom> = LazyLock::new(|| {
    Atom::node(types::PredicateNode, "*-hidden-*").expect("there is room for one more atom")
});

/// Whether a link is unique for its first member, as a `State` or a `Define` is.
fn is_binding(link: &Atom) -> bool {
    if !link.is_a(types::UniqueLink) {
        return false;
    }
    let Some(subject) = link.members().first() else {
        return false;
    };
    if link.is_a(types::DefineLink) || link.is_a(types::PipeLink) {
        subject.is_closed()
    } else {
        link.is_closed()
    }
}

impl<L: Layers> Store<L> {
    /// Adds one write to the batch of its atom's frame.
    pub fn stage(&mut self, write: Write<'_>) -> Result<()> {
        let atom = write.atom();
        let home = atom.space();
        let layer = own_layer(&self.frame_for(home.as_ref())?);
        let child = home.as_ref().filter(|home| !home.parents().is_empty());

        // A frame's first increment starts from the value that it inherits.
        let mut inherited = None;
        if let (Write::Add(_, key, _), Some(child)) = (write, child) {
            if self.waiting.keys().any(|other| *other != layer) {
                self.flush()?;
            }
            inherited = self.stored_values(child, atom, Some(key))?.pop();
        }

        let batch = self.waiting.entry(layer).or_default();
        let first_new = batch.table.atoms.len();
        let position = add_atom(batch, atom);
        self.waiting_bytes += ENTRY_BYTES * (1 + batch.table.atoms.len() - first_new);
        match write {
            Write::Atom(_) => {
                self.waiting_bytes += add_values(batch, position, atom, child.is_some())?
            }
            Write::Value(_, key) => match atom.value(key) {
                Some(value) => self.waiting_bytes += add_value(batch, position, key, &value)?,
                None if child.is_some() => batch.set(position, key, Initial::Replaced(Vec::new())),
                None => batch.set(position, key, Initial::Removed),
            },
            Write::Add(_, key, amounts) => {
                let cell = batch.cell(position, key);
                if let (Initial::Stored(default), Some((_, bytes))) = (&mut cell.initial, inherited)
                {
                    *default = bytes;
                }
                cell.add(amounts)?;
                self.waiting_bytes += size_of_val(amounts);
            }
        }

        if let Some(child) = child {
            let new_atoms = batch.table.atoms[first_new..].to_vec();
            self.stage_in_own_frames(child, &new_atoms)?;
        }
        Ok(())
    }

    /// Stages those atoms that live in another frame than `child` in that frame too, so that they
    /// are loaded back there.
    fn stage_in_own_frames(&mut self, child: &AtomSpace, atoms: &[Atom]) -> Result<()> {
        for atom in atoms {
            if let Some(home) = atom.space()
                && home != *child
                && atom.to_space().is_none()
            {
                let layer = own_layer(&self.frame_for(Some(&home))?);
                add_atom(self.waiting.entry(layer).or_default(), atom);
            }
        }
        Ok(())
    }

    /// Stages all that one frame has and hides.
    pub fn stage_frame(&mut self, space: &AtomSpace) -> Result<()> {
        let (own, hidden) = space.own_and_hidden();
        let frame = self.frame_for(Some(space))?;
        let is_child = !space.parents().is_empty();

        let mut rest = own.iter();
        while rest.len() > 0 {
            let batch = self.waiting.entry(own_layer(&frame)).or_default();
            batch
                .table
                .reserve(rest.len().min(BULK_BUFFER_BYTES / ENTRY_BYTES));
            while self.waiting_bytes < BULK_BUFFER_BYTES
                && let Some(atom) = rest.next()
            {
                let position = add_atom(batch, atom);
                self.waiting_bytes += ENTRY_BYTES + add_values(batch, position, atom, is_child)?;
            }
            if self.waiting_bytes >= BULK_BUFFER_BYTES {
                self.flush()?;
            }
        }

        if is_child {
            for atom in &hidden {
                self.hide(&frame, atom)?;
            }
        }
        Ok(())
    }

    /// Stages an atom in a layer, and perhaps one value of it.
    #[cfg(feature = "redb")]
    pub fn stage_in(
        &mut self,
        layer: &str,
        atom: &Atom,
        value: Option<(&Atom, Initial)>,
    ) -> Result<()> {
        let batch = match self.waiting.get_mut(layer) {
            Some(batch) => batch,
            None => self.waiting.entry(layer.into()).or_default(),
        };
        let position = batch.table.add(atom);
        self.waiting_bytes += ENTRY_BYTES;
        if let Some((key, initial)) = value {
            if let Initial::Replaced(bytes) = &initial {
                self.waiting_bytes += bytes.len();
            }
            batch.set(position, key, initial);
        }
        if self.waiting_bytes >= BULK_BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    /// Stages that a frame hides an atom.
    pub fn hide(&mut self, frame: &str, atom: &Atom) -> Result<()> {
        let batch = self.waiting.entry(hidden_layer(frame)).or_default();
        let position = batch.table.add(atom);
        add_value(batch, position, &MARK_KEY, &Value::Void)?;
        Ok(())
    }

    /// Sends all batches, even after one has failed.
    pub fn flush(&mut self) -> Result<()> {
        self.waiting_bytes = 0;
        try_all(std::mem::take(&mut self.waiting), |(layer, batch)| {
            let link = |&position: &u32| batch.table.atoms[position as usize].clone();
            let bindings: Vec<Atom> = batch.bindings.values().map(link).collect();
            self.layers.write(&layer, batch)?;
            self.remove_replaced_bindings(&layer, &bindings)
        })
    }

    pub fn commit(&mut self) -> Result<()> {
        self.flush()?;
        self.layers.commit()
    }

    /// Forgets all writes since the last commit.
    #[cfg(feature = "redb")]
    pub fn abandon(&mut self) -> Result<()> {
        self.waiting.clear();
        self.waiting_bytes = 0;
        self.keys.clear();
        self.records_references = false;
        self.layers.abandon()?;
        self.read_catalog()
    }

    /// Removes the earlier `State`s, definitions and the like that these new ones replace.
    fn remove_replaced_bindings(&mut self, layer: &str, bindings: &[Atom]) -> Result<()> {
        if bindings.is_empty() {
            return Ok(());
        }
        let mut table = AtomTable::default();
        let positions: Vec<u32> = bindings.iter().map(|link| table.add(link)).collect();
        let ids = self.layers.find(layer, &table)?;

        // For each type, the latest link of each subject.
        let mut latest = BTreeMap::<Type, BTreeMap<L::Id, L::Id>>::new();
        for (link, position) in bindings.iter().zip(positions) {
            let subject = table.members(position as usize)[0];
            if let (Some(subject), Some(id)) = (ids[subject as usize], ids[position as usize]) {
                latest
                    .entry(link.atom_type())
                    .or_default()
                    .insert(subject, id);
            }
        }
        let mut candidates = Vec::new();
        for (&ty, by_subject) in &latest {
            let subjects: Vec<L::Id> = by_subject.keys().copied().collect();
            candidates.extend(self.layers.incoming(layer, &subjects, Some(ty))?);
        }

        let records = RecordSet::gather(&mut self.layers, layer, &candidates)?;
        let mut replaced = Vec::new();
        for (record, link) in records.entries.iter().zip(records.build_detached()?) {
            if let Some(subject) = records.members(record).first()
                && let Some(by_subject) = latest.get(&record.ty)
                && by_subject.get(subject).is_some_and(|&id| id != record.id)
                && link.as_ref().is_some_and(is_binding)
            {
                replaced.push(record.id);
            }
        }
        if !replaced.is_empty() {
            self.record_references()?;
        }
        let removals = self.with_links_above(layer, &replaced, usize::MAX)?;
        self.remove(layer, &removals)
    }
}

/// Adds an atom to a batch, notes any bindings among it and its members, and returns its position.
pub fn add_atom(batch: &mut Batch, atom: &Atom) -> u32 {
    let first_new = batch.table.atoms.len() as u32;
    let position = batch.table.add(atom);
    // The atom itself counts even if the batch had it, since the latest binding wins.
    for added in (first_new..position).chain([position]) {
        let link = &batch.table.atoms[added as usize];
        if is_binding(link) {
            let subject = batch.table.members(added as usize)[0];
            batch.bindings.insert((link.atom_type(), subject), added);
        }
    }
    position
}

/// Adds all of an atom's values to a batch, and returns the memory that they take.
fn add_values(batch: &mut Batch, position: u32, atom: &Atom, is_in_child: bool) -> Result<usize> {
    if is_in_child {
        for key in dropped_keys(atom) {
            batch.set(position, &key, Initial::Replaced(Vec::new()));
        }
    }
    let mut bytes = 0;
    for (key, value) in atom.entries() {
        bytes += add_value(batch, position, &key, &value)?;
    }
    Ok(bytes)
}

/// Adds one value to a batch, with a record for each atom in it, and returns the memory that they
/// take.
fn add_value(batch: &mut Batch, position: u32, key: &Atom, value: &Value) -> Result<usize> {
    let owner = &batch.table.atoms[position as usize];
    let (bytes, references) = codec::encode_with_references(owner, value)?;
    let memory = ENTRY_BYTES * (1 + references.len()) + bytes.len();
    for atom in &references {
        batch.table.add(atom);
    }
    batch.set(position, key, Initial::Replaced(bytes));
    Ok(memory)
}
