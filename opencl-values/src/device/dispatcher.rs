//! Feeds one device's queues from any number of threads.
//!
//! A caller that finds the timeline free enqueues for itself, which saves a thread hop. Otherwise
//! it leaves its command in the backlog for the dispatcher's thread, and goes on. Whoever takes
//! the timeline empties the backlog first, so commands keep the order of their submission.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::command::{Allocation, Command, LANES, Place, Ticket};
use super::timeline::Timeline;
use super::wait::Waiter;
use crate::driver::Queue;
use crate::{DeviceKind, Error, Result};

/// Callers wait while more commands than this are in flight, or while uploads keep more host
/// memory alive than this.
const MOST_COMMANDS: u64 = 2048;
const MOST_HOST_BYTES: usize = 256 << 20;

/// How often the thread starts held-back commands and forgets ended ones.
const TICK: Duration = Duration::from_millis(10);

/// Longer than it takes to enqueue a command.
const SHORT_USE: Duration = Duration::from_micros(50);

pub struct Dispatcher {
    waiter: Waiter,
    timeline: Mutex<Timeline>,
    backlog: Mutex<VecDeque<Arc<Command>>>,
    backlog_len: AtomicUsize,
    /// Copies of the timeline's state, to be read without its lock.
    ended: [AtomicU64; LANES],
    crowded: AtomicBool,
    thread: OnceLock<Thread>,
    asleep: AtomicBool,
    stopped: AtomicBool,
}

impl Dispatcher {
    pub fn new(timeline: Timeline, kind: DeviceKind) -> Self {
        Self {
            waiter: Waiter::new(kind),
            timeline: Mutex::new(timeline),
            backlog: Mutex::default(),
            backlog_len: AtomicUsize::new(0),
            ended: Default::default(),
            crowded: AtomicBool::new(false),
            thread: OnceLock::new(),
            asleep: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
        }
    }

    /// Starts the thread. If the system has none to give, callers wait for the timeline instead.
    pub fn start(&'static self) {
        let builder = thread::Builder::new().name("opencl-dispatcher".into());
        if let Ok(handle) = builder.spawn(|| self.serve()) {
            self.thread.get_or_init(|| handle.thread().clone());
        }
    }

    fn serve(&self) {
        let (mut seen, mut last_tick) = ([0; LANES], Instant::now());
        loop {
            let idle = self.using(self.timeline.lock(), |timeline| {
                // An event after each stretch of the backlog would double the cost of a launch.
                if last_tick.elapsed() < TICK {
                    return false;
                }
                last_tick = Instant::now();
                if !self.stopped.load(Ordering::Relaxed) {
                    timeline.advance();
                }
                let idle = timeline.ended() == seen && timeline.issued() == seen;
                seen = timeline.issued();
                self.asleep.store(idle, Ordering::Relaxed);
                idle
            });
            if idle {
                thread::park()
            } else {
                thread::park_timeout(TICK)
            }
        }
    }

    /// Runs `action` on the timeline, after everything that was submitted before.
    fn using<T>(
        &self,
        mut timeline: MutexGuard<'_, Timeline>,
        action: impl FnOnce(&mut Timeline) -> T,
    ) -> T {
        if self.backlog_len.load(Ordering::Acquire) > 0 {
            self.empty_backlog(&mut timeline);
        }
        let result = action(&mut timeline);
        let (mut in_flight, mut host_bytes) = (0, 0);
        for (lane, ended) in timeline.lanes.iter().zip(&self.ended) {
            ended.store(lane.ended, Ordering::Release);
            in_flight += lane.issued - lane.ended;
            host_bytes += lane.host_bytes;
        }
        if in_flight > 0 && self.asleep.load(Ordering::Relaxed) {
            self.asleep.store(false, Ordering::Relaxed);
            self.wake();
        }
        let crowded = in_flight > MOST_COMMANDS || host_bytes > MOST_HOST_BYTES;
        self.crowded.store(crowded, Ordering::Relaxed);
        result
    }

    #[cold]
    fn empty_backlog(&self, timeline: &mut Timeline) {
        let commands = {
            let mut backlog = self.backlog.lock();
            self.backlog_len.store(0, Ordering::Release);
            std::mem::take(&mut *backlog)
        };
        for command in commands {
            // Its caller has gone on, so a refusal now loses the outputs. A driver that is short
            // of resources gets another chance, with what has ended out of its way.
            let outcome = self.enqueue(timeline, &command).or_else(|_| {
                timeline.advance();
                self.enqueue(timeline, &command)
            });
            command
                .each_block(|block, _| _ = block.memory.backlogged.fetch_sub(1, Ordering::Release));
            if let Err(failure) = outcome {
                command.failure.get_or_init(|| Box::new(failure));
                timeline.record_failure(&command);
            }
        }
    }

    fn enqueue(&self, timeline: &mut Timeline, command: &Arc<Command>) -> Result<()> {
        if self.stopped.load(Ordering::Relaxed) {
            return Err(Error::Exiting);
        }
        timeline.enqueue(command)
    }

    fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    /// Queues a command. After an error here, the command has had no effect.
    pub fn submit(&self, command: &Arc<Command>) -> Result<()> {
        let timeline = match self.timeline.try_lock().or_else(|| self.lock_soon()) {
            Some(timeline) => timeline,
            None if self.leave_in_backlog(command) => return Ok(()),
            None => self.timeline.lock(),
        };
        self.using(timeline, |timeline| self.enqueue(timeline, command))
    }

