//! Links new nodes into the graph: each is searched for, and gets edges to and from some nodes on the way.

use rayon::prelude::*;

use super::beam::{Beam, Bounds, Near};
use super::codes::Query;
use super::{Index, Neighbours};
use crate::backend::{Monitor, NO_INDEX};
use crate::error::Result;
use crate::simd::vectorized;
use crate::tuning::{
    INDEX_DEGREE, INSERTION_BEAM, NODES_PER_INSERTED, PRUNED_DEGREE, PRUNING_FACTOR,
};

impl Index {
    /// Links the nodes from `first` on. Batches double from one node, since new nodes may be far
    /// from all old ones, and must then find each other.
    pub(super) fn link_from(&mut self, first: usize, monitor: Monitor<'_>) -> Result<()> {
        let max_batch = self.node_count() / NODES_PER_INSERTED + 1;
        let mut linked = first;
        while linked < self.node_count() {
            monitor.report(linked - first)?;
            let len = ((linked - first) / 2 + 1).min(max_batch);
            let batch = linked..self.node_count().min(linked + len);
            let choose = |beam: &mut Beam, node: usize| -> Result<Neighbours> {
                monitor.check()?;
                Ok(self.search_neighbours(node as u32, linked, beam))
            };
            let nodes = batch.clone().into_par_iter();
            let lists: Vec<Neighbours> = nodes
                .map_init(|| Beam::new(self), choose)
                .collect::<Result<_>>()?;
            self.neighbours[batch.clone()].copy_from_slice(&lists);

            let mut back_edges = Vec::new();
            for (node, list) in (linked as u32..).zip(&lists) {
                back_edges.extend(present(list).map(|neighbour| [neighbour, node]));
            }
            back_edges.par_sort_unstable();
            let extend = |edges: &[[u32; 2]]| -> Result<(u32, Neighbours)> {
                monitor.check()?;
                let [node, _] = edges[0];
                let old = present(&self.neighbours[node as usize]);
                let all = old.chain(edges.iter().map(|&[_, target]| target));
                Ok((node, self.chosen_among(node, all.collect())))
            };
            let runs = back_edges.par_chunk_by(|[a, _], [b, _]| a == b);
            for (node, list) in runs.map(extend).collect::<Result<Vec<_>>>()? {
                self.neighbours[node as usize] = list;
            }
            linked = batch.end;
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
                    hidden: None,
                    admits: |_| true,
                };
                beam.search(self, bounds);
                self.pruned(&mut beam.expanded, &mut beam.query)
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
