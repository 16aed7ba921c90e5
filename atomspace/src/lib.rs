//! The Atomese hypergraph store: atoms, values, frames and execution.
//!
//! ```
//! use atomese_atomspace::{AtomSpace, Value, types::*};
//!
//! let space = AtomSpace::new();
//! let cat = space.node(ConceptNode, "cat")?;
//! let pet = space.node(ConceptNode, "pet")?;
//! let fact = space.link(InheritanceLink, &[&cat, &pet])?;
//! assert_eq!(space.incoming(&cat).next().as_ref(), Some(&fact));
//!
//! let seen = space.node(PredicateNode, "seen")?;
//! space.increment(&fact, &seen, 0, &[1.0])?;
//! assert_eq!(fact.value(&seen), Some(Value::from([1.0])));
//! # Ok::<(), atomese_atomspace::Error>(())
//! ```

mod catalog;
mod depth;
mod error;
mod exec;
mod float_text;
mod hash;
#[doc(hidden)]
pub mod internal;
mod limits;
pub mod matrix;
mod passwords;
mod query;
pub mod rules;
pub mod select;
mod serialize;
mod session;
mod stack;
mod store;
pub mod text;
mod tuning;
pub mod types;
mod unique_id;
mod value;

pub use error::{Error, LearningError, MatrixError, Result, WaitError};
pub use exec::{Context, Formula, Training, register_executor, register_value};
pub use query::{Clause, FromAtom, FromRow, Query, QueryBuilder, Rows};
pub use session::{Participant, Session, Wait};
pub use store::{Atom, AtomSpace, LinkRows, Object, register_object};
pub use tensor::{Optimizer, Pairing, Placement, Precision, ShapeError};

pub use types::Type;
pub use value::{ArrayBytes, ArrayPlugin, ForeignValue, Queue, TruthValue, Value, Vector};
