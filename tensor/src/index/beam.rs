//! Best-first search of the graph, which keeps a beam of the nearest nodes that it has seen.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Index;
use super::codes::Query;
use crate::backend::NO_INDEX;
use crate::simd::prefetch;
use crate::tuning::ENTRY_NODES;

/// A node and its distance in one word, whose order is that of the distances.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(super) struct Near(u64);

impl Near {
    #[inline(always)]
    pub fn new(distance: f32, node: u32) -> Self {
        let bits = distance.to_bits();
        let ordered = if distance.is_sign_negative() {
            !bits
        } else {
            bits | 1 << 31
        };
        Self(u64::from(ordered) << 32 | u64::from(node))
    }

    #[inline(always)]
    pub fn distance(self) -> f32 {
        let ordered = (self.0 >> 32) as u32;
        f32::from_bits(if ordered >> 31 == 0 {
            !ordered
        } else {
            ordered ^ 1 << 31
        })
    }

    #[inline(always)]
    pub fn node(self) -> u32 {
        self.0 as u32
    }
}

/// What bounds one search.
pub(super) struct Bounds<F> {
    /// The nodes that it keeps.
    pub width: usize,
    /// It starts among the nodes before this one.
    pub linked: usize,
    /// It gives up after it has scored so many nodes.
    pub max_visits: usize,
    /// Or after it has scored the neighbours of so many.
    pub max_expanded: usize,
    /// A node that it treats as absent.
    pub hidden: Option<u32>,
    /// Whether a node may be kept. The others are only passed through.
    pub admits: F,
}

/// The memory of a search, which the next one uses again.
pub(super) struct Beam {
    pub query: Query,
    /// The nodes that are kept. The farthest is on top.
    pub nearest: BinaryHeap<Near>,
    /// The nodes whose neighbours were scored.
    pub expanded: Vec<Near>,
    frontier: BinaryHeap<Reverse<Near>>,
    /// A bit for each node, which is set for those of `visited`.
    marks: Vec<u64>,
    visited: Vec<u32>,
}

impl Beam {
    pub fn new(index: &Index) -> Self {
        Self {
            query: Query::default(),
            nearest: BinaryHeap::new(),
            expanded: Vec::new(),
            frontier: BinaryHeap::new(),
            marks: vec![0; index.node_count().div_ceil(64)],
            visited: Vec::new(),
        }
    }

    /// Searches for `self.query`, and says whether it came to an end within its visits.
    #[inline(always)]
    pub fn search(&mut self, index: &Index, bounds: Bounds<impl Fn(u32) -> bool>) -> bool {
        for node in self.visited.drain(..) {
            self.marks[node as usize / 64] = 0;
        }
        self.nearest.clear();
        self.expanded.clear();
        self.frontier.clear();
        if let Some(hidden) = bounds.hidden {
            self.visit(hidden);
        }
        let mut scored = self.visited.len();
        // They are spread over old and new nodes, since the new ones may lie elsewhere.
        for node in (0..bounds.linked).step_by(bounds.linked / ENTRY_NODES + 1) {
            self.visit(node as u32);
        }

        let mut limit = Near(u64::MAX);
        while self.visited.len() <= bounds.max_visits && self.expanded.len() <= bounds.max_expanded
        {
            index.codes.prefetch(&self.visited[scored..]);
            for &node in &self.visited[scored..] {
                let near = Near::new(index.codes.distance(&self.query, node), node);
                if near >= limit {
                    continue;
                }
                self.frontier.push(Reverse(near));
                prefetch(&index.neighbours[node as usize]);
                if !(bounds.admits)(node) {
                    continue;
                }
                if self.nearest.len() < bounds.width {
                    self.nearest.push(near);
                } else if let Some(mut farthest) = self.nearest.peek_mut() {
                    *farthest = near;
                }
                if self.nearest.len() == bounds.width {
                    limit = self.nearest.peek().copied().unwrap_or(limit);
                }
            }
            scored = self.visited.len();

            let Some(Reverse(next)) = self.frontier.pop().filter(|&Reverse(next)| next <= limit)
            else {
                return true;
            };
            self.expanded.push(next);
            for &node in &index.neighbours[next.node() as usize] {
                if node == NO_INDEX {
                    break;
                }
                self.visit(node);
            }
        }
        false
    }

    #[inline(always)]
    fn visit(&mut self, node: u32) {
        let word = &mut self.marks[node as usize / 64];
        let bit = 1 << (node % 64);
        if *word & bit == 0 {
            *word |= bit;
            self.visited.push(node);
        }
    }
}
