//! The limits of the Scheme evaluator. A script that passes one gets an error.

// Data

/// Items in a list, vector or string that is made from a given length.
pub(crate) const MAX_LENGTH: usize = 1 << 27;
/// Dimensions of an array.
pub(crate) const MAX_ARRAY_RANK: usize = 64;
/// Bits in an exact number: about five million decimal digits.
pub(crate) const MAX_NUMBER_BITS: u64 = 1 << 24;
/// Bytes in a string that is made by joining others, or in a bytevector that is read.
pub(crate) const MAX_STRING_BYTES: usize = 1 << 31;
/// Bytes in the printed text of one value.
pub(crate) const MAX_PRINTED_BYTES: usize = 1 << 31;

// Code

/// Nesting of code, where each step of a macro counts as one level.
pub(crate) const MAX_CODE_DEPTH: usize = 10_000;
/// Nesting of one pattern or template of a macro.
pub(crate) const MAX_RULE_DEPTH: usize = 200;
/// Forms that one step of a macro produces.
pub(crate) const MAX_EXPANSION_FORMS: usize = 1 << 20;

// Threads

/// Registers of one thread: 256 MiB, or about five million frames.
pub(crate) const MAX_REGISTERS: usize = 1 << 24;
/// Segments that are added to one thread's native stack: 256 MiB.
pub(crate) const MAX_STACK_SEGMENTS: usize = 32;
/// Running threads that one interpreter's scripts have started.
pub(crate) const MAX_THREADS: usize = 4096;

// `format`

/// The width or repeat count of a directive.
pub(crate) const MAX_FORMAT_WIDTH: usize = 1 << 20;
/// Nesting of bracket directives.
pub(crate) const MAX_FORMAT_DEPTH: usize = 32;

// `(opencog)`

/// Items in the lists among one call's arguments, each counted as often as it appears.
pub(crate) const MAX_SPLICED_ITEMS: usize = 1 << 28;
/// Nesting of those lists.
pub(crate) const MAX_SPLICED_DEPTH: usize = 1 << 20;
/// Nesting of the lists that are given to `SexprAst`.
pub(crate) const MAX_SEXPR_AST_DEPTH: usize = 1000;
