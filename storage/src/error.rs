//! The errors of storage.
//!
//! Storage returns [`atomspace::Error`], since loading a value can fail in any way that execution
//! can. A failure of storage itself is an [`Error::Foreign`] that holds a [`StorageError`].

use std::net::SocketAddr;
use std::ops::Range;
use std::{fmt, io};

use atomspace::{Error, Type};

type Source = Box<dyn std::error::Error + Send + Sync>;

/// A failure of a store, a storage node or a server.
///
/// ```
/// use atomese_storage::{Fault, Storage, StorageError, UrlError};
///
/// let error = Storage::open("cog://localhost:port").unwrap_err();
/// let fault = &StorageError::of(&error).unwrap().fault;
/// assert!(matches!(fault, Fault::Url(UrlError::BadPort { .. })));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct StorageError {
    /// The store's path, or its URL without the password. Not every fault concerns one store.
    pub store: Option<String>,
    /// What went wrong.
    pub fault: Fault,
}

/// What went wrong in storage.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum Fault {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("cannot listen on {address}: {source}")]
    Listen {
        address: SocketAddr,
        source: ListenError,
    },

    #[error("it is closed")]
    Closed,
    #[error("it is open for reading only")]
    ReadOnly,
    #[error("it is open for reading only, so the changes to the space were not saved")]
    ChangesNotSaved,
    #[error("all was saved but the value of {atom} under {key}: {source}")]
    ValueNotSaved {
        atom: String,
        key: String,
        source: Box<Error>,
    },
    #[error(
        "an increment was not made, since the stored array does not fit a plain vector of floats; \
         fetch it, add to it and store it"
    )]
    NotAddedTo,
    #[error("a stored record is damaged")]
    Damaged,
    #[error("it is damaged, and has been closed")]
    ClosedAsDamaged,
    #[error("an earlier read failed; close it and open it again")]
    EarlierReadFailed,

    #[error("a text file cannot {operation}; a RedbStorageNode can")]
    NotInTextFile { operation: &'static str },
    #[error("it is not Atomese in UTF-8, so nothing is added to it")]
    NotAtomese,
    #[error(
        "the record on line {line} is not closed, so nothing can be added after it; \
         mend it, or if it was cut off, open the file with #:allow-truncated #t"
    )]
    UnclosedRecord { line: usize },

    /// An error of another layer, such as redb or the loader, that happened inside the store.
    #[error("{0}")]
    Other(#[source] Source),
}

/// What is wrong with a store's URL.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum UrlError {
    #[error(
        "a store's URL starts with file://, redb://, rocks://, cog://, valkey:// or valkeys://"
    )]
    UnknownScheme,
    #[error("this URL is for a {meant}")]
    WrongNodeType { meant: Type },
    #[error("the host is missing")]
    MissingHost,
    #[error("`{port}` is not a port")]
    BadPort { port: String },
    #[error("`{text}` is not NAME=VALUE with one of {}", known.join(", "))]
    UnknownSetting {
        text: String,
        known: &'static [&'static str],
    },
    #[error("{name} must be {expected}, not `{value}`")]
    BadSetting {
        name: &'static str,
        expected: &'static str,
        value: String,
    },
    #[error("it must end in the name of a space, of letters, digits, `-`, `_` and `.`")]
    BadSpaceName,
    #[error("write a `/`, `?` or `#` in the user or password as %2f, %3f or %23")]
    UnescapedCredentials,
}

/// Why a frame cannot be stored, loaded or deleted. Each variant has the frame's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum FrameError {
    #[error("the frame `{0}` is stored already, with other parents")]
    StoredWithOtherParents(String),
    #[error("the frame `{0}` exists already, with other parents")]
    ServedWithOtherParents(String),
    #[error("the space `{0}` exists already, with other parents than the stored frame")]
    SpaceHasOtherParents(String),
    #[error("the stored frame `{0}` is its own ancestor")]
    OwnAncestor(String),
    #[error("the frame `{0}` is not stored")]
    NotStored(String),
    #[error("there is no frame `{0}`")]
    Unknown(String),
    #[error("the frame `{0}` has frames over it; delete those first")]
    HasChildren(String),
    #[error("two spaces are called `{0}`, and frames are stored by name")]
    DuplicateName(String),
    #[error(
        "atoms of `{0}` were stored as the base's; with several roots, call store-frames first"
    )]
    StoredAsBase(String),
}

/// A wrong use of a storage node or a proxy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum NodeError {
    #[error("{node} is not open")]
    NotOpen { node: String },
    #[error("{node} is already open")]
    AlreadyOpen { node: String },
    #[error("{node} cannot be opened for reading only")]
    ReadOnlyProxy { node: String },
    #[error("{message} takes {expected}")]
    BadArguments {
        message: &'static str,
        expected: &'static str,
    },
    #[error("a {ty} takes a reader and a writer, but has {count} parts")]
    PartCount { ty: Type, count: usize },
    #[error("a proxy is a part of itself, or has more than {limit} parts")]
    TooManyParts { limit: usize },
    #[error("only a server has a proxy to set, open or close")]
    NotAServer,
    #[error("only a server answers a select; load any other store into a space, and ask there")]
    CannotSelect,
}

