//! The queues for transfers that the host waits for, each with its pinned staging memory.
//!
//! A driver copies ordinary memory at a fraction of the bus's speed, because one thread moves it
//! to pinned memory. Here several threads do, each for chunks of its own, so that some copy while
//! the others' chunks are on the bus.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::thread;

use parking_lot::{Condvar, Mutex};

use super::command::LANES;
use crate::Result;
use crate::driver::{self, Context, Memory, Pages, Queue};

/// With the lanes and the queue for mapping, a device has 20 queues at most.
const MOST_COURIERS: usize = 20 - LANES - 1;
/// The most that work on one transfer. More only contend for the host's memory.
const MOST_IN_TEAM: usize = 12;
/// With smaller chunks, the calls to the driver are what limits the speed.
const CHUNK: usize = 4 << 20;
/// Smaller transfers are over before the threads have started.
pub const SMALLEST_FOR_TEAM: usize = 16 << 20;
/// One thread stages no faster than the driver does, but the driver stages one transfer at a time.
pub const SMALLEST_STAGED_PIECE: usize = 256 << 10;

/// How many threads copy at once.
pub fn team_size() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(2, usize::from));
    CORES.clamp(2, MOST_IN_TEAM)
}

pub struct Courier {
    pub queue: Queue,
    number: usize,
    staging: Option<Pages>,
}

pub struct Couriers {
    context: &'static Context,
    /// Those that are free, and how many there are in all.
    idle: Mutex<(Vec<Courier>, usize)>,
    returned: Condvar,
}

/// A courier that goes back to the pool when dropped.
pub struct Hired<'a>(&'a Couriers, Option<Courier>);

impl Couriers {
    pub fn new(context: &'static Context) -> Self {
        // The first is made now, so that a read beside a running kernel need not make a queue.
        let first = Queue::new(context, LANES).ok();
        let free = Vec::from_iter(first.map(|queue| Courier {
            queue,
            number: LANES,
            staging: None,
        }));
        let all = free.len();
        Self {
            context,
            idle: Mutex::new((free, all)),
            returned: Condvar::new(),
        }
    }

    /// Waits if all are busy, which none is for longer than a transfer.
    pub fn hire(&self) -> Result<Hired<'_>> {
        let mut idle = self.idle.lock();
        self.returned.wait_while(&mut idle, |(free, all)| {
            free.is_empty() && *all == MOST_COURIERS
        });
        let courier = match idle.0.pop() {
            Some(courier) => courier,
            None => {
                let number = LANES + idle.1;
                let queue = Queue::new(self.context, number)?;
                idle.1 += 1;
                Courier {
                    queue,
                    number,
                    staging: None,
                }
            }
        };
        drop(idle);
        let mut hired = Hired(self, Some(courier));
        if hired.queue.is_profiled() != driver::is_recording() {
            hired.queue = Queue::new(self.context, hired.number)?;
        }
        Ok(hired)
    }

    pub fn upload_staged(&self, from: &[u8], to: &Memory, offset: usize) -> Result<()> {
        self.in_team(from.chunks(CHUNK), |queue, staging, at, chunk| {
            let Some(staging) = staging else {
                return queue.upload(chunk, to, offset + at);
            };
            staging[..chunk.len()].copy_from_slice(chunk);
            queue.upload(&staging[..chunk.len()], to, offset + at)
        })
    }

    pub fn download_staged(&self, from: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        self.in_team(to.chunks_mut(CHUNK), |queue, staging, at, chunk| {
            let Some(staging) = staging else {
                return queue.download(from, offset + at, chunk);
            };
            let staging = &mut staging[..chunk.len()];
            queue
                .download_beside_others(from, offset + at, staging)
                .map(|()| chunk.copy_from_slice(staging))
        })
    }

    /// Has `carry` move each chunk, given its offset. It gets no staging if none can be pinned.
    fn in_team<C>(
        &self,
        chunks: impl ExactSizeIterator<Item = C> + Send,
        carry: impl Fn(&Queue, Option<&mut [u8]>, usize, C) -> Result<()> + Sync,
    ) -> Result<()> {
        let is_long = chunks.len() * CHUNK >= SMALLEST_FOR_TEAM;
        let team = if is_long {
            team_size().min(chunks.len())
        } else {
            1
        };
        let chunks = Mutex::new(chunks.enumerate());
        let work = || {
            let Courier { queue, staging, .. } = &mut *self.hire()?;
            if staging.is_none() {
                *staging = Pages::pinned(self.context, CHUNK).ok();
            }
            std::iter::from_fn(|| chunks.lock().next()).try_for_each(|(at, piece)| {
                carry(
                    queue,
                    staging.as_mut().map(Pages::bytes_mut),
                    at * CHUNK,
                    piece,
                )
            })
        };
        thread::scope(|scope| {
            let helpers: Vec<_> = (1..team)
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            work()?;
            helpers
                .into_iter()
                .try_for_each(|helper| helper.join().expect("copying does not panic"))
        })
    }
}

impl Deref for Hired<'_> {
    type Target = Courier;

    fn deref(&self) -> &Courier {
        self.1.as_ref().expect("it is there until the drop")
    }
}

impl DerefMut for Hired<'_> {
    fn deref_mut(&mut self) -> &mut Courier {
        self.1.as_mut().expect("it is there until the drop")
    }
}

impl Drop for Hired<'_> {
    fn drop(&mut self) {
        self.0.idle.lock().0.extend(self.1.take());
        self.0.returned.notify_one();
    }
}
