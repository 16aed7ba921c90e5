//! Gives any cell a `u32`, so that joins and groupings need to know nothing else.
//!
//! An atom has its own id, which is below 2^31. Other cells are numbered from there, in each run.

use parking_lot::RwLock;
use relation::MemoryBudget;

use crate::error::Result;
use crate::select::Cell;
use crate::store::{Atom, AtomSpace};

/// The id of what is missing.
pub const MISSING: u32 = u32::MAX;

const FIRST_CELL: u32 = 1 << 31;

/// About what one entry takes, with a short text.
const BYTES_PER_ENTRY: usize = 160;

pub fn is_atom(id: u32) -> bool {
    id < FIRST_CELL
}

#[derive(Default)]
pub struct Dictionary {
    entries: RwLock<Entries>,
    /// If it is set, a number has the id of its `Number` there, so that it joins stored facts.
    pub numbers_in: Option<AtomSpace>,
}

#[derive(Default)]
struct Entries {
    cells: Vec<Cell>,
    /// It has atoms too, which it keeps alive.
    ids: foldhash::HashMap<Cell, u32>,
    /// The same for the atoms of numbers.
    number_nodes: Vec<Atom>,
}

impl Dictionary {
    /// The ids of some cells. Equal cells get one id.
    pub fn encode(
        &self,
        cells: impl IntoIterator<Item = Cell>,
        budget: &MemoryBudget,
    ) -> Result<Vec<u32>> {
        let entries = &mut *self.entries.write();
        let known = entries.ids.len();
        let mut ids = Vec::new();
        for cell in cells {
            ids.push(
                *entries
                    .ids
                    .entry(cell)
                    .or_insert_with_key(|cell| match cell {
                        Cell::Missing => MISSING,
                        Cell::Atom(atom) => atom.id().number(),
                        _ => {
                            if let Some(node) = self.number_node(cell) {
                                let id = node.id().number();
                                entries.number_nodes.push(node);
                                return id;
                            }
                            entries.cells.push(cell.clone());
                            FIRST_CELL + (entries.cells.len() - 1) as u32
                        }
                    }),
            );
        }
        budget.charge((entries.ids.len() - known) * BYTES_PER_ENTRY)?;
        Ok(ids)
    }

    fn number_node(&self, cell: &Cell) -> Option<Atom> {
        let space = self.numbers_in.as_ref()?;
        space.find(&Atom::number([cell.as_number()?]).ok()?)
    }

    /// Leaves an empty one.
    pub fn take(&self) -> Self {
        Self {
            entries: std::mem::take(&mut *self.entries.write()).into(),
            numbers_in: None,
        }
    }

    /// The ids here of cells that have `ids` in another dictionary. Atoms keep theirs.
    pub fn adopt(&self, other: &Self, ids: &[u32], budget: &MemoryBudget) -> Result<Vec<u32>> {
        if ids.iter().all(|id| is_atom(*id)) {
            return Ok(ids.into());
        }
        let cells = ids
            .iter()
            .filter(|id| !is_atom(**id))
            .map(|&id| other.decode(id));
        let mut adopted = self.encode(Vec::from_iter(cells), budget)?.into_iter();
        let own = |&id: &u32| {
            if is_atom(id) {
                Some(id)
            } else {
                adopted.next()
            }
        };
        Ok(ids.iter().filter_map(own).collect())
    }

    pub fn decode(&self, id: u32) -> Cell {
        match id {
            MISSING => Cell::Missing,
            FIRST_CELL.. => self.entries.read().cells[(id - FIRST_CELL) as usize].clone(),
            _ => Atom::from_number(id).map_or(Cell::Missing, Cell::Atom),
        }
    }
}
