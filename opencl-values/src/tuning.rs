//! Thresholds and launch sizes. Those for GPUs were chosen on NVIDIA's H100.

use std::time::Duration;

// Fused kernels.

/// The work-items in a group, unless the device or a kernel allows fewer.
pub(crate) const GROUP_SIZE: usize = 256;
/// A pack repeats the steps' code for each of its elements. Past this many steps, memory is not the
/// limit, and packing would only slow the build.
pub(crate) const MAX_PACKED_STEPS: usize = 64;
/// The same, for steps that call the maths library.
pub(crate) const MAX_PACKED_COSTLY_STEPS: usize = 2;
/// While each item has no more packs than this, one group beats a second launch.
pub(crate) const MAX_SINGLE_GROUP_PACKS: usize = 8;
/// About as many groups as a large GPU runs at once.
pub(crate) const GROUPS_IN_ONE_WAVE: usize = 1024;
/// A reduction of up to this length has no more groups than that.
pub(crate) const MAX_ONE_WAVE_LEN: usize = 1 << 24;
/// The groups of a longer reduction. They keep a large GPU busy to the end.
pub(crate) const MAX_REDUCING_GROUPS: usize = 4096;
/// The groups of a scan, each of which sums the totals of those before it.
pub(crate) const MAX_SCANNING_GROUPS: usize = 2048;
/// The fewest elements that are worth a turn of one core of a CPU device.
pub(crate) const MIN_CPU_CHUNK_LEN: usize = 8192;
/// In a reduction along an axis, an item takes at least so many terms if it can.
pub(crate) const MIN_TERMS_PER_ITEM: usize = 8;
/// It takes at most so many, which bounds the rounding error.
pub(crate) const MAX_TERMS_PER_ITEM: usize = 8192;
/// The results that one group of it computes side by side.
pub(crate) const MAX_RESULTS_ACROSS: usize = 64;
/// A program that makes ever new formulas must not fill the driver with old ones.
pub(crate) const MAX_CACHED_GENERATED_PROGRAMS: usize = 2048;

// Streaming a kernel through too small a budget.

/// The positions of a piece, if there is room. With fewer, calls to the driver limit the speed.
pub(crate) const PIECE_LEN: usize = 1 << 19;
/// With room for fewer than this, the kernel runs on the CPU.
pub(crate) const MIN_PIECE_LEN: usize = 256;
/// A piece is longer only to hold whole slabs of an axis, and then no longer than this.
pub(crate) const MAX_PIECE_LEN: usize = 1 << 25;

// Routines.

/// From this many queries on, scoring them in tiles is quicker than one by one.
pub(crate) const MIN_TILED_QUERIES: usize = 4;
/// From so many queries on, matrix units sift the rows before any is scored.
pub(crate) const MIN_SIFTED_QUERIES: usize = 96;
/// Each round of sifting has seen up to so many times the rows of the one before, and scores about that times k.
pub(crate) const MAX_SIFTING_GROWTH: usize = 8;
/// Up to this length, a sort's time is that of its launches. It then starts from shorter runs, and merges many at once.
pub(crate) const MAX_SHORT_SORT_LEN: usize = 1 << 19;
pub(crate) const SHORT_SORT_RUN: usize = 1024;
/// Up to this many indices, counting those before each is the quickest sort.
pub(crate) const MAX_RANKED_INDICES: usize = 4096;
/// The parts into which a product's inner side is split at most, and the terms of each at least.
pub(crate) const MAX_PRODUCT_PARTS: usize = 512;
pub(crate) const MIN_PART_TERMS: usize = 128;

/// What the tile of a product costs besides its terms, in terms.
pub(crate) struct TileCosts {
    /// The tiles that one compute unit works on at a time.
    pub groups_per_unit: usize,
    pub storing: usize,
    /// Adding it to the other parts.
    pub adding: usize,
}

