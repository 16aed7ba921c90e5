//! A query's rows as the edges of a graph: from its first variable to its second.

use rayon::prelude::*;

use super::Prepared;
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
    /// The two ends of each row. `_held` or `links` keeps them alive.
    pub ends: Vec<[Id; 2]>,
    /// For each row, the link that holds both ends, if the pattern has a clause for one.
    pub links: Option<Vec<Atom>>,
    _held: Vec<Atom>,
}

/// Other patterns in the space match too, but their variables are no nodes of a graph.
fn are_data(ends: &[Id; 2]) -> bool {
    !ends.iter().any(|end| end.ty().is_a(VariableNode))
}

fn only_clause(goal: &Goal) -> Option<usize> {
    match goal {
        Goal::Match(clause) => Some(*clause),
        Goal::All(goals) if goals.len() == 1 => only_clause(&goals[0]),
        _ => None,
    }
}

impl Prepared {
    /// One edge for each different row.
    pub fn edges(&self, context: &mut Context) -> Result<Edges> {
        let (run, pattern) = (self.run(context), &*self.pattern);
        if pattern.columns < 2 {
            return Err(Error::WrongOperand {
                operation: "a sparse matrix",
                expected: "a pattern with a variable for the rows and one for the columns",
                got: format!("one with {}", ["none", "a single variable"][pattern.columns]),
            });
        }
        let holds_both = |&clause: &usize| {
            [0, 1].iter().all(|it| pattern.clauses[clause].variables.contains(it))
        };
        let is_plain = run.has_one_copy && pattern.always.is_none() && !self.may_repeat();
        match only_clause(&pattern.root).filter(holds_both) {
            Some(clause) if is_plain && pattern.clauses[clause].term.is_simple() => {
                run.list_edges(context, clause)
            }
            _ => self.search_edges(
                context,
                &Vec::from_iter((0..pattern.clauses.len()).filter(holds_both)),
            ),
        }
    }

    fn search_edges(&self, context: &mut Context, clauses: &[usize]) -> Result<Edges> {
        let (run, mut rows) = (self.run(context), self.groundings(context)?);
        rows.retain(|row| are_data(&[row[0].id(), row[1].id()]));
        if self.may_repeat() {
            rows = rows.distinct();
        }
        if !run.has_one_copy {
            rows.cells
                .iter_mut()
                .for_each(|atom| *atom = run.space.find(atom).unwrap_or_else(|| atom.clone()));
        }
        let link_of = |context: &mut Context, row: &[Atom]| {
            let mut search = Search::new(&run, context);
            row.iter().enumerate().for_each(|(variable, atom)| search.bind(variable, atom.id()));
            clauses.iter().find_map(|&clause| search.look_up(&run.pattern.clauses[clause].term))
        };
        let cells = rows.cells.par_chunks(rows.width).with_min_len(SHARE);
        let links = cells.map_init(|| context.fork(), link_of).collect();
        let ends = rows.iter().map(|row| [row[0].id(), row[1].id()]).collect();
        Ok(Edges { ends, links, _held: rows.cells })
    }
}

impl Run<'_> {
    /// Each candidate of a lone clause is one edge or none, so no rows are made, and no end is counted.
    fn list_edges(&self, context: &mut Context, clause: usize) -> Result<Edges> {
        let mut links = Search::new(self, context).candidates(clause, self.first_start(clause));
        let (term, mut ends) = (&self.pattern.clauses[clause].term, Vec::new());
        ends.par_extend(rayon::iter::repeat_n(None, links.len()));
        let shares = links.par_chunks(4 * SHARE).zip(ends.par_chunks_mut(4 * SHARE));
        finished(shares.try_for_each_init(
            || context.fork(),
            |context, (links, ends)| {
                self.check(context)?;
                let mut search = Search::new(self, context);
                for (batch, ends) in links.chunks(BATCH).zip(ends.chunks_mut(BATCH)) {
                    warm(batch);
                    for (link, ends) in batch.iter().zip(ends) {
                        search.each_fit(term, link, &mut |search| {
                            *ends = search.bound[0]
                                .zip(search.bound[1])
                                .map(<[Id; 2]>::from)
                                .filter(are_data);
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
        Ok(Edges { ends, links: Some(links), _held: Vec::new() })
    }
}
