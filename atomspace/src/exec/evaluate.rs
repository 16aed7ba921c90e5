//! The loop that runs an atom: it finds the type's rule, follows tail calls, and bounds recursion.

use std::cell::Cell;
use std::sync::LazyLock;

use super::term::Term;
use super::{Context, control, flow, matrix, numeric, plugins, rewrite};
use crate::error::{Error, Result};
use crate::limits::EXECUTION_DEPTH;
use crate::session::WaitError;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::{self, Type};

/// How a type is executed.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// Changes nothing, unless its members do.
    Pure(fn(&mut Context, &Atom) -> Result<Term>),
    /// May change the space, or give another result the next time.
    Effect(fn(&mut Context, &Atom) -> Result<Term>),
    /// May leave its last step to the loop.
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
    /// A name that is running was reached as its own last step: it starts over.
    Again(Atom),
}

/// The defined names of which the present step is the last.
pub(super) struct Running<'a> {
    pub name: &'a Atom,
    pub outer: Option<&'a Running<'a>>,
}

static RULES: LazyLock<Vec<Option<Rule>>> = LazyLock::new(|| {
    let mut by_type = vec![None; Type::all().count()];
    for &(ty, rule) in [
        numeric::RULES,
        flow::RULES,
        control::RULES,
        rewrite::RULES,
        &[matrix::RULES],
    ]
    .concat()
    .into_iter()
    .flatten()
    {
        by_type[usize::from(ty.number())] = Some(rule);
    }
    by_type
});

#[inline]
fn rule(ty: Type) -> Rule {
    RULES
        .get(usize::from(ty.number()))
        .copied()
        .flatten()
        .unwrap_or(Rule::Effect(by_plugin))
}

fn by_plugin(context: &mut Context, link: &Atom) -> Result<Term> {
    let ty = link.atom_type();
    let unsupported = || Error::Unsupported {
        what: format!("executing {}", crate::error::with_article(ty)),
    };
    plugins::executor(ty).ok_or_else(unsupported)?(context, link).map(Term::Value)
}

// It belongs to the thread, because callbacks and streams start contexts of their own.
thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// Runs `work` so many `levels` deeper.
#[inline]
pub(super) fn descend<T>(levels: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Restore(usize);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            DEPTH.set(self.0);
        }
    }
    let outer = Restore(DEPTH.get());
    if outer.0 + levels > EXECUTION_DEPTH {
        return Err(Error::Limit {
            what: "executions inside each other",
            limit: EXECUTION_DEPTH,
        });
    }
    DEPTH.set(outer.0 + levels);
    if levels == 1 && outer.0 % 4 != 3 {
        work()
    } else {
        deep(work)
    }
}

/// Does `work` with no depth left, so that it can execute nothing. `None` if it tried to.
pub(super) fn forbidden<T>(work: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
    let outcome = descend(EXECUTION_DEPTH - DEPTH.get(), work);
    (!matches!(
        outcome,
        Err(Error::Limit {
            limit: EXECUTION_DEPTH,
            ..
        })
    ))
    .then_some(outcome)
}

impl Context {
    /// Executes an atom, and leaves a formula uncomputed.
    #[inline]
    pub(super) fn evaluate(&mut self, atom: &Atom) -> Result<Term> {
        if !atom.is_executable() {
            return Ok(atom.into());
        }
        if let Some(known) = self.memo.get(atom) {
            return Ok(known.clone());
        }
        self.check_interrupt()?;
        let surprises = self.memo.surprises();
        let result = descend(1, || match rule(atom.atom_type()) {
            Rule::Pure(run) => run(self, atom),
            _ => self.run_to_the_end(atom),
        });
        if let Ok(term) = &result {
            self.memo.offer(atom, term, surprises);
        }
        result
    }

    /// Executes an atom, and computes the result.
    pub(super) fn evaluate_fully(&mut self, atom: &Atom) -> Result<crate::Value> {
        let term = self.evaluate(atom)?;
        self.settle(term)
    }

    #[inline]
    pub(super) fn check_interrupt(&self) -> Result<()> {
        if self.session().is_interrupted() {
            Err(WaitError::Interrupted.into())
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn run_to_the_end(&mut self, atom: &Atom) -> Result<Term> {
        match self.follow(atom, None)? {
            Step::Done(term) => Ok(term),
            _ => unreachable!("only a running name starts over"),
        }
    }

    /// Runs an atom and its tail calls. The result is `Done` or `Again`.
    pub(super) fn follow(&mut self, atom: &Atom, running: Option<&Running<'_>>) -> Result<Step> {
        let (mark, calls) = (self.memo.mark(), self.calls);
        let result = self.follow_tails(atom.clone(), running);
        if self.calls != calls {
            // The filled-in bodies are gone, and nothing can ask for them again.
            self.memo.rewind(mark);
            self.calls = calls;
        }
        result
    }

    fn follow_tails(&mut self, mut atom: Atom, running: Option<&Running<'_>>) -> Result<Step> {
        let (mut test, mut rounds) = (None, Rounds::default());
        let term = loop {
            if !atom.is_executable() {
                break atom.into();
            }
            atom = match rule(atom.atom_type()) {
                Rule::Pure(_) => break self.evaluate(&atom)?,
                Rule::Effect(run) => {
                    let result = run(self, &atom);
                    self.memo.note_change();
                    break result?;
                }
                Rule::Control(run) => match run(self, &atom, running)? {
                    Step::Done(term) => break term,
                    Step::Tail(next) => next,
                    Step::Test(next) => test.insert(next).clone(),
                    again @ Step::Again(_) => return Ok(again),
                },
            };
            rounds.begin(self, &atom)?;
        };
        Ok(Step::Done(match test {
            Some(test) => Term::Truth(self.truth_of(&test, term)?),
            None => term,
        }))
    }
}

/// Watches the rounds of a loop, for an interrupt and for one that can never end.
#[derive(Default)]
pub(super) struct Rounds {
    count: u64,
    /// For all steps, and for Continuations alone.
    watches: [Watch; 2],
}

/// Finds a repetition by Brent's method.
#[derive(Default)]
struct Watch {
    count: u64,
    /// The atom of some earlier round, and the state of the outside then.
    earlier: Option<(Atom, u64)>,
}

impl Watch {
    fn see(&mut self, atom: &Atom, state: u64) -> Result<()> {
        if self
            .earlier
            .as_ref()
            .is_some_and(|(earlier, then)| *then == state && earlier.same_content(atom))
        {
            return Err(Error::Endless {
                atom: atom.excerpt(),
            });
        }
        self.count += 1;
        if self.count.is_power_of_two() {
            self.earlier = Some((atom.clone(), state));
        }
        Ok(())
    }
}

impl Rounds {
    pub fn begin(&mut self, context: &mut Context, atom: &Atom) -> Result<()> {
        self.count += 1;
        if self.count < 16 {
            return Ok(());
        }
        context.check_interrupt()?;
        // The loop may be waiting for another thread to change a value.
        context.memo.rewind(0);
        // A Continuation walks the graph, and waits for nobody: reading does not excuse a ring.
        if atom.is_a(types::ContinuationLink) {
            self.watches[1].see(atom, context.memo.surprises())?;
        }
        self.watches[0].see(atom, context.memo.contacts())
    }
}

/// Whether the atom's result may be a condition.
pub(super) fn may_be_condition(atom: &Atom) -> bool {
    atom.is_executable()
        && !atom
            .atom_type()
            .is_any(&[types::ArithmeticLink, types::NumericFunctionLink])
}
