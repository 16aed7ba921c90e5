//! Every change to one frame, for a database that keeps it.

use super::{AtomChange, Interest, Subscription, TypeFilter, ValueFilter};
use crate::store::columns::AllShards;
use crate::store::{Atom, AtomSpace};

/// Hears of all changes to a frame, however many.
#[doc(hidden)]
pub struct ChangeFeed {
    space: AtomSpace,
    subscription: Subscription,
}

/// What has changed in a frame. An atom that came and went again is in none of the lists.
#[doc(hidden)]
#[derive(Default)]
pub struct FrameChanges {
    pub added: Vec<Atom>,
    pub removed: Vec<Atom>,
    /// Contents that the frame began or ceased to hide.
    pub hidden: Vec<Atom>,
    /// Atoms and keys.
    pub values: Vec<(Atom, Atom)>,
}

impl ChangeFeed {
    /// Starts to listen. While the space is frozen, all that is not in it now will be heard.
    pub fn new(space: &AtomSpace) -> Self {
        let interest =
            Interest { types: TypeFilter::ALL, values: ValueFilter::All, limit: usize::MAX };
        Self { space: space.clone(), subscription: space.subscribe(interest) }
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
            into.values.extend(changes.values.into_iter().map(|change| (change.atom, change.key)));
        }
    }
}
