//! Turns errors into the exceptions of `atomese.errors`.

use std::error::Error as AnyError;
use std::{fmt, io};

use atomese::interchange::{self, BadRecord, FileError};
use atomese::opencl_values;
use atomese::storage::{self, OpenError, StorageError};
use atomspace::text::LoadError;
use atomspace::{Error, WaitError};
use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The result of work that runs without the interpreter's lock.
pub type Outcome<T> = Result<T, Failure>;

/// Any error, until the interpreter's lock is held again.
pub struct Failure(Box<dyn AnyError + Send + Sync>);

impl<E: AnyError + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(Box::new(error))
    }
}

/// An error of the bindings themselves.
#[derive(Debug)]
struct Refusal {
    class: &'static str,
    message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl AnyError for Refusal {}

/// An error with this class of `atomese.errors`.
pub fn refusal(class: &'static str, message: impl Into<String>) -> Failure {
    let message = message.into();
    Refusal { class, message }.into()
}

/// An exception of a callback, on its way back to Python. It prints without the interpreter's lock.
#[derive(Debug)]
pub struct Raised {
    exception: PyErr,
    message: String,
}

impl Raised {
    pub fn error(exception: PyErr) -> Error {
        let message = exception.to_string();
        Error::foreign(Self { exception, message })
    }
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl AnyError for Raised {}

impl Failure {
    /// The error that the others only wrap.
    fn innermost(&self) -> &(dyn AnyError + 'static) {
        let mut error: &(dyn AnyError + 'static) = &*self.0;
        loop {
            error = match (error.downcast_ref(), error.downcast_ref(), error.source()) {
                (Some(Error::Foreign(inner)), ..) => &**inner,
                (_, Some(LoadError::Store(inner)), _) => inner,
                (.., Some(source)) if error.is::<sexpr::Error>() => source,
                _ => return error,
            };
        }
    }

    pub fn is_interrupt(&self) -> bool {
        class_of(self.innermost()) == "CancelledError"
    }

    fn exception(&self, py: Python<'_>) -> PyResult<PyErr> {
        let error = self.innermost();
        if let Some(Raised { exception, .. }) = error.downcast_ref() {
            return Ok(exception.clone_ref(py));
        }
        let script = error.downcast_ref::<sexpr::Error>();
        if let Some(status) = script.and_then(sexpr::Error::exit_status) {
            return Ok(PySystemExit::new_err(status));
        }

        let details = PyDict::new(py);
        let mut message = error.to_string();
        if let Some(Error::Select(error)) = error.downcast_ref() {
            details.set_item("span", (error.span.start, error.span.end))?;
        } else if let Some(error) = error.downcast_ref::<LoadError>() {
            message = error.report(false);
        } else if let Some(error) = script {
            details.set_item("report", error.report(false))?;
            let key = error.key_and_arguments().map(|(key, _)| key.to_string());
            details.set_item("key", key)?;
        }
        let cause = std::iter::successors(Some(error), |&error| error.source())
            .find_map(|error| error.downcast_ref::<io::Error>());
        details.set_item("errno", cause.and_then(io::Error::raw_os_error))?;

        let message = message.trim_start_matches("error: ").trim_end();
        let make = py.import("atomese.errors")?.getattr("_exception")?;
        let exception = make.call((class_of(error), message), Some(&details))?;
        Ok(PyErr::from_value(exception))
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        Python::attach(|py| failure.exception(py).unwrap_or_else(|other| other))
    }
}

/// Lets `?` raise an error of the store.
pub fn raise(error: impl Into<Failure>) -> PyErr {
    error.into().into()
}

fn class_of(error: &(dyn AnyError + 'static)) -> &'static str {
    if let Some(Refusal { class, .. }) = error.downcast_ref() {
        return class;
    }
    if let Some(error) = error.downcast_ref::<Error>() {
        return class_of_store_error(error);
    }
    if let Some(error) = error.downcast_ref::<sexpr::Error>() {
        return if error.is_interrupt() {
            "CancelledError"
        } else {
            "ScriptError"
        };
    }
    if let Some(error) = error.downcast_ref::<opencl_values::Error>() {
        use opencl_values::Error::*;
        return match error {
            Interrupted => "CancelledError",
            Build { .. } => "BuildError",
            Argument { .. } | ArgumentCount { .. } | Launch { .. } | OutOfRange { .. } => {
                "ArgumentError"
            }
            UnknownKernel { .. } => "NotFoundError",
            OutOfMemory { .. } | OverBudget { .. } => "OutOfMemoryError",
            _ => "DeviceError",
        };
    }
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(OpenError::Locked { .. }), _) => return "LockedError",
        (Some(OpenError::Missing { .. }), _) => return "MissingFileError",
        (Some(OpenError::Io { .. }), _) | (_, Some(LoadError::Io { .. })) => return "FileError",
        (Some(_), _) => return "StorageError",
        (_, Some(_)) => return "DataError",
        (None, None) => {}
    }
    if let Some(StorageError { fault, .. }) = error.downcast_ref() {
        return match fault {
            storage::Fault::ReadOnly => "ReadOnlyError",
            storage::Fault::Client(storage::ClientError::ReportedAt { .. }) => "QueryError",
            _ => "StorageError",
        };
    }
    match error.downcast_ref() {
        Some(FileError {
            fault: interchange::Fault::Io(_),
            ..
        }) => "FileError",
        Some(_) => "DataError",
        None if error.is::<BadRecord>() => "DataError",
        None => "Error",
    }
}

fn class_of_store_error(error: &Error) -> &'static str {
    use Error::*;
    match error {
        UnknownType { .. }
        | BadDeclaration { .. }
        | WrongType { .. }
        | Malformed { .. }
        | Redefinition { .. }
        | WrongOperand { .. }
        | OutOfRange { .. }
        | Stale { .. }
        | Json { .. } => "ArgumentError",
        MissingValue { .. } | Undefined { .. } => "NotFoundError",
        Matrix(error)
            if matches!(
                **error,
                atomspace::MatrixError::UnknownAtom { .. }
                    | atomspace::MatrixError::UnknownIndex { .. }
            ) =>
        {
            "NotFoundError"
        }
        Shape(_) | Matrix(_) => "MatrixError",
        Learning(_) | NotConverged { .. } => "LearningError",
        Select(_) => "QueryError",
        ReadOnly { .. } => "ReadOnlyError",
        Busy { .. } | InTransaction { .. } => "TransactionError",
        Limit { .. } | Unsaturated { .. } | Endless { .. } | Deadline => "LimitError",
        NoRoomForAtoms { .. } | OutOfMemory { .. } | ResultTooLarge { .. } => "OutOfMemoryError",
        NoBackend { .. } => "DeviceError",
        Unsupported { .. } | NotAllowed { .. } => "NotSupportedError",
        Stopped(WaitError::Interrupted) => "CancelledError",
        _ => "Error",
    }
}
