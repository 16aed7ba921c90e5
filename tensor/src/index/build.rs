//! Links new nodes into the graph: each is searched for, and gets edges to and from some nodes on the way.

use std::ops::Range;

use rayon::prelude::*;

use super::beam::{Beam, Bounds, Near};
use super::codes::Query;
use super::{Index, Neighbours};
use crate::backend::{GraphProgram, Monitor, NO_INDEX};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::simd::vectorized;
use crate::tuning::{
    INDEX_DEGREE, INSERTION_BEAM, MAX_CANDIDATES, MIN_GPU_INSERTIONS, NODES_PER_INSERTED,
    PRUNED_DEGREE, PRUNING_FACTOR,
};

impl Index {
    /// Links the nodes from `first` on. Batches double from one node, since new nodes may be far
    /// from all old ones, and must then find each other.
    pub(super) fn link_from(&mut self, first: usize, runtime: &Runtime<'_>) -> Result<()> {
        let max_batch = self.node_count() / NODES_PER_INSERTED + 1;
        let mut batches = Vec::new();
        let mut linked = first;
        while linked < self.node_count() {
            let len = ((linked - first) / 2 + 1).min(max_batch);
            batches.push(linked..self.node_count().min(linked + len));
            linked += len;
        }

        let monitor = runtime.monitor();
        // Pruning costs about as much as the search.
        let work = match self.node_count() - first {
            ..MIN_GPU_INSERTIONS => 0,
            count => self.work_of(2 * count, INSERTION_BEAM),
        };
        let found = runtime.on_device(GraphProgram::Index, work, &self.vectors(), |device| {
            device.link(self.proximity_graph(), &batches, monitor)
        })?;
        if let Some(words) = found {
            self.neighbours
                .edit()
                .as_flattened_mut()
                .copy_from_slice(&words);
            return Ok(());
        }
        for batch in batches {
            monitor.report(batch.start - first)?;
            self.link_batch(batch, monitor)?;
        }
        Ok(())
    }

    fn link_batch(&mut self, batch: Range<usize>, monitor: Monitor<'_>) -> Result<()> {
        let choose = |beam: &mut Beam, node: usize| -> Result<Neighbours> {
            monitor.check()?;
            Ok(self.search_neighbours(node as u32, batch.start, beam))
        };
        let nodes = batch.clone().into_par_iter();
        let lists: Vec<Neighbours> = nodes
            .map_init(|| Beam::new(self), choose)
            .collect::<Result<_>>()?;

        let mut back_edges = Vec::new();
        for (node, list) in (batch.start as u32..).zip(&lists) {
            back_edges.extend(present(list).map(|neighbour| [neighbour, node]));
        }
        back_edges.par_sort_unstable();
        let extend = |edges: &[[u32; 2]]| -> Result<(u32, Neighbours)> {
            monitor.check()?;
            let [node, _] = edges[0];
            let old = present(&self.neighbours[node as usize]);
            let new = edges.iter().take(MAX_CANDIDATES - INDEX_DEGREE);
            let all = old.chain(new.map(|&[_, target]| target));
            Ok((node, self.chosen_among(node, all.collect())))
        };
        let runs = back_edges.par_chunk_by(|[a, _], [b, _]| a == b);
        let extended = runs.map(extend).collect::<Result<Vec<_>>>()?;

        let neighbours = self.neighbours.edit();
        neighbours[batch].copy_from_slice(&lists);
        for (node, list) in extended {
            neighbours[node as usize] = list;
        }
        Ok(())
    }

    fn search_neighbours(&self, node: u32, linked: usize, beam: &mut Beam) -> Neighbours {
        vectorized(
            #[inline(always)]
            || {
                self.codes.aim_at(node, &mut beam.query);
                let bounds = Bounds {
                    width: INSERTION_BEAM,
                    linked,
                    max_visits: usize::MAX,
                    max_expanded: usize::MAX,
                    hidden: None,
                    admits: |_| true,
                };
                beam.search(self, bounds);
                let earliest = beam.expanded.len().saturating_sub(MAX_CANDIDATES);
                self.pruned(&mut beam.expanded[earliest..], &mut beam.query)
            },
        )
    }

    /// All of the candidates but the node itself, if they fit.
    pub(super) fn chosen_among(&self, node: u32, mut candidates: Vec<u32>) -> Neighbours {
        candidates.sort_unstable();
        candidates.dedup();
        candidates.retain(|&candidate| candidate != node);
        if candidates.len() <= INDEX_DEGREE {
            let mut list = [NO_INDEX; INDEX_DEGREE];
            list[..candidates.len()].copy_from_slice(&candidates);
            return list;
        }
        vectorized(
            #[inline(always)]
            || {
                let mut query = Query::default();
                self.codes.prefetch(&candidates);
                self.codes.aim_at(node, &mut query);
                let mut scored = Vec::with_capacity(candidates.len());
                for &candidate in &candidates {
                    scored.push(Near::new(self.codes.distance(&query, candidate), candidate));
                }
                self.pruned(&mut scored, &mut query)
            },
        )
    }

    /// Robust pruning: from the nearest on, a candidate is kept unless a kept one is nearer to it. So
    /// the edges point in different directions, and the only one to a far cluster stays. Free places
    /// go to the candidates that no kept one is much nearer to.
    #[inline(always)]
    fn pruned(&self, candidates: &mut [Near], query: &mut Query) -> Neighbours {
        candidates.sort_unstable();
        let mut list = [NO_INDEX; INDEX_DEGREE];
        let mut len = 0;
        let mut spares = Vec::new();
        'candidates: for candidate in &*candidates {
            self.codes.aim_at(candidate.node(), query);
            let mut is_spare = false;
            for &kept in &list[..len] {
                let distance = self.codes.distance(query, kept);
                if PRUNING_FACTOR * distance < candidate.distance() {
                    continue 'candidates;
                }
                is_spare |= distance <= candidate.distance();
            }
            if is_spare {
                spares.push(candidate.node());
                continue;
            }
            list[len] = candidate.node();
            len += 1;
            if len == INDEX_DEGREE {
                break;
            }
        }
        for (place, spare) in list[..PRUNED_DEGREE].iter_mut().skip(len).zip(spares) {
            *place = spare;
        }
        list
    }
}

fn present(list: &Neighbours) -> impl Iterator<Item = u32> {
    list.iter().copied().take_while(|&node| node != NO_INDEX)
}
