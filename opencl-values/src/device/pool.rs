//! Keeps the memory of dropped buffers for the next ones: asking the driver costs ten launches.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::driver::Memory;

const SMALLEST_BLOCK: usize = 256;

/// Spare memory by size.
pub struct Pool {
    spare: BTreeMap<usize, Vec<Arc<Memory>>>,
    spare_bytes: usize,
    budget: usize,
}

impl Pool {
    pub fn new(budget: usize) -> Self {
        Self { spare: BTreeMap::new(), spare_bytes: 0, budget }
    }

    /// Rounds a size up by at most an eighth, so that similar sizes share blocks.
    pub fn block_size(bytes: usize) -> usize {
        let bytes = bytes.max(SMALLEST_BLOCK);
        bytes.next_multiple_of(1 << (bytes.ilog2() - 3))
    }

    pub fn take(&mut self, size: usize) -> Option<Arc<Memory>> {
        let memory = self.spare.get_mut(&size)?.pop()?;
        self.spare_bytes -= size;
        Some(memory)
    }

    /// Keeps `memory`. Over the budget, blocks of other sizes go first: they are the older ones.
    pub fn put(&mut self, memory: Arc<Memory>) {
        let size = memory.size;
        if size > self.budget {
            return;
        }
        if self.spare_bytes + size > self.budget {
            self.spare.retain(|other, _| *other == size);
            self.spare_bytes = self.spare.get(&size).map_or(0, Vec::len) * size;
        }
        if self.spare_bytes + size <= self.budget {
            self.spare_bytes += size;
            self.spare.entry(size).or_default().push(memory);
        }
    }

    pub fn clear(&mut self) {
        self.spare.clear();
        self.spare_bytes = 0;
    }
}
