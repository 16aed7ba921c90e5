//! The structure of a binary relation as a graph, built from the relation's two columns of ids.
//!
//! The nodes are visited once each, to sort them by name. No edge's atom is: the ids are turned into
//! row and column numbers by their ranks, and then sorted into CSR.

use std::sync::Arc;

use rayon::prelude::*;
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
    /// `ends` are the ids of the sources and of the targets, whose atoms the caller keeps alive.
    /// `None` if the relation admits no edge.
    pub fn build(
        relation: &EdgeRelation,
        ends: [&[u32]; 2],
        monitor: Monitor<'_>,
    ) -> Result<Option<Self>> {
        let [sources, targets] = ends;
        check_extent(sources.len())?;
        if sources.is_empty() {
            return Ok(None);
        }
        let [source_ids, target_ids] = ends.map(IdSet::of);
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
            let edges = sources
                .par_iter()
                .zip(targets)
                .with_min_len(NUMBERING_CHUNK);
            let (sources, targets): (Vec<u32>, Vec<u32>) = edges
                .filter(|&(&source, &target)| {
                    relation.admits(0, &rows.atoms[rows.position(source) as usize])
                        && relation.admits(1, &columns.atoms[columns.position(target) as usize])
                })
                .unzip();
            return Self::build(relation, [&sources, &targets], monitor);
        }

        let mut pairs = VectorMut::zeroed(sources.len())?;
        let pairs = pairs.as_mut_slice();
        let edges = pairs.par_iter_mut().zip(sources).zip(targets);
        edges
            .with_min_len(NUMBERING_CHUNK)
            .for_each(|((pair, &source), &target)| {
                *pair = [rows.position(source), columns.position(target)];
            });
        monitor.check()?;

        let mut csr = Csr::from_pairs(pairs, rows.atoms.len(), columns.atoms.len())?.csr;
        // A relation is a set, in which a row that is given twice counts once.
        if let Some((coalesced, _)) = csr.coalesced() {
            csr = Arc::new(coalesced);
        }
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

fn atom_of(id: u32) -> Atom {
    Atom::from_number(id).expect("a relation's facts keep its atoms alive")
}
