//! Finds the link of each edge, where a pattern has several clauses or branches.
//!
//! The pattern is compiled again with further variables, which name what the clauses with both ends
//! match. The branches of a disjunction share these variables, and the members of a conjunction do not.

use std::sync::Arc;

use super::candidates::DataClause;
use super::edges::Edges;
use super::pattern::Goal;
use super::plan::Planner;
use super::reuse::with_definitions;
use super::run::finished;
use super::search::Search;
use super::term::Term;
use super::{Groundings, Pattern, Prepared, Query};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::stack::deep;
use crate::store::scope::{Parts, Variable};
use crate::store::{Atom, ByContent, rows};
use crate::types::VariableNode;

/// A clause that holds both ends, and which of the further variables names its match.
struct Carrier {
    clause: usize,
    slot: usize,
}

impl Pattern {
    pub(super) fn holds_both_ends(&self, clause: usize) -> bool {
        [0, 1]
            .iter()
            .all(|end| self.clauses[clause].variables.contains(end))
    }

    /// Gives the goal's carriers slots from `first` on, and returns the first that is still free.
    fn find_carriers(&self, goal: &Goal, first: usize, carriers: &mut Vec<Carrier>) -> usize {
        let mut free = first;
        match goal {
            &Goal::Match(clause) if self.holds_both_ends(clause) => {
                carriers.push(Carrier {
                    clause,
                    slot: first,
                });
                free += 1;
            }
            Goal::All(goals) | Goal::Sequence(goals) => {
                for member in goals {
                    free = deep(|| self.find_carriers(member, free, carriers));
                    if free > first && matches!(goal, Goal::Sequence(_)) {
                        break;
                    }
                }
            }
            Goal::Any(goals) | Goal::First(goals) => {
                for branch in goals {
                    free = free.max(deep(|| self.find_carriers(branch, first, carriers)));
                }
            }
            _ => {}
        }
        free
    }

    /// The pattern of a query with `slots` more columns, which name its carriers' matches.
    fn naming_links(context: &mut Context, query: &Atom, slots: usize) -> Result<Self> {
        let parts = Parts::of(query)?;
        let body = with_definitions(context, parts.body)?;
        let mut variables = parts.variables(&body)?;
        let first_slot = variables.len();
        for slot in 0..slots {
            variables.push(Variable::untyped(Atom::node(
                VariableNode,
                &format!("the link {slot} of an edge"),
            )?));
        }
        let mut pattern = Self::compile(variables, &body, Vec::new(), query.is_stored())?;
        let mut carriers = Vec::new();
        pattern.find_carriers(&pattern.root, first_slot, &mut carriers);
        for Carrier { clause, slot } in carriers {
            let term = std::mem::replace(&mut pattern.clauses[clause].term, Term::Variable(slot));
            pattern.clauses[clause] =
                DataClause::new(Term::Named(slot, Box::new(term)), &pattern.variables);
        }
        Ok(pattern)
    }
}

impl Prepared {
    /// The solutions that agree with one of these rows of its first columns.
    fn extend_rows(&self, context: &mut Context, rows: &Groundings) -> Result<Groundings> {
        let run = self.run(context);
        let steps = Planner::new(&run).plan(&run.pattern.root);
        let mut extended = Groundings {
            width: run.pattern.columns,
            ..Groundings::default()
        };
        for row in rows.iter() {
            let mut search = Search::new(&run, context);
            for (variable, atom) in row.iter().enumerate() {
                if !atom.same_content(&run.pattern.variables[variable].node) {
                    search.bind(variable, atom.id());
                }
            }
            finished(search.solve(&steps, &mut |search| {
                search.append_row(&mut extended.cells);
                extended.rows += 1;
                Ok(())
            }))?;
        }
        Ok(extended)
    }
}

/// The link that carries the weight, among those that one solution matched with both ends.
fn weighted_link<'a>(links: &[&'a Atom], key: &Atom) -> Result<Option<&'a Atom>> {
    let mut weighted = links
        .iter()
        .filter(|link| links.len() > 1 && rows::is_owner(link, key));
    let Some(&first) = weighted.next() else {
        return Ok(links.first().copied());
    };
    match weighted.find(|&&link| link != first) {
        None => Ok(Some(first)),
        Some(other) => Err(Error::WrongOperand {
            operation: "a weighted matrix",
            expected: "one link with a weight in each match, or a SequentialAnd that has it first",
            got: format!(
                "weights on both {} and {}",
                first.excerpt(),
                other.excerpt()
            ),
        }),
    }
}

impl Query {
    pub(super) fn search_edges(&self, context: &mut Context, key: Option<&Atom>) -> Result<Edges> {
        let plain = self.prepare(context)?;
        let columns = plain.pattern.columns;
        let slots = plain
            .pattern
            .find_carriers(&plain.pattern.root, 0, &mut Vec::new());
        let named = plain.with_pattern(Arc::new(Pattern::naming_links(
            context,
            self.as_atom(),
            slots,
        )?));
        let mut rows = if self.is_limited() {
            let first_rows = self.groundings(context)?;
            named.extend_rows(context, &first_rows)?
        } else {
            named.groundings(context)?
        };
        rows.retain(|row| !row[..2].iter().any(|end| end.is_a(VariableNode)));
        if !named.run(context).has_one_copy {
            for atom in &mut rows.cells {
                *atom = context.space().find(atom).unwrap_or_else(|| atom.clone());
            }
        }

        let may_repeat = plain.may_repeat();
        let mut seen_rows = foldhash::HashMap::<Vec<ByContent>, Vec<Option<&Atom>>>::default();
        let mut ends = Vec::with_capacity(rows.rows);
        let mut links = Vec::with_capacity(rows.rows);
        let mut has_one_link_each = slots > 0;
        let mut matched = Vec::new();
        for row in rows.iter() {
            matched.clear();
            matched.extend(row[columns..].iter().filter(|link| link.is_link()));
            let link = match key {
                Some(key) => weighted_link(&matched, key)?,
                None => matched
                    .first()
                    .copied()
                    .filter(|first| matched.iter().all(|link| link == first)),
            };
            has_one_link_each &= link.is_some();
            if may_repeat {
                let earlier = seen_rows
                    .entry(row[..columns].iter().cloned().map(ByContent).collect())
                    .or_default();
                if earlier.contains(&link) {
                    continue;
                }
                earlier.push(link);
                // Without weights a row counts once, however many branches find it.
                if key.is_none() && earlier.len() > 1 {
                    has_one_link_each = false;
                    continue;
                }
            }
            ends.push([row[0].id(), row[1].id()]);
            links.extend(link.cloned());
        }
        let links = has_one_link_each.then_some(links);
        Ok(Edges {
            ends,
            links,
            may_repeat_links: true,
            _held: rows.cells,
        })
    }
}
