//! A batch: the writes that wait to go to one layer together.

use atomspace::internal::{AtomExt, TypeExt};
use atomspace::{Atom, Result, Type};
use hashbrown::HashTable;

use crate::backend::with_stack;

/// Atoms with all their members, numbered in topological order: members before the links that
/// contain them.
///
/// Each content has one position, whichever spaces its atoms came from.
#[derive(Default)]
pub struct AtomTable {
    pub atoms: Vec<Atom>,
    /// Where each atom's members end in `members`.
    ends: Vec<usize>,
    members: Vec<u32>,
    positions: HashTable<Slot>,
}

/// An entry of the hash table. With the hash at hand, growing the table reads no atom.
struct Slot {
    hash: u32,
    position: u32,
}

/// Widens a content hash to the 64 bits that the table wants, by Fibonacci hashing.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl AtomTable {
    /// A table of one atom and its members. The atom has the last position.
    pub fn of(atom: &Atom) -> Self {
        let mut table = Self::default();
        table.add(atom);
        table
    }

    pub fn reserve(&mut self, atoms: usize) {
        self.positions.reserve(atoms, |slot| spread(slot.hash));
        self.atoms.reserve(atoms);
        self.ends.reserve(atoms);
        self.members.reserve(2 * atoms);
    }

    #[inline]
    pub fn position(&self, atom: &Atom) -> Option<u32> {
        let hash = atom.content_hash();
        let is_same = |slot: &Slot| {
            slot.hash == hash && self.atoms[slot.position as usize].same_content(atom)
        };
        Some(self.positions.find(spread(hash), is_same)?.position)
    }

    /// Adds an atom with its members if it is new, and returns its position.
    #[inline]
    pub fn add(&mut self, atom: &Atom) -> u32 {
        self.position(atom).unwrap_or_else(|| self.push(atom))
    }

    fn push(&mut self, atom: &Atom) -> u32 {
        let members = atom.members_in_hash_order();
        let mut place = |member| {
            self.position(member)
                .unwrap_or_else(|| with_stack(|| self.push(member)))
        };
        match &*members {
            [] => {}
            [first, second] => {
                let pair = [place(first), place(second)];
                self.members.extend(pair);
            }
            members => {
                let all: Vec<u32> = members.iter().map(place).collect();
                self.members.extend(all);
            }
        }
        let hash = atom.content_hash();
        let position = self.atoms.len() as u32;
        self.atoms.push(atom.clone());
        self.ends.push(self.members.len());
        self.positions
            .insert_unique(spread(hash), Slot { hash, position }, |slot| {
                spread(slot.hash)
            });
        position
    }

    /// The positions of an atom's members, in the order in which they are stored.
    #[inline]
    pub fn members(&self, position: usize) -> &[u32] {
        let start = if position == 0 {
            0
        } else {
            self.ends[position - 1]
        };
        &self.members[start..self.ends[position]]
    }

    /// The types that a reader of these atoms must know.
    pub fn types(&self) -> Vec<Type> {
        let mut is_used = vec![false; Type::all().count()];
        for atom in &self.atoms {
            is_used[usize::from(atom.atom_type().number())] = true;
            if let Some(named) = atom.named_type()
                && named.needs_declaring()
            {
                is_used[usize::from(named.number())] = true;
            }
        }
        let used = Type::all().zip(is_used).filter(|&(_, is_used)| is_used);
        used.map(|(ty, _)| ty).collect()
    }
}

/// What a value starts from, before amounts are added to it.
pub enum Initial {
    /// The stored value. If there is none, these bytes.
    Stored(Vec<u8>),
    /// These bytes. An empty list hides the value of a lower frame.
    Replaced(Vec<u8>),
    /// No value at all.
    Removed,
}

/// A change to the value of one atom under one key.
pub struct Cell {
    /// A position in the batch's `table`.
    pub atom: u32,
    /// A position in the batch's `keys`.
    pub key: u32,
    pub initial: Initial,
    /// What is added to a stored value.
    pub amounts: Option<Vec<f64>>,
}

#[derive(Default)]
pub struct Batch {
    pub table: AtomTable,
    pub keys: AtomTable,
    /// At most one for each atom and key.
    pub cells: Vec<Cell>,
    /// The latest unique link, such as a `State`, for each type and first member.
    pub bindings: foldhash::HashMap<(Type, u32), u32>,
    /// The position in `cells` of each atom and key.
    places: foldhash::HashMap<(u32, u32), usize>,
}

impl Batch {
    pub fn cell(&mut self, atom: u32, key: &Atom) -> &mut Cell {
        let key = self.keys.add(key);
        let place = *self.places.entry((atom, key)).or_insert(self.cells.len());
        if place == self.cells.len() {
            self.cells.push(Cell {
                atom,
                key,
                initial: Initial::Stored(Vec::new()),
                amounts: None,
            });
        }
        &mut self.cells[place]
    }

    /// Replaces whatever change the atom had under the key.
    pub fn set(&mut self, atom: u32, key: &Atom, initial: Initial) {
        let cell = self.cell(atom, key);
        cell.initial = initial;
        cell.amounts = None;
    }
}

impl Cell {
    /// Adds to the value. If the batch has the value itself, the sum is taken at once.
    pub fn add(&mut self, amounts: &[f64]) -> Result<()> {
        if let Initial::Removed = self.initial {
            self.initial = Initial::Replaced(Vec::new());
        }
        if let Initial::Replaced(bytes) = &mut self.initial {
            return super::codec::add(bytes, amounts);
        }
        let totals = self.amounts.get_or_insert_default();
        totals.resize(totals.len().max(amounts.len()), 0.0);
        for (total, amount) in totals.iter_mut().zip(amounts) {
            *total += amount;
        }
        Ok(())
    }
}
