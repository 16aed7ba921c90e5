//! Scheme's data: counted, shareable between threads, and freed without recursion.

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
mod unfolded;
mod value;

pub use compound::Compound;
pub(crate) use compound::Kind;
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
