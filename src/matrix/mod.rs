//! Matrices that know which atom each row is. See [`atomspace::matrix`] for an example.

pub(crate) mod npy;
mod procedures;

pub use atomspace::matrix::{Axis, Combine, Matrix, Metric, Nearest, PageRank, Weights};
pub use npy::{read_array, read_npy};
pub(crate) use procedures::LIBRARY;

/// The matrix that a value is, if either side has atoms.
#[cfg(any(feature = "interchange", feature = "storage"))]
pub(crate) fn labelled(value: &atomspace::Value) -> Option<Matrix> {
    use atomspace::types::{Float32Value, FloatValue};
    let is_computed = matches!(value, atomspace::Value::Foreign(_))
        && [FloatValue, Float32Value].contains(&value.value_type());
    let matrix = is_computed.then(|| Matrix::try_from(value).ok())??;
    matrix
        .rows()
        .or(matrix.columns())
        .is_some()
        .then_some(matrix)
}
