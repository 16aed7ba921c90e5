//! The layout of a sparse matrix: its CSR structure, its atoms, and what is derived from those.
//!
//! Formulas over the entries share one layout, so each derived structure is built only once.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tensor::{Csr, Data, Labels, PermutedCsr, Runtime, Tensor, Vector};

use super::algorithms::WeightCache;
use super::edge_links::EntryLinks;
use super::layout::{Layout, Side, check_extent};
use super::merged::Merged;
use super::numbering::sorted_by_name;
use super::{Axis, Matrix};
use crate::error::Result;
use crate::store::Atom;

pub(super) struct SparseLayout {
    pub rows: Axis,
    pub columns: Axis,
    pub csr: Arc<Csr>,
    /// The links that the entries were made from, if each entry has some.
    pub links: Option<EntryLinks>,
    /// Whether the rows are hyperedges, and the columns their members.
    pub is_incidence: bool,
    /// Whether it is square over its nodes, with ascending columns and an entry each way for each edge.
    pub is_undirected: bool,
    /// Whether some entry is the sum of parallel edges, and so is no length.
    pub has_parallel_edges: bool,
    /// The numbers that it was made with, if those only count matches.
    pub counts: OnceLock<Data>,
    pub nodes: OnceLock<Nodes>,
    transposed: OnceLock<Arc<Self>>,
    out_edges: OnceLock<PermutedCsr>,
    in_edges: OnceLock<PermutedCsr>,
    both_ways: OnceLock<Merged>,
    /// The row of each entry.
    entry_rows: OnceLock<Vector<u32>>,
    inverse_out_degrees: OnceLock<Vector<f64>>,
    pub last_weights: WeightCache,
}

/// The atoms of both sides together, which are the nodes of the matrix as a graph.
#[derive(Clone)]
pub(super) struct Nodes {
    pub atoms: Axis,
    /// The node of each row, and of each column.
    pub of_rows: Vector<u32>,
    pub of_columns: Vector<u32>,
}

/// Whether a tensor is the entries of a sparse matrix.
pub(crate) fn is_sparse(tensor: &Tensor) -> bool {
    tensor
        .labels()
        .is_some_and(|labels| (&**labels as &dyn Any).is::<SparseLayout>())
}

/// Like `get_or_init`, but it waits for no other thread, so `make` may use all cores.
fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(known) = cell.get() {
        return Ok(known);
    }
    let made = make()?;
    Ok(cell.get_or_init(|| made))
}

impl SparseLayout {
    pub fn new(rows: Axis, columns: Axis, csr: Arc<Csr>) -> Self {
        Self {
            rows,
            columns,
            csr,
            links: None,
            is_incidence: false,
            is_undirected: false,
            has_parallel_edges: false,
            both_ways: OnceLock::new(),
            counts: OnceLock::new(),
            nodes: OnceLock::new(),
            transposed: OnceLock::new(),
            out_edges: OnceLock::new(),
            in_edges: OnceLock::new(),
            entry_rows: OnceLock::new(),
            inverse_out_degrees: OnceLock::new(),
            last_weights: WeightCache::default(),
        }
    }

    /// A layout with the same atoms on both sides, all different.
    pub fn square(atoms: Axis, csr: Arc<Csr>) -> Self {
        let positions: Vector<u32> = (0..atoms.len() as u32).collect();
        let mut layout = Self::new(atoms.clone(), atoms.clone(), csr);
        layout.nodes = Nodes {
            atoms,
            of_rows: positions.clone(),
            of_columns: positions,
        }
        .into();
        layout
    }

    pub fn atoms(&self, side: Side) -> &Axis {
        match side {
            Side::Rows => &self.rows,
            Side::Columns => &self.columns,
        }
    }

    /// Whether each entry is one link of a resident relation, so that all counts are 1.
    pub fn is_of_a_relation(&self) -> bool {
        matches!(self.links, Some(EntryLinks::Shaped { .. }))
    }

    /// For each node, 1 over the entries of its row, or 0 if it has no row.
    pub fn inverse_out_degrees(&self) -> Result<&Vector<f64>> {
        get_or_make(&self.inverse_out_degrees, || {
            let nodes = self.nodes()?;
            let mut inverses = vec![0.0; nodes.atoms.len()];
            for (&node, bounds) in nodes.of_rows.iter().zip(self.csr.offsets().windows(2)) {
                inverses[node as usize] = 1.0 / f64::from(bounds[1] - bounds[0]);
            }
            Ok(inverses.into())
        })
    }

    /// The positions of an atom's entries. An atom that has no row has none.
    pub fn entries_of(&self, atom: &Atom) -> Range<usize> {
        match self.rows.position(atom) {
            Some(row) => self.csr.row(row),
            None => 0..0,
        }
    }

    /// For each entry, its row's or its column's element of `vector`.
    pub fn expand(&self, vector: Tensor, side: Side) -> Result<Tensor> {
        if vector.len() == 1 {
            return Ok(vector.broadcast_to(self.csr.entry_count()));
        }
        let indices = match side {
            Side::Rows => get_or_make(&self.entry_rows, || {
                Ok(self.csr.map_entries(|row, _| row)?)
            })?,
            Side::Columns => self.csr.columns(),
        };
        Ok(vector.gather(indices.clone().into()))
    }

