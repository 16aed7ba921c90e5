//! `WriteBufferProxy`, which delays writes and merges repeats.

use std::sync::Arc;
use std::time::Duration;

use atomspace::{Atom, AtomSpace, Error, Result, Value};
use parking_lot::Mutex;

use super::Proxy;
use crate::backend::{Backend, Deletion, Write};

const DEFAULT_SECONDS: f64 = 60.0;

/// An atom, and the one key to store if not all.
type Entry = (Atom, Option<Atom>);

struct Buffer {
    parts: Proxy,
    /// Each with its place in the order of arrival.
    waiting: Mutex<foldhash::HashMap<Entry, usize>>,
    /// Held while entries are on their way, so that a barrier does not overtake the timer.
    draining: Mutex<()>,
}

pub fn seconds(value: &Value) -> Option<f64> {
    value
        .as_atom()?
        .numbers()?
        .first()
        .copied()
        .filter(|&seconds| seconds > 0.0)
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
            let _ = buffer.drain().and_then(|count| {
                if count > 0 {
                    buffer.parts.barrier()
                } else {
                    Ok(())
                }
            });
        }
    };
    std::thread::Builder::new()
        .name("atomese-buffer".into())
        .spawn(timer)
        .map_err(Error::foreign)?;
    Ok(buffer)
}

impl Buffer {
    fn add(&self, entry: Entry) {
        let mut waiting = self.waiting.lock();
        let place = waiting.len();
        waiting.entry(entry).or_insert(place);
    }

    /// Writes single values, and then whole atoms. Says how many there were.
    fn drain(&self) -> Result<usize> {
        let _alone = self.draining.lock();
        let mut entries = Vec::from_iter(std::mem::take(&mut *self.waiting.lock()));
        entries.sort_unstable_by_key(|((_, key), place)| (key.is_none(), *place));
        let mut outcome = Ok(entries.len());
        for (entry, _) in entries {
            let written = match &entry {
                // It has lost its values, which must not remove the stored ones.
                (atom, Some(_)) if atom.is_stale() => Ok(()),
                (atom, Some(key)) => self.parts.write(Write::Value(atom, key)),
                (atom, None) => self.parts.write(Write::Atom(atom)),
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
        self.add(match write {
            Write::Atom(atom) => (atom.clone(), None),
            Write::Value(atom, key) | Write::Add(atom, key, _) => (atom.clone(), Some(key.clone())),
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
