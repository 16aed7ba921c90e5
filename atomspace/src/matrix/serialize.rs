//! The form in which serde writes a matrix that has atoms.

use serde::{Deserialize, Serialize};

use super::{Axis, Matrix};
use crate::Context;
use crate::error::Result;
use crate::session::Session;
use crate::store::{Atom, AtomSpace};
use crate::value::Value;
use crate::value::tensor::TensorValue;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Matrix", rename_all = "lowercase")]
pub(crate) enum MatrixParts {
    Dense {
        width: usize,
        rows: Option<Vec<Atom>>,
        columns: Option<Vec<Atom>>,
        numbers: Value,
    },
    Sparse(SparseParts),
    /// A sparse matrix in which some entry is the sum of parallel edges.
    Summed(SparseParts),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SparseParts {
    rows: Vec<Atom>,
    columns: Vec<Atom>,
    positions: Vec<[u32; 2]>,
    numbers: Value,
}

impl SparseParts {
    fn into_matrix(self) -> Result<Matrix> {
        // Nothing is added to this space.
        let context = Context::new(&Session::new(), AtomSpace::new());
        let axes = [self.rows.into(), self.columns.into()];
        Matrix::sparse(&context, axes, &self.positions, self.numbers)
    }
}

impl MatrixParts {
    /// `None` unless the value is a matrix with atoms.
    pub fn of(value: &Value) -> Result<Option<Self>> {
        if !value
            .downcast_ref::<TensorValue>()
            .is_some_and(TensorValue::is_labelled_matrix)
        {
            return Ok(None);
        }
        let matrix = Matrix::try_from(value)?;
        let numbers = matrix.numbers()?;
        let rows = matrix.rows().map(|atoms| atoms.to_vec());
        let columns = matrix.columns().map(|atoms| atoms.to_vec());
        let parts = match matrix.positions() {
            Some(positions) => {
                let parts = SparseParts {
                    rows: rows.unwrap_or_default(),
                    columns: columns.unwrap_or_default(),
                    positions: positions
                        .map(|[row, column]| [row as u32, column as u32])
                        .collect(),
                    numbers,
                };
                if matrix.has_parallel_edges() {
                    Self::Summed(parts)
                } else {
                    Self::Sparse(parts)
                }
            }
            None => Self::Dense {
                width: matrix.layout.width(),
                rows,
                columns,
                numbers,
            },
        };
        Ok(Some(parts))
    }

    pub fn into_value(self) -> Result<Value> {
        let matrix = match self {
            Self::Dense {
                width,
                rows,
                columns,
                numbers,
            } => Matrix::labelled(
                numbers,
                width,
                rows.map(Axis::from),
                columns.map(Axis::from),
            )?,
            Self::Sparse(parts) => parts.into_matrix()?,
            Self::Summed(parts) => parts.into_matrix()?.with_parallel_edges(),
        };
        Ok(matrix.into())
    }
}
