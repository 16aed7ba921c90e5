//! Hash tables: a list of entries, with an index beside it.

use std::sync::Arc;

use super::{Compound, Equivalence, Pair, Shared, Value};

fn has_key(entry: &Value, key: &Value, by: Equivalence) -> bool {
    matches!(entry, Value::Pair(pair) if pair.with_car(|it| by.holds(it, key)))
}

impl Compound {
    /// The `(key . value)` pair for `key`.
    pub(crate) fn entry(&self, key: &Value, by: Equivalence) -> Option<Value> {
        let hash = by.hash(key);
        let content = self.content.lock();
        let found = content.index.as_ref()?.find(hash, |&(other, at)| {
            other == hash && has_key(&content.items[at], key, by)
        })?;
        Some(content.items[found.1].clone())
    }

    /// The value under `key`.
    pub(crate) fn lookup(&self, key: &Value, by: Equivalence) -> Option<Value> {
        if let Value::Pair(entry) = self.entry(key, by)? {
            Some(entry.cdr())
        } else {
            None
        }
    }

    /// The pair for `key`, which is made with `value` if there is none. Says whether it is new.
    pub(crate) fn entry_or_insert(
        self: &Arc<Self>,
        key: &Value,
        value: &Value,
        by: Equivalence,
    ) -> (Value, bool) {
        let hash = by.hash(key);
        let mut guard = self.content.lock();
        let content = &mut *guard;
        let (index, items) = (content.index.get_or_insert_default(), &mut content.items);
        if let Some(found) = index.find(hash, |&(other, at)| {
            other == hash && has_key(&items[at], key, by)
        }) {
            return (items[found.1].clone(), false);
        }
        // A value that owns memory must be freed when it is replaced.
        let entry = match value.is_immediate() {
            true => Value::cons(key.clone(), value.clone()),
            false => Value::Pair(Shared::new(Pair::changeable([key.clone(), value.clone()]))),
        };
        index.insert_unique(hash, (hash, items.len()), |it| it.0);
        items.push(entry.clone());
        drop(guard);
        if key.container().or(value.container()).is_some() {
            self.watch();
        }
        (entry, true)
    }

    /// Removes the pair for `key`, and returns it.
    pub(crate) fn remove_entry(&self, key: &Value, by: Equivalence) -> Option<Value> {
        let hash = by.hash(key);
        let content = &mut *self.content.lock();
        let (index, items) = (content.index.as_mut()?, &mut content.items);
        let found = index.find_entry(hash, |&(other, at)| {
            other == hash && has_key(&items[at], key, by)
        });
        let entry = std::mem::take(&mut items[found.ok()?.remove().0.1]);
        if index.len() * 2 < items.len() {
            let mut order: Vec<_> = index.iter_mut().map(|it| &mut it.1).collect();
            order.sort_unstable();
            for (new, old) in order.into_iter().enumerate() {
                items.swap(new, std::mem::replace(old, new));
            }
            items.truncate(index.len());
            index.shrink_to(items.len() * 2, |it| it.0);
        }
        Some(entry)
    }

    /// All pairs, oldest first.
    pub(crate) fn entries(&self) -> Vec<Value> {
        self.read(|items| {
            items
                .iter()
                .filter(|it| matches!(it, Value::Pair(_)))
                .cloned()
                .collect()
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
        let _old = std::mem::take(&mut *self.content.lock());
    }
}
