//! The cycle collector: trial deletion, which runs while other threads keep going.
//!
//! Only a mutation can close a cycle, so every cycle contains a [`Compound`] that was assigned a
//! container. Those are the candidates. A collection has four steps:
//!
//! 1. Gather everything that the candidates reach.
//! 2. Find the roots: nodes whose reference count exceeds their references from gathered nodes.
//! 3. Mark what the roots reach.
//! 4. Empty the unmarked compounds. That breaks their cycles, and reference counting frees them.
//!
//! The compounds stay locked from step 2 on. Another thread can then only move a reference down
//! immutable edges, which form no cycle. Step 2 reads the counts in topological order of those
//! edges, so it sees such a reference at the parent or at the child.

use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::compound::Content;
use super::{Compound, Value};
use crate::tuning::MIN_COLLECTION_INTERVAL;

struct Candidates {
    compounds: Vec<Weak<Compound>>,
    /// The length at which to collect. It grows with the live data, which keeps the cost linear.
    threshold: usize,
}

/// This is static because values belong to no interpreter, and a cycle may span several.
static CANDIDATES: Mutex<Candidates> = Mutex::new(Candidates {
    compounds: Vec::new(),
    threshold: MIN_COLLECTION_INTERVAL,
});

/// Adds a candidate, and collects if there are enough of them.
pub(super) fn watch(compound: &Arc<Compound>) {
    let mut candidates = CANDIDATES.lock();
    candidates.compounds.push(Arc::downgrade(compound));
    if candidates.compounds.len() < candidates.threshold {
        return;
    }
    let mut batch = std::mem::take(&mut candidates.compounds);
    drop(candidates);

    let live_size = Graph::reachable_from(&batch).break_dead_cycles();
    batch.retain(|compound| compound.strong_count() > 0);

    let mut candidates = CANDIDATES.lock();
    candidates.threshold = batch.len() + MIN_COLLECTION_INTERVAL.max(live_size / 2);
    candidates.compounds.append(&mut batch);
}

/// The lock of a node, if it is a compound that no other thread has locked.
type Lock<'a> = Option<MutexGuard<'a, Content>>;

fn try_lock(node: &Value) -> Lock<'_> {
    match node {
        Value::Compound(compound) | Value::Values(compound) => compound.content.try_lock(),
        _ => None,
    }
}

/// Visits the references of a node that never change.
fn visit_immutable_children(node: &Value, mut visit: impl FnMut(&Value)) {
    match node {
        Value::Pair(pair) => {
            for half in &pair.original {
                visit(half);
            }
            if let Some(overlay) = pair.overlay.get() {
                visit(&Value::Compound(overlay.clone()));
            }
        }
        Value::Closure(closure) => closure.captured.iter().for_each(visit),
        _ => {}
    }
}

/// The containers that the candidates reach. A node is named by its index in `nodes`.
#[derive(Default)]
struct Graph {
    nodes: Vec<Value>,
    by_address: HashMap<usize, usize>,
}

/// The edges of a [`Graph`], in compressed sparse row (CSR) form.
struct Edges {
    starts: Vec<usize>,
    targets: Vec<usize>,
}

impl Edges {
    fn children(&self, node: usize) -> &[usize] {
        &self.targets[self.starts[node]..self.starts[node + 1]]
    }
}

impl Graph {
    /// A breadth-first search from the candidates.
    fn reachable_from(candidates: &[Weak<Compound>]) -> Graph {
        let mut graph = Graph::default();
        for compound in candidates.iter().filter_map(Weak::upgrade) {
            graph.add(&Value::Compound(compound));
        }

        let mut next = 0;
        while let Some(node) = graph.nodes.get(next).cloned() {
            visit_immutable_children(&node, |child| graph.add(child));
            if let Some(content) = try_lock(&node) {
                for child in &content.items {
                    graph.add(child);
                }
            }
            next += 1;
        }
        graph
    }

    fn add(&mut self, value: &Value) {
        if let Some(address) = value.container_address() {
            self.by_address.entry(address).or_insert_with(|| {
                self.nodes.push(value.clone());
                self.nodes.len() - 1
            });
        }
    }

    fn find(&self, value: &Value) -> Option<usize> {
        self.by_address.get(&value.container_address()?).copied()
    }

    /// Empties the compounds that nothing outside reaches. Returns the size of what is still alive.
    fn break_dead_cycles(self) -> usize {
        let mut locks: Vec<Lock<'_>> = self.nodes.iter().map(try_lock).collect();
        let edges = self.edges(&locks);

        let mut is_live = vec![false; self.nodes.len()];
        let mut pending = self.roots(&edges, &locks);
        while let Some(node) = pending.pop() {
            if !is_live[node] {
                is_live[node] = true;
                pending.extend(edges.children(node));
            }
        }

        let mut live_size = 0;
        let mut garbage: Vec<Content> = Vec::new();
        for (lock, is_live) in locks.iter_mut().zip(is_live) {
            match lock {
                Some(content) if is_live => live_size += 1 + content.items.len() / 8,
                Some(content) => garbage.push(std::mem::take(content)),
                None => live_size += usize::from(is_live),
            }
        }

        // Dropping a value may run any code, so the locks go first.
        drop(locks);
        drop(garbage);
        live_size
    }

    /// A node has either immutable edges or edges under its lock, never both.
    fn edges(&self, locks: &[Lock<'_>]) -> Edges {
        let mut starts = vec![0];
        let mut targets = Vec::new();
        for (node, lock) in self.nodes.iter().zip(locks) {
            visit_immutable_children(node, |child| targets.extend(self.find(child)));
            if let Some(content) = lock {
                targets.extend(content.items.iter().filter_map(|child| self.find(child)));
            }
            starts.push(targets.len());
        }
        Edges { starts, targets }
    }

    /// The nodes that are referenced from outside. Kahn's algorithm visits them parents first.
    fn roots(&self, edges: &Edges, locks: &[Lock<'_>]) -> Vec<usize> {
        let count = self.nodes.len();
        // Each node starts with one reference, which is that of `self.nodes`.
        let mut inner_references = vec![1; count];
        let mut unvisited_parents = vec![0_usize; count];
        for (node, lock) in locks.iter().enumerate() {
            for &child in edges.children(node) {
                inner_references[child] += 1;
                unvisited_parents[child] += usize::from(lock.is_none());
            }
        }

        let mut roots = Vec::new();
        let mut ready: Vec<usize> = (0..count)
            .filter(|&node| unvisited_parents[node] == 0)
            .collect();
        while let Some(node) = ready.pop() {
            fence(Ordering::Acquire);
            if self.nodes[node].reference_count() != Some(inner_references[node]) {
                roots.push(node);
            }
            if locks[node].is_some() {
                continue;
            }
            for &child in edges.children(node) {
                unvisited_parents[child] -= 1;
                if unvisited_parents[child] == 0 {
                    ready.push(child);
                }
            }
        }
        roots
    }
}
