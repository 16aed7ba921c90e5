//! Puts atoms in the order of their names, which is the same in every run, and numbers them.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::Axis;
use crate::error::Result;
use crate::store::{Atom, Id};
use crate::value::Vector;

/// The fewest items that are worth a turn of another core.
const SHARE: usize = 1 << 13;

/// Most comparisons end at this key, and never read the atoms.
fn sort_key(atom: &Atom) -> u128 {
    if atom.is_link() {
        return atom.content_hash().into();
    }
    let mut start = [0; 16];
    start
        .iter_mut()
        .zip(atom.name().as_bytes())
        .for_each(|(to, byte)| *to = *byte);
    u128::from_be_bytes(start)
}

fn break_tie(a: &Atom, b: &Atom) -> Ordering {
    a.name().cmp(b.name()).then_with(|| a.content_order(b))
}

/// Links, in an arbitrary order, come before nodes, by the bytes of their names.
pub fn name_order(a: &Atom, b: &Atom) -> Ordering {
    sort_key(a).cmp(&sort_key(b)).then_with(|| break_tie(a, b))
}

/// Sorts by [`name_order`]. Each content stays once.
pub fn in_order(atoms: Vec<Atom>) -> Axis {
    let keyed = atoms
        .into_par_iter()
        .with_min_len(SHARE)
        .map(|atom| (sort_key(&atom), atom));
    let mut keyed: Vec<(u128, Atom)> = keyed.collect();
    keyed.par_sort_unstable_by(|(a_key, a), (b_key, b)| {
        a_key.cmp(b_key).then_with(|| break_tie(a, b))
    });
    keyed.dedup_by(|(a_key, a), (b_key, b)| a_key == b_key && a.same_content(b));
    Axis::sorted(keyed.into_iter().map(|(_, atom)| atom).collect())
}

/// The different atoms among `ids`, in order, and the position of each id among them.
/// The caller keeps the atoms alive. No two of them have the same content.
pub fn number(ids: &[Id]) -> Result<(Axis, Vector<u32>)> {
    let all = || ids.par_iter().with_min_len(SHARE);
    let (Some(&least), Some(&greatest)) = (all().min(), all().max()) else {
        return Ok((Vec::new().into(), Vector::default()));
    };
    let offset = |id: Id| (id.number() - least.number()) as usize;
    // A table over all slots of a large store would cost more than a few atoms are worth.
    let mut few = Vec::new();
    if offset(greatest) / 16 > ids.len() {
        few = ids.to_vec();
        few.sort_unstable();
        few.dedup();
    }
    let slot = |id: Id| {
        if few.is_empty() {
            offset(id)
        } else {
            few.partition_point(|it| *it < id)
        }
    };
    let table = (0..slot(greatest) + 1).into_par_iter().with_min_len(SHARE);
    let table: Vec<AtomicU32> = table.map(|_| 0.into()).collect();
    let is_first =
        |id: &&Id| table[slot(**id)].load(Relaxed) == 0 && table[slot(**id)].swap(1, Relaxed) == 0;
    let axis = in_order(
        all()
            .filter(is_first)
            .filter_map(|id| Atom::from_id(*id))
            .collect(),
    );
    let positions = axis.par_iter().with_min_len(SHARE).enumerate();
    positions.for_each(|(at, atom)| table[slot(atom.id())].store(at as u32, Relaxed));
    let positions = Vector::filled(ids.len(), |positions| {
        all()
            .zip(positions)
            .for_each(|(id, at)| *at = table[slot(*id)].load(Relaxed));
        Ok(())
    })?;
    Ok((axis, positions))
}
