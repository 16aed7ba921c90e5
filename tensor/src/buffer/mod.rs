//! Memory on the host: element types, shared vectors, and the structure of sparse matrices.

mod csr;
mod csr_sort;
mod element;
mod narrow;
mod pages;
mod vector;

pub use csr::{Csr, MERGE_PATH_STRIDE, PermutedCsr};
pub use element::Element;
pub use narrow::{Narrow, NarrowRows, Packing, Unfit};
pub use pages::VectorMut;
pub use vector::{ExternalMemory, Vector, VectorSharing};
