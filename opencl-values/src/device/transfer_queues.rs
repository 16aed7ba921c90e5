//! A pool of queues for the transfers that the host waits for, each with pinned staging memory.
//!
//! A driver copies ordinary memory at a fraction of the bus's speed, because one thread moves it
//! to pinned memory. Here several threads do, each for chunks of its own, so that some copy while
//! the others' chunks are on the bus.

use std::ops::{Deref, DerefMut};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::Result;
use crate::driver::{self, Context, Memory, Pages, Queue};
use crate::tuning::{
    MAX_COPY_THREADS, MAX_STREAMS, MAX_TRANSFER_QUEUES, MIN_PARALLEL_TRANSFER_BYTES,
    STAGING_CHUNK_BYTES,
};

pub struct TransferQueue {
    pub queue: Queue,
    /// What a profile calls it. The streams have the lower numbers.
    number: usize,
    /// It is pinned when it is first needed.
    staging: Option<Pages>,
}

impl TransferQueue {
    fn new(context: &'static Context, index: usize) -> Result<Self> {
        let number = MAX_STREAMS + index;
        Ok(Self {
            queue: Queue::new(context, number)?,
            number,
            staging: None,
        })
    }
}

pub struct TransferQueues {
    context: &'static Context,
    pool: Mutex<QueuePool>,
    returned: Condvar,
    /// How many threads copy at once.
    pub copy_threads: usize,
}

struct QueuePool {
    idle: Vec<TransferQueue>,
    /// How many there are, idle or not.
    count: usize,
}

/// A queue that goes back to the pool when this is dropped.
pub struct QueueGuard<'a> {
    owner: &'a TransferQueues,
    taken: Option<TransferQueue>,
}

impl TransferQueues {
    pub fn new(context: &'static Context) -> Result<Self> {
        // The first is made now, so that a read beside a running kernel need not make a queue.
        let idle = vec![TransferQueue::new(context, 0)?];
        let cores = thread::available_parallelism().map_or(2, usize::from);
        Ok(Self {
            context,
            pool: Mutex::new(QueuePool { idle, count: 1 }),
            returned: Condvar::new(),
            copy_threads: cores.clamp(2, MAX_COPY_THREADS),
        })
    }

    /// Takes a queue. It waits if all are busy, which none is for longer than a transfer.
    pub fn acquire(&self) -> Result<QueueGuard<'_>> {
        let mut pool = self.pool.lock();
        while pool.idle.is_empty() && pool.count == MAX_TRANSFER_QUEUES {
            self.returned.wait(&mut pool);
        }
        if pool.idle.is_empty() {
            let queue = TransferQueue::new(self.context, pool.count)?;
            pool.idle.push(queue);
            pool.count += 1;
        }
        let mut guard = QueueGuard {
            owner: self,
            taken: pool.idle.pop(),
        };
        drop(pool);

        if guard.queue.is_profiled() != driver::is_recording() {
            guard.queue = Queue::new(self.context, guard.number)?;
        }
        Ok(guard)
    }

    pub fn upload_staged(&self, from: &[u8], to: &Memory, offset: usize) -> Result<()> {
        let chunks = from.chunks(STAGING_CHUNK_BYTES);
        self.for_each_chunk(chunks, |queue, staging, start, chunk| {
            let Some(staging) = staging else {
                return queue.upload(chunk, to, offset + start);
            };
            let staging = &mut staging[..chunk.len()];
            staging.copy_from_slice(chunk);
            queue.upload(staging, to, offset + start)
        })
    }

    pub fn download_staged(&self, from: &Memory, offset: usize, to: &mut [u8]) -> Result<()> {
        let chunks = to.chunks_mut(STAGING_CHUNK_BYTES);
        self.for_each_chunk(chunks, |queue, staging, start, chunk| {
            let Some(staging) = staging else {
                return queue.download(from, offset + start, chunk);
            };
            let staging = &mut staging[..chunk.len()];
            queue.download_beside_others(from, offset + start, staging)?;
            chunk.copy_from_slice(staging);
            Ok(())
        })
    }

    /// Calls `transfer` for each chunk and its offset, on several threads if there are many. It
    /// gets no staging memory if none can be pinned.
    fn for_each_chunk<C>(
        &self,
        chunks: impl ExactSizeIterator<Item = C> + Send,
        transfer: impl Fn(&Queue, Option<&mut [u8]>, usize, C) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut thread_count = 1;
        if chunks.len() * STAGING_CHUNK_BYTES >= MIN_PARALLEL_TRANSFER_BYTES {
            thread_count = self.copy_threads.min(chunks.len());
        }
        let chunks = Mutex::new(chunks.enumerate());
        let work = || -> Result<()> {
            let TransferQueue { queue, staging, .. } = &mut *self.acquire()?;
            if staging.is_none() {
                *staging = Pages::pinned(self.context, STAGING_CHUNK_BYTES).ok();
            }
            loop {
                let Some((index, chunk)) = chunks.lock().next() else {
                    return Ok(());
                };
                let staging = staging.as_mut().map(Pages::bytes_mut);
                transfer(queue, staging, index * STAGING_CHUNK_BYTES, chunk)?;
            }
        };

        thread::scope(|scope| {
            let mut helpers = Vec::new();
            for _ in 1..thread_count {
                // Without a helper, the other threads do its share.
                helpers.extend(thread::Builder::new().spawn_scoped(scope, work).ok());
            }
            work()?;
            for helper in helpers {
                helper.join().expect("copying does not panic")?;
            }
            Ok(())
        })
    }
}

impl Deref for QueueGuard<'_> {
    type Target = TransferQueue;

    fn deref(&self) -> &TransferQueue {
        self.taken.as_ref().expect("it is there until the drop")
    }
}

impl DerefMut for QueueGuard<'_> {
    fn deref_mut(&mut self) -> &mut TransferQueue {
        self.taken.as_mut().expect("it is there until the drop")
    }
}

impl Drop for QueueGuard<'_> {
    fn drop(&mut self) {
        self.owner.pool.lock().idle.extend(self.taken.take());
        self.owner.returned.notify_one();
    }
}
