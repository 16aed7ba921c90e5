//! A stream: one in-order queue, with its commands in flight and the markers that tell their end.
//!
//! The queue runs in order, so commands need no events to follow each other. An event costs a
//! third of a small launch, so a marker is placed only where the host may have to look:
//!
//! - when somebody waits;
//! - before a command that would otherwise hold up the reading of an unrelated result;
//! - now and then, so that ended commands can be retired.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::command::{Command, Work};
use super::ticket::{Position, VectorClock};
use crate::Result;
use crate::driver::{Event, MemoryId, Queue};
use crate::tuning::{BRIEF_BYTES, BRIEF_TIME, COMMANDS_PER_MARKER};

/// An event that ends after every command up to a sequence number.
struct Marker {
    through: u64,
    event: Result<Arc<Event>>,
}

/// From the command `first_waiter` on, this stream waits for a position of another.
struct Join {
    first_waiter: u64,
    awaited: Position,
}

pub struct Stream {
    queue: Queue,
    /// Its index among the device's streams.
    pub index: usize,
    /// The sequence number of the last command that was enqueued.
    pub issued: u64,
    /// That of the last command that has been retired.
    pub ended: u64,
    /// That of the last command that a marker covers.
    marked: u64,
    /// That of the last command that may take long.
    last_heavy: u64,
    /// The commands after `ended`, through `issued`.
    in_flight: VecDeque<Arc<Command>>,
    /// The host memory that `in_flight` keeps alive.
    pub host_bytes: usize,
    markers: VecDeque<Marker>,
    joins: VecDeque<Join>,
    /// The memory that holds results which no marker covers yet.
    unmarked_results: SmallVec<[MemoryId; 4]>,
    /// When the queue was last seen to be idle before a command.
    busy_since: Instant,
}

impl Stream {
    pub fn new(queue: Queue, index: usize) -> Self {
        Self {
            queue,
            index,
            issued: 0,
            ended: 0,
            marked: 0,
            last_heavy: 0,
            in_flight: VecDeque::new(),
            host_bytes: 0,
            markers: VecDeque::new(),
            joins: VecDeque::new(),
            unmarked_results: SmallVec::new(),
            busy_since: Instant::now(),
        }
    }

    /// Hands a command to the driver. If that refuses it, nothing has changed.
    pub fn enqueue(&mut self, command: &Arc<Command>) -> Result<()> {
        let is_small_transfer = match &command.work {
            Work::Upload { .. } | Work::Download { .. } => command.host_bytes() <= BRIEF_BYTES,
            Work::Fill { size, .. } => *size <= BRIEF_BYTES,
            Work::Copy { .. } | Work::Launch { .. } => false,
        };
        if !is_small_transfer && self.would_delay_a_result(command) {
            self.mark();
        }
        if self.in_flight.is_empty() {
            self.busy_since = Instant::now();
        }

        if let Err(cause) = command.enqueue(&self.queue) {
            return Err(command.failed(cause));
        }
        if matches!(command.work, Work::Copy { .. } | Work::Launch { .. }) {
            self.unmarked_results.clear();
            self.unmarked_results.extend(results_of(command));
        }
        self.record(command);
        Ok(())
    }

    /// Whether some result has no marker yet, and the command does not overwrite it.
    fn would_delay_a_result(&self, command: &Command) -> bool {
        for unmarked in &self.unmarked_results {
            if !results_of(command).any(|result| result == *unmarked) {
                return true;
            }
        }
        false
    }

    /// Gives a command its position, and keeps it until it has ended.
    pub fn record(&mut self, command: &Arc<Command>) {
        self.issued += 1;
        command.stamp(Position {
            stream: self.index,
            sequence: self.issued,
        });
        if !command.is_light() {
            self.last_heavy = self.issued;
        }
        self.host_bytes += command.host_bytes();
        self.in_flight.push_back(Arc::clone(command));
    }

    /// Whether it is time to start the commands, and to retire those that have ended.
    pub fn is_due(&self) -> bool {
        self.issued.is_multiple_of(COMMANDS_PER_MARKER)
    }

    pub fn may_take_long(&self) -> bool {
        self.last_heavy > self.ended
    }

    pub fn follows_others(&self) -> bool {
        !self.joins.is_empty()
    }

