//! Launches `graph.cl`, round by round: breadth-first search, and connected components.

use tensor::backend::MERGE_PATH_STRIDE;
use tensor::{Csr, Monitor, NO_INDEX};

use super::library::{Library, arguments, uninitialized};
use crate::backend::loop_bounds;
use crate::tuning::{BFS_GROUPS_PER_UNIT, BFS_LEVELS_PER_CHECK, GROUP_SIZE};
use crate::{Array, ElementType, Result};

/// `TEAM` of `graph.cl`: the work-items that share one node's edges.
const TEAM_SIZE: usize = 32;
/// The ancestors that one launch of `jump_pointers` climbs.
const JUMP_LENGTH: usize = 16;

impl Library {
    pub(super) fn bfs(
        &self,
        graph: &Csr,
        sources: &[u32],
        monitor: Monitor<'_>,
    ) -> tensor::Result<Array> {
        loop_bounds::check(self.device, "graph.cl", loop_bounds::bfs(graph))?;
        let file = self.file("graph.cl", ElementType::U32, &[])?;
        let offsets = &self.uploaded(graph.offsets())?;
        let columns = &self.uploaded(graph.columns())?;
        let node_count = graph.height();

        let mut distances = vec![NO_INDEX; node_count];
        for &source in sources {
            distances[source as usize] = 0;
        }
        let mut queue = sources.to_vec();
        queue.resize(node_count, 0);
        let distances = Array::from(distances);
        let queue = &Array::from(queue);
        let tail = &Array::from(vec![sources.len() as u32]);
        // The range of the queue that holds the present level.
        let frontier = &Array::from(vec![0, sources.len() as u32]);

        let max_items = BFS_GROUPS_PER_UNIT * GROUP_SIZE * self.device.info().compute_units;
        let item_count = (node_count * TEAM_SIZE).min(max_items);
        for level in 1_usize.. {
            file.run_items(
                "visit_level",
                item_count,
                arguments![&distances, queue, tail, frontier, offsets, columns, level],
            )?;
            file.run_items("advance_frontier", 1, arguments![frontier, tail])?;
            if level % BFS_LEVELS_PER_CHECK == 0 {
                let bounds = frontier.read::<u32>()?;
                if bounds[0] == bounds[1] {
                    break;
                }
                monitor.report(bounds[0] as usize)?;
            }
        }
        Ok(distances)
    }

    /// Every tree joins another within two rounds, so there are at most 2 log2(nodes) rounds.
    pub(super) fn components(&self, graph: &Csr) -> Result<Array> {
        let file = self.file("graph.cl", ElementType::U32, &[])?;
        let path = &self.uploaded(graph.merge_path())?;
        let offsets = &self.uploaded(graph.offsets())?;
        let columns = &self.uploaded(graph.columns())?;
        let node_count = graph.height();
        let steps = graph.merge_path_len();

        let mut roots = Array::from(Vec::from_iter(0..node_count as u32));
        loop {
            let mut parents = roots.duplicate();
            let has_hooked = Array::from(vec![0_u32]);
            let arguments =
                arguments![&parents, &has_hooked, &roots, path, offsets, columns, steps];
            file.run_items("hook_trees", steps.div_ceil(MERGE_PATH_STRIDE), arguments)?;
            if has_hooked.read::<u32>()?[0] == 0 {
                return Ok(roots);
            }
            for _ in 0..=node_count.ilog(JUMP_LENGTH) {
                let ancestors = uninitialized(ElementType::U32, node_count)?;
                file.run_items(
                    "jump_pointers",
                    node_count,
                    arguments![&ancestors, parents, node_count],
                )?;
                parents = ancestors;
            }
            roots = parents;
        }
    }
}
