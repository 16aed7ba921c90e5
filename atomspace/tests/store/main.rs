//! The store and execution, as a Rust program uses them.

mod depth;
mod execution;
mod model;
mod serialization;
mod threads;
mod types;
