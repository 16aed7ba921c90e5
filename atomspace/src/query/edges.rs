//! Reads a query's rows as the edges of a graph, from its first variable to its second.
//!
//! A query of one simple clause takes the fast path here: each candidate is one edge or none, so no
//! rows are made. Any other goes through [`edge_links`](super::edge_links).

use rayon::prelude::*;

use super::compile::Goal;
use super::ids::{ClauseId, TableId, VariableId};
use super::run::{Flow, Run, Search, finish, prefetch_members};
use super::{EdgeRelation, Executor, Pattern, Query};
use crate::error::{Error, Result};
use crate::store::{Atom, Id};
use crate::tuning::{EDGE_BATCH, EDGE_CHUNK};
use crate::types::VariableNode;

/// The edges that a query found.
pub(crate) struct Edges {
    /// The source and the target of each edge. `links` or `_owners` keeps them alive.
    pub ends: Vec<[Id; 2]>,
    /// For each edge, the link that contains both ends, if each edge has exactly one.
    pub links: Option<Vec<Atom>>,
    /// Whether a link may come twice.
    pub may_repeat_links: bool,
    pub(super) _owners: Vec<Atom>,
}

/// The variables of an edge's source and target.
fn end_variables() -> [VariableId; 2] {
    [VariableId::new(0), VariableId::new(1)]
}

impl Pattern {
    pub(super) fn has_both_ends(&self, clause: ClauseId) -> bool {
        let variables = &self.clauses[clause].variables;
        end_variables().iter().all(|end| variables.contains(end))
    }
}

impl Query {
    /// The edges of this query. Each different row gives one. With the key of weights, it gives one
    /// for each link that it was found by.
    pub(crate) fn edges(&self, executor: &mut dyn Executor, key: Option<&Atom>) -> Result<Edges> {
        let prepared = self.prepare(executor)?;
        let pattern = &*prepared.pattern;
        if pattern.width < 2 {
            return Err(Error::WrongOperand {
                operation: "a sparse matrix",
                expected: "a pattern with a variable for the rows and one for the columns",
                got: ["one with none", "one with a single variable"][pattern.width].into(),
            });
        }

        let run = prepared.start_run(executor);
        if key.is_none() && !run.derived_terms().is_empty() {
            return self.unlinked_edges(executor);
        }
        match self.lone_edge_clause(&run) {
            Some(clause) => scan_edges(&run, executor, clause),
            None => self.search_edges(executor, key),
        }
    }

    /// The edges of a query that has derived facts, which have no links.
    fn unlinked_edges(&self, executor: &mut dyn Executor) -> Result<Edges> {
        let mut rows = self.groundings(executor)?.distinct();
        rows.retain(|row| !row[..2].iter().any(|end| end.is_a(VariableNode)));
        let mut owners = Vec::with_capacity(2 * rows.rows);
        for end in rows.iter().flat_map(|row| &row[..2]) {
            let is_own = executor.space().contains_directly(end);
            let copy = if is_own {
                None
            } else {
                executor.space().find(end)
            };
            owners.push(copy.unwrap_or_else(|| end.clone()));
        }
        Ok(Edges {
            ends: owners
                .chunks(2)
                .map(|ends| [ends[0].id(), ends[1].id()])
                .collect(),
            links: None,
            may_repeat_links: false,
            _owners: owners,
        })
    }

    /// The relation whose rows are this query's edges, if there is one.
    pub(crate) fn edge_relation(
        &self,
        executor: &mut dyn Executor,
    ) -> Result<Option<EdgeRelation>> {
        let prepared = self.prepare(executor)?;
        if prepared.pattern.width != 2 {
            return Ok(None);
        }
        let run = prepared.start_run(executor);
        Ok(self
            .lone_edge_clause(&run)
            .and_then(|clause| EdgeRelation::of(&run, clause)))
    }

    /// The query's only clause, if each link that it matches is one edge.
    fn lone_edge_clause(&self, run: &Run<'_>) -> Option<ClauseId> {
        let pattern = run.pattern;
        let clause = only_clause(&pattern.root)?;
        let is_plain = pattern.has_both_ends(clause)
            && pattern.clauses[clause].term.is_simple()
            && pattern.always.is_none()
            && !pattern.may_repeat()
            && run.has_unique_ids
            && run.derived_terms().is_empty()
            && self.limit.is_none();
        is_plain.then_some(clause)
    }
}

fn only_clause(goal: &Goal) -> Option<ClauseId> {
    match goal {
        Goal::Match(clause) => Some(*clause),
        Goal::All(goals) if goals.len() == 1 => only_clause(&goals[0]),
        _ => None,
    }
}

/// Matches all candidates of a clause, on all cores.
fn scan_edges(run: &Run<'_>, executor: &dyn Executor, clause: ClauseId) -> Result<Edges> {
    let mut links = run.candidates(clause, run.full_source(clause));
    let mut ends = Vec::new();
    ends.par_extend(rayon::iter::repeat_n(None, links.len()));

    let chunks = links
        .par_chunks(EDGE_CHUNK)
        .zip(ends.par_chunks_mut(EDGE_CHUNK));
    chunks.try_for_each_init(
        || executor.for_another_thread(),
        |executor, (links, ends)| {
            run.check_for_stop(executor.as_ref())?;
            let mut search = Search::new(run, executor.as_mut());
            finish(match_ends(&mut search, clause, links, ends))
        },
    )?;

    if ends.par_iter().any(Option::is_none) {
        let mut is_edge = ends.iter().map(Option::is_some);
        links.retain(|_| is_edge.next() == Some(true));
    }
    Ok(Edges {
        ends: ends.into_iter().flatten().collect(),
        links: Some(links),
        may_repeat_links: false,
        _owners: Vec::new(),
    })
}

/// Sets the ends of each link that is an edge. A variable node is the end of none.
fn match_ends(
    search: &mut Search<'_, '_>,
    clause: ClauseId,
    links: &[Atom],
    ends: &mut [Option<[Id; 2]>],
) -> Flow {
    let run = search.run;
    let term = &run.pattern.clauses[clause].term;
    for (batch, batch_ends) in links.chunks(EDGE_BATCH).zip(ends.chunks_mut(EDGE_BATCH)) {
        prefetch_members(batch);
        for (link, link_ends) in batch.iter().zip(batch_ends) {
            if !run.may_take(clause, link) {
                continue;
            }
            search.match_term(term, link, &mut |search| {
                let [source, target] = end_variables();
                if let (Some(source), Some(target)) = (search.bound[source], search.bound[target])
                    && !source.ty().is_a(VariableNode)
                    && !target.ty().is_a(VariableNode)
                {
                    *link_ends = Some([source, target]);
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}
