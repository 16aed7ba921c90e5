//! The manual's tables and lists, against the product.

mod execution;
mod reference;
mod types;
