//! [`Matrix`]: its constructors, its accessors, and its conversions to and from values.

use std::fmt;

use tensor::{Data, Monitor, Options, Runtime, Tensor, Vector};

use super::layout::{Layout, Operand, Side};
use super::{Axis, LazyMatrix};
use crate::error::{Error, MatrixError, Result};
use crate::value::Value;
use crate::value::tensor::{TensorValue, plain_value, to_tensor};

/// A vector, a dense matrix or a sparse one, of `f32` or `f64`, on the host or on a device.
///
/// It is a snapshot: later changes to the space do not reach it. Cloning one is cheap. As a
/// [`Value`] or in a [`Formula`](crate::Formula) it is its numbers, and elementwise results keep
/// its atoms.
#[derive(Clone)]
pub struct Matrix {
    /// Floats: row after row, or the entries of a sparse matrix.
    pub(super) data: Data,
    pub(super) layout: Layout,
}

impl Matrix {
    /// Rows of this width, from any numeric vector. With a width of 1 it is a vector.
    pub fn dense(numbers: impl Into<Value>, width: usize) -> Result<Self> {
        let data = Self::try_from(&numbers.into())?.data;
        let len = data.len();
        let height = len.checked_div(width).unwrap_or(0);
        if height * width != len {
            return Err(MatrixError::NotRows { len, width }.into());
        }
        Ok(Self {
            data,
            layout: Layout::of_rows(height, width, None)?,
        })
    }

    /// Like [`Self::dense`], with the atoms of either side.
    #[doc(hidden)]
    pub fn labelled(
        numbers: Value,
        width: usize,
        rows: Option<Axis>,
        columns: Option<Axis>,
    ) -> Result<Self> {
        let mut matrix = Self::dense(numbers, width)?;
        if let Some(rows) = rows {
            // Rows without numbers can be counted only by their atoms.
            if let Layout::Dense {
                height, width: 0, ..
            } = &mut matrix.layout
            {
                *height = rows.len();
            }
            matrix = matrix.with_rows(rows)?;
        }
        match columns {
            Some(columns) => matrix.with_columns(columns),
            None => Ok(matrix),
        }
    }

    /// The matrix that a value is, if its rows or its columns have atoms.
    #[doc(hidden)]
    pub fn if_labelled(value: &Value) -> Option<Self> {
        if !value.downcast_ref::<TensorValue>()?.is_labelled_matrix() {
            return None;
        }
        Self::try_from(value).ok()
    }

    /// A vector with an atom for each number.
    pub(super) fn vector(data: Data, rows: Axis) -> Self {
        Self {
            data,
            layout: Layout::vector(rows.len(), Some(rows)),
        }
    }

    /// A vector of whole numbers, as doubles.
    pub(super) fn of_counts(counts: Vec<u32>, rows: &Axis) -> Self {
        let numbers: Vec<f64> = counts.into_iter().map(f64::from).collect();
        Self::vector(numbers.into(), rows.clone())
    }

    /// The same dense numbers, with an atom for each row.
    pub fn with_rows(&self, rows: Axis) -> Result<Self> {
        self.operand().expect_dense("naming rows")?;
        Ok(Self {
            data: self.data.clone(),
            layout: self.layout.with_rows(rows)?,
        })
    }

    /// The same dense numbers, with an atom for each column. A vector becomes a matrix of one column.
    pub fn with_columns(&self, columns: Axis) -> Result<Self> {
        self.operand().expect_dense("naming columns")?;
        let [height, width] = self.shape();
        if columns.len() != width {
            return Err(self
                .operand()
                .refuse("naming columns", "as many columns as atoms"));
        }
        let layout = Layout::Dense {
            height,
            width,
            rows: self.rows().cloned(),
            columns: Some(columns),
        };
        Ok(Self {
            data: self.data.clone(),
            layout,
        })
    }

    /// The rows and the columns. A vector has one column.
    pub fn shape(&self) -> [usize; 2] {
        [self.layout.height(), self.layout.width()]
    }

    /// The atom of each row, if it is known.
    pub fn rows(&self) -> Option<&Axis> {
        self.layout.atoms(Side::Rows)
    }

    /// The atom of each column, if it is known.
    pub fn columns(&self) -> Option<&Axis> {
        self.layout.atoms(Side::Columns)
    }

    /// The numbers as a plain `FloatValue` or `Float32Value`, row after row. Of a sparse matrix,
    /// these are the entries at its [`Self::positions`].
    pub fn numbers(&self) -> Result<Value> {
        plain_value(&self.data, Monitor::default())
    }

    /// The row and the column of each entry, if the matrix is sparse.
    pub fn positions(&self) -> Option<impl Iterator<Item = [usize; 2]>> {
        let csr = &self.layout.as_sparse()?.csr;
        Some((0..csr.height()).flat_map(|row| {
            let columns = &csr.columns()[csr.row(row)];
            columns.iter().map(move |&column| [row, column as usize])
        }))
    }

    /// The CSR structure of a sparse matrix: where each row's entries start, and each entry's column.
    pub fn csr(&self) -> Option<[&Vector<u32>; 2]> {
        let csr = &self.layout.as_sparse()?.csr;
        Some([csr.offsets(), csr.columns()])
    }

    pub(super) fn operand(&self) -> Operand<'_> {
        Operand {
            layout: &self.layout,
            element: self.data.element(),
        }
    }

    /// The matrix as a leaf of a graph.
    pub(crate) fn lazy(&self) -> LazyMatrix {
        LazyMatrix {
            numbers: self.data.clone().into(),
            layout: self.layout.clone(),
        }
    }
}

impl TryFrom<&Value> for Matrix {
    type Error = Error;

    /// Takes any numeric vector, or array of two axes. What a device holds stays there.
    fn try_from(value: &Value) -> Result<Self> {
        let tensor: Tensor = match to_tensor(value)? {
            Some(tensor) => tensor,
            None => match &*value.contents()? {
                Value::Float32(floats) => floats.clone().into(),
                other => other.to_floats()?.into(),
            },
        };
        LazyMatrix::of_tensor(tensor)?.compute_with(&Runtime::new(&Options::of_process()))
    }
}

impl From<Matrix> for Value {
    fn from(matrix: Matrix) -> Self {
        TensorValue::wrap(matrix.lazy().into_tensor(), Options::of_process())
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.operand().describe())
    }
}
