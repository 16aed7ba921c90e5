//! Finds the numbers of a batch's atoms in a layer, and adds those that are new.
//!
//! Finding is a sort-merge join in two steps: the content hashes with the table `hashes`, and the
//! resulting ids with `atoms`. So each table is read once, in order, however large the batch is.

use atomspace::internal::TypeExt;
use atomspace::{Atom, Result, Type, types};
use rayon::prelude::*;

use super::RedbLayers;
use super::blocks::{ALL_KEYS, Key, halves, with_high};
use super::schema::{
    AtomId, TYPE_NAMES, Table, TypeId, atom_key, hash_key, incoming_key, put_record, type_key,
};
use crate::records::bytes::damaged;
use crate::records::{AtomTable, RecordSet, codec};
use crate::tuning::database::PARALLEL_SORT_KEYS;

/// `incoming_key` has 48 bits for an atom's number. A counter near that is damaged.
const MAX_ATOMS: Key = 1 << 47;

/// An atom of the batch, by its content hash.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hashed {
    hash: u32,
    position: u32,
}

/// A stored atom and an atom of the batch that have the same hash.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    id: AtomId,
    position: u32,
}

/// A match, with the place of the stored record in a buffer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    position: u32,
    id: AtomId,
    start: usize,
    end: usize,
}

fn sort<T: Ord + Send>(items: &mut [T]) {
    if items.len() < PARALLEL_SORT_KEYS {
        items.sort_unstable()
    } else {
        items.par_sort_unstable()
    }
}

impl RedbLayers {
    /// The stored number of each type of this process, if it has one.
    fn type_ids(&self) -> Vec<Option<TypeId>> {
        let mut ids = vec![None; Type::all().count()];
        for (ty, id) in self.types.iter().zip(0..) {
            ids[usize::from(ty.number())] = Some(id);
        }
        ids
    }

