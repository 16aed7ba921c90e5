//! Breadth-first search and union-find.

use super::{Cpu, SHARE};
use crate::error::Result;
use crate::formula::library::{Pace, Structure};
use crate::value::Vector;

pub fn distances(graph: &Structure, sources: &[u32], pace: Pace<'_>) -> Result<Vector<u32>> {
    let (mut distances, mut queue, mut visited) =
        (vec![u32::MAX; graph.height()], sources.to_vec(), 0);
    sources
        .iter()
        .for_each(|&source| distances[source as usize] = 0);
    while let Some(&node) = queue.get(visited) {
        if visited % SHARE == 0 {
            pace(visited)?;
        }
        for &neighbour in &graph.columns[graph.row(node as usize)] {
            if distances[neighbour as usize] == u32::MAX {
                distances[neighbour as usize] = distances[node as usize] + 1;
                queue.push(neighbour);
            }
        }
        visited += 1;
    }
    Ok(distances.into())
}

/// Halves the path on the way.
fn root(parents: &mut [u32], mut node: u32) -> u32 {
    while parents[node as usize] != node {
        parents[node as usize] = parents[parents[node as usize] as usize];
        node = parents[node as usize];
    }
    node
}

impl Cpu<'_> {
    pub(super) fn join_trees(self, graph: &Structure) -> Result<Vector<u32>> {
        let mut parents = Vec::from_iter(0..graph.height() as u32);
        for row in 0..graph.height() {
            if row % SHARE == 0 {
                self.check()?;
            }
            for &column in &graph.columns[graph.row(row)] {
                let (a, b) = (root(&mut parents, row as u32), root(&mut parents, column));
                parents[a.max(b) as usize] = a.min(b);
            }
        }
        // A parent comes before its children.
        (0..parents.len()).for_each(|node| parents[node] = parents[parents[node] as usize]);
        Ok(parents.into())
    }
}
