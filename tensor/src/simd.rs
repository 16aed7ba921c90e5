//! What any hot loop needs of the processor: its widest vectors, and hints to its caches.

/// Calls `work`, which must be `#[inline(always)]`, in code for the processor's widest vectors.
///
/// The bound matters. A closure that could also be `FnMut` is called through a shim, which may stay
/// outside that code.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Starts to load these items into the cache, and does not wait for them.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T]) {
    prefetch_bytes(items.as_ptr().addr(), size_of_val(items));
}

/// The same for any addresses. One that is not mapped does no harm.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn prefetch_bytes(address: usize, len: usize) {
    const CACHE_LINE: usize = 64;
    if let Some(simd) = pulp::x86::V1::try_new() {
        for offset in (0..len).step_by(CACHE_LINE) {
            let line = std::ptr::without_provenance(address + offset);
            simd.sse
                ._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
        }
    }
}

/// Other processors have no such hint in safe Rust.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch_bytes(_address: usize, _len: usize) {}
