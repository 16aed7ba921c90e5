//! The first bytes of a redb file, which name its two latest commits.
//!
//! redb takes a commit that fails its checksums for one that a crash cut off, and goes back to the one
//! before, unless the header says that it was whole on disk. Then it checks nothing. We want both: that
//! every commit is checked, and that none which was acknowledged is passed over.

pub const LENGTH: usize = 320;
pub const FLAGS: usize = 9;
const PRIMARY_SLOT: u8 = 1;
/// Says that the primary commit was on disk before the header named it.
const TWO_PHASE: u8 = 4;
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
        let number = |slot: usize| u64::from_le_bytes(self.0[slot + COMMIT_NUMBER..].as_chunks().0[0]);
        let [primary, secondary] = self.slots().map(number);
        secondary > primary
    }

    /// Has redb open the later of the two commits that passes its checksums.
    pub fn checking_both(mut self) -> Self {
        self.0[FLAGS] &= !TWO_PHASE;
        self
    }

    /// Has redb open the primary commit if that passes its checksums, and no other.
    pub fn checking_primary(mut self) -> Self {
        let [primary, secondary] = self.slots();
        self.0.copy_within(primary..primary + SLOT_LENGTH, secondary);
        self.checking_both()
    }
}
