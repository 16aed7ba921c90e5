//! Feeds one device's streams from any number of threads, in the manner of flat combining.
//!
//! A caller that finds the streams unlocked enqueues for itself, which saves a thread hop. Otherwise
//! it leaves its command in the backlog for the dispatcher's thread, and goes on. Whoever locks the
//! streams empties the backlog first, so commands keep the order of their submission.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::command::Command;
use super::memory::Allocation;
use super::stream::Stream;
use super::streams::StreamSet;
use super::ticket::{Position, Ticket, VectorClock};
use super::wait::Waiter;
use crate::driver::{Event, Queue};
use crate::tuning::{
    DISPATCHER_SPIN, DISPATCHER_TICK, MAX_BACKLOG, MAX_COMMANDS_IN_FLIGHT,
    MAX_HOST_BYTES_IN_FLIGHT, MAX_STREAMS, RECHECK_INTERVAL,
};
use crate::{DeviceKind, Error, Result};

pub struct Dispatcher {
    waiter: Waiter,
    streams: Mutex<StreamSet>,
    backlog: Mutex<VecDeque<Arc<Command>>>,
    backlog_len: AtomicUsize,
    /// A copy of [`StreamSet::ended`], to be read without the lock.
    ended: [AtomicU64; MAX_STREAMS],
    /// Whether so much is in flight that callers must wait.
    is_congested: AtomicBool,
    thread: OnceLock<Thread>,
    /// Whether the thread is parked until it is woken.
    is_asleep: AtomicBool,
    is_stopped: AtomicBool,
}

/// A command that has not been seen to end.
struct Pending {
    position: Position,
    /// The event that ends after it, if the driver gave one.
    event: Option<Arc<Event>>,
}

