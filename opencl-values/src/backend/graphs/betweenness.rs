//! Launches `betweenness.cl`, for one team's worth of sources after another.

use std::sync::Arc;

use tensor::backend::SparseGraph;
use tensor::{Monitor, Result};

use super::launch::{
    DeviceGraph, Kernels, Out, RoundLimit, TEAM_SIZE, download, operands, refusal,
};
use crate::device::{Buffer, Operand};

/// What the searches of all batches share.
struct Searches<'a> {
    kernels: &'a Kernels,
    graph: DeviceGraph,
    /// The transposed graph.
    reversed: DeviceGraph,
    lengths: Option<Lengths>,
    /// For each node and lane, its paths, and later what each of those passes on.
    numbers: Buffer,
    /// For each piece and lane.
    sums: Buffer,
    monitor: Monitor<'a>,
}

struct Lengths {
    of_entries: Arc<Buffer>,
    /// For each entry of the transposed graph, its place among those.
    order: Arc<Buffer>,
    /// For each node and lane.
    distances: Buffer,
    tolerance: f64,
}

impl Kernels {
    pub fn betweenness(
        &self,
        given: SparseGraph<'_>,
        tolerance: f64,
        sources: &[u32],
        monitor: Monitor<'_>,
    ) -> Result<Option<Vec<f64>>> {
        let graph = self.graph(given.csr)?;
        let node_count = graph.node_count;
        let mut lengths = None;
        if let Some(weights) = given.weights {
            lengths = Some(Lengths {
                of_entries: self.resident(weights)?,
                order: self.resident(&given.csr.transposed()?.permutation)?,
                distances: self.buffer::<f64>(node_count * TEAM_SIZE)?,
                tolerance,
            });
        }
        let is_own_reverse = given.is_symmetric && lengths.is_none();
        let searches = Searches {
            kernels: self,
            reversed: self.graph(if is_own_reverse {
                given.csr
            } else {
                &given.csr.transposed()?.csr
            })?,
            lengths,
            numbers: self.buffer::<f64>(node_count * TEAM_SIZE)?,
            sums: self.buffer::<f64>(graph.team_items())?,
            graph,
            monitor,
        };

        let totals = self.filled(node_count, 0.0_f64)?;
        for (batch, sources) in sources.chunks(TEAM_SIZE).enumerate() {
            monitor.report(batch * TEAM_SIZE)?;
            if !searches.add_dependencies(sources, &totals)? {
                return Ok(None);
            }
        }
        Ok(Some(download(&totals, node_count)?))
    }
}