    /// Whether later commands are known to come after a position of another stream.
    pub fn follows(&self, position: Position) -> bool {
        for join in self.joins.iter().rev() {
            if join.awaited.stream == position.stream {
                return join.awaited.sequence >= position.sequence;
            }
        }
        false
    }

    /// Has later commands wait for a position of another stream, which `event` comes after.
    pub fn follow(&mut self, awaited: Position, event: Option<&Event>) -> Result<()> {
        self.mark();
        if let Some(event) = event {
            self.queue.wait_for_event(event)?;
        }
        self.joins.push_back(Join {
            first_waiter: self.issued + 1,
            awaited,
        });
        Ok(())
    }

    /// Goes on in another queue, after all commands of the present one.
    pub fn replace_queue(&mut self, queue: Queue) -> Result<()> {
        if let Some(event) = self.event_after(self.issued)? {
            queue.wait_for_event(&event)?;
        }
        self.queue = queue;
        Ok(())
    }

    fn mark(&mut self) {
        if self.marked < self.issued {
            self.marked = self.issued;
            self.unmarked_results.clear();
            self.markers.push_back(Marker {
                through: self.issued,
                event: self.queue.mark().map(Arc::new),
            });
        }
    }

    /// Starts everything that was enqueued.
    pub fn start(&mut self) {
        if self.ended < self.issued {
            self.mark();
            self.flush();
        }
    }

    /// A flush fails only when the device is lost, and then its events may never end.
    fn flush(&mut self) {
        if let Err(error) = self.queue.flush() {
            for marker in &mut self.markers {
                marker.event = Err(error.clone());
            }
        }
    }

    /// The event to wait for before the command `sequence` can be retired, if there is one.
    pub fn event_after(&mut self, sequence: u64) -> Result<Option<Arc<Event>>> {
        if sequence > self.marked {
            self.mark();
        }
        self.flush();
        let markers = &self.markers;
        match markers.get(markers.partition_point(|marker| marker.through < sequence)) {
            Some(marker) => marker.event.clone().map(Some),
            None => Ok(None),
        }
    }

    /// If all commands in flight are brief, runs `block`, a call that returns after they have
    /// ended. Says whether that was done, and went well.
    pub fn drain_if_brief(&mut self, block: impl FnOnce(&Queue) -> Result<()>) -> bool {
        let is_brief = self.in_flight.len() as u64 <= COMMANDS_PER_MARKER
            && !self.follows_others()
            && self.in_flight.iter().all(|command| command.is_brief());
        if !is_brief {
            return false;
        }

        let start = Instant::now();
        if block(&self.queue).is_err() {
            return false;
        }
        if start.elapsed() > BRIEF_TIME * COMMANDS_PER_MARKER as u32 {
            for command in &self.in_flight {
                command.note_slow();
            }
        }

        self.retire(&VectorClock::default());
        for command in self.in_flight.drain(..) {
            command.settle(&Ok(()));
        }
        self.markers.clear();
        self.unmarked_results.clear();
        self.marked = self.issued;
        self.ended = self.issued;
        self.host_bytes = 0;
        true
    }

    /// Settles and drops the commands that have ended. A failure must pass from stream to stream,
    /// so this stops at a command that waited for one which `retired` does not cover yet.
    pub fn retire(&mut self, retired: &VectorClock) {
        while let Some(Marker { through, event }) = self.markers.front() {
            while let Some(join) = self.joins.front()
                && join.first_waiter <= *through
            {
                if retired[join.awaited.stream] < join.awaited.sequence {
                    return;
                }
                self.joins.pop_front();
            }
            let outcome = match event {
                Ok(event) => event.outcome(),
                Err(error) => Some(Err(error.clone())),
            };
            let Some(outcome) = outcome else { return };

            let were_brief = self.busy_since.elapsed() < BRIEF_TIME;
            for command in self.in_flight.drain(..(through - self.ended) as usize) {
                if were_brief {
                    command.note_brief();
                }
                command.settle(&outcome);
                self.host_bytes -= command.host_bytes();
                if event.is_err() && command.host_bytes() > 0 {
                    // Without an event nothing says when the driver stops reading the upload.
                    std::mem::forget(command);
                }
            }
            self.ended = *through;
            self.markers.pop_front();
        }
    }
}

/// The outputs of a command that the host may come to read.
fn results_of(command: &Command) -> impl Iterator<Item = MemoryId> {
    let results = command.outputs().filter(|block| !block.is_scratch);
    results.map(|block| block.memory.id)
}
