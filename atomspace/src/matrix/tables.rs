//! Reads the table of a `select` as the atoms of an axis, or as the edges of a graph.

use super::Axis;
use crate::error::{Error, Result};
use crate::select::{Cell, Table};
use crate::store::Atom;

impl Axis {
    /// The atoms of a table's first column, in its order. Each comes once, and missing cells are
    /// left out.
    pub fn of_table(table: &Table) -> Result<Self> {
        let mut seen = foldhash::HashSet::default();
        let mut atoms = Vec::new();
        for row in table.rows() {
            if let Some(atom) = atom_in(table, row, 0, "listing rows")?
                && seen.insert(atom)
            {
                atoms.push(atom.clone());
            }
        }
        Ok(atoms.into())
    }
}

/// The rows of a table that have both ends.
pub(super) struct TableEdges<'a> {
    /// The source and then the target of each edge.
    pub ends: Vec<&'a Atom>,
    /// The third column, if there is one.
    pub weights: Option<Vec<f64>>,
}

impl<'a> TableEdges<'a> {
    pub fn read(table: &'a Table) -> Result<Self> {
        const OPERATION: &str = "a sparse matrix";
        let mut weights = match table.columns() {
            [_, _] => None,
            [_, _, _] => Some(Vec::with_capacity(table.len())),
            columns => {
                return Err(Error::WrongOperand {
                    operation: OPERATION,
                    expected: "a table of two columns of atoms, and perhaps a third of weights",
                    got: format!("one with the columns `{}`", columns.join("`, `")),
                });
            }
        };

        let mut ends = Vec::with_capacity(2 * table.len());
        for row in table.rows() {
            let source = atom_in(table, row, 0, OPERATION)?;
            let target = atom_in(table, row, 1, OPERATION)?;
            let (Some(source), Some(target)) = (source, target) else {
                continue;
            };
            ends.extend([source, target]);
            if let Some(weights) = &mut weights {
                let Some(weight) = row[2].as_number() else {
                    return Err(wrong_cell(
                        table,
                        row,
                        2,
                        OPERATION,
                        "a number as each weight",
                    ));
                };
                weights.push(weight);
            }
        }
        Ok(Self { ends, weights })
    }
}

/// The atom in one cell of a row. `None` if the cell is missing.
fn atom_in<'a>(
    table: &Table,
    row: &'a [Cell],
    column: usize,
    operation: &'static str,
) -> Result<Option<&'a Atom>> {
    match &row[column] {
        Cell::Atom(atom) => Ok(Some(atom)),
        Cell::Missing => Ok(None),
        _ => Err(wrong_cell(table, row, column, operation, "atoms")),
    }
}

fn wrong_cell(
    table: &Table,
    row: &[Cell],
    column: usize,
    operation: &'static str,
    expected: &'static str,
) -> Error {
    let name = &table.columns()[column];
    Error::WrongOperand {
        operation,
        expected,
        got: format!("{} in the column `{name}`", row[column].describe()),
    }
}
