//! Device memory, with the history that orders the commands on it.
//!
//! An [`Allocation`] passes through the pool from one buffer to the next. A [`Block`] is one
//! buffer's use of it, so a failure does not pass to the next buffer.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::ticket::{Position, Ticket, VectorClock};
use crate::driver::Memory;
use crate::tuning::MAX_STREAMS;
use crate::{Device, Error, Result};

/// Device memory, with the commands that used it last, whichever buffer they were for.
pub struct Allocation {
    memory: Memory,
    pub(super) last_write: Ticket,
    last_uses: [AtomicU64; MAX_STREAMS],
    /// How many commands on it wait in the dispatcher's backlog.
    pub(super) backlogged: AtomicUsize,
}

impl Allocation {
    pub fn new(memory: Memory) -> Self {
        Self {
            memory,
            last_write: Ticket::default(),
            last_uses: Default::default(),
            backlogged: AtomicUsize::new(0),
        }
    }

    /// The last command of each stream that reads or writes it.
    pub fn last_uses(&self) -> VectorClock {
        std::array::from_fn(|stream| self.last_uses[stream].load(Ordering::Relaxed))
    }

    #[inline]
    pub(super) fn note_use(&self, position: Position) {
        self.last_uses[position.stream].store(position.sequence, Ordering::Relaxed);
    }

    /// Gives memory that no buffer has back to the driver. Waiting for the drop would not do,
    /// since a job may keep its last command for ever.
    pub fn release_early(&self) {
        if self.backlogged.load(Ordering::Acquire) == 0 {
            self.memory.release();
        }
    }
}

impl Deref for Allocation {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

/// One buffer's contents in an allocation. Commands hold it, and may outlive the buffer.
pub struct Block {
    pub memory: Arc<Allocation>,
    /// The last command that writes it.
    pub writer: Ticket,
    /// Whether only kernels read it, so that the host never waits for its writer.
    pub is_scratch: bool,
    /// Why its contents are lost.
    pub failure: OnceLock<Box<Error>>,
}

impl Block {
    pub fn new(memory: Arc<Allocation>, is_scratch: bool) -> Self {
        Self {
            memory,
            writer: Ticket::default(),
            is_scratch,
            failure: OnceLock::new(),
        }
    }

    /// Waits for the last command that writes the block, and says whether its contents are good.
    pub fn wait(&self, device: Device) -> Result<()> {
        device.state.dispatcher.wait_for(&self.writer)?;
        self.check_intact()
    }

    /// Fails if the contents are known to be lost.
    pub fn check_intact(&self) -> Result<()> {
        match self.failure.get() {
            Some(failure) => Err(Error::clone(failure)),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }
}
