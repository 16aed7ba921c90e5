//! Recursion over data of any depth.

/// A step may use so much stack before it calls `deep` again.
const RED_ZONE_BYTES: usize = 128 << 10;
const SEGMENT_BYTES: usize = 4 << 20;

/// Runs one step of a recursion, on a fresh heap-allocated stack if this one is nearly full.
#[inline]
pub(crate) fn deep<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RED_ZONE_BYTES, SEGMENT_BYTES, step)
}
