//! A compiled query, and the ways to run it: for all rows, their number, one row, or a stream.
//!
//! Each way starts a [`Run`], plans it, and hands the plan to the matcher. This is the one place
//! where compiling, planning and running meet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use super::compile::{Always, Compiled, compile_query};
use super::ids::TableId;
use super::run::{Flow, Halt, OnSolution, Run, Search, finish};
use super::{Executor, Groundings, Pattern};
use crate::error::{Error, Result};
use crate::limits::{GROUNDINGS_PER_GLOB, MAX_GROUNDINGS};
use crate::store::{Atom, ByContent};
use crate::tuning::QUERY_CHUNK;

/// A query that is compiled, and can run in any space.
pub(crate) struct Prepared {
    pub pattern: Arc<Pattern>,
    /// These replace the first of the pattern's constants.
    parameters: Vec<Atom>,
    pub deadline: Option<Instant>,
}

/// How a stream of solutions is read.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    /// Whether only the first solutions are likely to be wanted.
    pub may_end_early: bool,
    /// Another thread sets this to end the search.
    pub stop: Option<&'a AtomicBool>,
}

/// The rows of one chunk of a run, or of all of it.
#[derive(Default)]
struct Found {
    groundings: Groundings,
    /// The numbers of the rows that fail the pattern's `Always` goal.
    counterexamples: Vec<usize>,
}

impl Prepared {
    /// Compiles a `Meet`, `Query` or `Satisfaction`.
    pub fn new(executor: &mut dyn Executor, query: &Atom) -> Result<Self> {
        query.mark_as_run();
        let Compiled {
            pattern,
            parameters,
        } = compile_query(executor, query)?;
        Ok(Self {
            pattern,
            parameters,
            deadline: None,
        })
    }

    /// Another pattern, which has no parameters, with this one's deadline.
    pub(super) fn with_pattern(&self, pattern: Pattern) -> Self {
        Self {
            pattern: Arc::new(pattern),
            parameters: Vec::new(),
            deadline: self.deadline,
        }
    }

    pub(super) fn start_run(&self, executor: &dyn Executor) -> Run<'_> {
        let mut run = Run::new(&self.pattern, &self.parameters, executor.space());
        run.deadline = self.deadline;
        run
    }

    /// Calls `then` for each solution in turn, on this thread. An `Always` goal is not checked.
    pub(super) fn stream(
        &self,
        executor: &mut dyn Executor,
        reading: Reading<'_>,
        then: OnSolution<'_>,
    ) -> Result<()> {
        let _isolation = executor.space().isolate()?;
        let mut run = self.start_run(executor);
        run.stop = reading.stop;
        let plan = run.plan();
        let mut search = Search::new(&run, executor);
        search.may_end_early = reading.may_end_early;
        finish(search.solve(&plan.steps, then))
    }

    pub fn has_solution(&self, executor: &mut dyn Executor) -> Result<bool> {
        if self.pattern.always.is_some() {
            return Ok(self.groundings(executor)?.rows > 0);
        }
        let reading = Reading {
            may_end_early: true,
            stop: None,
        };
        let mut is_found = false;
        self.stream(executor, reading, &mut |_| {
            is_found = true;
            Err(Halt::Enough)
        })?;
        Ok(is_found)
    }

    /// Every row, as often as it is found.
    pub fn groundings(&self, executor: &mut dyn Executor) -> Result<Groundings> {
        let _isolation = executor.space().isolate()?;
        let run = self.start_run(executor);
        let plan = run.plan();
        let width = self.pattern.width;
        let budget = Budget::new(&self.pattern);

        let chunks = run.solve_all(executor, &plan.steps, |found: &mut Found, search| {
            if let Some(always) = &plan.always
                && !search.has_solution(always)?
            {
                found.counterexamples.push(found.groundings.rows);
            }
            let groundings = &mut found.groundings;
            search.append_row(&mut groundings.cells);
            groundings.width = width;
            groundings.rows += 1;
            budget.charge_last_row(groundings)
        })?;

        let mut all = Groundings::empty(width);
        let mut counterexamples = Vec::new();
        for chunk in chunks {
            for row in chunk.sink.counterexamples {
                counterexamples.push(all.rows + row);
            }
            all.append(chunk.sink.groundings);
        }
        if let Some(always) = &self.pattern.always {
            drop_groups(&mut all, always, &counterexamples);
        }
        Ok(all)
    }

    /// Every row once.
    pub fn distinct_groundings(&self, executor: &mut dyn Executor) -> Result<Groundings> {
        let all = self.groundings(executor)?;
        if self.pattern.may_repeat() {
            Ok(all.distinct())
        } else {
            Ok(all)
        }
    }

    /// How many different rows there are. If none can come twice, none is stored.
    pub fn count(&self, executor: &mut dyn Executor) -> Result<usize> {
        if self.pattern.may_repeat() || self.pattern.always.is_some() {
            return Ok(self.groundings(executor)?.distinct().rows);
        }
        let _isolation = executor.space().isolate()?;
        let run = self.start_run(executor);
        let plan = run.plan();
        if let Some(count) = run.count_hash_join(executor, &plan.steps)? {
            return Ok(count);
        }
        let chunks = run.solve_all(executor, &plan.steps, |count: &mut usize, _| {
            *count += 1;
            Ok(())
        })?;
        Ok(chunks.iter().map(|chunk| chunk.sink).sum())
    }
}

/// Drops each group of rows that has a counterexample.
fn drop_groups(all: &mut Groundings, always: &Always, counterexamples: &[usize]) {
    let mut failed = foldhash::HashSet::default();
    for &row in counterexamples {
        failed.insert(group_of(all.row(row), always));
    }
    all.retain(|row| !failed.contains(&group_of(row, always)));
}

fn group_of(row: &[Atom], always: &Always) -> Vec<ByContent> {
    let cells = always.group_by.iter().filter_map(|id| row.get(id.index()));
    cells.cloned().map(ByContent).collect()
}

/// Holds the rows of all threads of a run to [`MAX_GROUNDINGS`].
struct Budget {
    used: AtomicUsize,
    glob_columns: Vec<usize>,
}

impl Budget {
    fn new(pattern: &Pattern) -> Self {
        let globs = pattern
            .column_ids()
            .filter(|&id| pattern.variables[id].is_glob());
        Self {
            used: AtomicUsize::new(0),
            glob_columns: globs.map(TableId::index).collect(),
        }
    }

    /// Plain rows are charged a chunk at a time, so that threads seldom share the counter.
    #[inline]
    fn charge_last_row(&self, groundings: &Groundings) -> Flow {
        let mut cost = 0;
        if groundings.rows.is_multiple_of(QUERY_CHUNK) {
            cost += QUERY_CHUNK * groundings.width.max(1);
        }
        for &column in &self.glob_columns {
            let list = &groundings.row(groundings.rows - 1)[column];
            cost += GROUNDINGS_PER_GLOB + list.members().len();
        }
        if cost > 0 && self.used.fetch_add(cost, Relaxed) > MAX_GROUNDINGS {
            return Err(too_many_groundings().into());
        }
        Ok(())
    }
}

pub(super) fn too_many_groundings() -> Error {
    Error::Limit {
        what: "groundings from one query",
        limit: MAX_GROUNDINGS,
    }
}
