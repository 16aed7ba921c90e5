//! Scheme's data. Values are reference counted, and threads may share them.
//!
//! [`Value`] is the one type that holds them all. `release` frees deep data without deep
//! recursion, and `cycles` frees what reference counts cannot.

mod array;
mod bytevector;
mod compound;
mod cycles;
mod equality;
mod pair;
mod procedure;
mod release;
mod string;
mod symbol;
mod table;
mod transfer;
mod tree_size;
mod value;

pub(crate) use array::{Array, Bounds, ItemType, Layout};
pub(crate) use bytevector::{Bytevector, Element, MAX_ELEMENT_BYTES};
pub use compound::Compound;
pub(crate) use compound::{Kind, field};
pub(crate) use equality::Equivalence;
pub use pair::{ListIter, Pair};
pub(crate) use procedure::Arity;
pub use procedure::{Closure, Native, NativeClosure};
pub use string::Text;
pub use symbol::Symbol;
pub(crate) use transfer::{copy_with, move_with};
// Without weak references, a count is smaller and freeing takes one atomic step, not two.
pub(crate) use triomphe::Arc as Shared;
pub use value::{Foreign, Value};
