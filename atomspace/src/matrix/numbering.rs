//! Sorts atoms by name, an order that is the same in every run, and gives them dense numbers.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use tensor::VectorMut;

use super::Axis;
use crate::error::Result;
use crate::store::{Atom, Id};
use crate::tuning::{MAX_ID_TABLE_SPARSITY, NUMBERING_CHUNK};

/// A prefix of the name. Most comparisons end at this key, and never read the atoms.
fn sort_key(atom: &Atom) -> u128 {
    if atom.is_link() {
        return atom.content_hash().into();
    }
    let name = atom.name().as_bytes();
    let mut prefix = [0; size_of::<u128>()];
    let len = name.len().min(prefix.len());
    prefix[..len].copy_from_slice(&name[..len]);
    u128::from_be_bytes(prefix)
}

fn break_tie(a: &Atom, b: &Atom) -> Ordering {
    a.name().cmp(b.name()).then_with(|| a.content_order(b))
}

/// Links come first, in an arbitrary order. Nodes follow, by the bytes of their names.
pub(super) fn name_order(a: &Atom, b: &Atom) -> Ordering {
    sort_key(a).cmp(&sort_key(b)).then_with(|| break_tie(a, b))
}

struct Keyed {
    key: u128,
    atom: Atom,
}

/// Sorts by [`name_order`], and drops atoms with equal contents.
pub(super) fn sorted_by_name(atoms: Vec<Atom>) -> Axis {
    let atoms = atoms.into_par_iter().with_min_len(NUMBERING_CHUNK);
    let mut keyed: Vec<Keyed> = atoms
        .map(|atom| Keyed {
            key: sort_key(&atom),
            atom,
        })
        .collect();
    keyed.par_sort_unstable_by(|a, b| a.key.cmp(&b.key).then_with(|| break_tie(&a.atom, &b.atom)));
    keyed.dedup_by(|a, b| a.key == b.key && a.atom.same_content(&b.atom));
    Axis::from_sorted(keyed.into_iter().map(|keyed| keyed.atom).collect())
}

/// A dictionary encoding of some ids.
pub(super) struct Numbered {
    /// The different atoms, sorted by name.
    pub atoms: Axis,
    /// For each id, the position of its atom.
    pub positions: VectorMut<u32>,
}

/// The caller keeps the atoms alive. No two of them have the same content.
pub(super) fn number_by_name(ids: &[Id]) -> Result<Numbered> {
    let all_ids = || ids.par_iter().with_min_len(NUMBERING_CHUNK);
    let mut positions = VectorMut::zeroed(ids.len())?;
    let (Some(&least), Some(&greatest)) = (all_ids().min(), all_ids().max()) else {
        return Ok(Numbered {
            atoms: Vec::new().into(),
            positions,
        });
    };
    let table = IdTable::new(ids, least, greatest);

    // The table first marks the ids that were seen, and then holds their positions.
    let is_first =
        |&&id: &&Id| table.slot(id).load(Relaxed) == 0 && table.slot(id).swap(1, Relaxed) == 0;
    let atoms = sorted_by_name(
        all_ids()
            .filter(is_first)
            .filter_map(|&id| Atom::from_id(id))
            .collect(),
    );
    atoms
        .par_iter()
        .with_min_len(NUMBERING_CHUNK)
        .enumerate()
        .for_each(|(position, atom)| {
            table.slot(atom.id()).store(position as u32, Relaxed);
        });
    all_ids()
        .zip(positions.as_mut_slice())
        .for_each(|(&id, position)| *position = table.slot(id).load(Relaxed));
    Ok(Numbered { atoms, positions })
}

/// Like [`number_by_name`], for atoms of any spaces. Atoms with the same content get one number.
pub(super) fn number_by_content(all: &[&Atom]) -> Result<Numbered> {
    let atoms = sorted_by_name(all.iter().copied().cloned().collect());
    let mut positions = VectorMut::zeroed(all.len())?;
    for (atom, position) in all.iter().zip(positions.as_mut_slice()) {
        *position = atoms.expect_position(atom, "nodes")?;
    }
    Ok(Numbered { atoms, positions })
}

/// A number for each of some ids.
struct IdTable {
    slots: Vec<AtomicU32>,
    least: Id,
    /// If the ids are dense, this is empty, and `slots` has one for each id of their range.
    /// Otherwise it is the different ids in order, and `slots` has one for each of these.
    sparse_ids: Vec<Id>,
}

impl IdTable {
    fn new(ids: &[Id], least: Id, greatest: Id) -> Self {
        let mut len = (greatest.number() - least.number()) as usize + 1;
        let mut sparse_ids = Vec::new();
        if len / MAX_ID_TABLE_SPARSITY > ids.len() {
            sparse_ids = ids.to_vec();
            sparse_ids.sort_unstable();
            sparse_ids.dedup();
            len = sparse_ids.len();
        }
        let slots = (0..len)
            .into_par_iter()
            .with_min_len(NUMBERING_CHUNK)
            .map(|_| AtomicU32::new(0))
            .collect();
        Self {
            slots,
            least,
            sparse_ids,
        }
    }

    #[inline]
    fn slot(&self, id: Id) -> &AtomicU32 {
        if self.sparse_ids.is_empty() {
            &self.slots[(id.number() - self.least.number()) as usize]
        } else {
            &self.slots[self.sparse_ids.partition_point(|&other| other < id)]
        }
    }
}
