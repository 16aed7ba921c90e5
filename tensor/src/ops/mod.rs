//! What the operations on single elements mean. Every back end must give these results.

mod elementwise;
mod random;
mod reduction;
mod table;

pub use elementwise::{Binary, Cost, Unary};
pub(crate) use elementwise::{BinaryVisitor, UnaryVisitor};
pub use random::SEED_STEP;
pub(crate) use random::{Draws, mix_bits, random_bits, uniform};
pub use reduction::{Aggregate, Reduction};
