//! Matrices that know which atom each row is: values and patterns on their way to the GPU and back.
//!
//! ```
//! use atomese_atomspace::matrix::{Axis, Matrix, Nearest};
//! use atomese_atomspace::{AtomSpace, Context, Session, types::*};
//!
//! let space = AtomSpace::new();
//! let key = space.node(PredicateNode, "embedding")?;
//! let animals = space.nodes(ConceptNode, &["cat", "dog", "cod"])?;
//! let context = Context::new(&Session::new(), space);
//!
//! let numbers = Matrix::dense(vec![1.0_f32, 0.1, 0.9, 0.2, 0.0, 1.0], 2)?;
//! numbers.with_rows(animals.clone().into())?.scatter(&context, &key)?;
//!
//! let embeddings = Matrix::gather(&context, &Axis::of_type(&context, ConceptNode), &key, None)?;
//! let found = embeddings.nearest_to(&context, &animals[0], &Nearest::new(1))?;
//! assert_eq!(found.rows().unwrap()[0].name(), "dog");
//! # Ok::<(), atomese_atomspace::Error>(())
//! ```

mod algebra;
mod axis;
mod columns;
mod gather;
mod gather_cache;
mod graphs;
mod links;
mod listing_cache;
mod nearest;
mod numbering;
mod page_rank;
mod parts;
mod patterns;
mod progress;
mod ranking;
mod scatter;
mod sources;
mod sparse;
mod splice;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub use algebra::Combine;
pub use axis::Axis;
pub(crate) use gather_cache::GatherCache;
pub(super) use links::RULES;
pub(crate) use listing_cache::ListingCache;
pub use nearest::Nearest;
pub use page_rank::PageRank;
pub(crate) use parts::MatrixParts;
pub use patterns::Weights;

use self::sparse::Entries;
use super::{Context, Formula};
use crate::error::{Error, Result};
use crate::formula::backend::Data;
pub use crate::formula::library::Metric;
use crate::formula::{self, AxisLabels, Element, Graph, Site};
use crate::limits::MATRIX_EXTENT;
use crate::value::{Value, Vector};

/// A vector, a dense matrix or a sparse one, of `f32` or `f64`, on the host or on a device.
///
/// It is a snapshot: later changes to the space do not reach it. Cloning one is cheap. As a
/// [`Value`] or in a [`Formula`] it is its numbers, and elementwise results keep its atoms.
#[derive(Clone)]
pub struct Matrix {
    data: Data,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    /// A vector has no width, and is one column where that matters.
    Dense {
        height: usize,
        width: Option<usize>,
        rows: Option<Axis>,
        /// A vector has its rows here too, if they were a matrix's columns.
        columns: Option<Axis>,
    },
    Sparse(Arc<Entries>),
}

impl Matrix {
    /// Rows of this width, from any numeric vector. With a width of 1 it is a vector.
    pub fn dense(numbers: impl Into<Value>, width: usize) -> Result<Self> {
        let data = Self::try_from(&numbers.into())?.data;
        let height = data.count().checked_div(width).unwrap_or(0);
        if height * width != data.count() {
            return Err(Error::foreign(format!(
                "{} numbers are not rows of {width}",
                data.count()
            )));
        }
        Self::checked(data, height, Some(width).filter(|&it| it != 1), None)
    }

