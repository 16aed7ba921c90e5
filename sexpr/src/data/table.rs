//! Hash tables that keep their entries in insertion order.
//!
//! The entries are `(key . value)` pairs in a [`Compound`]'s items, and a hash index beside them
//! gives their positions. A removal leaves a hole, and the items are compacted when over half are
//! holes.

use std::sync::Arc;

use super::compound::Content;
use super::{Compound, Equivalence, Pair, Shared, Value};

/// Where an entry lies among a table's items.
pub(super) struct IndexEntry {
    hash: u64,
    position: usize,
}

/// The outcome of [`Compound::entry_or_insert`].
pub(crate) struct Insertion {
    /// The `(key . value)` pair.
    pub entry: Value,
    pub is_new: bool,
}

/// A key that is being looked for.
struct Probe<'a> {
    key: &'a Value,
    hash: u64,
    by: Equivalence,
}

impl<'a> Probe<'a> {
    fn new(key: &'a Value, by: Equivalence) -> Self {
        Probe {
            key,
            hash: by.hash(key),
            by,
        }
    }

    #[inline]
    fn matches(&self, candidate: &IndexEntry, items: &[Value]) -> bool {
        candidate.hash == self.hash
            && match &items[candidate.position] {
                Value::Pair(entry) => entry.with_car(|key| self.by.holds(key, self.key)),
                _ => false,
            }
    }
}

impl Compound {
    /// The `(key . value)` pair for `key`.
    pub(crate) fn entry(&self, key: &Value, by: Equivalence) -> Option<Value> {
        let probe = Probe::new(key, by);
        let Content { index, items } = &*self.content.lock();
        let found = index
            .as_ref()?
            .find(probe.hash, |other| probe.matches(other, items))?;
        Some(items[found.position].clone())
    }

    /// The value under `key`.
    pub(crate) fn lookup(&self, key: &Value, by: Equivalence) -> Option<Value> {
        match self.entry(key, by)? {
            Value::Pair(entry) => Some(entry.cdr()),
            _ => None,
        }
    }

    /// Finds the pair for `key`, or else adds one with `value`.
    pub(crate) fn entry_or_insert(
        self: &Arc<Self>,
        key: &Value,
        value: &Value,
        by: Equivalence,
    ) -> Insertion {
        let probe = Probe::new(key, by);
        let mut content = self.content.lock();
        let Content { index, items } = &mut *content;
        let index = index.get_or_insert_default();
        if let Some(found) = index.find(probe.hash, |other| probe.matches(other, items)) {
            return Insertion {
                entry: items[found.position].clone(),
                is_new: false,
            };
        }

        // An ordinary pair would keep its first value alive after that is replaced.
        let entry = if value.is_immediate() {
            Value::cons(key.clone(), value.clone())
        } else {
            Value::Pair(Shared::new(Pair::changeable([key.clone(), value.clone()])))
        };
        let indexed = IndexEntry {
            hash: probe.hash,
            position: items.len(),
        };
        index.insert_unique(probe.hash, indexed, |other| other.hash);
        items.push(entry.clone());
        drop(content);

        if key.is_container() || value.is_container() {
            self.watch();
        }
        Insertion {
            entry,
            is_new: true,
        }
    }

    /// Removes the pair for `key`, and returns it.
    pub(crate) fn remove_entry(&self, key: &Value, by: Equivalence) -> Option<Value> {
        let probe = Probe::new(key, by);
        let Content { index, items } = &mut *self.content.lock();
        let index = index.as_mut()?;
        let found = index.find_entry(probe.hash, |other| probe.matches(other, items));
        let (removed, _) = found.ok()?.remove();
        let entry = std::mem::take(&mut items[removed.position]);

        if index.len() * 2 < items.len() {
            let mut survivors: Vec<&mut IndexEntry> = index.iter_mut().collect();
            survivors.sort_unstable_by_key(|survivor| survivor.position);
            for (position, survivor) in survivors.into_iter().enumerate() {
                items.swap(position, survivor.position);
                survivor.position = position;
            }
            items.truncate(index.len());
            index.shrink_to(items.len() * 2, |other| other.hash);
        }
        Some(entry)
    }

    /// All pairs, oldest first.
    pub(crate) fn entries(&self) -> Vec<Value> {
        self.read(|items| {
            let entries = items.iter().filter(|item| matches!(item, Value::Pair(_)));
            entries.cloned().collect()
        })
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.content
            .lock()
            .index
            .as_ref()
            .map_or(0, |index| index.len())
    }

    pub(crate) fn clear(&self) {
        // The entries are dropped after the lock is released.
        let content = std::mem::take(&mut *self.content.lock());
        drop(content);
    }
}
