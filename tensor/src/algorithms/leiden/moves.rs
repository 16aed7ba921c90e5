//! The first phase of a level: nodes move to their best communities.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::Level;
use super::batches::{Accumulators, Choice};
use crate::algorithms::accumulator::Accumulator;
use crate::error::Result;
use crate::tuning::{DECISIONS_PER_TASK, MAX_SWEEPS, MIN_GAIN, NODES_PER_MOVE};

impl Level<'_> {
    /// The first sweep takes all nodes. A move makes the neighbours that it may concern due in the next.
    pub(super) fn move_nodes(
        self,
        mut communities: Vec<u32>,
        mut volumes: Vec<f64>,
    ) -> Result<Vec<u32>> {
        let accumulators = Accumulators::new(volumes.len());
        let is_due = Vec::from_iter(self.graph.nodes().map(|_| AtomicBool::new(true)));
        for sweep in 0.. {
            let due = self
                .graph
                .nodes()
                .filter(|&node| is_due[node as usize].load(Relaxed));
            let mut move_count = 0;
            for batch in self.batches(sweep, due) {
                let moves = self.decide(&batch, &accumulators, |node, links| {
                    is_due[node as usize].store(false, Relaxed);
                    Some((
                        node,
                        self.best_move(node, &communities, &volumes, links)?.label(),
                    ))
                })?;
                for &(node, label) in &moves {
                    let strength = self.phase.strengths[node as usize];
                    let old = std::mem::replace(&mut communities[node as usize], label);
                    volumes[old as usize] -= strength;
                    volumes[label as usize] += strength;
                }
                move_count += moves.len();
                moves
                    .par_iter()
                    .with_min_len(DECISIONS_PER_TASK)
                    .for_each(|&(node, label)| {
                        for &neighbour in self.graph.neighbours(node) {
                            let is_due = &is_due[neighbour as usize];
                            if !is_due.load(Relaxed) && communities[neighbour as usize] != label {
                                is_due.store(true, Relaxed);
                            }
                        }
                    });
            }
            let is_settled =
                move_count <= communities.len() / NODES_PER_MOVE || sweep + 1 == MAX_SWEEPS;
            if move_count == 0 || (is_settled && self.is_batched()) {
                break;
            }
        }
        Ok(communities)
    }

    fn best_move(
        self,
        node: u32,
        communities: &[u32],
        volumes: &[f64],
        links: &mut Accumulator,
    ) -> Option<Choice> {
        let others = self.graph.edges(node).filter(|&(target, _)| target != node);
        links.add_all(others.map(|(target, weight)| (communities[target as usize], weight)));
        let own = communities[node as usize];
        let strength = self.phase.strengths[node as usize];
        let price = self.phase.price * strength;
        let staying = links.get(own) - price * (volumes[own as usize] - strength);
        let min_gain = MIN_GAIN * strength;

        let mut best = None;
        let founded = communities.len() + node as usize;
        if -staying > min_gain && volumes[founded] == 0.0 {
            best = Some(Choice::new(-staying, founded as u32));
        }
        for (label, weight) in links.iter() {
            // The weight alone often decides, which spares a cache miss.
            let bound = weight - staying;
            if bound > min_gain
                && Some(Choice::new(bound, label)) > best
                && label != own
                && weight > 0.0
            {
                let gain = weight - price * volumes[label as usize] - staying;
                if gain > min_gain {
                    best = best.max(Some(Choice::new(gain, label)));
                }
            }
        }
        best
    }
}
