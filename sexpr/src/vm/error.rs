//! Everything that leaves a computation early: errors, throws, escapes, exits and interrupts.

use std::path::Path;

use super::backtrace::Backtrace;
use crate::data::Kind;
use crate::text::Location;
use crate::{Symbol, Value};

/// The result of running Scheme.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a computation ended early. Native code that gets one from a callback passes it on.
///
/// `Display` gives the message alone; [`Error::report`] adds the place and the source line.
#[derive(Clone)]
pub struct Error(pub(crate) Box<Details>);

#[derive(Clone)]
pub(crate) struct Details {
    pub cause: Cause,
    pub location: Option<Location>,
    pub backtrace: Backtrace,
    pub help: Option<String>,
    /// Once the handlers have seen it: the place among them of the `catch` that takes it.
    pub catcher: Option<usize>,
}

#[derive(Clone)]
pub(crate) enum Cause {
    /// An error in Guile's four-argument form. The machine fills in the procedure.
    Fault {
        key: Symbol,
        procedure: Value,
        template: String,
        arguments: Value,
        data: Value,
    },
    /// A failure inside Atomese. The machine fills in the procedure.
    Atomese {
        procedure: Value,
        message: String,
    },
    Raised(Value),
    /// A continuation's number, and the result for it.
    Escape(u64, Value),
    Interrupt,
    /// Leaves without running handlers: with a status, or because nobody reads the output any more.
    Exit(Option<u8>),
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Error {
        Error(Box::new(Details {
            cause,
            location: None,
            backtrace: Backtrace::default(),
            help: None,
            catcher: None,
        }))
    }
}

impl Error {
    /// An error that scripts catch under `key`, such as `misc-error`.
    #[cold]
    pub fn new(key: &str, message: impl Into<String>) -> Error {
        Error::fault(key, "~A".into(), &[message.into().into()], false.into())
    }

    #[cold]
    pub(crate) fn fault(key: &str, template: String, arguments: &[Value], data: Value) -> Error {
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

    /// A `wrong-type-arg` error about the argument at position `at`, from 0.
    #[cold]
    pub fn wrong_type(at: usize, expected: &str, got: &Value) -> Error {
        let arguments = [(at + 1).into(), expected.into(), got.clone()];
        Error::fault(
            "wrong-type-arg",
            "Wrong type argument in position ~A (expecting ~A): ~S".into(),
            &arguments,
            Value::list([got]),
        )
    }

    /// An `out-of-range` error about the argument at position `at`, from 0.
    #[cold]
    pub fn out_of_range(at: usize, got: &Value) -> Error {
        Error::fault(
            "out-of-range",
            "Argument ~A out of range: ~S".into(),
            &[(at + 1).into(), got.clone()],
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
            "~A: ~S".into(),
            &arguments,
            Value::list([error.raw_os_error().unwrap_or(0)]),
        )
    }

    /// Adds a line that says what would be right.
    pub fn with_help(mut self, help: impl Into<String>) -> Error {
        self.0.help = Some(help.into());
        self
    }

    /// Gives the error a place, if it has none.
    pub(crate) fn at(mut self, location: Option<Location>) -> Error {
        self.0.location = self.0.location.take().or(location);
        self
    }

    /// Names the procedure that failed, unless the error comes from deeper down.
    #[cold]
    #[doc(hidden)]
    pub fn within(mut self, name: &str) -> Error {
        if let Details {
            cause:
                Cause::Fault {
                    procedure: procedure @ Value::Bool(_),
                    ..
                },
            catcher: None,
            location: None,
            ..
        }
        | Details {
            cause:
                Cause::Atomese {
                    procedure: procedure @ Value::Bool(_),
                    ..
                },
            ..
        } = &mut *self.0
        {
            *procedure = name.trim_start_matches('%').into();
        }
        self
    }

    /// Readies the error to be raised again under other handlers.
    pub(crate) fn detached(mut self) -> Error {
        self.0.catcher = None;
        self
    }

    /// The object that a handler gets, if a handler may get it.
    pub(crate) fn payload(&self) -> Option<Value> {
        match &self.0.cause {
            Cause::Raised(object) => Some(object.clone()),
            Cause::Fault {
                key,
                procedure,
                template,
                arguments,
                data,
            } => {
                let arguments =
                    Value::list([procedure, &template.as_str().into(), arguments, data]);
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
        self.payload().map(|payload| payload.thrown())
    }

    /// Whether the session was interrupted.
    pub fn is_interrupt(&self) -> bool {
        matches!(self.0.cause, Cause::Interrupt)
    }

    /// Whether the script ended because the reader of its output has gone.
    pub fn is_closed_output(&self) -> bool {
        matches!(self.0.cause, Cause::Exit(None))
    }

    /// The status that the script asked for, if it called `exit`.
    pub fn exit_status(&self) -> Option<u8> {
        if let Cause::Exit(status) = self.0.cause {
            return Some(status.unwrap_or(0));
        }
        let (key, arguments) = self.key_and_arguments()?;
        (key == Value::symbol("quit")).then(|| Error::status_of(arguments.iter().next().as_ref()))
    }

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
    pub(crate) fn thrown(&self) -> (Value, Value) {
        match self.of_kind(Kind::Exception) {
            Some(exception) => (exception.field(0), exception.field(1)),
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

/// A script's own error, wrapped by [`atomspace::Error::foreign`] in a callback, keeps its place.
impl From<atomspace::Error> for Error {
    #[cold]
    fn from(error: atomspace::Error) -> Error {
        let inner = match &error {
            atomspace::Error::Stopped(atomspace::WaitError::Interrupted) => {
                return Error::interrupted();
            }
            atomspace::Error::Foreign(inner) => match inner.downcast_ref() {
                Some(loading) => Some(Error::of_loading(loading)),
                None => inner.downcast_ref::<Error>().cloned(),
            },
            _ => None,
        };
        match inner {
            Some(inner)
                if matches!(
                    inner.0.cause,
                    Cause::Interrupt | Cause::Exit(_) | Cause::Atomese { .. }
                ) =>
            {
                inner.clone().detached()
            }
            Some(inner) => Error(Box::new(Details {
                cause: Error::atomese(inner.to_string()).0.cause,
                ..*inner.clone().detached().0
            })),
            None => Error::atomese(error.to_string()),
        }
    }
}

impl std::error::Error for Error {}
