//! Recursion over data of any depth.

/// Runs one step of a recursion. If the thread's stack is nearly full, the step runs on a new
/// segment from the heap.
#[inline]
pub fn with_enough_stack<T>(step: impl FnOnce() -> T) -> T {
    const MIN_FREE_BYTES: usize = 128 << 10;
    const SEGMENT_BYTES: usize = 4 << 20;
    stacker::maybe_grow(MIN_FREE_BYTES, SEGMENT_BYTES, step)
}
