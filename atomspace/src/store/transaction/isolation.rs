//! The read-write latches that keep threads apart during a transaction or a database's commit.
//!
//! A space and the frames over it share one [`Isolation`], which has two latches:
//!
//! | Latch | Shared by | Exclusive for |
//! |---|---|---|
//! | `access` | queries, commits and compound writes | a transaction |
//! | `writes` | compound writes | a commit, while it reads what changed |
//!
//! A *compound* write takes more than one lock of the store, and holds a [`WriteGuard`]. The
//! threads of a transaction share that transaction's own latch in place of `access`.
//!
//! A simple write takes no latch unless one is held exclusively somewhere. It tests that under the
//! lock of the shard that it changes, so it comes wholly before the exclusive section or after it.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::{ArcRwLockReadGuard, ArcRwLockWriteGuard, RawRwLock, RwLock};
use smallvec::SmallVec;

use super::TransactionHandle;
use crate::error::{Error, Result};
use crate::limits::MAX_IDLE_TRANSACTION_SECONDS;
use crate::store::AtomSpace;
use crate::store::sync::Mutex;
use crate::tuning::WRITER_PRIORITY;

/// Its lower half counts the exclusive guards that exist now, and its upper half all that ever did.
///
/// It belongs to the process. The hottest reads and writes, those of values, have only an atom, and
/// finding its space would cost them more than they take now.
static EXCLUSIVE_GUARDS: AtomicU64 = AtomicU64::new(0);

/// Whether any transaction or commit, in any space, holds a latch exclusively.
#[inline]
pub(in crate::store) fn is_any_exclusive() -> bool {
    EXCLUSIVE_GUARDS.load(SeqCst) as u32 != 0
}

/// What a new guard adds to [`EXCLUSIVE_GUARDS`].
const ONE_IN_EACH_HALF: u64 = (1 << 32) + 1;

/// Does a short read without a latch, as the reader of a seqlock does. The result is `None` if a
/// transaction may have come between.
#[inline]
pub(crate) fn read_optimistically<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    let before = EXCLUSIVE_GUARDS.load(SeqCst);
    if before as u32 != 0 {
        return None;
    }
    read().filter(|_| EXCLUSIVE_GUARDS.load(SeqCst) == before)
}

pub(super) type Latch = Arc<RwLock<()>>;
type ReadGuard = ArcRwLockReadGuard<RawRwLock, ()>;

#[derive(Clone, Copy, PartialEq)]
struct LatchId(usize);

impl LatchId {
    fn of(latch: &Latch) -> Self {
        Self(Arc::as_ptr(latch).addr())
    }

    fn is_shared_by_this_thread(self) -> bool {
        SHARES.with_borrow(|shares| shares.iter().any(|share| share.latch == self))
    }

    /// Replaces the guard of this thread's share, if it has one, and returns the old guard.
    fn swap_guard(self, guard: Option<ReadGuard>) -> Option<ReadGuard> {
        SHARES.with_borrow_mut(|shares| {
            let share = shares.iter_mut().find(|share| share.latch == self)?;
            std::mem::replace(&mut share.guard, guard)
        })
    }
}

thread_local! {
    /// The latches that this thread shares. The list makes sharing re-entrant.
    static SHARES: RefCell<SmallVec<[Share; 4]>> = const { RefCell::new(SmallVec::new_const()) };
}

struct Share {
    latch: LatchId,
    /// `None` while the share is another thread's, for which this one works.
    guard: Option<ReadGuard>,
}

/// What a space and the frames over it share.
#[derive(Default)]
pub(in crate::store) struct Isolation {
    access: Latch,
    writes: Latch,
    has_transaction: AtomicBool,
    /// Counts transactions and their changes, so that a waiter can tell a long one from a stuck
    /// one.
    progress: AtomicU64,
    /// Held while a State is replaced, and while States are listed.
    pub states: Mutex<()>,
    /// Whether a State was ever stored.
    pub has_states: AtomicBool,
    /// Once a database keeps the base: the new spaces that a read-only frame could not list.
    pub unlisted: Mutex<Option<Vec<AtomSpace>>>,
}

