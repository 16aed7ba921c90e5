//! Runs a loop with the processor's widest vectors, and its instruction that counts bits.

/// Calls `work`, which must be `#[inline(always)]`, as must all that it calls in its loops.
///
/// The bound makes the closure an `FnOnce` and nothing more. Any other would be called through a
/// shim, which is not inlined, and so is compiled for the oldest processor.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}
