//! A query's rows as the edges of a graph: from its first variable to its second.

use rayon::prelude::*;

use super::Query;
use super::candidates::warm;
use super::pattern::Goal;
use super::run::{Run, SHARE, finished};
use super::search::Search;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::store::{Atom, Id};
use crate::types::VariableNode;

/// The candidates whose records are asked for at once.
const BATCH: usize = 64;

pub struct Edges {
    /// The two ends of each edge. `_held` or `links` keeps them alive.
    pub ends: Vec<[Id; 2]>,
    /// For each edge, the link that holds both ends, if each has exactly one.
    pub links: Option<Vec<Atom>>,
    /// Whether a link may come twice.
    pub may_repeat_links: bool,
    pub(super) _held: Vec<Atom>,
}

fn only_clause(goal: &Goal) -> Option<usize> {
    match goal {
        Goal::Match(clause) => Some(*clause),
        Goal::All(goals) if goals.len() == 1 => only_clause(&goals[0]),
        _ => None,
    }
}

impl Query {
    /// With the key of weights, one edge for each link of each different row; else one for each row.
    pub(crate) fn edges(&self, context: &mut Context, key: Option<&Atom>) -> Result<Edges> {
        let prepared = self.prepare(context)?;
        let run = prepared.run(context);
        let pattern = &*prepared.pattern;
        if pattern.columns < 2 {
            return Err(Error::WrongOperand {
                operation: "a sparse matrix",
                expected: "a pattern with a variable for the rows and one for the columns",
                got: format!(
                    "one with {}",
                    ["none", "a single variable"][pattern.columns]
                ),
            });
        }
        let is_plain = run.has_one_copy
            && pattern.always.is_none()
            && !prepared.may_repeat()
            && !self.is_limited();
        match only_clause(&pattern.root).filter(|&clause| pattern.holds_both_ends(clause)) {
            Some(clause) if is_plain && pattern.clauses[clause].term.is_simple() => {
                run.list_edges(context, clause)
            }
            _ => self.search_edges(context, key),
        }
    }
}

impl Run<'_> {
    /// Each candidate of a lone clause is one edge or none, so no rows are made, and no end is counted.
    fn list_edges(&self, context: &mut Context, clause: usize) -> Result<Edges> {
        let mut links = Search::new(self, context).candidates(clause, self.first_start(clause));
        let (term, mut ends) = (&self.pattern.clauses[clause].term, Vec::new());
        ends.par_extend(rayon::iter::repeat_n(None, links.len()));
        let shares = links
            .par_chunks(4 * SHARE)
            .zip(ends.par_chunks_mut(4 * SHARE));
        finished(shares.try_for_each_init(
            || context.fork(),
            |context, (links, ends)| {
                self.check(context)?;
                let mut search = Search::new(self, context);
                for (batch, ends) in links.chunks(BATCH).zip(ends.chunks_mut(BATCH)) {
                    warm(batch);
                    for (link, ends) in batch.iter().zip(ends) {
                        if !search.may_take(clause, link) {
                            continue;
                        }
                        search.each_fit(term, link, &mut |search| {
                            *ends = search.bound[0]
                                .zip(search.bound[1])
                                .map(<[Id; 2]>::from)
                                .filter(|ends| !ends.iter().any(|end| end.ty().is_a(VariableNode)));
                            Ok(())
                        })?;
                    }
                }
                Ok(())
            },
        ))?;
        if ends.par_iter().any(Option::is_none) {
            let mut fits = ends.iter().map(Option::is_some);
            links.retain(|_| fits.next() == Some(true));
        }
        let ends = ends.into_iter().flatten().collect();
        Ok(Edges {
            ends,
            links: Some(links),
            may_repeat_links: false,
            _held: Vec::new(),
        })
    }
}
