//! The store and execution, as a Rust program uses them.

mod depth;
mod engines;
mod execution;
mod folding;
mod frames;
mod gathers;
mod lazy;
mod logic;
mod matching;
mod model;
mod queries;
mod resident_matrices;
mod rules;
mod select;
mod serialization;
mod threads;
mod transactions;
mod tree;
mod types;
mod vector_index;
