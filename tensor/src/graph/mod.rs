//! The lazy graph. Building it settles types and shapes, and computes nothing but literals.

mod elementwise;
mod lanes;
mod linear_algebra;
mod literal;
mod node;
mod parameter;
mod ranking;
mod reduce;
mod shape;
mod tensor;

pub use elementwise::LengthRule;
pub use lanes::Lanes;
pub use linear_algebra::SparseTensor;
pub use literal::Literal;
pub(crate) use node::{Call, Node, Op};
pub use parameter::Parameter;
pub use ranking::Ranked;
pub use shape::{AxisLabels, Labels};
pub use tensor::Tensor;
