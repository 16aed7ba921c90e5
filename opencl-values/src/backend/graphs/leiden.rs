//! Launches `leiden.cl`. The edges of each level stay here, and the host numbers the communities and parts.

use std::sync::Arc;

use rayon::prelude::*;
use tensor::backend::{LeidenLevel, LeidenPhase, SparseGraph};
use tensor::tuning::{LEIDEN_BATCHES, MAX_SWEEPS, NODES_PER_MOVE};
use tensor::{Csr, NO_INDEX, Result};

use super::launch::{DeviceGraph, Frontier, Kernels, Out, download, operands};
use crate::device::{Buffer, Operand};

pub struct Level {
    kernels: Kernels,
    graph: DeviceGraph,
    /// Whole numbers of 64 bits. Without them, each edge weighs 1.
    weights: Option<Buffer>,
}

/// The buffers of the batches of one phase.
struct Batches<'a> {
    level: &'a Level,
    frontier: Frontier,
    /// The slots of the nodes' tallies.
    keys: Buffer,
    sums: Buffer,
    choices: Buffer,
}

impl Kernels {
    fn upload_whole(&self, numbers: &[f64]) -> crate::Result<Buffer> {
        self.upload(
            &numbers
                .par_iter()
                .map(|&number| number as u64)
                .collect::<Vec<_>>(),
        )
    }
}

impl Level {
    pub fn first(kernels: Kernels, graph: SparseGraph<'_>) -> crate::Result<Self> {
        Ok(Self {
            graph: kernels.graph(graph.csr)?,
            weights: graph
                .weights
                .map(|weights| kernels.upload_whole(weights))
                .transpose()?,
            kernels,
        })
    }

    fn batches(&self) -> crate::Result<Batches<'_>> {
        let Self { kernels, graph, .. } = self;
        Ok(Batches {
            level: self,
            frontier: kernels.frontier(graph)?,
            keys: kernels.filled(2 * graph.entry_count, NO_INDEX)?,
            sums: kernels.filled(2 * graph.entry_count, 0_u64)?,
            choices: kernels.filled(graph.node_count, 0_u64)?,
        })
    }
}

impl Batches<'_> {
    /// Starts a kernel whose first parameters are `GRAPH` and `FRONTIER`.
    fn run(&self, kernel: &str, more: Vec<Operand>) -> crate::Result<()> {
        let Level { kernels, graph, .. } = self.level;
        let operands = operands![graph, &self.frontier, more];
        kernels.run(
            kernel,
            graph.node_count.max(graph.team_items() / LEIDEN_BATCHES),
            operands,
        )
    }

    /// The parameters of a kernel that reads the tallies.
    fn tallies(&self) -> Vec<Operand> {
        operands![&self.keys, &self.sums]
    }

    fn tally(&self, labels: &Buffer, communities: Option<&Buffer>) -> crate::Result<()> {
        let weights = self.level.weights.as_ref();
        self.run(
            "tally",
            operands![
                weights,
                labels,
                communities,
                Out(&self.keys),
                Out(&self.sums)
            ],
        )
    }

    fn finish(
        &mut self,
        communities: &Buffer,
        due: Option<&Buffer>,
        sweep: usize,
    ) -> crate::Result<()> {
        self.run(
            "tidy",
            operands![
                Out(&self.keys),
                Out(&self.sums),
                &self.choices,
                communities,
                due.map(Out),
                sweep
            ],
        )?;
        self.frontier.round += 1;
        Ok(())
    }
}

impl LeidenLevel for Level {
    fn entry_count(&self) -> usize {
        self.graph.entry_count
    }

