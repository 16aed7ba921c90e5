//! Dictionary encoding of the members of many rows.
//!
//! The ends of ten million edges name each node many times. Asking the store each time would take a
//! lock and a handle, and wait for memory three times. So a hash table in front of it remembers the
//! names. All cores read that table without locks, and a short name lies in its slot.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use rayon::prelude::*;

use super::LinkRows;
use crate::error::Result;
use crate::store::arena::prefetch;
use crate::store::{Atom, AtomSpace};
use crate::tuning::{NAMES_PER_PREFETCH, NAMES_PER_TASK};
use crate::types::Type;

/// Gives the ids of atoms, and keeps those atoms alive for the rows that are made of the ids.
#[derive(Default)]
pub struct NodeDictionary {
    tables: foldhash::HashMap<Type, NameTable>,
    others: Vec<Atom>,
}

/// Open addressing with linear probing.
struct NameTable {
    hasher: RandomState,
    /// A power of two of them. At most half are taken.
    slots: Vec<Slot>,
    len: usize,
}

#[derive(Clone, Default)]
#[repr(align(16))]
struct Slot {
    key: Key,
    node: Option<Atom>,
}

/// The bytes and the length of a short name. For a longer one, its hash.
#[derive(Clone, Copy, Default, PartialEq)]
struct Key {
    words: [u32; 3],
}

impl Key {
    #[inline]
    fn new(name: &str, hasher: &RandomState) -> Self {
        let bytes = name.as_bytes();
        let len = bytes.len();
        let word_at =
            |start: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[start + byte]));
        // Loads that overlap cover all bytes, with no loop whose end would be mispredicted.
        let words = match len {
            0 => [0; 3],
            1..4 => {
                let all = [bytes[0], bytes[len / 2], bytes[len - 1], 0];
                [u32::from_le_bytes(all), 0, len as u32]
            }
            4..=8 => [word_at(0), word_at(len - 4), len as u32],
            9..=11 => [
                word_at(0),
                word_at(4),
                word_at(len - 4) & !0xff | len as u32,
            ],
            _ => {
                let hash = hasher.hash_one(name);
                [hash as u32, (hash >> 32) as u32, u32::MAX]
            }
        };
        Self { words }
    }

    #[inline]
    fn is_hash(self) -> bool {
        self.words[2] == u32::MAX
    }
}

impl NodeDictionary {
    /// Adds a node for each of `len` names, on all cores, and appends its id to `ids`.
    pub fn encode_names<'a>(
        &mut self,
        space: &AtomSpace,
        ty: Type,
        len: usize,
        name_at: impl Fn(usize) -> &'a str + Sync,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        let table = self.tables.entry(ty).or_default();
        let start = ids.len();
        ids.resize(start + len, 0);

        let guard = space.begin_write()?;
        let workers = guard.for_workers();
        let encode = |(index, ids): (usize, &mut [u32])| {
            let first = index * NAMES_PER_TASK;
            let names = Vec::from_iter((first..first + ids.len()).map(&name_at));
            workers.run(|| table.encode(space, ty, &names, ids))
        };
        let tasks = ids[start..].par_chunks_mut(NAMES_PER_TASK).enumerate();
        let new_slots: Vec<Vec<Slot>> = tasks.map(encode).collect::<Result<_>>()?;
        drop(guard);

        for slots in new_slots {
            table.insert_all(slots, &mut self.others);
        }
        Ok(())
    }

    /// Appends the id of each atom to `ids`.
    pub fn encode_atoms(&mut self, atoms: Vec<Atom>, ids: &mut Vec<u32>) {
        ids.extend(atoms.iter().map(|atom| atom.id().number()));
        self.others.extend(atoms);
    }

    /// Like [`LinkRows::labelled`], for ids that this dictionary has given.
    pub fn into_rows(self, ty: Type, labels: Vec<u32>, columns: Vec<Vec<u32>>) -> LinkRows {
        let mut rows = LinkRows::labelled(ty, Vec::new(), Vec::new());
        rows.labels = labels;
        rows.columns = columns;
        rows.owners.push(self.others);
        for table in self.tables.into_values() {
            let nodes = table.slots.into_par_iter().filter_map(|slot| slot.node);
            rows.owners.push(nodes.collect());
        }
        rows
    }
}

impl Default for NameTable {
    fn default() -> Self {
        Self {
            hasher: RandomState::default(),
            slots: vec![Slot::default(); 16],
            len: 0,
        }
    }
}

