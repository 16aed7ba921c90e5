//! Numbers that tell things apart for the life of the process.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A number from 1 up that no other call has returned. Unlike an address, it is never reused.
///
/// Frames, continuations and threads can all pass from one session to another, so the counter
/// belongs to none of them.
#[inline]
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}
