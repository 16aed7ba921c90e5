//! What keeps threads apart during a transaction or a commit.
//!
//! A space and the frames over it share one gate, which has two read-write latches:
//!
//! | Latch | Shared by | Exclusive for |
//! |---|---|---|
//! | `isolation` | queries, commits and steps | a transaction |
//! | `steps` | steps, which are changes that take more than one lock | a commit, while it reads what changed |
//!
//! The threads of a transaction share its own latch in place of `isolation`. That one is exclusive for a
//! transaction inside it, and for its end.
//!
//! A single write takes neither, unless some gate is *closed*. It reads that under the lock of the
//! shard that it changes, so it comes either wholly before the closing or after the opening.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{ArcRwLockReadGuard, ArcRwLockWriteGuard, RawRwLock, RwLock};
use smallvec::SmallVec;

use super::AtomSpace;
use super::sync::Mutex;
use super::transaction::TransactionHandle;
use crate::error::{Error, Result};
use crate::limits::IDLE_TRANSACTION_SECONDS;

/// How long a newcomer lets a waiting transaction or commit go first.
const COURTESY: Duration = Duration::from_millis(50);

/// The low half counts the gates that are closed now, and the high half all closings.
static CLOSINGS: AtomicU64 = AtomicU64::new(0);

pub(super) type Latch = Arc<RwLock<()>>;

thread_local! {
    /// The latches that this thread shares.
    static SHARED: RefCell<SmallVec<[Share; 4]>> = const { RefCell::new(SmallVec::new_const()) };
}

struct Share {
    latch: usize,
    /// `None` while the share is another thread's, for which this one works.
    guard: Option<ArcRwLockReadGuard<RawRwLock, ()>>,
}

fn address(latch: &Latch) -> usize {
    Arc::as_ptr(latch).addr()
}

#[inline]
pub(super) fn is_any_closed() -> bool {
    CLOSINGS.load(SeqCst) as u32 != 0
}

/// The result of a short read, unless a transaction may have come between.
#[inline]
pub(crate) fn read_optimistically<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    let before = CLOSINGS.load(SeqCst);
    if before as u32 != 0 {
        return None;
    }
    read().filter(|_| CLOSINGS.load(SeqCst) == before)
}

#[derive(Default)]
pub(super) struct Gate {
    isolation: Latch,
    steps: Latch,
    has_transaction: AtomicBool,
    /// Counts transactions and their changes, so that a waiter can tell a long one from a stuck one.
    pub progress: AtomicU64,
    /// Held while a State is replaced, and while States are listed.
    pub states: Mutex<()>,
    pub has_states: AtomicBool,
    /// Once a database keeps the base: the spaces that a read-only frame could not list.
    pub unlisted: Mutex<Option<Vec<AtomSpace>>>,
}

/// This thread's share of a latch, unless it had one already.
pub(crate) struct Hold {
    latch: Option<usize>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Hold {
    const NONE: Self = Self {
        latch: None,
        _stays_on_its_thread: PhantomData,
    };

    fn new(latch: usize, guard: Option<ArcRwLockReadGuard<RawRwLock, ()>>) -> Self {
        SHARED.with_borrow_mut(|shared| shared.push(Share { latch, guard }));
        Self {
            latch: Some(latch),
            _stays_on_its_thread: PhantomData,
        }
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        if let Some(latch) = self.latch {
            SHARED.with_borrow_mut(|shared| shared.retain(|share| share.latch != latch));
        }
    }
}

fn is_shared(latch: usize) -> bool {
    SHARED.with_borrow(|shared| shared.iter().any(|share| share.latch == latch))
}

/// While this lives, no transaction of another thread runs, and no commit reads.
pub struct WriteGuard {
    _steps: Hold,
    _isolation: Hold,
}

/// A closed gate. Writers wait until it is dropped.
pub(super) struct Closing {
    gate: Arc<Gate>,
    guard: Option<ArcRwLockWriteGuard<RawRwLock, ()>>,
    is_transaction: bool,
    /// Whether this thread gave up a share for it.
    had_a_share: bool,
}

impl Drop for Closing {
    fn drop(&mut self) {
        if self.is_transaction {
            self.gate.has_transaction.store(false, Relaxed);
        }
        CLOSINGS.fetch_sub(1, SeqCst);
        if let Some(guard) = self.guard.take().filter(|_| self.had_a_share) {
            let guard = ArcRwLockWriteGuard::downgrade(guard);
            let latch = address(ArcRwLockReadGuard::rwlock(&guard));
            SHARED.with_borrow_mut(|shared| {
                if let Some(share) = shared.iter_mut().find(|share| share.latch == latch) {
                    share.guard = Some(guard);
                }
            });
        }
    }
}

impl Gate {
    /// Tries again and again, unless a transaction stands still: it may be waiting for this thread.
    #[cold]
    fn wait<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T> {
        let mut progress = self.progress.load(Relaxed);
        let mut since = Instant::now();
        loop {
            if let Some(guard) = attempt() {
                return Ok(guard);
            }
            let before = std::mem::replace(&mut progress, self.progress.load(Relaxed));
            if before != progress || !self.has_transaction.load(Relaxed) {
                since = Instant::now();
            } else if since.elapsed().as_secs() >= IDLE_TRANSACTION_SECONDS {
                return Err(Error::Busy {
                    seconds: IDLE_TRANSACTION_SECONDS,
                });
            }
        }
    }