    /// The matrix that a value is, if its rows or its columns have atoms.
    pub fn if_labelled(value: &Value) -> Option<Self> {
        use crate::types::{Float32Value, FloatValue};
        if !matches!(value, Value::Foreign(_))
            || ![FloatValue, Float32Value].contains(&value.value_type())
        {
            return None;
        }
        let matrix = Self::try_from(value).ok()?;
        (matrix.rows().is_some() || matrix.columns().is_some()).then_some(matrix)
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
            if let Shape::Dense {
                height,
                width: Some(0),
                ..
            } = &mut matrix.shape
            {
                *height = rows.len();
            }
            matrix = matrix.with_rows(rows)?;
        }
        columns.map_or(Ok(matrix.clone()), |columns| matrix.with_columns(columns))
    }

    /// The same dense numbers, with an atom for each row.
    pub fn with_rows(&self, rows: Axis) -> Result<Self> {
        let (height, width) = self.expect_dense("naming rows")?;
        if rows.len() != height {
            return Err(Error::foreign(format!(
                "a row is needed for each of {} atoms, but there are {height}",
                rows.len()
            )));
        }
        Ok(Self::of_rows(self.data.clone(), height, width, Some(rows)).across(self.columns()))
    }

    /// The same dense numbers, with an atom for each column. A vector becomes a matrix of one column.
    pub fn with_columns(&self, columns: Axis) -> Result<Self> {
        let (height, width) = self.expect_dense("naming columns")?;
        if columns.len() != width.unwrap_or(1) {
            return Err(self.refusal("naming columns", "as many columns as atoms"));
        }
        let matrix = Self::of_rows(
            self.data.clone(),
            height,
            Some(columns.len()),
            self.rows().cloned(),
        );
        Ok(matrix.across(Some(&columns)))
    }

    /// The rows and the columns. A vector has one column.
    pub fn shape(&self) -> [usize; 2] {
        match &self.shape {
            Shape::Dense { height, width, .. } => [*height, width.unwrap_or(1)],
            Shape::Sparse(entries) => [entries.rows.len(), entries.columns.len()],
        }
    }

    /// The atom of each row, if it is known.
    pub fn rows(&self) -> Option<&Axis> {
        match &self.shape {
            Shape::Dense { rows, .. } => rows.as_ref(),
            Shape::Sparse(entries) => Some(&entries.rows),
        }
    }

    /// The atom of each column, if it is known.
    pub fn columns(&self) -> Option<&Axis> {
        match &self.shape {
            Shape::Dense { width, columns, .. } => width.and(columns.as_ref()),
            Shape::Sparse(entries) => Some(&entries.columns),
        }
    }

    /// The numbers as a plain `FloatValue` or `Float32Value`, row after row. Of a sparse matrix,
    /// the entries at its [`Self::positions`].
    pub fn numbers(&self) -> Result<Value> {
        self.data.to_plain(None)
    }

    /// The row and the column of each entry, if the matrix is sparse.
    pub fn positions(&self) -> Option<impl Iterator<Item = [usize; 2]>> {
        let structure = &self.entries()?.structure;
        let row = |row| {
            structure.columns[structure.row(row)]
                .iter()
                .map(move |&it| [row, it as usize])
        };
        Some((0..structure.height()).flat_map(row))
    }

    fn of_rows(data: Data, height: usize, width: Option<usize>, rows: Option<Axis>) -> Self {
        Self {
            data,
            shape: Shape::Dense {
                height,
                width,
                rows,
                columns: None,
            },
        }
    }

    /// Sets the columns of a dense matrix.
    fn across(mut self, atoms: Option<&Axis>) -> Self {
        if let Shape::Dense { columns, .. } = &mut self.shape {
            *columns = atoms.cloned();
        }
        self
    }

    fn checked(
        data: Data,
        height: usize,
        width: Option<usize>,
        rows: Option<Axis>,
    ) -> Result<Self> {
        check_extent(height.max(width.unwrap_or(1)))
            .map(|()| Self::of_rows(data, height, width, rows))
    }

    fn vector(data: Data, rows: Axis) -> Self {
        Self::of_rows(data, rows.len(), None, Some(rows))
    }

    fn with_data(&self, data: Data) -> Self {
        Self {
            data,
            shape: self.shape.clone(),
        }
    }

    fn entries(&self) -> Option<&Arc<Entries>> {
        if let Shape::Sparse(entries) = &self.shape {
            Some(entries)
        } else {
            None
        }
    }

    fn expect_sparse(&self, operation: &'static str) -> Result<&Arc<Entries>> {
        self.entries()
            .ok_or_else(|| self.refusal(operation, "a sparse matrix"))
    }

    fn expect_dense(&self, operation: &'static str) -> Result<(usize, Option<usize>)> {
        match self.shape {
            Shape::Dense { height, width, .. } => Ok((height, width)),
            Shape::Sparse(_) => Err(self.refusal(operation, "a vector or a dense matrix")),
        }
    }

    fn expect_vector(&self, operation: &'static str) -> Result<()> {
        let is_vector = matches!(
            self.shape,
            Shape::Dense {
                width: None | Some(1),
                ..
            }
        );
        if is_vector {
            Ok(())
        } else {
            Err(self.refusal(operation, "a vector"))
        }
    }

    fn expect_rows(&self, operation: &'static str) -> Result<&Axis> {
        self.rows()
            .ok_or_else(|| self.refusal(operation, "numbers whose rows have atoms"))
    }

    #[cold]
    fn refusal(&self, operation: &'static str, expected: &'static str) -> Error {
        Error::WrongOperand {
            operation,
            expected,
            got: format!("{self:?}"),
        }
    }

    fn element(&self) -> Element {
        self.data.element()
    }

    /// The numbers, with neither shape nor atoms.
    fn flat(&self) -> Graph {
        Graph::input(self.data.clone())
    }

    fn graph(&self) -> Graph {
        let (height, width, rows, columns) = match &self.shape {
            Shape::Dense {
                height,
                width,
                rows,
                columns,
            } => (*height, *width, rows, columns),
            Shape::Sparse(entries) => return self.flat().labelled(Some(entries.clone())),
        };
        let labels = |axis: &Option<Axis>| {
            axis.as_ref().map(|axis| AxisLabels {
                labels: axis.labels(),
                were_columns: columns.is_some(),
            })
        };
        match width {
            Some(width) => self
                .flat()
                .reshape(&[height, width])
                .with_labels(vec![labels(rows), labels(columns)]),
            None => self.flat().with_labels(vec![labels(rows)]),
        }
    }

    /// Computes a formula, and keeps its shape and its atoms. Bits become doubles.
    fn computed(
        graph: Graph,
        settings: &formula::Settings,
        session: &crate::Session,
    ) -> Result<Self> {
        let graph = formula::compute(graph.into_floats(), settings, session)?;
        let data = graph.data().expect("it was just computed");
        let labels = graph
            .labels()
            .map(|it| it.clone() as Arc<dyn Any + Send + Sync>);
        if let Some(Ok(entries)) = labels.clone().map(Arc::downcast) {
            return Ok(Self {
                data,
                shape: Shape::Sparse(entries),
            });
        }
        let along = |axis| Axis::from_labels(graph.labels_along(axis)?.labels.clone());
        match graph.extents()[..] {
            [height] => {
                let were_columns = graph.labels_along(0).is_some_and(|axis| axis.were_columns);
                Ok(Self::checked(data, height, None, along(0))?
                    .across(along(0).filter(|_| were_columns).as_ref()))
            }
            [height, width] => {
                Ok(Self::checked(data, height, Some(width), along(0))?.across(along(1).as_ref()))
            }
            ref more => Err(Error::foreign(format!(
                "an array of the shape {more:?} is no matrix"
            ))),
        }
    }
}

