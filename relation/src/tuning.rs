//! Thresholds and batch sizes.

/// The candidates of one piece of a step on the CPU. Its batch stays in the first two caches.
pub(crate) const PIECE_LEN: usize = 2048;
/// An intersection gallops through a list that is this many times as long as the other.
pub(crate) const GALLOP_RATIO: usize = 24;
/// A trie's keys get a rank table if it takes at most this many words for each key.
pub(crate) const MAX_RANK_WORDS_PER_KEY: usize = 64;
/// Below this many rows, sorting them as they are beats a counting sort.
pub(crate) const MIN_COUNTING_SORT_ROWS: usize = 4096;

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

/// A query may fill this much memory before the system is asked how much there is.
pub(crate) const UNCHECKED_BYTES: usize = 32 << 20;
