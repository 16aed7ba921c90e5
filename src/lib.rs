//! A hypergraph value store whose values live on the GPU.

mod opencl;

pub use sexpr::Interpreter;
pub use {atomspace, opencl_values};

/// Makes a Scheme interpreter that has every built-in module.
pub fn interpreter() -> Interpreter {
    opencl_values::register();
    let mut interpreter = Interpreter::new();
    interpreter.add_library(opencl::LIBRARY);
    interpreter
}
