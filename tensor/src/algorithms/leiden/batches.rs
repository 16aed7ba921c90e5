//! The batches in which a level's nodes decide. `kernels/graph/leiden.cl` draws the same ones.

use parking_lot::Mutex;
use rayon::prelude::*;

use super::Level;
use crate::algorithms::accumulator::Accumulator;
use crate::error::Result;
use crate::ops::random_bits;
use crate::simd::prefetch;
use crate::tuning::{DECISIONS_PER_TASK, LEIDEN_BATCHES, MIN_BATCHED_ENTRIES};

/// A node's wish to have another label. The greatest gain wins, and then the least label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Choice(u64);

impl Choice {
    /// The gain is above 0. It is ranked as an `f32`, so that a device can compare both in one word.
    #[inline]
    pub fn new(gain: f64, label: u32) -> Self {
        Self(u64::from((gain as f32).to_bits()) << 32 | u64::from(!label))
    }

    pub fn label(self) -> u32 {
        !(self.0 as u32)
    }
}

/// An accumulator for each core, which is made when that first needs it.
pub(super) struct Accumulators {
    label_count: usize,
    of_cores: Vec<Mutex<Option<Accumulator>>>,
}

impl Accumulators {
    pub fn new(label_count: usize) -> Self {
        let cores = 0..rayon::current_num_threads();
        Self {
            label_count,
            of_cores: cores.map(|_| Mutex::default()).collect(),
        }
    }

    /// `work` must leave it clear.
    pub fn with<T>(&self, work: impl FnOnce(&mut Accumulator) -> T) -> T {
        let mut own = self.of_cores[rayon::current_thread_index().unwrap_or(0)].lock();
        work(own.get_or_insert_with(|| Accumulator::new(self.label_count)))
    }
}

impl Level<'_> {
    pub(super) fn is_batched(self) -> bool {
        self.graph.targets.len() >= MIN_BATCHED_ENTRIES
    }

    /// Deals ascending nodes into batches, anew for each sweep. On a small level each has its own.
    pub(super) fn batches(self, sweep: usize, nodes: impl Iterator<Item = u32>) -> Vec<Vec<u32>> {
        let lot = |node: u32| random_bits(self.phase.seed, (sweep as u64) << 32 | u64::from(node));
        let nodes = nodes.filter(|&node| !self.graph.entries(node).is_empty());
        if !self.is_batched() {
            let mut order = Vec::from_iter(nodes);
            order.sort_unstable_by_key(|&node| lot(node));
            return order.into_iter().map(|node| vec![node]).collect();
        }
        let mut batches = vec![Vec::new(); LEIDEN_BATCHES];
        for node in nodes {
            batches[lot(node) as usize % LEIDEN_BATCHES].push(node);
        }
        batches
    }

    /// The wishes of a batch's nodes, in their order.
    pub(super) fn decide<T: Send>(
        self,
        batch: &[u32],
        accumulators: &Accumulators,
        wish: impl Fn(u32, &mut Accumulator) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        self.phase.monitor.check()?;
        let of_task = |nodes: &[u32]| {
            accumulators.with(|links| {
                let mut wishes = Vec::new();
                for &node in nodes {
                    prefetch(&self.graph.neighbours(node)[..1]);
                }
                for &node in nodes {
                    wishes.extend(wish(node, links));
                    links.clear();
                }
                wishes
            })
        };
        let tasks = batch.par_chunks(DECISIONS_PER_TASK);
        Ok(tasks.flat_map_iter(of_task).collect())
    }
}
