//! The evaluator: a tree walk that looks up each link's rule in a table by type.
//!
//! Control links return their last step as a tail call, which a trampoline runs, so loops need no
//! stack. All other recursion is bounded. Brent's cycle detection ends a loop that can never end.

use std::sync::LazyLock;

use super::term::Term;
use super::{Context, control, flow, learn, matrix, numeric, plugins, rewrite};
use crate::depth::descend;
use crate::error::{Error, Result, with_article};
use crate::exec::control::truth_of;
use crate::store::Atom;
use crate::tuning::UNWATCHED_ROUNDS;
use crate::types::{self, Type};
use crate::value::Value;

/// How a type of link is executed.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// It changes nothing, unless its members do.
    Pure(fn(&mut Context, &Atom) -> Result<Term>),
    /// It may change the space, or give another result the next time.
    Effect(fn(&mut Context, &Atom) -> Result<Term>),
    /// It may leave its last step to the trampoline.
    Control(fn(&mut Context, &Atom, Option<&Running<'_>>) -> Result<Step>),
}

pub(super) type Rules = &'static [(Type, Rule)];

/// What a control rule leaves to do.
pub(super) enum Step {
    Done(Term),
    /// The result is this atom's.
    Tail(Atom),
    /// The result is this atom's, which must be a condition.
    Test(Atom),
    /// This defined name was reached as its own last step, so it starts over.
    Again(Atom),
}

/// The defined names of which the present step is the last, innermost first.
pub(super) struct Running<'a> {
    pub name: &'a Atom,
    pub outer: Option<&'a Running<'a>>,
}

/// The rule of each built-in type, by its number.
static RULES: LazyLock<Vec<Option<Rule>>> = LazyLock::new(|| {
    let families = [
        numeric::RULES,
        flow::RULES,
        control::RULES,
        rewrite::RULES,
        learn::RULES,
        &[matrix::RULES, matrix::GRAPH_RULES],
    ];
    let mut by_type = vec![None; Type::all().count()];
    for &rules in families.into_iter().flatten() {
        for &(ty, rule) in rules {
            by_type[usize::from(ty.number())] = Some(rule);
        }
    }
    by_type
});

#[inline]
fn rule_of(ty: Type) -> Rule {
    match RULES.get(usize::from(ty.number())) {
        Some(&Some(rule)) => rule,
        _ => Rule::Effect(run_plugin),
    }
}

fn run_plugin(context: &mut Context, link: &Atom) -> Result<Term> {
    let ty = link.atom_type();
    match plugins::executor(ty) {
        Some(execute) => execute(context, link).map(Term::Value),
        None => Err(Error::Unsupported {
            what: format!("executing {}", with_article(ty)),
        }),
    }
}

/// Executes an atom, and leaves a formula uncomputed.
#[inline]
pub(super) fn evaluate(context: &mut Context, atom: &Atom) -> Result<Term> {
    if !atom.is_executable() {
        return Ok(atom.into());
    }
    if let Some(known) = context.memo.get(atom) {
        return Ok(known.clone());
    }
    context.check_interrupt()?;
    let side_effects_before = context.memo.side_effects();
    let result = descend(1, || {
        if context.learning.is_active() {
            return learn::evaluate_in_loss(context, atom, run_rule);
        }
        run_rule(context, atom)
    });
    if let Ok(term) = &result {
        context.memo.offer(atom, term, side_effects_before);
    }
    result
}

#[inline]
fn run_rule(context: &mut Context, atom: &Atom) -> Result<Term> {
    match rule_of(atom.atom_type()) {
        Rule::Pure(run) => run(context, atom),
        Rule::Effect(_) | Rule::Control(_) => run_to_the_end(context, atom),
    }
}

/// Executes an atom, and makes the result a value.
pub(super) fn evaluate_to_value(context: &mut Context, atom: &Atom) -> Result<Value> {
    evaluate(context, atom)?.into_value(context)
}

