//! The `atomese` command, with Python for its scripts' `py:` procedures.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use atomese::cli::{self, Host};
use pyo3::prelude::*;
use sexpr::Interpreter;

use crate::callbacks::call_handler;
use crate::connection::Connection;
use crate::process::detached;

crate::exports!(classes: ; functions: run_command);

/// Returns the status to exit with.
#[pyfunction]
fn run_command(
    py: Python<'_>,
    program: PathBuf,
    arguments: Vec<OsString>,
    handler: Py<PyAny>,
) -> PyResult<u8> {
    let handler = Arc::new(handler);
    let prepare = move |interpreter: &mut Interpreter| {
        let scheme = interpreter.vm().remote();
        let handler = handler.clone();
        // A script that never calls Python keeps the session's search for deadlocks.
        let connection = OnceLock::new();
        interpreter
            .session()
            .ground_language("py", move |context, name, arguments| {
                let borrowed =
                    || Arc::new(Connection::borrowing(context.session(), scheme.clone()));
                let connection = Arc::downgrade(connection.get_or_init(borrowed));
                // What the script has printed comes before what Python prints.
                scheme.flush().map_err(atomspace::Error::foreign)?;
                call_handler(&connection, &handler, context, name, arguments)
            });
    };
    let host = Host {
        program: Some(program),
        prepare: Some(Box::new(prepare)),
    };
    Ok(detached(py, || Ok(cli::run(arguments, &host)))?)
}
