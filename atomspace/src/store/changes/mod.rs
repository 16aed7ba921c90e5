//! The change log: what was added, removed and set in a frame since a subscriber last asked.
//!
//! A writer records its change in a *buffer* of the shard whose lock it holds anyway. A shard has a
//! buffer only while somebody subscribes, so the log costs nothing otherwise.
//!
//! A *flush* locks all those shards at once, and moves their buffers to each subscriber's
//! *backlog*. A backlog therefore always leads to a state that really existed. A subscriber that
//! falls further behind than its limit is told to start over.

mod atom_buffer;
mod backlog;
mod dirty_set;
mod feed;
mod log;

use std::sync::Arc;

pub(super) use self::atom_buffer::AtomBuffer;
pub(super) use self::dirty_set::DirtySet;
pub use self::feed::{ChangeFeed, FrameChanges};
pub(super) use self::log::Log;
use self::log::SubscriberId;
use super::{Atom, AtomSpace};
use crate::tuning::MIN_CACHE_BACKLOG;
use crate::types::{self, Type};

/// One change to the atoms of a frame.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AtomChange {
    /// The frame gained this atom.
    Added(Atom),
    /// The frame lost this atom, and its values.
    Removed(Atom),
    /// The frame began to hide the equal atom of its ancestors.
    Hidden(Atom),
    /// The frame stopped hiding it.
    Revealed(Atom),
}

impl AtomChange {
    pub fn atom(&self) -> &Atom {
        match self {
            Self::Added(atom) | Self::Removed(atom) | Self::Hidden(atom) | Self::Revealed(atom) => {
                atom
            }
        }
    }
}

/// A value that was set or removed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ValueChange {
    pub atom: Atom,
    pub key: Atom,
}

#[derive(Default)]
pub(crate) struct Changes {
    /// The changes to one content are in order. Those to different contents need not be.
    pub atoms: Vec<AtomChange>,
    pub values: Vec<ValueChange>,
}

/// A set of types with false positives: a Bloom filter with one hash.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct TypeFilter {
    bits: u64,
}

impl TypeFilter {
    pub const NONE: Self = Self { bits: 0 };
    pub const ALL: Self = Self { bits: u64::MAX };

    #[inline]
    pub fn only(ty: Type) -> Self {
        Self {
            bits: 1 << (ty.number() % 64),
        }
    }

    #[inline]
    fn admits(self, ty: Type) -> bool {
        self.bits & Self::only(ty).bits != 0
    }

    pub fn include(&mut self, other: Self) {
        self.bits |= other.bits;
    }
}

/// Which values a subscriber hears of. A key is given by its content hash.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ValueFilter {
    None,
    /// Atoms that gain or lose this key.
    Owners(u32),
    /// Every change under this key.
    Key(u32),
    All,
}

/// What a subscriber wants to hear of.
#[derive(Clone, Copy)]
pub(crate) struct Interest {
    pub types: TypeFilter,
    pub values: ValueFilter,
    /// About how many changes the subscriber would rather start over than read.
    pub limit: usize,
}

impl Interest {
    fn is_unlimited(&self) -> bool {
        self.limit == usize::MAX
    }

    /// For a cache of `len` atoms or values. Catching up pays until a quarter have changed.
    pub fn for_cache(types: TypeFilter, values: ValueFilter, len: usize) -> Self {
        let limit = MIN_CACHE_BACKLOG.max(len / 4);
        Self {
            types,
            values,
            limit,
        }
    }
}

/// A subscription to one frame's log. It does not keep the frame alive.
pub(crate) struct Subscription {
    log: Arc<Log>,
    id: SubscriberId,
}

impl Subscription {
    /// What has changed since the last call, or since subscribing.
    ///
    /// `None` says to start over, because some changes were lost. Later ones are recorded again.
    pub fn changes(&self) -> Option<Changes> {
        self.log.take_changes(self.id)
    }

    /// Puts `number` into `dirty` whenever there may be changes.
    pub(super) fn report_to(&self, dirty: &DirtySet, number: usize) {
        self.log.add_watcher(self.id, dirty, number);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.log.unsubscribe(self.id);
    }
}

/// Subscriptions to a space and all its ancestors, for a cache of what the space sees.
pub(crate) struct ViewSubscription {
    frames: Vec<Subscription>,
}

impl ViewSubscription {
    /// An atom of each content that may have changed, some perhaps twice. `None` says to start
    /// over.
    pub fn changed_atoms(&self) -> Option<Vec<Atom>> {
        let mut changed = Vec::new();
        for subscription in &self.frames {
            let changes = subscription.changes()?;
            changed.extend(changes.atoms.iter().map(AtomChange::atom).cloned());
            changed.extend(changes.values.into_iter().map(|change| change.atom));
        }
        // A State shadows those of lower frames, and no log tells of that.
        if self.frames.len() > 1 && changed.iter().any(|atom| atom.is_a(types::StateLink)) {
            return None;
        }
        Some(changed)
    }
}

impl AtomSpace {
    /// Starts to record the changes to this frame's own atoms and their values.
    pub(crate) fn subscribe(&self, interest: Interest) -> Subscription {
        let log = self
            .frame()
            .log
            .get_or_init(|| Arc::new(Log::new(self.id())));
        Subscription {
            id: log.subscribe(interest),
            log: log.clone(),
        }
    }

    pub(crate) fn subscribe_to_view(&self, mut interest: Interest) -> ViewSubscription {
        // A copy or a hidden atom in a frame changes which values show.
        if !self.parents().is_empty() && interest.values != ValueFilter::None {
            interest.types = TypeFilter::ALL;
        }
        let frames = self
            .lineage()
            .map(|frame| frame.subscribe(interest))
            .collect();
        ViewSubscription { frames }
    }

    /// Whether a database follows this frame's changes.
    pub(super) fn has_feed(&self) -> bool {
        self.frame().log.get().is_some_and(|log| log.has_feed())
    }

    /// Lets go of removed atoms that the log need not hold. No shard may be locked.
    #[inline]
    pub(super) fn trim_log(&self) {
        if let Some(log) = self.frame().log.get() {
            log.flush_if_many_removals();
        }
    }
}
