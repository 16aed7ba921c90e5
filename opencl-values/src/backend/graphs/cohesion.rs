//! Launches `cores.cl`, `strong.cl` and `triangles.cl`.

use tensor::{Csr, Monitor, NO_INDEX, Result};

use super::launch::{Kernels, Out, RoundLimit, download, operands};
use crate::tuning::{ROUNDS_PER_CHECK, TRIANGLE_GROUPS};

impl Kernels {
    pub fn core_numbers(&self, csr: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>> {
        monitor.report(0)?;
        let graph = &self.graph(csr)?;
        let degrees = &self.buffer::<u32>(graph.node_count)?;
        self.run(
            "count_degrees",
            graph.node_count,
            operands![graph, Out(degrees)],
        )?;

        let mut frontier = self.frontier(graph)?;
        let levels = &self.filled(3, 0_u32)?;
        let next_levels = &self.upload(&[0, NO_INDEX, NO_INDEX])?;
        let mut limit = RoundLimit::new(graph);
        // The level becomes `NO_INDEX` when no node is left.
        while levels.element::<u32>(frontier.round % 3)? != NO_INDEX {
            limit.spend(ROUNDS_PER_CHECK, monitor)?;
            for _ in 0..ROUNDS_PER_CHECK {
                let operands = operands![
                    graph,
                    &frontier,
                    Out(degrees),
                    Out(levels),
                    Out(next_levels)
                ];
                self.run("peel", graph.team_items(), operands)?;
                frontier.round += 1;
            }
        }
        Ok(download(degrees, graph.node_count)?)
    }

    pub fn strong_components(&self, csr: &Csr, monitor: Monitor<'_>) -> Result<Vec<u32>> {
        monitor.report(0)?;
        let graph = &self.graph(csr)?;
        let classes = &self.buffer::<u64>(graph.node_count)?;
        let from = &self.buffer::<u32>(graph.node_count)?;
        let to = &self.buffer::<u32>(graph.node_count)?;
        let mut limit = RoundLimit::new(graph);
        for pass in 0.. {
            let has_more = self.flag()?;
            let operands = operands![
                graph,
                pass == 0,
                Out(classes),
                Out(from),
                Out(to),
                &has_more
            ];
            self.run("start_pass", graph.node_count, operands)?;
            if !has_more.is_raised()? {
                break;
            }
            loop {
                limit.spend_passes(2, monitor)?;
                let has_changed = self.flag()?;
                self.run(
                    "spread",
                    graph.team_items(),
                    operands![graph, classes, Out(from), Out(to), &has_changed],
                )?;
                if !has_changed.is_raised()? {
                    break;
                }
            }
        }
        Ok(download(from, graph.node_count)?)
    }

    pub fn triangles(&self, csr: &Csr, monitor: Monitor<'_>) -> Result<Vec<u64>> {
        monitor.report(0)?;
        let graph = &self.graph(csr)?;
        let forward = &self.buffer::<u32>(graph.entry_count)?;
        let lens = &self.filled(graph.node_count, 0_u32)?;
        self.run(
            "list_forward",
            graph.team_items(),
            operands![graph, Out(forward), Out(lens)],
        )?;

        let counts = &self.filled(graph.node_count, 0_u64)?;
        let items = graph.node_count.min(TRIANGLE_GROUPS) * self.launcher.group_size();
        self.launcher.run(
            "count_triangles",
            items,
            operands![graph, forward, lens, Out(counts)],
        )?;
        Ok(download(counts, graph.node_count)?)
    }
}