pub(crate) const PLAIN_TILE_COSTS: TileCosts = TileCosts {
    groups_per_unit: 2,
    storing: 32,
    adding: 36,
};
pub(crate) const UNIT_TILE_COSTS: TileCosts = TileCosts {
    groups_per_unit: 1,
    storing: 350,
    adding: 500,
};
/// The levels of a breadth-first search that run before the host looks whether it has ended.
pub(crate) const BFS_LEVELS_PER_CHECK: usize = 8;
/// Its groups for each compute unit.
pub(crate) const BFS_GROUPS_PER_UNIT: usize = 8;

// Graph algorithms.

/// The entries that one team takes at a time, at most.
pub(crate) const PIECE_ENTRIES: usize = 128;
/// The groups of a kernel that loops over its work, for each compute unit.
pub(crate) const GRAPH_GROUPS_PER_UNIT: usize = 8;
/// The groups that count triangles. Each takes every so many nodes, and with fewer some would end late.
pub(crate) const TRIANGLE_GROUPS: usize = 1 << 16;
/// The rounds of peeling, and of relaxing edges, that run before the host looks whether they have ended.
pub(crate) const ROUNDS_PER_CHECK: usize = 32;
pub(crate) const RELAXATIONS_PER_CHECK: usize = 4;
/// The steps of all walks in one launch. An interrupt takes effect between two.
pub(crate) const STEPS_PER_LAUNCH: usize = 32;
/// The terms of a sparse product that are sorted at a time.
pub(crate) const MAX_SORTED_TERMS: usize = 1 << 26;
/// In the time of a round with little work, one core follows so many entries, and a GPU so many pieces.
pub(crate) const ENTRIES_PER_ROUND: usize = 1024;
pub(crate) const PIECES_PER_ROUND: usize = 1 << 16;
/// Any graph may take so many rounds.
pub(crate) const FREE_ROUNDS: usize = 512;

// Joins.

/// The candidates of one work-item that counts them, and of one that writes rows.
pub(crate) const COUNTING_CHUNK_LEN: usize = 16;
pub(crate) const EXTENDING_CHUNK_LEN: usize = 2;
/// Those of one that marks them in a bit matrix.
pub(crate) const MARKING_CHUNK_LEN: usize = 8;
/// The bytes of a bit matrix that a device clears in the time in which it derives one sorted row.
pub(crate) const BYTES_CLEARED_PER_ROW_ON_GPU: usize = 8192;
pub(crate) const BYTES_CLEARED_PER_ROW_ON_CPU: usize = 512;
/// The chunks of one launch. An interrupt takes effect between two.
pub(crate) const JOIN_PIECE_CHUNKS_ON_GPU: usize = 1 << 24;
pub(crate) const JOIN_PIECE_CHUNKS_ON_CPU: usize = 1 << 16;

// Streams and the dispatcher.

/// The queues that one device runs kernels on.
pub(crate) const MAX_STREAMS: usize = 4;
/// The most commands between two markers of a stream.
pub(crate) const COMMANDS_PER_MARKER: u64 = 64;
/// Callers wait while more commands than this are in flight.
pub(crate) const MAX_COMMANDS_IN_FLIGHT: u64 = 2048;
/// They also wait while transfers keep more host memory alive than this.
pub(crate) const MAX_HOST_BYTES_IN_FLIGHT: usize = 256 << 20;
/// With this many commands in the backlog, a caller waits for the streams' lock.
pub(crate) const MAX_BACKLOG: usize = 64;
/// How often the dispatcher's thread starts held-back commands and retires ended ones.
pub(crate) const DISPATCHER_TICK: Duration = Duration::from_millis(10);
/// How long a caller spins for the streams' lock. It is longer than enqueueing a command takes.
pub(crate) const DISPATCHER_SPIN: Duration = Duration::from_micros(50);
/// Work that ends within this time is not worth interrupting.
pub(crate) const BRIEF_TIME: Duration = Duration::from_millis(1);
/// Nor is a transfer up to this size.
pub(crate) const BRIEF_BYTES: usize = 1 << 16;
/// A device reads this much of its own memory in the time that it takes to join two streams.
pub(crate) const LIGHT_DEVICE_BYTES: usize = 64 << 20;
/// The same for a transfer over the bus.
pub(crate) const LIGHT_TRANSFER_BYTES: usize = 2 << 20;

