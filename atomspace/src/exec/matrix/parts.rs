//! Matrices taken apart, so that serde keeps their atoms.

use serde::{Deserialize, Serialize};

use super::{Axis, Matrix};
use crate::error::Result;
use crate::formula::Lazy;
use crate::store::Atom;
use crate::value::Value;
use crate::{AtomSpace, Context, Session};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Matrix", rename_all = "lowercase")]
pub(crate) enum MatrixParts {
    Dense {
        width: usize,
        rows: Option<Vec<Atom>>,
        columns: Option<Vec<Atom>>,
        numbers: Value,
    },
    Sparse {
        rows: Vec<Atom>,
        columns: Vec<Atom>,
        positions: Vec<[u32; 2]>,
        numbers: Value,
    },
}

impl MatrixParts {
    /// `None` unless the value is a matrix with atoms.
    pub fn of(value: &Value) -> Result<Option<Self>> {
        if !value
            .downcast_ref::<Lazy>()
            .is_some_and(Lazy::is_labelled_matrix)
        {
            return Ok(None);
        }
        let matrix = Matrix::try_from(value)?;
        let numbers = matrix.numbers()?;
        let [rows, columns] =
            [matrix.rows(), matrix.columns()].map(|axis| axis.map(|atoms| atoms.to_vec()));
        Ok(Some(match matrix.positions() {
            Some(positions) => Self::Sparse {
                rows: rows.unwrap_or_default(),
                columns: columns.unwrap_or_default(),
                positions: positions
                    .map(|pair| pair.map(|index| index as u32))
                    .collect(),
                numbers,
            },
            None => Self::Dense {
                width: matrix.shape()[1],
                rows,
                columns,
                numbers,
            },
        }))
    }

    pub fn into_value(self) -> Result<Value> {
        match self {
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
            )
            .map(Value::from),
            Self::Sparse {
                rows,
                columns,
                positions,
                numbers,
            } => {
                let context = Context::new(&Session::new(), AtomSpace::new());
                Matrix::sparse(&context, [rows.into(), columns.into()], &positions, numbers)
                    .map(Value::from)
            }
        }
    }
}
