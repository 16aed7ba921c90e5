//! The last phase of a level: its parts become the nodes of the next.

use rayon::prelude::*;

use super::Level;
use super::batches::Accumulators;
use crate::algorithms::Graph;
use crate::algorithms::accumulator::Accumulator;
use crate::backend::LeidenLevel;
use crate::error::Result;
use crate::tuning::NODES_PER_TASK;

/// The graph of a later level. Its targets are in no order, and the edges inside a part are a self-loop.
#[derive(Default)]
pub(super) struct Aggregate {
    offsets: Vec<u32>,
    targets: Vec<u32>,
    weights: Vec<f64>,
}

impl Aggregate {
    pub fn download(level: &dyn LeidenLevel) -> Result<Self> {
        let (csr, weights) = level.download()?;
        Ok(Self {
            offsets: csr.offsets().to_vec(),
            targets: csr.columns().to_vec(),
            weights,
        })
    }

    pub fn graph(&self) -> Graph<'_> {
        let len = self.offsets.last().map_or(0, |&end| end as usize);
        Graph {
            offsets: &self.offsets,
            targets: &self.targets[..len],
            weights: Some(&self.weights[..len]),
        }
    }

    /// Becomes the graph of these pieces. It keeps its memory, since fresh pages cost more than filling them.
    pub fn refill(&mut self, pieces: Vec<Self>) {
        self.offsets = vec![0];
        let mut len = 0;
        for piece in &pieces {
            self.offsets
                .extend(piece.offsets.iter().map(|end| len as u32 + end));
            len += piece.targets.len();
        }
        if len > self.targets.len() {
            self.targets = vec![0; len];
            self.weights = vec![0.0; len];
        }
        let mut targets = &mut self.targets[..];
        let mut weights = &mut self.weights[..];
        let mut copies = Vec::new();
        for piece in pieces {
            let own = ..piece.targets.len();
            copies.push((
                piece,
                targets.split_off_mut(own).zip(weights.split_off_mut(own)),
            ));
        }
        copies.into_par_iter().for_each(|(piece, room)| {
            let (targets, weights) = room.expect("there is room for all pieces");
            targets.copy_from_slice(&piece.targets);
            weights.copy_from_slice(&piece.weights);
        });
    }
}

/// Nodes, sorted by a label.
struct Groups {
    offsets: Vec<usize>,
    nodes: Vec<u32>,
}

impl Groups {
    fn new(labels: &[u32], count: usize) -> Self {
        let mut offsets = vec![0; count + 1];
        for &label in labels {
            offsets[label as usize] += 1;
        }
        for label in 0..count {
            offsets[label + 1] += offsets[label];
        }
        let mut nodes = vec![0; labels.len()];
        for (node, &label) in labels.iter().enumerate().rev() {
            offsets[label as usize] -= 1;
            nodes[offsets[label as usize]] = node as u32;
        }
        Self { offsets, nodes }
    }

    fn members(&self, label: usize) -> &[u32] {
        &self.nodes[self.offsets[label]..self.offsets[label + 1]]
    }
}

impl Level<'_> {
    /// The graph of the parts, in pieces whose offsets are the ends of their rows.
    pub(super) fn aggregate(self, parts: &[u32], count: usize) -> Result<Vec<Aggregate>> {
        let groups = Groups::new(parts, count);
        let piece_from = |links: &mut Accumulator, first: usize| -> Result<Aggregate> {
            let mut piece = Aggregate::default();
            for part in first..count.min(first + NODES_PER_TASK) {
                self.phase.monitor.check()?;
                for &node in groups.members(part) {
                    let edges = self.graph.edges(node);
                    links.add_all(edges.map(|(target, weight)| (parts[target as usize], weight)));
                }
                piece.targets.extend(links.indices());
                piece.weights.extend(links.iter().map(|(_, weight)| weight));
                piece.offsets.push(piece.targets.len() as u32);
                links.clear();
            }
            Ok(piece)
        };
        let accumulators = Accumulators::new(count);
        let firsts = (0..count)
            .into_par_iter()
            .step_by(NODES_PER_TASK)
            .with_max_len(1);
        firsts
            .map(|first| accumulators.with(|links| piece_from(links, first)))
            .collect()
    }
}
