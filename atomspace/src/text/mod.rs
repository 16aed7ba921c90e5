//! Atoms and values as text: reading data files, and reading single atoms and values.
//!
//! `Display` on [`Atom`](crate::Atom) and [`Value`](crate::Value) prints them.

// Scripts, data files and the wire share one syntax, and so one implementation of each part:
//
// - `lexer` finds where tokens start and end. `strings` and `numeral` say what they mean.
// - `forms` finds where a bracketed form ends, in text that arrives in pieces.
// - `loader` builds atoms from tokens. Scheme's reader, in the sexpr crate, builds lists from them.
// - `print` lays out atoms and values in every style. `writer` adds what storage needs to it.
// - `diagnostic` shows an error with its source line.

pub(crate) mod diagnostic;
pub(crate) mod forms;
pub(crate) mod lexer;
pub(crate) mod loader;
pub(crate) mod numeral;
mod print;
pub(crate) mod strings;
pub(crate) mod writer;

pub use loader::{Fault, LoadError, Loader, Place, load_file, load_text, read_atom, read_value};
pub(crate) use print::Compact;