    fn move_nodes(
        &self,
        phase: LeidenPhase<'_>,
        communities: &[u32],
        volumes: &[f64],
    ) -> Result<Vec<u32>> {
        let kernels = &self.kernels;
        let node_count = self.graph.node_count;
        let strengths = &kernels.upload_whole(phase.strengths)?;
        let communities = &kernels.upload(communities)?;
        let volumes = &kernels.upload_whole(volumes)?;
        let due = &kernels.filled(node_count, 0_u32)?;
        let mut batches = self.batches()?;
        for sweep in 0..MAX_SWEEPS {
            phase.monitor.check()?;
            let move_count = &kernels.filled(1, 0_u32)?;
            for batch in 0..LEIDEN_BATCHES {
                let choices = &batches.choices;
                batches.run(
                    "list_due",
                    operands![phase.seed, sweep, batch, Out(due), Out(choices)],
                )?;
                batches.tally(communities, None)?;
                batches.run(
                    "choose_moves",
                    operands![
                        batches.tallies(),
                        phase.price,
                        strengths,
                        communities,
                        volumes,
                        Out(choices)
                    ],
                )?;
                batches.run(
                    "apply_moves",
                    operands![
                        choices,
                        strengths,
                        Out(communities),
                        Out(volumes),
                        Out(move_count)
                    ],
                )?;
                batches.finish(communities, Some(due), sweep)?;
            }
            if move_count.element::<u32>(0)? as usize <= node_count / NODES_PER_MOVE {
                break;
            }
        }
        Ok(download(communities, node_count)?)
    }

    fn refine(
        &self,
        phase: LeidenPhase<'_>,
        communities: &[u32],
        volumes: &[f64],
    ) -> Result<Vec<u32>> {
        let Self {
            kernels,
            graph,
            weights,
        } = self;
        let strengths = &kernels.upload_whole(phase.strengths)?;
        let communities = &kernels.upload(communities)?;
        let volumes = &kernels.upload_whole(volumes)?;
        let parts = &kernels.upload(&Vec::from_iter(0..graph.node_count as u32))?;
        let is_joined = &kernels.filled(graph.node_count, 0_u32)?;
        let outward = &kernels.filled(graph.node_count, 0_u64)?;
        kernels.run(
            "weigh_inner_edges",
            graph.team_items(),
            operands![graph, weights.as_ref(), communities, Out(outward)],
        )?;

        let of_parts = || operands![phase.price, communities, volumes, strengths, outward];
        let mut batches = self.batches()?;
        for batch in 0..LEIDEN_BATCHES {
            let choices = &batches.choices;
            let of_batch = || operands![phase.seed, 0_usize, batch];
            batches.run("list_singles", operands![of_batch(), of_parts(), is_joined])?;
            batches.tally(parts, Some(communities))?;
            batches.run(
                "choose_parts",
                operands![batches.tallies(), of_parts(), Out(choices)],
            )?;
            let changed = operands![Out(parts), Out(strengths), Out(outward), Out(is_joined)];
            batches.run(
                "apply_joins",
                operands![of_batch(), batches.tallies(), choices, changed],
            )?;
            batches.finish(communities, None, 0)?;
        }
        Ok(download(parts, graph.node_count)?)
    }

    fn aggregate(&self, parts: &[u32], count: usize) -> Result<Arc<dyn LeidenLevel>> {
        let Self {
            kernels,
            graph,
            weights,
        } = self;
        let edges = kernels.launcher.table(graph.entry_count, 2, true)?;
        let parts = &kernels.upload(parts)?;
        let operands = operands![
            graph,
            edges.len,
            weights.as_ref(),
            parts,
            Out(&edges.ids),
            Out(edges.weights())
        ];
        kernels.run("list_edges", graph.team_items(), operands)?;
        let (edges, _) = kernels.launcher.group(edges)?;

        let offsets = kernels.buffer::<u32>(count + 1)?;
        kernels.run(
            "find_offsets",
            count + 1,
            operands![count, edges.len, &edges.ids, Out(&offsets)],
        )?;
        let column_bytes = edges.len * size_of::<u32>();
        let targets = edges.ids.duplicate(column_bytes..2 * column_bytes)?;
        Ok(Arc::new(Self {
            kernels: kernels.clone(),
            graph: kernels.graph_in(count, edges.len, offsets.into(), targets.into())?,
            weights: edges.weights,
        }))
    }

    fn download(&self) -> Result<(Csr, Vec<f64>)> {
        let graph = &self.graph;
        let offsets = download(&graph.offsets, graph.node_count + 1)?;
        let targets = download(&graph.targets, graph.entry_count)?;
        let weights = match &self.weights {
            Some(weights) => download::<u64>(weights, graph.entry_count)?,
            None => vec![1; graph.entry_count],
        };
        let csr = Csr::new(offsets.into(), targets.into(), graph.node_count);
        Ok((
            csr,
            weights.into_iter().map(|weight| weight as f64).collect(),
        ))
    }
}
