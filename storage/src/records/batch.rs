//! Writes that wait to go to one layer together.

use atomspace::internal::TypeExt;
use atomspace::{Atom, Type};
use hashbrown::HashTable;

use crate::backend::deep;

/// Atoms with all their members: each content once, and members before their holders.
#[derive(Default)]
pub struct Graph {
    pub atoms: Vec<Atom>,
    /// Where each atom's members end in `members`.
    ends: Vec<usize>,
    members: Vec<u32>,
    positions: HashTable<(u32, u32)>,
}

#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Graph {
    /// One atom, which is the last, and its members.
    pub fn of(atom: &Atom) -> Self {
        let mut graph = Self::default();
        graph.add(atom);
        graph
    }

    pub fn reserve(&mut self, atoms: usize) {
        self.positions.reserve(atoms, |entry| spread(entry.0));
        self.atoms.reserve(atoms);
        self.ends.reserve(atoms);
        self.members.reserve(2 * atoms);
    }

    #[inline]
    pub fn position(&self, atom: &Atom) -> Option<u32> {
        let hash = atom.content_hash();
        let is_same =
            |entry: &(u32, u32)| entry.0 == hash && self.atoms[entry.1 as usize].same_content(atom);
        self.positions
            .find(spread(hash), is_same)
            .map(|entry| entry.1)
    }

    #[inline]
    pub fn add(&mut self, atom: &Atom) -> u32 {
        self.position(atom).unwrap_or_else(|| self.push(atom))
    }

    fn push(&mut self, atom: &Atom) -> u32 {
        let mut place = |member| {
            self.position(member)
                .unwrap_or_else(|| deep(|| self.push(member)))
        };
        match atom.members() {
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
        let (hash, at) = (atom.content_hash(), self.atoms.len() as u32);
        self.atoms.push(atom.clone());
        self.ends.push(self.members.len());
        self.positions
            .insert_unique(spread(hash), (hash, at), |entry| spread(entry.0));
        at
    }

    /// The positions of an atom's members.
    #[inline]
    pub fn members(&self, at: usize) -> &[u32] {
        &self.members[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    /// The types that a reader of these atoms must know.
    pub fn types(&self) -> Vec<Type> {
        let mut is_used = vec![false; Type::all().count()];
        for atom in &self.atoms {
            let types = [
                Some(atom.atom_type()),
                atom.named_type().filter(|ty| ty.needs_declaring()),
            ];
            types
                .into_iter()
                .flatten()
                .for_each(|ty| is_used[usize::from(ty.number())] = true);
        }
        Type::all()
            .zip(is_used)
            .filter_map(|(ty, is_used)| is_used.then_some(ty))
            .collect()
    }
}

/// What a value starts from, before amounts are added to it.
pub enum Start {
    /// What is stored, or else these bytes.
    Stored(Vec<u8>),
    /// These bytes. None at all hide a lower frame's value.
    Replaced(Vec<u8>),
    Removed,
}

/// A change to the value of one atom under one key.
pub struct Cell {
    pub atom: u32,
    pub key: u32,
    pub start: Start,
    pub amounts: Option<Vec<f64>>,
}

#[derive(Default)]
pub struct Batch {
    pub graph: Graph,
    pub keys: Graph,
    /// At most one for each atom and key.
    pub cells: Vec<Cell>,
    /// The latest link, such as a State, for each type and subject that may have only one.
    pub bindings: foldhash::HashMap<(Type, u32), u32>,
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
                start: Start::Stored(Vec::new()),
                amounts: None,
            });
        }
        &mut self.cells[place]
    }

    pub fn set(&mut self, atom: u32, key: &Atom, start: Start) {
        let cell = self.cell(atom, key);
        (cell.start, cell.amounts) = (start, None);
    }
}

impl Cell {
    pub fn add(&mut self, amounts: &[f64]) {
        if let Start::Removed = self.start {
            self.start = Start::Replaced(Vec::new());
        }
        if let Start::Replaced(bytes) = &mut self.start {
            return super::codec::add(bytes, amounts);
        }
        let totals = self.amounts.get_or_insert_default();
        totals.resize(totals.len().max(amounts.len()), 0.0);
        totals
            .iter_mut()
            .zip(amounts)
            .for_each(|(total, amount)| *total += amount);
    }
}
