//! Approximate nearest-neighbour search, on a proximity graph of 8-bit codes.
//!
//! The graph is that of Vamana (Subramanya and others), built in parallel batches as in ParlayANN, so
//! it is the same on any number of cores, and on a device. It only proposes rows. Their scores come from the matrix.
//!
//! A *node* is one distinct vector, known by its fingerprint. So the graph is independent of the order
//! of the rows, and equal rows cannot crowd each other's neighbours out. A node that no row has any
//! more stays as a waypoint, until the index is compacted.

mod beam;
mod build;
mod codes;
mod mirrored;
mod rows;
mod search;

use rayon::prelude::*;

use self::codes::Codes;
use self::mirrored::Mirrored;
pub use self::rows::{Members, Rows};
pub use self::search::{Calibration, Probe};
use crate::backend::{Data, Metric, Monitor, NO_INDEX, ProximityGraph};
use crate::error::Result;
use crate::ops::Draws;
use crate::runtime::Runtime;
use crate::tuning::{INDEX_DEGREE, NODES_PER_TASK, NUMBERS_PER_WORK, VISITS_PER_BEAM};

/// A graph of vectors.
#[derive(Clone)]
pub struct Index {
    codes: Codes,
    /// Those of each node, and then [`NO_INDEX`].
    neighbours: Mirrored<Neighbours>,
    fingerprints: Vec<u64>,
    nodes: foldhash::HashMap<u64, u32>,
}

type Neighbours = [u32; INDEX_DEGREE];

/// What is worth saving of an index. The codes are made again from the rows.
pub struct SavedIndex {
    /// Each is less than 2^52, so a double holds it.
    pub fingerprints: Vec<u64>,
    /// Equally many for each node. Any number that is no node stands for none.
    pub neighbours: Vec<u32>,
}

impl Index {
    /// An index without nodes, whose codes suit these rows.
    pub fn new(rows: Rows<'_>, metric: Metric) -> Self {
        Self {
            codes: Codes::new(rows, metric),
            neighbours: Mirrored::default(),
            fingerprints: Vec::new(),
            nodes: foldhash::HashMap::default(),
        }
    }

    /// The nodes of a saved index that some row still has.
    pub fn restore(
        saved: &SavedIndex,
        rows: Rows<'_>,
        metric: Metric,
        monitor: Monitor<'_>,
    ) -> Result<Self> {
        let all_rows = Vec::from_iter(0..rows.height() as u32);
        let fingerprints = rows.fingerprints(&all_rows).into_iter().zip(all_rows);
        let mut row_of: foldhash::HashMap<_, _> = fingerprints.collect();
        monitor.check()?;

        let mut index = Self::new(rows, metric);
        let mut kept_rows = Vec::new();
        let mut new_numbers = Vec::with_capacity(saved.fingerprints.len());
        for &fingerprint in &saved.fingerprints {
            let row = row_of.remove(&Some(fingerprint));
            kept_rows.extend(row);
            new_numbers.push(row.map_or(NO_INDEX, |_| index.add_node(fingerprint)));
        }
        index.codes.extend(rows, &kept_rows);
        let degree = saved
            .neighbours
            .len()
            .checked_div(new_numbers.len())
            .unwrap_or(0);
        *index.neighbours.edit() =
            index.bridged(&saved.neighbours, degree, &new_numbers, monitor)?;
        Ok(index)
    }

    /// All that [`Self::restore`] needs.
    pub fn save(&self) -> SavedIndex {
        SavedIndex {
            fingerprints: self.fingerprints.clone(),
            neighbours: self.neighbours.as_flattened().to_vec(),
        }
    }

    /// The number of nodes, with those that no row has.
    pub fn node_count(&self) -> usize {
        self.fingerprints.len()
    }

    /// The numbers of each vector.
    pub fn width(&self) -> usize {
        self.codes.width()
    }

