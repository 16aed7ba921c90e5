//! Launches `index.cl`.

use std::ops::Range;

use tensor::backend::{BeamSearch, ProximityGraph};
use tensor::tuning::{INDEX_DEGREE, MAX_CANDIDATES};
use tensor::{Monitor, Vector};

use super::launch::{Kernels, Out, download, download_vector, operands, refusal};
use crate::Result;
use crate::device::Operand;

/// A key has 30 bits for its node.
const MAX_NODES: usize = 1 << 30;
/// A search counts its steps in 16 bits.
const MAX_STEPS: usize = 0xffff;
/// The local memory of a group, besides its query and its lists.
const FIXED_LOCAL_BYTES: usize = 8 << 10;

impl Kernels {
    fn run_groups(&self, kernel: &str, groups: usize, operands: Vec<Operand>) -> Result<()> {
        self.launcher
            .program
            .launch(kernel, operands, groups, INDEX_DEGREE)
    }

    /// Refuses an index whose query, with so many bytes more, does not fit in local memory.
    fn check_room(&self, graph: ProximityGraph<'_>, more_bytes: usize) -> Result<()> {
        let bytes = FIXED_LOCAL_BYTES + query_bytes(graph) + more_bytes;
        if bytes as u64 > self.device().info().local_memory || node_count(graph) > MAX_NODES {
            return Err(refusal(self.device(), "the index or its beam is too large"));
        }
        Ok(())
    }

    pub fn search(&self, graph: ProximityGraph<'_>, search: BeamSearch<'_>) -> Result<Vec<u64>> {
        let node_count = node_count(graph);
        // The list also has the nodes that may not be kept. Their share varies from place to place.
        let passed =
            (search.width * (node_count - search.member_count)).div_ceil(search.member_count);
        let capacity = search.width + 2 * passed + 2 * INDEX_DEGREE;
        let list_bytes = 2 * capacity * size_of::<u64>();
        self.check_room(graph, list_bytes)?;

        let codes = &self.resident(graph.codes)?;
        let terms = &self.resident(graph.terms)?;
        let neighbours = &self.resident(graph.neighbours)?;
        let members = &self.resident(search.members)?;
        let queries = &self.upload(search.codes)?;
        let query_terms = &self.upload(search.terms)?;
        let query_count = search.terms.len();
        let results = &self.buffer::<u64>(query_count * search.result_count)?;
        // The CPU gives a search up after as many visits as there are members.
        let max_steps = MAX_STEPS
            .min(search.member_count / INDEX_DEGREE)
            .min(search.max_expanded);
        let operands = operands![
            operands![
                codes,
                graph.stride / 16,
                terms,
                neighbours,
                node_count,
                members
            ],
            operands![
                search.width,
                max_steps,
                queries,
                query_terms,
                search.result_count,
                Out(results)
            ],
            operands![
                Operand::LocalBytes(query_bytes(graph)),
                Operand::LocalBytes(list_bytes),
                capacity
            ],
        ];
        self.run_groups("search", query_count, operands)?;
        download(results, query_count * search.result_count)
    }

    pub fn link(
        &self,
        graph: ProximityGraph<'_>,
        batches: &[Range<usize>],
        monitor: Monitor<'_>,
    ) -> tensor::Result<Vector<u32>> {
        self.check_room(graph, 0)?;
        let codes = &self.resident(graph.codes)?;
        let terms = &self.resident(graph.terms)?;
        let neighbours = &self.upload(graph.neighbours)?;
        let has_failed = &self.flag()?;
        let run = |kernel: &str, groups: usize, more: Vec<Operand>| {
            let query = Operand::LocalBytes(query_bytes(graph));
            self.run_groups(
                kernel,
                groups,
                operands![
                    codes,
                    graph.stride / 16,
                    terms,
                    Out(neighbours),
                    more,
                    query
                ],
            )
        };
        for batch in batches {
            monitor.report(batch.start - batches[0].start)?;
            let linked = batch.start;
            let candidates = &self.buffer::<u64>(batch.len() * MAX_CANDIDATES)?;
            let counts = &self.buffer::<u32>(batch.len())?;
            run(
                "search_candidates",
                batch.len(),
                operands![linked, Out(candidates), Out(counts), has_failed],
            )?;
            let back_edges = self.launcher.table(batch.len() * INDEX_DEGREE, 2, false)?;
            run(
                "link_forward",
                batch.len(),
                operands![linked, candidates, counts, Out(&back_edges.ids)],
            )?;
            let back_edges = self.launcher.sort_by_first(back_edges)?;
            run(
                "link_back",
                back_edges.len,
                operands![linked, &back_edges.ids],
            )?;
        }
        if has_failed.is_raised()? {
            return Err(refusal(self.device(), "a search takes too many steps").into());
        }
        download_vector(neighbours, graph.neighbours.len())
    }
}

fn node_count(graph: ProximityGraph<'_>) -> usize {
    graph.neighbours.len() / INDEX_DEGREE
}

fn query_bytes(graph: ProximityGraph<'_>) -> usize {
    graph.stride * size_of::<i16>()
}
