//! A caching allocator with size classes. It counts a device's memory, and keeps that of dropped
//! buffers, since asking the driver costs as much as ten launches.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::memory::Allocation;
use crate::tuning::{MAX_SPARE_BYTES_ON_CPU, MIN_BLOCK_BYTES};
use crate::{DeviceInfo, DeviceKind};

/// Spare memory by size. Methods return the memory that they drop, to be released without the lock.
pub struct Pool {
    spare: BTreeMap<usize, Vec<Arc<Allocation>>>,
    max_spare_bytes: usize,
    pub spare_bytes: usize,
    /// All memory that the driver has given, spare or not.
    pub held: usize,
    pub peak: usize,
}

impl Pool {
    pub fn new(info: &DeviceInfo) -> Self {
        let max_spare_bytes = match info.kind {
            _ if info.checks_bounds() => 0,
            DeviceKind::Cpu => MAX_SPARE_BYTES_ON_CPU.min(info.memory / 4),
            _ => info.memory / 4,
        };
        Self {
            spare: BTreeMap::new(),
            max_spare_bytes: max_spare_bytes.try_into().unwrap_or(usize::MAX),
            spare_bytes: 0,
            held: 0,
            peak: 0,
        }
    }

    /// Rounds a size up by at most an eighth, so that similar sizes share blocks.
    pub fn size_class(bytes: usize) -> usize {
        let bytes = bytes.max(MIN_BLOCK_BYTES);
        bytes.next_multiple_of(1 << (bytes.ilog2() - 3))
    }

    /// Spare memory of exactly this size.
    pub fn take(&mut self, size: usize) -> Option<Arc<Allocation>> {
        let memory = self.spare.get_mut(&size)?.pop()?;
        self.spare_bytes -= size;
        Some(memory)
    }

    /// Counts `size` more bytes as held, if the total stays within `limit`.
    pub fn reserve(&mut self, size: usize, limit: usize) -> bool {
        let fits = self.held.saturating_add(size) <= limit;
        if fits {
            self.held += size;
            self.peak = self.peak.max(self.held);
        }
        fits
    }

    /// Keeps `memory` if it can serve again. Blocks of other sizes make way, being the older ones.
    pub fn put(&mut self, memory: Arc<Allocation>, budget: usize) -> Vec<Arc<Allocation>> {
        let size = memory.size;
        let is_ours = !memory.is_lent() && memory.borrowed_at.is_none();
        let is_reusable = is_ours && size <= self.max_spare_bytes && size == Self::size_class(size);
        let mut freed = Vec::new();
        if is_reusable && !self.has_room_for(size) {
            freed = self.drop_spares_except(Some(size));
        }
        if is_reusable && self.has_room_for(size) && self.held <= budget {
            self.spare_bytes += size;
            self.spare.entry(size).or_default().push(memory);
        } else {
            self.held -= size;
            freed.push(memory);
        }
        freed
    }

    fn has_room_for(&self, size: usize) -> bool {
        self.spare_bytes + size <= self.max_spare_bytes
    }

    /// Drops the spare blocks of every size but `spared_size`.
    pub fn drop_spares_except(&mut self, spared_size: Option<usize>) -> Vec<Arc<Allocation>> {
        let mut freed = Vec::new();
        self.spare.retain(|size, blocks| {
            if Some(*size) != spared_size {
                freed.append(blocks);
            }
            !blocks.is_empty()
        });
        for memory in &freed {
            self.spare_bytes -= memory.size;
            self.held -= memory.size;
        }
        freed
    }
}
