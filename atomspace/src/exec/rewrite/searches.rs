//! Meet, Query and Satisfaction, and the older dialect's Get and Bind.

use smallvec::SmallVec;

use super::Terms;
use super::answers::{Answers, Record, Rewritten, is_term, row_value};
use super::instantiate::{Inner, Template};
use crate::depth::{SEARCH_LEVELS, descend};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::holds;
use crate::exec::evaluate::Rule::{Control, Effect};
use crate::exec::evaluate::{Rules, Step};
use crate::exec::flow::{link_of, seen};
use crate::exec::streams::refill;
use crate::exec::term::{Term, exactly};
use crate::limits::MAX_REWRITES;
use crate::query::substitute;
use crate::query::{Groundings, Pattern, Prepared};
use crate::store::Atom;
use crate::store::scope::{Parts, clauses, free_variables};
use crate::types::*;
use crate::value::{Value, distinct};

pub const RULES: Rules = &[
    (MeetLink, Effect(search)),
    (QueryLink, Effect(search)),
    (GetLink, Effect(search)),
    (BindLink, Effect(search)),
    (
        SatisfactionLink,
        Control(|context, link, _| descend(SEARCH_LEVELS, || satisfaction(context, link))),
    ),
    (
        ContinuationLink,
        Control(|_, link, _| exactly(link).map(|[call]| Step::Test(call.clone()))),
    ),
];

#[derive(PartialEq)]
enum Purpose {
    Results,
    Arithmetic,
}

fn search(context: &mut Context, link: &Atom) -> Result<Term> {
    search_for(context, link, Purpose::Results)
}

/// Runs a Bind for arithmetic, where its Set would hold equal numbers once.
pub(in crate::exec) fn terms_of_bind(context: &mut Context, link: &Atom) -> Result<Term> {
    let terms = search_for(context, link, Purpose::Arithmetic);
    context.memo.note_change();
    terms
}

fn search_for(context: &mut Context, link: &Atom, purpose: Purpose) -> Result<Term> {
    if context
        .searching
        .iter()
        .any(|running| running.same_content(link))
    {
        return Ok(link.into());
    }
    let _isolation = context.space().isolate()?;
    context.searching.push(link.clone());
    let result = descend(SEARCH_LEVELS, || search_and_rewrite(context, link, purpose));
    context.searching.pop();
    result
}

fn search_and_rewrite(context: &mut Context, link: &Atom, purpose: Purpose) -> Result<Term> {
    let (parts, is_older) = (
        Parts::of(link)?,
        link.atom_type().is_any(&[GetLink, BindLink]),
    );
    let query = if is_older {
        link.clone()
    } else {
        seen(context, link).into_owned()
    };
    let container = query
        .value(&query)
        .filter(|it| !is_older && it.downcast_ref::<Answers>().is_none());
    if let Some(stray) = container.as_ref().filter(|it| !it.is_a(ContainerValue)) {
        return Err(Error::wrong_operand(
            "a query",
            "a container under its own key, or nothing",
            stray,
        ));
    }
    let prepared = prepare(context, link)?;
    let mut groundings = prepared.groundings(context)?;
    // A container of the script's own gets a row as often as it is found.
    if prepared.pattern.may_repeat() && container.is_none() {
        groundings = groundings.distinct();
    }
    let mut rewritten = None;
    if link.is_a(QueryLink) {
        let inner = if is_older { Inner::All } else { Inner::None };
        let templates = Vec::from_iter(
            parts
                .rewrites
                .iter()
                .map(|rewrite| Template::new(rewrite, inner)),
        );
        let keeps_repeats = container.is_some();
        rewritten = Some(rewrite_each(
            context,
            &prepared.pattern,
            &groundings,
            &templates,
            keeps_repeats,
        )?);
    }
    if purpose == Purpose::Arithmetic {
        let record = Record {
            pattern: prepared.pattern,
            groundings,
            rewritten: rewritten.map(Box::new),
            listed: Default::default(),
        };
        return Ok(Value::foreign(Terms(record.into())).into());
    }
    let results = || match &rewritten {
        Some(rewritten) => rewritten.results.clone(),
        None => groundings.iter().map(row_value).collect(),
    };
    if is_older {
        return older_result(context, parts.anchor, &distinct(results()));
    }
    if let Some(container) = &container {
        refill(context, container, results())?;
        if let Some(rewritten) = &mut rewritten {
            rewritten.results = distinct(std::mem::take(&mut rewritten.results));
        }
        if prepared.pattern.may_repeat() {
            groundings = groundings.distinct();
        }
    }
    let answers = Answers::of(&query)?;
    let record = Record {
        pattern: prepared.pattern,
        groundings,
        rewritten: rewritten.map(Box::new),
        listed: Default::default(),
    };
    let found = Answers::publish(&answers, record);
    Ok(container.unwrap_or(found).into())
}

