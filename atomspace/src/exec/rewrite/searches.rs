//! `Meet`, `Query` and `Satisfaction`, and the older dialect's `Get` and `Bind`.
//!
//! A query runs in three phases: the search finds all rows, the rewrites run for each row, and the
//! results are delivered. So a rewrite can never feed the search that it belongs to.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Terms;
use super::answers::{Answers, Record, Rewritten, is_term, row_value};
use super::template::{InnerLinks, Template};
use crate::depth::{SEARCH_LEVELS, descend};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::holds;
use crate::exec::evaluate::Rule::{Control, Effect};
use crate::exec::evaluate::{Rules, Running, Step};
use crate::exec::flow::{link_of, visible_copy};
use crate::exec::streams::refill;
use crate::exec::term::{Term, exactly};
use crate::limits::MAX_REWRITES;
use crate::query::{Groundings, Pattern, Prepared, is_among, substitute};
use crate::store::Atom;
use crate::store::scope::{Parts, clauses, free_variables};
use crate::tuning::FIRST_REWRITE_COMPACTION;
use crate::types::{self, *};
use crate::value::{Value, distinct};

pub(super) const RULES: Rules = &[
    (MeetLink, Effect(query)),
    (QueryLink, Effect(query)),
    (GetLink, Effect(older_query)),
    (BindLink, Effect(older_query)),
    (SatisfactionLink, Control(satisfaction)),
    (ContinuationLink, Control(continuation)),
];

/// What becomes of equal rows and equal results.
#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    Dropped,
    Kept,
}

/// Runs a `Meet` or a `Query`, and gives the container of its results.
fn query(context: &mut Context, link: &Atom) -> Result<Term> {
    unless_running(context, link, |context| {
        let query = visible_copy(context, link).into_owned();
        let Some(container) = scripts_container(&query)? else {
            let record = search_and_rewrite(context, link, Repeats::Dropped)?;
            return Answers::publish(&query, record);
        };

        // The script's own container gets a result as often as it is found. The views do not.
        let mut record = search_and_rewrite(context, link, Repeats::Kept)?;
        refill(context, &container, record.results())?;
        record.drop_repeats();
        Answers::publish(&query, record)?;
        Ok(container)
    })
}

/// The container that a script has stored under the query as its key, if any.
fn scripts_container(query: &Atom) -> Result<Option<Value>> {
    match query.value(query) {
        None => Ok(None),
        Some(value) if value.downcast_ref::<Answers>().is_some() => Ok(None),
        Some(value) if value.is_a(ContainerValue) => Ok(Some(value)),
        Some(value) => {
            let expected = "a container under its own key, or nothing";
            Err(Error::wrong_operand("a query", expected, &value))
        }
    }
}

/// Runs a `Get` or a `Bind`. It gives a Set, or makes each result a Member of its anchor.
fn older_query(context: &mut Context, link: &Atom) -> Result<Term> {
    unless_running(context, link, |context| {
        let record = search_and_rewrite(context, link, Repeats::Dropped)?;
        let results = distinct(record.results());

        if let Some(anchor) = Parts::of(link)?.anchor {
            for result in link_of(context, SetLink, &results)?.members() {
                context.store(Atom::link(MemberLink, &[result, anchor])?.into())?;
            }
            return Ok(anchor.into());
        }
        let fit_in_a_set = results.iter().all(|result| {
            result
                .value_type()
                .is_any(&[types::Atom, LinkValue, VoidValue])
        });
        if !fit_in_a_set {
            return Ok(results.into());
        }
        let set = link_of(context, SetLink, &results)?;
        context.store_answer(&set)
    })
}

/// Runs a `Bind` for arithmetic, since its Set would have equal numbers only once.
pub(in crate::exec) fn terms_of_bind(context: &mut Context, link: &Atom) -> Result<Term> {
    let terms = unless_running(context, link, |context| {
        let record = search_and_rewrite(context, link, Repeats::Dropped)?;
        Ok(Value::foreign(Terms::new(Arc::new(record))))
    });
    context.memo.note_change();
    terms
}

/// Does the work of a query, isolated from other threads' transactions. A query that is reached
/// from its own tests or rewrites stands for itself there, and does not run again.
fn unless_running(
    context: &mut Context,
    link: &Atom,
    work: impl FnOnce(&mut Context) -> Result<Value>,
) -> Result<Term> {
    if is_among(link, &context.running_queries) {
        return Ok(link.into());
    }
    let _isolation = context.space().isolate()?;
    context.running_queries.push(link.clone());
    let result = descend(SEARCH_LEVELS, || work(context));
    context.running_queries.pop();
    result.map(Term::Value)
}

