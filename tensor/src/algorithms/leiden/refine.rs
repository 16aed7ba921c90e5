//! The second phase of a level: each community is split into connected parts.

use rayon::prelude::*;

use super::Level;
use super::batches::{Accumulators, Choice};
use crate::algorithms::accumulator::Accumulator;
use crate::backend::NO_INDEX;
use crate::error::Result;
use crate::tuning::NODES_PER_TASK;

/// A part has the label of the node that others have joined.
#[derive(Clone, Copy)]
struct Part {
    strength: f64,
    /// The weight of its edges to the rest of the community. An edge between two nodes that joined in one
    /// batch still counts.
    outward: f64,
    is_single: bool,
}

/// A node's labels, side by side, so that an edge costs one cache miss.
#[derive(Clone, Copy)]
struct Labels {
    community: u32,
    part: u32,
}

struct Join {
    node: u32,
    part: u32,
    /// That of the edges between the two.
    weight: f64,
}

impl Level<'_> {
    /// Each node that is still alone joins the part of its community that gains most, if both are well
    /// connected to the rest.
    pub(super) fn refine(self, communities: &[u32], volumes: &[f64]) -> Result<Vec<u32>> {
        let alone = |node: u32| {
            let mut outward = 0.0;
            for (target, weight) in self.graph.edges(node) {
                let is_inner =
                    (communities[target as usize] == communities[node as usize]) & (target != node);
                outward += f64::from(u8::from(is_inner)) * weight;
            }
            Part {
                strength: self.phase.strengths[node as usize],
                outward,
                is_single: true,
            }
        };
        let nodes = self
            .graph
            .nodes()
            .into_par_iter()
            .with_min_len(NODES_PER_TASK);
        let mut parts: Vec<Part> = nodes.map(alone).collect();
        let own_labels = communities.iter().zip(0..);
        let mut labels =
            Vec::from_iter(own_labels.map(|(&community, part)| Labels { community, part }));

        let accumulators = Accumulators::new(parts.len());
        for batch in self.batches(0, self.graph.nodes()) {
            let joins = self.decide(&batch, &accumulators, |node, links| {
                let volume = volumes[communities[node as usize] as usize];
                self.best_join(node, &labels, &parts, volume, links)
            })?;
            for join in &joins {
                // A part whose only node wants to leave would not stay connected.
                if joins
                    .binary_search_by_key(&join.part, |other| other.node)
                    .is_ok()
                {
                    continue;
                }
                let own = parts[join.node as usize];
                labels[join.node as usize].part = join.part;
                let part = &mut parts[join.part as usize];
                part.strength += own.strength;
                part.outward += own.outward - 2.0 * join.weight;
                part.is_single = false;
            }
        }
        Ok(labels.iter().map(|own| own.part).collect())
    }

    fn best_join(
        self,
        node: u32,
        labels: &[Labels],
        parts: &[Part],
        volume: f64,
        links: &mut Accumulator,
    ) -> Option<Join> {
        let price = self.phase.price;
        let is_well_connected =
            |part: Part| part.outward >= price * part.strength * (volume - part.strength);
        let own = parts[node as usize];
        if !own.is_single || !is_well_connected(own) {
            return None;
        }
        // Edges that leave the community go to the node's own part, which is no choice. That spares a branch.
        let community = labels[node as usize].community;
        links.add_all(self.graph.edges(node).map(|(target, weight)| {
            let other = labels[target as usize];
            (
                std::hint::select_unpredictable(other.community == community, other.part, node),
                weight,
            )
        }));

        let mut best = None;
        for (label, weight) in links.iter() {
            if label != node && Some(Choice::new(weight, label)) > best {
                let part = parts[label as usize];
                let gain = weight - price * own.strength * part.strength;
                if gain > 0.0 && is_well_connected(part) {
                    best = best.max(Some(Choice::new(gain, label)));
                }
            }
        }
        let part = best?.label();
        Some(Join {
            node,
            part,
            weight: links.get(part),
        })
    }

    /// The connected components of the communities, for a level whose refinement has merged nothing.
    pub(super) fn connected_parts(self, communities: &[u32]) -> Vec<u32> {
        let mut parts = vec![NO_INDEX; communities.len()];
        let mut stack = Vec::new();
        for root in self.graph.nodes() {
            if parts[root as usize] != NO_INDEX {
                continue;
            }
            parts[root as usize] = root;
            stack.push(root);
            while let Some(node) = stack.pop() {
                for (target, weight) in self.graph.edges(node) {
                    let is_inner = communities[target as usize] == communities[root as usize];
                    if is_inner && weight > 0.0 && parts[target as usize] == NO_INDEX {
                        parts[target as usize] = root;
                        stack.push(target);
                    }
                }
            }
        }
        parts
    }
}