fn prepare(context: &mut Context, link: &Atom) -> Result<Prepared> {
    context.memo.note_read();
    let prepared = Prepared::new(context, link)?;
    if let Some(trace) = context.options.trace.clone() {
        trace.report_once(prepared.pattern.body_hash, || {
            Ok::<_, Error>(format!(
                "query {}\n{}",
                link.excerpt(),
                prepared.explain(context)?
            ))
        })?;
    }
    Ok(prepared)
}

/// A grounding that lacks a value which the rewrite reads is no match.
fn rewrite_each(
    context: &mut Context,
    pattern: &Pattern,
    groundings: &Groundings,
    templates: &[Template<'_>],
    keeps_repeats: bool,
) -> Result<Rewritten> {
    let mut results = Vec::new();
    let mut terms = Vec::new();
    let mut term_rows = Vec::new();
    let mut room = 1 << 16;
    for (row, row_number) in groundings.iter().zip(0..) {
        context.check_interrupt()?;
        let bindings = pattern.bindings(row);
        let rewrites = templates
            .iter()
            .map(|template| template.run(context, &bindings));
        match rewrites.collect::<Result<SmallVec<[Value; 2]>>>() {
            Err(Error::MissingValue { atom, key })
                if !templates
                    .iter()
                    .any(|template| template.always_reads(&atom, &key)) => {}
            rewrites => {
                let result = row_value(&rewrites?);
                if is_term(&result) {
                    terms.push(result.clone());
                    term_rows.push(row_number);
                }
                results.push(result);
            }
        }
        if results.len() >= room {
            if !keeps_repeats {
                results = distinct(results);
            }
            if results.len() * templates.len() > MAX_REWRITES {
                return Err(Error::Limit {
                    what: "rewrites from one query",
                    limit: MAX_REWRITES,
                });
            }
            room = room
                .max(2 * results.len())
                .min(results.len() + MAX_REWRITES / 2);
        }
    }
    if !keeps_repeats {
        results = distinct(results);
    }
    Ok(Rewritten {
        width: templates.len(),
        results,
        terms,
        term_rows,
    })
}

fn older_result(context: &mut Context, anchor: Option<&Atom>, results: &[Value]) -> Result<Term> {
    let fits_no_set = |it: &Value| {
        !it.value_type()
            .is_any(&[crate::types::Atom, LinkValue, VoidValue])
    };
    if anchor.is_none() && results.iter().any(fits_no_set) {
        return Ok(results.into());
    }
    let set = link_of(context, SetLink, results)?;
    let Some(anchor) = anchor else {
        return context.keep_result(set.into()).map(Term::Value);
    };
    set.members().iter().try_for_each(|result| {
        context
            .keep(Atom::link(MemberLink, &[result, anchor])?.into())
            .map(drop)
    })?;
    Ok(anchor.into())
}

/// A Continuation among the clauses is tried after the search, for its last row as a tail call.
fn satisfaction(context: &mut Context, link: &Atom) -> Result<Step> {
    let parts = Parts::of(link)?;
    let (calls, others): (Vec<&Atom>, Vec<&Atom>) = clauses(parts.body)
        .iter()
        .partition(|clause| clause.is_a(ContinuationLink));
    let is_grounded = |call: &Atom| {
        free_variables(&[call]).iter().all(|variable| {
            free_variables(&others)
                .iter()
                .any(|it| it.same_content(variable))
        })
    };
    let ([call], true) = (&calls[..], calls.iter().all(|call| is_grounded(call))) else {
        return Ok(Step::Done(Term::Truth(
            prepare(context, link)?.has_solution(context)?,
        )));
    };
    let search = Vec::from_iter(
        parts
            .declaration
            .cloned()
            .into_iter()
            .chain([Atom::unchecked_link(AndLink, &others)?]),
    );
    let prepared = prepare(context, &Atom::unchecked_link(SatisfactionLink, &search)?)?;
    let groundings = prepared.groundings(context)?.distinct();
    for (row, rows_left) in groundings.iter().zip((0..groundings.rows).rev()) {
        let call = substitute(call, &prepared.pattern.bindings(row))?;
        if rows_left == 0 {
            return Ok(Step::Test(call));
        }
        if holds(context, &call)? {
            return Ok(Step::Done(Term::Truth(true)));
        }
    }
    Ok(Step::Done(Term::Truth(false)))
}
