//! A blocking queue for many producers and consumers. It is `QueueValue`, and also the
//! `UnisetValue` that holds each content once.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{ForeignValue, Value};
use crate::Context;
use crate::error::Result;
use crate::error::WaitError;
use crate::session::{Session, Wait};
use crate::types::{self, Type};

/// A `QueueValue`: threads add to it and take from it until it is closed.
/// Clones refer to the same queue.
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
}

struct Shared {
    ty: Type,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    items: VecDeque<Value>,
    is_open: bool,
    /// The items as one value, until they change. Reading by position then lists them once.
    snapshot: Option<Value>,
    /// For a set that is being filled: its items by their hashes. Any other change drops it.
    index: Option<foldhash::HashMap<u64, Vec<Value>>>,
    /// Counts the changes to the items.
    revision: u64,
}

impl State {
    fn items_mut(&mut self) -> &mut VecDeque<Value> {
        self.snapshot = None;
        self.index = None;
        self.revision += 1;
        &mut self.items
    }

    /// Adds an item, unless one with its content is there.
    fn insert(&mut self, item: Value) {
        let mut index = self.index.take().unwrap_or_else(|| {
            let mut index = foldhash::HashMap::<_, Vec<_>>::default();
            for known in &self.items {
                let alike = index.entry(known.content_hash()).or_default();
                alike.push(known.clone());
            }
            index
        });
        let alike = index.entry(item.content_hash()).or_default();
        if !alike.contains(&item) {
            alike.push(item.clone());
            self.items_mut().push_back(item);
        }
        self.index = Some(index);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        crate::stack::deep(|| self.items_mut().clear());
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self::new()
    }
}

impl Queue {
    /// Makes an empty, open queue.
    pub fn new() -> Self {
        Self::with_items(types::QueueValue, Vec::new(), true)
    }

    pub(crate) fn with_items(ty: Type, items: Vec<Value>, is_open: bool) -> Self {
        let state = Mutex::new(State {
            items: items.into(),
            is_open,
            snapshot: None,
            index: None,
            revision: 0,
        });
        let changed = Condvar::new();
        Self {
            shared: Arc::new(Shared { ty, state, changed }),
        }
    }

    /// A closed UnisetValue. Its order depends on the contents alone.
    pub(crate) fn uniset(items: Vec<Value>) -> Self {
        Self::with_items(types::UnisetValue, distinct(items), false)
    }

    /// Adds an item. A closed queue hands it back.
    pub fn push(&self, item: Value) -> Result<(), Value> {
        let mut state = self.shared.state.lock();
        if !state.is_open {
            return Err(item);
        }
        if self.shared.ty == types::UnisetValue {
            state.insert(item);
        } else {
            state.items_mut().push_back(item);
        }
        self.shared.changed.notify_all();
        Ok(())
    }

    /// Undoes a [`Self::pop`], even if the queue was closed since.
    pub(crate) fn put_back(&self, item: Value) {
        self.shared.state.lock().items_mut().push_front(item);
        self.shared.changed.notify_all();
    }

    /// Ends the waits on this queue. What it holds can still be read.
    pub fn close(&self) {
        self.shared.state.lock().is_open = false;
        self.shared.changed.notify_all();
    }

    /// Lets items be added again.
    pub fn reopen(&self) {
        self.shared.state.lock().is_open = true;
    }

    /// How many items are waiting.
    pub fn len(&self) -> usize {
        self.shared.state.lock().items.len()
    }

    /// Whether no item is waiting.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether items can still be added.
    pub fn is_open(&self) -> bool {
        self.shared.state.lock().is_open
    }

    /// Removes the oldest item, waiting for one while the queue is open. The wait is an error if
    /// the session is interrupted, or if none of its other threads could add an item.
    pub fn pop(&self, session: &Session) -> Result<Option<Value>, WaitError> {
        let is_ready = |state: &State| !state.items.is_empty() || !state.is_open;
        Ok(self.wait_until(session, is_ready)?.items_mut().pop_front())
    }

    /// Replaces the items, and closes the queue.
    pub(crate) fn close_with(&self, items: Vec<Value>) {
        let _earlier = std::mem::replace(self.shared.state.lock().items_mut(), items.into());
        self.close();
    }

    /// Removes everything that the queue holds now.
    pub fn take_all(&self) -> Vec<Value> {
        std::mem::take(self.shared.state.lock().items_mut()).into()
    }

    /// What the queue holds now, as a LinkValue.
    pub(crate) fn snapshot(&self) -> Value {
        let State {
            items, snapshot, ..
        } = &mut *self.shared.state.lock();
        snapshot
            .get_or_insert_with(|| Value::Link(items.iter().cloned().collect()))
            .clone()
    }

    fn wait_until(
        &self,
        session: &Session,
        is_ready: impl Fn(&State) -> bool,
    ) -> Result<MutexGuard<'_, State>, WaitError> {
        let mut state = self.shared.state.lock();
        let mut wait = None;
        while !is_ready(&state) {
            // The lock is held, so no writer can slip in between the test and this verdict.
            wait.get_or_insert_with(|| session.wait()).check()?;
            self.shared.changed.wait_for(&mut state, Wait::SLICE);
        }
        Ok(state)
    }
}

impl ForeignValue for Queue {
    fn value_type(&self) -> Type {
        self.shared.ty
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        match caller {
            Some(caller) => drop(self.wait_until(caller.session(), |state| !state.is_open)?),
            None => self
                .shared
                .changed
                .wait_while(&mut self.shared.state.lock(), |state| state.is_open),
        }
        Ok(self.snapshot())
    }

    fn compared_contents(&self) -> Option<Value> {
        (!self.is_open()).then(|| self.snapshot())
    }

    fn recipe(&self) -> Option<Vec<Value>> {
        Some(self.shared.state.lock().items.iter().cloned().collect())
    }

    fn revision(&self) -> Option<u64> {
        Some(self.shared.state.lock().revision)
    }

    fn print(&self, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        self.is_open()
            .then(|| write!(f, "({}) ;; open for writing", self.shared.ty))
    }
}

impl From<Queue> for Value {
    fn from(queue: Queue) -> Self {
        Self::foreign(queue)
    }
}

/// Each content once, in an order that depends on the contents alone.
pub(crate) fn distinct(items: Vec<Value>) -> Vec<Value> {
    let mut hashed: Vec<_> = items
        .into_iter()
        .map(|item| (item.content_hash(), item))
        .collect();
    hashed.sort_by_key(|(hash, _)| *hash);
    let mut distinct = Vec::new();
    for alike in hashed.chunk_by(|(a, _), (b, _)| a == b) {
        let start = distinct.len();
        for (_, item) in alike {
            if !distinct[start..].contains(item) {
                distinct.push(item.clone());
            }
        }
    }
    distinct
}
