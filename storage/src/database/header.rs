//! The header of a redb file, which names its two latest commits. If the latest commit fails its
//! checksums, redb assumes that a crash cut it off, and goes back to the one before. That would
//! hide damage. A flag in the header tells it that the commit was whole on disk. redb sets that
//! flag only with a second sync for each commit. Here it is set after the commit, without a sync,
//! and such a commit is called *acknowledged*.

pub const LENGTH: usize = 320;
/// Where the byte of flags is.
pub const FLAGS: usize = 9;
const PRIMARY_SLOT: u8 = 1;
/// Says that the primary commit was on disk before the header named it.
const TWO_PHASE: u8 = 4;
const PAGE: u64 = 4096;
const FIRST_SLOT: usize = 64;
const SLOT_LENGTH: usize = 128;
/// Where a slot has the number of its commit.
const COMMIT_NUMBER: usize = 104;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub bytes: [u8; LENGTH],
}

impl Header {
    /// Where the slots of the primary and the secondary commit start.
    fn slots(&self) -> [usize; 2] {
        let primary = usize::from(self.bytes[FLAGS] & PRIMARY_SLOT);
        [primary, 1 - primary].map(|slot| FIRST_SLOT + slot * SLOT_LENGTH)
    }

    fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        *self.bytes[offset..]
            .first_chunk()
            .expect("the fields lie inside the header")
    }

    pub fn is_acknowledged(&self) -> bool {
        self.bytes[FLAGS] & TWO_PHASE != 0
    }

    pub fn acknowledged(mut self) -> Self {
        self.bytes[FLAGS] |= TWO_PHASE;
        self
    }

    /// A header with which redb opens the later of the two commits that passes its checksums.
    pub fn unacknowledged(mut self) -> Self {
        self.bytes[FLAGS] &= !TWO_PHASE;
        self
    }

    /// Whether the secondary commit is later than the primary one.
    pub fn has_later_commit(&self) -> bool {
        let number = |slot: usize| u64::from_le_bytes(self.field(slot + COMMIT_NUMBER));
        let [primary, secondary] = self.slots().map(number);
        secondary > primary
    }

    /// The primary commit's roots, of our tables and of redb's own. Each starts with a page number
    /// and a checksum.
    pub fn roots(&self) -> Vec<&[u8]> {
        let slot = &self.bytes[self.slots()[0]..];
        let mut roots = Vec::new();
        for (is_present_at, root_at) in [(1, 8), (2, 40)] {
            if slot[is_present_at] != 0 {
                roots.push(&slot[root_at..]);
            }
        }
        roots
    }

    /// Where a page is in the file. Its number has its order in the top 5 bits, and 20 bits each
    /// for its region and its index.
    pub fn offset_of(&self, page_number: u64) -> u64 {
        let header_pages = u64::from(u32::from_le_bytes(self.field(16)));
        let data_pages = u64::from(u32::from_le_bytes(self.field(20)));
        let order = page_number >> 59;
        let region = page_number >> 20 & 0xf_ffff;
        let index = page_number & (0xf_ffff >> order);
        let pages_before =
            1 + region * (header_pages + data_pages) + header_pages + (index << order);
        pages_before.saturating_mul(PAGE)
    }
}
