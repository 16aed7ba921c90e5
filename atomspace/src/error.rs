//! What can go wrong in the store and in execution.

use std::fmt::{self, Write};

use tensor::ShapeError;

use crate::types::Type;

/// A result whose error is the store's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the store or of execution. Atoms and values appear as short excerpts of their text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each variant's message shows what its fields mean"
)]
pub enum Error {
    /// No type has this name.
    #[error("unknown type `{name}`{}", suggestion.map(|s| format!("; did you mean `{s}`?")).unwrap_or_default())]
    UnknownType {
        name: String,
        suggestion: Option<&'static str>,
    },
    /// A type cannot be declared as asked.
    #[error("cannot declare the type `{name}`: {reason}")]
    BadDeclaration { name: String, reason: String },
    /// A type of another family is needed, such as a link type where a node type was given.
    #[error("{got} is not {expected}")]
    WrongType { expected: &'static str, got: Type },
    /// A name or members that this type does not take.
    #[error("cannot make {}: {reason}", with_article(*ty))]
    Malformed { ty: Type, reason: String },
    /// A name that is bound once already has another definition.
    #[error("{name} is already defined; extract {definition} first")]
    Redefinition { name: String, definition: String },
    /// The atom was extracted, or its space was dropped.
    #[error("{atom} is no longer in any space")]
    Stale { atom: String },
    /// The space refuses changes.
    #[error("the space `{space}` is read-only")]
    ReadOnly { space: String },
    /// An atom has no value under a key.
    #[error("{atom} has no value under the key {key}")]
    MissingValue { atom: String, key: String },
    /// A name that was executed has no definition.
    #[error("{name} has no definition")]
    Undefined { name: String },
    /// A loop came back to where it was, with nothing changed.
    #[error("{atom} leads back to itself, and would never end")]
    Endless { atom: String },
    /// An operation was given something that it cannot work on.
    #[error("{operation} needs {expected}, but got {got}")]
    WrongOperand {
        operation: &'static str,
        expected: &'static str,
        got: String,
    },
    /// The operating system refused memory for the arena.
    #[error("no memory for more atoms: {source}")]
    NoRoomForAtoms { source: std::io::Error },
    /// The text that `JsonSplit` was given is no JSON. Lines and columns count from 1.
    #[error("JsonSplit cannot read {text}: expected {expected} at line {line}, column {column}")]
    Json {
        text: Box<str>,
        expected: &'static str,
        line: usize,
        column: usize,
    },
    /// A container that is one of its own members cannot be saved.
    #[error("a {ty} that holds itself cannot be saved")]
    HoldsItself { ty: Type },
    /// An index lies outside its vector or link.
    #[error("index {index} is out of range for {len} members")]
    OutOfRange { index: f64, len: usize },
    /// Another thread's transaction kept the space without changing it. It may be waiting for this thread.
    #[error("another thread's transaction has held the space for {seconds} s without a change")]
    Busy { seconds: u64 },
    /// This could not be taken back.
    #[error("{what} cannot be part of a transaction")]
    InTransaction { what: &'static str },
    /// An iteration did not reach its tolerance.
    #[error(
        "the last of {rounds} rounds changed the result by {change:.1e}, but the tolerance is {tolerance:e}"
    )]
    NotConverged {
        rounds: usize,
        change: f64,
        tolerance: f64,
    },
    /// The reference's Atomese has this, and ours does not.
    #[error("{what} is not supported")]
    Unsupported { what: String },
    /// A `py:` procedure was called in a program without Python.
    #[error(
        "{name} needs Python, and this program has none\n\
         help: `pip install` the source of Atomese, which gives an `atomese` command with Python"
    )]
    NeedsPython { name: String },
    /// A stated limit was reached.
    #[error("too many {what}: the limit is {limit}")]
    Limit { what: &'static str, limit: usize },
    /// Rules went on and on.
    #[error(
        "saturating has not ended within {limit} {what}, and was undone; the last rule to run was {rule}"
    )]
    Unsaturated {
        rule: String,
        what: &'static str,
        limit: usize,
    },
    /// A query ran past its timeout.
    #[error("the query took longer than its timeout")]
    Deadline,
    /// The operands of a formula do not fit together.
    #[error(transparent)]
    Shape(#[from] ShapeError),
    /// A matrix cannot be made from these atoms and values, or be used in this way.
    #[error(transparent)]
    Matrix(Box<MatrixError>),
    /// A gradient cannot be taken, or training has failed.
    #[error(transparent)]
    Learning(Box<LearningError>),
    /// A `select` is wrong, or does not fit the space.
    #[error(transparent)]
    Select(Box<crate::select::SelectError>),
    /// A query's rows would not fit in memory.
    #[error("the result would take more than the {} MiB of memory that are left for it\nhelp: count or limit the rows, or join the clauses that share no variable", .limit >> 20)]
    ResultTooLarge { limit: usize },
    /// The host has too little memory.
    #[error("no memory for a vector of {elements} elements")]
    OutOfMemory { elements: usize },
    /// A device was asked for, but `opencl_values::register` has not been called.
    #[error("cannot use the device `{name}`: this program has no device back end")]
    NoBackend { name: String },
    /// A [confined](crate::Session::confined_to) session used a node that is closed to it.
    #[error("using {node} is not allowed here")]
    NotAllowed { node: String },
    /// The operating system refused to start a thread.
    #[error("cannot start a thread: {0}")]
    Spawn(#[source] std::io::Error),
    /// Work was interrupted, or a wait could never end.
    #[error(transparent)]
    Stopped(#[from] WaitError),
    /// A device, a grounded procedure or another plug-in failed. Downcast it to learn more.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
}

/// Why a wait must end although its condition has not come true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// [`Session::interrupt`](crate::Session::interrupt) was called.
    #[error("interrupted")]
    Interrupted,
    /// No other thread of the session is able to end the wait.
    #[error("no other thread could end this wait")]
    Deadlock,
}

/// Why a [`Matrix`](crate::matrix::Matrix) cannot be made or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each variant's message shows what it and its fields mean"
)]
pub enum MatrixError {
    #[error("{len} numbers are not rows of {width}")]
    NotRows { len: usize, width: usize },
    #[error("a row is needed for each of {atoms} atoms, but there are {rows}")]
    RowCount { atoms: usize, rows: usize },
    #[error("{atom} is not among the {among}")]
    UnknownAtom { atom: String, among: &'static str },
    #[error("{left} cannot be multiplied with {right}")]
    Product { left: String, right: String },
    #[error("{matrix} cannot be searched for {queries}")]
    Search { matrix: String, queries: String },
    #[error("a sparse matrix has no axis {axis}")]
    NoSuchAxis { axis: i64 },
    #[error("{atom} has {value} under the key {key}, where numbers are needed")]
    NotNumeric {
        atom: String,
        value: String,
        key: String,
    },
    #[error("{atom} has {len} numbers under the key {key}, but {other} has {width}")]
    Ragged {
        atom: String,
        len: usize,
        key: String,
        other: String,
        width: usize,
    },
    #[error("the default has {len} numbers, but the rows have {width}")]
    DefaultWidth { len: usize, width: usize },
    #[error("the links have {width} numbers under the key {key}, {}", match position {
        Some(position) => format!("and none at position {position}"),
        None => "so name the position of the weight".into(),
    })]
    WeightPosition {
        width: usize,
        key: String,
        position: Option<usize>,
    },
    #[error("{format} cannot hold the number {number}, in {place}")]
    Unfit {
        number: String,
        format: &'static str,
        place: String,
    },
    #[error("PageRank needs weights that are finite and not negative")]
    PageRankWeights,
    #[error(
        "for {operation}, each edge needs one length, but this matrix has added up parallel edges\n\
         help: select each pair once, with #:distinct #t or as (?from ?to (min ?length))"
    )]
    ParallelEdges { operation: &'static str },
    #[error(
        "the shortest paths cannot be counted: two nodes have more than 1e308, \
         or an edge is too short to add to the length of its path"
    )]
    UncountablePaths,
    #[error(
        "there is no index {name:?}\nhelp: create-index! makes one, and list-indexes lists them"
    )]
    UnknownIndex { name: String },
    #[error("the index {name:?} is damaged\nhelp: create it again")]
    DamagedIndex { name: String },
}

