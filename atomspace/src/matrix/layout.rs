//! What a matrix knows besides its numbers: its shape, and the atoms along each side.

use std::any::Any;
use std::sync::Arc;

use tensor::{AxisLabels, Element, ShapeError, Tensor};

use super::Axis;
use super::sparse::SparseLayout;
use crate::error::{Error, Result};
use crate::limits::MAX_MATRIX_EXTENT;

/// One of a matrix's two axes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Rows,
    Columns,
}

#[derive(Clone)]
pub(super) enum Layout {
    /// It counts as one column, where that matters.
    Vector {
        len: usize,
        rows: Option<Axis>,
        /// Whether its atoms were a matrix's columns. It then broadcasts along columns.
        was_columns: bool,
    },
    Dense {
        height: usize,
        width: usize,
        rows: Option<Axis>,
        columns: Option<Axis>,
    },
    Sparse(Arc<SparseLayout>),
}

impl Layout {
    pub fn vector(len: usize, rows: Option<Axis>) -> Self {
        Self::Vector {
            len,
            rows,
            was_columns: false,
        }
    }

    /// Rows of `width` numbers. With a width of 1, it is a vector.
    pub fn of_rows(height: usize, width: usize, rows: Option<Axis>) -> Result<Self> {
        check_extent(height.max(width))?;
        Ok(match width {
            1 => Self::vector(height, rows),
            _ => Self::Dense {
                height,
                width,
                rows,
                columns: None,
            },
        })
    }

    /// Reads a tensor's shape and labels.
    pub fn of_tensor(tensor: &Tensor) -> Result<Self> {
        if let Some(labels) = tensor.labels()
            && let Ok(sparse) = (Arc::clone(labels) as Arc<dyn Any + Send + Sync>).downcast()
        {
            return Ok(Self::Sparse(sparse));
        }
        let atoms_of = |axis| Axis::from_labels(&tensor.axis_labels(axis)?.labels);
        let layout = match tensor.shape() {
            None => Self::Vector {
                len: tensor.len(),
                rows: atoms_of(0),
                was_columns: tensor
                    .axis_labels(0)
                    .is_some_and(|labels| labels.is_columns),
            },
            Some(&[height, width]) => Self::Dense {
                height,
                width,
                rows: atoms_of(0),
                columns: atoms_of(1),
            },
            Some(shape) => {
                return Err(ShapeError::NotAMatrix {
                    shape: shape.to_vec(),
                }
                .into());
            }
        };
        check_extent(layout.height().max(layout.width()))?;
        Ok(layout)
    }

    /// Gives flat numbers this shape and these labels. A sparse matrix is a vector of its entries,
    /// whose label is the layout itself.
    pub fn apply_to(&self, numbers: Tensor) -> Tensor {
        let labels_of = |atoms: &Option<Axis>, is_columns| {
            Some(AxisLabels {
                labels: atoms.as_ref()?.to_labels(),
                is_columns,
            })
        };
        match self {
            Self::Vector {
                rows, was_columns, ..
            } => numbers.with_axis_labels(vec![labels_of(rows, *was_columns)]),
            Self::Dense { rows, columns, .. } => self
                .reshape(numbers)
                .with_axis_labels(vec![labels_of(rows, false), labels_of(columns, true)]),
            Self::Sparse(sparse) => numbers.with_labels(Arc::clone(sparse) as _),
        }
    }

    /// Gives flat numbers this shape, without the labels.
    pub fn reshape(&self, numbers: Tensor) -> Tensor {
        match *self {
            Self::Dense { height, width, .. } => numbers
                .reshape(&[height, width])
                .expect("a matrix has as many numbers as its layout"),
            _ => numbers,
        }
    }

    /// The layout of `height` other rows that are like the rows of this vector or dense matrix.
    pub fn with_other_rows(&self, height: usize, rows: Option<Axis>) -> Self {
        match self {
            Self::Dense { width, columns, .. } => Self::Dense {
                height,
                width: *width,
                rows,
                columns: columns.clone(),
            },
            _ => Self::vector(height, rows),
        }
    }

    /// The same vector or dense matrix, with an atom for each row.
    pub fn with_rows(&self, rows: Axis) -> Result<Self> {
        let height = self.height();
        if rows.len() != height {
            return Err(crate::MatrixError::RowCount {
                atoms: rows.len(),
                rows: height,
            }
            .into());
        }
        Ok(self.with_other_rows(height, Some(rows)))
    }

    pub fn height(&self) -> usize {
        match self {
            Self::Vector { len, .. } => *len,
            Self::Dense { height, .. } => *height,
            Self::Sparse(sparse) => sparse.rows.len(),
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Vector { .. } => 1,
            Self::Dense { width, .. } => *width,
            Self::Sparse(sparse) => sparse.columns.len(),
        }
    }

    /// The atoms along one side, if they are known.
    pub fn atoms(&self, side: Side) -> Option<&Axis> {
        match (self, side) {
            (Self::Vector { rows, .. } | Self::Dense { rows, .. }, Side::Rows) => rows.as_ref(),
            (Self::Vector { .. }, Side::Columns) => None,
            (Self::Dense { columns, .. }, Side::Columns) => columns.as_ref(),
            (Self::Sparse(sparse), side) => Some(sparse.atoms(side)),
        }
    }

    pub fn as_sparse(&self) -> Option<&Arc<SparseLayout>> {
        match self {
            Self::Sparse(sparse) => Some(sparse),
            _ => None,
        }
    }
}

/// A layout with its type of element: all that is needed to check an operand, and to describe it.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub layout: &'a Layout,
    pub element: Element,
}

impl<'a> Operand<'a> {
    pub fn expect_sparse(self, operation: &'static str) -> Result<&'a Arc<SparseLayout>> {
        self.layout
            .as_sparse()
            .ok_or_else(|| self.refuse(operation, "a sparse matrix"))
    }

    pub fn expect_dense(self, operation: &'static str) -> Result<()> {
        match self.layout {
            Layout::Sparse(_) => Err(self.refuse(operation, "a vector or a dense matrix")),
            _ => Ok(()),
        }
    }

    pub fn expect_vector(self, operation: &'static str) -> Result<()> {
        match self.layout {
            Layout::Vector { .. } | Layout::Dense { width: 1, .. } => Ok(()),
            _ => Err(self.refuse(operation, "a vector")),
        }
    }

    pub fn expect_rows(self, operation: &'static str) -> Result<&'a Axis> {
        self.layout
            .atoms(Side::Rows)
            .ok_or_else(|| self.refuse(operation, "numbers whose rows have atoms"))
    }

    #[cold]
    pub fn refuse(self, operation: &'static str, expected: &'static str) -> Error {
        Error::WrongOperand {
            operation,
            expected,
            got: self.describe(),
        }
    }

    pub fn describe(self) -> String {
        let element = self.element;
        let height = self.layout.height();
        let width = self.layout.width();
        match self.layout {
            Layout::Vector { .. } => format!("a vector of {height} {element}"),
            Layout::Dense { .. } => format!("a dense matrix of {height} × {width} {element}"),
            Layout::Sparse(_) => format!("a sparse matrix of {height} × {width} {element}"),
        }
    }
}

pub(super) fn check_extent(extent: usize) -> Result<()> {
    if extent > MAX_MATRIX_EXTENT {
        return Err(Error::Limit {
            what: "rows, columns or entries of a matrix",
            limit: MAX_MATRIX_EXTENT,
        });
    }
    Ok(())
}
