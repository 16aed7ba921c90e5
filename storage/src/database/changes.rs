//! Applies changes to the open transaction, and keeps them until it is committed.
//!
//! redb's transaction is lost after an I/O error, such as a full disk. The changes are then applied
//! again to a new one, so a later barrier can still save every write that was accepted.

use std::borrow::Cow;

use atomspace::{Result, Type};

use super::RedbLayers;
use super::blocks::{ALL_KEYS, Key, with_high};
use super::schema::{AtomId, FRAMES, Table, atom_key, hash_key, incoming_key, type_key, value_key};
use crate::records::bytes::{damaged, put_bytes};
use crate::records::{Batch, Initial, KEYS, codec};

pub enum Change {
    Write {
        layer: String,
        batch: Box<Batch>,
    },
    Remove {
        layer: String,
        atoms: Vec<RemovedAtom>,
        /// The members of all the atoms, end to end.
        members: Vec<AtomId>,
    },
    Clear {
        layer: String,
    },
    SetFrame {
        name: String,
        bytes: Option<Vec<u8>>,
    },
}

/// What it takes to find an atom's entries in every table.
pub struct RemovedAtom {
    pub id: AtomId,
    pub ty: Type,
    pub hash: u32,
    pub arity: usize,
}

impl RedbLayers {
    pub(super) fn accept(&mut self, change: Change) -> Result<()> {
        self.changes.push(change);
        self.apply_changes()
    }

    /// Applies the changes that the transaction does not have yet.
    pub(super) fn apply_changes(&mut self) -> Result<()> {
        if self.applied == self.changes.len() {
            return Ok(());
        }
        // With the list taken out, the reads that applying makes find nothing to apply.
        let changes = std::mem::take(&mut self.changes);
        let first = std::mem::take(&mut self.applied);
        let outcome = self.apply_from(&changes, first);
        self.applied = changes.len();
        self.changes = changes;
        if outcome.is_err() {
            self.undo_transaction();
        }
        outcome
    }

    fn apply_from(&mut self, changes: &[Change], first: usize) -> Result<()> {
        if first == 0 {
            self.transaction = None;
            self.transaction = Some(self.file.begin_writing()?);
        }
        for change in &changes[first..] {
            match change {
                Change::Write { layer, batch } => self.write_batch(layer, batch)?,
                Change::Remove {
                    layer,
                    atoms,
                    members,
                } => self.remove_atoms(layer, atoms, members)?,
                Change::Clear { layer } => {
                    for table in Table::ALL {
                        self.transaction()?.clear(&table.of(layer))?;
                    }
                }
                Change::SetFrame { name, bytes } => self.write_frame(name, bytes.as_deref())?,
            }
        }
        Ok(())
    }

    /// Goes back to the last commit. The changes stay, to be applied again.
    pub(super) fn undo_transaction(&mut self) {
        self.transaction = None;
        self.applied = 0;
        self.types.truncate(self.committed_types);
        self.file.reset_to_last_commit();
    }

    fn write_batch(&mut self, layer: &str, batch: &Batch) -> Result<()> {
        let atoms = self.intern(layer, &batch.table)?;
        if batch.cells.is_empty() {
            return Ok(());
        }
        let keys = self.intern(KEYS, &batch.keys)?;
        let mut cells = Vec::with_capacity(batch.cells.len());
        for cell in &batch.cells {
            cells.push((
                value_key(atoms[cell.atom as usize], keys[cell.key as usize]),
                cell,
            ));
        }
        cells.sort_by_key(|&(key, _)| key);

        // Increments need the values that are stored.
        let table = Table::Values.of(layer);
        let increments = cells.iter().filter(|(_, cell)| cell.amounts.is_some());
        let mut stored = foldhash::HashMap::default();
        self.transaction()?.scan(
            &table,
            increments.map(|&(key, _)| key..=key),
            |key, bytes| {
                stored.insert(key, bytes.to_vec());
                Ok(())
            },
        )?;

        let mut entries = Vec::with_capacity(cells.len());
        for (key, cell) in cells {
            let bytes = match &cell.initial {
                Initial::Stored(default) => {
                    let mut bytes = stored.remove(&key).unwrap_or_else(|| default.clone());
                    let amounts = cell.amounts.as_deref().unwrap_or_default();
                    self.dropped_increment |= codec::add(&mut bytes, amounts).is_err();
                    Some(Cow::Owned(bytes))
                }
                Initial::Replaced(bytes) => Some(Cow::Borrowed(&bytes[..])),
                Initial::Removed => None,
            };
            entries.push((key, bytes));
        }
        // Two spaces of one name are one record, so their cells may have the same key.
        entries.dedup_by_key(|(key, _)| *key);
        self.transaction()?.merge(&table, &entries)
    }

    fn remove_atoms(
        &mut self,
        layer: &str,
        atoms: &[RemovedAtom],
        mut members: &[AtomId],
    ) -> Result<()> {
        let mut records = Vec::new();
        let mut hashes = Vec::new();
        let mut types = Vec::new();
        let mut incoming = Vec::new();
        for atom in atoms {
            let ty = self.type_id(atom.ty).ok_or_else(damaged)?;
            records.push(atom_key(atom.id));
            hashes.push(hash_key(atom.hash, atom.id));
            types.push(type_key(ty, atom.id));
            for &member in members.split_off(..atom.arity).unwrap_or_default() {
                incoming.push(incoming_key(member, ty, atom.id));
            }
        }
        let value_ranges = atoms.iter().map(|atom| with_high(atom.id.into()));
        let values = self
            .transaction()?
            .keys(&Table::Values.of(layer), value_ranges)?;

        self.remove_keys(&Table::Atoms.of(layer), records)?;
        self.remove_keys(&Table::Hashes.of(layer), hashes)?;
        self.remove_keys(&Table::Types.of(layer), types)?;
        self.remove_keys(&Table::Incoming.of(layer), incoming)?;
        self.remove_keys(&Table::Values.of(layer), values)
    }

    fn remove_keys(&mut self, table: &str, mut keys: Vec<Key>) -> Result<()> {
        keys.sort_unstable();
        keys.dedup();
        let removals: Vec<_> = keys.into_iter().map(|key| (key, None::<&[u8]>)).collect();
        self.transaction()?.merge(table, &removals)
    }

    /// Replaces, adds or removes a frame's entry.
    fn write_frame(&mut self, name: &str, parents: Option<&[u8]>) -> Result<()> {
        let mut prefix = Vec::new();
        put_bytes(&mut prefix, name.as_bytes());
        let mut found = None;
        let mut unused = 0;
        self.transaction()?.scan(FRAMES, ALL_KEYS, |key, stored| {
            if found.is_none() && stored.starts_with(&prefix) {
                found = Some(key);
            }
            unused = key.checked_add(1).ok_or_else(damaged)?;
            Ok(())
        })?;

        let entry = parents.map(|parents| [&prefix, parents].concat());
        self.transaction()?
            .merge(FRAMES, &[(found.unwrap_or(unused), entry)])
    }
}