/// Why a gradient cannot be taken, or training has failed. A `place` is the link in which that showed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each variant's message shows what it and its fields mean"
)]
pub enum LearningError {
    #[error(
        "a loss must be one number, but {loss} has {len}\nhelp: take its Mean, or Accumulate it"
    )]
    NotOneNumber { loss: String, len: usize },
    #[error("the loss does not depend on {parameter}")]
    Unused { parameter: String },
    #[error(
        "{operation} has no gradient{}\nhelp: put it in a StopGradient, or use a CustomGradient",
        place.as_ref().map_or(String::new(), |place| format!(", in {place}"))
    )]
    NoGradient {
        operation: &'static str,
        place: Option<String>,
    },
    #[error("index {index} is out of range for {len}, in {place}")]
    Index {
        index: f64,
        len: usize,
        place: String,
    },
    #[error(
        "{what} is not finite after {steps} steps, so none of them was kept\nhelp: check the inputs, or lower the rate"
    )]
    Diverged { what: String, steps: usize },
}

impl From<LearningError> for Error {
    #[cold]
    fn from(error: LearningError) -> Self {
        Self::Learning(Box::new(error))
    }
}

impl From<MatrixError> for Error {
    #[cold]
    fn from(error: MatrixError) -> Self {
        Self::Matrix(Box::new(error))
    }
}

