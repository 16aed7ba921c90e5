//! Brings an [`Adjacency`] up to date with a few added and removed edges.
//!
//! Every list involved is sorted, and stays so. So each edit is a [`Splice`]: of the rows, of the
//! columns, of the nodes and of the entries. Nothing is sorted again, and the entries are copied once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use tensor::{Csr, Vector};

use super::Axis;
use super::adjacency::Adjacency;
use super::layout::check_extent;
use super::numbering::name_order;
use super::sparse::Nodes;
use super::splice::Splice;
use crate::error::Result;
use crate::store::Atom;
use crate::tuning::SPLICE_CHUNK;

/// An edge that may have come or gone.
pub(super) struct EdgeChange {
    pub ends: [Atom; 2],
    /// Whether the space has it now.
    pub is_present: bool,
}

/// The changes that do alter an adjacency. Both lists are in the order of the entries.
pub(super) struct Patch {
    removed: Vec<OldEntry>,
    added: Vec<NewEntry>,
}

struct OldEntry {
    position: u32,
    row: u32,
    column: u32,
}

struct NewEntry {
    ends: [Atom; 2],
    /// The old entries that come before it.
    place: u32,
}

/// The position of an atom's content in a sorted axis, or else where it would go.
fn search(axis: &Axis, atom: &Atom) -> Result<usize, usize> {
    axis.binary_search_by(|other| name_order(other, atom))
}

impl Patch {
    /// `None` if a node was extracted and added again, so that the axes have a stale copy of it.
    pub fn new(old: &Adjacency, mut changes: Vec<EdgeChange>) -> Option<Self> {
        let order = |a: &EdgeChange, b: &EdgeChange| {
            name_order(&a.ends[0], &b.ends[0]).then_with(|| name_order(&a.ends[1], &b.ends[1]))
        };
        changes.sort_unstable_by(order);
        changes.dedup_by(|a, b| order(a, b).is_eq());

        let nodes = &old.nodes.atoms;
        let is_replaced = |atom: &Atom| search(nodes, atom).is_ok_and(|node| nodes[node] != *atom);
        let mut removed = Vec::new();
        let mut added = Vec::new();
        for EdgeChange { ends, is_present } in changes {
            if is_present && ends.iter().any(is_replaced) {
                return None;
            }
            match old.find(&ends) {
                Ok(entry) if !is_present => removed.push(entry),
                Err(place) if is_present => added.push(NewEntry { ends, place }),
                _ => {}
            }
        }
        Some(Self { removed, added })
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }

    /// The axes are edited in place, if nobody else has them.
    pub fn apply(&self, old: Adjacency) -> Result<Adjacency> {
        check_extent(old.csr.entry_count() + self.added.len())?;
        let ends = |end: usize| self.added.iter().map(move |entry| &entry.ends[end]);
        let rows = AxisEdit::new(&old.rows, self.emptied_rows(&old.csr), ends(0));
        let columns = AxisEdit::new(&old.columns, self.emptied_columns(&old.csr), ends(1));
        let isolated = isolated_nodes(&old.nodes, &rows, &columns);
        let nodes = AxisEdit::new(&old.nodes.atoms, isolated, ends(0).chain(ends(1)));

        let row_atoms = rows.apply(old.rows);
        let column_atoms = columns.apply(old.columns);
        let node_atoms = nodes.apply(old.nodes.atoms);
        let csr = Csr::new(
            self.offsets(&old.csr, &rows.splice, &positions(&row_atoms, ends(0)))?,
            self.columns(
                &old.csr,
                &columns.splice,
                &positions(&column_atoms, ends(1)),
            )?,
            column_atoms.len(),
        );
        Ok(Adjacency {
            rows: row_atoms,
            columns: column_atoms,
            nodes: Nodes {
                of_rows: rows.renumber_nodes(old.nodes.of_rows, &nodes.splice, &node_atoms)?,
                of_columns: columns.renumber_nodes(
                    old.nodes.of_columns,
                    &nodes.splice,
                    &node_atoms,
                )?,
                atoms: node_atoms,
            },
            csr: Arc::new(csr),
        })
    }

    /// The rows that lose all of their old entries, ascending.
    fn emptied_rows(&self, csr: &Csr) -> Vec<u32> {
        let by_row = self.removed.chunk_by(|a, b| a.row == b.row);
        by_row
            .filter(|lost| lost.len() == csr.row(lost[0].row as usize).len())
            .map(|lost| lost[0].row)
            .collect()
    }

    /// The same for the columns. CSR has no index of those, so this reads all entries.
    fn emptied_columns(&self, csr: &Csr) -> Vec<u32> {
        let mut lost: Vec<u32> = self.removed.iter().map(|entry| entry.column).collect();
        lost.sort_unstable();
        let (Some(&least), Some(&greatest)) = (lost.first(), lost.last()) else {
            return Vec::new();
        };
        // A column's entries are counted at the first of its places in `lost`.
        let counts: Vec<AtomicUsize> = lost.iter().map(|_| AtomicUsize::new(0)).collect();
        let place_of = |column: u32| lost.partition_point(|&other| other < column);
        csr.columns().par_chunks(SPLICE_CHUNK).for_each(|chunk| {
            for &column in chunk {
                if column.wrapping_sub(least) > greatest - least {
                    continue;
                }
                let place = place_of(column);
                // A count that has passed all losses need not be exact, which spares a hub's.
                if lost[place] == column && counts[place].load(Relaxed) <= lost.len() {
                    counts[place].fetch_add(1, Relaxed);
                }
            }
        });
        lost.chunk_by(u32::eq)
            .filter(|run| counts[place_of(run[0])].load(Relaxed) == run.len())
            .map(|run| run[0])
            .collect()
    }