/// This thread's share of a latch. It is empty if the thread had a share already.
pub(crate) struct SharedGuard {
    latch: Option<LatchId>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl SharedGuard {
    const EMPTY: Self = Self {
        latch: None,
        _stays_on_its_thread: PhantomData,
    };

    fn new(latch: LatchId, guard: Option<ReadGuard>) -> Self {
        SHARES.with_borrow_mut(|shares| shares.push(Share { latch, guard }));
        Self {
            latch: Some(latch),
            _stays_on_its_thread: PhantomData,
        }
    }
}

impl Drop for SharedGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(latch) = self.latch {
            SHARES.with_borrow_mut(|shares| shares.retain(|share| share.latch != latch));
        }
    }
}

/// An exclusive hold of a latch. Writers wait until it is dropped.
pub(super) struct ExclusiveGuard {
    isolation: Arc<Isolation>,
    /// It is `None` only during the drop.
    guard: Option<ArcRwLockWriteGuard<RawRwLock, ()>>,
    is_transaction: bool,
    /// The latch, if this thread gave up a share of it and is to get that back.
    upgraded: Option<LatchId>,
}

impl Drop for ExclusiveGuard {
    fn drop(&mut self) {
        if self.is_transaction {
            self.isolation.has_transaction.store(false, Relaxed);
        }
        EXCLUSIVE_GUARDS.fetch_sub(1, SeqCst);
        if let Some(latch) = self.upgraded {
            latch.swap_guard(self.guard.take().map(ArcRwLockWriteGuard::downgrade));
        }
    }
}

impl Isolation {
    #[inline]
    pub(super) fn count_progress(&self) {
        self.progress.fetch_add(1, Relaxed);
    }

    /// Tries again and again, unless a transaction stands still: it may be waiting for this thread.
    #[cold]
    fn wait<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T> {
        let mut last_progress = self.progress.load(Relaxed);
        let mut idle_since = Instant::now();
        loop {
            if let Some(guard) = attempt() {
                return Ok(guard);
            }
            let progress = self.progress.load(Relaxed);
            if progress != last_progress || !self.has_transaction.load(Relaxed) {
                last_progress = progress;
                idle_since = Instant::now();
            } else if idle_since.elapsed().as_secs() >= MAX_IDLE_TRANSACTION_SECONDS {
                return Err(Error::Busy {
                    seconds: MAX_IDLE_TRANSACTION_SECONDS,
                });
            }
        }
    }

    fn lock_shared(&self, latch: &Latch) -> Result<SharedGuard> {
        let id = LatchId::of(latch);
        if id.is_shared_by_this_thread() {
            return Ok(SharedGuard::EMPTY);
        }
        // After a while a reader overtakes a waiting writer. Otherwise a transaction that waits for
        // one long query would hold up all others.
        let attempt = || {
            latch
                .try_read_arc_for(WRITER_PRIORITY)
                .or_else(|| latch.try_read_recursive_arc())
        };
        let guard = match latch.try_read_arc() {
            Some(guard) => guard,
            None => self.wait(attempt)?,
        };
        Ok(SharedGuard::new(id, Some(guard)))
    }

    pub(super) fn lock_exclusive(self: &Arc<Self>, latch: &Latch) -> Result<ExclusiveGuard> {
        // Two threads that each kept their share would wait for each other.
        let id = LatchId::of(latch);
        let had_a_share = id.swap_guard(None).is_some();
        let guard = match latch.try_write_arc() {
            Some(guard) => guard,
            None => self.wait(|| latch.try_write_arc_for(20 * WRITER_PRIORITY))?,
        };

        EXCLUSIVE_GUARDS.fetch_add(ONE_IN_EACH_HALF, SeqCst);
        Ok(ExclusiveGuard {
            isolation: self.clone(),
            guard: Some(guard),
            is_transaction: false,
            upgraded: had_a_share.then_some(id),
        })
    }

