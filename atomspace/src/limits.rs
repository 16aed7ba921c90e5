//! The limits of the store and of execution. Input past one of them gets [`Error::Limit`].
//!
//! [`Error::Limit`]: crate::Error::Limit

/// Atoms alive in one process.
pub(crate) const MAX_ATOMS: usize = (1 << 31) - 1;
/// Members of one link, and bytes in one name.
pub(crate) const MAX_ATOM_SIZE: usize = 1 << 30;
/// Types declared at run time.
pub(crate) const MAX_DECLARED_TYPES: usize = 4096;
/// Scopes inside each other that use an outer one's variables.
pub(crate) const MAX_SCOPE_DEPTH: usize = 256;
/// Terms with variables that one scope may hold, counted once for each inner scope they are in.
pub(crate) const MAX_SCOPE_TERMS: usize = 1 << 22;
/// Parts of one type restriction, counted as often as they are used. It also ends a circular one.
pub(crate) const MAX_RESTRICTION_PARTS: usize = 1 << 12;
/// How far an increment may lengthen a counter.
pub(crate) const MAX_COUNTER_LEN: usize = 1 << 24;
/// Links that are being executed inside each other on one thread.
pub(crate) const MAX_EXECUTION_DEPTH: usize = 200_000;
/// Elements of a vector that a formula makes from nothing.
pub(crate) const MAX_GENERATED_LEN: usize = 1 << 32;
/// Threads that one `Parallel` or `ExecuteThreaded` starts, and such threads alive in one process.
pub(crate) const MAX_THREADS: usize = 4096;
/// Threads of an `ExecuteThreaded` that names no number. Up to so many jobs may wait for each other.
pub(crate) const DEFAULT_JOB_THREADS: usize = 256;
/// Elements in one sample of a `RandomStream`.
pub(crate) const MAX_RANDOM_STREAM_LEN: usize = 1 << 28;
/// Arrays and objects inside each other in the text that `JsonSplit` reads.
pub(crate) const MAX_JSON_DEPTH: usize = 10_000;
/// Clauses and tests of one query.
pub(crate) const MAX_CLAUSES: usize = 4096;
/// Atoms in one query's body, each counted as often as it is used.
pub(crate) const MAX_PATTERN_TERMS: usize = 1 << 20;
/// Links above a variable in one clause. Recursion over so many fits in the stack's reserve.
pub(crate) const MAX_TERM_DEPTH: usize = 64;

/// The edges of one random walk. Its table has a named column for each.
pub(crate) const MAX_WALK_STEPS: usize = 1 << 20;

/// Rows, columns, and entries of a sparse matrix.
pub(crate) const MAX_MATRIX_EXTENT: usize = tensor::limits::MAX_EXTENT;
/// Axes of an array.
pub(crate) const MAX_AXES: usize = 32;

/// Atoms that a session keeps alive in its relation cache.
pub(crate) const MAX_CACHED_CANDIDATES: usize = 1 << 23;

/// How long a thread waits for a transaction that changes nothing.
pub(crate) const MAX_IDLE_TRANSACTION_SECONDS: u64 = 60;

/// Bytes in one record of a data file or of the wire.
pub const MAX_RECORD_BYTES: usize = 1 << 31;
/// The largest power of ten that an exact numeral, such as `#e1e9`, may have.
pub(crate) const MAX_EXACT_EXPONENT: u32 = 100_000;

/// Forms inside each other in a `select`.
pub(crate) const MAX_SELECT_DEPTH: usize = 100;
/// Its clauses, their terms, and its outputs together.
pub(crate) const MAX_SELECT_TERMS: usize = 2048;
/// Members of an unordered link in one of its clauses, which is matched in each order.
pub(crate) const MAX_UNORDERED_MEMBERS: usize = 6;

/// The members of all rows in one call of `add_rows`. An index has 32-bit offsets.
pub(crate) const MAX_LINK_ROW_MEMBERS: usize = 1 << 30;
/// Rounds of recursive rules that compute their members, and rounds of `saturate!`.
pub(crate) const MAX_OPEN_ROUNDS: usize = 100_000;
/// Atoms that `saturate!` adds, unless it is given another limit.
pub(crate) const MAX_SATURATED_ATOMS: usize = 10_000_000;
/// Ways through the `or` clauses of a rule that is part of a proof.
pub(crate) const MAX_RULE_BRANCHES: usize = 256;
