//! Learns which launches are brief.
//!
//! The driver's own waits are the quickest, but no interrupt can end them. They are used only for
//! work that has been seen to take no time worth interrupting.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::command::{Command, Operand, Work};

/// Work that ends within this time is brief.
pub const BRIEF_TIME: Duration = Duration::from_millis(1);

/// A transfer up to this size is brief.
pub const BRIEF_BYTES: usize = 1 << 16;

/// A device reads this much of its own memory in the time that it takes to join two queues.
const LIGHT_BYTES: usize = 64 << 20;

/// The fingerprint of a kernel's last brief launch, or 0.
#[derive(Default)]
pub struct Pace(AtomicU64);

impl Command {
    /// Whether this is a small transfer, or a launch like the kernel's last brief one.
    pub fn is_brief(&self) -> bool {
        match &self.work {
            Work::Upload { .. } | Work::Download { .. } => self.host_bytes() <= BRIEF_BYTES,
            Work::Fill { size, .. } | Work::Copy { size, .. } => *size <= BRIEF_BYTES,
            Work::Launch { entry, grid } => {
                entry.pace.0.load(Ordering::Relaxed) == self.fingerprint(grid.items.count())
            }
        }
    }

    /// Whether waiting behind the command costs less than going to another queue.
    #[inline]
    pub fn is_light(&self) -> bool {
        match &self.work {
            Work::Upload { .. } | Work::Download { .. } => self.host_bytes() <= LIGHT_BYTES / 32,
            Work::Fill { size, .. } | Work::Copy { size, .. } => *size <= LIGHT_BYTES,
            Work::Launch { entry, .. } if entry.is_linear => {
                let mut bytes = 0;
                self.each_block(|block, _| bytes += block.memory.size);
                bytes <= LIGHT_BYTES
            }
            Work::Launch { .. } => self.is_brief(),
        }
    }

    /// Notes whether the command turned out to be brief.
    pub fn note_pace(&self, brief: bool) {
        if let Work::Launch { entry, grid } = &self.work {
            let fingerprint = if brief {
                self.fingerprint(grid.items.count())
            } else {
                0
            };
            entry.pace.0.store(fingerprint, Ordering::Relaxed);
        }
    }

    /// Mixes what usually decides a launch's duration: its size, and those of its operands.
    fn fingerprint(&self, items: usize) -> u64 {
        let words = self.operands.iter().map(|operand| match operand {
            Operand::Input(block) | Operand::Output(block) => block.memory.size as u64,
            Operand::Null => 0,
            Operand::Scalar(bits) => bits.word(),
            Operand::LocalBytes(size) => *size as u64,
            Operand::Part(part) => part.range.len() as u64,
            Operand::Bytes(bytes) => bytes
                .iter()
                .fold(0, |sum: u64, byte| sum.wrapping_mul(257) ^ u64::from(*byte)),
        });
        let mix =
            |sum: u64, word: u64| (sum.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        words.fold(mix(1, items as u64), mix) | 1
    }
}
