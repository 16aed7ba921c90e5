//! Predicts whether a command is brief, from the last launch of its kernel.
//!
//! The driver's own waits are the quickest, but no interrupt can end them. They are used only for
//! work that has been seen to take no time worth interrupting.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::command::{Command, Operand, Work};
use crate::range::Grid;
use crate::tuning::{BRIEF_BYTES, LIGHT_DEVICE_BYTES, LIGHT_TRANSFER_BYTES};

/// What is known of how long a kernel's launches take.
#[derive(Default)]
pub struct LaunchTiming {
    /// The fingerprint of its last brief launch, or 0.
    last_brief: AtomicU64,
}

impl Command {
    /// Whether this is a small transfer, or a launch like the kernel's last brief one.
    pub fn is_brief(&self) -> bool {
        match &self.work {
            Work::Upload { .. } | Work::Download { .. } => self.host_bytes() <= BRIEF_BYTES,
            Work::Fill { size, .. } | Work::Copy { size, .. } => *size <= BRIEF_BYTES,
            Work::Launch { object, grid } => {
                object.timing.last_brief.load(Relaxed) == self.fingerprint(grid)
            }
        }
    }

    /// Whether waiting behind the command costs less than going to another stream.
    #[inline]
    pub fn is_light(&self) -> bool {
        match &self.work {
            Work::Upload { .. } | Work::Download { .. } => {
                self.host_bytes() <= LIGHT_TRANSFER_BYTES
            }
            Work::Fill { size, .. } | Work::Copy { size, .. } => *size <= LIGHT_DEVICE_BYTES,
            Work::Launch { object, .. } if object.is_linear => {
                let mut bytes = 0;
                self.for_each_block(|block, _| bytes += block.memory.size);
                bytes <= LIGHT_DEVICE_BYTES
            }
            Work::Launch { .. } => self.is_brief(),
        }
    }

    /// Notes that the command turned out to be brief.
    pub fn note_brief(&self) {
        if let Work::Launch { object, grid } = &self.work {
            object
                .timing
                .last_brief
                .store(self.fingerprint(grid), Relaxed);
        }
    }

    /// Notes that the command may have taken long.
    pub fn note_slow(&self) {
        if let Work::Launch { object, .. } = &self.work {
            object.timing.last_brief.store(0, Relaxed);
        }
    }

    /// A hash of what usually decides a launch's duration: its size, its numbers, and the sizes of
    /// its buffers. It is never 0.
    fn fingerprint(&self, grid: &Grid) -> u64 {
        let mut hash = mix(1, grid.items.count() as u64);
        for operand in &self.operands {
            let word = match operand {
                Operand::Input(block) | Operand::Output(block) => block.memory.size as u64,
                Operand::Null => 0,
                Operand::Scalar(bits) => bits.digest(),
                Operand::LocalBytes(size) => *size as u64,
                Operand::Part(part) => part.range.len() as u64,
                Operand::Bytes(bytes) => bytes.iter().copied().map(u64::from).fold(0, mix),
            };
            hash = mix(hash, word);
        }
        hash | 1
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