#[inline(never)]
fn run_to_the_end(context: &mut Context, atom: &Atom) -> Result<Term> {
    match run_with_tail_calls(context, atom, None)? {
        Step::Done(term) => Ok(term),
        _ => unreachable!("only a running name starts over"),
    }
}

/// Runs an atom and its tail calls. The result is `Done` or `Again`.
pub(super) fn run_with_tail_calls(
    context: &mut Context,
    atom: &Atom,
    running: Option<&Running<'_>>,
) -> Result<Step> {
    let checkpoint = context.memo.checkpoint();
    let calls_before = context.calls;
    let result = trampoline(context, atom.clone(), running);
    if context.calls != calls_before {
        // The bodies that those calls filled in are gone, and nothing can ask for them again.
        context.memo.rewind(checkpoint);
        context.calls = calls_before;
    }
    result
}

fn trampoline(
    context: &mut Context,
    mut atom: Atom,
    running: Option<&Running<'_>>,
) -> Result<Step> {
    let mut last_test = None;
    let mut guard = LoopGuard::default();
    let term = loop {
        if !atom.is_executable() {
            break atom.into();
        }
        atom = match rule_of(atom.atom_type()) {
            Rule::Pure(_) => break evaluate(context, &atom)?,
            Rule::Effect(run) => {
                let result = run(context, &atom);
                context.memo.note_change();
                break result?;
            }
            Rule::Control(run) => match run(context, &atom, running)? {
                Step::Done(term) => break term,
                Step::Tail(next) => next,
                Step::Test(next) => last_test.insert(next).clone(),
                again @ Step::Again(_) => return Ok(again),
            },
        };
        guard.begin_round(context, &atom)?;
    };
    Ok(Step::Done(match last_test {
        Some(test) => Term::Truth(truth_of(context, &test, term)?),
        None => term,
    }))
}

/// Watches the rounds of a loop, for an interrupt and for a cycle.
#[derive(Default)]
pub(super) struct LoopGuard {
    rounds: u64,
    all_steps: CycleDetector,
    continuations: CycleDetector,
}

impl LoopGuard {
    /// `atom` is what the round will run.
    pub fn begin_round(&mut self, context: &mut Context, atom: &Atom) -> Result<()> {
        self.rounds += 1;
        if self.rounds < UNWATCHED_ROUNDS {
            return Ok(());
        }
        context.check_interrupt()?;
        // The loop may be waiting for another thread to change a value.
        context.memo.clear();
        // A Continuation walks the graph and waits for nobody, so reading does not excuse a cycle.
        if atom.is_a(types::ContinuationLink) {
            self.continuations
                .observe(atom, context.memo.side_effects())?;
        }
        self.all_steps
            .observe(atom, context.memo.side_effects_and_reads())
    }
}

/// Brent's algorithm: each state is compared with that of the last round numbered a power of two.
#[derive(Default)]
struct CycleDetector {
    observations: u64,
    saved_atom: Option<Atom>,
    saved_events: u64,
}

impl CycleDetector {
    /// `events` counts all that could make the same atom behave differently.
    fn observe(&mut self, atom: &Atom, events: u64) -> Result<()> {
        let is_same_atom = || {
            self.saved_atom
                .as_ref()
                .is_some_and(|saved| saved.same_content(atom))
        };
        if self.saved_events == events && is_same_atom() {
            return Err(Error::Endless {
                atom: atom.excerpt(),
            });
        }
        self.observations += 1;
        if self.observations.is_power_of_two() {
            self.saved_atom = Some(atom.clone());
            self.saved_events = events;
        }
        Ok(())
    }
}

/// Whether the atom's result may be a condition.
pub(super) fn may_be_condition(atom: &Atom) -> bool {
    atom.is_executable()
        && !atom
            .atom_type()
            .is_any(&[types::ArithmeticLink, types::NumericFunctionLink])
}
