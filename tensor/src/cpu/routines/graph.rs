//! Breadth-first search with a queue, and connected components by union-find.

use crate::backend::{Monitor, NO_INDEX};
use crate::buffer::Csr;
use crate::error::Result;
use crate::tuning::CHUNK_LEN;

pub(super) fn bfs(graph: &Csr, sources: &[u32], monitor: Monitor<'_>) -> Result<Vec<u32>> {
    let mut distances = vec![NO_INDEX; graph.height()];
    for &source in sources {
        distances[source as usize] = 0;
    }

    let neighbours = &graph.columns()[..];
    let mut queue = sources.to_vec();
    let mut visited = 0;
    while let Some(&node) = queue.get(visited) {
        if visited % CHUNK_LEN == 0 {
            monitor.report(visited)?;
        }
        for &neighbour in &neighbours[graph.row(node as usize)] {
            if distances[neighbour as usize] == NO_INDEX {
                distances[neighbour as usize] = distances[node as usize] + 1;
                queue.push(neighbour);
            }
        }
        visited += 1;
    }
    Ok(distances)
}

/// The lesser root always becomes the parent, so each tree's root is its least node.
pub(super) fn components(graph: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>> {
    let neighbours = &graph.columns()[..];
    let mut parents: Vec<u32> = (0..graph.height() as u32).collect();
    for node in 0..graph.height() {
        if node % CHUNK_LEN == 0 {
            monitor.check()?;
        }
        for &neighbour in &neighbours[graph.row(node)] {
            let a = find_root(&mut parents, node as u32);
            let b = find_root(&mut parents, neighbour);
            parents[a.max(b) as usize] = a.min(b);
        }
    }

    // A parent comes before its children, so it already points to its root.
    for node in 0..parents.len() {
        parents[node] = parents[parents[node] as usize];
    }
    Ok(parents)
}

/// Finds with path halving.
fn find_root(parents: &mut [u32], mut node: u32) -> u32 {
    while parents[node as usize] != node {
        let grandparent = parents[parents[node as usize] as usize];
        parents[node as usize] = grandparent;
        node = grandparent;
    }
    node
}
