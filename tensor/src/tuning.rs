//! Thresholds and block sizes. *Work* is counted in operations on single elements, on the CPU.

use std::time::Duration;

// Graphs and fusion.

/// The longest literal that needs no allocation. A graph costs more than so little arithmetic.
pub const MAX_INLINE_LITERAL: usize = 8;
/// The operations in one fused kernel. Longer kernels gain little, and take long to build.
pub(crate) const MAX_KERNEL_STEPS: usize = 256;
/// Up to this many nodes, a linear search is quicker than a hash table.
pub(crate) const MAX_LINEAR_SEARCH: usize = 16;
/// In a replayed step, a device computes an array of up to this length again for each use, if that takes
/// no more than so many operations.
pub(crate) const MAX_INLINED_LEN: usize = 1 << 21;
pub(crate) const MAX_INLINED_STEPS: usize = 64;
/// Up to this length, a launch costs more than its arithmetic. Such elementwise work for a device
/// is deferred, so that it fuses with the formula that uses it.
pub(crate) const MAX_DEFERRED_LEN: usize = 1 << 16;
/// The operations that may be deferred.
pub(crate) const MAX_DEFERRED_OPERATIONS: u16 = 48;

// Placement.

/// The CPU finishes a shorter vector before a GPU has been told about it.
pub(crate) const MIN_GPU_LEN: usize = 1 << 18;
/// The same for the work of a routine.
pub(crate) const MIN_GPU_WORK: u64 = 1 << 20;
/// The same for one round of a loop, whose launches are queued and not waited for.
pub(crate) const MIN_GPU_ROUND_WORK: u64 = 1 << 17;
/// The work of one core in a second. 16 cores search 1M × 384 floats in 17.6 ms.
pub(crate) const WORK_PER_CORE_SECOND: f64 = 1.4e9;
/// The steps of a fused kernel that cost one unit of work. They use SIMD, within the L1 cache.
pub(crate) const STEPS_PER_WORK: u64 = 3;
/// The bytes that a kernel reads from memory for one unit of work.
pub(crate) const BYTES_PER_WORK: u64 = 4;
/// A GPU is started in the background once this much work could have used it. The caller does not
/// wait for that, but a small job should not pay for a driver's memory and for its teardown.
pub(crate) const MIN_WORK_FOR_START: u64 = 1 << 28;
/// It is also started when this much data is being loaded.
pub(crate) const MIN_ANTICIPATED_BYTES: usize = 64 << 20;
/// Loading the driver and making a context. For an H100 they take 400 to 690 ms.
pub(crate) const GPU_START_TIME: Duration = Duration::from_millis(550);
/// Building a program. For an H100 it takes 70 to 220 ms, unless its binary is cached.
pub(crate) const BUILD_TIME: Duration = Duration::from_millis(100);
/// How often a wait for the start looks for an interrupt.
pub(crate) const START_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The programs that are remembered as built. A full set is emptied.
pub(crate) const MAX_REMEMBERED_BUILDS: usize = 1024;
/// The work that uploading one byte is worth.
pub(crate) const WORK_PER_UPLOADED_BYTE: u64 = 2;
/// Data on a device draws host data of up to this many times its size to that device.
pub(crate) const MAX_UPLOAD_RATIO: usize = 64;
/// Smaller data on a device draws as much as data of this size does.
pub(crate) const MIN_RESIDENT_BYTES: usize = 1 << 10;
/// The work for one entry of a sparse product, whose reads are scattered.
pub const WORK_PER_ENTRY: usize = 8;
/// The work of following one edge in a graph search.
pub(crate) const WORK_PER_EDGE: usize = 64;
/// The work of sorting, for each element.
pub(crate) const WORK_PER_SORTED: usize = 200;
/// The work of one exponential.
pub(crate) const WORK_PER_EXPONENTIAL: usize = 2;
/// A loop that must give the same bits in every run goes to a GPU from this much work on.
pub(crate) const MIN_SETTLED_GPU_WORK: usize = 1 << 30;
/// The scores that a device holds at a time, until it has picked the best.
pub const MAX_BATCH_SCORES: usize = 1 << 27;
/// The columns of a dense product that SIMD computes for the price of one.
pub const COLUMNS_PER_WORK: usize = 4;

// The CPU back end.

/// The elements that one core takes at a time. The order of a sum depends on it.
pub(crate) const CHUNK_LEN: usize = 1 << 15;
/// The elements that a fused kernel's steps compute at a time. All steps fit the L1 cache.
pub(crate) const BLOCK_LEN: usize = 256;
/// The results that a reduction along an axis works on at a time. They fit the L1 cache.
pub(crate) const AXIS_BLOCK_LEN: usize = 1024;
/// The partial sums that are kept side by side, which lets a loop use SIMD.
pub(crate) const SUM_LANES: usize = 16;
/// The terms in one pass of GEMM. Their part of a panel stays in the L1 cache.
pub(crate) const GEMM_DEPTH: usize = 384;
/// The rows in one pass of GEMM. They stay in the L2 cache.
pub(crate) const GEMM_ROWS: usize = 96;
/// The terms that GEMM packs at a time.
pub(crate) const GEMM_SLAB: usize = 4 * GEMM_DEPTH;
/// A product with no more results than this shares its slabs among the cores, in so many parts at most.
pub(crate) const MAX_SPLIT_RESULTS: usize = 1 << 16;
pub(crate) const MAX_GEMM_PARTS: usize = 64;
/// The queries that are scored against one row while that is in the cache.
pub(crate) const PAIRED_QUERIES: usize = 8;
/// From this many queries on, a search scores them with GEMM and not one by one.
pub(crate) const MIN_GEMM_QUERIES: usize = 4;
/// Below this mean length of a row, SpMV loses more to mispredicted row ends than it spends adding.
pub(crate) const SHORT_ROW: usize = 6;

