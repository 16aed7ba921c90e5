//! Thresholds and launch sizes. Those for GPUs were chosen on NVIDIA's H100.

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
/// The levels of a breadth-first search that run before the host looks whether it has ended.
pub(crate) const BFS_LEVELS_PER_CHECK: usize = 8;
/// Its groups for each compute unit.
pub(crate) const BFS_GROUPS_PER_UNIT: usize = 8;
