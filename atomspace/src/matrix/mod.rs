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
//! for (atom, score) in found.iter()? {
//!     assert_eq!(atom.name(), "dog");
//!     assert!(score[0] > 0.99);
//! }
//! # Ok::<(), atomese_atomspace::Error>(())
//! ```

// This module adds atoms to the tensor graph, which does all of the arithmetic. A `Matrix` is
// computed data with a `Layout`. A `LazyMatrix` is a tensor with one, so its operations only
// extend the graph. The methods of `Matrix` build a `LazyMatrix` and compute it.

mod adjacency;
mod algebra;
mod algorithms;
mod axis;
mod build;
mod computed;
mod edge_links;
mod gather;
mod gather_cache;
mod graphs;
mod index;
mod layout;
mod lazy;
mod listing_cache;
mod merged;
mod narrow;
mod nearest;
mod numbering;
mod page_rank;
mod patch;
mod progress;
mod ranking;
mod reshape_graph;
mod resident;
mod rows;
mod scatter;
mod serialize;
mod sparse;
mod sparse_algebra;
mod splice;
mod tables;

pub use algebra::Combine;
pub use algorithms::{Communities, Sample, Walks};
pub use axis::Axis;
pub use build::Weights;
pub use computed::Matrix;
pub(crate) use gather::{has_shaped_values, is_constant};
pub use index::VectorIndex;
pub(crate) use layout::Side;
pub(crate) use lazy::LazyMatrix;
pub use nearest::Nearest;
pub use page_rank::PageRank;
pub(crate) use progress::Progress;
pub use rows::Row;
pub(crate) use serialize::MatrixParts;
pub(crate) use sparse::is_sparse;
pub use tensor::{Metric, Narrow};
