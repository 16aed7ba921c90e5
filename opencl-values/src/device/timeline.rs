//! The commands in flight on one queue, and the events that tell when they have ended.
//!
//! The queue runs in order, so commands need no events to follow each other. An event costs a
//! third of a small launch, and is therefore placed only where the host may have to look: when
//! someone waits, before a command that would otherwise hold up the reading of an unrelated
//! result, and now and then, so that ended commands can be forgotten.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::command::{Command, Work};
use super::pace::{BRIEF_BYTES, BRIEF_TIME};
use crate::Result;
use crate::driver::{Event, Queue};

/// The most commands between two events.
const MARK_EVERY: u64 = 64;

/// An event that ends after every command up to a ticket.
struct Mark {
    through: u64,
    event: Result<Arc<Event>>,
}

pub struct Timeline {
    queue: Queue,
    /// The commands after `ended`, through `issued`.
    commands: VecDeque<Arc<Command>>,
    marks: VecDeque<Mark>,
    /// The ids of the memory that holds results which no mark covers yet.
    unmarked_results: SmallVec<[u64; 4]>,
    marked: u64,
    /// When the queue was last seen to be idle before a command.
    busy_since: Instant,
    pub issued: u64,
    pub ended: u64,
    /// The host memory that `commands` keep alive.
    pub host_bytes: usize,
}

impl Timeline {
    pub fn new(queue: Queue) -> Self {
        Self {
            queue,
            commands: VecDeque::new(),
            marks: VecDeque::new(),
            unmarked_results: SmallVec::new(),
            marked: 0,
            busy_since: Instant::now(),
            issued: 0,
            ended: 0,
            host_bytes: 0,
        }
    }

    /// Hands a command to the driver. If that refuses it, nothing has changed.
    pub fn enqueue(&mut self, command: &Arc<Command>) -> Result<()> {
        let (brief, computes) = match &command.work {
            Work::Upload(bytes) => (bytes.len() <= BRIEF_BYTES, false),
            Work::Fill { size, .. } => (*size <= BRIEF_BYTES, false),
            Work::Copy { .. } | Work::Launch { .. } => (false, true),
        };
        let outputs = || command.outputs().filter(|it| !it.is_scratch).map(|block| block.memory.id);
        if !brief && !self.unmarked_results.iter().all(|id| outputs().any(|other| other == *id)) {
            self.mark();
        }
        if self.commands.is_empty() {
            self.busy_since = Instant::now();
        }
        command.enqueue(&self.queue).map_err(|cause| command.blame(cause))?;
        if computes {
            self.unmarked_results.clear();
            self.unmarked_results.extend(outputs());
        }
        self.record(command);
        Ok(())
    }

    /// Gives a command its ticket, and keeps it until it has ended.
    pub fn record(&mut self, command: &Arc<Command>) {
        self.issued += 1;
        command.ticket.set(self.issued);
        command.outputs().for_each(|block| block.writer.set(self.issued));
        self.host_bytes += command.host_bytes();
        self.commands.push_back(Arc::clone(command));
        if self.issued.is_multiple_of(MARK_EVERY) {
            self.advance();
        }
    }

    fn mark(&mut self) {
        if self.marked < self.issued {
            self.marked = self.issued;
            self.unmarked_results.clear();
            let event = self.queue.mark().map(Arc::new);
            self.marks.push_back(Mark { through: self.issued, event });
        }
    }

    /// Starts everything that was enqueued, and forgets what has ended.
    pub fn advance(&mut self) {
        self.retire();
        self.mark();
        self.flush();
    }

    /// A flush fails only when the device is lost, and then its events may never end.
    fn flush(&mut self) {
        if let Err(error) = self.queue.flush() {
            self.marks.iter_mut().for_each(|mark| mark.event = Err(error.clone()));
        }
    }

    /// The event to wait for before `ticket` can be retired, if there is one.
    pub fn event_after(&mut self, ticket: u64) -> Option<Arc<Event>> {
        if ticket > self.marked {
            self.mark();
        }
        self.flush();
        let at = self.marks.partition_point(|mark| mark.through < ticket);
        self.marks.get(at)?.event.clone().ok()
    }

    /// If all commands in flight are brief, runs `block`, a call that returns after they have
    /// ended. Says whether that was done, and went well.
    pub fn drain_if_brief(&mut self, block: impl FnOnce(&Queue) -> Result<()>) -> bool {
        let few = self.commands.len() as u64 <= MARK_EVERY;
        if !few || !self.commands.iter().all(|command| command.is_brief()) {
            return false;
        }
        let start = Instant::now();
        if block(&self.queue).is_err() {
            return false;
        }
        if start.elapsed() > BRIEF_TIME * MARK_EVERY as u32 {
            self.commands.iter().for_each(|command| command.note_pace(false));
        }
        self.retire();
        self.commands.drain(..).for_each(|command| command.settle(&Ok(())));
        self.marks.clear();
        self.unmarked_results.clear();
        (self.marked, self.ended, self.host_bytes) = (self.issued, self.issued, 0);
        true
    }

    /// Settles and drops the commands that have ended.
    pub fn retire(&mut self) {
        while let Some(Mark { through, event }) = self.marks.front() {
            let outcome = match event {
                Ok(event) => event.outcome(),
                Err(error) => Some(Err(error.clone())),
            };
            let Some(outcome) = outcome else { return };
            let were_brief = self.busy_since.elapsed() < BRIEF_TIME;
            for command in self.commands.drain(..(through - self.ended) as usize) {
                if were_brief {
                    command.note_pace(true);
                }
                command.settle(&outcome);
                self.host_bytes -= command.host_bytes();
                if event.is_err() && command.host_bytes() > 0 {
                    // Without an event nothing says when the driver stops reading the upload.
                    std::mem::forget(command);
                }
            }
            self.ended = *through;
            self.marks.pop_front();
        }
    }
}
