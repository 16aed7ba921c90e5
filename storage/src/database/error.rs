//! Why a database could not be opened.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Fault, StorageError};

/// Why a database could not be opened. The file is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum OpenError {
    #[error(
        "{path}: the database is open elsewhere, and a writer needs it alone; to share it, use --read-only or `atomese serve`"
    )]
    Locked { path: PathBuf },
    #[error("{path}: there is no such database")]
    Missing { path: PathBuf },
    #[error("{path}: this is not an Atomese database")]
    Foreign { path: PathBuf },
    #[error(
        "{path}: this is a RocksDB database, which Atomese cannot read; \
         have OpenCog write its atoms to a FileStorageNode, and load that file"
    )]
    RocksDb { path: PathBuf },
    #[error("{path}: the database is cut off or damaged; restore it from a copy")]
    Damaged { path: PathBuf },
    #[error(
        "{path}: the database has format {format}, which this release does not read; use a newer release"
    )]
    NewerFormat { path: PathBuf, format: u64 },
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
    /// The file is sound, but its contents could not be brought into this process.
    #[error(transparent)]
    Loading(atomspace::Error),
}

impl OpenError {
    pub(super) fn of_io(path: &Path, source: io::Error) -> Self {
        let path = path.into();
        match source.kind() {
            ErrorKind::WouldBlock => Self::Locked { path },
            ErrorKind::UnexpectedEof | ErrorKind::InvalidData => Self::Damaged { path },
            _ => Self::Io { path, source },
        }
    }

    pub(super) fn of_redb(path: &Path, cause: redb::Error) -> Self {
        match cause {
            redb::Error::Io(source) => Self::of_io(path, source),
            _ => Self::Damaged { path: path.into() },
        }
    }

    pub(crate) fn while_loading(path: &Path, cause: atomspace::Error) -> Self {
        if StorageError::of(&cause).is_some_and(|error| matches!(error.fault, Fault::Damaged)) {
            Self::Damaged { path: path.into() }
        } else {
            Self::Loading(cause)
        }
    }
}

impl From<OpenError> for atomspace::Error {
    fn from(error: OpenError) -> Self {
        Self::foreign(error)
    }
}