    /// Waits out a short use of the timeline. Going to the backlog at once would wake the thread,
    /// whose turn would send the next command there too, and so on for good.
    #[cold]
    fn lock_soon(&self) -> Option<MutexGuard<'_, Timeline>> {
        let start = Instant::now();
        while start.elapsed() < SHORT_USE {
            if let Some(timeline) = self.timeline.try_lock() {
                return Some(timeline);
            }
            thread::yield_now();
        }
        None
    }

    fn leave_in_backlog(&self, command: &Arc<Command>) -> bool {
        let mut backlog = self.backlog.lock();
        let held = backlog
            .iter()
            .map(|waiting| waiting.host_bytes())
            .sum::<usize>();
        if self.thread.get().is_none() || backlog.len() >= 64 || held > MOST_HOST_BYTES {
            return false;
        }
        command.ticket.set(Place { lane: 0, count: 0 });
        command.each_block(|block, _| _ = block.memory.backlogged.fetch_add(1, Ordering::Relaxed));
        backlog.push_back(Arc::clone(command));
        self.backlog_len.store(backlog.len(), Ordering::Release);
        self.wake();
        true
    }

    /// Waits until more work may be queued. This is what keeps memory flat under a fast caller.
    pub fn make_room(&self) -> Result<()> {
        if self.crowded.load(Ordering::Relaxed) {
            return self.wait(|timeline| {
                let fullest = timeline.lanes.iter().max_by_key(|lane| {
                    (lane.issued - lane.ended) * (MOST_HOST_BYTES as u64 / MOST_COMMANDS)
                        + lane.host_bytes as u64
                });
                let lane = fullest.expect("there is always a lane");
                Place {
                    lane: lane.number,
                    count: lane.ended.midpoint(lane.issued + 1),
                }
            });
        }
        Ok(())
    }

    /// Waits until the command with this ticket has ended and is settled.
    pub fn wait_for(&self, ticket: &Ticket) -> Result<()> {
        self.wait(|_| ticket.get())
    }

    /// Runs a blocking `read` behind the command with this ticket, which saves a round trip to the
    /// device, if that command is in flight among brief ones. Says whether it did.
    pub fn read_behind(&self, ticket: &Ticket, read: impl FnOnce(&Queue) -> Result<()>) -> bool {
        self.using(self.timeline.lock(), |timeline| {
            let Place { lane, count } = ticket.get();
            count > timeline.lanes[lane].ended && timeline.lanes[lane].drain_if_brief(read)
        })
    }

    /// Waits for everything that was submitted.
    pub fn finish(&self) -> Result<()> {
        self.wait_on_each_lane(Timeline::issued)
    }

    /// Waits for every command so far that reads or writes `memory`.
    pub fn wait_until_unused(&self, memory: &Allocation) -> Result<()> {
        self.wait_on_each_lane(|_| memory.uses())
    }

    fn wait_on_each_lane(&self, counts: impl FnOnce(&Timeline) -> [u64; LANES]) -> Result<()> {
        let (counts, ended) = self.using(self.timeline.lock(), |timeline| {
            (counts(timeline), timeline.ended())
        });
        let mut busy = (0..LANES).filter(|&lane| counts[lane] > ended[lane]);
        busy.try_for_each(|lane| {
            self.wait(|_| Place {
                lane,
                count: counts[lane],
            })
        })
    }

    /// Replaces the queues, after what was submitted has ended.
    pub fn renew_queues(&self) -> Result<()> {
        self.finish()?;
        self.using(self.timeline.lock(), Timeline::renew_queues)
    }

    /// Whether the command with this ticket, if there is one, has ended and is settled.
    pub fn is_settled(&self, ticket: &Ticket) -> bool {
        self.using(self.timeline.lock(), |timeline| {
            timeline.retire();
            let Place { lane, count } = ticket.get();
            count <= timeline.lanes[lane].ended
        })
    }

    fn wait(&self, place: impl FnOnce(&Timeline) -> Place) -> Result<()> {
        let (lane, count, event) = self.using(self.timeline.lock(), |timeline| {
            let place = place(timeline);
            let lane = &mut timeline.lanes[place.lane];
            let count = place.count.min(lane.issued);
            let ended = count <= lane.ended
                || (self.waiter.prefers_driver() && lane.drain_if_brief(Queue::finish));
            (
                place.lane,
                count,
                (!ended).then(|| lane.event_after(count).ok().flatten()),
            )
        });
        let Some(event) = event else { return Ok(()) };
        self.waiter.until(|| {
            event.as_ref().is_none_or(|event| event.outcome().is_some())
                && self.using(self.timeline.lock(), |timeline| {
                    timeline.retire();
                    timeline.lanes[lane].ended >= count
                })
        })
    }

    /// Whether the command with this ticket has ended.
    pub fn has_ended(&self, ticket: &Ticket) -> bool {
        let Place { lane, count } = ticket.get();
        (1..=self.ended[lane].load(Ordering::Acquire)).contains(&count)
    }

    /// Refuses new commands, and lets those in flight end, until `deadline` at most.
    pub fn stop(&self, deadline: Instant) {
        self.stopped.store(true, Ordering::Relaxed);
        while let Some(timeline) = self.timeline.try_lock_until(deadline) {
            let drained = self.using(timeline, |timeline| {
                timeline.advance();
                timeline.ended() == timeline.issued()
            });
            if drained || Instant::now() > deadline {
                return;
            }
            thread::sleep(Duration::from_micros(200));
        }
    }

    /// Keeps the timeline busy, so that submissions go through the backlog.
    #[cfg(test)]
    pub fn occupy(&self) -> impl Drop {
        self.timeline.lock()
    }
}
