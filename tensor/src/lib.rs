//! The tensor graph of Atomese. It knows nothing of atoms, and nothing of OpenCL's API.
//!
//! A [`Tensor`] records the operation that makes it, and computes nothing. A [`Runtime`] cuts the
//! graph into kernels, chooses the CPU or a device for each, and runs them.
//!
//! ```
//! use atomese_tensor::{Options, Reduction, Runtime, Tensor};
//!
//! let matrix = Tensor::from(vec![1.0_f32, 2.0, 3.0, 4.0]).reshape(&[2, 2])?;
//! let total = matrix.clone().matmul(matrix)?.plus(1.0)?.reduce(Reduction::Sum);
//!
//! let options = Options::default();
//! assert_eq!(*Runtime::new(&options).to_f64s(total)?, [58.0]);
//! # Ok::<(), atomese_tensor::Error>(())
//! ```
//!
//! This crate serves the other crates of Atomese, and changes with them.

pub mod algorithms;
pub mod backend;
mod buffer;
mod cancel;
mod cpu;
mod error;
mod gradient;
mod graph;
pub mod index;
pub mod limits;
mod ops;
mod runtime;
mod schedule;
mod simd;
mod stack;
pub mod tuning;

pub use backend::{Data, Executor, Metric, Monitor, NO_INDEX, Optimizer, Pairing, Precision};
pub use buffer::{
    Csr, Element, ExternalMemory, Narrow, NarrowRows, Packing, PermutedCsr, Unfit, Vector,
    VectorMut, VectorSharing,
};
pub use cancel::CancelToken;
pub use error::{Error, Result, ShapeError};
pub use gradient::{Gradient, RowGradient, Watcher};
pub use graph::{
    Argument, AxisLabels, Labels, Lanes, LengthRule, Literal, Parameter, Ranked, Seed,
    SparseTensor, Tensor,
};
pub use ops::{Aggregate, Binary, Cost, Reduction, Unary};
pub use runtime::{
    DeviceProvider, Devices, Options, Placement, Program, Replay, Runtime, Trace, Workload,
};
pub use stack::with_enough_stack;
