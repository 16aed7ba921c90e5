//! Streams the rows of a [`Query`] through an iterator.
//!
//! The matcher pushes its rows to a callback, and an iterator is pulled. A thread with a bounded
//! channel joins the two. Most searches end within one batch, and then no thread is started.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};

use relation::MemoryBudget;

use super::prepared::Reading;
use super::run::{Flow, Halt, Search};
use super::{Executor, FromRow, Groundings, Prepared, Query};
use crate::error::{Error, Result};
use crate::session::Wait;
use crate::store::{AtomSpace, ByContent, TransactionHandle};
use crate::tuning::{BYTES_PER_GROUNDING, BYTES_PER_SEEN_ROW, FIRST_SEND_PAUSE, MAX_ROW_BATCH};

/// The rows of a [`Query`].
pub struct Rows<R> {
    batch: Groundings,
    /// The number of the next row in the batch.
    next: usize,
    /// What comes after the batch, if the search failed on this thread.
    error: Option<Error>,
    /// The later batches, if the search runs on another thread.
    receiver: Option<Receiver<Result<Groundings>>>,
    /// Tells that thread to stop.
    stop: Arc<AtomicBool>,
    row_type: PhantomData<fn() -> R>,
}

impl<R> Rows<R> {
    pub(super) fn start(query: &Query, executor: &mut dyn Executor) -> Self {
        let mut rows = Self {
            batch: Groundings::default(),
            next: 0,
            error: None,
            receiver: None,
            stop: Arc::default(),
            row_type: PhantomData,
        };
        rows.error = rows.search(query, executor).err();
        rows
    }

    fn search(&mut self, query: &Query, executor: &mut dyn Executor) -> Result<()> {
        let prepared = query.prepare(executor)?;
        let limit = query.limit.unwrap_or(usize::MAX);

        // With an `Always`, no row is certain until all are found.
        if prepared.pattern.always.is_some() {
            self.batch = prepared.distinct_groundings(executor)?;
            self.batch.rows = self.batch.rows.min(limit);
            return Ok(());
        }

        // A pure search is tried on this thread, and starts over on another if it fills a batch.
        if prepared.pattern.is_pure() {
            let mut batcher = Batcher::new(&prepared, limit.min(MAX_ROW_BATCH), usize::MAX);
            let outcome = batcher.run(executor, None, |_| true);
            self.batch = batcher.batch;
            outcome?;
            if self.batch.rows < MAX_ROW_BATCH || limit == MAX_ROW_BATCH {
                return Ok(());
            }
        }

        let (sender, receiver) = sync_channel(1);
        let mut executor = executor.for_another_thread();
        let outbox = Outbox {
            sender,
            waiting: VecDeque::new(),
            budget: prepared.budget(),
            space: executor.space().clone(),
            transaction: TransactionHandle::current(),
        };
        let stop = Arc::clone(&self.stop);
        std::thread::Builder::new()
            .name("atomese-query".into())
            .spawn(move || send_rows(executor.as_mut(), &prepared, limit, &stop, outbox))
            .map_err(Error::Spawn)?;
        self.batch = Groundings::default();
        self.receiver = Some(receiver);
        Ok(())
    }
}

impl<R: FromRow> Iterator for Rows<R> {
    type Item = Result<R>;

    fn next(&mut self) -> Option<Result<R>> {
        while self.next == self.batch.rows {
            if let Some(error) = self.error.take() {
                return Some(Err(error));
            }
            self.batch = match self.receiver.as_ref()?.recv().ok()? {
                Ok(batch) => batch,
                Err(error) => return Some(Err(error)),
            };
            self.next = 0;
        }
        let row = self.batch.row(self.next);
        self.next += 1;
        Some(R::from_row(row))
    }
}

impl<R> Drop for Rows<R> {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

/// Collects the different rows of a search in batches.
struct Batcher<'a> {
    prepared: &'a Prepared,
    /// The rows that have not been sent. After the search, this is the last batch.
    batch: Groundings,
    /// The rows at which the batch is sent. It doubles each time, so that the first rows of a slow
    /// search do not wait for thousands more.
    batch_size: usize,
    rows_wanted: usize,
    /// All rows so far, if one can come twice.
    seen: Option<foldhash::HashSet<Box<[ByContent]>>>,
    /// What `seen` may take.
    budget: MemoryBudget,
}