impl Dispatcher {
    pub fn new(streams: StreamSet, kind: DeviceKind) -> Self {
        Self {
            waiter: Waiter::new(kind),
            streams: Mutex::new(streams),
            backlog: Mutex::default(),
            backlog_len: AtomicUsize::new(0),
            ended: Default::default(),
            is_congested: AtomicBool::new(false),
            thread: OnceLock::new(),
            is_asleep: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// Starts the thread. If the system has none to give, callers wait for the lock instead.
    pub fn start(&'static self) {
        let builder = thread::Builder::new().name("opencl-dispatcher".into());
        if let Ok(handle) = builder.spawn(|| self.serve()) {
            self.thread.get_or_init(|| handle.thread().clone());
        }
    }

    /// The thread's loop. It empties the backlog when woken, and advances the streams at each tick.
    fn serve(&self) {
        let mut last_issued = VectorClock::default();
        let mut last_tick = Instant::now();
        loop {
            let is_idle = self.with_streams(|streams| {
                // A marker after each stretch of the backlog would double the cost of a launch.
                if last_tick.elapsed() < DISPATCHER_TICK {
                    return false;
                }
                last_tick = Instant::now();
                if !self.is_stopped.load(Ordering::Relaxed) {
                    streams.advance();
                }
                let is_idle = streams.ended() == last_issued && streams.issued() == last_issued;
                last_issued = streams.issued();
                self.is_asleep.store(is_idle, Ordering::Relaxed);
                is_idle
            });
            if is_idle {
                thread::park();
            } else {
                thread::park_timeout(DISPATCHER_TICK);
            }
        }
    }

    /// Runs `action` on the streams, after everything that was submitted before.
    #[inline]
    fn with_streams<T>(&self, action: impl FnOnce(&mut StreamSet) -> T) -> T {
        self.with_locked(self.streams.lock(), action)
    }

    fn with_locked<T>(
        &self,
        mut streams: MutexGuard<'_, StreamSet>,
        action: impl FnOnce(&mut StreamSet) -> T,
    ) -> T {
        if self.backlog_len.load(Ordering::Acquire) > 0 {
            self.empty_backlog(&mut streams);
        }
        let result = action(&mut streams);
        self.publish(&streams);
        result
    }

    /// Copies the streams' state to where it is read without their lock.
    #[inline]
    fn publish(&self, streams: &StreamSet) {
        let mut in_flight = 0;
        let mut host_bytes = 0;
        for (stream, ended) in streams.streams.iter().zip(&self.ended) {
            ended.store(stream.ended, Ordering::Release);
            in_flight += stream.issued - stream.ended;
            host_bytes += stream.host_bytes;
        }
        if in_flight > 0 && self.is_asleep.load(Ordering::Relaxed) {
            self.is_asleep.store(false, Ordering::Relaxed);
            self.wake();
        }
        let is_congested =
            in_flight > MAX_COMMANDS_IN_FLIGHT || host_bytes > MAX_HOST_BYTES_IN_FLIGHT;
        self.is_congested.store(is_congested, Ordering::Relaxed);
    }

    #[cold]
    fn empty_backlog(&self, streams: &mut StreamSet) {
        let commands = {
            let mut backlog = self.backlog.lock();
            self.backlog_len.store(0, Ordering::Release);
            std::mem::take(&mut *backlog)
        };
        for command in commands {
            // Its caller has gone on, so a refusal now loses the outputs. A driver that is short
            // of resources gets another chance, with what has ended out of its way.
            let mut outcome = self.enqueue(streams, &command);
            if outcome.is_err() {
                streams.advance();
                outcome = self.enqueue(streams, &command);
            }
            command.for_each_block(|block, _| {
                block.memory.backlogged.fetch_sub(1, Ordering::Release);
            });
            if let Err(failure) = outcome {
                command.failure.get_or_init(|| Box::new(failure));
                streams.record_failure(&command);
            }
        }
    }

    fn enqueue(&self, streams: &mut StreamSet, command: &Arc<Command>) -> Result<()> {
        if self.is_stopped.load(Ordering::Relaxed) {
            return Err(Error::Exiting);
        }
        streams.enqueue(command)
    }

    fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    /// Queues a command. After an error here, the command has had no effect.
    pub fn submit(&self, command: &Arc<Command>) -> Result<()> {
        let streams = match self.streams.try_lock().or_else(|| self.spin_for_lock()) {
            Some(streams) => streams,
            None if self.leave_in_backlog(command) => return Ok(()),
            None => self.streams.lock(),
        };
        self.with_locked(streams, |streams| self.enqueue(streams, command))
    }

    /// Waits out a short use of the streams. Going to the backlog at once would wake the thread,
    /// whose turn would send the next command there too, and so on for good.
    #[cold]
    fn spin_for_lock(&self) -> Option<MutexGuard<'_, StreamSet>> {
        let start = Instant::now();
        while start.elapsed() < DISPATCHER_SPIN {
            if let Some(streams) = self.streams.try_lock() {
                return Some(streams);
            }
            thread::yield_now();
        }
        None
    }

    /// Says whether the backlog had room for the command.
    fn leave_in_backlog(&self, command: &Arc<Command>) -> bool {
        let mut backlog = self.backlog.lock();
        let host_bytes: usize = backlog.iter().map(|waiting| waiting.host_bytes()).sum();
        let is_full = backlog.len() >= MAX_BACKLOG || host_bytes > MAX_HOST_BYTES_IN_FLIGHT;
        if is_full || self.thread.get().is_none() {
            return false;
        }

        command.ticket.set(Position::default());
        command.for_each_block(|block, _| {
            block.memory.backlogged.fetch_add(1, Ordering::Relaxed);
        });
        backlog.push_back(Arc::clone(command));
        self.backlog_len.store(backlog.len(), Ordering::Release);
        self.wake();
        true
    }

    /// Applies back pressure: if too much is in flight, waits for half of the fullest stream. This
    /// is what keeps memory flat under a fast caller.
    pub fn make_room(&self) -> Result<()> {
        if !self.is_congested.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.wait(|streams| {
            let fullest = streams.streams.iter().max_by_key(|stream| load_of(stream));
            let fullest = fullest.expect("there is always a stream");
            Position {
                stream: fullest.index,
                sequence: fullest.ended.midpoint(fullest.issued + 1),
            }
        })
    }

    /// Waits until the command with this ticket has ended and is settled.
    pub fn wait_for(&self, ticket: &Ticket) -> Result<()> {
        self.wait(|_| ticket.get())
    }

    /// Runs a blocking `read` behind the command with this ticket, which saves a round trip to the
    /// device, if that command is in flight among brief ones. Says whether it did.
    pub fn read_behind(&self, ticket: &Ticket, read: impl FnOnce(&Queue) -> Result<()>) -> bool {
        self.with_streams(|streams| {
            let position = ticket.get();
            let stream = &mut streams.streams[position.stream];
            position.sequence > stream.ended && stream.drain_if_brief(read)
        })
    }

    /// Waits for everything that was submitted.
    pub fn finish(&self) -> Result<()> {
        self.wait_on_each_stream(StreamSet::issued)
    }

    /// Waits for every command so far that reads or writes `memory`.
    pub fn wait_until_unused(&self, memory: &Allocation) -> Result<()> {
        self.wait_on_each_stream(|_| memory.last_uses())
    }

    fn wait_on_each_stream(&self, target: impl FnOnce(&StreamSet) -> VectorClock) -> Result<()> {
        let (target, ended) = self.with_streams(|streams| (target(streams), streams.ended()));
        for (stream, sequence) in target.into_iter().enumerate() {
            if sequence > ended[stream] {
                self.wait(|_| Position { stream, sequence })?;
            }
        }
        Ok(())
    }

    /// Replaces the queues, after what was submitted has ended.
    pub fn renew_queues(&self) -> Result<()> {
        self.finish()?;
        self.with_streams(StreamSet::renew_queues)
    }

    /// Whether the command with this ticket, if there is one, has ended and is settled.
    pub fn is_settled(&self, ticket: &Ticket) -> bool {
        self.with_streams(|streams| {
            streams.retire();
            let position = ticket.get();
            position.sequence <= streams.streams[position.stream].ended
        })
    }

    /// The position is read after the backlog is emptied, since a command there has none yet.
    fn wait(&self, position: impl FnOnce(&StreamSet) -> Position) -> Result<()> {
        let pending = self.with_streams(|streams| {
            let mut position = position(streams);
            let stream = &mut streams.streams[position.stream];
            position.sequence = position.sequence.min(stream.issued);
            if position.sequence <= stream.ended
                || (self.waiter.prefers_driver() && stream.drain_if_brief(Queue::finish))
            {
                return None;
            }
            // Retiring reports a marker's error, through the commands before it.
            let event = stream.event_after(position.sequence).unwrap_or(None);
            Some(Pending { position, event })
        });
        match pending {
            Some(pending) => self.waiter.poll_until(|| self.is_retired(&pending)),
            None => Ok(()),
        }
    }

    fn is_retired(&self, pending: &Pending) -> bool {
        if let Some(event) = &pending.event
            && event.outcome().is_none()
        {
            return false;
        }
        self.with_streams(|streams| {
            streams.retire();
            streams.streams[pending.position.stream].ended >= pending.position.sequence
        })
    }

    /// Whether the command with this ticket is known to have ended. This takes no lock.
    pub fn has_ended(&self, ticket: &Ticket) -> bool {
        let Position { stream, sequence } = ticket.get();
        (1..=self.ended[stream].load(Ordering::Acquire)).contains(&sequence)
    }

    /// Refuses new commands, and lets those in flight end, until `deadline` at most.
    pub fn stop(&self, deadline: Instant) {
        self.is_stopped.store(true, Ordering::Relaxed);
        while let Some(streams) = self.streams.try_lock_until(deadline) {
            let is_drained = self.with_locked(streams, |streams| {
                streams.advance();
                streams.ended() == streams.issued()
            });
            if is_drained || Instant::now() > deadline {
                return;
            }
            thread::sleep(RECHECK_INTERVAL);
        }
    }

    /// Keeps the streams locked, so that submissions go through the backlog.
    #[cfg(test)]
    pub fn occupy(&self) -> impl Drop {
        self.streams.lock()
    }
}

/// How much a stream has in flight, with its commands and its host memory on one scale.
fn load_of(stream: &Stream) -> u64 {
    let bytes_per_command = MAX_HOST_BYTES_IN_FLIGHT as u64 / MAX_COMMANDS_IN_FLIGHT;
    (stream.issued - stream.ended) * bytes_per_command + stream.host_bytes as u64
}
