//! The Scheme of Atomese: a reader, a hygienic expander, a bytecode machine with real threads,
//! and the procedures that Guile scripts expect.
//!
//! ```
//! use atomese_sexpr::Interpreter;
//!
//! let mut scheme = Interpreter::new();
//! scheme.define_native("double n", "Twice n.", |_, args| Ok((args.int(0)? * 2).into()));
//! assert_eq!(scheme.eval("(map double '(1 2))")?.to_string(), "(2 4)");
//! # Ok::<(), atomese_sexpr::Error>(())
//! ```

mod atomese;
mod builtins;
mod compiler;
mod data;
mod help;
mod interpreter;
mod number;
mod port;
mod text;
mod vm;

pub use atomese::{load_file, load_text, read_atom};
pub use data::{Foreign, ListIter, Native, NativeClosure, Symbol, Value};
pub use help::Help;
pub use interpreter::Interpreter;
pub use text::Source;
pub use vm::{Args, Error, LazyNames, Library, Remote, Result, Vm};
