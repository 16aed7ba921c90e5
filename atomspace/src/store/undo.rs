//! The entries of a transaction's undo log. Applying one passes no gate, and notes nothing.

use std::sync::atomic::Ordering::Relaxed;

use super::arena::Flag;
use super::frame::{distinct, drop_values, leave_members, leave_space};
use super::{Atom, AtomSpace, columns};
use crate::value::Value;

/// A change, with what it takes to reverse it.
pub(super) enum Undo {
    Value {
        atom: Atom,
        key: Atom,
        old: Option<Value>,
    },
    /// The atom entered its frame's table.
    Inserted(AtomSpace, Atom),
    Removed(AtomSpace, Atom),
    Hidden(AtomSpace, Atom),
    Revealed(AtomSpace, Atom),
    /// The atom got a home, and joined its members.
    Arrived(AtomSpace, Atom),
    Left(AtomSpace, Atom),
    Pinned(Atom),
    Settings {
        space: AtomSpace,
        is_read_only: bool,
        is_copy_on_write: bool,
    },
}

impl Undo {
    pub fn apply(&self) {
        match self {
            Self::Value { atom, key, old } => columns::restore(atom, key, old.as_ref()),
            Self::Inserted(space, atom) => space.frame().shard(atom.content_hash()).remove(atom),
            Self::Removed(space, atom) => space.frame().shard(atom.content_hash()).insert(atom),
            Self::Hidden(space, atom) => space.frame().shard(atom.content_hash()).reveal(atom),
            Self::Revealed(space, atom) => space.frame().shard(atom.content_hash()).hide(atom),
            Self::Arrived(space, atom) => {
                atom.0.with_holders(|_| leave_space(atom));
                leave_members(atom, atom.members(), space.id());
                if atom.frame().is_none() {
                    drop_values(atom, space.id());
                }
            }
            Self::Left(space, atom) => {
                atom.0.set_home(Some(space.id()));
                atom.0.clear(Flag::Stale);
                for (_, member) in distinct(atom.members()) {
                    member
                        .0
                        .with_holders(|holders| holders.insert(atom.id(), member.home()));
                }
            }
            Self::Pinned(key) => key.0.clear(Flag::Pinned),
            Self::Settings {
                space,
                is_read_only,
                is_copy_on_write,
            } => {
                space.frame().read_only.store(*is_read_only, Relaxed);
                space
                    .frame()
                    .copy_on_write
                    .store(*is_copy_on_write, Relaxed);
            }
        }
    }
}
