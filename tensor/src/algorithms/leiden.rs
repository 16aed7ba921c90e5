//! Communities of high modularity, by the Leiden algorithm of Traag, Waltman and van Eck.
//!
//! Each level moves single nodes between communities, refines each community into well-connected
//! parts, and makes those parts the nodes of the next level. The refinement is greedy, where the
//! paper's is slightly random. It and the aggregation use all cores.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::accumulator::Accumulator;
use super::{Graph, renumber};
use crate::backend::{Monitor, NO_INDEX};
use crate::error::Result;
use crate::ops::Draws;
use crate::tuning::{NODES_PER_CHECK, NODES_PER_TASK};

/// A move must gain this share of the node's strength. So rounding cannot move nodes to and fro.
const MIN_GAIN: f64 = 1e-10;

/// The community of each node of a symmetric graph, numbered in the order of their first nodes. Each
/// is connected. Weights are from 0 to 1. A round starts from the result of the one before, and the
/// progress is the rounds that are done.
pub fn leiden(
    graph: Graph<'_>,
    resolution: f64,
    rounds: usize,
    seed: u64,
    monitor: Monitor<'_>,
) -> Result<Vec<u32>> {
    let strengths = strengths(graph);
    let total: f64 = strengths.iter().sum();
    let mut communities = Vec::from_iter(graph.nodes());
    if total == 0.0 {
        return Ok(communities);
    }
    let first = Level {
        graph,
        strengths: &strengths,
        price: resolution / total,
        monitor,
    };
    let mut draws = Draws::new(seed);
    let mut aggregate = Aggregate::default();
    for round in 0..rounds {
        monitor.report(round)?;
        let mut improved = first.improve(communities.clone(), &mut draws, &mut aggregate)?;
        renumber(&mut improved);
        if improved == communities {
            break;
        }
        communities = improved;
    }
    Ok(communities)
}

/// The modularity of a symmetric graph's communities, whose numbers are less than that of the nodes.
/// It is 0 if the edges weigh nothing.
pub fn modularity(graph: Graph<'_>, communities: &[u32], resolution: f64) -> f64 {
    let mut volumes = vec![0.0; graph.node_count()];
    let mut inner = 0.0;
    for (node, &community) in graph.nodes().zip(communities) {
        for (target, weight) in graph.edges(node) {
            let weight = weight_at_end(node, target, weight);
            volumes[community as usize] += weight;
            if communities[target as usize] == community {
                inner += weight;
            }
        }
    }
    let total: f64 = volumes.iter().sum();
    if total == 0.0 {
        return 0.0;
    }
    let expected: f64 = volumes.iter().map(|volume| (volume / total).powi(2)).sum();
    inner / total - resolution * expected
}

/// A self-loop has both its ends at its node.
fn weight_at_end(node: u32, target: u32, weight: f64) -> f64 {
    if node == target { 2.0 * weight } else { weight }
}

fn strengths(graph: Graph<'_>) -> Vec<f64> {
    let strength = |node| {
        let weights = graph
            .edges(node)
            .map(|(target, weight)| weight_at_end(node, target, weight));
        weights.sum::<f64>()
    };
    graph
        .nodes()
        .into_par_iter()
        .with_min_len(NODES_PER_CHECK)
        .map(strength)
        .collect()
}

#[derive(Clone, Copy)]
struct Level<'a> {
    /// Its self-loops count only through the strengths.
    graph: Graph<'a>,
    strengths: &'a [f64],
    /// Two groups of nodes pay this times their strengths for being in one community.
    price: f64,
    monitor: Monitor<'a>,
}

/// The graph of a later level. Its targets are in no order.
#[derive(Default)]
struct Aggregate {
    offsets: Vec<u32>,
    targets: Vec<u32>,
    weights: Vec<f64>,
    strengths: Vec<f64>,
}

impl Aggregate {
    /// Becomes the graph of these pieces. It keeps its memory, since fresh pages cost more than filling them.
    fn refill(&mut self, pieces: Vec<Self>) {
        let len = pieces.iter().map(|piece| piece.targets.len()).sum();
        self.offsets = vec![0];
        self.strengths.clear();
        self.targets.clear();
        self.targets.reserve_exact(len);
        self.weights.clear();
        self.weights.reserve_exact(len);
        for piece in pieces {
            let start = self.targets.len() as u32;
            self.offsets
                .extend(piece.offsets.iter().map(|end| start + end));
            self.targets.extend(piece.targets);
            self.weights.extend(piece.weights);
            self.strengths.extend(piece.strengths);
        }
    }
}

