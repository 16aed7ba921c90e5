//! The limits of a join.

/// Variables in one query. Sets of them are bit masks.
pub const MAX_VARIABLES: usize = 128;
