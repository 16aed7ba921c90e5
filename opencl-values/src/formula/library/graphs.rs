//! Launches breadth-first search and the joining of components, round by round.

use atomspace::Vector;
use atomspace::backend::{STRIDE, Structure};

use super::launch::{Library, MAX_GROUP, arguments, room};
use crate::{Array, ElementType, Result};

/// The levels that are searched before the host looks whether any nodes are left.
const LEVELS_AT_A_TIME: usize = 8;
/// `TEAM` of `graph.cl`.
const TEAM: usize = 32;

impl Library {
    pub(super) fn search_levels(
        &self,
        graph: &Structure,
        sources: &[u32],
        pace: &mut dyn FnMut(usize) -> atomspace::Result<()>,
    ) -> atomspace::Result<Vector<u32>> {
        let (nodes, program) = (
            graph.height(),
            self.program("graph.cl", ElementType::U32, &[])?,
        );
        let (starts, columns) = (
            &self.uploaded(&graph.starts)?,
            &self.uploaded(&graph.columns)?,
        );
        let (mut distances, mut queue) = (vec![u32::MAX; nodes], sources.to_vec());
        sources
            .iter()
            .for_each(|&source| distances[source as usize] = 0);
        queue.resize(nodes, 0);
        let count = sources.len() as u32;
        let [distances, queue, tail, front] =
            &[distances, queue, vec![count], vec![0, count]].map(Array::from);
        let items = (nodes * TEAM).min(8 * MAX_GROUP * self.device.info().compute_units);
        for distance in 1_usize.. {
            program.run(
                "visit_level",
                items,
                arguments![distances, queue, tail, front, starts, columns, distance],
            )?;
            program.run("advance_front", 1, arguments![front, tail])?;
            if distance % LEVELS_AT_A_TIME == 0 {
                let front = front.read::<u32>()?;
                if front[0] == front[1] {
                    break;
                }
                pace(front[0] as usize)?;
            }
        }
        Ok(distances.read()?)
    }

    /// Every tree joins another within two rounds, so there are at most 2 log2(nodes) of them.
    pub(super) fn join_trees(&self, graph: &Structure) -> Result<Vector<u32>> {
        let (nodes, steps, program) = (
            graph.height(),
            graph.steps(),
            self.program("graph.cl", ElementType::U32, &[])?,
        );
        let [marks, starts, columns] =
            [graph.marks(), &graph.starts, &graph.columns].map(|it| self.uploaded(it));
        let (marks, starts, columns) = (&marks?, &starts?, &columns?);
        let mut roots = Array::from(Vec::from_iter(0..nodes as u32));
        loop {
            let (mut parents, joins) = (roots.duplicate(), Array::from(vec![0_u32]));
            program.run(
                "join_trees",
                steps.div_ceil(STRIDE),
                arguments![&parents, &joins, &roots, marks, starts, columns, steps],
            )?;
            if joins.read::<u32>()?[0] == 0 {
                return roots.read();
            }
            for _ in 0..=nodes.ilog(16) {
                let lower = std::mem::replace(&mut parents, room(ElementType::U32, nodes)?);
                program.run("climb_trees", nodes, arguments![&parents, lower, nodes])?;
            }
            roots = parents;
        }
    }
}
