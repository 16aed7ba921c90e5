//! Shares a device's commands out among a few queues, so that independent ones overlap.
//!
//! A command goes to the lane that still uses its memory, which orders it for free. If several do,
//! its lane waits for the others on the device. If none does, it stays on the current lane, unless
//! that may be busy for long. So one chain of jobs never leaves its lane, and needs no events.

use std::sync::Arc;

use super::command::{Command, LANES, Place, Work};
use super::faults::Faults;
use super::lane::Lane;
use crate::driver::{Context, Queue};
use crate::{DeviceInfo, Result};

pub struct Timeline {
    context: &'static Context,
    faults: &'static Faults,
    /// They are made when they are first needed.
    pub lanes: Vec<Lane>,
    most_lanes: usize,
    /// PoCL miscounts the users of a kernel's code, and aborts, if that runs twice at once.
    serialises_kernels: bool,
    current: usize,
}

impl Timeline {
    pub fn new(
        context: &'static Context,
        faults: &'static Faults,
        info: &DeviceInfo,
    ) -> Result<Self> {
        let most_lanes = if info.is_thread_safe() { LANES } else { 1 };
        let lanes = vec![Lane::new(Queue::new(context, 0)?, 0)];
        Ok(Self {
            context,
            faults,
            lanes,
            most_lanes,
            serialises_kernels: info.is_pocl(),
            current: 0,
        })
    }

    /// Hands a command to the driver. If that refuses it, nothing has changed.
    #[inline]
    pub fn enqueue(&mut self, command: &Arc<Command>) -> Result<()> {
        self.faults
            .enqueue()
            .map_err(|cause| command.blame(cause))?;
        self.route(command).map_err(|cause| command.blame(cause))?;
        self.lanes[self.current].enqueue(command)?;
        if self.lanes[self.current].is_due() {
            self.advance();
        }
        Ok(())
    }

    /// Gives a command that failed a place after those that use its memory.
    pub fn record_failure(&mut self, command: &Arc<Command>) {
        let _ = self.route(command);
        self.lanes[self.current].record(command);
    }

    /// Makes `current` a lane on which the command comes after all that it depends on.
    #[inline]
    fn route(&mut self, command: &Command) -> Result<()> {
        if self.lanes.len() == 1 && !self.lanes[0].may_take_long() {
            return Ok(());
        }
        let mut needs = command.needs();
        if let Work::Launch { entry, .. } = &command.work
            && (self.serialises_kernels || entry.is_ordered)
        {
            let Place { lane, count } = entry.last_launch.get();
            needs[lane] = needs[lane].max(count);
        }
        let is_needed = |lane: &Lane| needs[lane.number] > lane.ended;
        let needed = self.lanes.iter().filter(|lane| is_needed(lane));
        let best = needed.max_by_key(|lane| (lane.may_take_long(), lane.number == self.current));
        self.current = match best {
            Some(lane) => lane.number,
            None => self.free_lane(),
        };
        for (other, count) in needs.into_iter().enumerate().take(self.lanes.len()) {
            let awaited = Place { lane: other, count };
            if other != self.current
                && is_needed(&self.lanes[other])
                && !self.lanes[self.current].follows(awaited)
            {
                let event = self.lanes[other].event_after(awaited.count)?;
                self.lanes[self.current].follow(awaited, event.as_deref())?;
            }
        }
        Ok(())
    }

    fn free_lane(&mut self) -> usize {
        if self.lanes[self.current].may_take_long() {
            // Earlier work starts first: a kernel's first launch can wait for those that run.
            self.advance();
        }
        let mut lanes = std::iter::once(&self.lanes[self.current]).chain(&self.lanes);
        if let Some(free) = lanes.find(|lane| !lane.may_take_long()) {
            return free.number;
        }
        let next = self.lanes.len();
        if next < self.most_lanes
            && let Ok(queue) = Queue::new(self.context, next)
        {
            self.lanes.push(Lane::new(queue, next));
            return next;
        }
        self.current
    }

    /// Settles and drops the commands that have ended.
    pub fn retire(&mut self) {
        loop {
            let before = self.ended();
            self.lanes.iter_mut().for_each(|lane| lane.retire(&before));
            if before == self.ended() || !self.lanes.iter().any(Lane::follows_others) {
                return;
            }
        }
    }

    /// Starts everything that was enqueued, and forgets what has ended.
    pub fn advance(&mut self) {
        self.retire();
        self.lanes.iter_mut().for_each(Lane::start);
    }

    /// How many commands have ended on each lane.
    pub fn ended(&self) -> [u64; LANES] {
        std::array::from_fn(|at| self.lanes.get(at).map_or(0, |lane| lane.ended))
    }

    /// How many commands each lane was given.
    pub fn issued(&self) -> [u64; LANES] {
        std::array::from_fn(|at| self.lanes.get(at).map_or(0, |lane| lane.issued))
    }

    /// Replaces the queues, which starts or ends their part in a profile.
    pub fn renew_queues(&mut self) -> Result<()> {
        self.advance();
        self.lanes
            .iter_mut()
            .try_for_each(|lane| lane.replace_queue(Queue::new(self.context, lane.number)?))
    }
}
