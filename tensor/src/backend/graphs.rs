//! What a device does for the graph algorithms and the vector index.
//!
//! Each method has a twin in `algorithms` or `index`, which says what it computes. Both give the same
//! bits, but for the sums of a betweenness. A device may refuse any graph with
//! [`Error::BeyondDevice`](crate::Error::BeyondDevice), such as a long chain, which needs a round for each node.

use std::ops::Range;
use std::sync::Arc;

use super::Monitor;
use crate::buffer::{Csr, Vector};
use crate::error::Result;

/// The kernels of one algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is named after its algorithm")]
pub enum GraphProgram {
    Betweenness,
    Cores,
    Distances,
    Index,
    Leiden,
    Product,
    StrongComponents,
    Triangles,
    Walks,
}

impl GraphProgram {
    /// Also that of its file of kernels.
    pub fn name(self) -> &'static str {
        match self {
            Self::Betweenness => "betweenness",
            Self::Cores => "cores",
            Self::Distances => "distances",
            Self::Index => "index",
            Self::Leiden => "leiden",
            Self::Product => "product",
            Self::StrongComponents => "strong",
            Self::Triangles => "triangles",
            Self::Walks => "walks",
        }
    }
}

/// A sparse matrix, read as edges from its rows to its columns. The targets of each node are ascending.
#[derive(Clone, Copy)]
pub struct SparseGraph<'a> {
    /// Where its entries are.
    pub csr: &'a Csr,
    /// One for each entry. Without them, each edge weighs 1.
    pub weights: Option<&'a Vector<f64>>,
    /// Whether it is known to have an entry each way for each edge. Their weights may differ.
    pub is_symmetric: bool,
}

/// How walks go.
#[derive(Clone, Copy, Debug)]
pub struct WalkRule {
    /// The edges of each walk.
    pub steps: usize,
    /// An edge back to the previous node has its weight divided by this.
    pub p: f64,
    /// So has one to a node that the previous node has no edge to.
    pub q: f64,
    /// Equal seeds give equal walks.
    pub seed: u64,
}

impl WalkRule {
    /// The chances of accepting a step back, to a neighbour of the previous node, and away from that.
    pub fn acceptance(self) -> [f64; 3] {
        let least = self.p.min(self.q).min(1.0);
        [least / self.p, least, least / self.q]
    }
}

/// A shortest path to each node, from the nearest source.
pub struct PathTree {
    /// Infinity where no path leads.
    pub distances: Vec<f64>,
    /// The node before each on its path, if that was asked for. A source has [`NO_INDEX`](super::NO_INDEX).
    pub predecessors: Vec<u32>,
}

/// What a phase of the Leiden algorithm needs besides a level's edges.
#[derive(Clone, Copy)]
pub struct LeidenPhase<'a> {
    /// The weight of each node's edges. They are whole numbers, so their sums are exact in any order.
    pub strengths: &'a [f64],
    /// Two groups of nodes pay this times their strengths for being in one community.
    pub price: f64,
    /// It decides the order of the nodes.
    pub seed: u64,
    /// What can stop it.
    pub monitor: Monitor<'a>,
}

/// One level of the Leiden algorithm, on a device.
pub trait LeidenLevel: Send + Sync {
    /// The entries of its graph.
    fn entry_count(&self) -> usize;

    /// The communities after nodes have moved. `volumes` has the strength of each label.
    fn move_nodes(
        &self,
        phase: LeidenPhase<'_>,
        communities: &[u32],
        volumes: &[f64],
    ) -> Result<Vec<u32>>;

    /// The part of each node.
    fn refine(
        &self,
        phase: LeidenPhase<'_>,
        communities: &[u32],
        volumes: &[f64],
    ) -> Result<Vec<u32>>;

    /// The graph of `count` parts.
    fn aggregate(&self, parts: &[u32], count: usize) -> Result<Arc<dyn LeidenLevel>>;

    /// Its structure and its weights.
    fn download(&self) -> Result<(Csr, Vec<f64>)>;
}

/// A vector index, as words.
#[derive(Clone, Copy)]
pub struct ProximityGraph<'a> {
    /// `stride` signed bytes for each node.
    pub codes: &'a Vector<u32>,
    /// A multiple of 32.
    pub stride: usize,
    /// Two floats for each node: what 1 in its code stands for, and its squared length.
    pub terms: &'a Vector<u32>,
    /// [`INDEX_DEGREE`](crate::tuning::INDEX_DEGREE) for each node.
    pub neighbours: &'a Vector<u32>,
}

/// Best-first searches of a [`ProximityGraph`].
#[derive(Clone, Copy)]
pub struct BeamSearch<'a> {
    /// `stride` numbers for each query.
    pub codes: &'a [i16],
    /// Its scale, its squared length, and the weight of squared lengths in its distances.
    pub terms: &'a [[f32; 3]],
    /// A bit for each node that may be kept.
    pub members: &'a Vector<u32>,
    /// How many of those are set.
    pub member_count: usize,
    /// A search gives up after it has scored the neighbours of so many nodes.
    pub max_expanded: usize,
    /// The nodes that a search keeps.
    pub width: usize,
    /// The nearest of those that it gives.
    pub result_count: usize,
}

/// The graph algorithms of one device. No graph is without entries.
#[allow(missing_docs, reason = "each method's twin is documented")]
pub trait GraphDevice: Send + Sync {
    fn core_numbers(&self, graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>>;

    /// A component's label is one of its nodes.
    fn strong_components(&self, graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>>;

    fn triangles(&self, graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u64>>;

    fn shortest_paths(
        &self,
        graph: SparseGraph<'_>,
        sources: &[u32],
        wants_paths: bool,
        monitor: Monitor<'_>,
    ) -> Result<PathTree>;

    /// The sums of the dependencies of these different sources.
    fn betweenness(
        &self,
        graph: SparseGraph<'_>,
        tolerance: f64,
        sources: &[u32],
        monitor: Monitor<'_>,
    ) -> Result<Option<Vec<f64>>>;

    fn random_walks(
        &self,
        graph: SparseGraph<'_>,
        starts: &[u32],
        rule: WalkRule,
        monitor: Monitor<'_>,
    ) -> Result<Vector<u32>>;

    /// The product has from 1 to `max_entries` entries.
    fn product(
        &self,
        factors: [SparseGraph<'_>; 2],
        max_entries: usize,
        monitor: Monitor<'_>,
    ) -> Result<(Csr, Vector<f64>)>;

    /// The first level. Its weights are whole numbers.
    fn leiden_level(
        &self,
        graph: SparseGraph<'_>,
        monitor: Monitor<'_>,
    ) -> Result<Arc<dyn LeidenLevel>>;

    /// The neighbours of all nodes, after these batches of them have been linked in turn.
    fn link(
        &self,
        graph: ProximityGraph<'_>,
        batches: &[Range<usize>],
        monitor: Monitor<'_>,
    ) -> Result<Vector<u32>>;

    /// The results of each query, the nearest first, as ordered distances above nodes. The first is
    /// `u64::MAX` if the device gave the search up.
    fn search(
        &self,
        graph: ProximityGraph<'_>,
        search: BeamSearch<'_>,
        monitor: Monitor<'_>,
    ) -> Result<Vec<u64>>;
}
