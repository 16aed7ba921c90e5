//! The first bytes of a redb file, which name its two latest commits.
//!
//! redb takes a commit that fails its checksums for one that a crash cut off, and goes back to the one
//! before, unless a flag says that it was whole on disk. We set that flag after each commit, which spares
//! the second sync that redb would make for it.

pub const LENGTH: usize = 320;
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
pub struct Header(pub [u8; LENGTH]);

impl Header {
    fn slots(&self) -> [usize; 2] {
        let primary = usize::from(self.0[FLAGS] & PRIMARY_SLOT);
        [primary, 1 - primary].map(|slot| FIRST_SLOT + slot * SLOT_LENGTH)
    }

    pub fn is_acknowledged(&self) -> bool {
        self.0[FLAGS] & TWO_PHASE != 0
    }

    pub fn acknowledged(mut self) -> Self {
        self.0[FLAGS] |= TWO_PHASE;
        self
    }

    pub fn has_later_commit(&self) -> bool {
        let number =
            |slot: usize| u64::from_le_bytes(self.0[slot + COMMIT_NUMBER..].as_chunks().0[0]);
        let [primary, secondary] = self.slots().map(number);
        secondary > primary
    }

    /// Has redb open the later of the two commits that passes its checksums.
    pub fn unacknowledged(mut self) -> Self {
        self.0[FLAGS] &= !TWO_PHASE;
        self
    }

    /// The primary commit's roots, of our tables and of redb's: each a page number and a checksum.
    pub fn roots(&self) -> impl Iterator<Item = &[u8]> {
        let slot = &self.0[self.slots()[0]..];
        [(1, 8), (2, 40)]
            .into_iter()
            .filter(|&(flag, _)| slot[flag] != 0)
            .map(|(_, root)| &slot[root..])
    }

    /// A page number has the page's order in its top 5 bits, and 20 bits each for its region and its index.
    pub fn offset_of(&self, page_number: u64) -> u64 {
        let word = |offset: usize| u64::from(u32::from_le_bytes(self.0[offset..].as_chunks().0[0]));
        let (region_header, region_pages) = (word(16), word(20));
        let (order, region) = (page_number >> 59, page_number >> 20 & 0xf_ffff);
        let index = page_number & (0xf_ffff >> order);
        (1 + region * (region_header + region_pages) + region_header + (index << order))
            .saturating_mul(PAGE)
    }
}
