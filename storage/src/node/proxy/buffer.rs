//! `WriteBufferProxy`, which delays writes, so that many writes of one value become one. The buffer
//! holds atoms and keys, and reads their values when it is drained. A timer drains it, and so does
//! every barrier.

use std::sync::Arc;
use std::time::Duration;

use atomspace::{Atom, AtomSpace, Result, Value};
use parking_lot::Mutex;

use super::Proxy;
use crate::backend::{Backend, Deletion, Write};
use crate::error::Fault;

/// How long a write may wait, unless `*-decay-const-*` says otherwise.
const DEFAULT_SECONDS: f64 = 60.0;

/// A write that is waiting.
#[derive(PartialEq, Eq, Hash)]
struct Entry {
    atom: Atom,
    /// `None` stands for all of the atom's values.
    key: Option<Atom>,
}

struct Buffer {
    parts: Proxy,
    /// Each with its place in the order of arrival.
    waiting: Mutex<foldhash::HashMap<Entry, usize>>,
    /// Held while entries are on their way, so that a barrier does not overtake the timer.
    draining: Mutex<()>,
}

/// The delay in a value of `*-decay-const-*`, if it is a valid one.
pub fn seconds(value: &Value) -> Option<f64> {
    let seconds = *value.as_atom()?.numbers()?.first()?;
    (seconds > 0.0).then_some(seconds)
}

pub fn start(parts: Proxy, seconds: Option<f64>) -> Result<Arc<dyn Backend>> {
    let buffer = Arc::new(Buffer {
        parts,
        waiting: Mutex::default(),
        draining: Mutex::new(()),
    });
    let tick = (seconds.unwrap_or(DEFAULT_SECONDS) / 4.0).clamp(0.001, 10.0);
    let alive = Arc::downgrade(&buffer);
    let timer = move || {
        loop {
            std::thread::sleep(Duration::from_secs_f64(tick));
            let Some(buffer) = alive.upgrade() else {
                return;
            };
            // What fails stays in the buffer, and the next barrier reports it.
            if let Ok(1..) = buffer.drain() {
                let _ = buffer.parts.barrier();
            }
        }
    };
    std::thread::Builder::new()
        .name("atomese-buffer".into())
        .spawn(timer)
        .map_err(Fault::Io)?;
    Ok(buffer)
}

impl Buffer {
    fn add(&self, entry: Entry) {
        let mut waiting = self.waiting.lock();
        let place = waiting.len();
        waiting.entry(entry).or_insert(place);
    }

    /// Writes single values, and then whole atoms. Returns how many entries there were.
    fn drain(&self) -> Result<usize> {
        let _alone = self.draining.lock();
        let mut entries = Vec::from_iter(std::mem::take(&mut *self.waiting.lock()));
        entries.sort_unstable_by_key(|(entry, place)| (entry.key.is_none(), *place));
        let mut outcome = Ok(entries.len());
        for (entry, _) in entries {
            let written = match &entry.key {
                // An extracted atom has lost its values, which must not remove the stored ones.
                Some(_) if entry.atom.is_stale() => Ok(()),
                Some(key) => self.parts.write(Write::Value(&entry.atom, key)),
                None => self.parts.write(Write::Atom(&entry.atom)),
            };
            if let Err(error) = written {
                outcome = outcome.and(Err(error));
                self.add(entry);
            }
        }
        outcome
    }
}

impl Backend for Buffer {
    fn write(&self, write: Write<'_>) -> Result<()> {
        self.add(Entry {
            atom: write.atom().clone(),
            key: write.key().cloned(),
        });
        Ok(())
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        self.drain()?;
        self.parts.delete(space, atom, is_recursive)
    }

    fn barrier(&self) -> Result<()> {
        self.drain().and(self.parts.barrier())
    }

    fn close(&self) -> Result<()> {
        self.drain().and(self.parts.close())
    }

    fn is_connected(&self) -> bool {
        self.parts.is_connected()
    }

    fn describe(&self) -> Result<String> {
        Ok(format!("{} writes are waiting", self.waiting.lock().len()))
    }
}
