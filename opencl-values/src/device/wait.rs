//! Waits for a device in a way that an interrupt can end, which the driver's own waits cannot.

use std::cell::RefCell;
use std::thread;
use std::time::{Duration, Instant};

use atomspace::Session;

use crate::{DeviceKind, Error, Result};

const LONGEST_NAP: Duration = Duration::from_millis(5);

thread_local! {
    static WATCHED: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// From now on, [`Session::interrupt`] on `session` ends this thread's waits for any device
/// with [`Error::Interrupted`]. The jobs themselves run on.
pub fn watch_for_interrupts(session: &Session) {
    WATCHED.set(Some(session.clone()));
}

fn is_interrupted() -> bool {
    let watched = WATCHED.try_with(|slot| slot.borrow().as_ref().map(Session::is_interrupted));
    watched == Ok(Some(true))
}

/// Polls `done`: without pause at first, and then between naps that are short beside the time
/// already spent.
pub fn until(kind: DeviceKind, mut done: impl FnMut() -> bool) -> Result<()> {
    // A CPU device needs the core that the waiter spins on.
    let shares_cores = kind == DeviceKind::Cpu;
    let spin = Duration::from_micros(if shares_cores { 200 } else { 10_000 });
    let start = Instant::now();
    while !done() {
        if is_interrupted() {
            return Err(Error::Interrupted);
        }
        match start.elapsed() {
            spent if spent > spin => thread::sleep((spent / 128).min(LONGEST_NAP)),
            _ if shares_cores => thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
    Ok(())
}
