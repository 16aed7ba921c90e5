//! The change log: what was added, removed and set in a frame since a listener last asked.
//!
//! A writer notes its change in the *tail* of the shard whose lock it holds anyway, and a shard has
//! a tail only while somebody listens. To *seal* the log is to lock all those shards at once, and to
//! move their tails to each listener's *backlog*. A backlog thus always leads to a state that existed.
//! A listener that falls further behind than it cares to catch up is told to start over.

mod backlog;
mod bell;
mod feed;
mod log;
mod tail;

use std::sync::Arc;

pub(super) use bell::Bell;
pub use feed::{ChangeFeed, FrameChanges};
pub(super) use log::Log;
pub(super) use tail::AtomTail;

use self::log::ListenerId;
use super::{Atom, AtomSpace};
use crate::types::{self, Type};

/// One change to the atoms of a frame.
#[derive(Clone, Debug, PartialEq)]
pub enum AtomChange {
    /// The frame gained this atom.
    Added(Atom),
    /// The frame lost this atom, and its values.
    Removed(Atom),
    /// The frame began to hide the equal atom of its ancestors.
    Hidden(Atom),
    /// It stopped doing so.
    Revealed(Atom),
}

impl AtomChange {
    /// The atom concerned.
    pub fn atom(&self) -> &Atom {
        let (Self::Added(atom) | Self::Removed(atom) | Self::Hidden(atom) | Self::Revealed(atom)) =
            self;
        atom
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
    /// Those of one content are in order.
    pub atoms: Vec<AtomChange>,
    pub values: Vec<ValueChange>,
}

/// A set of types that may hold a few others too, like a Bloom filter with one hash.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct TypeFilter(u64);

impl TypeFilter {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    #[inline]
    pub fn only(ty: Type) -> Self {
        Self(1 << (ty.number() % 64))
    }

    #[inline]
    fn admits(self, ty: Type) -> bool {
        self.0 & Self::only(ty).0 != 0
    }
}

/// Which values a listener hears of. A key is given by its content hash.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ValueFilter {
    None,
    /// Atoms that gain or lose this key.
    Owners(u32),
    /// Every change under this key.
    Key(u32),
    All,
}

#[derive(Clone, Copy)]
pub(crate) struct Interest {
    pub types: TypeFilter,
    pub values: ValueFilter,
    /// About how many changes the listener would rather start over than read.
    pub limit: usize,
}

impl Interest {
    /// For a copy of so many atoms or values: catching up pays until a quarter have changed.
    pub fn for_cache(types: TypeFilter, values: ValueFilter, len: usize) -> Self {
        Self {
            types,
            values,
            limit: (len / 4).max(1 << 14),
        }
    }
}

/// A listener of one frame's log. It does not keep the frame alive.
pub(crate) struct Subscription {
    log: Arc<Log>,
    listener: ListenerId,
}

impl Subscription {
    /// What has changed since the last call, or since subscribing. `None` says to start over: some
    /// changes went unrecorded. Those from now on are recorded again.
    pub fn changes(&self) -> Option<Changes> {
        self.log.take(self.listener)
    }

    /// Makes `bell` ring with this number when there may be changes.
    pub(super) fn ring(&self, bell: &Bell, number: usize) {
        self.log.add_bell(self.listener, bell, number);
    }

    /// The changes of a listener without a limit, less the atoms that came and went.
    fn net_changes(&self) -> Changes {
        let mut changes = self.changes().expect("only a limit loses changes");
        changes.cancel_passing_atoms(&mut Changes::default());
        changes
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.log.remove_listener(self.listener);
    }
}

/// Subscriptions to a space and all its ancestors, for somebody who keeps a copy of what it sees.
pub(crate) struct ViewSubscription(Vec<Subscription>);

impl ViewSubscription {
    /// Atoms of the contents that may have changed, some perhaps twice. `None` says to start over.
    pub fn changed_atoms(&self) -> Option<Vec<Atom>> {
        let mut changed = Vec::new();
        for subscription in &self.0 {
            let changes = subscription.changes()?;
            changed.extend(changes.atoms.iter().map(AtomChange::atom).cloned());
            changed.extend(changes.values.into_iter().map(|change| change.atom));
        }
        // A State covers those of lower frames, of which no log tells.
        let may_cover = self.0.len() > 1 && changed.iter().any(|atom| atom.is_a(types::StateLink));
        (!may_cover).then_some(changed)
    }
}

impl AtomSpace {
    /// Starts to record the changes to this frame's own atoms and their values.
    pub(crate) fn subscribe(&self, interest: Interest) -> Subscription {
        let log = self
            .frame()
            .log
            .get_or_init(|| Arc::new(Log::new(self.id())))
            .clone();
        let listener = log.add_listener(interest);
        Subscription { log, listener }
    }

    pub(crate) fn subscribe_to_view(&self, mut interest: Interest) -> ViewSubscription {
        // A copy or a hidden atom in a frame changes which values show.
        if !self.parents().is_empty() && interest.values != ValueFilter::None {
            interest.types = TypeFilter::ALL;
        }
        ViewSubscription(
            self.lineage()
                .map(|space| space.subscribe(interest))
                .collect(),
        )
    }

    /// Unlike the space's id, this is never another space's.
    pub(crate) fn serial(&self) -> u64 {
        self.frame().serial
    }

    /// Lets go of removed atoms that the log need not hold. No shard may be locked.
    #[inline]
    pub(super) fn trim_log(&self) {
        if let Some(log) = self.frame().log.get() {
            log.trim();
        }
    }
}
