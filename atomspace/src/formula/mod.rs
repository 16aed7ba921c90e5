//! Formulas: one typed graph of vector operations, cut into fused kernels for the CPU or a device.
//!
//! The executor builds a [`Graph`]. [`schedule`] cuts it into kernels, [`place`] picks where each
//! one runs, and [`run`] hands it to [`cpu`] or to a [`backend`].

pub mod backend;
mod cpu;
mod explain;
mod fallback;
mod graph;
mod kernel;
mod lazy;
pub(crate) mod library;
mod operations;
mod place;
mod run;
mod schedule;
mod shapes;
mod site;

pub(crate) use explain::{Trace, explain};
pub(crate) use graph::{Graph, Lengths};
pub(crate) use lazy::{Lazy, compute, compute_here, fetch, into_value, read_vector, settle};
pub(crate) use operations::{Binary, Element, Reduction, Unary};
pub use place::Placement;
pub(crate) use place::Settings;
pub(crate) use shapes::{AxisLabels, Labels};
pub(crate) use site::{Site, cpu_engine};
