//! Scheme as text: source files, the reader and the printer.

mod array_prefix;
mod literal;
pub(crate) mod numeral;
pub(crate) mod printer;
pub(crate) mod reader;
mod source;

pub use source::Source;
pub(crate) use source::{Location, Span};
