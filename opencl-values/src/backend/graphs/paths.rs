//! Launches `distances.cl` and `walks.cl`.

use tensor::backend::{PathTree, SparseGraph, WalkRule};
use tensor::{Monitor, NO_INDEX, Result, Vector};

use super::launch::{Kernels, Out, RoundLimit, download, download_vector, operands, refusal};
use crate::tuning::{RELAXATIONS_PER_CHECK, STEPS_PER_LAUNCH};

impl Kernels {
    pub fn shortest_paths(
        &self,
        given: SparseGraph<'_>,
        sources: &[u32],
        wants_paths: bool,
        monitor: Monitor<'_>,
    ) -> Result<PathTree> {
        monitor.report(0)?;
        let graph = &self.graph(given.csr)?;
        let lengths = self.weights(given.weights)?;
        let lengths = lengths.as_deref();
        let distances = &self.filled(graph.node_count, f64::INFINITY)?;
        let stamps = &self.filled(graph.node_count, 0_u32)?;
        let mut frontier = self.frontier(graph)?;
        let starts = self.upload(sources)?;
        let operands = operands![
            graph,
            &frontier,
            sources.len(),
            &starts,
            Out(distances),
            Out(stamps)
        ];
        self.run("start_at", sources.len(), operands)?;
        frontier.round += 1;

        let mut limit = RoundLimit::new(graph);
        while !frontier.is_empty()? {
            limit.spend_passes(RELAXATIONS_PER_CHECK, monitor)?;
            for _ in 0..RELAXATIONS_PER_CHECK {
                let operands = operands![graph, &frontier, lengths, Out(distances), Out(stamps)];
                self.run("relax", graph.team_items(), operands)?;
                frontier.round += 1;
            }
        }

        let mut tree = PathTree {
            distances: download(distances, graph.node_count)?,
            predecessors: Vec::new(),
        };
        if wants_paths {
            let nearest = &self.filled(graph.node_count, u64::MAX)?;
            let predecessors = &self.filled(graph.node_count, NO_INDEX)?;
            let has_empty_edge = &self.flag()?;
            for is_second in [false, true] {
                let operands = operands![
                    graph,
                    is_second,
                    lengths,
                    distances,
                    Out(nearest),
                    Out(predecessors),
                    has_empty_edge
                ];
                self.run("find_predecessors", graph.team_items(), operands)?;
            }
            if has_empty_edge.is_raised()? {
                return Err(refusal(self.device(), "an edge adds nothing to its path").into());
            }
            tree.predecessors = download(predecessors, graph.node_count)?;
        }
        Ok(tree)
    }

    pub fn random_walks(
        &self,
        given: SparseGraph<'_>,
        starts: &[u32],
        rule: WalkRule,
        monitor: Monitor<'_>,
    ) -> Result<Vector<u32>> {
        let graph = &self.graph(given.csr)?;
        let weights = self.weights(given.weights)?;
        let mut cumulative = None;
        if let Some(weights) = &weights {
            let sums = cumulative.insert(self.buffer::<f64>(graph.entry_count)?);
            self.run(
                "add_up",
                graph.node_count,
                operands![graph, weights, Out(sums)],
            )?;
        }

        let count = starts.len();
        if count > tensor::limits::MAX_EXTENT {
            return Err(refusal(self.device(), "the walks are too many").into());
        }
        let len = count * (rule.steps + 1);
        let nodes = &self.buffer::<u32>(len)?;
        nodes.upload(0, bytemuck::cast_slice(starts))?;
        let positions = &self.filled(count, 0_u64)?;
        let [back, near, far] = rule.acceptance();
        for first in (0..rule.steps).step_by(STEPS_PER_LAUNCH) {
            nodes.block.wait(self.device())?;
            monitor.report(first)?;
            let end = rule.steps.min(first + STEPS_PER_LAUNCH);
            let operands = operands![
                graph,
                weights.as_deref(),
                cumulative.as_ref(),
                back,
                near,
                far,
                rule.seed,
                count,
                first,
                end,
                Out(positions),
                Out(nodes)
            ];
            self.run("walk", count, operands)?;
        }
        download_vector(nodes, len)
    }
}
