//! One frame's listeners, and the seal that hands them its changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use slotmap::{SecondaryMap, SlotMap};

use super::backlog::{Backlog, Batch};
use super::{AtomTail, Bell, Changes, Interest, TypeFilter, ValueFilter};
use crate::store::columns::{AllShards, Watched};
use crate::store::frame::Shard;
use crate::store::sync::{Mutex, MutexGuard};
use crate::store::{Atom, AtomSpace, Id};

/// Only removals let tails outgrow the space. After so many, the writer seals the log itself.
const MAX_UNSEALED_REMOVALS: usize = 1 << 13;

slotmap::new_key_type! { pub(super) struct ListenerId; }

pub(in crate::store) struct Log {
    frame: Id,
    /// Whether any tail may hold a change.
    has_news: AtomicBool,
    /// Whether every bell has been told of that. It is set after `has_news`, and cleared with it.
    has_rung: AtomicBool,
    /// Each with the number under which it knows this log.
    bells: parking_lot::Mutex<SecondaryMap<ListenerId, (Bell, usize)>>,
    unsealed_removals: AtomicUsize,
    listeners: Mutex<Listeners>,
}

#[derive(Default)]
pub(super) struct Listeners {
    pub backlogs: SlotMap<ListenerId, Backlog>,
    /// What the tails record now.
    recorded: Recording,
}

/// The union of the listeners' interests.
#[derive(Default, PartialEq)]
struct Recording {
    types: TypeFilter,
    atom_limit: usize,
    values: Watched,
}

impl Listeners {
    fn wanted(&self) -> Recording {
        let mut wanted = Recording::default();
        for Backlog { interest, .. } in self.backlogs.values() {
            if interest.types != TypeFilter::NONE {
                wanted.types.0 |= interest.types.0;
                wanted.atom_limit = wanted.atom_limit.max(interest.limit);
            }
            match interest.values {
                ValueFilter::None => {}
                ValueFilter::Owners(key) => wanted.values.watch(key, interest.limit, 0),
                ValueFilter::Key(key) => wanted.values.watch(key, interest.limit, interest.limit),
                ValueFilter::All => wanted.values.is_everything = true,
            }
        }
        wanted
    }
}

impl Log {
    pub(super) fn new(frame: Id) -> Self {
        Self {
            frame,
            has_news: false.into(),
            has_rung: false.into(),
            bells: Default::default(),
            unsealed_removals: 0.into(),
            listeners: Mutex::default(),
        }
    }

    #[inline]
    pub fn note_news(&self) {
        if !self.has_rung.load(SeqCst) {
            self.has_news.store(true, SeqCst);
            self.bells
                .lock()
                .values()
                .for_each(|(bell, number)| bell.ring(*number));
            self.has_rung.store(true, SeqCst);
        }
    }

    pub(super) fn add_bell(&self, listener: ListenerId, bell: &Bell, number: usize) {
        self.bells.lock().insert(listener, (bell.clone(), number));
        // There may be news already, which would ring no more.
        bell.ring(number);
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news.load(SeqCst)
    }

    #[inline]
    pub fn note_removal(&self) {
        self.unsealed_removals.fetch_add(1, Relaxed);
    }

    /// The frame, unless its last handle was dropped.
    pub(super) fn space(self: &Arc<Self>) -> Option<AtomSpace> {
        let space = Atom::from_id(self.frame)?.to_space()?;
        let is_mine = space
            .frame()
            .log
            .get()
            .is_some_and(|log| Arc::ptr_eq(log, self));
        is_mine.then_some(space)
    }

    pub(super) fn add_listener(self: &Arc<Self>, interest: Interest) -> ListenerId {
        // What is in the tails by now is no news to it.
        self.with_listeners(true, |listeners| {
            listeners.backlogs.insert(Backlog::new(interest))
        })
    }

    pub(super) fn remove_listener(self: &Arc<Self>, listener: ListenerId) {
        self.bells.lock().remove(listener);
        let _dropped_under_no_lock =
            self.with_listeners(false, |listeners| listeners.backlogs.remove(listener));
    }

