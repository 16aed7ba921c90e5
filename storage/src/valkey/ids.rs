//! The ids of atoms in a cluster. Every worker derives the same from the content alone.

use atomspace::internal::AtomExt;
use atomspace::{Atom, Result, Type, types};
use sha2::{Digest, Sha256};

use crate::records::{Graph, Id, codec};

/// Four bytes for the type, and twelve for the content.
pub type AtomId = [u8; 16];
pub type TypeTag = [u8; 4];

impl Id for AtomId {}

pub fn tag(ty: Type) -> TypeTag {
    Sha256::digest(ty.name()).as_chunks().0[0]
}

pub fn tag_in(id: &AtomId) -> TypeTag {
    id.as_chunks().0[0]
}

/// Eight bytes of an id, which also decide its shard.
pub fn short(id: &AtomId) -> [u8; 8] {
    id.as_chunks().0[1]
}

/// Equal for unordered links in any order, and for scopes whatever their variables are called.
pub fn of(graph: &Graph) -> Result<Vec<AtomId>> {
    let (mut ids, mut tags) = (
        Vec::<AtomId>::with_capacity(graph.atoms.len()),
        foldhash::HashMap::default(),
    );
    for (at, atom) in graph.atoms.iter().enumerate() {
        let ty = atom.atom_type();
        let tag = *tags.entry(ty).or_insert_with(|| tag(ty));
        let mut hash = Sha256::new_with_prefix(tag);
        let members = graph.members(at).iter().map(|&member| ids[member as usize]);
        if let Some(name) = codec::name_of(atom) {
            hash.update([0]);
            hash.update(name.as_bytes());
        } else if ty.is_a(types::ScopeLink) {
            for half in 0..2 {
                hash.update(scope_form(atom, half, &|atom| {
                    graph.position(atom).map(|at| ids[at as usize])
                })?);
            }
        } else if ty.is_a(types::UnorderedSig) {
            let mut members = Vec::from_iter(members);
            members.sort_unstable();
            hash.update([1]);
            hash.update(members.as_flattened());
        } else {
            hash.update([1]);
            members.for_each(|member| hash.update(member));
        }
        let mut id: AtomId = hash.finalize().as_chunks().0[0];
        id[..4].copy_from_slice(&tag);
        ids.push(id);
    }
    Ok(ids)
}

fn scope_form(scope: &Atom, half: u8, id_of: &dyn Fn(&Atom) -> Option<AtomId>) -> Result<[u8; 8]> {
    let number = |hash: Sha256| u64::from_le_bytes(hash.finalize().as_chunks().0[0]);
    let constant = |atom: &Atom| {
        // Only a scope's other spelling, inside the one that the graph has, can be missing from it.
        let id = id_of(atom)
            .or_else(|| of(&Graph::of(atom)).ok()?.pop())
            .unwrap_or_default();
        number(Sha256::new_with_prefix([half, 0]).chain_update(id))
    };
    let compound = |ty: Type, parts: &[u64]| {
        let start = Sha256::new_with_prefix([half, 1])
            .chain_update(ty.name())
            .chain_update([0]);
        number(
            parts
                .iter()
                .fold(start, |hash, part| hash.chain_update(part.to_le_bytes())),
        )
    };
    scope.alpha_form(&constant, &compound).map(u64::to_le_bytes)
}
