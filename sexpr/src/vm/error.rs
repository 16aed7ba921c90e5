//! Everything that leaves a computation early: errors, throws, escapes, exits and interrupts.
//!
//! All of them travel up the native stack as an [`Error`]. Scripts tell errors apart by a key, such
//! as `wrong-type-arg`, as they do in Guile.

use std::path::Path;
use std::sync::Arc;

use atomspace::text::LoadError;

use super::backtrace::Backtrace;
use crate::data::{Kind, field};
use crate::id::ContinuationId;
use crate::text::{Location, Span};
use crate::{Source, Symbol, Value};

/// The result of running Scheme.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a computation ended early. Native code that gets one from a callback passes it on.
///
/// `Display` gives the message alone; [`Error::report`] adds the place and the source line.
#[derive(Clone)]
pub struct Error {
    /// Boxed, so that a `Result<Value>` is no larger than a `Value`.
    pub(crate) details: Box<Details>,
}

#[derive(Clone)]
pub(crate) struct Details {
    pub cause: Cause,
    pub location: Option<Location>,
    pub backtrace: Backtrace,
    pub help: Option<String>,
    /// Set once the handlers have seen the error: the index of the `catch` that takes it, or
    /// `usize::MAX` if none does.
    pub catcher: Option<usize>,
    /// The store's own error, if this is one.
    pub source: Option<Arc<atomspace::Error>>,
}

#[derive(Clone)]
pub(crate) enum Cause {
    /// An error with Guile's four arguments. `procedure` is `#f` until the machine fills it in.
    Fault {
        key: Symbol,
        procedure: Value,
        template: &'static str,
        arguments: Value,
        data: Value,
    },
    /// A failure inside Atomese. `procedure` is `#f` until the machine fills it in.
    Atomese {
        procedure: Value,
        message: String,
    },
    /// An object given to `raise`, or the exception of a `throw`.
    Raised(Value),
    /// A call of an escape continuation, with the result for it.
    Escape(ContinuationId, Value),
    Interrupt,
    /// Leaves without running handlers. There is no status if standard output was closed.
    Exit(Option<u8>),
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Error {
        let details = Details {
            cause,
            location: None,
            backtrace: Backtrace::default(),
            help: None,
            catcher: None,
            source: None,
        };
        Error {
            details: Box::new(details),
        }
    }
}

impl Error {
    /// An error that scripts catch under `key`, such as `misc-error`.
    #[cold]
    pub fn new(key: &str, message: impl Into<String>) -> Error {
        Error::formatted(key, "~A", &[message.into().into()])
    }

    /// An error whose message is `template`, with each `~A` and `~S` filled from `arguments`.
    #[cold]
    pub(crate) fn formatted(key: &str, template: &'static str, arguments: &[Value]) -> Error {
        Error::fault(key, template, arguments, false.into())
    }

    #[cold]
    fn fault(key: &str, template: &'static str, arguments: &[Value], data: Value) -> Error {
        Cause::Fault {
            key: Symbol::new(key),
            procedure: false.into(),
            template,
            arguments: Value::list(arguments),
            data,
        }
        .into()
    }

    /// A failure inside Atomese: a `C++-EXCEPTION` with the procedure's name and the message.
    #[cold]
    pub fn atomese(message: impl Into<String>) -> Error {
        Cause::Atomese {
            procedure: false.into(),
            message: message.into(),
        }
        .into()
    }

    /// As Scheme's `(throw key argument ...)`.
    #[cold]
    pub fn throw(key: &str, arguments: &[Value]) -> Error {
        Error::raise(Value::compound(
            Kind::Exception,
            [Value::symbol(key), Value::list(arguments)],
        ))
    }

    pub(crate) fn raise(object: Value) -> Error {
        Cause::Raised(object).into()
    }

    /// What a wait returns when the session is interrupted. No `catch` takes it.
    #[cold]
    pub fn interrupted() -> Error {
        Cause::Interrupt.into()
    }

    /// A `wrong-type-arg` error about the argument at `position`, from 0.
    #[cold]
    pub fn wrong_type(position: usize, expected: &str, got: &Value) -> Error {
        // Most procedures that ask for a number take only a real one.
        let is_too_wide = expected == "a number" && matches!(got, Value::Complex(_));
        let expected = if is_too_wide {
            "a real number"
        } else {
            expected
        };
        let arguments = [(position + 1).into(), expected.into(), got.clone()];
        Error::fault(
            "wrong-type-arg",
            "Wrong type argument in position ~A (expecting ~A): ~S",
            &arguments,
            Value::list([got]),
        )
    }

    /// An `out-of-range` error about the argument at `position`, from 0.
    #[cold]
    pub fn out_of_range(position: usize, got: &Value) -> Error {
        Error::fault(
            "out-of-range",
            "Argument ~A out of range: ~S",
            &[(position + 1).into(), got.clone()],
            Value::list([got]),
        )
    }

    /// A `system-error` about a file.
    #[cold]
    pub fn system(error: &std::io::Error, path: impl AsRef<Path>) -> Error {
        let text = error.to_string();
        let arguments = [
            text.split(" (os error").next().into(),
            (*path.as_ref().to_string_lossy()).into(),
        ];
        Error::fault(
            "system-error",
            "~A: ~S",
            &arguments,
            Value::list([error.raw_os_error().unwrap_or(0)]),
        )
    }

    /// Adds a line that says what would be right.
    pub fn with_help(mut self, help: impl Into<String>) -> Error {
        self.details.help = Some(help.into());
        self
    }

    /// Gives the error a location, unless it has one.
    pub(crate) fn at(mut self, location: Option<Location>) -> Error {
        self.details.location = self.details.location.take().or(location);
        self
    }

