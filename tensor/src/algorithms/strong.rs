//! Strongly connected components, by Tarjan's algorithm with an explicit stack.

use super::{Graph, SparseGraph, on_device, renumber, serial};
use crate::backend::{GraphProgram, Monitor, NO_INDEX};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::tuning::{NODES_PER_CHECK, WORK_PER_VISITED};

const UNSEEN: u32 = NO_INDEX;
/// Later than any time, so that an edge into a finished component changes nothing.
const FINISHED: u32 = NO_INDEX - 1;

/// A node whose edges are being followed.
struct Visit<'a> {
    node: u32,
    /// When it was reached.
    time: u32,
    edges: &'a [u32],
}

/// The component of each node, numbered in the order of their first nodes.
pub fn strong_components(runtime: &Runtime<'_>, graph: SparseGraph<'_>) -> Result<Vec<u32>> {
    let monitor = runtime.monitor();
    let work = serial(WORK_PER_VISITED);
    let found = on_device(
        runtime,
        GraphProgram::StrongComponents,
        graph,
        work,
        |device| device.strong_components(graph.csr, monitor),
    )?;
    let graph = Graph::new(graph);
    let mut components = match found {
        Some(components) => components,
        None => tarjan(graph.node_count(), |node| graph.neighbours(node), monitor)?,
    };
    renumber(&mut components);
    Ok(components)
}

/// The component of each node. No edge leads to one with a higher number. The progress is the nodes
/// that were reached.
pub fn tarjan<'a>(
    node_count: usize,
    neighbours: impl Fn(u32) -> &'a [u32],
    monitor: Monitor<'_>,
) -> Result<Vec<u32>> {
    let mut components = vec![NO_INDEX; node_count];
    // The earliest open node that each is known to reach.
    let mut earliest = vec![UNSEEN; node_count];
    let mut open = Vec::new();
    let mut path: Vec<Visit<'_>> = Vec::new();
    let mut clock = 0;
    let mut count = 0;
    for root in 0..node_count as u32 {
        let mut next = (earliest[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = next.take() {
                if (clock as usize).is_multiple_of(NODES_PER_CHECK) {
                    monitor.report(clock as usize)?;
                }
                earliest[node as usize] = clock;
                open.push(node);
                path.push(Visit {
                    node,
                    time: clock,
                    edges: neighbours(node),
                });
                clock += 1;
            }
            let Some(visit) = path.last_mut() else {
                break;
            };
            let node = visit.node as usize;
            let mut least = earliest[node];
            // An edge to a new node is looked at again when that is done.
            while let [other, rest @ ..] = visit.edges {
                if earliest[*other as usize] == UNSEEN {
                    next = Some(*other);
                    break;
                }
                least = least.min(earliest[*other as usize]);
                visit.edges = rest;
            }
            earliest[node] = least;
            if next.is_some() {
                continue;
            }

            if least == visit.time {
                while earliest[node] != FINISHED {
                    let member = open.pop().expect("the node itself is open") as usize;
                    components[member] = count;
                    earliest[member] = FINISHED;
                }
                count += 1;
            }
            path.pop();
        }
    }
    Ok(components)
}
