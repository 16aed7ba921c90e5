//! The join engine of Atomese. It knows rows of `u32` ids, and nothing of atoms or of OpenCL's API.
//!
//! A [`Query`] is a conjunction of [`Clause`]s over [`Relation`]s. It is planned into a [`Join`],
//! which hands its matches to a [`Sink`], a [`Batch`] at a time.
//!
//! ```
//! use std::sync::Arc;
//!
//! use atomese_relation::{Clause, PlanCache, Query, Relation, Variable};
//! use tensor::Runtime;
//!
//! let edges = Arc::new(Relation::new(vec![vec![1, 1, 2, 3], vec![2, 3, 3, 4]]));
//! let [a, b, c] = [0, 1, 2].map(Variable::new);
//! let triangles = Query {
//!     clauses: [[a, b], [b, c], [a, c]].map(|ends| Clause::new(&edges, ends)).into(),
//!     ..Query::default()
//! };
//! let runtime = Runtime::on_cpu();
//! let join = triangles.plan(&mut PlanCache::default(), &runtime)?;
//! assert_eq!(join.count(&runtime)?, 1);
//! # Ok::<(), atomese_relation::Error>(())
//! ```
//!
//! This crate serves the other crates of Atomese, and changes with them.

mod batch;
mod budget;
mod cpu;
mod device;
mod distinct;
mod error;
pub mod fixpoint;
mod join;
pub mod limits;
pub mod pairs;
pub mod paths;
mod pieces;
pub mod plan;
mod query;
mod relation;
mod row_set;
mod search;
mod simd;
mod sink;
mod sort;
mod trie;
mod tuning;

pub use batch::Batch;
pub use budget::MemoryBudget;
pub use device::{JoinDevice, Task};
pub use distinct::DistinctRows;
pub use error::{Error, Result};
pub use join::{Join, Report, StepReport};
pub use query::{Clause, Query, Role, Variable, VariableSet};
pub use relation::Relation;
pub use row_set::RowSet;
pub use search::PlanCache;
pub use sink::{Demand, Sink, Top};
pub use sort::sort_rows;
pub use trie::{Level, RankTable, Trie, TrieLayout};
