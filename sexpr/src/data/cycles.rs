//! Frees the cycles that reference counts cannot, while other threads keep running.
//!
//! Only a change can close a cycle, so every cycle holds a [`Compound`] that was given a container.
//! Those are watched. A collection gathers all that they reach, and subtracts the references among
//! the gathered nodes from their counts. What is left comes from outside, and keeps alive all that
//! it leads to. The other containers are emptied, which breaks their cycles.
//!
//! Containers stay locked meanwhile, so another thread can only move a reference down the
//! unchangeable edges, which form no cycle. Counts are read parents first, so such a reference
//! is always seen somewhere.

use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::compound::Content;
use super::{Compound, Value};

const MIN_INTERVAL: usize = 1024;

struct Watched {
    containers: Vec<Weak<Compound>>,
    /// The length at which to collect. It grows with the live data, which keeps the cost linear.
    limit: usize,
}

static WATCHED: Mutex<Watched> = Mutex::new(Watched {
    containers: Vec::new(),
    limit: MIN_INTERVAL,
});

pub(super) fn watch(container: &Arc<Compound>) {
    let mut watched = WATCHED.lock();
    watched.containers.push(Arc::downgrade(container));
    if watched.containers.len() < watched.limit {
        return;
    }
    let mut suspects = std::mem::take(&mut watched.containers);
    drop(watched);
    let live_size = Graph::reachable_from(&suspects).break_dead_cycles();
    suspects.retain(|suspect| suspect.strong_count() > 0);
    let mut watched = WATCHED.lock();
    watched.limit = suspects.len() + MIN_INTERVAL.max(live_size / 2);
    watched.containers.append(&mut suspects);
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Value>,
    by_address: HashMap<usize, usize>,
}

/// Visits the references that never change.
fn fixed_children(node: &Value, mut visit: impl FnMut(&Value)) {
    match node {
        Value::Pair(pair) => {
            pair.original.iter().for_each(&mut visit);
            if let Some(overlay) = pair.overlay.get() {
                visit(&Value::Compound(overlay.clone()));
            }
        }
        Value::Closure(closure) => closure.captured.iter().for_each(visit),
        _ => {}
    }
}

fn try_lock(node: &Value) -> Option<parking_lot::MutexGuard<'_, Content>> {
    match node {
        Value::Compound(it) | Value::Values(it) => it.content.try_lock(),
        _ => None,
    }
}

impl Graph {
    fn reachable_from(suspects: &[Weak<Compound>]) -> Graph {
        let mut graph = Graph::default();
        suspects
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|it| graph.add(&Value::Compound(it)));
        let mut next = 0;
        while let Some(node) = graph.nodes.get(next).cloned() {
            fixed_children(&node, |child| graph.add(child));
            if let Some(content) = try_lock(&node) {
                content.items.iter().for_each(|child| graph.add(child));
            }
            next += 1;
        }
        graph
    }

    fn add(&mut self, value: &Value) {
        if let Some((address, _)) = value.container() {
            self.by_address.entry(address).or_insert_with(|| {
                self.nodes.push(value.clone());
                self.nodes.len() - 1
            });
        }
    }

    fn find(&self, value: &Value) -> Option<usize> {
        self.by_address.get(&value.container()?.0).copied()
    }

    /// Returns the size of what is still alive.
    fn break_dead_cycles(self) -> usize {
        let count = self.nodes.len();
        let mut locks: Vec<_> = self.nodes.iter().map(try_lock).collect();
        // A node has either fixed edges or locked ones, never both.
        let (mut edges, mut starts) = (Vec::new(), vec![0]);
        let (mut inner_references, mut unread_parents) = (vec![0; count], vec![0_usize; count]);
        for (node, lock) in self.nodes.iter().zip(&locks) {
            let start = edges.len();
            fixed_children(node, |child| edges.extend(self.find(child)));
            edges[start..]
                .iter()
                .for_each(|&child| unread_parents[child] += 1);
            edges.extend(
                lock.iter()
                    .flat_map(|it| &it.items)
                    .filter_map(|child| self.find(child)),
            );
            starts.push(edges.len());
        }
        edges.iter().for_each(|&child| inner_references[child] += 1);
        let children = |node: usize| &edges[starts[node]..starts[node + 1]];

        let mut held = Vec::new();
        let mut ready: Vec<_> = (0..count)
            .filter(|&node| unread_parents[node] == 0)
            .collect();
        while let Some(node) = ready.pop() {
            fence(Ordering::Acquire);
            // One reference is the graph's own.
            if self.nodes[node]
                .container()
                .is_some_and(|it| it.1 != inner_references[node] + 1)
            {
                held.push(node);
            }
            for &child in children(node).iter().filter(|_| locks[node].is_none()) {
                unread_parents[child] -= 1;
                if unread_parents[child] == 0 {
                    ready.push(child);
                }
            }
        }

        let (mut live, mut live_size) = (vec![false; count], 0);
        while let Some(node) = held.pop() {
            if !std::mem::replace(&mut live[node], true) {
                live_size += 1 + locks[node].as_ref().map_or(0, |it| it.items.len() / 8);
                held.extend(children(node));
            }
        }
        let dead = locks.iter_mut().zip(live).filter(|(_, live)| !live);
        let contents: Vec<Content> = dead
            .filter_map(|(lock, _)| lock.as_deref_mut().map(std::mem::take))
            .collect();
        drop(locks);
        drop(contents);
        live_size
    }
}
