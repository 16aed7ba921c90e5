//! Calls from atoms and from Scheme back into Python.

use std::sync::{Arc, Weak};

use atomspace::{Context, Error};
use pyo3::prelude::*;

use crate::connection::Connection;
use crate::errors::Raised;
use crate::spaces::Space;
use crate::transactions::in_callback;
use crate::values::{Given, Taken};

crate::exports!(classes: ; functions: answer_calls);

/// Runs Python on behalf of a running call, on any of its threads.
pub fn call_back<T>(
    connection: &Weak<Connection>,
    context: &Context,
    work: impl FnOnce(Python<'_>, Space) -> PyResult<T>,
) -> atomspace::Result<T> {
    let ended = || Error::from("the Python that had this procedure has ended");
    let connection = connection.upgrade().ok_or_else(ended)?;
    let space = Space {
        connection: connection.clone(),
        space: context.space().clone(),
    };
    in_callback(&connection, context.session(), || {
        Python::try_attach(|py| work(py, space).map_err(Raised::error)).ok_or_else(ended)?
    })
}

/// Hands a call of the node `py: NAME` to `handler`, with the space, the name and the arguments.
pub fn call_handler(
    connection: &Weak<Connection>,
    handler: &Py<PyAny>,
    context: &Context,
    name: &str,
    arguments: &[atomspace::Value],
) -> atomspace::Result<atomspace::Value> {
    call_back(connection, context, |py, space| {
        let arguments = Vec::from_iter(arguments.iter().cloned().map(Taken));
        let Given(result) = handler.call1(py, (space, name, arguments))?.extract(py)?;
        Ok(result)
    })
}

#[pyfunction]
fn answer_calls(space: &Space, handler: Py<PyAny>) {
    let connection = Arc::downgrade(&space.connection);
    let session = &space.connection.session;
    session.ground_language("py", move |context, name, arguments| {
        call_handler(&connection, &handler, context, name, arguments)
    });
}
