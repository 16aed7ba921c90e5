//! Thresholds and batch sizes.

/// The candidates of one piece of a step on the CPU. Its batch stays in the first two caches.
pub(crate) const PIECE_LEN: usize = 2048;
/// An intersection gallops through a list that is this many times as long as the other.
pub(crate) const GALLOP_RATIO: usize = 24;
/// The same, where the other is in a bitmap, which is quicker to test than to merge with.
pub(crate) const BITMAP_GALLOP_RATIO: usize = 32;
/// A trie's keys get a rank table if it takes at most this many words for each key.
pub(crate) const MAX_RANK_WORDS_PER_KEY: usize = 64;

/// Below this many rows, a comparison sort beats a radix sort.
pub(crate) const MIN_RADIX_SORT_ROWS: usize = 256;
/// The rows that one core parts into buckets at a time.
pub(crate) const SORT_CHUNK_LEN: usize = 1 << 15;
/// The least mean number of rows in a bucket. Two copies of it stay in the second cache.
pub(crate) const BUCKET_LEN: usize = 4096;
/// The most bits that choose a bucket. With more, a chunk has too few rows for each.
pub(crate) const MAX_BUCKET_BITS: u32 = 10;
/// The most bits of one pass within a bucket. Its counts stay in the first cache.
pub(crate) const MAX_DIGIT_BITS: u32 = 11;
/// A bucket's passes take this many bits more than its rows need to differ in, so that few tie.
pub(crate) const SPARE_SORT_BITS: u32 = 8;

/// The rows that stand for a step's result while it is planned.
pub(crate) const SAMPLE_LEN: usize = 96;
/// The partial orders that the planner extends at each length.
pub(crate) const BEAM_WIDTH: usize = 10;
/// An order is reused until a relation has grown or shrunk by this factor.
pub(crate) const REPLAN_RATIO: usize = 4;
/// The cost of finding a list for one row, where one candidate costs 1. It is a cache miss or two.
pub(crate) const LOOKUP_COST: f64 = 3.0;
/// The cost of writing one row of a batch, on the same scale.
pub(crate) const ROW_COST: f64 = 2.0;
/// One unit of that cost, in the tensor runtime's operations on single elements.
pub(crate) const WORK_PER_COST: f64 = 16.0;
/// The cost of sorting one id of a row, on the planner's scale.
pub(crate) const SORT_COST: f64 = 2.0;

/// Unless a device is asked for, work that costs less than this stays on the CPU, wherever its data
/// is. It would end there before a device had answered a few times.
pub(crate) const MIN_DEVICE_COST: f64 = 16_384.0;
/// Fewer rows than this are sorted on the CPU even if a device is asked for.
pub(crate) const MIN_DEVICE_SORT_ROWS: usize = 1024;
/// A join whose relations would fit a device only after more halvings than this runs on the CPU.
pub(crate) const MAX_HALVINGS: u32 = 12;
/// The ids whose median is where a variable's range is halved.
pub(crate) const PIVOT_SAMPLE_LEN: usize = 255;

/// A query may fill this much memory before the system is asked how much there is.
pub(crate) const UNCHECKED_BYTES: usize = 32 << 20;

/// The cost of deriving one row by a rule, on the planner's scale.
pub(crate) const DERIVED_ROW_COST: f64 = 8.0;
/// The bytes of fresh memory that the CPU clears in the time in which it derives one sorted row.
pub(crate) const BYTES_CLEARED_PER_ROW: usize = 128;
/// A level of a growing relation is at least this many times as large as the next.
pub(crate) const LEVEL_RATIO: usize = 2;
/// The levels that one step subtracts. A device's step has room for no more.
pub(crate) const MAX_SUBTRACTED_LEVELS: usize = 5;
/// A rule's rows are gathered with their repeats until they are so many.
pub(crate) const MIN_DISTINCT_ROWS: usize = 1 << 23;
/// A clause filters a part of its rule if it is this many times as small as the part's relations.
pub(crate) const FILTERING_CLAUSE_RATIO: usize = 8;
/// The rows of a bit matrix that one core lists at a time.
pub(crate) const BIT_ROWS_PER_TASK: usize = 256;
/// What one id of a derived row takes: in its column, in a trie, and while it is sorted.
pub(crate) const BYTES_PER_LISTED_ID: usize = 20;
/// The mean number of bits in a matrix's rows from which a program is condensed.
pub(crate) const MIN_CONDENSED_ROW_BITS: usize = 12;
/// How many words of a row are cleared and scanned in the time that sorting one bit takes.
pub(crate) const WORDS_PER_SORTED_BIT: usize = 4;
