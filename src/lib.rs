#![doc = include_str!("../docs/rust.md")]

#[cfg(any(feature = "interchange", feature = "storage"))]
mod draft;
#[cfg(feature = "interchange")]
pub mod interchange;
pub mod matrix;
mod opencl;
mod scheme;
mod sensory;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "storage")]
pub mod storage;
mod text_file;

pub use atomspace::{
    Atom, AtomSpace, Clause, Context, Error, Formula, Placement, Query, QueryBuilder, Queue,
    Result, Rows, Session, TruthValue, Type, Value, Vector, types,
};
pub use sexpr::{Interpreter, load_file, load_text, read_atom};
pub use {atomspace, opencl_values, sexpr};

/// Makes a Scheme interpreter that has every built-in module.
pub fn interpreter() -> Interpreter {
    interpreter_in(AtomSpace::new())
}

/// The same, with scripts that start in `space`.
pub fn interpreter_in(space: AtomSpace) -> Interpreter {
    sensory::register();
    opencl_values::register();
    text_file::register();
    let mut interpreter = Interpreter::with_space(space);
    interpreter.add_library(opencl::LIBRARY);
    interpreter.add_library(matrix::LIBRARY);
    #[cfg(feature = "storage")]
    {
        storage::register();
        let session = interpreter.session();
        interpreter.on_drop(move || {
            let _nobody_to_tell = storage::node::close_those_of(&session);
        });
        storage::procedures::LIBRARIES
            .iter()
            .for_each(|library| interpreter.add_library(*library));
    }
    #[cfg(feature = "server")]
    interpreter.add_library(server::LIBRARY);
    #[cfg(feature = "interchange")]
    for library in scheme::interchange::LIBRARIES {
        interpreter.add_library(library);
    }
    interpreter
}