    /// Names the procedure that failed, unless the error comes from deeper down.
    #[cold]
    pub fn within(mut self, name: &str) -> Error {
        let details = &mut *self.details;
        let is_new = details.catcher.is_none() && details.location.is_none();
        let procedure = match &mut details.cause {
            Cause::Fault { procedure, .. } if is_new => procedure,
            Cause::Atomese { procedure, .. } => procedure,
            _ => return self,
        };
        if matches!(procedure, Value::Bool(_)) {
            *procedure = name.trim_start_matches('%').into();
        }
        self
    }

    /// Forgets that handlers have seen the error, so that it can be raised again under others.
    pub(crate) fn detached(mut self) -> Error {
        self.details.catcher = None;
        self
    }

    /// The object that a handler receives. Escapes, exits and interrupts have none.
    pub(crate) fn payload(&self) -> Option<Value> {
        match &self.details.cause {
            Cause::Raised(object) => Some(object.clone()),
            Cause::Fault {
                key,
                procedure,
                template,
                arguments,
                data,
            } => {
                let arguments = Value::list([procedure, &(*template).into(), arguments, data]);
                Some(Value::compound(Kind::Exception, [(*key).into(), arguments]))
            }
            Cause::Atomese { procedure, message } => {
                let procedure = if procedure.is_true() {
                    procedure.clone()
                } else {
                    "atomese".into()
                };
                let arguments = Value::list([procedure, message.as_str().into()]);
                Some(Value::compound(
                    Kind::Exception,
                    [Value::symbol("C++-EXCEPTION"), arguments],
                ))
            }
            _ => None,
        }
    }

    /// The key that `catch` knows the error by, and the list of arguments.
    pub fn key_and_arguments(&self) -> Option<(Value, Value)> {
        self.payload().map(|payload| payload.key_and_arguments())
    }

    /// Whether the session was interrupted.
    pub fn is_interrupt(&self) -> bool {
        matches!(self.details.cause, Cause::Interrupt)
    }

    /// Whether the script ended because the reader of its output has gone.
    pub fn is_closed_output(&self) -> bool {
        matches!(self.details.cause, Cause::Exit(None))
    }

    /// The status that the script asked for, if it called `exit`.
    pub fn exit_status(&self) -> Option<u8> {
        if let Cause::Exit(status) = self.details.cause {
            return Some(status.unwrap_or(0));
        }
        let (key, arguments) = self.key_and_arguments()?;
        if key != Value::symbol("quit") {
            return None;
        }
        Some(Error::status_of(arguments.iter().next().as_ref()))
    }

    /// The status that the argument of `exit` stands for.
    pub(crate) fn status_of(argument: Option<&Value>) -> u8 {
        match argument {
            Some(Value::Int(status)) => *status as u8,
            Some(Value::Bool(false)) => 1,
            _ => 0,
        }
    }
}

impl Value {
    /// The key and arguments under which `catch` sees this raised object.
    pub(crate) fn key_and_arguments(&self) -> (Value, Value) {
        match self.of_kind(Kind::Exception) {
            Some(exception) => (
                exception.field(field::EXCEPTION_KEY),
                exception.field(field::EXCEPTION_ARGUMENTS),
            ),
            None => (Value::symbol("%exception"), Value::list([self])),
        }
    }
}

impl From<atomspace::WaitError> for Error {
    fn from(error: atomspace::WaitError) -> Error {
        match error {
            atomspace::WaitError::Interrupted => Error::interrupted(),
            deadlock => Error::new("misc-error", deadlock.to_string()),
        }
    }
}

/// A script's own error that a callback passed through the store keeps its location.
impl From<atomspace::Error> for Error {
    #[cold]
    fn from(error: atomspace::Error) -> Error {
        if let atomspace::Error::Stopped(atomspace::WaitError::Interrupted) = error {
            return Error::interrupted();
        }
        if let atomspace::Error::Foreign(inner) = &error {
            if let Some(loading) = inner.downcast_ref::<LoadError>() {
                return Error::of_loading(loading).through_atomese();
            }
            if let Some(scheme) = inner.downcast_ref::<Error>() {
                return scheme.clone().through_atomese();
            }
        }
        let mut converted = Error::atomese(error.to_string());
        converted.details.source = Some(Arc::new(error));
        converted
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Error {
        match error {
            LoadError::Store(error) => error.into(),
            error => Error::of_loading(&error),
        }
    }
}

impl Error {
    /// The error as the caller of an atom sees it: a `C++-EXCEPTION`, unless it ends the script.
    fn through_atomese(mut self) -> Error {
        if !matches!(
            self.details.cause,
            Cause::Interrupt | Cause::Exit(_) | Cause::Atomese { .. }
        ) {
            self.details.cause = Cause::Atomese {
                procedure: false.into(),
                message: self.to_string(),
            };
        }
        self.detached()
    }

    /// The error that a script sees, with the loader's location and help.
    fn of_loading(error: &LoadError) -> Error {
        let converted = match error {
            LoadError::Io { path, source } => Error::system(source, path),
            LoadError::WrongEncoding { .. } | LoadError::Compressed { .. } => {
                Error::new("decoding-error", error.to_string())
            }
            LoadError::Store(atomspace::Error::Stopped(atomspace::WaitError::Interrupted)) => {
                Error::interrupted()
            }
            LoadError::Record { place, .. } => {
                let source = Arc::new(Source::part_of_file(&place.path, place.line, &place.text));
                let span = Span::new(place.span.start, place.span.end);
                Error::atomese(error.to_string()).at(Location::new(Some(&source), span))
            }
            _ => Error::atomese(error.to_string()),
        };
        match error.help() {
            Some(help) => converted.with_help(help),
            None => converted,
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.details.source.as_deref()?)
    }
}