fn search_and_rewrite(context: &mut Context, link: &Atom, repeats: Repeats) -> Result<Record> {
    let prepared = prepare(context, link)?;
    let groundings = match repeats {
        Repeats::Dropped => prepared.distinct_groundings(context)?,
        Repeats::Kept => prepared.groundings(context)?,
    };
    if !link.is_a(QueryLink) {
        return Ok(Record::new(prepared.pattern, groundings, None));
    }

    let inner_links = if link.is_a(BindLink) {
        InnerLinks::All
    } else {
        InnerLinks::None
    };
    let rewrites = Parts::of(link)?.rewrites.iter();
    let templates = Vec::from_iter(rewrites.map(|rewrite| Template::new(rewrite, inner_links)));
    let rewritten = rewrite_rows(context, &prepared.pattern, &groundings, &templates, repeats)?;
    Ok(Record::new(prepared.pattern, groundings, Some(rewritten)))
}

/// Compiles a query. If the context has a trace, each new pattern reports its plan there.
fn prepare(context: &mut Context, link: &Atom) -> Result<Prepared> {
    context.memo.note_read();
    let prepared = Prepared::new(context, link)?;
    if let Some(trace) = context.options.trace.clone() {
        trace.report_once(prepared.pattern.body_hash, || -> Result<String> {
            let plan = prepared.explain(context)?;
            Ok(format!("query {}\n{plan}", link.excerpt()))
        })?;
    }
    Ok(prepared)
}

fn rewrite_rows(
    context: &mut Context,
    pattern: &Pattern,
    groundings: &Groundings,
    templates: &[Template<'_>],
    repeats: Repeats,
) -> Result<Rewritten> {
    let mut results = Vec::new();
    let mut terms = Vec::new();
    let mut term_rows = Vec::new();
    let mut next_compaction = FIRST_REWRITE_COMPACTION;

    for (row, row_number) in groundings.iter().zip(0..) {
        context.check_interrupt()?;
        let Some(result) = rewrite_row(context, pattern, row, templates)? else {
            continue;
        };
        if is_term(&result) {
            terms.push(result.clone());
            term_rows.push(row_number);
        }
        results.push(result);

        // Repeats are dropped each time the results have doubled, so they never fill the memory.
        if results.len() >= next_compaction {
            if repeats == Repeats::Dropped {
                results = distinct(results);
            }
            if results.len() * templates.len() > MAX_REWRITES {
                return Err(Error::Limit {
                    what: "rewrites from one query",
                    limit: MAX_REWRITES,
                });
            }
            let doubled = next_compaction.max(2 * results.len());
            next_compaction = doubled.min(results.len() + MAX_REWRITES / 2);
        }
    }

    if repeats == Repeats::Dropped {
        results = distinct(results);
    }
    Ok(Rewritten {
        width: templates.len(),
        results,
        terms,
        term_rows,
    })
}

/// The result of all rewrites for one row. A row that lacks a value which they read has none. A
/// value that every row would lack is an error.
fn rewrite_row(
    context: &mut Context,
    pattern: &Pattern,
    row: &[Atom],
    templates: &[Template<'_>],
) -> Result<Option<Value>> {
    let bindings = pattern.bindings(row);
    let mut results = SmallVec::<[Value; 2]>::new();
    for template in templates {
        match template.run(context, &bindings) {
            Ok(result) => results.push(result),
            Err(Error::MissingValue { atom, key })
                if !templates
                    .iter()
                    .any(|other| other.always_reads(&atom, &key)) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Some(row_value(&results)))
}

fn continuation(_: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    let [call] = exactly(link)?;
    Ok(Step::Test(call.clone()))
}

/// Says whether a pattern has a match.
fn satisfaction(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    descend(SEARCH_LEVELS, || {
        let parts = Parts::of(link)?;
        let (continuations, others): (Vec<&Atom>, Vec<&Atom>) = clauses(parts.body)
            .iter()
            .partition(|clause| clause.is_a(ContinuationLink));
        if let [continuation] = continuations[..]
            && is_grounded_by(continuation, &others)
        {
            return search_and_continue(context, parts.declaration, &others, continuation);
        }
        let is_satisfied = prepare(context, link)?.has_solution(context)?;
        Ok(Step::Done(Term::Truth(is_satisfied)))
    })
}

/// Whether the clauses mention every variable of a term.
fn is_grounded_by(term: &Atom, clauses: &[&Atom]) -> bool {
    let grounded = free_variables(clauses);
    let needed = free_variables(&[term]);
    needed.iter().all(|variable| is_among(variable, &grounded))
}

/// Searches for the clauses, and then tries a `Continuation` for each row. The last try is a tail
/// call, so a recursive walk along a chain needs no stack.
fn search_and_continue(
    context: &mut Context,
    declaration: Option<&Atom>,
    clauses: &[&Atom],
    continuation: &Atom,
) -> Result<Step> {
    let mut members = Vec::from_iter(declaration.cloned());
    members.push(Atom::unchecked_link(AndLink, clauses)?);
    let prepared = prepare(context, &Atom::unchecked_link(SatisfactionLink, &members)?)?;
    let groundings = prepared.groundings(context)?.distinct();

    for (number, row) in groundings.iter().enumerate() {
        let call = substitute(continuation, &prepared.pattern.bindings(row))?;
        if number + 1 == groundings.rows {
            return Ok(Step::Test(call));
        }
        if holds(context, &call)? {
            return Ok(Step::Done(Term::Truth(true)));
        }
    }
    Ok(Step::Done(Term::Truth(false)))
}
