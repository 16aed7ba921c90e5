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
//!
//! # How a script runs
//!
//! `text` reads a form into the values of `data`. `compiler` expands its macros to a tree, and
//! generates register bytecode from that. `vm` runs the bytecode, on one machine for each thread.
//! These four form one core: a value may hold a procedure, and expanding a macro may run one.
//!
//! On top of the core, `builtins` has Guile's procedures and `atomese` has `(opencog)`. The
//! procedures that are written in Scheme are under `library/`.

mod atomese;
mod builtins;
mod compiler;
mod complex;
mod data;
mod encoding;
mod help;
mod id;
mod input;
mod interpreter;
mod limits;
mod number;
mod port;
mod stack;
mod text;
mod tuning;
mod vm;

pub use atomese::{load_file, load_text, read_atom};
pub use data::{Foreign, ListIter, Native, NativeClosure, Symbol, Value};
pub use help::Help;
pub use interpreter::{Detached, Interpreter};
pub use text::Source;
pub use vm::{Args, Error, LazyNames, Library, Remote, Result, Vm};
