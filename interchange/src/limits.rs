//! The limits of what is read and written. The manual states them.

/// The most bytes in a line, or in a record that spans lines.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// A double holds every integer up to this one. A column with larger integers stays text.
pub const MAX_EXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;

/// The separator, header and layout of a text are found from this many of its first lines.
pub const SAMPLE_LINES: usize = 10_000;

/// The sample ends early once it has this many bytes.
pub const SAMPLE_BYTES: usize = 4 << 20;

/// The most bytes in the header of a `.npy` file.
pub const MAX_NPY_HEADER_BYTES: usize = 1 << 16;

/// The most lines of Turtle in which no triple ends.
pub const MAX_TRIPLE_LINES: u64 = 1 << 20;
