//! Runs a pattern on the join engine, the crate `relation`, with the same answers as the matcher.
//!
//! 1. [`conjunction`] reads the matcher's plan as a conjunctive query, if it is one.
//! 2. [`choice`] says whether the join engine is worth its relations.
//! 3. [`load`] gets each clause's relation from the session's catalog, which `select` uses too.
//! 4. [`relations`] joins them, and [`sinks`] count, list or project the matches.
//!
//! The join engine knows only ids. Whatever depends on the atoms behind them is left to the
//! matcher's own code: which atoms a variable admits, and whether a test passes.

mod choice;
mod conjunction;
mod edge_relation;
mod load;
mod relations;
mod sinks;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Instant;

use relation::{MemoryBudget, Report, Sink, VariableSet};
use tensor::{Monitor, Runtime};

pub use self::choice::Engine;
pub(super) use self::choice::{Repeats, choose_join, is_matcher_outpaced};
pub(super) use self::conjunction::Conjunction;
pub(crate) use self::edge_relation::EdgeRelation;
pub(super) use self::load::Load;
pub(crate) use self::relations::Relations;
use self::sinks::{Counter, Lister, Tested};
use super::ids::{TableId, TestId, VariableId};
use super::run::Run;
use super::{Executor, Groundings};
use crate::error::{Error, Result};

/// One run of a pattern on the join engine, whose relations are loaded.
pub(super) struct JoinRun<'a> {
    pub run: Run<'a>,
    pub relations: Relations,
    /// The tests that each match must still pass, in this order.
    pub tests: Vec<TestId>,
    /// How each clause was loaded.
    pub loads: Vec<Load>,
}

/// What a join did, and how many of its matches passed the tests.
pub(super) struct Counted {
    pub report: Report,
    pub matches: usize,
}

impl JoinRun<'_> {
    /// The number of rows. Only the variables of tests are listed for that.
    pub fn count(&self, executor: &dyn Executor) -> Result<usize> {
        let mut tested = VariableSet::default();
        for &test in &self.tests {
            let variables = &self.run.pattern.tests[test].variables;
            tested |= variables.iter().copied().map(join_variable).collect();
        }
        self.join(executor, tested, Counter::default())?
            .sink
            .total()
    }

    /// Every row once.
    pub fn groundings(&self, executor: &dyn Executor, budget: &MemoryBudget) -> Result<Groundings> {
        let output = self.relations.variables();
        let joined = self.join(executor, output, Lister::new(budget))?;
        self.relations.to_groundings(joined.sink.batches, output)
    }

    /// Lists every row, as [`Self::groundings`] does, but keeps none.
    pub fn rehearse(&self, executor: &dyn Executor) -> Result<Counted> {
        let joined = self.join(executor, self.relations.variables(), Counter::default())?;
        Ok(Counted {
            matches: joined.sink.total()?,
            report: joined.report,
        })
    }

    /// Hands `sink` the matches that pass the tests. `output` must have the tests' variables.
    fn join<S: Sink<Error = Error>>(
        &self,
        executor: &dyn Executor,
        output: VariableSet,
        sink: S,
    ) -> Result<Joined<S>> {
        let mut tested = Tested {
            join: self,
            executor,
            output,
            sink,
        };
        let report = until_deadline(&self.run, executor, |runtime| {
            self.relations.join(output, runtime, &mut tested)
        })?;
        Ok(Joined {
            sink: tested.sink,
            report,
        })
    }
}

struct Joined<S> {
    sink: S,
    report: Report,
}

/// The join engine's name for a variable. It has the same number.
fn join_variable(variable: VariableId) -> relation::Variable {
    relation::Variable::new(variable.index())
}

/// Does `work` with a runtime that an interrupt or the run's deadline cancels.
///
/// The back ends look at a token and not at the clock, so a thread waits for the deadline.
fn until_deadline<T>(
    run: &Run<'_>,
    executor: &dyn Executor,
    work: impl FnOnce(&Runtime<'_>) -> Result<T>,
) -> Result<T> {
    run.check_for_stop(executor)?;
    let Some(deadline) = run.deadline else {
        return work(&executor.runtime());
    };

    let token = &executor.session().cancel_token().child();
    let outcome = std::thread::scope(|scope| {
        let (working, ended) = channel::<()>();
        let watch = move || {
            let time_left = deadline.saturating_duration_since(Instant::now());
            if ended.recv_timeout(time_left) == Err(RecvTimeoutError::Timeout) {
                token.cancel();
            }
        };
        std::thread::Builder::new()
            .name("atomese-timeout".into())
            .spawn_scoped(scope, watch)
            .map_err(Error::Spawn)?;
        let outcome = work(&executor.runtime().with_monitor(Monitor::new(token)));
        drop(working);
        outcome
    });
    if outcome.is_err() {
        run.check_for_stop(executor)?;
    }
    outcome
}
