//! What the threads of one program share: an interrupt flag, who is still able to act, and the
//! procedures that atoms can call.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::error::Error;
use crate::store::Atom;
use crate::types::Type;
use parking_lot::RwLock;

use crate::exec::{GatherCache, KeptTables, ListingCache, Procedures};

/// How long every thread must have been waiting before that counts as a deadlock.
/// A thread that was just signalled still counts as waiting until it is scheduled.
const DEADLOCK_GRACE: Duration = Duration::from_millis(500);

/// The threads that run one program. Clones refer to the same session.
#[derive(Clone, Debug, Default)]
pub struct Session(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    interrupted: AtomicBool,
    participants: AtomicUsize,
    waiting: AtomicUsize,
    /// Counts finished waits and departures, so that a waiter can tell a lull from a deadlock.
    progress: AtomicU64,
    procedures: Procedures,
    tables: KeptTables,
    /// If set, the only types of node whose messages are answered.
    open_objects: OnceLock<Box<[Type]>>,
    gathers: GatherCache,
    listings: ListingCache,
    observer: Observer,
}

type Report = dyn Fn(&str, usize, usize) + Send + Sync;

#[derive(Default)]
struct Observer(RwLock<Option<Arc<Report>>>);

impl std::fmt::Debug for Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Observer")
    }
}

/// Why a wait must end although its condition has not come true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// [`Session::interrupt`] was called.
    #[error("interrupted")]
    Interrupted,
    /// No other thread of the session is able to end the wait.
    #[error("no other thread could end this wait")]
    Deadlock,
}

impl Session {
    /// Makes a session with no threads in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the two are the same session.
    #[doc(hidden)]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Asks everything that runs in this session to stop. Safe to call from a signal handler.
    pub fn interrupt(&self) {
        self.0.interrupted.store(true, Ordering::Relaxed);
    }

    /// Withdraws an interrupt, so that new work can run.
    pub fn resume(&self) {
        self.0.interrupted.store(false, Ordering::Relaxed);
    }

    /// Whether an interrupt is in force.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.0.interrupted.load(Ordering::Relaxed)
    }

    /// Makes a session for code that is not trusted. It can send messages, and so reach files
    /// and devices, only through nodes of these types.
    pub fn confined_to(objects: &[Type]) -> Self {
        Self(Arc::new(Shared {
            open_objects: OnceLock::from(Box::from(objects)),
            ..Shared::default()
        }))
    }

    /// Refuses a node that the session may not send messages to.
    #[inline]
    #[doc(hidden)]
    pub fn check_access(&self, node: &Atom) -> Result<(), Error> {
        match self.0.open_objects.get() {
            Some(open) if !node.atom_type().is_any(open) => Err(Error::foreign(format!(
                "using {} is not allowed here",
                node.excerpt()
            ))),
            _ => Ok(()),
        }
    }

    /// How many threads take part in the session now.
    #[doc(hidden)]
    pub fn participants(&self) -> usize {
        self.0.participants.load(Ordering::SeqCst)
    }

    pub(crate) fn procedures(&self) -> &Procedures {
        &self.0.procedures
    }

    pub(crate) fn tables(&self) -> &KeptTables {
        &self.0.tables
    }

    pub(crate) fn gathers(&self) -> &GatherCache {
        &self.0.gathers
    }

    pub(crate) fn listings(&self) -> &ListingCache {
        &self.0.listings
    }

    /// From now on, tells `report` the name of each long algorithm, its steps so far, and all its
    /// steps. When it ends, in whatever way, the two numbers are equal.
    pub fn on_progress(&self, report: impl Fn(&str, usize, usize) + Send + Sync + 'static) {
        *self.0.observer.0.write() = Some(Arc::new(report));
    }

    /// Calls what [`Self::on_progress`] was given. A `total` of `usize::MAX` means that it is not known.
    pub fn report_progress(&self, task: &str, done: usize, total: usize) {
        let report = self.0.observer.0.read().clone();
        report.inspect(|report| report(task, done, total));
    }

    /// Counts one more thread as able to act, until the result is dropped.
    /// Call it before spawning the thread, and move the result into it.
    #[doc(hidden)]
    pub fn enter(&self) -> Participant {
        self.0.participants.fetch_add(1, Ordering::SeqCst);
        Participant(self.clone())
    }

    /// Counts the calling participant as blocked, until the result is dropped.
    #[doc(hidden)]
    pub fn wait(&self) -> Wait<'_> {
        self.0.waiting.fetch_add(1, Ordering::SeqCst);
        Wait {
            shared: &self.0,
            stalled: None,
        }
    }
}

/// One thread's membership of a [`Session`].
#[derive(Debug)]
#[doc(hidden)]
pub struct Participant(Session);

impl Participant {
    /// The session that this thread belongs to.
    #[inline]
    pub fn session(&self) -> &Session {
        &self.0
    }
}

impl Drop for Participant {
    fn drop(&mut self) {
        self.0.0.progress.fetch_add(1, Ordering::SeqCst);
        self.0.0.participants.fetch_sub(1, Ordering::SeqCst);
    }
}

/// A wait for another thread. Block for at most [`Wait::SLICE`] at a time, and call
/// [`Wait::check`] in between.
#[derive(Debug)]
#[doc(hidden)]
pub struct Wait<'a> {
    shared: &'a Shared,
    /// Since when all threads have been waiting, and the progress count at that time.
    stalled: Option<(Instant, u64)>,
}

impl Wait<'_> {
    /// The longest that a waiter should block between two checks.
    pub const SLICE: Duration = Duration::from_millis(20);

    /// Says whether waiting still makes sense. After a [`WaitError::Deadlock`], test the
    /// condition once more: the last other thread may have met it just before it left.
    pub fn check(&mut self) -> Result<(), WaitError> {
        if self.shared.interrupted.load(Ordering::Relaxed) {
            return Err(WaitError::Interrupted);
        }
        let participants = self.shared.participants.load(Ordering::SeqCst);
        if participants <= 1 {
            return Err(WaitError::Deadlock);
        }
        if self.shared.waiting.load(Ordering::SeqCst) < participants {
            self.stalled = None;
            return Ok(());
        }
        let progress = self.shared.progress.load(Ordering::SeqCst);
        match self.stalled {
            Some((since, seen)) if seen == progress && since.elapsed() > DEADLOCK_GRACE => {
                return Err(WaitError::Deadlock);
            }
            Some((_, seen)) if seen == progress => {}
            _ => self.stalled = Some((Instant::now(), progress)),
        }
        Ok(())
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.shared.progress.fetch_add(1, Ordering::SeqCst);
        self.shared.waiting.fetch_sub(1, Ordering::SeqCst);
    }
}