impl From<tensor::Error> for Error {
    #[cold]
    fn from(error: tensor::Error) -> Self {
        match error {
            tensor::Error::Shape(error) => Self::Shape(error),
            tensor::Error::OutOfMemory { elements } => Self::OutOfMemory { elements },
            tensor::Error::NoBackend { name } => Self::NoBackend { name },
            tensor::Error::BeyondDevice(source) | tensor::Error::Device(source) => {
                Self::Foreign(source)
            }
            tensor::Error::NoGradient { operation } => LearningError::NoGradient {
                operation,
                place: None,
            }
            .into(),
            tensor::Error::Cancelled => WaitError::Interrupted.into(),
        }
    }
}

impl Error {
    /// Wraps a plug-in's own error, or a message.
    pub fn foreign(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Foreign(error.into())
    }

    /// Says that `operation` cannot work on `got`.
    #[cold]
    pub fn wrong_operand(
        operation: &'static str,
        expected: &'static str,
        got: &crate::Value,
    ) -> Self {
        Self::WrongOperand {
            operation,
            expected,
            got: got.excerpt(),
        }
    }

    #[cold]
    pub(crate) fn malformed(ty: Type, reason: impl Into<String>) -> Self {
        Self::Malformed {
            ty,
            reason: reason.into(),
        }
    }
}

/// Lets a grounded closure fail with a message: `.ok_or("no score")?`.
impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::foreign(message)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::foreign(message)
    }
}

pub(crate) fn with_article(ty: Type) -> String {
    let article = if ty.name().starts_with(['A', 'E', 'I', 'O']) {
        "an"
    } else {
        "a"
    };
    format!("{article} {ty}")
}

/// The start of something's text. Printing stops there, however large the thing is.
#[cold]
pub(crate) fn excerpt(shown: impl fmt::Display) -> String {
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for character in text.chars() {
                if self.0.len() >= 120 {
                    self.0.push_str("...");
                    return Err(fmt::Error);
                }
                self.0.push(character);
            }
            Ok(())
        }
    }
    let mut text = Bounded(String::new());
    let _cut_short = write!(text, "{shown}");
    text.0
}
