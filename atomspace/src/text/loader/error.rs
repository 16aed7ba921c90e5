//! What can go wrong in loading, and where.

use std::ops::Range;
use std::path::PathBuf;

use crate::error::Error;
use crate::limits::MAX_RECORD_BYTES;
use crate::text::diagnostic::{self, SourceLine};
use crate::text::lexer::Unfinished;
use crate::types::{self, Type};

/// Why text could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each variant's message shows what its fields mean"
)]
pub enum LoadError {
    /// The file could not be opened or read.
    #[error("{source}: {path:?}")]
    Io {
        path: PathBuf,
        source: std::io::Error,
    },
    /// The text has zero bytes, or the byte order mark of another encoding.
    #[error("{} is UTF-16, UTF-32 or binary, not UTF-8", path.display())]
    WrongEncoding { path: PathBuf },
    /// [`load_text`](super::load_text) was given compressed bytes.
    #[error("{} is compressed with gzip", path.display())]
    Compressed { path: PathBuf },
    /// A compressed file was cut off. The records before the cut were loaded.
    #[error("{} ends in the middle of its gzip data", path.display())]
    TruncatedGzip { path: PathBuf },
    /// A record is faulty. The records before it were loaded.
    #[error("{fault}")]
    Record {
        #[source]
        fault: Box<Fault>,
        place: Box<Place>,
    },
    /// Loading was interrupted, or another thread's transaction kept it out.
    #[error(transparent)]
    Store(#[from] Error),
}

/// What is wrong with a record.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Fault {
    #[error("expected {expected}, but found `{}`", found.escape_debug())]
    Unexpected {
        expected: &'static str,
        found: String,
    },
    #[error("this bracket closes nothing")]
    StrayBracket,
    /// `is_last` says that no record seems to follow, so the file was probably cut off.
    #[error("the file ends before this bracket, or a string after it, is closed")]
    Unclosed { is_last: bool },
    #[error("this {what} never ends")]
    Unfinished { what: &'static str },
    #[error("the byte {0:#04x} is not UTF-8")]
    NotUtf8(u8),
    #[error("this record is longer than the limit of {MAX_RECORD_BYTES} bytes")]
    TooLong,
    #[error("{source}")]
    UnknownType { name: String, source: Error },
    #[error("the atom before this one is not closed: only an alist can follow inside it")]
    AtomNotClosed,
    #[error("an alist holds pairs: (cons KEY VALUE)")]
    NotAPair,
    #[error("an atom must stand here, not another value")]
    NotAnAtom,
    #[error("this is one argument too many")]
    ExtraArgument,
    #[error("an argument is missing before this bracket")]
    MissingArgument,
    #[error("stv takes a mean and a confidence, and ctv a count too")]
    BadTruthValue,
    #[error("expected one value")]
    NotOneValue,
    #[error("expected one atom, but found {0}")]
    NotOneAtom(usize),
    #[error("an atom in no space cannot be written with values or commands")]
    NeedsSpace,
    /// The store refused an atom or a value.
    #[error(transparent)]
    Refused(#[from] Error),
}

impl Fault {
    #[cold]
    pub(super) fn at(self, span: Range<usize>) -> Box<SpannedFault> {
        Box::new(SpannedFault { fault: self, span })
    }

    #[cold]
    pub(super) fn at_byte(self, position: usize) -> Box<SpannedFault> {
        self.at(position..position + 1)
    }
}

/// A fault, and the bytes of the window that it concerns.
pub(super) struct SpannedFault {
    pub fault: Fault,
    pub span: Range<usize>,
}

impl From<Unfinished> for Box<SpannedFault> {
    fn from(Unfinished { what, start }: Unfinished) -> Self {
        Fault::Unfinished { what }.at_byte(start)
    }
}

/// Where a fault lies.
#[derive(Debug)]
#[non_exhaustive]
pub struct Place {
    /// The file, or the name that the text was given.
    pub path: PathBuf,
    /// The number of the line, from 1.
    pub line: usize,
    /// The line, or the part of a very long one that lies around the fault.
    pub text: String,
    /// The faulty bytes of `text`. It is empty if the fault concerns no particular ones.
    pub span: Range<usize>,
}

/// The root that a type of this name would descend from, if its name tells.
pub(super) fn root_by_suffix(name: &str) -> Option<Type> {
    [types::Node, types::Link]
        .into_iter()
        .find(|root| name.ends_with(root.name()))
}

impl LoadError {
    /// Whether the text was cut off, and all records before the cut were loaded.
    pub fn is_truncation(&self) -> bool {
        match self {
            Self::TruncatedGzip { .. } => true,
            Self::Record { fault, .. } => matches!(**fault, Fault::Unclosed { is_last: true }),
            _ => false,
        }
    }

    /// What would be right.
    pub fn help(&self) -> Option<String> {
        const SAVE_AS_UTF8: &str = "save the file as UTF-8";
        let help = match self {
            _ if self.is_truncation() => {
                "the records before it were loaded; #:allow-truncated #t makes this a warning"
            }
            Self::WrongEncoding { .. } => SAVE_AS_UTF8,
            Self::Compressed { .. } => "unpack it first",
            Self::Record { fault, .. } => match &**fault {
                Fault::NotUtf8(_) => SAVE_AS_UTF8,
                Fault::UnknownType { name, .. } => return Some(help_for_unknown_type(name)),
                _ => return None,
            },
            _ => return None,
        };
        Some(help.into())
    }

    /// The message with its file, line, column, source line and help.
    pub fn report(&self, colour: bool) -> String {
        let help = self.help();
        diagnostic::report(
            &self.to_string(),
            self.source_line(),
            help.as_deref(),
            colour,
        )
    }

    /// The report of a truncation that was allowed.
    pub(super) fn warning(&self) -> String {
        let report = diagnostic::report(&self.to_string(), self.source_line(), None, false);
        report.replacen("error", "warning", 1) + "\n"
    }

    fn source_line(&self) -> Option<SourceLine<'_>> {
        match self {
            Self::Record { place, .. } if place.span != (0..0) => Some(SourceLine {
                file: place.path.to_string_lossy(),
                number: place.line,
                text: &place.text,
                marked: place.span.clone(),
            }),
            _ => None,
        }
    }
}

fn help_for_unknown_type(name: &str) -> String {
    match root_by_suffix(name) {
        Some(root) => format!(
            "declare it first, with (cog-declare-type! '{name} '{root}); \
             or give load-file #:declare-types #t"
        ),
        None if name.starts_with(char::is_uppercase) => {
            "declare a new type first, with cog-declare-type!".into()
        }
        None => "load-file reads only atoms and values; run Scheme with `load`".into(),
    }
}