// Graph algorithms.

/// The nodes between two reports of progress.
pub(crate) const NODES_PER_CHECK: usize = 1 << 12;
/// The nodes that one core takes at a time, where each may have much work.
pub(crate) const NODES_PER_TASK: usize = 256;
/// The random walks that one core advances in turn.
pub(crate) const INTERLEAVED_WALKS: usize = 256;
/// After so many rejected draws, a step of node2vec weighs each edge.
pub const MAX_REJECTIONS: usize = 64;
/// The work of each algorithm for one entry, on R-MAT 20: of a search, of peeling cores, of Dijkstra's
/// algorithm, of counting triangles, and of Leiden.
pub(crate) const WORK_PER_VISITED: usize = 16;
pub(crate) const WORK_PER_PEELED: usize = 10;
pub(crate) const WORK_PER_RELAXED: usize = 90;
pub(crate) const WORK_PER_INTERSECTED: usize = 300;
pub(crate) const WORK_PER_CLUSTERED: usize = 500;
/// That of one step of a walk, and of one term of a sparse product.
pub(crate) const WORK_PER_STEP: usize = 30;
pub(crate) const WORK_PER_TERM: usize = 30;
/// With fewer entries, walks or terms, a GPU's many launches take longer than the CPU's work.
pub(crate) const MIN_GPU_ENTRIES: usize = 1 << 19;
pub(crate) const MIN_GPU_WALKS: usize = 1 << 14;
pub(crate) const MIN_GPU_TERMS: usize = 1 << 21;

// The Leiden algorithm. All but the last of these change its results.

/// A move must gain this share of the node's strength. So rounding cannot move nodes to and fro.
pub const MIN_GAIN: f64 = 1e-10;
/// The nodes of a level with so many entries decide in batches.
pub(crate) const MIN_BATCHED_ENTRIES: usize = 1 << 12;
/// The batches of one sweep. With fewer, more neighbours decide at once, and spoil each other's moves.
pub const LEIDEN_BATCHES: usize = 64;
/// Such a level has settled after so many sweeps.
pub const MAX_SWEEPS: usize = 32;
/// So it has after a sweep with only one move for so many nodes.
pub const NODES_PER_MOVE: usize = 128;
/// The nodes of a batch that one core takes at a time.
pub(crate) const DECISIONS_PER_TASK: usize = 32;

// The vector index. These were measured on 117,659 sentence embeddings of 384 numbers.

/// The most neighbours of a node, which fill two cache lines.
pub const INDEX_DEGREE: usize = 32;
/// The neighbours that pruning fills up to, so that the next few need no pruning.
pub const PRUNED_DEGREE: usize = 24;
/// A neighbour is dropped if its squared distance is so many times that from one that is kept.
pub const PRUNING_FACTOR: f32 = 1.1;
/// The beam of the search for a new node's neighbours.
pub const INSERTION_BEAM: usize = 40;
/// The most candidates among which a node's neighbours are chosen.
pub const MAX_CANDIDATES: usize = 256;
/// New nodes are linked in batches, of at most one for so many nodes. Those of a batch do not see each other.
pub(crate) const NODES_PER_INSERTED: usize = 50;
/// The nodes at which every search starts.
pub const ENTRY_NODES: usize = 64;
/// The candidates' distances must spread over so many times the error of their codes. Otherwise, as in a
/// tight cluster far from the mean, their order says little.
pub(crate) const MIN_SPREAD_IN_ERRORS: f32 = 10.0;
/// The fewest candidates that show that spread.
pub(crate) const MIN_BEAM: usize = 8;
/// A search that expands so many times the nodes that its filter's share explains is among rows that the filter
/// shuns. The tuning saw no such query, so it is searched exactly.
pub(crate) const MAX_DETOUR: usize = 16;
/// About how many nodes a search scores for each place in its beam.
pub(crate) const VISITS_PER_BEAM: usize = 16;
/// The work of scoring one node, for each of its numbers. Most of it is the wait for memory.
pub(crate) const NUMBERS_PER_WORK: usize = 4;
/// A node that is so many errors farther than the kth is not scored exactly.
pub(crate) const MAX_ERRORS: f32 = 6.0;
/// With fewer queries, or fewer new nodes, most of a GPU would be idle.
pub(crate) const MIN_GPU_QUERIES: usize = 128;
pub(crate) const MIN_GPU_INSERTIONS: usize = 1 << 14;
/// The queries that a device searches for, while the CPU scores the results of as many.
pub(crate) const QUERIES_PER_LAUNCH: usize = 3 << 13;

// Buffers.

/// Below this size, allocators reuse memory that is mapped already, and huge pages do not pay.
pub(crate) const MIN_MAPPED_BYTES: usize = 32 << 20;
/// The entries that one core takes at a time while a CSR structure is built.
pub(crate) const CSR_CHUNK_LEN: usize = 1 << 16;
/// The buckets of rows in the first pass of that sort. Each is then sorted within the cache.
pub(crate) const MAX_CSR_BUCKETS: usize = 512;
/// The entries for each such bucket, at least.
pub(crate) const MIN_CSR_BUCKET_LEN: usize = 4096;
