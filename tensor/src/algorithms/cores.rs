//! Core numbers, by peeling off the nodes of least degree, one level after another.

use rayon::prelude::*;

use super::{Graph, SparseGraph, on_device, serial};
use crate::backend::{GraphProgram, Monitor};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::tuning::{NODES_PER_CHECK, WORK_PER_PEELED};

/// For each node of a symmetric graph, the greatest k for which it is in a subgraph whose degrees
/// are all k or more. The progress is the nodes that were peeled off.
pub fn core_numbers(runtime: &Runtime<'_>, graph: SparseGraph<'_>) -> Result<Vec<u32>> {
    let monitor = runtime.monitor();
    let work = serial(WORK_PER_PEELED);
    let found = on_device(runtime, GraphProgram::Cores, graph, work, |device| {
        device.core_numbers(graph.csr, monitor)
    })?;
    found.map_or_else(|| peel(Graph::new(graph), monitor), Ok)
}

fn peel(graph: Graph<'_>, monitor: Monitor<'_>) -> Result<Vec<u32>> {
    // A degree never falls below the present level, so it ends as the core number.
    let nodes = graph.nodes().into_par_iter().with_min_len(NODES_PER_CHECK);
    let mut degrees: Vec<u32> = nodes.map(|node| graph.simple_degree(node)).collect();
    let mut remaining = Vec::from_iter(graph.nodes());
    let mut peeling = Vec::new();
    let mut done: usize = 0;

    while let Some(level) = remaining.iter().map(|&node| degrees[node as usize]).min() {
        peeling.extend(
            remaining
                .iter()
                .filter(|&&node| degrees[node as usize] == level),
        );
        while let Some(node) = peeling.pop() {
            if done.is_multiple_of(NODES_PER_CHECK) {
                monitor.report(done)?;
            }
            done += 1;
            for &neighbour in graph.neighbours(node) {
                let degree = &mut degrees[neighbour as usize];
                if *degree == level + 1 {
                    peeling.push(neighbour);
                }
                *degree -= u32::from(*degree > level);
            }
        }
        remaining.retain(|&node| degrees[node as usize] > level);
    }
    Ok(degrees)
}