    fn share(&self, latch: &Latch) -> Result<Hold> {
        if is_shared(address(latch)) {
            return Ok(Hold::NONE);
        }
        let guard = match latch.try_read_arc() {
            Some(guard) => guard,
            // A transaction that waits for a long query must not hold up all others.
            None => self.wait(|| {
                latch
                    .try_read_arc_for(COURTESY)
                    .or_else(|| latch.try_read_recursive_arc())
            })?,
        };
        Ok(Hold::new(address(latch), Some(guard)))
    }

    /// The latch that keeps this thread from the transactions of others.
    fn isolation(&self) -> Latch {
        TransactionHandle::latch_behind(self).unwrap_or_else(|| self.isolation.clone())
    }

    fn isolate(&self) -> Result<Hold> {
        while let Some(latch) = TransactionHandle::latch_behind(self) {
            let hold = self.share(&latch)?;
            // The transaction may have ended meanwhile.
            if Arc::ptr_eq(&latch, &self.isolation()) {
                return Ok(hold);
            }
        }
        self.share(&self.isolation)
    }

    pub fn close(self: &Arc<Self>, latch: &Latch) -> Result<Closing> {
        // Two threads that each kept their share would wait for each other.
        let own = SHARED.with_borrow_mut(|shared| {
            shared
                .iter_mut()
                .find(|share| share.latch == address(latch))?
                .guard
                .take()
        });
        let had_a_share = own.is_some();
        drop(own);
        let guard = match latch.try_write_arc() {
            Some(guard) => guard,
            None => self.wait(|| latch.try_write_arc_for(20 * COURTESY))?,
        };
        CLOSINGS.fetch_add(1 << 32 | 1, SeqCst);
        Ok(Closing {
            gate: self.clone(),
            guard: Some(guard),
            is_transaction: false,
            had_a_share,
        })
    }

    pub fn close_for_transaction(self: &Arc<Self>) -> Result<Closing> {
        let mut closing = self.close(&self.isolation)?;
        closing.is_transaction = true;
        self.progress.fetch_add(1, Relaxed);
        self.has_transaction.store(true, Relaxed);
        Ok(closing)
    }
}

/// While this lives, nothing changes in a space or the frames over it. Queries go on.
pub struct FreezeGuard {
    closing: Closing,
    _isolation: Hold,
}

impl FreezeGuard {
    /// Whether it holds for this space too.
    pub fn covers(&self, space: &AtomSpace) -> bool {
        Arc::ptr_eq(&self.closing.gate, &space.frame().gate)
    }
}

/// What the threads of a pool need in order to work within another thread's step.
pub struct WorkerAccess {
    latches: SmallVec<[usize; 4]>,
    membership: TransactionHandle,
}

impl WriteGuard {
    /// Lets other threads take part in this step.
    pub fn for_workers(&self) -> WorkerAccess {
        let latches = SHARED.with_borrow(|shared| shared.iter().map(|share| share.latch).collect());
        WorkerAccess {
            latches,
            membership: TransactionHandle::current(),
        }
    }
}

impl WorkerAccess {
    /// Does a part of the step, which must outlast it.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let borrowed = self.latches.iter().filter(|&&latch| !is_shared(latch));
        let _holds: SmallVec<[Hold; 4]> = borrowed.map(|&latch| Hold::new(latch, None)).collect();
        self.membership.run(work)
    }
}

impl AtomSpace {
    /// Keeps the transactions of other threads out, for the length of a query.
    pub(crate) fn isolate(&self) -> Result<Hold> {
        self.frame().gate.isolate()
    }

    /// Whether a transaction runs, or waits for the queries that do.
    pub(crate) fn has_pending_transaction(&self) -> bool {
        self.frame().gate.isolation().is_locked_exclusive()
    }

    /// Begins changes that a commit or a transaction sees all or none of. Threads of a pool may
    /// write only as its delegates: if they waited at a gate, whoever closed it could not use the pool.
    pub(crate) fn begin_write(&self) -> Result<WriteGuard> {
        let gate = &self.frame().gate;
        let isolation = self.isolate()?;
        let steps = if TransactionHandle::has_closed(gate) {
            Hold::NONE
        } else {
            gate.share(&gate.steps)?
        };
        Ok(WriteGuard {
            _steps: steps,
            _isolation: isolation,
        })
    }

    /// What a single write needs while a gate is closed.
    #[inline]
    pub(super) fn step_if_closed(&self) -> Result<Option<WriteGuard>> {
        if is_any_closed() {
            self.begin_write().map(Some)
        } else {
            Ok(None)
        }
    }

    /// Makes all writers wait. Take each frame's [`ChangeFeed`](super::ChangeFeed) before reading it.
    pub(crate) fn freeze(&self) -> Result<FreezeGuard> {
        if TransactionHandle::current().is_open() {
            return Err(Error::InTransaction { what: "a commit" });
        }
        let gate = &self.frame().gate;
        let isolation = self.isolate()?;
        Ok(FreezeGuard {
            closing: gate.close(&gate.steps)?,
            _isolation: isolation,
        })
    }
}