/// A failure of the connection to a server.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum ClientError {
    #[error("{path}: {source}")]
    TokenFile { path: String, source: io::Error },
    #[error("cannot connect: {0}")]
    Connect(#[source] io::Error),
    /// Every later call fails with the same source.
    #[error("the connection is lost: {0}")]
    Lost(#[source] std::sync::Arc<io::Error>),
    #[error("the other side does not speak the sexpr protocol")]
    WrongProtocol,
    #[error("the server says: {message}")]
    Reported { message: String },
    /// A fault of a `select`. `span` is the bytes of its text where the fault is.
    #[error("the server says: {message}")]
    ReportedAt { message: String, span: Range<usize> },
    #[error("the server refused {command}")]
    Refused { command: &'static str },
    #[error("the server's reply makes no sense: {start}")]
    BadReply { start: String },
}

/// A failure of Valkey or Redis.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum ClusterError {
    #[error("cannot connect: {0}")]
    Connect(#[source] Box<Self>),
    /// The source is why the last attempt failed.
    #[error("timed out: {0}")]
    TimedOut(#[source] Box<Self>),
    #[error("an earlier part of this call took all its time")]
    NoTimeLeft,
    #[error("the server {host} does not answer")]
    Silent { host: String },
    /// An error of a server or of the connection to it. The message is cut to 300 characters.
    #[error("{:.300}", .0.to_string())]
    Server(#[source] Source),
    #[error("the connection's thread has ended")]
    ThreadEnded,
    #[error("writes reached only {reached} of {wanted} replicas")]
    TooFewReplicas { reached: i64, wanted: u32 },
    #[error(
        "the server {host} evicts keys ({policy}), and so would lose atoms; \
         set its maxmemory-policy to noeviction"
    )]
    Evicts { host: String, policy: String },
    #[error(
        "the server {host} has evicted keys, and so may have lost atoms; \
         if you know that it has not, run CONFIG RESETSTAT there"
    )]
    HasEvicted { host: String },
    #[error(
        "a server has lost its part of this space; restore it from a copy, or use another space"
    )]
    DataLost,
    #[error("there is no such space")]
    NoSuchSpace,
    #[error("the space was made with {shards} shards")]
    OtherShardCount { shards: u32 },
    #[error(
        "the space has format {format}, and this release reads format {supported}; \
         use a newer release"
    )]
    NewerFormat { format: u32, supported: u32 },
    #[error("the key {key} is another program's")]
    ForeignKey { key: String },
    #[error("the type {ty} cannot be told from a stored one; rename it")]
    TypeCollision { ty: Type },
}

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum ListenError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("any address but loopback needs a token; set ATOMESE_TOKEN")]
    NeedsToken,
    #[error("a token is one word, of at most 1024 bytes")]
    BadToken,
}

impl StorageError {
    /// The storage error inside an error, if it is one.
    pub fn of(error: &Error) -> Option<&Self> {
        match error {
            Error::Foreign(source) => source.downcast_ref(),
            _ => None,
        }
    }
}

impl fmt::Display for StorageError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.store {
            Some(store) => write!(out, "{store}: {}", self.fault),
            None => self.fault.fmt(out),
        }
    }
}

impl std::error::Error for StorageError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.fault.source()
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        Self::foreign(error)
    }
}

/// Lets `?` return these errors. The store's name is added further up, by [`name_store`].
macro_rules! convert_to_error {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Error {
            #[cold]
            fn from(error: $kind) -> Self {
                let fault = error.into();
                StorageError { store: None, fault }.into()
            }
        }
        )*};
}

convert_to_error!(
    Fault,
    UrlError,
    FrameError,
    NodeError,
    ClientError,
    ClusterError
);

impl From<Error> for Fault {
    /// Unwraps a fault that names no store yet. Any other error becomes [`Fault::Other`].
    fn from(error: Error) -> Self {
        let Error::Foreign(source) = error else {
            return Self::Other(error.into());
        };
        match source.downcast::<StorageError>() {
            Ok(own) if own.store.is_none() => own.fault,
            Ok(of_another_store) => Self::Other(of_another_store),
            Err(other) => Self::Other(other),
        }
    }
}

/// An error that names the store, and then the fault.
#[cold]
pub(crate) fn in_store(store: impl fmt::Display, fault: impl Into<Fault>) -> Error {
    StorageError {
        store: Some(store.to_string()),
        fault: fault.into(),
    }
    .into()
}

/// Adds the store's name to a foreign error. The space's own errors, such as an interrupt, pass
/// unchanged, so that callers can still match them.
pub(crate) fn name_store(store: &str, error: Error) -> Error {
    match error {
        Error::Foreign(_) => in_store(store, error),
        other => other,
    }
}

/// Runs `step` for every item, even after one has failed, and returns the first error.
pub(crate) fn try_all<T>(
    items: impl IntoIterator<Item = T>,
    mut step: impl FnMut(T) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut outcome = Ok(());
    for item in items {
        outcome = outcome.and(step(item));
    }
    outcome
}
