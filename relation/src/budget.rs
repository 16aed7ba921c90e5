//! Refuses a result before it exhausts memory.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sysinfo::{MemoryRefreshKind, System};

use crate::error::{Error, Result};
use crate::tuning::UNCHECKED_BYTES;

/// More than any memory, and so little that no sum of charges overflows.
const MAX_CHARGE: usize = usize::MAX >> 12;

/// The memory that one query may fill. Its threads share it.
///
/// By default it is half of what the host or its container has available.
#[derive(Default)]
pub struct MemoryBudget {
    limit: OnceLock<usize>,
    used: AtomicUsize,
}

impl MemoryBudget {
    /// A budget of so many bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit.into(),
            used: AtomicUsize::new(0),
        }
    }

    /// Counts bytes that are about to be allocated.
    pub fn charge(&self, bytes: usize) -> Result<()> {
        let bytes = bytes.min(MAX_CHARGE);
        let used = self.used.fetch_add(bytes, Relaxed) + bytes;
        if used <= UNCHECKED_BYTES && self.limit.get().is_none() {
            return Ok(());
        }
        let limit = *self.limit.get_or_init(|| available_bytes() / 2);
        if used > limit {
            return Err(Error::OutOfMemory { limit });
        }
        Ok(())
    }

    /// Fails if there is no room for so many more bytes. They are not counted.
    pub fn check(&self, bytes: usize) -> Result<()> {
        let outcome = self.charge(bytes);
        self.refund(bytes.min(MAX_CHARGE));
        outcome
    }

    /// Counts bytes that were charged, and have been freed.
    pub fn refund(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

fn available_bytes() -> usize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let mut available = system.available_memory();
    if let Some(container) = system.cgroup_limits() {
        available = available.min(container.total_memory.saturating_sub(container.rss));
    }
    available.try_into().unwrap_or(usize::MAX)
}
