//! Loads the plain links of a layer as rows, so that the space can keep them lazy.
//!
//! A record becomes a row if no other record holds it, and if its members are nodes, or a node and
//! a `List` of nodes. Values are set on atoms, so a kind of link that usually has one is built.

use std::collections::BTreeMap;

use atomspace::internal::{SpaceExt, can_be_rows};
use atomspace::{Atom, AtomSpace, LinkRows, Result, Type, types};
use rayon::prelude::*;

use super::bytes::damaged;
use super::{Id, Layers, RecordSet};
use crate::tuning::records::{MAX_MEMBERS_PER_CALL, VALUE_SAMPLE};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    ty: Type,
    is_labelled: bool,
    arity: usize,
}

/// The records that become rows.
pub struct Rows {
    /// The positions of each kind's records.
    kinds: BTreeMap<Kind, Vec<u32>>,
    /// For each record, whether it is a row, or a `List` that only rows hold.
    pub is_row: Vec<bool>,
}

impl Rows {
    pub fn choose<L: Layers>(
        records: &RecordSet<L::Id>,
        layers: &mut L,
        layer: &str,
        space: &AtomSpace,
    ) -> Result<Self> {
        let mut rows = Self {
            kinds: BTreeMap::new(),
            is_row: vec![false; records.entries.len()],
        };
        if !space.keeps_rows_lazy(records.entries.len()) {
            return Ok(rows);
        }

        let mut holders = vec![0_u32; records.entries.len()];
        for record in &records.entries {
            for member in records
                .members(record)
                .iter()
                .filter_map(|&id| records.position(id))
            {
                holders[member] = holders[member].saturating_add(1);
            }
        }
        let mut kinds = BTreeMap::<Kind, Vec<u32>>::new();
        for position in (0..holders.len()).filter(|&position| holders[position] == 0) {
            if let Some(kind) = kind_of(records, position) {
                kinds.entry(kind).or_default().push(position as u32);
            }
        }

        for (kind, positions) in kinds {
            if !space.keeps_rows_lazy(positions.len())
                || often_have_values(records, layers, layer, &positions)?
            {
                continue;
            }
            for &position in &positions {
                rows.is_row[position as usize] = true;
                if kind.is_labelled {
                    let list = member_position(records, position as usize, 1)?;
                    holders[list] -= 1;
                    rows.is_row[list] = holders[list] == 0;
                }
            }
            rows.kinds.insert(kind, positions);
        }
        Ok(rows)
    }

    /// `atoms` has the atom of each record that is no row.
    pub fn add_to<I: Id>(
        &self,
        space: &AtomSpace,
        records: &RecordSet<I>,
        atoms: &[Option<Atom>],
    ) -> Result<()> {
        for (kind, positions) in &self.kinds {
            for positions in positions.chunks((MAX_MEMBERS_PER_CALL / kind.arity).max(1)) {
                let column = |in_list: bool, index: usize| -> Result<Vec<Atom>> {
                    let atom_of = |&position: &u32| {
                        let mut link = position as usize;
                        if in_list {
                            link = member_position(records, link, 1)?;
                        }
                        atoms[member_position(records, link, index)?]
                            .clone()
                            .ok_or_else(damaged)
                    };
                    positions.par_iter().map(atom_of).collect()
                };
                let columns = (0..kind.arity).map(|index| column(kind.is_labelled, index));
                let columns = columns.collect::<Result<_>>()?;
                space.add_rows(if kind.is_labelled {
                    LinkRows::labelled(kind.ty, column(false, 0)?, columns)
                } else {
                    LinkRows::new(kind.ty, columns)
                })?;
            }
        }
        Ok(())
    }
}

fn member_position<I: Id>(records: &RecordSet<I>, link: usize, index: usize) -> Result<usize> {
    let member = records.members(&records.entries[link])[index];
    records.position(member).ok_or_else(damaged)
}

fn kind_of<I: Id>(records: &RecordSet<I>, position: usize) -> Option<Kind> {
    let record_of = |id: I| Some(&records.entries[records.position(id)?]);
    let is_node = |&id: &I| record_of(id).is_some_and(|record| record.ty.is_a(types::Node));
    let record = &records.entries[position];
    let mut tuple = records.members(record);
    let mut is_labelled = false;
    if let [label, list] = tuple
        && let Some(list) = record_of(*list).filter(|list| list.ty == types::ListLink)
        && is_node(label)
    {
        tuple = records.members(list);
        is_labelled = true;
    }

    let is_plain = !tuple.is_empty() && can_be_rows(record.ty) && tuple.iter().all(is_node);
    is_plain.then_some(Kind {
        ty: record.ty,
        is_labelled,
        arity: tuple.len(),
    })
}

/// Judges by a sample. The value of a row costs a lookup, which makes its link.
fn often_have_values<L: Layers>(
    records: &RecordSet<L::Id>,
    layers: &mut L,
    layer: &str,
    positions: &[u32],
) -> Result<bool> {
    let sample = positions
        .iter()
        .step_by(positions.len().div_ceil(VALUE_SAMPLE));
    let ids: Vec<L::Id> = sample
        .map(|&position| records.entries[position as usize].id)
        .collect();
    let mut value_count = 0;
    layers.values(layer, Some(&ids), None, &mut |_, _, _| {
        value_count += 1;
        Ok(())
    })?;
    Ok(4 * value_count > ids.len())
}