/// Nodes, sorted by a label.
struct Groups {
    offsets: Vec<usize>,
    nodes: Vec<u32>,
}

impl Groups {
    /// Within a group, the nodes keep their `order`.
    fn new(labels: &[u32], count: usize, order: impl DoubleEndedIterator<Item = u32>) -> Self {
        let mut offsets = vec![0; count + 1];
        for &label in labels {
            offsets[label as usize] += 1;
        }
        for label in 0..count {
            offsets[label + 1] += offsets[label];
        }
        let mut nodes = vec![0; labels.len()];
        for node in order.rev() {
            let offset = &mut offsets[labels[node as usize] as usize];
            *offset -= 1;
            nodes[*offset] = node;
        }
        Self { offsets, nodes }
    }

    fn members(&self, label: usize) -> &[u32] {
        &self.nodes[self.offsets[label]..self.offsets[label + 1]]
    }
}

/// A part of a community, while that is refined.
#[derive(Clone, Copy)]
struct Part {
    strength: f64,
    /// The weight of its edges to the rest of the community.
    outward: f64,
    is_single: bool,
}

impl Level<'_> {
    /// One round, through all levels.
    fn improve(
        self,
        mut communities: Vec<u32>,
        draws: &mut Draws,
        aggregate: &mut Aggregate,
    ) -> Result<Vec<u32>> {
        // For each node of the first level, the node of the present one that holds it.
        let mut holders = Vec::from_iter(self.graph.nodes());
        let mut level = self;
        loop {
            let order = draws.permutation(communities.len());
            level.move_nodes(&mut communities, &order)?;
            let count = renumber(&mut communities);
            let mut parts = level.refine(&Groups::new(&communities, count, order.into_iter()))?;
            let mut part_count = renumber(&mut parts);
            if part_count == parts.len() {
                parts = level.connected_parts(&communities);
                part_count = renumber(&mut parts);
            }
            if part_count == parts.len() {
                return Ok(holders);
            }

            for holder in &mut holders {
                *holder = parts[*holder as usize];
            }
            let mut of_parts = vec![0; part_count];
            for (&part, &community) in parts.iter().zip(&communities) {
                of_parts[part as usize] = community;
            }
            communities = of_parts;
            let pieces = level.aggregate(&parts, part_count)?;
            aggregate.refill(pieces);
            let graph = Graph {
                offsets: &aggregate.offsets,
                targets: &aggregate.targets,
                weights: Some(&aggregate.weights),
            };
            level = Level {
                graph,
                strengths: &aggregate.strengths,
                ..self
            };
        }
    }

    /// Moves each node to its best community. A move puts the neighbours that it may concern back in the queue.
    fn move_nodes(self, communities: &mut [u32], order: &[u32]) -> Result<()> {
        let mut volumes = vec![0.0; communities.len()];
        let mut sizes = vec![0_u32; communities.len()];
        for (&community, strength) in communities.iter().zip(self.strengths) {
            volumes[community as usize] += strength;
            sizes[community as usize] += 1;
        }
        let mut unused = Vec::from_iter(
            self.graph
                .nodes()
                .filter(|&label| sizes[label as usize] == 0),
        );
        let mut queue = VecDeque::from(order.to_vec());
        let mut is_queued = vec![true; communities.len()];
        let mut links = Accumulator::new(communities.len());

        while let Some(node) = queue.pop_front() {
            self.monitor.check()?;
            is_queued[node as usize] = false;
            let others = self.graph.edges(node).filter(|&(target, _)| target != node);
            links.add_all(others.map(|(target, weight)| (communities[target as usize], weight)));
            let own = communities[node as usize];
            let strength = self.strengths[node as usize];
            let price = self.price * strength;
            let mut best = own;
            let mut best_gain =
                links.get(own) - price * (volumes[own as usize] - strength) + MIN_GAIN * strength;
            if best_gain < 0.0 && sizes[own as usize] > 1 {
                best = *unused
                    .last()
                    .expect("there are fewer communities than nodes");
                best_gain = 0.0;
            }
            for (community, weight) in links.iter() {
                // The weight alone often decides, which spares a cache miss.
                if weight > best_gain && community != own {
                    let gain = weight - price * volumes[community as usize].max(0.0);
                    if gain > best_gain {
                        best = community;
                        best_gain = gain;
                    }
                }
            }
            links.clear();
            if best == own {
                continue;
            }

            unused.pop_if(|label| *label == best);
            communities[node as usize] = best;
            volumes[best as usize] += strength;
            sizes[best as usize] += 1;
            volumes[own as usize] -= strength;
            sizes[own as usize] -= 1;
            if sizes[own as usize] == 0 {
                volumes[own as usize] = 0.0;
                unused.push(own);
            }
            for &neighbour in self.graph.neighbours(node) {
                if !is_queued[neighbour as usize] && communities[neighbour as usize] != best {
                    is_queued[neighbour as usize] = true;
                    queue.push_back(neighbour);
                }
            }
        }
        Ok(())
    }

    /// The part of each node, as a label that is less than the number of nodes.
    fn refine(self, communities: &Groups) -> Result<Vec<u32>> {
        let mut positions = vec![0; communities.nodes.len()];
        for (position, &node) in (0..).zip(&communities.nodes) {
            positions[node as usize] = position;
        }
        let mut parts = vec![0; positions.len()];
        let mut later = &mut parts[..];
        let mut tasks = Vec::new();
        for bounds in communities.offsets.windows(2) {
            tasks.push(
                later
                    .split_off_mut(..bounds[1] - bounds[0])
                    .unwrap_or_default(),
            );
        }
        tasks
            .into_par_iter()
            .enumerate()
            .try_for_each(|(community, parts)| {
                self.refine_community(communities.members(community), &positions, parts)
            })?;
        Ok(positions
            .iter()
            .map(|&position| parts[position as usize])
            .collect())
    }

    /// Each member that is still alone joins the part that gains most, if both are well connected to
    /// the rest. The members have consecutive `positions`, and a part gets that of its first.
    fn refine_community(
        self,
        members: &[u32],
        positions: &[u32],
        labels: &mut [u32],
    ) -> Result<()> {
        let first = positions[members[0] as usize];
        let inner_edges = |node: u32| {
            self.graph.edges(node).filter_map(move |(target, weight)| {
                let member = positions[target as usize].wrapping_sub(first) as usize;
                (member < members.len() && target != node).then_some((member, weight))
            })
        };
        let mut parts = Vec::with_capacity(members.len());
        for (member, &node) in members.iter().enumerate() {
            labels[member] = member as u32;
            parts.push(Part {
                strength: self.strengths[node as usize],
                outward: inner_edges(node).map(|(_, weight)| weight).sum(),
                is_single: true,
            });
        }
        let volume: f64 = parts.iter().map(|part| part.strength).sum();
        let is_well_connected =
            |part: Part| part.outward >= self.price * part.strength * (volume - part.strength);

        let mut links = Accumulator::new(members.len());
        for (member, &node) in members.iter().enumerate() {
            self.monitor.check()?;
            let own = parts[member];
            if !own.is_single || !is_well_connected(own) {
                continue;
            }
            links.add_all(inner_edges(node).map(|(other, weight)| (labels[other], weight)));
            let mut best = None;
            let mut best_gain = 0.0;
            for (label, weight) in links.iter() {
                let part = parts[label as usize];
                let gain = weight - self.price * own.strength * part.strength;
                if gain > best_gain && is_well_connected(part) {
                    best = Some(label);
                    best_gain = gain;
                }
            }
            if let Some(label) = best {
                labels[member] = label;
                let part = &mut parts[label as usize];
                part.strength += own.strength;
                part.outward += own.outward - 2.0 * links.get(label);
                part.is_single = false;
            }
            links.clear();
        }
        for label in labels {
            *label += first;
        }
        Ok(())
    }

    /// The connected components of the communities, for a level whose refinement has merged nothing.
    fn connected_parts(self, communities: &[u32]) -> Vec<u32> {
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

    /// The graph of the parts, in pieces whose offsets are the ends of their rows.
    fn aggregate(self, parts: &[u32], count: usize) -> Result<Vec<Aggregate>> {
        let groups = Groups::new(parts, count, self.graph.nodes());
        let piece_from = |links: &mut Accumulator, first: usize| -> Result<Aggregate> {
            let mut piece = Aggregate::default();
            for part in first..count.min(first + NODES_PER_TASK) {
                self.monitor.check()?;
                let mut strength = 0.0;
                for &node in groups.members(part) {
                    strength += self.strengths[node as usize];
                    links.add_all(
                        self.graph
                            .edges(node)
                            .map(|(target, weight)| (parts[target as usize], weight)),
                    );
                }
                for (target, weight) in links.iter() {
                    if target as usize != part {
                        piece.targets.push(target);
                        piece.weights.push(weight);
                    }
                }
                links.clear();
                piece.offsets.push(piece.targets.len() as u32);
                piece.strengths.push(strength);
            }
            Ok(piece)
        };
        let firsts = (0..count).into_par_iter().step_by(NODES_PER_TASK);
        firsts
            .map_init(|| Accumulator::new(count), piece_from)
            .collect()
    }
}
