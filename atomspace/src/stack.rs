//! Recursion over data of any depth.

/// Runs one step of a recursion, on a fresh heap-allocated stack if this one is nearly full.
#[inline]
pub(crate) fn deep<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, step)
}