    pub fn transposed(&self) -> Result<Arc<Self>> {
        let transposed = get_or_make(&self.transposed, || {
            let PermutedCsr { csr, permutation } = self.csr.transposed()?;
            let mut layout = Self::new(self.columns.clone(), self.rows.clone(), Arc::clone(csr));
            layout.is_undirected = self.is_undirected;
            layout.has_parallel_edges = self.has_parallel_edges;
            layout.links = self
                .links
                .as_ref()
                .map(|links| links.transposed(permutation));
            Ok(Arc::new(layout))
        })?;
        Ok(Arc::clone(transposed))
    }

    /// The counts of the transposed layout. This one must have counts.
    pub fn transposed_counts(&self) -> Result<Data> {
        let transposed = self.transposed()?;
        let counts = get_or_make(&transposed.counts, || {
            let counts = self.counts.get().expect("the matrix is unweighted").clone();
            let permutation = self.csr.transposed()?.permutation.clone();
            Ok(Runtime::on_cpu().evaluate(Tensor::from(counts).gather(permutation.into()))?)
        })?;
        Ok(counts.clone())
    }

    pub fn nodes(&self) -> Result<&Nodes> {
        get_or_make(&self.nodes, || {
            if self.rows == self.columns && !self.rows.has_duplicates() {
                return self.number_nodes(self.rows.clone());
            }
            self.number_nodes(sorted_by_name([&self.rows[..], &self.columns[..]].concat()))
        })
    }

    fn number_nodes(&self, atoms: Axis) -> Result<Nodes> {
        Ok(Nodes {
            of_rows: atoms.expect_positions(&self.rows, "nodes")?,
            of_columns: atoms.expect_positions(&self.columns, "nodes")?,
            atoms,
        })
    }

    /// The same graph, with these atoms among its nodes even if they have no edges.
    pub fn with_nodes(self: &Arc<Self>, more: &[Atom]) -> Result<Arc<Self>> {
        let atoms = &self.nodes()?.atoms;
        if more.iter().all(|atom| atoms.position(atom).is_some()) {
            return Ok(Arc::clone(self));
        }
        let mut wider = Self::new(
            self.rows.clone(),
            self.columns.clone(),
            Arc::clone(&self.csr),
        );
        wider.nodes = self
            .number_nodes(sorted_by_name([atoms, more].concat()))?
            .into();
        Ok(Arc::new(wider))
    }

    /// The square adjacency matrix over the nodes, with a row for the edges out of each.
    pub fn out_edges(&self) -> Result<&PermutedCsr> {
        get_or_make(&self.out_edges, || self.adjacency(|from, to| [from, to]))
    }

    /// Its transpose, with a row for the edges into each node.
    pub fn in_edges(&self) -> Result<&PermutedCsr> {
        get_or_make(&self.in_edges, || self.adjacency(|from, to| [to, from]))
    }

    /// The square matrix with each edge in both directions.
    pub fn both_ways(&self) -> Result<&Merged> {
        get_or_make(&self.both_ways, || {
            check_extent(2 * self.csr.entry_count())?;
            let nodes = self.nodes()?;
            let of_rows = &nodes.of_rows[..];
            let of_columns = &nodes.of_columns[..];
            let pairs = self.csr.map_entries(|row, column| {
                let from = of_rows[row as usize];
                let to = of_columns[column as usize];
                [[from, to], [to, from]]
            })?;
            let mut merged = Merged::new(pairs.as_flattened(), [nodes.atoms.len(); 2])?;
            // Both pairs of an entry take its number.
            merged.sources = merged.sources.iter().map(|pair| pair / 2).collect();
            Ok(merged)
        })
    }

    fn adjacency(
        &self,
        position_of_edge: impl Fn(u32, u32) -> [u32; 2] + Sync,
    ) -> Result<PermutedCsr> {
        let nodes = self.nodes()?;
        let of_rows = &nodes.of_rows[..];
        let of_columns = &nodes.of_columns[..];
        let pairs = self.csr.map_entries(|row, column| {
            position_of_edge(of_rows[row as usize], of_columns[column as usize])
        })?;
        Ok(Csr::from_pairs(
            &pairs,
            nodes.atoms.len(),
            nodes.atoms.len(),
        )?)
    }
}

/// What saving a sparse matrix needs besides its atoms, positions and numbers.
impl Matrix {
    /// Whether some entry is the sum of parallel edges.
    pub(crate) fn has_parallel_edges(&self) -> bool {
        let sparse = self.layout.as_sparse();
        sparse.is_some_and(|sparse| sparse.has_parallel_edges)
    }

    /// The same atoms and entries, marked as sums of parallel edges.
    pub(crate) fn with_parallel_edges(&self) -> Self {
        let mut marked = self.clone();
        if let Some(sparse) = self.layout.as_sparse() {
            let csr = Arc::clone(&sparse.csr);
            let mut layout = SparseLayout::new(sparse.rows.clone(), sparse.columns.clone(), csr);
            layout.has_parallel_edges = true;
            marked.layout = layout.into();
        }
        marked
    }
}

impl Labels for SparseLayout {
    fn agrees_with(&self, other: &dyn Labels) -> bool {
        let Some(other) = (other as &dyn Any).downcast_ref::<Self>() else {
            return false;
        };
        self.csr == other.csr && self.rows == other.rows && self.columns == other.columns
    }
}

impl From<SparseLayout> for Layout {
    fn from(sparse: SparseLayout) -> Self {
        Self::Sparse(Arc::new(sparse))
    }
}