    pub(super) fn lock_for_transaction(self: &Arc<Self>) -> Result<ExclusiveGuard> {
        let mut guard = self.lock_exclusive(&self.access)?;
        guard.is_transaction = true;
        self.count_progress();
        self.has_transaction.store(true, Relaxed);
        Ok(guard)
    }

    /// The latch that keeps this thread from the transactions of others.
    fn access_latch(&self) -> Latch {
        let inner = TransactionHandle::current().inner_latch(self);
        inner.unwrap_or_else(|| self.access.clone())
    }

    fn share_access(&self) -> Result<SharedGuard> {
        while let Some(latch) = TransactionHandle::current().inner_latch(self) {
            let guard = self.lock_shared(&latch)?;
            // The transaction may have ended during the wait.
            if Arc::ptr_eq(&latch, &self.access_latch()) {
                return Ok(guard);
            }
        }
        self.lock_shared(&self.access)
    }
}

/// While this lives, no transaction of another thread runs, and no commit reads what changed.
pub struct WriteGuard {
    _writes: SharedGuard,
    _access: SharedGuard,
}

impl WriteGuard {
    /// Lets other threads write under this guard.
    pub fn for_workers(&self) -> WorkerAccess {
        WorkerAccess {
            latches: SHARES.with_borrow(|shares| shares.iter().map(|share| share.latch).collect()),
            transaction: TransactionHandle::current(),
        }
    }
}

/// What the threads of a pool need in order to write under another thread's [`WriteGuard`].
///
/// They may write in no other way. If they waited for a latch, whoever holds it could not use the
/// pool.
pub struct WorkerAccess {
    latches: SmallVec<[LatchId; 4]>,
    transaction: TransactionHandle,
}

impl WorkerAccess {
    /// Does `work` under the guard, which must outlast it.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut borrowed = SmallVec::<[SharedGuard; 4]>::new();
        for &latch in &self.latches {
            if !latch.is_shared_by_this_thread() {
                borrowed.push(SharedGuard::new(latch, None));
            }
        }
        self.transaction.run(work)
    }
}

/// While this lives, nothing changes in a space or in the frames over it. Queries go on.
pub struct FreezeGuard {
    writes: ExclusiveGuard,
    _access: SharedGuard,
}

impl FreezeGuard {
    /// Whether it holds for this space too.
    pub fn covers(&self, space: &AtomSpace) -> bool {
        Arc::ptr_eq(&self.writes.isolation, &space.frame().isolation)
    }
}

impl AtomSpace {
    /// Keeps the transactions of other threads out, for the length of a query.
    pub(crate) fn isolate(&self) -> Result<SharedGuard> {
        self.frame().isolation.share_access()
    }

    /// Whether a transaction runs, or waits for the queries that do.
    pub(crate) fn has_pending_transaction(&self) -> bool {
        self.frame().isolation.access_latch().is_locked_exclusive()
    }

    /// Begins a compound write. A commit or a transaction sees all of it or none.
    pub(crate) fn begin_write(&self) -> Result<WriteGuard> {
        let isolation = &self.frame().isolation;
        let access = isolation.share_access()?;
        let writes = if TransactionHandle::current().holds(isolation) {
            SharedGuard::EMPTY
        } else {
            isolation.lock_shared(&isolation.writes)?
        };
        Ok(WriteGuard {
            _writes: writes,
            _access: access,
        })
    }

    /// The guard that a simple write needs, if any.
    #[inline]
    pub(in crate::store) fn begin_write_if_contended(&self) -> Result<Option<WriteGuard>> {
        if !is_any_exclusive() {
            return Ok(None);
        }
        self.begin_write().map(Some)
    }

    /// Makes all writers wait. Take a frame's `ChangeFeed` before reading the frame.
    pub(crate) fn freeze(&self) -> Result<FreezeGuard> {
        let isolation = &self.frame().isolation;
        let access = isolation.share_access()?;
        Ok(FreezeGuard {
            writes: isolation.lock_exclusive(&isolation.writes)?,
            _access: access,
        })
    }
}
