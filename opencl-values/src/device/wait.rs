//! Waits for a device by polling, so that an interrupt can end the wait. The driver's own waits
//! cannot be interrupted.

use std::cell::RefCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use atomspace::Session;
use tensor::{CancelToken, Monitor};

use crate::tuning::{
    BRIEF_TIME, DRIVER_WAITS_AFTER_SLOW_POLL, MAX_POLL_INTERVAL, SPIN_ON_CPU, SPIN_ON_GPU,
};
use crate::{DeviceKind, Error, Result};

thread_local! {
    /// It belongs to the thread, because `Array` and `Job` have no session to ask.
    static WATCHED: RefCell<Option<CancelToken>> = const { RefCell::new(None) };
}

/// From now on, [`Session::interrupt`] on `session` ends this thread's waits for any device
/// with [`Error::Interrupted`]. The jobs themselves run on.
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
    /// The waits that go to the driver before polling is tried again.
    driver_waits_left: AtomicU32,
}

impl Waiter {
    pub fn new(kind: DeviceKind) -> Self {
        Self {
            shares_cores: kind == DeviceKind::Cpu,
            driver_waits_left: AtomicU32::new(0),
        }
    }

    /// Whether the driver's own wait is the quicker one for brief work. On a CPU that wait
    /// sleeps, which loses to polling on idle cores and wins on busy ones.
    #[inline]
    pub fn prefers_driver(&self) -> bool {
        if !self.shares_cores {
            return true;
        }
        let waits_left = &self.driver_waits_left;
        let counted = waits_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        counted.is_ok()
    }

    /// Spins at first, and then sleeps for times that are short beside the time already spent.
    pub fn poll_until(&self, mut is_done: impl FnMut() -> bool) -> Result<()> {
        let spin = if self.shares_cores {
            SPIN_ON_CPU
        } else {
            SPIN_ON_GPU
        };
        let start = Instant::now();
        while !is_done() {
            if is_interrupted() {
                return Err(Error::Interrupted);
            }
            let spent = start.elapsed();
            if spent > spin {
                thread::sleep((spent / 128).min(MAX_POLL_INTERVAL));
            } else if self.shares_cores {
                thread::yield_now();
            } else {
                std::hint::spin_loop();
            }
        }
        if self.shares_cores && start.elapsed() > BRIEF_TIME {
            self.driver_waits_left
                .store(DRIVER_WAITS_AFTER_SLOW_POLL, Relaxed);
        }
        Ok(())
    }
}
