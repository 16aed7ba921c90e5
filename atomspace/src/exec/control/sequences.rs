//! Links that run their members in order, run only some of them, or keep them from running.

use super::conditions::holds;
use crate::depth::descend;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::Rule::{Control, Effect, Pure};
use crate::exec::evaluate::{Rules, Running, Step, may_be_condition, run_with_tail_calls};
use crate::exec::flow::link_value_members;
use crate::exec::rewrite::unquote;
use crate::exec::term::{Term, exactly, wrong_arity};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub(super) const RULES: Rules = &[
    (SequentialAndLink, Control(sequential_and)),
    (SequentialOrLink, Control(sequential_or)),
    (CondLink, Control(cond)),
    (PureExecLink, Control(pure_exec)),
    (TriggerLink, Effect(trigger)),
    (DrainLink, Effect(drain)),
    (QuoteLink, Pure(quote)),
    (DontExecLink, Pure(unexecuted_member)),
    (LocalQuoteLink, Pure(unexecuted_member)),
];

fn sequential_and(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    short_circuit(context, link.members(), false)
}

fn sequential_or(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    short_circuit(context, link.members(), true)
}

/// Evaluates conditions until one has the `decisive` outcome. The last is a tail call.
fn short_circuit(context: &mut Context, conditions: &[Atom], decisive: bool) -> Result<Step> {
    let Some((last, earlier)) = conditions.split_last() else {
        return Ok(Step::Done(Term::Truth(!decisive)));
    };
    for condition in earlier {
        if holds(context, condition)? == decisive {
            return Ok(Step::Done(Term::Truth(decisive)));
        }
    }
    if may_be_condition(last) {
        Ok(Step::Test(last.clone()))
    } else {
        Ok(Step::Done(Term::Truth(holds(context, last)?)))
    }
}

/// Runs the branch of the first test that holds. Tests and branches alternate, or are paired in
/// Lists. A last member without a test is the default.
fn cond(context: &mut Context, link: &Atom, _: Option<&Running<'_>>) -> Result<Step> {
    let mut rest = link.members();
    let is_paired = rest.first().is_some_and(|first| first.is_a(ListLink));
    loop {
        let (case, later) = match rest {
            [] => return Ok(Step::Done(Term::Truth(false))),
            [pair, later @ ..] if is_paired && pair.members().len() == 2 => (pair.members(), later),
            [default] => return Ok(Step::Tail(default.clone())),
            _ => rest.split_at(2),
        };
        if holds(context, &case[0])? {
            return Ok(Step::Tail(case[1].clone()));
        }
        rest = later;
    }
}

/// Runs the members in a scratch frame. A member that gives a space switches to that one.
fn pure_exec(context: &mut Context, link: &Atom, running: Option<&Running<'_>>) -> Result<Step> {
    let members = link.members();
    let space = match members.first().and_then(Atom::to_space) {
        Some(given) => given,
        None => context.space().scratch()?,
    };
    context.within(space, |context| {
        let mut results = Vec::new();
        for (position, member) in members.iter().enumerate() {
            // Only the last member is in tail position.
            let is_last = position + 1 == members.len();
            let running = if is_last { running } else { None };
            let result = match descend(1, || run_with_tail_calls(context, member, running))? {
                Step::Done(term) => term.into_value(context)?,
                again => return Ok(again),
            };
            if let Some(space) = result.as_atom().and_then(Atom::to_space) {
                context.set_space(space);
            } else {
                results.push(result);
            }
        }
        let result = match results.len() {
            1 => results.remove(0),
            _ => results.into(),
        };
        Ok(Step::Done(result.into()))
    })
}

/// Executes each member as a script would, and gives the last result.
fn trigger(context: &mut Context, link: &Atom) -> Result<Term> {
    let mut result = Value::Void;
    for member in link.members() {
        result = context.execute(member)?;
    }
    Ok(result.into())
}

/// Executes the members again and again, until one gives a VoidValue or an empty LinkValue.
fn drain(context: &mut Context, link: &Atom) -> Result<Term> {
    let members = link.members();
    if members.is_empty() {
        return Err(wrong_arity(link, "something to execute"));
    }
    if !members.iter().any(Atom::is_executable) {
        return Err(Error::Endless {
            atom: link.excerpt(),
        });
    }
    loop {
        for member in members {
            context.check_interrupt()?;
            let result = context.compute(member)?;
            if matches!(result, Value::Void) {
                return Ok(result.into());
            }
            if let Some(items) = link_value_members(context, &result)?
                && items.is_empty()
            {
                return Ok(items.into());
            }
        }
    }
}

fn quote(_: &mut Context, link: &Atom) -> Result<Term> {
    Ok(unquote(link)?.to_value().into())
}

fn unexecuted_member(_: &mut Context, link: &Atom) -> Result<Term> {
    let [member] = exactly(link)?;
    Ok(member.to_value().into())
}
