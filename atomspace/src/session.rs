//! What the threads of one program share: an interrupt flag, a deadlock detector, and caches.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use tensor::CancelToken;

use crate::error::{Error, Result, WaitError};
use crate::store::Atom;
use crate::tuning::DEADLOCK_GRACE;
use crate::types::Type;

/// How many kinds of state the layers above can keep in a session.
const MAX_EXTENSIONS: usize = 12;

type ProgressCallback = dyn Fn(&str, usize, usize) + Send + Sync;

/// The threads that run one program. Clones refer to the same session.
#[derive(Clone, Default)]
pub struct Session {
    shared: Arc<Shared>,
    cancel: CancelToken,
}

#[derive(Default)]
struct Shared {
    /// The threads that are able to act, and those among them that are waiting.
    participants: AtomicUsize,
    waiting: AtomicUsize,
    /// Counts finished waits and departures, so that a waiter can tell a lull from a deadlock.
    events: AtomicU64,
    /// If set, the only types of node whose messages are answered.
    allowed_objects: Option<Box<[Type]>>,
    on_progress: RwLock<Option<Arc<ProgressCallback>>>,
    extensions: [OnceLock<Box<dyn Any + Send + Sync>>; MAX_EXTENSIONS],
}

impl Session {
    /// Makes a session with no threads in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a session for code that is not trusted. It can send messages, and so reach files
    /// and devices, only through nodes of these types.
    pub fn confined_to(objects: &[Type]) -> Self {
        let shared = Shared {
            allowed_objects: Some(objects.into()),
            ..Shared::default()
        };
        Self {
            shared: Arc::new(shared),
            cancel: CancelToken::default(),
        }
    }

    /// A handle for one call or request, which shares everything with this one but its interrupt.
    ///
    /// Interrupting the new handle stops only the contexts that were made from it, and their
    /// threads. Interrupting this one stops those too.
    #[must_use]
    pub fn for_call(&self) -> Self {
        self.for_call_within(self)
    }

    /// Like [`Self::for_call`], but it is `outer` whose interrupt also stops the call. That may be
    /// a handle of any session.
    #[must_use]
    pub fn for_call_within(&self, outer: &Self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            cancel: outer.cancel.child(),
        }
    }

    /// Asks everything that runs in this session to stop. Safe to call from a signal handler.
    pub fn interrupt(&self) {
        self.cancel.cancel();
    }

    /// Withdraws an interrupt, so that new work can run.
    pub fn resume(&self) {
        self.cancel.reset();
    }

    /// Whether an interrupt is in force.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// From now on, tells `report` the name of each long algorithm, its steps so far, and all its
    /// steps. When it ends, in whatever way, the two numbers are equal.
    pub fn on_progress(&self, report: impl Fn(&str, usize, usize) + Send + Sync + 'static) {
        *self.shared.on_progress.write() = Some(Arc::new(report));
    }

    /// Calls what [`Self::on_progress`] was given. A `total` of `usize::MAX` means that it is not known.
    pub fn report_progress(&self, task: &str, done: usize, total: usize) {
        let callback = self.shared.on_progress.read().clone();
        if let Some(callback) = callback {
            callback(task, done, total);
        }
    }

    /// The flag behind [`Self::interrupt`].
    #[doc(hidden)]
    #[inline]
    pub fn cancel_token(&self) -> &CancelToken {
        &self.cancel
    }

    /// Whether the two are handles of one session.
    #[doc(hidden)]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// Refuses a node that the session may not send messages to.
    #[inline]
    #[doc(hidden)]
    pub fn check_access(&self, node: &Atom) -> Result<()> {
        match &self.shared.allowed_objects {
            Some(allowed) if !node.atom_type().is_any(allowed) => Err(Error::NotAllowed {
                node: node.excerpt(),
            }),
            _ => Ok(()),
        }
    }

    /// The session's one value of type `T`, made on first use. Higher layers keep caches here.
    pub(crate) fn extension<T: Any + Default + Send + Sync>(&self) -> &T {
        for slot in &self.shared.extensions {
            if let Some(found) = slot.get_or_init(|| Box::new(T::default())).downcast_ref() {
                return found;
            }
        }
        unreachable!("there is a slot for each type of extension")
    }

    /// How many threads take part in the session now.
    #[doc(hidden)]
    pub fn participants(&self) -> usize {
        self.shared.participants.load(SeqCst)
    }

    /// Counts one more thread as able to act, until the result is dropped.
    /// Call it before spawning the thread, and move the result into it.
    #[doc(hidden)]
    pub fn enter(&self) -> Participant {
        self.shared.participants.fetch_add(1, SeqCst);
        Participant {
            session: self.clone(),
        }
    }

    /// Counts the calling participant as blocked, until the result is dropped.
    #[doc(hidden)]
    pub fn wait(&self) -> Wait<'_> {
        self.shared.waiting.fetch_add(1, SeqCst);
        Wait {
            session: self,
            stall: None,
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("is_interrupted", &self.is_interrupted())
            .finish_non_exhaustive()
    }
}

/// One thread's membership of a [`Session`].
#[derive(Debug)]
#[doc(hidden)]
pub struct Participant {
    session: Session,
}

impl Participant {
    /// The session that this thread belongs to.
    #[inline]
    pub fn session(&self) -> &Session {
        &self.session
    }
}

impl Drop for Participant {
    fn drop(&mut self) {
        let shared = &self.session.shared;
        shared.events.fetch_add(1, SeqCst);
        shared.participants.fetch_sub(1, SeqCst);
    }
}

/// A wait for another thread. Block for at most [`Wait::SLICE`] at a time, and call
/// [`Wait::check`] in between.
#[derive(Debug)]
#[doc(hidden)]
pub struct Wait<'a> {
    session: &'a Session,
    stall: Option<Stall>,
}

/// A time in which all threads have been waiting, and nothing has happened.
#[derive(Debug)]
struct Stall {
    since: Instant,
    events: u64,
}

impl Wait<'_> {
    /// The longest that a waiter should block between two checks.
    pub const SLICE: Duration = Duration::from_millis(20);

    /// Says whether waiting still makes sense. After a [`WaitError::Deadlock`], test the
    /// condition once more: the last other thread may have met it just before it left.
    pub fn check(&mut self) -> Result<(), WaitError> {
        if self.session.is_interrupted() {
            return Err(WaitError::Interrupted);
        }
        let shared = &self.session.shared;
        let participants = shared.participants.load(SeqCst);
        if participants <= 1 {
            return Err(WaitError::Deadlock);
        }
        if shared.waiting.load(SeqCst) < participants {
            self.stall = None;
            return Ok(());
        }

        let events = shared.events.load(SeqCst);
        match &self.stall {
            Some(stall) if stall.events == events => {
                if stall.since.elapsed() > DEADLOCK_GRACE {
                    return Err(WaitError::Deadlock);
                }
            }
            _ => {
                self.stall = Some(Stall {
                    since: Instant::now(),
                    events,
                })
            }
        }
        Ok(())
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let shared = &self.session.shared;
        shared.events.fetch_add(1, SeqCst);
        shared.waiting.fetch_sub(1, SeqCst);
    }
}