impl Searches<'_> {
    /// The parameters `LENGTHS`, after the graph.
    fn operands(&self, graph: &DeviceGraph) -> Vec<Operand> {
        match &self.lengths {
            Some(lengths) => operands![
                graph,
                &lengths.of_entries,
                &lengths.distances,
                lengths.tolerance
            ],
            None => operands![graph, Operand::Null, Operand::Null, 0.0],
        }
    }

    fn empty_masks(&self) -> crate::Result<Buffer> {
        self.kernels.filled(self.graph.node_count, 0_u32)
    }

    /// Adds masks to `seen`, and says whether they have any lane.
    fn note(&self, masks: &Buffer, seen: &Buffer, limit: &mut RoundLimit) -> Result<bool> {
        limit.spend_passes(2, self.monitor)?;
        let has_any = self.kernels.flag()?;
        let count = self.graph.node_count;
        self.kernels
            .run("note", count, operands![count, masks, Out(seen), &has_any])?;
        Ok(has_any.is_raised()?)
    }

    /// Finds the distances from the sources, and returns how many edges of shortest paths lead into each node.
    fn count_parents(
        &self,
        lengths: &Lengths,
        sources: &Buffer,
        limit: &mut RoundLimit,
    ) -> Result<Buffer> {
        let Self { kernels, graph, .. } = self;
        let seen = self.empty_masks()?;
        let mut masks = sources.duplicate(0..sources.size)?;
        while self.note(&masks, &seen, limit)? {
            let next = self.empty_masks()?;
            let operands = operands![
                graph,
                &lengths.of_entries,
                Out(&lengths.distances),
                &masks,
                Out(&next)
            ];
            kernels.run("relax", graph.team_items(), operands)?;
            masks = next;
        }

        let parents = kernels.filled(graph.node_count * TEAM_SIZE, 0_u32)?;
        let has_empty_edge = kernels.flag()?;
        let operands = operands![self.operands(graph), Out(&parents), &has_empty_edge];
        kernels.run("count_parents", graph.team_items(), operands)?;
        if has_empty_edge.is_raised()? {
            return Err(refusal(kernels.device(), "an edge adds nothing to its path").into());
        }
        Ok(parents)
    }

    /// The masks of each level, of which the last are empty, and those of all.
    fn find_levels(&self, sources: &[u32]) -> Result<(Vec<Buffer>, Buffer)> {
        let Self { kernels, graph, .. } = self;
        let distances = self.lengths.as_ref().map(|lengths| &lengths.distances);
        if let Some(distances) = distances {
            distances.fill(crate::ElementType::F64.encode(f64::INFINITY.into())?)?;
        }
        let mut masks = self.empty_masks()?;
        let starts = kernels.upload(sources)?;
        let operands = operands![
            sources.len(),
            &starts,
            Out(&masks),
            Out(&self.numbers),
            distances.map(Out)
        ];
        kernels.run("start_at", sources.len(), operands)?;

        let limit = &mut RoundLimit::new(graph);
        let parents = self
            .lengths
            .as_ref()
            .map(|lengths| self.count_parents(lengths, &masks, limit))
            .transpose()?;
        let seen = self.empty_masks()?;
        let mut levels = Vec::new();
        while self.note(&masks, &seen, limit)? {
            let next = self.empty_masks()?;
            if let Some(parents) = &parents {
                let operands = operands![self.operands(graph), Out(parents), &masks, Out(&next)];
                kernels.run("release", graph.team_items(), operands)?;
            } else {
                kernels.run(
                    "spread",
                    graph.team_items(),
                    operands![graph, &masks, &seen, Out(&next)],
                )?;
            }
            levels.push(std::mem::replace(&mut masks, next));
        }
        levels.push(masks);
        Ok((levels, seen))
    }

    /// Says whether all counts of paths were finite.
    fn add_dependencies(&self, sources: &[u32], totals: &Buffer) -> Result<bool> {
        let Self {
            kernels,
            numbers,
            sums,
            ..
        } = self;
        let (levels, seen) = self.find_levels(sources)?;
        let has_overflowed = kernels.flag()?;
        let pull = |level: usize, is_back: bool| {
            let graph = if is_back { &self.graph } else { &self.reversed };
            let others = &levels[if is_back { level + 1 } else { level - 1 }];
            let order = self
                .lengths
                .as_ref()
                .filter(|_| !is_back)
                .map(|lengths| &*lengths.order);
            let operands = operands![
                self.operands(graph),
                order,
                &levels[level],
                others,
                numbers,
                Out(sums)
            ];
            kernels.run("pull", graph.team_items(), operands)?;
            let operands = operands![
                graph,
                is_back,
                &levels[level],
                Out(numbers),
                Out(sums),
                &has_overflowed
            ];
            kernels.run("finish_level", graph.team_items(), operands)
        };
        for level in 1..levels.len() - 1 {
            pull(level, false)?;
        }
        for level in (1..levels.len() - 1).rev() {
            pull(level, true)?;
        }
        let count = self.graph.node_count;
        kernels.run(
            "add_dependencies",
            count,
            operands![count, &seen, &levels[0], sums, Out(totals)],
        )?;
        Ok(!has_overflowed.is_raised()?)
    }
}
