//! Waits for a device in a way that an interrupt can end, which the driver's own waits cannot.

use std::cell::RefCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use atomspace::Session;
use tensor::{CancelToken, Monitor};

use super::pace::BRIEF_TIME;
use crate::{DeviceKind, Error, Result};

const LONGEST_NAP: Duration = Duration::from_millis(5);

/// How many waits go to the driver after a poll has lost its core.
const RESPITE: u32 = 1024;

thread_local! {
    static WATCHED: RefCell<Option<CancelToken>> = const { RefCell::new(None) };
}

/// From now on, [`Session::interrupt`] on `session` ends this thread's waits for any device
/// with [`Error::Interrupted`]. The jobs themselves run on.
#[doc(hidden)]
pub fn watch_for_interrupts(session: &Session) {
    WATCHED.set(Some(session.cancel_token().clone()));
}

/// The same for a monitor's token. If it has none, the one that was watched last still holds.
pub fn watch_monitor(monitor: Monitor<'_>) {
    if let Some(token) = monitor.cancel {
        WATCHED.set(Some(token.clone()));
    }
}

pub fn is_interrupted() -> bool {
    let watched = WATCHED.try_with(|slot| slot.borrow().as_ref().map(CancelToken::is_cancelled));
    watched == Ok(Some(true))
}

/// How one device is waited for.
pub struct Waiter {
    /// A CPU device needs the core that the waiter spins on.
    shares_cores: bool,
    /// Waits to go before polling is tried again.
    respite: AtomicU32,
}

impl Waiter {
    pub fn new(kind: DeviceKind) -> Self {
        Self {
            shares_cores: kind == DeviceKind::Cpu,
            respite: AtomicU32::new(0),
        }
    }

    /// Whether the driver's own wait is the quicker one for brief work. On a CPU that wait
    /// sleeps, which loses to polling on idle cores and wins on busy ones.
    #[inline]
    pub fn prefers_driver(&self) -> bool {
        let count_down = |left: u32| left.checked_sub(1);
        !self.shares_cores
            || self
                .respite
                .fetch_update(Relaxed, Relaxed, count_down)
                .is_ok()
    }

    /// Polls `done`: without pause at first, and then between naps that are short beside the
    /// time already spent.
    pub fn until(&self, mut done: impl FnMut() -> bool) -> Result<()> {
        let spin = Duration::from_micros(if self.shares_cores { 200 } else { 10_000 });
        let start = Instant::now();
        while !done() {
            if is_interrupted() {
                return Err(Error::Interrupted);
            }
            match start.elapsed() {
                spent if spent > spin => thread::sleep((spent / 128).min(LONGEST_NAP)),
                _ if self.shares_cores => thread::yield_now(),
                _ => std::hint::spin_loop(),
            }
        }
        if self.shares_cores && start.elapsed() > BRIEF_TIME {
            self.respite.store(RESPITE, Relaxed);
        }
        Ok(())
    }
}
