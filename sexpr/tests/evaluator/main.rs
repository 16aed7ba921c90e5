//! The evaluator, through its Rust API.

mod agreement;
mod embedding;
mod library;
mod limits;
mod memory;
mod reading;

use atomese_sexpr::Interpreter;

/// The last value of a text as `write` prints it, or else the key of its error.
fn outcome(text: &str) -> String {
    match Interpreter::new().eval(text) {
        Ok(value) => format!("{value:?}"),
        Err(error) => error
            .key_and_arguments()
            .expect("an error that scripts can catch")
            .0
            .to_string(),
    }
}
