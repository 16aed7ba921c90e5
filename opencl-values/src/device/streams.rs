//! Shares a device's commands out among a few streams, so that independent ones overlap.
//!
//! A command goes to the stream that still uses its memory, which orders it for free. If several
//! do, its stream waits for the others on the device. If none does, it stays on the current stream,
//! unless that may be busy for long. So one chain of jobs keeps to one stream, and needs no events.

use std::sync::Arc;

use super::command::{Command, Work};
use super::faults::Faults;
use super::stream::Stream;
use super::ticket::{Position, VectorClock};
use crate::driver::{Context, Queue};
use crate::tuning::MAX_STREAMS;
use crate::{DeviceInfo, Result};

pub struct StreamSet {
    context: &'static Context,
    faults: &'static Faults,
    /// All but the first are made when they are first needed.
    pub streams: Vec<Stream>,
    max_streams: usize,
    /// PoCL miscounts the users of a kernel's code, and aborts, if that runs twice at once.
    serialises_kernels: bool,
    /// The stream that took the last command.
    current: usize,
}

impl StreamSet {
    pub fn new(
        context: &'static Context,
        faults: &'static Faults,
        info: &DeviceInfo,
    ) -> Result<Self> {
        Ok(Self {
            context,
            faults,
            streams: vec![Stream::new(Queue::new(context, 0)?, 0)],
            max_streams: if info.is_thread_safe() {
                MAX_STREAMS
            } else {
                1
            },
            serialises_kernels: info.is_pocl(),
            current: 0,
        })
    }

    /// Hands a command to the driver. If that refuses it, nothing has changed.
    #[inline]
    pub fn enqueue(&mut self, command: &Arc<Command>) -> Result<()> {
        let failed = |cause| command.failed(cause);
        self.faults.enqueue().map_err(failed)?;
        self.route(command).map_err(failed)?;
        self.streams[self.current].enqueue(command)?;
        if self.streams[self.current].is_due() {
            self.advance();
        }
        Ok(())
    }

    /// Gives a command that failed a position after those that use its memory.
    pub fn record_failure(&mut self, command: &Arc<Command>) {
        let _ = self.route(command);
        self.streams[self.current].record(command);
    }

    /// Makes `current` a stream on which the command comes after all that it depends on.
    #[inline]
    fn route(&mut self, command: &Command) -> Result<()> {
        if self.streams.len() == 1 && !self.streams[0].may_take_long() {
            return Ok(());
        }
        let mut dependencies = command.dependencies();
        if let Work::Launch { object, .. } = &command.work
            && (self.serialises_kernels || object.is_ordered)
        {
            let Position { stream, sequence } = object.last_launch.get();
            dependencies[stream] = dependencies[stream].max(sequence);
        }

        let is_awaited = |stream: &Stream| dependencies[stream.index] > stream.ended;
        let awaited = self.streams.iter().filter(|stream| is_awaited(stream));
        let best =
            awaited.max_by_key(|stream| (stream.may_take_long(), stream.index == self.current));
        self.current = match best {
            Some(stream) => stream.index,
            None => self.free_stream(),
        };

        for (stream, sequence) in dependencies
            .into_iter()
            .enumerate()
            .take(self.streams.len())
        {
            let position = Position { stream, sequence };
            if stream != self.current
                && is_awaited(&self.streams[stream])
                && !self.streams[self.current].follows(position)
            {
                let event = self.streams[stream].event_after(sequence)?;
                self.streams[self.current].follow(position, event.as_deref())?;
            }
        }
        Ok(())
    }

    /// A stream with no long work, if there is one or one can be made. Otherwise the current one.
    fn free_stream(&mut self) -> usize {
        if self.streams[self.current].may_take_long() {
            // Earlier work starts first: a kernel's first launch can wait for those that run.
            self.advance();
        }
        if !self.streams[self.current].may_take_long() {
            return self.current;
        }
        if let Some(free) = self.streams.iter().find(|stream| !stream.may_take_long()) {
            return free.index;
        }
        let next = self.streams.len();
        if next < self.max_streams
            && let Ok(queue) = Queue::new(self.context, next)
        {
            self.streams.push(Stream::new(queue, next));
            return next;
        }
        self.current
    }

    /// Settles and drops the commands that have ended.
    pub fn retire(&mut self) {
        loop {
            let before = self.ended();
            for stream in &mut self.streams {
                stream.retire(&before);
            }
            if before == self.ended() || !self.streams.iter().any(Stream::follows_others) {
                return;
            }
        }
    }

    /// Retires what has ended, and starts everything that was enqueued.
    pub fn advance(&mut self) {
        self.retire();
        for stream in &mut self.streams {
            stream.start();
        }
    }

    /// The last command of each stream that has been retired.
    pub fn ended(&self) -> VectorClock {
        let mut clock = VectorClock::default();
        for stream in &self.streams {
            clock[stream.index] = stream.ended;
        }
        clock
    }

    /// The last command that each stream was given.
    pub fn issued(&self) -> VectorClock {
        let mut clock = VectorClock::default();
        for stream in &self.streams {
            clock[stream.index] = stream.issued;
        }
        clock
    }

    /// Replaces the queues, which starts or ends their part in a profile.
    pub fn renew_queues(&mut self) -> Result<()> {
        self.advance();
        for stream in &mut self.streams {
            stream.replace_queue(Queue::new(self.context, stream.index)?)?;
        }
        Ok(())
    }
}
