//! Sizes that trade memory against speed. None of them changes the atoms or rows that result.

/// The buffer of a file that is read or written, and the part of it that shows its format.
pub const BUFFER_BYTES: usize = 1 << 16;

/// A batch is full at this many records, which is enough for bulk insertion to use all cores.
pub const BATCH_ROWS: usize = 1 << 16;

/// A batch of long records is full at this many bytes of names and cells.
pub const BATCH_BYTES: usize = 32 << 20;

/// The delimited text that one thread splits at a time.
pub const PIECE_BYTES: usize = 2 << 20;

/// The records of a batch that one thread adds to the space at a time.
pub const CHUNK_ROWS: usize = 4096;

/// Edges are added as rows once they and their keys have this many cells, which bounds the memory
/// that sorting them takes.
pub const MAX_GATHERED_CELLS: usize = 1 << 27;

/// A larger file is read again for each pass, unless its atoms will stay in memory anyway.
pub const MAX_HELD_BYTES: u64 = 64 << 20;

/// An import of a large file into a store saves and frees its atoms after this many batches.
pub const BATCHES_PER_SAVE: usize = 16;

/// The numbers in a batch of an array's rows.
pub const NPY_BATCH_NUMBERS: usize = 1 << 23;

/// The same, when all batches stay in memory. A value column is copied each time that a batch makes
/// it grow, so these batches are as large as memory can hold twice.
pub const NPY_HELD_BATCH_NUMBERS: usize = 1 << 29;

/// The bytes of an array that are read from a stream at a time. A file that is shorter than its
/// header claims then takes no more memory than its real size.
pub const NPY_STREAM_BYTES: usize = 1 << 20;

/// The bytes of an array that one thread reads from a regular file at a time.
pub const NPY_PARALLEL_BYTES: usize = 8 << 20;

/// The first rows of Arrow's columns, from which the layout is chosen.
#[cfg(feature = "arrow")]
pub const ARROW_SAMPLE_ROWS: usize = 2048;

/// The bytes of Arrow's columns that one thread reads at a time, unless `BATCH_ROWS` rows have fewer.
#[cfg(feature = "arrow")]
pub const ARROW_PIECE_BYTES: usize = 8 << 20;

/// The rows of Parquet that Arrow decodes at a time.
#[cfg(feature = "parquet")]
pub const PARQUET_BATCH_ROWS: usize = 2048;

/// A row group that is written ends at about this many elements, which are all in memory at once.
#[cfg(feature = "parquet")]
pub const ROW_GROUP_ELEMENTS: usize = 1 << 22;

/// A row group of narrow rows ends at this many rows.
#[cfg(feature = "parquet")]
pub const ROW_GROUP_ROWS: usize = 1 << 18;

/// An export reports its progress after this many rows.
pub const PROGRESS_ROWS: usize = 1024;
