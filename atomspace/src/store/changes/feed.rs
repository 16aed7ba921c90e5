//! Every change to one frame, for a database that keeps it.

use super::{AtomChange, Interest, Subscription, TypeFilter, ValueFilter};
use crate::store::columns::AllShards;
use crate::store::{Atom, AtomSpace};

/// Hears of all changes to a frame, however many.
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
    /// Contents that the frame began or ceased to hide.
    pub hidden: Vec<Atom>,
    /// Atoms and keys.
    pub values: Vec<(Atom, Atom)>,
}

impl ChangeFeed {
    /// Starts to listen. While the space is frozen, all that is not in it now will be heard.
    pub fn new(space: &AtomSpace) -> Self {
        let interest = Interest {
            types: TypeFilter::ALL,
            values: ValueFilter::All,
            limit: usize::MAX,
        };
        if space.parents().is_empty() {
            space.frame().gate.unlisted.lock().get_or_insert_default();
        }
        Self {
            space: space.clone(),
            subscription: space.subscribe(interest),
        }
    }

    /// The atoms and keys, in all spaces, of the values that may change without a feed's hearing of it.
    pub fn containers() -> Vec<(Atom, Atom)> {
        crate::store::columns::containers()
    }

    /// Appends the changes since the last call, for each of these feeds and its own list.
    pub fn take_all<'a>(feeds: impl IntoIterator<Item = (&'a Self, &'a mut FrameChanges)>) {
        // A write that began before the gate closed ends before its shard is unlocked.
        drop(AllShards::lock());
        for (feed, into) in feeds {
            feed.space.frame().shards().for_each(drop);
            let changes = feed.subscription.net_changes();
            for change in changes.atoms {
                match change {
                    AtomChange::Added(atom) => into.added.push(atom),
                    AtomChange::Removed(atom) => into.removed.push(atom),
                    AtomChange::Hidden(atom) | AtomChange::Revealed(atom) => into.hidden.push(atom),
                }
            }
            into.values.extend(
                changes
                    .values
                    .into_iter()
                    .map(|change| (change.atom, change.key)),
            );
            // In the order of their making, a long commit appends to the file's blocks and splits none.
            into.added.sort_by_key(Atom::id);
            into.values.sort_by_key(|(atom, _)| atom.id());
        }
    }
}

/// A read-only space lists no new frame, so a database that keeps its base hears of those here.
impl AtomSpace {
    /// Does nothing unless the base has a feed.
    pub(crate) fn add_unlisted(&self, frame: &Self) {
        self.frame()
            .gate
            .unlisted
            .lock()
            .iter_mut()
            .for_each(|frames| frames.push(frame.clone()));
    }

    /// Has a database cease to keep the frame.
    pub(crate) fn remove_unlisted(&self, frame: &Self) {
        self.frame()
            .gate
            .unlisted
            .lock()
            .iter_mut()
            .for_each(|frames| frames.retain(|other| other != frame));
    }

    /// Those that no space has come to list since.
    pub(crate) fn unlisted(&self) -> Vec<Self> {
        let mut unlisted = self.frame().gate.unlisted.lock();
        let Some(frames) = unlisted.as_mut() else {
            return Vec::new();
        };
        frames.retain(|frame| frame.as_atom().home().is_none());
        frames.clone()
    }
}
