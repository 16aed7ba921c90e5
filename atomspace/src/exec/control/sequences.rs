//! Links that run their members in order, or only some of them.

use super::conditions::{any_is, holds};
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::Rule::{Control, Effect, Pure};
use crate::exec::evaluate::{Rules, Running, Step, may_be_condition, run_with_tail_calls};
use crate::exec::flow::link_value_members;
use crate::exec::term::{Term, exactly, wrong_arity};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (
        SequentialAndLink,
        Control(|context, link, _| sequence(context, link, false)),
    ),
    (
        SequentialOrLink,
        Control(|context, link, _| sequence(context, link, true)),
    ),
    (CondLink, Control(|context, link, _| cond(context, link))),
    (PureExecLink, Control(pure_exec)),
    (TriggerLink, Effect(trigger)),
    (DrainLink, Effect(drain)),
    (
        QuoteLink,
        Pure(|_, quote| Ok(crate::exec::rewrite::unquoted(quote)?.to_value().into())),
    ),
    (DontExecLink, Pure(unwrap)),
    (LocalQuoteLink, Pure(unwrap)),
];

fn unwrap(_: &mut Context, link: &Atom) -> Result<Term> {
    exactly(link).map(|[member]| member.to_value().into())
}

/// Stops at the first step that has the `decisive` outcome.
fn sequence(context: &mut Context, link: &Atom, decisive: bool) -> Result<Step> {
    let Some((last, earlier)) = link.members().split_last() else {
        return Ok(Step::Done(Term::Truth(!decisive)));
    };
    Ok(if any_is(context, decisive, earlier)? {
        Step::Done(Term::Truth(decisive))
    } else if may_be_condition(last) {
        Step::Test(last.clone())
    } else {
        Step::Done(Term::Truth(holds(context, last)?))
    })
}

fn cond(context: &mut Context, link: &Atom) -> Result<Step> {
    let mut rest = link.members();
    loop {
        let (test, branch, later) = match rest {
            [] => return Ok(Step::Done(Term::Truth(false))),
            [pair, later @ ..] if link.members()[0].is_a(ListLink) && pair.members().len() == 2 => {
                (&pair.members()[0], &pair.members()[1], later)
            }
            [default] => return Ok(Step::Tail(default.clone())),
            [test, branch, later @ ..] => (test, branch, later),
        };
        if holds(context, test)? {
            return Ok(Step::Tail(branch.clone()));
        }
        rest = later;
    }
}

fn pure_exec(context: &mut Context, link: &Atom, running: Option<&Running<'_>>) -> Result<Step> {
    // A leading space spares making a scratch frame that nothing would use.
    let given = link.members().first().and_then(Atom::to_space);
    let first_space = given.map_or_else(|| context.space().scratch(), Ok)?;
    context.within(first_space.clone(), |this| {
        let mut results = Vec::new();
        for (at, member) in link.members().iter().enumerate() {
            let running = running.filter(|_| at + 1 == link.members().len());
            let result = match descend(1, || run_with_tail_calls(this, member, running))? {
                Step::Done(term) => term.into_value(this)?,
                again => return Ok(again),
            };
            match result.as_atom().and_then(Atom::to_space) {
                Some(space) => drop(this.set_space(space)),
                None => results.push(result),
            }
        }
        Ok(Step::Done(if results.len() == 1 {
            results.remove(0).into()
        } else {
            results.into()
        }))
    })
}

fn trigger(context: &mut Context, link: &Atom) -> Result<Term> {
    link.members()
        .iter()
        .try_fold(Value::Void, |_, member| context.execute(member))
        .map(Term::Value)
}

fn drain(context: &mut Context, link: &Atom) -> Result<Term> {
    if !link.members().is_empty() && !link.members().iter().any(Atom::is_executable) {
        return Err(Error::Endless {
            atom: link.excerpt(),
        });
    }
    for member in link.members().iter().cycle() {
        context.check_interrupt()?;
        let result = context.compute(member)?;
        if matches!(result, Value::Void) {
            return Ok(result.into());
        }
        if let Some(members) =
            link_value_members(context, &result)?.filter(|members| members.is_empty())
        {
            return Ok(members.into());
        }
    }
    Err(wrong_arity(link, "something to execute"))
}
