//! Matrices that know which atom each row is. See [`atomspace::matrix`] for an example.

pub(crate) mod npy;
mod procedures;

pub use atomspace::matrix::{Axis, Combine, Matrix, Metric, Nearest, PageRank, Weights};
pub use npy::read_npy;
pub(crate) use procedures::LIBRARY;
