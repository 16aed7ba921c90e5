//! One frame's subscribers, and the flush that hands them its changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use slotmap::{SecondaryMap, SlotMap};

use super::backlog::{Backlog, Flushed};
use super::{AtomBuffer, Changes, DirtySet, Interest, TypeFilter, ValueFilter};
use crate::store::columns::{AllShards, WatchedValues};
use crate::store::shard::Shard;
use crate::store::sync::{Mutex, MutexGuard};
use crate::store::{AtomSpace, Id};
use crate::tuning::MAX_UNFLUSHED_REMOVALS;

slotmap::new_key_type! { pub(super) struct SubscriberId; }

pub(in crate::store) struct Log {
    frame: Id,
    /// Whether any buffer may hold a change.
    is_dirty: AtomicBool,
    /// Whether every watcher has been told of that. It is set after `is_dirty`, and cleared with
    /// it.
    has_told_watchers: AtomicBool,
    watchers: parking_lot::Mutex<SecondaryMap<SubscriberId, Watcher>>,
    unflushed_removals: AtomicUsize,
    subscribers: Mutex<Subscribers>,
}

/// A subscriber that is told when the log gets dirty.
struct Watcher {
    dirty: DirtySet,
    /// The number under which it knows this log.
    number: usize,
}

#[derive(Default)]
struct Subscribers {
    backlogs: SlotMap<SubscriberId, Backlog>,
    /// What the buffers record now.
    recorded: Recording,
}

/// The union of the subscribers' interests.
#[derive(Default, PartialEq)]
struct Recording {
    types: TypeFilter,
    max_atoms: usize,
    values: WatchedValues,
}

#[derive(PartialEq)]
enum Flush {
    IfDirty,
    No,
}

