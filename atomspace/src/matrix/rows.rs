//! Reads a matrix's rows on the host: that of one atom, or all of them in turn.

use std::ops::{Deref, Range};

use tensor::{Data, Monitor, Vector};

use super::layout::Layout;
use super::{Axis, Matrix};
use crate::Context;
use crate::error::Result;
use crate::store::Atom;

/// The numbers of one row, as doubles. It reads like a slice.
#[derive(Clone, Debug)]
pub struct Row {
    numbers: Vector<f64>,
    columns: Option<Axis>,
}

impl Row {
    /// The atom of each number, if they are known. A sparse row has only those of its entries.
    pub fn columns(&self) -> Option<&Axis> {
        self.columns.as_ref()
    }
}

impl Deref for Row {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.numbers
    }
}

impl Matrix {
    /// Each row with its atom. The numbers are downloaded first, and rows without atoms are an
    /// error. The rows of a vector have one number each.
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = (&Atom, Row)>> {
        let atoms = self.operand().expect_rows("iterating over rows")?;
        let data = self.data.to_host(Monitor::default())?;
        Ok(atoms.iter().enumerate().map(move |(row, atom)| {
            let entries = self.entries_of_row(row);
            let numbers = match &data {
                Data::F32(floats) => floats[entries.clone()]
                    .iter()
                    .copied()
                    .map(f64::from)
                    .collect(),
                Data::F64(floats) => floats[entries.clone()].into(),
                _ => unreachable!("a matrix holds floats, and these are on the host"),
            };
            (
                atom,
                Row {
                    numbers,
                    columns: self.columns_of(entries),
                },
            )
        }))
    }

    /// One atom's row, as a vector on the host. It has the atoms of the columns, if they are known.
    /// That of a sparse matrix has only the entries, of which there may be none.
    pub fn row(&self, context: &Context, atom: &Atom) -> Result<Self> {
        let entries = match &self.layout {
            Layout::Sparse(sparse) => sparse.entries_of(atom),
            _ => {
                let rows = self.operand().expect_rows("reading a row")?;
                self.entries_of_row(rows.expect_position(atom, "rows of the matrix")? as usize)
            }
        };
        let layout = Layout::Vector {
            len: entries.len(),
            rows: self.columns_of(entries.clone()),
            was_columns: self.layout.as_sparse().is_none(),
        };
        Ok(Self {
            data: self.data.slice_to_host(entries, context.monitor())?,
            layout,
        })
    }

    /// Where a row's numbers are in the data.
    fn entries_of_row(&self, row: usize) -> Range<usize> {
        match &self.layout {
            Layout::Sparse(sparse) => sparse.csr.row(row),
            dense => row * dense.width()..(row + 1) * dense.width(),
        }
    }

    /// The column atoms of one row's entries.
    fn columns_of(&self, entries: Range<usize>) -> Option<Axis> {
        match &self.layout {
            Layout::Sparse(sparse) => Some(sparse.columns.select(&sparse.csr.columns()[entries])),
            _ => self.columns().cloned(),
        }
    }
}
