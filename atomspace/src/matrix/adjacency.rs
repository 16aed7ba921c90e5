//! The structure of a binary relation as a graph, built from the relation's trie.
//!
//! The nodes are visited once each, to sort them by name. No edge's atom is: each source's list of ids
//! is turned into column numbers by their ranks, and becomes a row of the CSR structure.

use std::sync::Arc;

use rayon::prelude::*;
use relation::{Relation, Trie};
use tensor::{Csr, Monitor, Vector, VectorMut};

use super::Axis;
use super::layout::check_extent;
use super::numbering::sorted_by_name;
use super::sparse::Nodes;
use crate::error::Result;
use crate::query::EdgeRelation;
use crate::store::{Atom, IdSet};
use crate::tuning::NUMBERING_CHUNK;

/// All three axes are sorted by name. No row or column is empty, and no entry comes twice.
#[derive(Clone)]
pub(super) struct Adjacency {
    pub rows: Axis,
    pub columns: Axis,
    pub nodes: Nodes,
    pub csr: Arc<Csr>,
}

/// The sources or the targets, numbered by name.
struct NumberedEnds<'a> {
    ids: &'a IdSet,
    atoms: Axis,
    /// The position of each atom among all nodes.
    nodes: Vector<u32>,
    /// For each id by its rank, the position of its atom.
    positions: Vec<u32>,
}

impl<'a> NumberedEnds<'a> {
    fn new(ids: &'a IdSet, all_nodes: &Axis) -> Self {
        let mut nodes = Vec::with_capacity(ids.len());
        let mut positions = vec![0; ids.len()];
        for (node, atom) in all_nodes.iter().enumerate() {
            if let Some(rank) = ids.rank(atom.id().number()) {
                positions[rank] = nodes.len() as u32;
                nodes.push(node as u32);
            }
        }
        let atoms = if nodes.len() == all_nodes.len() {
            all_nodes.clone()
        } else {
            let nodes = nodes.par_iter().with_min_len(NUMBERING_CHUNK);
            Axis::from_sorted(
                nodes
                    .map(|&node| all_nodes[node as usize].clone())
                    .collect(),
            )
        };
        Self {
            ids,
            atoms,
            nodes: nodes.into(),
            positions,
        }
    }

    #[inline]
    fn position(&self, id: u32) -> u32 {
        self.positions[self
            .ids
            .rank(id)
            .expect("the set has each id of its column")]
    }
}

impl Adjacency {
    /// The caller keeps the atoms of `edges` alive. `None` if the relation admits no edge.
    pub fn build(
        relation: &EdgeRelation,
        edges: &Relation,
        monitor: Monitor<'_>,
    ) -> Result<Option<Self>> {
        let [sources, targets] = relation.columns.map(|column| &edges.columns()[column][..]);
        check_extent(sources.len())?;
        if sources.is_empty() {
            return Ok(None);
        }
        let lists = edges.trie(&relation.columns)?;
        let [source_ids, target_ids] = [lists.keys(), targets].map(IdSet::of);
        let node_ids = IdSet::union([&source_ids, &target_ids]);
        let node_ids = node_ids.into_par_iter().with_min_len(NUMBERING_CHUNK);
        let nodes = sorted_by_name(node_ids.map(atom_of).collect());
        monitor.check()?;

        let (rows, columns) = rayon::join(
            || NumberedEnds::new(&source_ids, &nodes),
            || NumberedEnds::new(&target_ids, &nodes),
        );
        let admits_all = |end, atoms: &Axis| {
            let atoms = atoms.par_iter().with_min_len(NUMBERING_CHUNK);
            atoms.all(|atom| relation.admits(end, atom))
        };
        if !admits_all(0, &rows.atoms) || !admits_all(1, &columns.atoms) {
            let admitted = edges.filter(|edge| {
                relation.admits(0, &rows.atoms[rows.position(sources[edge]) as usize])
                    && relation.admits(1, &columns.atoms[columns.position(targets[edge]) as usize])
            });
            return Self::build(relation, &admitted, monitor);
        }

        let csr = Arc::new(csr_of(&lists, &rows.atoms, &columns)?);
        Ok(Some(Self {
            rows: rows.atoms,
            columns: columns.atoms,
            nodes: Nodes {
                atoms: nodes,
                of_rows: rows.nodes,
                of_columns: columns.nodes,
            },
            csr,
        }))
    }
}

fn csr_of(trie: &Trie, rows: &Axis, columns: &NumberedEnds<'_>) -> Result<Csr> {
    let atoms = rows.par_iter().with_min_len(NUMBERING_CHUNK);
    let lists: Vec<&[u32]> = atoms.map(|atom| trie.list(&[atom.id().number()])).collect();
    let mut offsets = Vec::with_capacity(lists.len() + 1);
    let mut len = 0;
    for list in &lists {
        offsets.push(len as u32);
        len += list.len();
    }
    offsets.push(len as u32);

    let mut entries = VectorMut::zeroed(len)?;
    let mut rest = entries.as_mut_slice();
    let mut parts = Vec::new();
    for lists in lists.chunks(NUMBERING_CHUNK) {
        let len = lists.iter().map(|list| list.len()).sum();
        parts.push((lists, rest.split_off_mut(..len).unwrap_or_default()));
    }
    parts.into_par_iter().for_each(|(lists, entries)| {
        // Each pass has loads that do not wait for each other.
        let mut start = 0;
        for list in lists {
            entries[start..][..list.len()].copy_from_slice(list);
            start += list.len();
        }
        for entry in &mut *entries {
            *entry = columns.position(*entry);
        }
        for list in lists.iter().rev() {
            start -= list.len();
            entries[start..][..list.len()].sort_unstable();
        }
    });
    Ok(Csr::new(
        offsets.into(),
        entries.freeze(),
        columns.atoms.len(),
    ))
}

fn atom_of(id: u32) -> Atom {
    Atom::from_number(id).expect("a relation's facts keep its atoms alive")
}
