//! Thresholds, cache sizes and cut-offs. They trade speed against memory.

use std::time::Duration;

// Data

/// The fewest new candidates between two runs of the cycle collector, so that a small heap is not
/// scanned all the time.
pub(crate) const MIN_COLLECTION_INTERVAL: usize = 1024;
/// How many mutated pairs may keep their original halves alive. Past this, new pairs are made
/// mutable from the start, which is slower but wastes nothing.
pub(crate) const MAX_SHADOWED_PAIRS: usize = 1 << 14;
/// Freed pairs that a thread keeps for reuse, which saves calls to the allocator.
pub(crate) const MAX_FREE_PAIRS: usize = 1 << 14;
/// How deep dropping recurses before it defers the rest, so that it needs little stack.
pub(crate) const MAX_DROP_DEPTH: usize = 48;
/// Comparisons that `equal?` makes before it pays for a set that detects cycles.
pub(crate) const STEPS_BEFORE_CYCLE_CHECK: usize = 1 << 16;
/// Parts of a key that are hashed. The bound also ends the hashing of cyclic keys.
pub(crate) const MAX_HASHED_PARTS: usize = 64;
/// Bytes that are printed before the size of the whole value is checked, which takes a walk.
pub(crate) const BYTES_BEFORE_SIZE_CHECK: usize = 1 << 18;
/// Lists that are spliced before the size of the whole argument is checked, which takes a walk.
pub(crate) const LISTS_BEFORE_SIZE_CHECK: usize = 1 << 16;
/// The buffer of standard output and of a file that is read.
pub(crate) const PORT_BUFFER_BYTES: usize = 1 << 16;

// The compiler

/// Operands of a sum or product that is compiled to ops. A longer one is an ordinary call.
pub(crate) const MAX_INLINE_OPERANDS: usize = 8;
/// Loops with fewer variables than this update them in place. The test for that is quadratic.
pub(crate) const IN_PLACE_LOOP_VARIABLES: usize = 16;

// The machine

/// Slots in the direct-mapped cache in front of a thread's table of compiled code.
pub(crate) const RECENT_CODE_SLOTS: usize = 256;
/// Compiled procedures that a thread keeps. The table is emptied when it is full.
pub(crate) const MAX_COMPILED_PROCEDURES: usize = 1 << 14;
/// Up to this depth, a tail call into a library keeps its frame, so that errors have a location.
pub(crate) const MAX_RETAINED_TAIL_FRAMES: usize = 256;
/// Fibers that a machine keeps for later calls from native code.
pub(crate) const MAX_SPARE_FIBERS: usize = 64;
/// A fiber with more registers than this is freed, and not kept for reuse.
pub(crate) const MAX_SPARE_REGISTERS: usize = 4096;
/// Machines that a thread keeps for `scm:` callbacks, along with their compiled code.
pub(crate) const MAX_SPARE_VMS: usize = 8;

// Native stacks and threads

/// The size of a segment that is added to the native stack for nested calls.
pub(crate) const STACK_SEGMENT_BYTES: usize = 8 << 20;
/// A nested call moves to a new segment when less stack than this is left.
pub(crate) const STACK_RED_ZONE_BYTES: usize = 256 << 10;
/// The first stack of a thread that a script starts.
pub(crate) const THREAD_STACK_BYTES: usize = 4 << 20;
/// How long interrupted threads get to notice, before the interrupt is withdrawn.
pub(crate) const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
