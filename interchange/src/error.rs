//! The errors of an import or export, and the wording that their messages share. A [`BadRecord`]
//! concerns one record, and `--skip-bad` leaves that record out. A [`FileError`] concerns the whole
//! file, and nothing skips it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use atomspace::Session;

use crate::conventions::is_stdio;

/// A record that cannot be imported. `--skip-bad` leaves it out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRecord {
    /// The file.
    pub path: PathBuf,
    /// Where the record starts.
    pub place: Place,
    /// What is wrong with it.
    pub cause: String,
}

/// The outcome of reading a part of a record. The error becomes the `cause` of a [`BadRecord`].
pub(crate) type RecordResult<T> = Result<T, String>;

/// A position in a file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In text.
    Line(u64),
    /// In a binary file.
    Row(u64),
}

/// A file that cannot be read or written as a whole.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// Where in it the fault showed, if that is known.
    pub place: Option<Place>,
    /// What is wrong.
    pub fault: Fault,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The system could not read or write it.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It breaks the rules of its format. The source is the parser's own error.
    #[error("{0}")]
    Malformed(#[source] Box<dyn Error + Send + Sync>),
    /// It has a format that is not read.
    #[error("it is {name}, which is not read\nhelp: {help}")]
    OtherFormat {
        /// What the format is called.
        name: &'static str,
        /// How to get a file that is read.
        help: &'static str,
    },
    /// It can be read in several ways, which give different atoms.
    #[error(
        "cannot tell {question}{}\nhelp: give the options that fit",
        list_readings(readings)
    )]
    Ambiguous {
        /// What the file leaves open.
        question: String,
        /// The ways to read it.
        readings: Vec<Reading>,
    },
    /// Two records give one atom different values under one key.
    #[error(
        "{atom} has another {} here than {earlier}\n\
         help: give --repeats sum, count, first, last or list{other_help}",
        quoted(key)
    )]
    Repeated {
        /// The atom, as text.
        atom: String,
        /// The name of the key.
        key: String,
        /// Where the atom's first record is.
        earlier: String,
        /// What else may be meant.
        other_help: &'static str,
    },
    /// The file or the data does not fit what was asked for.
    #[error("{cause}\nhelp: {help}")]
    Mismatch {
        /// What does not fit.
        cause: String,
        /// What would.
        help: String,
    },
}

/// One way to read an ambiguous file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// The options that choose it.
    pub options: String,
    /// What the first rows become.
    pub rows: Vec<String>,
}

fn list_readings(readings: &[Reading]) -> String {
    let mut text = String::new();
    for reading in readings {
        text += &format!("\n  with {}", reading.options);
        for row in &reading.rows {
            text += &format!("\n    {row}");
        }
    }
    text
}

impl Fault {
    pub(super) fn malformed(source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Malformed(source.into())
    }

    pub(super) fn mismatch(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Mismatch {
            cause: cause.into(),
            help: help.into(),
        }
    }

    pub(super) fn in_file(self, path: &Path) -> atomspace::Error {
        FileError {
            path: path.into(),
            place: None,
            fault: self,
        }
        .into()
    }

    pub(super) fn at(self, path: &Path, place: Place) -> atomspace::Error {
        FileError {
            path: path.into(),
            place: Some(place),
            fault: self,
        }
        .into()
    }
}

impl BadRecord {
    pub(super) fn new(path: &Path, place: Place, cause: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            place,
            cause: cause.into(),
        }
    }
}

/// A file and a place in it, as messages start with them.
pub(crate) fn location(path: &Path, place: Option<Place>) -> String {
    let file = if is_stdio(path) {
        "(standard stream)".into()
    } else {
        path.to_string_lossy()
    };
    match place {
        Some(Place::Line(line)) => format!("{file}:{line}"),
        Some(Place::Row(row)) => format!("{file}: row {row}"),
        None => file.into_owned(),
    }
}

/// The start of a cell, in backquotes, for a message.
pub(crate) fn quoted(cell: &str) -> String {
    let start: String = cell.chars().take(40).collect();
    let ellipsis = if start.len() < cell.len() { "..." } else { "" };
    format!("`{}{ellipsis}`", start.replace(char::is_control, " "))
}

/// A number with its noun, as in `1 row` and `2 rows`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn check_interrupt(session: &Session) -> atomspace::Result<()> {
    if session.is_interrupted() {
        return Err(atomspace::WaitError::Interrupted.into());
    }
    Ok(())
}

impl fmt::Display for BadRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}: {}",
            location(&self.path, Some(self.place)),
            self.cause
        )
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", location(&self.path, self.place), self.fault)
    }
}

impl Error for BadRecord {}

impl Error for FileError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.fault {
            Fault::Io(cause) => Some(cause),
            Fault::Malformed(cause) => Some(&**cause),
            _ => None,
        }
    }
}

impl From<BadRecord> for atomspace::Error {
    fn from(record: BadRecord) -> Self {
        Self::foreign(record)
    }
}

impl From<FileError> for atomspace::Error {
    fn from(error: FileError) -> Self {
        Self::foreign(error)
    }
}
