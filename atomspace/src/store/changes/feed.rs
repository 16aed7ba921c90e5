//! The net changes to one frame, without a limit, for a database that keeps the frame.

use super::{AtomChange, Changes, Interest, Subscription, TypeFilter, ValueChange, ValueFilter};
use crate::store::columns::AllShards;
use crate::store::{Atom, AtomSpace};

/// A subscription to all changes of a frame, however many.
pub struct ChangeFeed {
    space: AtomSpace,
    subscription: Subscription,
}

/// What has changed in a frame. An atom that came and went again is in none of the lists.
#[derive(Default)]
pub struct FrameChanges {
    /// The atoms that the frame gained.
    pub added: Vec<Atom>,
    /// The atoms that the frame lost.
    pub removed: Vec<Atom>,
    /// The contents that the frame began or ceased to hide.
    pub hidden: Vec<Atom>,
    /// The atom and the key of each value that was set or removed.
    pub values: Vec<(Atom, Atom)>,
}

impl ChangeFeed {
    /// Subscribes. If the space is frozen, the feed will tell of all that is not in it now.
    pub fn new(space: &AtomSpace) -> Self {
        if space.parents().is_empty() {
            space
                .frame()
                .isolation
                .unlisted
                .lock()
                .get_or_insert_default();
        }
        let interest = Interest {
            types: TypeFilter::ALL,
            values: ValueFilter::All,
            limit: usize::MAX,
        };
        Self {
            space: space.clone(),
            subscription: space.subscribe(interest),
        }
    }

    /// Appends each feed's changes since the last call to the list beside it.
    pub fn take_all<'a>(feeds: impl IntoIterator<Item = (&'a Self, &'a mut FrameChanges)>) {
        // A simple write that began before the freeze ends before it unlocks its shard. Locking
        // each shard once therefore waits for all of them.
        drop(AllShards::lock());
        for (feed, into) in feeds {
            feed.space.frame().shards().for_each(drop);
            feed.take(into);
        }
    }

    fn take(&self, into: &mut FrameChanges) {
        let mut changes = self
            .subscription
            .changes()
            .expect("only a limit loses changes");
        changes.cancel_transient_atoms(&mut Changes::default());
        for change in changes.atoms {
            match change {
                AtomChange::Added(atom) => into.added.push(atom),
                AtomChange::Removed(atom) => into.removed.push(atom),
                AtomChange::Hidden(atom) | AtomChange::Revealed(atom) => into.hidden.push(atom),
            }
        }
        let values = changes.values.into_iter();
        into.values
            .extend(values.map(|ValueChange { atom, key }| (atom, key)));

        // In the order of their making, a long commit appends to the file's blocks and splits none.
        into.added.sort_by_key(Atom::id);
        into.values.sort_by_key(|(atom, _)| atom.id());
    }
}

/// A read-only space cannot list a new frame as its atom, so its feed does not tell of that frame.
/// A database that keeps the base finds such frames here.
impl AtomSpace {
    /// Does nothing unless the base has a feed.
    pub(crate) fn add_unlisted(&self, frame: &Self) {
        if let Some(frames) = &mut *self.frame().isolation.unlisted.lock() {
            frames.push(frame.clone());
        }
    }

    /// Makes the database cease to keep the frame.
    pub(crate) fn remove_unlisted(&self, frame: &Self) {
        if let Some(frames) = &mut *self.frame().isolation.unlisted.lock() {
            frames.retain(|other| other != frame);
        }
    }

    /// The frames that were added, and that no space has listed since.
    pub(crate) fn unlisted(&self) -> Vec<Self> {
        let Some(frames) = &mut *self.frame().isolation.unlisted.lock() else {
            return Vec::new();
        };
        frames.retain(|frame| !frame.as_atom().is_stored());
        frames.clone()
    }
}
