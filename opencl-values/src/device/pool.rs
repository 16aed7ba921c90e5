//! Counts a device's memory, and keeps that of dropped buffers: asking the driver costs ten launches.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::command::Allocation;

const SMALLEST_BLOCK: usize = 256;

/// Spare memory by size. What it lets go of is returned, to be released without its lock.
pub struct Pool {
    spare: BTreeMap<usize, Vec<Arc<Allocation>>>,
    most_spare: usize,
    pub spare_bytes: usize,
    /// All memory that the driver has given, spare or not.
    pub held: usize,
    pub peak: usize,
}

impl Pool {
    pub fn new(most_spare: usize) -> Self {
        Self {
            spare: BTreeMap::new(),
            most_spare,
            spare_bytes: 0,
            held: 0,
            peak: 0,
        }
    }

    /// Rounds a size up by at most an eighth, so that similar sizes share blocks.
    pub fn block_size(bytes: usize) -> usize {
        let bytes = bytes.max(SMALLEST_BLOCK);
        bytes.next_multiple_of(1 << (bytes.ilog2() - 3))
    }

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

    /// Keeps `memory` if it can serve again. Blocks of other sizes make way: they are the older ones.
    pub fn put(&mut self, memory: Arc<Allocation>, budget: usize) -> Vec<Arc<Allocation>> {
        let size = memory.size;
        let is_ours = !memory.is_lent() && memory.borrowed_at.is_none();
        let serves = is_ours && size <= self.most_spare && size == Self::block_size(size);
        let mut freed = Vec::new();
        if serves && self.spare_bytes + size > self.most_spare {
            freed = self.give_up(|other| other != size);
        }
        if serves && self.spare_bytes + size <= self.most_spare && self.held <= budget {
            self.spare_bytes += size;
            self.spare.entry(size).or_default().push(memory);
        } else {
            self.held -= size;
            freed.push(memory);
        }
        freed
    }

    /// Lets go of the spare blocks of some sizes.
    pub fn give_up(&mut self, goes: impl Fn(usize) -> bool) -> Vec<Arc<Allocation>> {
        let mut freed = Vec::new();
        self.spare.retain(|size, blocks| {
            if goes(*size) {
                freed.append(blocks);
            }
            !blocks.is_empty()
        });
        let bytes: usize = freed.iter().map(|memory| memory.size).sum();
        self.spare_bytes -= bytes;
        self.held -= bytes;
        freed
    }
}
