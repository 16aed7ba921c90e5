//! The lazy graph. Building it settles types and shapes, and computes nothing but literals.

mod draws;
mod elementwise;
mod lanes;
mod layers;
mod linear_algebra;
mod literal;
mod node;
mod parameter;
mod ranking;
mod reduce;
mod shape;
mod tensor;
mod windows;

pub use draws::Seed;
pub use elementwise::LengthRule;
pub use lanes::Lanes;
pub use linear_algebra::SparseTensor;
pub use literal::Literal;
pub(crate) use node::{Alias, Call, Node, Op, Watch};
pub use parameter::{Argument, Parameter};
pub use ranking::Ranked;
pub(crate) use shape::repeat;
pub use shape::{AxisLabels, Labels};
pub use tensor::Tensor;
