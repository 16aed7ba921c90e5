//! Between matrices and `select`: a table as the atoms of an axis or the edges of a graph, and a matrix
//! or a search as a table.

use super::{Axis, Matrix, Nearest};
use crate::Context;
use crate::catalog::is_fact;
use crate::error::{Error, Result};
use crate::select::{Cell, Table, VectorSearch};
use crate::store::Atom;
use crate::value::Value;
use crate::value::tensor::TensorValue;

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

impl Matrix {
    /// A sparse matrix gives the columns `row`, `column` and `value`, with a row for each entry. Any
    /// other gives `atom` and `value`, which is a number or a vector.
    pub fn to_table(&self) -> Result<Table> {
        let mut rows = Vec::new();
        let Some(sparse) = self.layout.as_sparse() else {
            for (atom, numbers) in self.iter()? {
                rows.push(vec![atom.into(), Cell::of_value(numbers.to_vec().into())?]);
            }
            return Table::from_rows(["atom", "value"].map(String::from).into(), rows);
        };
        let numbers = self.numbers()?.to_floats()?;
        for ([row, column], &number) in self.positions().into_iter().flatten().zip(&numbers) {
            rows.push(vec![
                (&sparse.rows[row]).into(),
                (&sparse.columns[column]).into(),
                Cell::Number(number),
            ]);
        }
        Table::from_rows(["row", "column", "value"].map(String::from).into(), rows)
    }
}

/// What `select`, which knows no matrices, needs of them.
impl Context {
    /// The table that a parameter is, or that its matrix gives.
    pub(crate) fn table_of(&self, parameter: &Cell) -> Result<Option<Table>> {
        let Cell::Value(value) = parameter else {
            return Ok(None);
        };
        if value.downcast_ref().is_some_and(TensorValue::has_labels) {
            return Matrix::try_from(value)?.to_table().map(Some);
        }
        Ok(value.downcast_ref::<Table>().cloned())
    }

    /// The `k` nearest atoms with their scores, the nearest first.
    pub(crate) fn nearest_table(
        &self,
        request: &VectorSearch,
        k: usize,
        among: Option<Vec<Atom>>,
    ) -> Result<Table> {
        let atoms = Axis::with_key(self, &request.key);
        let vectors = Matrix::gather(self, &atoms, &request.key, None)?;
        let mut search = Nearest::new(k);
        if let Some(name) = &request.index {
            search = search.index(name);
        }
        if let Some(metric) = request.metric {
            search = search.metric(metric);
        }
        if let Some(among) = among {
            search = search.among(among.into());
        }
        let find = |search: &Nearest| match &request.query {
            Cell::Atom(atom) if atom.numbers().is_none() => vectors.nearest_to(self, atom, search),
            numbers => {
                let query: Value = numbers.to_value().to_floats()?.into();
                vectors.nearest(self, &Matrix::try_from(&query)?, search)
            }
        };

        if let Cell::Atom(atom) = &request.query
            && atom.numbers().is_none()
            && vectors
                .rows()
                .is_some_and(|rows| !rows.is_empty() && rows.position(atom).is_none())
        {
            return Err(Error::WrongOperand {
                operation: "nearest",
                expected: "an atom that has a vector under the key",
                got: format!("{} for {}", atom.excerpt(), request.key.excerpt()),
            });
        }
        let mut found = find(&search)?;
        // A variable never stands for a pattern. It is rare that one has a vector.
        let is_wanted = |atom: &Atom| is_fact(self.space(), atom);
        if !found.rows().is_none_or(|atoms| atoms.iter().all(is_wanted)) {
            found = find(
                &search.among(
                    atoms
                        .iter()
                        .filter(|atom| is_wanted(atom))
                        .cloned()
                        .collect(),
                ),
            )?;
        }
        found.to_table()
    }
}

impl From<Matrix> for Cell {
    fn from(matrix: Matrix) -> Self {
        Self::Value(matrix.into())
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
