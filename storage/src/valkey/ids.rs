//! The ids of atoms in a cluster. An id is a SHA-256 hash of the content, so all workers agree on
//! it without asking each other.

use atomspace::internal::AtomExt;
use atomspace::{Atom, Result, Type, types};
use sha2::{Digest, Sha256};

use crate::records::{AtomTable, Id, codec};

/// Four bytes for the type, and twelve for the content.
pub type AtomId = [u8; 16];
pub type TypeTag = [u8; 4];

impl Id for AtomId {}

pub fn tag(ty: Type) -> TypeTag {
    prefix(&Sha256::digest(ty.name()))
}

pub fn tag_in(id: &AtomId) -> TypeTag {
    prefix(id)
}

/// The last eight bytes of an id. They stand for it in incoming sets, and decide its shard.
pub fn short(id: &AtomId) -> [u8; 8] {
    prefix(&id[8..])
}

fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes
        .first_chunk()
        .expect("a hash is longer than any part of it")
}

/// The id of each atom of the table. It is the same for an unordered link in any order, and for a
/// scope whatever its variables are called.
pub fn of(table: &AtomTable) -> Result<Vec<AtomId>> {
    let mut ids = Vec::<AtomId>::with_capacity(table.atoms.len());
    let mut tags = foldhash::HashMap::default();
    for (position, atom) in table.atoms.iter().enumerate() {
        let ty = atom.atom_type();
        let tag = *tags.entry(ty).or_insert_with(|| tag(ty));
        let mut hash = Sha256::new_with_prefix(tag);
        let members = table
            .members(position)
            .iter()
            .map(|&member| ids[member as usize]);
        // A byte tells the name of a node (0) from the members of a link (1).
        if let Some(name) = codec::name_of(atom) {
            hash.update([0]);
            hash.update(name.as_bytes());
        } else if ty.is_a(types::ScopeLink) {
            let id_of = |atom: &Atom| Some(ids[table.position(atom)? as usize]);
            for half in 0..2 {
                hash.update(scope_hash_half(atom, half, &id_of)?);
            }
        } else if ty.is_a(types::UnorderedSig) {
            let mut members = Vec::from_iter(members);
            members.sort_unstable();
            hash.update([1]);
            hash.update(members.as_flattened());
        } else {
            hash.update([1]);
            for member in members {
                hash.update(member);
            }
        }
        let mut id: AtomId = prefix(&hash.finalize());
        id[..4].copy_from_slice(&tag);
        ids.push(id);
    }
    Ok(ids)
}

/// Half of a 128-bit hash of a scope that is the same for all alpha-equivalent ones.
fn scope_hash_half(
    scope: &Atom,
    half: u8,
    id_of: &dyn Fn(&Atom) -> Option<AtomId>,
) -> Result<[u8; 8]> {
    let number = |hash: Sha256| u64::from_le_bytes(prefix(&hash.finalize()));
    let constant = |atom: &Atom| {
        // The table has one spelling of each scope. An atom of another, alpha-equivalent spelling
        // may be missing from it, and then its id is computed here.
        let id = id_of(atom)
            .or_else(|| of(&AtomTable::of(atom)).ok()?.pop())
            .unwrap_or_default();
        number(Sha256::new_with_prefix([half, 0]).chain_update(id))
    };
    let compound = |ty: Type, parts: &[u64]| {
        let mut hash = Sha256::new_with_prefix([half, 1]);
        hash.update(ty.name());
        hash.update([0]);
        for part in parts {
            hash.update(part.to_le_bytes());
        }
        number(hash)
    };
    scope.alpha_form(&constant, &compound).map(u64::to_le_bytes)
}
