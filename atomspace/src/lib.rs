//! The Atomese hypergraph store: atoms, values, frames and execution.

mod session;

pub use session::{Participant, Session, Wait, WaitError};