fn check_extent(extent: usize) -> Result<()> {
    match extent > MATRIX_EXTENT {
        true => Err(Error::Limit {
            what: "rows, columns or entries of a matrix",
            limit: MATRIX_EXTENT,
        }),
        false => Ok(()),
    }
}

/// So many zeros, on the host.
fn zeros(element: Element, len: usize) -> Result<Data> {
    Ok(match element {
        Element::F32 => Data::F32(Vector::filled(len, |_| Ok(()))?),
        _ => Data::F64(Vector::filled(len, |_| Ok(()))?),
    })
}

impl Context {
    fn matrix(&self, graph: Graph) -> Result<Matrix> {
        Matrix::computed(graph, &self.settings, self.session())
    }

    fn deferred(&self, graph: Graph) -> Value {
        formula::into_value(graph, self.settings.clone())
    }

    fn site(&self, work: usize, inputs: &[&Data], scratch: usize) -> Result<Site<'_>> {
        self.check_interrupt()?;
        Site::choose(&self.settings, self.session(), work, inputs, scratch)
    }

    /// A formula's elements, as the site's engine takes them.
    fn run_at(&self, site: &Site<'_>, graph: Graph) -> Result<Data> {
        site.run(&graph, &self.settings)
    }
}

impl TryFrom<&Value> for Matrix {
    type Error = Error;

    /// Takes any numeric vector, or array of two axes. What a device holds stays there.
    fn try_from(value: &Value) -> Result<Self> {
        let graph = match formula::read_vector(value)? {
            Some(graph) => graph,
            None => match &*value.contents()? {
                Value::Float32(floats) => Graph::input(Data::F32(floats.clone())),
                other => Graph::doubles(other.to_floats()?),
            },
        };
        Self::computed(
            graph,
            &formula::Settings::of_process(),
            &crate::Session::new(),
        )
    }
}

impl From<Matrix> for Value {
    fn from(matrix: Matrix) -> Self {
        formula::into_value(matrix.graph(), formula::Settings::of_process())
    }
}

impl From<&Matrix> for Formula {
    fn from(matrix: &Matrix) -> Self {
        Value::from(matrix.clone()).into()
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([height, width], element) = (self.shape(), self.element());
        match &self.shape {
            Shape::Dense { width: None, .. } => write!(f, "a vector of {height} {element}"),
            Shape::Dense { .. } => write!(f, "a dense matrix of {height} × {width} {element}"),
            Shape::Sparse(_) => write!(f, "a sparse matrix of {height} × {width} {element}"),
        }
    }
}