impl NameTable {
    /// Where the search for a key begins. The high bits keep the slots' order as the table grows.
    #[inline]
    fn ideal_index(&self, key: Key) -> usize {
        let [low, middle, high] = key.words.map(u128::from);
        let hash = self.hasher.hash_one(low | middle << 32 | high << 64);
        (hash >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    /// Starts to load the slot where the search for a key begins, and returns its index.
    #[inline]
    fn prefetch(&self, key: Key) -> usize {
        let index = self.ideal_index(key);
        prefetch(self.slots.as_ptr().wrapping_add(index).cast());
        index
    }

    /// The slot that has the key, or else the free one for it.
    #[inline]
    fn search(&self, key: Key, mut index: usize) -> usize {
        while self.slots[index].node.is_some() && self.slots[index].key != key {
            index = (index + 1) & (self.slots.len() - 1);
        }
        index
    }

    /// Writes the id of each name. Returns the slots for those that the store had to be asked for.
    fn encode(
        &self,
        space: &AtomSpace,
        ty: Type,
        names: &[&str],
        ids: &mut [u32],
    ) -> Result<Vec<Slot>> {
        let keys = Vec::from_iter(names.iter().map(|name| Key::new(name, &self.hasher)));
        let mut unknown = Vec::new();
        for start in (0..names.len()).step_by(NAMES_PER_PREFETCH) {
            let rows = start..names.len().min(start + NAMES_PER_PREFETCH);
            for (row, node) in rows.clone().zip(self.find_all(&keys[rows])) {
                match node.filter(|node| !keys[row].is_hash() || node.name() == names[row]) {
                    Some(node) => ids[row] = node.id().number(),
                    None => unknown.push(row),
                }
            }
        }

        let new_names = Vec::from_iter(unknown.iter().map(|&row| names[row]));
        let mut slots = Vec::with_capacity(unknown.len());
        for (row, node) in unknown.into_iter().zip(space.nodes(ty, &new_names)?) {
            ids[row] = node.id().number();
            slots.push(Slot {
                key: keys[row],
                node: Some(node),
            });
        }
        Ok(slots)
    }

    /// The node under each key. Each pass reads what the one before it has asked for.
    #[inline]
    fn find_all(&self, keys: &[Key]) -> [Option<&Atom>; NAMES_PER_PREFETCH] {
        let mut indices = [0; NAMES_PER_PREFETCH];
        for (index, &key) in indices.iter_mut().zip(keys) {
            *index = self.prefetch(key);
        }
        let mut nodes = [None; NAMES_PER_PREFETCH];
        for ((node, &key), index) in nodes.iter_mut().zip(keys).zip(indices) {
            *node = self.slots[self.search(key, index)].node.as_ref();
            if let Some(node) = node.filter(|_| key.is_hash()) {
                node.prefetch();
            }
        }
        for (node, key) in nodes.iter().zip(keys) {
            if let Some(node) = node.filter(|_| key.is_hash()) {
                node.handle.prefetch_name();
            }
        }
        nodes
    }

    /// A node goes to `others` if a different one has its key.
    fn insert_all(&mut self, slots: Vec<Slot>, others: &mut Vec<Atom>) {
        let needed = (2 * (self.len + slots.len())).next_power_of_two();
        if needed > self.slots.len() {
            for slot in std::mem::replace(&mut self.slots, vec![Slot::default(); needed]) {
                if slot.node.is_some() {
                    let index = self.search(slot.key, self.ideal_index(slot.key));
                    self.slots[index] = slot;
                }
            }
        }

        let indices = Vec::from_iter(slots.iter().map(|slot| self.prefetch(slot.key)));
        for (slot, index) in slots.into_iter().zip(indices) {
            let index = self.search(slot.key, index);
            if self.slots[index].node.is_none() {
                self.slots[index] = slot;
                self.len += 1;
            } else if self.slots[index].node != slot.node {
                others.extend(slot.node);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{ConceptNode, ItemNode};

    #[test]
    fn each_name_gets_the_id_of_its_own_node() {
        // Names of every length that differ in one byte, which may be a zero.
        let mut names = vec![String::new()];
        for len in 1..=20 {
            for position in 0..len {
                for letter in ["a", "b", "\0"] {
                    let mut name = "a".repeat(len);
                    name.replace_range(position..=position, letter);
                    names.push(name);
                }
            }
        }

        let space = AtomSpace::new();
        let mut dictionary = NodeDictionary::default();
        for ty in [ConceptNode, ItemNode, ConceptNode, ItemNode] {
            let name_at = |index: usize| &*names[index % names.len()];
            let mut ids = Vec::new();
            dictionary
                .encode_names(&space, ty, 3 * NAMES_PER_TASK, name_at, &mut ids)
                .unwrap();
            for (index, id) in ids.into_iter().enumerate() {
                assert_eq!(Atom::from_number(id), space.find_node(ty, name_at(index)));
            }
        }
    }
}
