//! What can go wrong in a join.

use crate::limits::MAX_VARIABLES;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a join could not be planned or run.
#[derive(Debug, thiserror::Error)]
#[allow(
    missing_docs,
    reason = "each variant's message shows what its fields mean"
)]
pub enum Error {
    /// The join was cancelled, or its device failed.
    #[error(transparent)]
    Backend(#[from] tensor::Error),
    #[error("a join has at most {MAX_VARIABLES} variables")]
    TooManyVariables,
    #[error("a relation of so many columns has at most {limit} rows")]
    TooManyRows { limit: usize },
    #[error("the query has 2^64 matches or more")]
    CountOverflow,
    #[error("the result would take more than the {} MiB of memory that are left for it", .limit >> 20)]
    OutOfMemory { limit: usize },
}
