//! Barriers across connections. Each wait is part of a request, so the watchdog ends one that takes
//! too long.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use atomspace::{Result, Session, WaitError};
use parking_lot::{Condvar, Mutex};

use super::arguments;
use super::commands::Client;
use super::error::RequestError;
use crate::tuning::server::WATCH_INTERVAL;

/// The barriers at which some connections wait for others.
#[derive(Default)]
pub struct Barriers {
    open: Mutex<foldhash::HashMap<BarrierId, Barrier>>,
    /// Is notified when a barrier is complete.
    completion: Condvar,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct BarrierId {
    name: String,
    connections: usize,
}

#[derive(Default)]
struct Barrier {
    waiting: usize,
    /// Each waiter keeps this, since the id is free again once the last has arrived.
    is_complete: Arc<AtomicBool>,
}

impl Barriers {
    /// Returns when all of the barrier's connections have arrived.
    fn arrive(&self, id: &BarrierId, session: &Session) -> Result<()> {
        let mut open = self.open.lock();
        let barrier = open.entry(id.clone()).or_default();
        barrier.waiting += 1;
        let is_complete = barrier.is_complete.clone();
        if barrier.waiting == id.connections {
            is_complete.store(true, SeqCst);
            open.remove(id);
            self.completion.notify_all();
        }

        while !is_complete.load(SeqCst) {
            if session.is_interrupted() {
                let barrier = open.get_mut(id).expect("it is open while anyone waits");
                barrier.waiting -= 1;
                if barrier.waiting == 0 {
                    open.remove(id);
                }
                return Err(WaitError::Interrupted.into());
            }
            self.completion.wait_for(&mut open, WATCH_INTERVAL);
        }
        Ok(())
    }
}

/// Whether a connection has requests that were read, and are not yet carried out.
#[derive(Default)]
pub struct Activity {
    /// Counts the changes between idle and busy, so it is odd while busy. One thread writes it.
    changes: AtomicU64,
}

impl Activity {
    pub fn set_busy(&self, is_busy: bool) {
        if self.busy_spell().is_some() != is_busy {
            self.changes.fetch_add(1, SeqCst);
        }
    }

    /// A number for the present spell of work, or `None` while idle.
    fn busy_spell(&self) -> Option<u64> {
        Some(self.changes.load(SeqCst)).filter(|changes| changes % 2 == 1)
    }
}

impl Client<'_> {
    /// Carries out `(cog-barrier N "id")`.
    pub(super) fn barrier_of_several(&self, connections: &str, name: &str) -> Result<()> {
        let limit = self.shared.options.max_clients;
        let Some(connections) = connections
            .parse()
            .ok()
            .filter(|count| (1..=limit).contains(count))
        else {
            let found = connections.into();
            return Err(RequestError::BadBarrier { found, limit }.into());
        };
        let name = arguments::string(name)?;
        let id = BarrierId { name, connections };
        self.wait_and_save(|session| self.shared.barriers.arrive(&id, session))
    }

    /// Carries out `(cog-global-barrier)`. It waits for the requests that the server has read from
    /// other connections, and not for those that keep coming.
    pub(super) fn global_barrier(&self) -> Result<()> {
        self.wait_and_save(|session| {
            let mut busy = Vec::new();
            for client in self.shared.clients.lock().values() {
                if let Some(spell) = client.activity.busy_spell() {
                    busy.push((client.clone(), spell));
                }
            }
            while !busy.is_empty() {
                if session.is_interrupted() {
                    return Err(WaitError::Interrupted.into());
                }
                std::thread::sleep(Duration::from_millis(1));
                busy.retain(|(client, spell)| client.activity.busy_spell() == Some(*spell));
            }
            Ok(())
        })
    }

    /// A connection counts as idle while it waits, or two barriers could wait for each other.
    fn wait_and_save(&self, wait: impl FnOnce(&Session) -> Result<()>) -> Result<()> {
        self.handle.activity.set_busy(false);
        let waited = wait(self.context.session());
        self.handle.activity.set_busy(true);
        waited?;
        self.shared.barrier()
    }
}
