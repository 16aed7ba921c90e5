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

use super::command::{Command, LANES, Place, Work};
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

pub struct Lane {
    queue: Queue,
    pub number: usize,
    /// The commands that wait for another lane, each with the place that it waits for.
    joins: VecDeque<(u64, Place)>,
    /// The last command that may take long.
    last_heavy: u64,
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

impl Lane {
    pub fn new(queue: Queue, number: usize) -> Self {
        Self {
            queue,
            number,
            joins: VecDeque::new(),
            last_heavy: 0,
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
            Work::Upload { .. } | Work::Download { .. } => {
                (command.host_bytes() <= BRIEF_BYTES, false)
            }
            Work::Fill { size, .. } => (*size <= BRIEF_BYTES, false),
            Work::Copy { .. } | Work::Launch { .. } => (false, true),
        };
        let outputs = || {
            command
                .outputs()
                .filter(|it| !it.is_scratch)
                .map(|block| block.memory.id)
        };
        if !brief
            && !self
                .unmarked_results
                .iter()
                .all(|id| outputs().any(|other| other == *id))
        {
            self.mark();
        }
        if self.commands.is_empty() {
            self.busy_since = Instant::now();
        }
        command
            .enqueue(&self.queue)
            .map_err(|cause| command.blame(cause))?;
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
        command.take_place(Place {
            lane: self.number,
            count: self.issued,
        });
        if !command.is_light() {
            self.last_heavy = self.issued;
        }
        self.host_bytes += command.host_bytes();
        self.commands.push_back(Arc::clone(command));
    }

    /// Whether it is time to start the commands, and to forget those that have ended.
    pub fn is_due(&self) -> bool {
        self.issued.is_multiple_of(MARK_EVERY)
    }

    pub fn may_take_long(&self) -> bool {
        self.last_heavy > self.ended
    }

    pub fn follows_others(&self) -> bool {
        !self.joins.is_empty()
    }

    /// Whether later commands are known to come after a place on another lane.
    pub fn follows(&self, place: Place) -> bool {
        let last = self
            .joins
            .iter()
            .rfind(|(_, awaited)| awaited.lane == place.lane);
        last.is_some_and(|(_, awaited)| awaited.count >= place.count)
    }

    /// Has later commands wait for a place on another lane, which `event` comes after.
    pub fn follow(&mut self, place: Place, event: Option<&Event>) -> Result<()> {
        self.mark();
        event.map_or(Ok(()), |event| self.queue.follow(event))?;
        self.joins.push_back((self.issued + 1, place));
        Ok(())
    }

    pub fn replace_queue(&mut self, queue: Queue) -> Result<()> {
        self.event_after(self.issued)?
            .map_or(Ok(()), |event| queue.follow(&event))?;
        self.queue = queue;
        Ok(())
    }

    fn mark(&mut self) {
        if self.marked < self.issued {
            self.marked = self.issued;
            self.unmarked_results.clear();
            let event = self.queue.mark().map(Arc::new);
            self.marks.push_back(Mark {
                through: self.issued,
                event,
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
            self.marks
                .iter_mut()
                .for_each(|mark| mark.event = Err(error.clone()));
        }
    }

    /// The event to wait for before `ticket` can be retired, if there is one.
    pub fn event_after(&mut self, ticket: u64) -> Result<Option<Arc<Event>>> {
        if ticket > self.marked {
            self.mark();
        }
        self.flush();
        let at = self.marks.partition_point(|mark| mark.through < ticket);
        self.marks
            .get(at)
            .map(|mark| mark.event.clone())
            .transpose()
    }

    /// If all commands in flight are brief, runs `block`, a call that returns after they have
    /// ended. Says whether that was done, and went well.
    pub fn drain_if_brief(&mut self, block: impl FnOnce(&Queue) -> Result<()>) -> bool {
        let few = self.commands.len() as u64 <= MARK_EVERY;
        if !few || self.follows_others() || !self.commands.iter().all(|command| command.is_brief())
        {
            return false;
        }
        let start = Instant::now();
        if block(&self.queue).is_err() {
            return false;
        }
        if start.elapsed() > BRIEF_TIME * MARK_EVERY as u32 {
            self.commands
                .iter()
                .for_each(|command| command.note_pace(false));
        }
        self.retire(&[0; LANES]);
        self.commands
            .drain(..)
            .for_each(|command| command.settle(&Ok(())));
        self.marks.clear();
        self.unmarked_results.clear();
        (self.marked, self.ended, self.host_bytes) = (self.issued, self.issued, 0);
        true
    }

    /// Settles and drops the commands that have ended. A failure must pass from lane to lane, so
    /// that is done only after the `others` have settled what these commands waited for.
    pub fn retire(&mut self, others: &[u64; LANES]) {
        while let Some(Mark { through, event }) = self.marks.front() {
            while let Some((_, awaited)) = self.joins.front().filter(|(first, _)| first <= through)
            {
                if others[awaited.lane] < awaited.count {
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