    /// The node of each of these rows, or the first row that has none. A row that is not finite gets
    /// [`NO_INDEX`].
    pub fn find(&self, rows: Rows<'_>, positions: &[u32]) -> Result<Vec<u32>, u32> {
        let fingerprints = rows.fingerprints(positions);
        let node_of = |(fingerprint, &row): (Option<u64>, &u32)| match fingerprint {
            Some(fingerprint) => self.nodes.get(&fingerprint).copied().ok_or(row),
            None => Ok(NO_INDEX),
        };
        fingerprints
            .into_iter()
            .zip(positions)
            .map(node_of)
            .collect()
    }

    /// Like [`Self::find`], but new vectors get nodes. The progress is those that are linked. After an
    /// error, the index is of no use.
    pub fn insert(
        &mut self,
        rows: Rows<'_>,
        positions: &[u32],
        runtime: &Runtime<'_>,
    ) -> Result<Vec<u32>> {
        let fingerprints = rows.fingerprints(positions);
        let first_new = self.node_count();
        let mut nodes = vec![NO_INDEX; positions.len()];
        let mut new_rows = Vec::new();
        // In a random order, the early nodes get the long edges that a search needs.
        for place in Draws::new(0).permutation(positions.len()) {
            let Some(fingerprint) = fingerprints[place as usize] else {
                continue;
            };
            nodes[place as usize] = match self.nodes.get(&fingerprint) {
                Some(&known) => known,
                None => {
                    new_rows.push(positions[place as usize]);
                    self.add_node(fingerprint)
                }
            };
        }
        if !new_rows.is_empty() {
            self.codes.extend(rows, &new_rows);
            let node_count = self.node_count();
            self.neighbours
                .edit()
                .resize(node_count, [NO_INDEX; INDEX_DEGREE]);
            self.link_from(first_new, runtime)?;
        }
        Ok(nodes)
    }

    fn proximity_graph(&self) -> ProximityGraph<'_> {
        self.codes.with_neighbours(self.neighbours.words())
    }

    /// What a device must have to search it.
    fn vectors(&self) -> [Data; 2] {
        let graph = self.proximity_graph();
        [graph.codes, graph.neighbours].map(|words| words.clone().into())
    }

    /// The CPU's work for so many searches with a beam of this width.
    fn work_of(&self, searches: usize, beam: usize) -> usize {
        let visits = searches
            .saturating_mul(beam)
            .saturating_mul(VISITS_PER_BEAM);
        visits.saturating_mul(self.proximity_graph().stride / NUMBERS_PER_WORK)
    }

    fn add_node(&mut self, fingerprint: u64) -> u32 {
        let node = self.fingerprints.len() as u32;
        self.fingerprints.push(fingerprint);
        self.nodes.insert(fingerprint, node);
        node
    }

    /// The neighbours of the old nodes that have new numbers. One that has lost a neighbour chooses
    /// again, also among that one's neighbours, as in FreshDiskANN.
    fn bridged(
        &self,
        old: &[u32],
        degree: usize,
        new_numbers: &[u32],
        monitor: Monitor<'_>,
    ) -> Result<Vec<Neighbours>> {
        let around = |node: u32| {
            let all = old[node as usize * degree..][..degree].iter().copied();
            all.filter(|&other| (other as usize) < new_numbers.len())
        };
        let of_node = |node: u32| -> Result<Neighbours> {
            monitor.check()?;
            let mut candidates = Vec::with_capacity(degree);
            for other in around(node) {
                match new_numbers[other as usize] {
                    NO_INDEX => {
                        candidates.extend(around(other).map(|far| new_numbers[far as usize]))
                    }
                    kept => candidates.push(kept),
                }
            }
            candidates.retain(|&candidate| candidate != NO_INDEX);
            Ok(self.chosen_among(new_numbers[node as usize], candidates))
        };
        let kept = Vec::from_iter(
            (0..new_numbers.len() as u32).filter(|&node| new_numbers[node as usize] != NO_INDEX),
        );
        kept.into_par_iter()
            .with_min_len(NODES_PER_TASK)
            .map(of_node)
            .collect()
    }
}
