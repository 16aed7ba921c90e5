//! `Meet`, `Query` and `Satisfaction`, and the older dialect's `Get` and `Bind`.
//!
//! A query runs in three phases: the search finds all rows, the rewrites run for each row, and the
//! results are delivered. So a rewrite can never feed the search that it belongs to.

use std::sync::Arc;

use relation::MemoryBudget;
use smallvec::SmallVec;

use super::Terms;
use super::answers::{Answers, Record, Rewritten, is_term, row_value};
use super::found::Found;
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
use crate::query::{
    Groundings, Matches, Pattern, Prepared, Relations, is_among, is_function, substitute,
};
use crate::store::Atom;
use crate::store::scope::{Parts, clauses, free_variables};
use crate::tuning::{BYTES_PER_REWRITE, BYTES_PER_TERM, FIRST_REWRITE_COMPACTION};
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
    run_and_publish(context, link, |context| {
        search_and_rewrite(context, link, Repeats::Dropped)
    })
}

/// Runs a `Meet` for `SizeOf`. The join engine only counts its rows, and its containers list them
/// if they are ever read.
pub(in crate::exec) fn terms_to_count(context: &mut Context, link: &Atom) -> Result<Term> {
    let answers = run_and_publish(context, link, |context| {
        let prepared = prepare(context, link)?;
        let found = match prepared.matches(context)? {
            Matches::Listed(groundings) => Found::Listed(groundings),
            Matches::Unlisted(relations) => {
                let count = relations.count(&context.runtime())?;
                Found::unlisted(relations, Some(count))
            }
        };
        Ok(Record::new(prepared.pattern, found, None))
    });
    context.memo.note_change();
    Ok(match answers? {
        Term::Value(value) => Answers::as_terms(value).into(),
        other => other,
    })
}

/// Refills the containers of a query, and gives that of its results. `search` makes the record,
/// unless a script's own container needs the repeats too.
fn run_and_publish(
    context: &mut Context,
    link: &Atom,
    search: impl FnOnce(&mut Context) -> Result<Record>,
) -> Result<Term> {
    unless_running(context, link, |context| {
        let query = visible_copy(context, link).into_owned();
        let Some(container) = scripts_container(&query)? else {
            return Answers::publish(&query, search(context)?);
        };

        // The script's own container gets a result as often as it is found. The views do not.
        let mut record = search_and_rewrite(context, link, Repeats::Kept)?;
        let results = record.results(context.monitor())?;
        refill(context, &container, results)?;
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
        let results = distinct(record.results(context.monitor())?);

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
    if !link.is_a(QueryLink) {
        let groundings = match repeats {
            Repeats::Dropped => prepared.distinct_groundings(context)?,
            Repeats::Kept => prepared.groundings(context)?,
        };
        return Ok(Record::new(
            prepared.pattern,
            Found::Listed(groundings),
            None,
        ));
    }

    let inner_links = if link.is_a(BindLink) {
        InnerLinks::All
    } else {
        InnerLinks::None
    };
    let rewrites = Parts::of(link)?.rewrites;
    let templates = Vec::from_iter(
        rewrites
            .iter()
            .map(|rewrite| Template::new(rewrite, inner_links)),
    );

    let matches = match repeats {
        Repeats::Dropped => prepared.matches(context)?,
        Repeats::Kept => Matches::Listed(prepared.groundings(context)?),
    };
    let pattern = prepared.pattern;
    let groundings = match matches {
        Matches::Listed(groundings) => groundings,
        Matches::Unlisted(relations) => {
            if templates.iter().all(Template::is_data)
                && let Some(rows) = rows_read_by(context, rewrites, &pattern, &relations)?
            {
                let rewritten = rewrite_rows(context, &pattern, &rows, &templates, repeats)?;
                let found = Found::unlisted(relations, None);
                return Ok(Record::new(pattern, found, Some(rewritten)));
            }
            relations.groundings(&context.runtime())?
        }
    };
    let rewritten = rewrite_rows(context, &pattern, &groundings, &templates, repeats)?;
    Ok(Record::new(
        pattern,
        Found::Listed(groundings),
        Some(rewritten),
    ))
}

/// The different groundings of the variables that some rewrites read, if those are not all of them.
/// The rewrites must be [data](Template::is_data).
///
/// It is `None` too if a rewrite would be a number, since arithmetic takes one for each whole row,
/// or a function, which must run for each.
fn rows_read_by(
    context: &Context,
    rewrites: &[Atom],
    pattern: &Pattern,
    relations: &Relations,
) -> Result<Option<Groundings>> {
    let read = free_variables(&Vec::from_iter(rewrites));
    let mut read_columns = Vec::new();
    let mut result_columns = Vec::new();
    for (column, variable) in pattern.columns().iter().enumerate() {
        if is_among(&variable.node, &read) {
            read_columns.push(column);
        }
        if is_among(&variable.node, rewrites) {
            result_columns.push(column);
        }
    }
    if relations.are_all_variables(&read_columns) || rewrites.iter().any(counts_for_each_row) {
        return Ok(None);
    }

    let rows = relations.project(&read_columns, &context.runtime())?;
    for row in rows.iter() {
        if result_columns
            .iter()
            .any(|&column| counts_for_each_row(&row[column]))
        {
            return Ok(None);
        }
    }
    Ok(Some(rows))
}

/// Whether it matters how often a rewrite is this atom.
fn counts_for_each_row(rewrite: &Atom) -> bool {
    is_function(rewrite) || is_term(&rewrite.to_value())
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
    let budget = MemoryBudget::default();
    let bytes_per_result = templates.len() * BYTES_PER_REWRITE;

    for (row_number, row) in groundings.iter().enumerate() {
        context.check_interrupt()?;
        let Some(result) = rewrite_row(context, pattern, row, templates)? else {
            continue;
        };
        if is_term(&result) {
            budget.charge(BYTES_PER_TERM)?;
            terms.push(result.clone());
            term_rows.push(row_number);
        }
        budget.charge(bytes_per_result)?;
        results.push(result);

        // Repeats are dropped each time the results have doubled, so they never fill the memory.
        if repeats == Repeats::Dropped && results.len() >= next_compaction {
            let with_repeats = results.len();
            results = distinct(results);
            budget.refund((with_repeats - results.len()) * bytes_per_result);
            next_compaction = next_compaction.max(2 * results.len());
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
pub(super) fn rewrite_row(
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