impl<'a> Batcher<'a> {
    fn new(prepared: &'a Prepared, limit: usize, first_batch_size: usize) -> Self {
        Self {
            prepared,
            batch: Groundings::empty(prepared.pattern.width),
            batch_size: first_batch_size,
            rows_wanted: limit,
            seen: prepared.pattern.may_repeat().then(Default::default),
            budget: prepared.budget(),
        }
    }

    /// Searches, and hands each full batch to `send`, which says whether more are wanted.
    fn run(
        &mut self,
        executor: &mut dyn Executor,
        stop: Option<&AtomicBool>,
        mut send: impl FnMut(Groundings) -> bool,
    ) -> Result<()> {
        if self.rows_wanted == 0 {
            return Ok(());
        }
        let reading = Reading {
            may_end_early: self.rows_wanted < usize::MAX,
            stop,
        };
        let prepared = self.prepared;
        prepared.stream(executor, reading, &mut |search| {
            self.add_row(search, &mut send)
        })
    }

    fn add_row(
        &mut self,
        search: &Search<'_, '_>,
        send: &mut impl FnMut(Groundings) -> bool,
    ) -> Flow {
        let width = self.batch.width;
        let start = self.batch.cells.len();
        search.append_row(&mut self.batch.cells);
        if let Some(seen) = &mut self.seen {
            let row = self.batch.cells[start..].iter().cloned().map(ByContent);
            if !seen.insert(row.collect()) {
                self.batch.cells.truncate(start);
                return Ok(());
            }
            let bytes = BYTES_PER_SEEN_ROW + width * BYTES_PER_GROUNDING;
            self.budget.charge(bytes).map_err(Error::from)?;
        }
        self.batch.rows += 1;
        self.rows_wanted -= 1;

        if self.batch.rows == self.batch_size {
            self.batch_size = MAX_ROW_BATCH.min(2 * self.batch_size);
            let full = std::mem::replace(&mut self.batch, Groundings::empty(width));
            if !send(full) {
                return Err(Halt::Enough);
            }
        }
        if self.rows_wanted == 0 {
            return Err(Halt::Enough);
        }
        Ok(())
    }
}

/// The body of the searching thread.
fn send_rows(
    executor: &mut dyn Executor,
    prepared: &Prepared,
    limit: usize,
    stop: &AtomicBool,
    mut outbox: Outbox,
) {
    let transaction = outbox.transaction.clone();
    let outcome = transaction.run(|| {
        let mut batcher = Batcher::new(prepared, limit, 1);
        let outcome = batcher.run(executor, Some(stop), |batch| outbox.send(batch));
        outbox.send(batcher.batch);
        outcome
    });
    if let Err(error) = outcome {
        outbox.waiting.push_back(Err(error));
    }
    outbox.flush();
}

/// The searching thread's end of the channel.
///
/// A search keeps other threads' transactions out. If the reader begins one, each would wait for
/// the other. So while a transaction is pending, batches pile up here and the search hurries on.
struct Outbox {
    sender: SyncSender<Result<Groundings>>,
    /// What the reader has not taken yet.
    waiting: VecDeque<Result<Groundings>>,
    /// What the batches behind the first of those may take.
    budget: MemoryBudget,
    space: AtomSpace,
    /// The transaction that the reader was in when the search began, if any.
    transaction: TransactionHandle,
}

impl Outbox {
    /// Hands a batch over, or queues it. Says whether the search should go on.
    fn send(&mut self, batch: Groundings) -> bool {
        let backlog = self.waiting.len() * MAX_ROW_BATCH * batch.width * BYTES_PER_GROUNDING;
        if let Err(error) = self.budget.charge(backlog) {
            self.waiting.push_back(Err(error.into()));
            return false;
        }
        self.budget.refund(backlog);
        self.waiting.push_back(Ok(batch));

        let mut pause = FIRST_SEND_PAUSE;
        while let Some(batch) = self.waiting.pop_front() {
            match self.sender.try_send(batch) {
                Ok(()) => continue,
                Err(TrySendError::Disconnected(_)) => return false,
                Err(TrySendError::Full(batch)) => self.waiting.push_front(batch),
            }
            if self.space.has_pending_transaction() && !self.transaction.is_open() {
                break;
            }
            std::thread::sleep(pause);
            pause = (2 * pause).min(Wait::SLICE);
        }
        true
    }

    /// Hands over all that is queued, once the search has ended and blocks nobody.
    fn flush(self) {
        for batch in self.waiting {
            if self.sender.send(batch).is_err() {
                break;
            }
        }
    }
}
