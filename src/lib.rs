//! A hypergraph value store whose values live on the GPU.

pub use sexpr::Interpreter;

/// Makes a Scheme interpreter that has every built-in module.
pub fn interpreter() -> Interpreter {
    Interpreter::new()
}