    /// The number of each atom of the table, or [`AtomId::NONE`] if it is not stored.
    pub(super) fn look_up(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<AtomId>> {
        let matches = self.match_hashes(layer, table)?;
        let mut stored_bytes = Vec::new();
        let candidates = self.read_candidates(layer, &matches, &mut stored_bytes)?;

        // Members come first, so each link's record can be made from ids that are known by then.
        let type_ids = self.type_ids();
        let mut ids = vec![AtomId::NONE; table.atoms.len()];
        let mut record = Vec::new();
        for Candidate {
            position,
            id,
            start,
            end,
        } in candidates
        {
            let position = position as usize;
            let atom = &table.atoms[position];
            let Some(ty) = type_ids[usize::from(atom.atom_type().number())] else {
                continue;
            };
            if ids[position] != AtomId::NONE {
                continue;
            }
            record.clear();
            let members = table
                .members(position)
                .iter()
                .map(|&member| ids[member as usize]);
            put_record(&mut record, atom, ty, members);
            if record == stored_bytes[start..end]
                || (atom.is_a(types::ScopeLink) && self.is_alpha_equivalent(layer, id, atom)?)
            {
                ids[position] = id;
            }
        }
        Ok(ids)
    }

    /// Joins the table with the stored hashes. The result is sorted by id.
    fn match_hashes(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<Match>> {
        let mut wanted = Vec::with_capacity(table.atoms.len());
        for (atom, position) in table.atoms.iter().zip(0..) {
            wanted.push(Hashed {
                hash: atom.content_hash(),
                position,
            });
        }
        sort(&mut wanted);
        let ranges = wanted
            .chunk_by(|a, b| a.hash == b.hash)
            .map(|run| with_high(run[0].hash.into()));

        let mut matches = Vec::new();
        let mut rest = &wanted[..];
        for key in self.transaction()?.keys(&Table::Hashes.of(layer), ranges)? {
            let (hash, id) = halves(key);
            while let [first, later @ ..] = rest
                && u64::from(first.hash) < hash
            {
                rest = later;
            }
            for atom in rest.iter().take_while(|atom| u64::from(atom.hash) == hash) {
                matches.push(Match {
                    id: id.into(),
                    position: atom.position,
                });
            }
        }
        sort(&mut matches);
        Ok(matches)
    }

    /// Appends the stored record of each match to `bytes`. The result is sorted by position.
    fn read_candidates(
        &mut self,
        layer: &str,
        matches: &[Match],
        bytes: &mut Vec<u8>,
    ) -> Result<Vec<Candidate>> {
        let ranges = matches
            .chunk_by(|a, b| a.id == b.id)
            .map(|run| atom_key(run[0].id)..=atom_key(run[0].id));
        let mut candidates = Vec::new();
        let mut rest = matches;
        self.transaction()?
            .scan(&Table::Atoms.of(layer), ranges, |key, record| {
                let id = AtomId::in_key(key);
                let start = bytes.len();
                bytes.extend_from_slice(record);
                while let [first, later @ ..] = rest
                    && first.id <= id
                {
                    if first.id == id {
                        candidates.push(Candidate {
                            position: first.position,
                            id,
                            start,
                            end: bytes.len(),
                        });
                    }
                    rest = later;
                }
                Ok(())
            })?;
        sort(&mut candidates);
        Ok(candidates)
    }

    /// Whether a stored scope differs from this one only in the names of its variables.
    fn is_alpha_equivalent(&mut self, layer: &str, id: AtomId, scope: &Atom) -> Result<bool> {
        let records = RecordSet::gather(self, layer, &[id])?;
        let atoms = records.build_detached()?;
        Ok(records
            .atom_of(id, &atoms)
            .is_some_and(|stored| stored.same_content(scope)))
    }

    /// The number of each atom of the table. Those that are new are stored.
    pub(super) fn intern(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<AtomId>> {
        for ty in table.types() {
            if self.type_id(ty).is_none() {
                let entry = (self.types.len() as Key, Some(codec::encode_type(ty)));
                self.transaction()?.merge(TYPE_NAMES, &[entry])?;
                self.types.push(ty);
            }
        }

        let counter = Table::Count.of(layer);
        let count = self
            .transaction()?
            .keys(&counter, ALL_KEYS)?
            .pop()
            .unwrap_or(0);
        if count >= MAX_ATOMS {
            return Err(damaged());
        }
        let mut ids = if count == 0 {
            vec![AtomId::NONE; table.atoms.len()]
        } else {
            self.look_up(layer, table)?
        };
        let last = self.add_new_atoms(layer, table, &mut ids, AtomId::in_key(count))?;
        if atom_key(last) != count {
            self.transaction()?
                .merge(&counter, &[(count, None), (atom_key(last), Some([]))])?;
        }
        Ok(ids)
    }

    /// Gives the atoms without an id the numbers after `old_last`, and stores them. Returns the
    /// last number.
    fn add_new_atoms(
        &mut self,
        layer: &str,
        table: &AtomTable,
        ids: &mut [AtomId],
        old_last: AtomId,
    ) -> Result<AtomId> {
        let new_positions = (0..ids.len()).filter(|&position| ids[position] == AtomId::NONE);
        let new_count = new_positions.clone().count();
        let member_count = new_positions
            .map(|position| table.members(position).len())
            .sum();
        if new_count == 0 {
            return Ok(old_last);
        }

        // Growing these would touch twice the memory, and fresh pages are a third of the work.
        let mut bytes = Vec::with_capacity(16 * new_count);
        let mut bounds = Vec::with_capacity(new_count + 1);
        let mut hashes = Vec::with_capacity(new_count);
        let mut incoming = Vec::with_capacity(member_count);
        let mut by_type = vec![Vec::new(); self.types.len()];
        let type_ids = self.type_ids();
        let mut id = old_last;
        bounds.push(0);
        for (position, atom) in table.atoms.iter().enumerate() {
            if ids[position] != AtomId::NONE {
                continue;
            }
            id = id.next();
            ids[position] = id;
            let ty = type_ids[usize::from(atom.atom_type().number())].expect("its type is stored");
            let members = table
                .members(position)
                .iter()
                .map(|&member| ids[member as usize]);
            put_record(&mut bytes, atom, ty, members.clone());
            bounds.push(bytes.len());
            hashes.push(hash_key(atom.content_hash(), id));
            by_type[ty as usize].push(id);
            incoming.extend(members.map(|member| incoming_key(member, ty, id)));
        }
        sort(&mut hashes);
        sort(&mut incoming);
        incoming.dedup();

        let transaction = self.transaction()?;
        let record_keys = atom_key(old_last.next())..;
        let records = bounds.windows(2).map(|ends| Some(&bytes[ends[0]..ends[1]]));
        transaction.append(&Table::Atoms.of(layer), record_keys.zip(records))?;
        transaction.merge(&Table::Hashes.of(layer), &hashes)?;
        for (atoms, ty) in by_type.into_iter().zip(0..) {
            let keys = atoms.into_iter().map(|atom| type_key(ty, atom));
            transaction.append(&Table::Types.of(layer), keys)?;
        }
        transaction.merge(&Table::Incoming.of(layer), &incoming)?;
        Ok(id)
    }
}
