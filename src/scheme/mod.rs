//! The Scheme modules for the crates that know no Scheme themselves, and the interpreter that has
//! them all. Each module is a table of `Native` procedures. A procedure's signature and help there
//! are what the REPL and the manual show.

#[cfg(feature = "server")]
pub mod cogserver;
#[cfg(feature = "interchange")]
mod interchange;
#[cfg(feature = "storage")]
pub mod keep;
mod learn;
mod matrix;
mod opencl;
#[cfg(feature = "storage")]
mod persist;
pub mod query;
mod rules;
mod sensory;
mod text_file;

use atomspace::AtomSpace;
use sexpr::Interpreter;

/// Makes a Scheme interpreter that has every built-in module.
pub fn interpreter() -> Interpreter {
    interpreter_in(AtomSpace::new())
}

/// Like [`interpreter`], with scripts that start in `space`.
pub fn interpreter_in(space: AtomSpace) -> Interpreter {
    sensory::register();
    opencl_values::register();
    text_file::register();

    let mut interpreter = Interpreter::with_space(space);
    interpreter.add_library(opencl::LIBRARY);
    interpreter.add_library(matrix::LIBRARY);
    interpreter.add_library(query::LIBRARY);
    interpreter.add_library(learn::LIBRARY);
    #[cfg(feature = "storage")]
    persist::install(&mut interpreter);
    #[cfg(feature = "server")]
    interpreter.add_library(cogserver::LIBRARY);
    #[cfg(feature = "interchange")]
    for library in interchange::LIBRARIES {
        interpreter.add_library(library);
    }
    interpreter
}
