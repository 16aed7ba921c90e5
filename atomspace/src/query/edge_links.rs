//! Finds the link of each edge, for a query with several clauses or branches.
//!
//! An *edge clause* is one that has both ends of the edge. The query is compiled again with extra
//! columns, which name the links that its edge clauses match. The branches of a disjunction share
//! these columns, and the members of a conjunction each get their own.

use super::compile::{DataClause, Goal, Term, expand_definitions};
use super::edges::Edges;
use super::ids::{ClauseId, TableId, VariableId};
use super::run::{Search, finish};
use super::{Executor, Groundings, Pattern, Prepared, Query};
use crate::error::{Error, Result};
use crate::stack::deep;
use crate::store::scope::{Parts, Variable};
use crate::store::{Atom, ByContent, rows};
use crate::types::VariableNode;

struct EdgeClause {
    clause: ClauseId,
    /// Which of the extra columns names its match.
    slot: usize,
}

impl Query {
    pub(super) fn search_edges(
        &self,
        executor: &mut dyn Executor,
        key: Option<&Atom>,
    ) -> Result<Edges> {
        let plain = self.prepare(executor)?;
        let slots = assign_slots(&plain.pattern, &plain.pattern.root, 0, &mut Vec::new());
        let named = plain.with_pattern(compile_with_slots(executor, self.as_atom(), slots)?);

        // A limit counts the query's own rows, so those are found first.
        let mut rows = if self.limit.is_some() {
            let first_rows = self.groundings(executor)?;
            extend_rows(executor, &named, &first_rows)?
        } else {
            named.groundings(executor)?
        };
        rows.retain(|row| !row[..2].iter().any(|end| end.is_a(VariableNode)));

        // The ends are told apart by their ids, so each must be the copy that the space sees.
        if !named.start_run(executor).has_unique_ids {
            for atom in &mut rows.cells {
                if let Some(copy) = executor.space().find(atom) {
                    *atom = copy;
                }
            }
        }
        edges_of(rows, &plain.pattern, key)
    }
}

/// Gives the edge clauses of a goal slots from `first` on. Returns the first that is still free.
fn assign_slots(
    pattern: &Pattern,
    goal: &Goal,
    first: usize,
    found: &mut Vec<EdgeClause>,
) -> usize {
    let mut free = first;
    match goal {
        &Goal::Match(clause) if pattern.has_both_ends(clause) => {
            found.push(EdgeClause {
                clause,
                slot: first,
            });
            free += 1;
        }
        Goal::All(members) | Goal::Sequence(members) => {
            for member in members {
                free = deep(|| assign_slots(pattern, member, free, found));
                // In a sequence, only the first member that has an edge clause counts.
                if free > first && matches!(goal, Goal::Sequence(_)) {
                    break;
                }
            }
        }
        Goal::Any(branches) | Goal::First(branches) => {
            for branch in branches {
                free = free.max(deep(|| assign_slots(pattern, branch, first, found)));
            }
        }
        _ => {}
    }
    free
}

/// Compiles a query with `slots` extra columns, which name the matches of its edge clauses.
fn compile_with_slots(executor: &dyn Executor, query: &Atom, slots: usize) -> Result<Pattern> {
    let parts = Parts::of(query)?;
    let body = expand_definitions(executor, parts.body)?;
    let mut variables = parts.variables(&body)?;
    let own_width = variables.len();
    for slot in 0..slots {
        let node = Atom::node(VariableNode, &format!("the link {slot} of an edge"))?;
        variables.push(Variable::untyped(node));
    }
    let mut pattern = Pattern::compile(variables, &body, Vec::new(), query.is_stored())?;

    let mut edge_clauses = Vec::new();
    assign_slots(&pattern, &pattern.root, 0, &mut edge_clauses);
    for EdgeClause { clause, slot } in edge_clauses {
        let name = VariableId::new(own_width + slot);
        let term = std::mem::replace(&mut pattern.clauses[clause].term, Term::Variable(name));
        let named = Term::Named(name, Box::new(term));
        pattern.clauses[clause] = DataClause::new(named, &pattern.variables);
    }
    Ok(pattern)
}

/// The solutions whose first columns agree with one of these rows.
fn extend_rows(
    executor: &mut dyn Executor,
    prepared: &Prepared,
    rows: &Groundings,
) -> Result<Groundings> {
    let pattern = &*prepared.pattern;
    let run = prepared.start_matching(executor)?;
    let plan = run.plan();
    let mut extended = Groundings::empty(pattern.width);
    for row in rows.iter() {
        let mut search = Search::new(&run, executor);
        for (variable, atom) in pattern.column_ids().zip(row) {
            if !atom.same_content(&pattern.variables[variable].node) {
                search.bind(variable, atom.id());
            }
        }
        finish(search.solve(&plan.steps, &mut |search| {
            search.append_row(&mut extended.cells);
            extended.rows += 1;
            Ok(())
        }))?;
    }
    Ok(extended)
}

/// Makes edges of rows that have the columns of the `plain` pattern, and then the extra ones.
fn edges_of(rows: Groundings, plain: &Pattern, key: Option<&Atom>) -> Result<Edges> {
    let may_repeat = plain.may_repeat();
    let mut links_by_row = foldhash::HashMap::<Vec<ByContent>, Vec<Option<&Atom>>>::default();
    let mut ends = Vec::with_capacity(rows.rows);
    let mut links = Vec::with_capacity(rows.rows);
    let mut has_one_link_each = rows.width > plain.width;

    let mut matched = Vec::new();
    for row in rows.iter() {
        let (own, extra) = row.split_at(plain.width);
        matched.clear();
        matched.extend(extra.iter().filter(|link| link.is_link()));
        let link = match key {
            Some(key) => weighted_link(&matched, key)?,
            None => only_link(&matched),
        };
        has_one_link_each &= link.is_some();

        if may_repeat {
            let content = own.iter().cloned().map(ByContent).collect();
            let earlier = links_by_row.entry(content).or_default();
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
        ends.push([own[0].id(), own[1].id()]);
        links.extend(link.cloned());
    }

    Ok(Edges {
        ends,
        links: has_one_link_each.then_some(links),
        may_repeat_links: true,
        _owners: rows.cells,
    })
}

/// The link that all edge clauses of one solution matched, if they agree.
fn only_link<'a>(links: &[&'a Atom]) -> Option<&'a Atom> {
    let (&first, others) = links.split_first()?;
    others.iter().all(|&link| link == first).then_some(first)
}

/// The link that carries the weight, among those that the edge clauses of one solution matched.
fn weighted_link<'a>(links: &[&'a Atom], key: &Atom) -> Result<Option<&'a Atom>> {
    if links.len() < 2 {
        return Ok(links.first().copied());
    }
    let mut weighted = links
        .iter()
        .copied()
        .filter(|link| rows::is_owner(link, key));
    let Some(first) = weighted.next() else {
        return Ok(Some(links[0]));
    };
    match weighted.find(|&link| link != first) {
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
