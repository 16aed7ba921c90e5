//! Thresholds and block sizes. *Work* is counted in operations on single elements, on the CPU.

// Graphs and fusion.

/// The longest literal that needs no allocation. A graph costs more than so little arithmetic.
pub const MAX_INLINE_LITERAL: usize = 8;
/// The operations in one fused kernel. Longer kernels gain little, and take long to build.
pub(crate) const MAX_KERNEL_STEPS: usize = 256;
/// Up to this many nodes, a linear search is quicker than a hash table.
pub(crate) const MAX_LINEAR_SEARCH: usize = 16;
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
/// The work that takes about as long as starting a GPU and building a kernel.
pub(crate) const GPU_START_WORK: u64 = 1 << 32;
/// Uploading a vector costs about as much as reading it this many times on the CPU.
pub(crate) const READS_PER_UPLOAD: u8 = 3;
/// With this many steps for each uploaded vector, even one run of a fused kernel pays.
pub(crate) const STEPS_PER_UPLOAD: usize = 48;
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
/// From this many queries on, a search scores them with GEMM and not one by one.
pub(crate) const MIN_GEMM_QUERIES: usize = 4;
/// Below this mean length of a row, SpMV loses more to mispredicted row ends than it spends adding.
pub(crate) const SHORT_ROW: usize = 6;

// Buffers.

/// Below this size, allocators reuse memory that is mapped already, and huge pages do not pay.
pub(crate) const MIN_MAPPED_BYTES: usize = 32 << 20;
/// The entries that one core takes at a time while a CSR structure is built.
pub(crate) const CSR_CHUNK_LEN: usize = 1 << 16;
/// The buckets of rows in the first pass of that sort. Each is then sorted within the cache.
pub(crate) const MAX_CSR_BUCKETS: usize = 512;
/// The entries for each such bucket, at least.
pub(crate) const MIN_CSR_BUCKET_LEN: usize = 4096;
