//! Logical time on a device: a command's position in a stream, and vector clocks over all streams.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::tuning::MAX_STREAMS;

/// One sequence number for each stream.
pub type VectorClock = [u64; MAX_STREAMS];

/// Where a command stands among those of its stream.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub stream: usize,
    /// It counts from 1. A command that has not been enqueued has 0.
    pub sequence: u64,
}

/// A [`Position`] that threads can share, packed into one word.
#[derive(Default)]
pub struct Ticket(AtomicU64);

impl Ticket {
    #[inline]
    pub fn get(&self) -> Position {
        let word = self.0.load(Ordering::Acquire);
        Position {
            stream: word as usize % MAX_STREAMS,
            sequence: word / MAX_STREAMS as u64,
        }
    }

    #[inline]
    pub fn set(&self, position: Position) {
        let word = position.sequence * MAX_STREAMS as u64 + position.stream as u64;
        self.0.store(word, Ordering::Release);
    }
}