    /// How many old entries before this place remain.
    fn remaining_before(&self, place: u32) -> u32 {
        place - self.removed.partition_point(|entry| entry.position < place) as u32
    }

    /// `added_rows` has the new row of each added entry.
    fn offsets(&self, old: &Csr, rows: &Splice, added_rows: &[u32]) -> Result<Vector<u32>> {
        // First the offsets among the remaining entries alone. Each new row starts where its first
        // entry will go.
        let new_offsets: Vec<u32> = rows
            .new_rows()
            .map(|row| {
                let first = added_rows.partition_point(|&other| other < row);
                self.remaining_before(self.added[first].place)
            })
            .collect();
        let mut offsets = rows.apply_mapped(
            old.offsets(),
            |offset| self.remaining_before(offset),
            &new_offsets,
        )?;

        // Then each added entry moves all later rows.
        let all = offsets.as_mut_slice();
        for (index, &row) in added_rows.iter().enumerate() {
            let last = added_rows
                .get(index + 1)
                .map_or(all.len() - 1, |&next| next as usize);
            for offset in &mut all[row as usize + 1..last + 1] {
                *offset += index as u32 + 1;
            }
        }
        Ok(offsets.freeze())
    }

    /// `added_columns` has the new column of each added entry.
    fn columns(&self, old: &Csr, columns: &Splice, added_columns: &[u32]) -> Result<Vector<u32>> {
        let entries = Splice {
            removed: self.removed.iter().map(|entry| entry.position).collect(),
            inserted: self
                .added
                .iter()
                .map(|entry| self.remaining_before(entry.place))
                .collect(),
        };
        entries.apply_to_positions(old.columns(), columns, added_columns)
    }
}

impl Adjacency {
    /// The entry of an edge, or else the number of entries that come before it.
    fn find(&self, [source, target]: &[Atom; 2]) -> Result<OldEntry, u32> {
        let row = search(&self.rows, source).map_err(|next_row| self.csr.offsets()[next_row])?;
        let entries = self.csr.row(row);
        let found = search(&self.columns, target);
        let (Ok(column) | Err(column)) = found;
        let row_columns = &self.csr.columns()[entries.clone()];
        let index = row_columns.partition_point(|&other| (other as usize) < column);
        let position = (entries.start + index) as u32;
        if found.is_ok() && row_columns.get(index) == Some(&(column as u32)) {
            Ok(OldEntry {
                position,
                row: row as u32,
                column: column as u32,
            })
        } else {
            Err(position)
        }
    }
}

/// The positions of atoms that a sorted axis has.
fn positions<'a>(axis: &Axis, atoms: impl IntoIterator<Item = &'a Atom>) -> Vec<u32> {
    let position = |atom| search(axis, atom).expect("each end of an edge is in its axis") as u32;
    atoms.into_iter().map(position).collect()
}

/// The old nodes that are left with neither their old row nor their old column, ascending.
fn isolated_nodes(old: &Nodes, rows: &AxisEdit, columns: &AxisEdit) -> Vec<u32> {
    let sides = [(rows, &old.of_rows), (columns, &old.of_columns)];
    let mut isolated = Vec::new();
    for (edit, nodes) in sides {
        isolated.extend(
            edit.splice
                .removed
                .iter()
                .map(|&position| nodes[position as usize]),
        );
    }
    for (edit, nodes) in sides {
        isolated.retain(|node| match nodes.binary_search(node) {
            Ok(position) => edit.splice.moved(position as u32).is_none(),
            Err(_) => true,
        });
    }
    isolated.sort_unstable();
    isolated.dedup();
    isolated
}

/// The edit of one sorted axis.
struct AxisEdit {
    splice: Splice,
    new_atoms: Vec<Atom>,
}

impl AxisEdit {
    /// The `unused` positions leave, unless their atoms are among those that are `needed`.
    fn new<'a>(axis: &Axis, mut unused: Vec<u32>, needed: impl Iterator<Item = &'a Atom>) -> Self {
        let mut needed: Vec<&Atom> = needed.collect();
        needed.sort_unstable_by(|a, b| name_order(a, b));
        needed.dedup_by(|a, b| a.same_content(b));
        unused.retain(|&position| {
            let atom = &axis[position as usize];
            needed
                .binary_search_by(|other| name_order(other, atom))
                .is_err()
        });

        let mut inserted = Vec::new();
        let mut new_atoms = Vec::new();
        for atom in needed {
            if let Err(place) = search(axis, atom) {
                let removed_before =
                    unused.partition_point(|&position| (position as usize) < place);
                inserted.push((place - removed_before) as u32);
                new_atoms.push(atom.clone());
            }
        }
        Self {
            splice: Splice {
                removed: unused,
                inserted,
            },
            new_atoms,
        }
    }

    fn apply(&self, axis: Axis) -> Axis {
        if self.splice.is_empty() {
            return axis;
        }
        axis.spliced(self.splice.clone(), self.new_atoms.clone())
    }

    /// The node of each row or column, after this edit of those and an edit of the nodes.
    fn renumber_nodes(
        &self,
        old: Vector<u32>,
        nodes: &Splice,
        node_atoms: &Axis,
    ) -> Result<Vector<u32>> {
        if self.splice.is_empty() && nodes.is_empty() {
            return Ok(old);
        }
        self.splice
            .apply_to_positions(&old, nodes, &positions(node_atoms, &self.new_atoms))
    }
}
