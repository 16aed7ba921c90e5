//! Triangles at each node, by the forward algorithm of Schank and Wagner.
//!
//! Nodes are ranked from the greatest degree, and each keeps only its neighbours of earlier ranks. So
//! every list is short, a triangle is found once, and the hubs' marks share a few cache lines.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Graph, SparseGraph, on_device};
use crate::backend::{GraphProgram, Monitor};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::tuning::{NODES_PER_CHECK, NODES_PER_TASK, WORK_PER_INTERSECTED};

/// The triangles that each node of a symmetric graph is in. The progress is the nodes that are done.
pub fn triangles(runtime: &Runtime<'_>, graph: SparseGraph<'_>) -> Result<Vec<f64>> {
    let monitor = runtime.monitor();
    let found = on_device(
        runtime,
        GraphProgram::Triangles,
        graph,
        WORK_PER_INTERSECTED,
        |device| device.triangles(graph.csr, monitor),
    )?;
    let counts = found.map_or_else(|| count_all(Graph::new(graph), monitor), Ok)?;
    Ok(counts.into_iter().map(|count| count as f64).collect())
}

/// For each node, the share of the pairs of its neighbours that have an edge, or 0 if there is no pair.
pub fn clustering(runtime: &Runtime<'_>, graph: SparseGraph<'_>) -> Result<Vec<f64>> {
    let mut shares = triangles(runtime, graph)?;
    let graph = Graph::new(graph);
    let nodes = shares.par_iter_mut().zip(graph.nodes());
    nodes
        .with_min_len(NODES_PER_CHECK)
        .for_each(|(share, node)| {
            if *share > 0.0 {
                let degree = f64::from(graph.simple_degree(node));
                *share /= degree * (degree - 1.0) / 2.0;
            }
        });
    Ok(shares)
}

fn count_all(graph: Graph<'_>, monitor: Monitor<'_>) -> Result<Vec<u64>> {
    let mut by_rank = Vec::from_iter(graph.nodes());
    by_rank.par_sort_by_key(|&node| Reverse(graph.entries(node).len()));
    let mut ranks = vec![0; by_rank.len()];
    for (rank, &node) in (0..).zip(&by_rank) {
        ranks[node as usize] = rank;
    }
    monitor.check()?;
    let (offsets, targets) = earlier_neighbours(graph, &by_rank, &ranks);
    let forward = Graph {
        offsets: &offsets,
        targets: &targets,
        weights: None,
    };

    let counts = Vec::from_iter(ranks.iter().map(|_| AtomicU64::new(0)));
    let next = AtomicUsize::new(0);
    let cores = (0..rayon::current_num_threads()).into_par_iter();
    cores.try_for_each(|_| -> Result<()> {
        let mut marks = vec![0; ranks.len()];
        loop {
            let first = next.fetch_add(NODES_PER_TASK, Relaxed);
            if first >= ranks.len() {
                return Ok(());
            }
            monitor.report(first)?;
            for rank in first..ranks.len().min(first + NODES_PER_TASK) {
                count_from(forward, rank as u32, &mut marks, &counts);
            }
        }
    })?;
    Ok(ranks
        .iter()
        .map(|&rank| counts[rank as usize].load(Relaxed))
        .collect())
}

/// The offsets and the targets of the forward graph, whose nodes are ranks.
fn earlier_neighbours(graph: Graph<'_>, by_rank: &[u32], ranks: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let lists_of = |nodes: &[u32]| {
        let mut lens = Vec::with_capacity(nodes.len());
        let mut targets = Vec::new();
        for &node in nodes {
            let start = targets.len();
            let all = graph
                .neighbours(node)
                .iter()
                .map(|&other| ranks[other as usize]);
            targets.extend(all.filter(|&rank| rank < ranks[node as usize]));
            targets[start..].sort_unstable();
            lens.push((targets.len() - start) as u32);
        }
        (lens, targets)
    };
    let parts: Vec<_> = by_rank.par_chunks(NODES_PER_TASK).map(lists_of).collect();

    let mut offsets = vec![0];
    let mut targets = Vec::with_capacity(graph.targets.len() / 2);
    for (lens, part) in parts {
        for len in lens {
            offsets.push(offsets[offsets.len() - 1] + len);
        }
        targets.extend(part);
    }
    (offsets, targets)
}

/// Counts the triangles whose last node this is. `marks` is all zeros before and after.
fn count_from(forward: Graph<'_>, node: u32, marks: &mut [u32], counts: &[AtomicU64]) {
    let neighbours = forward.neighbours(node);
    // The low bit marks a neighbour, and the other bits count its triangles.
    for &neighbour in neighbours {
        marks[neighbour as usize] = 1;
    }
    let mut total = 0;
    for &second in neighbours.iter().skip(1) {
        let mut found = 0;
        for &third in forward.neighbours(second) {
            let mark = &mut marks[third as usize];
            found += *mark & 1;
            *mark += 2 * (*mark & 1);
        }
        marks[second as usize] += 2 * found;
        total += u64::from(found);
    }
    for &neighbour in neighbours {
        let found = std::mem::take(&mut marks[neighbour as usize]) / 2;
        if found > 0 {
            counts[neighbour as usize].fetch_add(found.into(), Relaxed);
        }
    }
    if total > 0 {
        counts[node as usize].fetch_add(total, Relaxed);
    }
}
