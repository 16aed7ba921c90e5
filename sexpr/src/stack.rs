//! Recursion over code and data of any depth.

/// Runs one step of a recursion, on a new stack segment if the current one is nearly full.
pub(crate) fn grow_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 10, 2 << 20, step)
}
