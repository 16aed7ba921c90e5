//! What a client can do wrong. These errors reach it as the text of a reply.

use std::io;
use std::time::Duration;

/// Why one request failed. The connection goes on.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("there is no command `{name:.60}` that takes these {count} arguments")]
    UnknownCommand { name: String, count: usize },
    #[error("expected {expected}, but found `{found:.60}`")]
    BadArgument {
        expected: &'static str,
        found: String,
    },
    #[error("expected (AtomSpace \"name\" parent…)")]
    NotAFrame,
    #[error("a barrier is for 1 to {limit} connections, not `{found:.60}`")]
    BadBarrier { found: String, limit: usize },
    #[error("there are too many frames; use (cog-frames)")]
    TooManyFrames,
    #[error("the server's database is open for reading only")]
    ReadOnly,
    #[error("calling Scheme is not allowed here")]
    SchemeNotAllowed,
    #[error("the request took longer than the limit of {0:?}")]
    TimedOut(Duration),
}

impl From<RequestError> for atomspace::Error {
    fn from(error: RequestError) -> Self {
        Self::foreign(error)
    }
}

/// Why the server ends a connection.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(transparent)]
    Io(io::Error),
    #[error("the client was too slow")]
    TooSlow,
    #[error("the limit is {0} clients")]
    TooManyClients(usize),
    #[error("the token is missing or wrong; start with the line `token WORD`")]
    WrongToken,
    #[error("start with the line `sexpr`")]
    WrongGreeting,
    #[error("a request starts with a bracket")]
    NoBracket,
    #[error("the text ends inside a request")]
    CutOff,
    #[error("the request is longer than the limit of {0} bytes")]
    TooLong(usize),
    #[error("the request is nested deeper than the limit of {0}")]
    TooDeep(usize),
    #[error("the request is not UTF-8")]
    NotUtf8,
}

impl From<io::Error> for ConnectionError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Self::TooSlow,
            _ => Self::Io(error),
        }
    }
}