    pub(super) fn take(self: &Arc<Self>, listener: ListenerId) -> Option<Changes> {
        // News is cleared under the listeners' lock, so what it stood for is in the backlog by then.
        let (changes, is_lost) = if self.has_news() {
            self.with_listeners(true, |listeners| listeners.backlogs[listener].take())
        } else {
            self.listeners.lock().backlogs[listener].take()
        };
        (!is_lost).then_some(changes)
    }

    #[inline]
    pub(super) fn trim(self: &Arc<Self>) {
        if self.unsealed_removals.load(Relaxed) > MAX_UNSEALED_REMOVALS {
            self.with_listeners(true, |_| ());
        }
    }

    /// Lets `change` act on the listeners, after a seal if `seals`, and then fits the tails to them.
    fn with_listeners<T>(
        self: &Arc<Self>,
        seals: bool,
        change: impl FnOnce(&mut Listeners) -> T,
    ) -> T {
        // Dropping an atom can take any lock, so these are declared first, and dropped last.
        let space = self.space();
        let mut batches = Vec::new();
        let mut garbage = Changes::default();

        let mut listeners = self.listeners.lock();
        let Some(space) = &space else {
            return change(&mut listeners);
        };
        if seals && self.has_news() {
            batches.push(self.seal(space, &mut listeners, None));
        }
        let outcome = change(&mut listeners);
        let wanted = listeners.wanted();
        if wanted != listeners.recorded {
            batches.push(self.seal(space, &mut listeners, Some(wanted)));
        }
        for backlog in listeners.backlogs.values_mut() {
            backlog.bound(&mut garbage);
        }
        outcome
    }

    /// Empties the tails into the backlogs. With `wanted`, they record that from now on.
    fn seal(
        self: &Arc<Self>,
        space: &AtomSpace,
        listeners: &mut Listeners,
        wanted: Option<Recording>,
    ) -> Batch {
        let recordings = || wanted.iter().chain([&listeners.recorded]);
        let has_values = recordings().any(|recording| !recording.values.is_empty());
        let mut shards: Vec<_> = space.frame().shards().collect();
        let mut columns = has_values.then(AllShards::lock);
        let batch = self.drain(&mut shards, columns.as_mut());
        if let Some(wanted) = wanted {
            self.install(&wanted, &mut shards, columns.as_mut());
            listeners.recorded = wanted;
        }
        drop(columns);
        drop(shards);
        for backlog in listeners.backlogs.values_mut() {
            backlog.extend(&batch);
        }
        batch
    }

    fn drain(
        &self,
        shards: &mut [MutexGuard<'_, Shard>],
        columns: Option<&mut AllShards>,
    ) -> Batch {
        self.has_rung.store(false, SeqCst);
        self.has_news.store(false, SeqCst);
        self.unsealed_removals.store(0, Relaxed);
        let mut batch = Batch::default();
        for tail in shards.iter_mut().filter_map(|shard| shard.tail.as_mut()) {
            batch.atoms.extend(std::mem::take(&mut tail.changes));
            batch.has_lost_atoms |= std::mem::take(&mut tail.has_overflowed);
        }
        if let Some(columns) = columns {
            batch.values = columns.drain_tails(self.frame);
        }
        batch
    }

    fn install(
        self: &Arc<Self>,
        wanted: &Recording,
        shards: &mut [MutexGuard<'_, Shard>],
        columns: Option<&mut AllShards>,
    ) {
        let capacity = (wanted.atom_limit / shards.len()).saturating_mul(2);
        for shard in shards {
            shard.tail = (wanted.types != TypeFilter::NONE).then(|| {
                Box::new(AtomTail {
                    log: self.clone(),
                    types: wanted.types,
                    capacity,
                    changes: Vec::new(),
                    has_overflowed: false,
                })
            });
        }
        if let Some(columns) = columns {
            columns.install_tails(self.frame, self, &wanted.values);
        }
    }

    /// Stops recording for a frame whose last handle was dropped.
    pub fn close(self: &Arc<Self>) {
        let had_values = !std::mem::take(&mut self.listeners.lock().recorded)
            .values
            .is_empty();
        if had_values {
            let mut columns = AllShards::lock();
            let unread = columns.drain_tails(self.frame);
            columns.install_tails(self.frame, self, &Watched::default());
            drop(columns);
            drop(unread);
        }
    }
}
