//! The tables of a database, and the bytes of a record. They are the stored format.
//!
//! A layer numbers its atoms from 1, members first. Types are numbered from 0 for the whole file.
//! Every table is a sorted map whose key is two 64-bit halves. Each layer has these:
//!
//! | Table | Key | Bytes |
//! |---|---|---|
//! | `atoms` | 0, atom | Twice the type, plus 1 for a node; then the name, or the members in hash order |
//! | `hashes` | content hash, atom | |
//! | `types` | type, atom | |
//! | `holders` | member and the link's type, link | |
//! | `values` | atom, key | The value, as `codec` encodes it |
//! | `count` | 0, the last number that an atom was given | |

use atomspace::{Atom, Result, Type};

use super::blocks::{Key, key};
use crate::records::bytes::{Reader, damaged, put_varint};
use crate::records::{Id, RecordSet, codec};

/// The file's table of types, by number.
pub const TYPE_NAMES: &str = "type names";
/// The file's table of frames. Each entry is a frame's name, and then its parents'.
pub const FRAMES: &str = "frames";

/// The number of an atom in its layer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AtomId(u64);

/// The number of a type in the file. It fits in 16 bits.
pub type TypeId = u64;

impl AtomId {
    /// Stands for an atom that is not stored.
    pub const NONE: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    /// The atom in the lower half of a key.
    #[inline]
    pub fn in_key(key: Key) -> Self {
        Self(key as u64)
    }

    #[inline]
    pub fn next(self) -> Self {
        Self(u64::from(self) + 1)
    }
}

impl From<u64> for AtomId {
    #[inline]
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<AtomId> for u64 {
    #[inline]
    fn from(AtomId(number): AtomId) -> Self {
        number
    }
}

impl Id for AtomId {
    #[inline]
    fn distance(self, first: Self) -> Option<usize> {
        u64::from(self).checked_sub(first.into())?.try_into().ok()
    }
}

/// The tables that each layer has.
#[derive(Clone, Copy)]
pub enum Table {
    Atoms,
    Hashes,
    Types,
    Incoming,
    Values,
    Count,
}

impl Table {
    pub const ALL: [Self; 6] = [
        Self::Atoms,
        Self::Hashes,
        Self::Types,
        Self::Incoming,
        Self::Values,
        Self::Count,
    ];

    /// The name of a layer's table in redb.
    pub fn of(self, layer: &str) -> String {
        let kind = match self {
            Self::Atoms => "atoms",
            Self::Hashes => "hashes",
            Self::Types => "types",
            Self::Incoming => "holders",
            Self::Values => "values",
            Self::Count => "count",
        };
        format!("{kind} {layer}")
    }
}

#[inline]
pub fn atom_key(atom: AtomId) -> Key {
    key(0, atom.into())
}

#[inline]
pub fn hash_key(hash: u32, atom: AtomId) -> Key {
    key(hash.into(), atom.into())
}

#[inline]
pub fn type_key(ty: TypeId, atom: AtomId) -> Key {
    key(ty, atom.into())
}

/// This leaves 48 bits for a member's number.
#[inline]
pub fn incoming_key(member: AtomId, ty: TypeId, link: AtomId) -> Key {
    key(u64::from(member) << 16 | ty, link.into())
}

#[inline]
pub fn value_key(atom: AtomId, value_key: AtomId) -> Key {
    key(atom.into(), value_key.into())
}

pub fn put_record(
    out: &mut Vec<u8>,
    atom: &Atom,
    ty: TypeId,
    members: impl Iterator<Item = AtomId>,
) {
    let name = codec::name_of(atom);
    put_varint(out, 2 * ty + u64::from(name.is_some()));
    out.extend_from_slice(name.unwrap_or_default().as_bytes());
    for member in members {
        put_varint(out, member.into());
    }
}

/// Adds what [`put_record`] wrote to `records`. `types` has the file's types by number.
pub fn read_record(
    types: &[Type],
    id: AtomId,
    bytes: &[u8],
    records: &mut RecordSet<AtomId>,
) -> Result<()> {
    let mut reader = Reader::new(bytes);
    let header = reader.varint()?;
    let ty = *types.get(header as usize >> 1).ok_or_else(damaged)?;
    if header & 1 == 1 {
        return records.add_node(id, ty, reader.rest);
    }
    let members = std::iter::from_fn(|| {
        if reader.rest.is_empty() {
            return None;
        }
        Some(reader.varint().map(AtomId))
    });
    records.add_link(id, ty, members)
}