// Waiting.

/// How long a wait polls without sleeping. A CPU device needs the core for its own work.
pub(crate) const SPIN_ON_CPU: Duration = Duration::from_micros(200);
pub(crate) const SPIN_ON_GPU: Duration = Duration::from_millis(10);
/// The longest sleep between two polls.
pub(crate) const MAX_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// How many waits for a CPU device go to the driver, after a poll has lost its core.
pub(crate) const DRIVER_WAITS_AFTER_SLOW_POLL: u32 = 1024;
/// The sleep between two looks in a wait that nothing may interrupt.
pub(crate) const RECHECK_INTERVAL: Duration = Duration::from_micros(100);
/// At exit, a kernel that runs on for longer than this is left to die with the process.
pub(crate) const EXIT_GRACE: Duration = Duration::from_secs(5);

// Transfers.

/// With the streams and the queue for mapping, a device has 20 queues at most.
pub(crate) const MAX_TRANSFER_QUEUES: usize = 20 - MAX_STREAMS - 1;
/// The threads that work on one transfer. More only contend for the host's memory.
pub(crate) const MAX_COPY_THREADS: usize = 12;
/// With smaller chunks, the calls to the driver are what limits the speed.
pub(crate) const STAGING_CHUNK_BYTES: usize = 4 << 20;
/// Smaller transfers are over before the threads have started.
pub(crate) const MIN_PARALLEL_TRANSFER_BYTES: usize = 16 << 20;
/// One thread stages no faster than the driver does, but the driver stages one transfer at a time.
pub(crate) const MIN_STAGED_PIECE_BYTES: usize = 256 << 10;
/// Below this size, copying takes a CPU device less time than sharing.
pub(crate) const MIN_SHARED_BYTES: usize = 1 << 16;

// Memory.

/// The smallest size class of the pool.
pub(crate) const MIN_BLOCK_BYTES: usize = 256;
/// The spare memory that a device which shares the host's may keep.
pub(crate) const MAX_SPARE_BYTES_ON_CPU: u64 = 512 << 20;
/// A GPU's driver may put allocating off until the first use, when it is too late to make room.
/// Buffers from this size on are used at once.
pub(crate) const MIN_PROBED_BYTES: usize = 1 << 20;
/// From this size on, host memory is mapped in huge pages, which fault in several times faster.
pub(crate) const MIN_MAPPED_BYTES: usize = 4 << 20;
/// The mappings of finished downloads that wait for the next, and their size in all.
pub(crate) const MAX_SPARE_MAPPINGS: usize = 8;
pub(crate) const MAX_SPARE_MAPPED_BYTES: usize = 2 << 30;

// Caches.

/// The parts of one array that stay on the host after they were read.
pub(crate) const MAX_FETCHED_PARTS: usize = 16;
/// The store hands out a new copy of a short vector at each look, so the uploads of vectors up to
/// this length are found again by their contents.
pub(crate) const MAX_COMPARED_LEN: usize = 4096;
/// How many of those a device remembers.
pub(crate) const MAX_RECENT_UPLOADS: usize = 16;
/// The direct calls that a node remembers.
pub(crate) const MAX_RECENT_CALLS: usize = 8;
/// A remembered call keeps its arrays alive. Past this size, the kernel's time is what counts.
pub(crate) const MAX_RECENT_CALL_BYTES: usize = 1 << 19;
/// The users' programs that stay in memory after their last use.
pub(crate) const MAX_CACHED_PROGRAMS: usize = 256;
/// The size of the cache of binaries on disk.
pub(crate) const DEFAULT_BINARY_CACHE_BYTES: u64 = 256 << 20;
