//! Small reads of a store: the ids of atoms, their values as bytes, keys and incoming sets. Nothing
//! is added to a space.

use std::collections::BTreeMap;

use atomspace::{Atom, AtomSpace, Result, Type, types};

use super::{AtomTable, KEYS, Layers, RecordSet, Store, hidden_layer, own_layer};
use crate::frames::lineage;

impl<L: Layers> Store<L> {
    /// Finds or makes the space that a stored name means.
    pub fn space_named(&self, name: &str, current: &AtomSpace) -> Result<AtomSpace> {
        match self.known_spaces.get(name) {
            Some(known) => Ok(known.clone()),
            None => self.catalog.space_named(name, current),
        }
    }

    /// The stored frames that a space sees, lowest first, each with the space that it is.
    pub fn stored_lineage(&self, space: &AtomSpace) -> Vec<(String, AtomSpace)> {
        let stored = |space: AtomSpace| Some((self.catalog.frame_of(&space)?, space));
        lineage(space).into_iter().filter_map(stored).collect()
    }

    /// The id of an atom, if it may be stored.
    pub fn id_of(&mut self, layer: &str, atom: &Atom) -> Result<Option<L::Id>> {
        Ok(self
            .layers
            .find(layer, &AtomTable::of(atom))?
            .pop()
            .flatten())
    }

    /// The ids of those of these atoms that may be stored, sorted.
    pub fn ids_of(&mut self, layer: &str, atoms: &[Atom]) -> Result<Vec<L::Id>> {
        let mut table = AtomTable::default();
        let positions: Vec<u32> = atoms.iter().map(|atom| table.add(atom)).collect();
        let found = self.layers.find(layer, &table)?;
        let mut ids: Vec<L::Id> = positions
            .into_iter()
            .filter_map(|position| found[position as usize])
            .collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// An atom's values in one layer, each with the id of its key: under one key, or all.
    pub fn cells(
        &mut self,
        layer: &str,
        atom: &Atom,
        key: Option<L::Id>,
    ) -> Result<Vec<(L::Id, Vec<u8>)>> {
        let mut cells = Vec::new();
        if let Some(id) = self.id_of(layer, atom)? {
            self.layers
                .values(layer, Some(&[id]), key, &mut |_, key, bytes| {
                    cells.push((key, bytes.into()));
                    Ok(())
                })?;
        }
        Ok(cells)
    }

    /// An atom's keys and values as a space sees them. The nearest frame wins, and a frame that
    /// hides the atom ends the search.
    pub fn stored_values(
        &mut self,
        space: &AtomSpace,
        atom: &Atom,
        key: Option<&Atom>,
    ) -> Result<Vec<(Atom, Vec<u8>)>> {
        let mut key_id = None;
        if let Some(key) = key {
            key_id = self.id_of(KEYS, key)?;
            if key_id.is_none() {
                return Ok(Vec::new());
            }
        }

        let mut cells = BTreeMap::new();
        for (frame, home) in self.stored_lineage(space).iter().rev() {
            for (key, bytes) in self.cells(&own_layer(frame), atom, key_id)? {
                cells.entry(key).or_insert(bytes);
            }
            let is_child = !home.parents().is_empty();
            if is_child && !self.cells(&hidden_layer(frame), atom, None)?.is_empty() {
                break;
            }
        }

        if let Some(key) = key {
            return Ok(cells
                .into_values()
                .map(|bytes| (key.clone(), bytes))
                .collect());
        }
        let keys = self.keys_for(cells.keys().copied().collect(), space)?;
        let with_key = |(id, bytes)| Some((keys.get(&id)?.clone(), bytes));
        Ok(cells.into_iter().filter_map(with_key).collect())
    }

    /// The keys with these ids. They belong to no space.
    pub fn keys_for(
        &mut self,
        ids: Vec<L::Id>,
        space: &AtomSpace,
    ) -> Result<foldhash::HashMap<L::Id, Atom>> {
        let mut keys = foldhash::HashMap::default();
        let mut unknown = Vec::new();
        for id in ids {
            match self.keys.get(&id) {
                Some(key) => _ = keys.insert(id, key.clone()),
                None => unknown.push(id),
            }
        }
        if unknown.is_empty() {
            return Ok(keys);
        }

        let records = RecordSet::gather(&mut self.layers, KEYS, &unknown)?;
        let atoms = records.build(None, &|name| self.space_named(name, space))?;
        keys.extend(
            records
                .ids()
                .zip(atoms)
                .filter_map(|(id, key)| Some((id, key?))),
        );
        // What the name of a space means depends on who asks, so such keys are not cached.
        if records
            .entries
            .iter()
            .all(|record| record.ty != types::AtomSpace)
        {
            self.keys.extend(keys.clone());
        }
        Ok(keys)
    }

    /// The records of the links that contain one of `members`, without those of their own members.
    pub fn incoming(
        &mut self,
        layer: &str,
        members: &[L::Id],
        only: Option<Type>,
    ) -> Result<RecordSet<L::Id>> {
        let mut ids = self.layers.incoming(layer, members, only)?;
        ids.sort_unstable();
        ids.dedup();
        let mut records = RecordSet::default();
        self.layers.records(layer, &ids, &mut records)?;

        // The index may give a few links too many.
        let mut entries = std::mem::take(&mut records.entries);
        entries.retain(|link| {
            records
                .members(link)
                .iter()
                .any(|id| members.binary_search(id).is_ok())
        });
        records.entries = entries;
        Ok(records)
    }
}
