//! A column of a table, packed as tightly as its cells allow.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use tensor::Vector;

use super::Cell;
use crate::store::Atom;

/// The cells of one column.
pub enum TableColumn {
    /// Any cells.
    Cells(Vec<Cell>),
    /// None is missing.
    Atoms(Vec<Atom>),
    /// The same.
    Numbers(Vec<f64>),
    /// Few atoms that come many times.
    Positions {
        /// Those atoms.
        atoms: Arc<dyn Deref<Target = [Atom]> + Send + Sync>,
        /// Positions among them. One past the last is a missing cell.
        positions: Vector<u32>,
        /// The first of the positions that are this column's.
        start: usize,
    },
}

impl Default for TableColumn {
    fn default() -> Self {
        Self::Cells(Vec::new())
    }
}

impl TableColumn {
    /// The cell of a row.
    #[inline]
    pub fn cell(&self, row: usize) -> Cow<'_, Cell> {
        match self {
            Self::Cells(cells) => Cow::Borrowed(&cells[row]),
            Self::Numbers(numbers) => Cow::Owned(Cell::Number(numbers[row])),
            _ => Cow::Owned(self.atom(row).map_or(Cell::Missing, Cell::from)),
        }
    }

    /// Whether it is packed as atoms, so that [`Self::atom`] is `None` only for a missing cell.
    pub fn is_of_atoms(&self) -> bool {
        matches!(self, Self::Atoms(_) | Self::Positions { .. })
    }

    /// The atom of a row, if it is packed as one.
    #[inline]
    pub fn atom(&self, row: usize) -> Option<&Atom> {
        match self {
            Self::Atoms(atoms) => Some(&atoms[row]),
            Self::Positions {
                atoms,
                positions,
                start,
            } => atoms.get(positions[start + row] as usize),
            Self::Cells(_) | Self::Numbers(_) => None,
        }
    }

    /// Puts `count` later cells after its `len`.
    pub(super) fn append(&mut self, len: usize, mut later: Self, count: usize) {
        match (&mut *self, &mut later) {
            _ if count == 0 => {}
            _ if len == 0 => *self = later,
            (Self::Atoms(own), Self::Atoms(more)) => own.append(more),
            (Self::Numbers(own), Self::Numbers(more)) => own.append(more),
            _ => {
                let mut cells = std::mem::take(self).into_cells(len);
                cells.append(&mut later.into_cells(count));
                *self = Self::Cells(cells);
            }
        }
    }

    fn into_cells(self, len: usize) -> Vec<Cell> {
        match self {
            Self::Cells(cells) => cells,
            packed => (0..len).map(|row| packed.cell(row).into_owned()).collect(),
        }
    }
}
