//! The entries of a transaction's undo log. Applying one takes no latch, and logs no further entry.

use std::sync::atomic::Ordering::Relaxed;

use crate::store::arena::Flag;
use crate::store::frame::{mark_removed, remove_values};
use crate::store::incoming::{distinct_members, unlink_members};
use crate::store::{Atom, AtomSpace, columns};
use crate::value::Value;

/// A change that was made, with what it takes to reverse it.
pub(in crate::store) enum Undo {
    Value {
        atom: Atom,
        key: Atom,
        old: Option<Value>,
    },
    /// The atom entered the frame's table of visible atoms.
    Inserted(AtomSpace, Atom),
    /// It left that table.
    Removed(AtomSpace, Atom),
    /// It entered the table of hidden atoms.
    Hidden(AtomSpace, Atom),
    /// It left that table.
    Revealed(AtomSpace, Atom),
    /// It got the frame as its home, and entered its members' incoming sets.
    Attached(AtomSpace, Atom),
    /// It lost that home, and left those sets.
    Detached(AtomSpace, Atom),
    /// It was marked as a key.
    Pinned(Atom),
    /// The old settings of a space.
    Settings {
        space: AtomSpace,
        is_read_only: bool,
        is_copy_on_write: bool,
    },
}

impl Undo {
    pub(super) fn apply(&self) {
        match self {
            Self::Value { atom, key, old } => columns::restore(atom, key, old.as_ref()),
            Self::Inserted(space, atom) => space.shard_of(atom).remove(atom),
            Self::Removed(space, atom) => space.shard_of(atom).insert(atom),
            Self::Hidden(space, atom) => space.shard_of(atom).reveal(atom),
            Self::Revealed(space, atom) => space.shard_of(atom).hide(atom),
            Self::Attached(space, atom) => {
                atom.handle.with_incoming(|_| mark_removed(atom));
                unlink_members(atom, atom.members(), space.id());
                if !atom.is_space() {
                    remove_values(atom, space.id());
                }
            }
            Self::Detached(space, atom) => {
                atom.handle.set_home(Some(space.id()));
                atom.handle.clear(Flag::Stale);
                for (_, member) in distinct_members(atom.members()) {
                    member
                        .handle
                        .with_incoming(|incoming| incoming.insert(atom.id(), member.home()));
                }
            }
            Self::Pinned(key) => key.handle.clear(Flag::Pinned),
            Self::Settings {
                space,
                is_read_only,
                is_copy_on_write,
            } => {
                let frame = space.frame();
                frame.is_read_only.store(*is_read_only, Relaxed);
                frame.is_copy_on_write.store(*is_copy_on_write, Relaxed);
            }
        }
    }
}
