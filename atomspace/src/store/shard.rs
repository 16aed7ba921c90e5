//! One lock's worth of a frame's atoms: a table for each type, and one of hidden atoms.
//!
//! The tables intern atoms. Since they are split by type, they are the type index too. Every change
//! to them passes through here, so this is also where the change log hears of it.

use smallvec::SmallVec;

use super::Atom;
use super::changes::{AtomBuffer, AtomChange};
use super::draft::Probe;
use super::table::Table;
use crate::types::Type;

#[derive(Default)]
pub(super) struct Shard {
    /// Sorted by type. The first few lie beside the lock, and reach a core's cache with it.
    visible: SmallVec<[TypeTable; 4]>,
    /// Atoms of lower frames that were extracted here, and extracted atoms of this frame that
    /// links of its children still hold. An equal visible atom wins over a hidden one.
    pub hidden: Table,
    /// Present while the change log has a subscriber.
    pub changes: Option<Box<AtomBuffer>>,
}

struct TypeTable {
    ty: Type,
    table: Table,
}

impl Shard {
    #[inline]
    pub fn get(&self, probe: &impl Probe) -> Option<&Atom> {
        self.table(probe.ty())?.get(probe)
    }

    /// Whether this very atom is visible here.
    pub fn contains(&self, atom: &Atom) -> bool {
        self.table(atom.atom_type())
            .is_some_and(|table| table.contains(atom))
    }

    #[inline]
    fn index_of(&self, ty: Type) -> Result<usize, usize> {
        self.visible.binary_search_by_key(&ty, |entry| entry.ty)
    }

    #[inline]
    pub fn table(&self, ty: Type) -> Option<&Table> {
        Some(&self.visible[self.index_of(ty).ok()?].table)
    }

    #[inline]
    fn table_mut(&mut self, ty: Type) -> &mut Table {
        let index = self.index_of(ty).unwrap_or_else(|index| {
            let table = Table::default();
            self.visible.insert(index, TypeTable { ty, table });
            index
        });
        &mut self.visible[index].table
    }

    /// The tables of the wanted types, each after its type.
    pub fn tables(&self, is_wanted: impl Fn(Type) -> bool) -> impl Iterator<Item = (Type, &Table)> {
        let wanted = self.visible.iter().filter(move |entry| is_wanted(entry.ty));
        wanted.map(|entry| (entry.ty, &entry.table))
    }

    /// The visible atoms of the wanted types.
    pub fn atoms(&self, is_wanted: impl Fn(Type) -> bool) -> impl Iterator<Item = &Atom> {
        self.tables(is_wanted).flat_map(|(_, table)| table.iter())
    }

    /// Adds an atom whose content is not yet here.
    #[inline]
    pub fn insert(&mut self, atom: &Atom) {
        self.insert_unlogged(atom);
        self.log(AtomChange::Added, atom);
    }

    /// Like `insert`, for a link that the frame had as a lazy row.
    #[inline]
    pub fn insert_unlogged(&mut self, atom: &Atom) {
        self.table_mut(atom.atom_type()).insert(atom.clone());
    }

    /// Removes this very atom, if it is here. The caller keeps a handle to it.
    pub fn remove(&mut self, atom: &Atom) {
        if self.table_mut(atom.atom_type()).remove(atom) {
            self.log(AtomChange::Removed, atom);
        }
    }

    pub fn hide(&mut self, atom: &Atom) {
        self.hidden.insert(atom.clone());
        self.log(AtomChange::Hidden, atom);
    }

    pub fn reveal(&mut self, atom: &Atom) {
        if self.hidden.remove(atom) {
            self.log(AtomChange::Revealed, atom);
        }
    }

    /// Removes and reveals everything, and returns a shard that has it.
    pub fn take_all(&mut self) -> Self {
        let taken = Self {
            visible: std::mem::take(&mut self.visible),
            hidden: std::mem::take(&mut self.hidden),
            changes: None,
        };
        if let Some(changes) = &mut self.changes {
            for atom in taken.atoms(|_| true) {
                changes.push(AtomChange::Removed, atom);
            }
            for atom in taken.hidden.iter() {
                changes.push(AtomChange::Revealed, atom);
            }
        }
        taken
    }

    /// Grows the tables that would soon have to.
    pub fn grow_early(&mut self) {
        for TypeTable { table, .. } in &mut self.visible {
            if table.is_nearly_full() {
                table.grow();
            }
        }
    }

    #[inline]
    fn log(&mut self, kind: fn(Atom) -> AtomChange, atom: &Atom) {
        if let Some(changes) = &mut self.changes {
            changes.push(kind, atom);
        }
    }
}