impl Subscribers {
    fn wanted(&self) -> Recording {
        let mut wanted = Recording::default();
        for backlog in self.backlogs.values() {
            let Interest {
                types,
                values,
                limit,
            } = backlog.interest;
            if types != TypeFilter::NONE {
                wanted.types.include(types);
                wanted.max_atoms = wanted.max_atoms.max(limit);
            }
            match values {
                ValueFilter::None => {}
                ValueFilter::Owners(key) => wanted.values.watch(key, limit, 0),
                ValueFilter::Key(key) => wanted.values.watch(key, limit, limit),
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
            is_dirty: false.into(),
            has_told_watchers: false.into(),
            watchers: Default::default(),
            unflushed_removals: 0.into(),
            subscribers: Mutex::default(),
        }
    }

    /// Called by a writer that has buffered a change. After the first call it costs one load.
    #[inline]
    pub fn mark_dirty(&self) {
        if self.has_told_watchers.load(SeqCst) {
            return;
        }
        self.is_dirty.store(true, SeqCst);
        for watcher in self.watchers.lock().values() {
            watcher.dirty.insert(watcher.number);
        }
        self.has_told_watchers.store(true, SeqCst);
    }

    #[inline]
    pub fn count_removal(&self) {
        self.unflushed_removals.fetch_add(1, Relaxed);
    }

    pub(super) fn add_watcher(&self, subscriber: SubscriberId, dirty: &DirtySet, number: usize) {
        let watcher = Watcher {
            dirty: dirty.clone(),
            number,
        };
        self.watchers.lock().insert(subscriber, watcher);
        // The log may be dirty already, and would then not say so again.
        dirty.insert(number);
    }

    pub(super) fn subscribe(self: &Arc<Self>, interest: Interest) -> SubscriberId {
        // The flush keeps earlier changes from the new subscriber.
        self.update(Flush::IfDirty, |subscribers| {
            subscribers.backlogs.insert(Backlog::new(interest))
        })
    }

    pub(super) fn unsubscribe(self: &Arc<Self>, subscriber: SubscriberId) {
        self.watchers.lock().remove(subscriber);
        let unread = self.update(Flush::No, |subscribers| {
            subscribers.backlogs.remove(subscriber)
        });
        drop(unread);
    }

    /// `None` if some changes were lost.
    pub(super) fn take_changes(self: &Arc<Self>, subscriber: SubscriberId) -> Option<Changes> {
        // `is_dirty` is cleared under the subscribers' lock, so what it stood for is in the backlog
        // by the time this has that lock.
        let backlog = if self.is_dirty.load(SeqCst) {
            self.update(Flush::IfDirty, |subscribers| {
                subscribers.backlogs[subscriber].take()
            })
        } else {
            self.subscribers.lock().backlogs[subscriber].take()
        };
        (!backlog.has_gaps).then_some(backlog.changes)
    }

    #[inline]
    pub(super) fn flush_if_many_removals(self: &Arc<Self>) {
        if self.unflushed_removals.load(Relaxed) > MAX_UNFLUSHED_REMOVALS {
            self.update(Flush::IfDirty, |_| ());
        }
    }

    /// Whether some subscriber must hear of every change.
    pub fn has_feed(&self) -> bool {
        let subscribers = self.subscribers.lock();
        subscribers
            .backlogs
            .values()
            .any(|backlog| backlog.interest.is_unlimited())
    }

    /// Tells all other subscribers to start over, after a change that was not recorded.
    pub fn restart_caches(&self) {
        for backlog in self.subscribers.lock().backlogs.values_mut() {
            backlog.has_gaps |= !backlog.interest.is_unlimited();
        }
        for watcher in self.watchers.lock().values() {
            watcher.dirty.insert(watcher.number);
        }
    }

    /// Stops recording values for a frame whose last handle was dropped.
    pub fn close(self: &Arc<Self>) {
        let recorded = std::mem::take(&mut self.subscribers.lock().recorded);
        if !recorded.values.is_empty() {
            let mut columns = AllShards::lock();
            let unread = columns.drain_buffers(self.frame);
            columns.install_buffers(self.frame, self, &WatchedValues::default());
            drop(columns);
            drop(unread);
        }
    }

    /// The frame, unless its last handle was dropped.
    fn space(self: &Arc<Self>) -> Option<AtomSpace> {
        // The id may have been reused by another space.
        let space = AtomSpace::from_id(self.frame)?;
        let is_mine = Arc::ptr_eq(space.frame().log.get()?, self);
        is_mine.then_some(space)
    }

    /// Lets `change` act on the subscribers, and then fits the buffers to their interests.
    fn update<T>(self: &Arc<Self>, flush: Flush, change: impl FnOnce(&mut Subscribers) -> T) -> T {
        // Dropping an atom can take any lock, so these are declared first, and dropped last.
        let space = self.space();
        let mut flushed = Vec::new();
        let mut garbage = Changes::default();

        let mut subscribers = self.subscribers.lock();
        let Some(space) = &space else {
            return change(&mut subscribers);
        };
        if flush == Flush::IfDirty && self.is_dirty.load(SeqCst) {
            flushed.push(self.flush(space, &mut subscribers, None));
        }
        let outcome = change(&mut subscribers);

        let wanted = subscribers.wanted();
        if wanted != subscribers.recorded {
            flushed.push(self.flush(space, &mut subscribers, Some(wanted)));
        }
        for backlog in subscribers.backlogs.values_mut() {
            backlog.limit_size(&mut garbage);
        }
        outcome
    }

    /// Empties the buffers into the backlogs. With `wanted`, the buffers record that from now on.
    fn flush(
        self: &Arc<Self>,
        space: &AtomSpace,
        subscribers: &mut Subscribers,
        wanted: Option<Recording>,
    ) -> Flushed {
        let has_values = !subscribers.recorded.values.is_empty()
            || wanted
                .as_ref()
                .is_some_and(|wanted| !wanted.values.is_empty());

        let mut shards: Vec<_> = space.frame().shards().collect();
        let mut columns = has_values.then(AllShards::lock);
        let flushed = self.drain_buffers(&mut shards, columns.as_mut());
        if let Some(wanted) = wanted {
            self.install_buffers(&wanted, &mut shards, columns.as_mut());
            subscribers.recorded = wanted;
        }
        drop(columns);
        drop(shards);

        for backlog in subscribers.backlogs.values_mut() {
            backlog.extend(&flushed);
        }
        flushed
    }

    fn drain_buffers(
        &self,
        shards: &mut [MutexGuard<'_, Shard>],
        columns: Option<&mut AllShards>,
    ) -> Flushed {
        self.has_told_watchers.store(false, SeqCst);
        self.is_dirty.store(false, SeqCst);
        self.unflushed_removals.store(0, Relaxed);

        let mut flushed = Flushed::default();
        for buffer in shards.iter_mut().filter_map(|shard| shard.changes.as_mut()) {
            flushed.atoms.extend(std::mem::take(&mut buffer.changes));
            flushed.has_lost_atoms |= std::mem::take(&mut buffer.has_overflowed);
        }
        if let Some(columns) = columns {
            flushed.values = columns.drain_buffers(self.frame);
        }
        flushed
    }

    fn install_buffers(
        self: &Arc<Self>,
        wanted: &Recording,
        shards: &mut [MutexGuard<'_, Shard>],
        columns: Option<&mut AllShards>,
    ) {
        // Changes spread unevenly, so each shard has room for twice its share.
        let capacity = (wanted.max_atoms / shards.len()).saturating_mul(2);
        for shard in shards {
            shard.changes = None;
            if wanted.types != TypeFilter::NONE {
                shard.changes = Some(Box::new(AtomBuffer {
                    log: self.clone(),
                    types: wanted.types,
                    changes: Vec::new(),
                    capacity,
                    has_overflowed: false,
                }));
            }
        }
        if let Some(columns) = columns {
            columns.install_buffers(self.frame, self, &wanted.values);
        }
    }
}
