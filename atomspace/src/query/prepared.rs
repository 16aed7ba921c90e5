//! A compiled query, and the ways to run it: for all rows, their number, one row, or a stream.
//!
//! Each way starts a [`Run`], plans it, and hands the plan to the matcher or to the join engine.
//! This is the one place where compiling, planning and running meet. A search that may end early,
//! such as a stream, always runs on the matcher.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use relation::MemoryBudget;

use super::compile::{Always, Compiled, compile_query};
use super::derived::frame_with;
use super::ids::TableId;
use super::join::{Conjunction, JoinRun, Relations, Repeats, choose_join, is_matcher_outpaced};
use super::plan::Plan;
use super::run::{Halt, OnSolution, Run, Search, finish};
use super::{Engine, Executor, Groundings, Pattern};
use crate::error::Result;
use crate::store::{Atom, AtomSpace, ByContent};
use crate::tuning::{BYTES_PER_GLOB, BYTES_PER_GROUNDING, QUERY_CHUNK};

/// A query that is compiled, and can run in any space.
pub(crate) struct Prepared {
    pub pattern: Arc<Pattern>,
    /// These replace the first of the pattern's constants.
    parameters: Vec<Atom>,
    pub deadline: Option<Instant>,
    /// The bytes that its rows may take, if not the default of a [`MemoryBudget`].
    pub(super) memory_limit: Option<usize>,
    /// The frame with the derived facts that the matcher needs, once it has needed any.
    derived: OnceLock<AtomSpace>,
}

/// The different rows of a query.
pub(crate) enum Matches {
    Listed(Groundings),
    /// The join engine can count or project them without listing them.
    Unlisted(Relations),
}

/// Which engine has a run.
pub(super) enum Outcome<'a, T> {
    /// The matcher has finished it, with this result.
    Matched(T),
    /// The join engine is ready for it.
    Joinable(Box<JoinRun<'a>>),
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
            memory_limit: None,
            derived: OnceLock::new(),
        })
    }

    /// Another pattern, which has no parameters, with this one's limits.
    pub(super) fn with_pattern(&self, pattern: Pattern) -> Self {
        Self {
            pattern: Arc::new(pattern),
            parameters: Vec::new(),
            deadline: self.deadline,
            memory_limit: self.memory_limit,
            derived: OnceLock::new(),
        }
    }

    /// A run over the stored facts alone.
    pub(super) fn start_run(&self, executor: &dyn Executor) -> Run<'_> {
        self.start_run_in(executor.space())
    }

    fn start_run_in(&self, space: &AtomSpace) -> Run<'_> {
        let mut run = Run::new(&self.pattern, &self.parameters, space);
        run.deadline = self.deadline;
        run
    }

    /// A run for the matcher, which sees derived facts too.
    pub(super) fn start_matching(&self, executor: &dyn Executor) -> Result<Run<'_>> {
        let run = self.start_run(executor);
        let terms = run.derived_terms();
        if terms.is_empty() {
            return Ok(run);
        }
        if self.derived.get().is_none() {
            let frame = frame_with(executor, &terms)?;
            self.derived.get_or_init(|| frame);
        }
        Ok(self.start_run_in(self.derived.get().expect("it was just made")))
    }

    /// Runs a pattern that has derived facts. The join engine needs no atoms for them.
    fn match_or_join_derived<T>(
        &self,
        executor: &mut dyn Executor,
        repeats: Repeats,
        search: impl Fn(&mut Run<'_>, &Plan<'_>, &mut dyn Executor) -> Result<T>,
    ) -> Result<Outcome<'_, T>> {
        let run = self.start_run(executor);
        if repeats.allows_join(&run)
            && executor.engine() != Engine::Matcher
            && let Some(mut conjunction) = Conjunction::of_run(&run)
            && conjunction.read_derived(&run, executor)?
        {
            let join = JoinRun::load(run, &self.pattern, &conjunction, executor)?;
            return Ok(Outcome::Joinable(Box::new(join)));
        }
        let mut run = self.start_matching(executor)?;
        let plan = run.plan();
        search(&mut run, &plan, executor).map(Outcome::Matched)
    }

    pub(super) fn budget(&self) -> MemoryBudget {
        self.memory_limit.map(MemoryBudget::new).unwrap_or_default()
    }

    /// Does `search` on the matcher, unless the join engine is the better one. If that shows only
    /// during the search, what it has found is dropped.
    pub(super) fn match_or_join<T>(
        &self,
        executor: &mut dyn Executor,
        repeats: Repeats,
        search: impl Fn(&mut Run<'_>, &Plan<'_>, &mut dyn Executor) -> Result<T>,
    ) -> Result<Outcome<'_, T>> {
        let mut run = self.start_run(executor);
        if !run.derived_terms().is_empty() {
            return self.match_or_join_derived(executor, repeats, search);
        }
        let plan = run.plan();
        let mut conjunction = None;
        if repeats.allows_join(&run) {
            conjunction = choose_join(&run, &plan.steps, executor);
            run.is_outpaced = Some(is_matcher_outpaced);
        }

        if conjunction.is_none() {
            let result = search(&mut run, &plan, executor);
            if result.is_ok() || !run.has_given_up() {
                return result.map(Outcome::Matched);
            }
            conjunction = Conjunction::of_run(&run);
        }

        run = self.start_run(executor);
        let Some(conjunction) = conjunction else {
            return search(&mut run, &plan, executor).map(Outcome::Matched);
        };
        let join = JoinRun::load(run, &self.pattern, &conjunction, executor)?;
        Ok(Outcome::Joinable(Box::new(join)))
    }

    /// Calls `then` for each solution in turn, on this thread. An `Always` goal is not checked.
    pub(super) fn stream(
        &self,
        executor: &mut dyn Executor,
        reading: Reading<'_>,
        then: OnSolution<'_>,
    ) -> Result<()> {
        let _isolation = executor.space().isolate()?;
        let mut run = self.start_matching(executor)?;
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
        let search = |run: &mut Run<'_>, plan: &Plan<'_>, executor: &mut dyn Executor| {
            self.match_all(run, plan, executor)
        };
        match self.match_or_join(executor, Repeats::Needed, search)? {
            Outcome::Matched(groundings) => Ok(groundings),
            Outcome::Joinable(join) => join.groundings(executor, &self.budget()),
        }
    }

    /// Every row that the matcher finds.
    fn match_all(
        &self,
        run: &Run<'_>,
        plan: &Plan<'_>,
        executor: &mut dyn Executor,
    ) -> Result<Groundings> {
        let width = self.pattern.width;
        let budget = RowBudget::new(&self.pattern, self.budget());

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
            Ok(budget.charge_last_row(groundings)?)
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
        let _isolation = executor.space().isolate()?;
        match self.match_distinct_or_join(executor)? {
            Outcome::Matched(groundings) => Ok(groundings),
            Outcome::Joinable(join) => join.groundings(executor, &self.budget()),
        }
    }

    /// Every row once, for a caller that may not need them listed.
    pub fn matches(&self, executor: &mut dyn Executor) -> Result<Matches> {
        let _isolation = executor.space().isolate()?;
        Ok(match self.match_distinct_or_join(executor)? {
            Outcome::Matched(groundings) => Matches::Listed(groundings),
            Outcome::Joinable(join) if join.tests.is_empty() => Matches::Unlisted(join.relations),
            // A test reads values, which may be others later.
            Outcome::Joinable(join) => Matches::Listed(join.groundings(executor, &self.budget())?),
        })
    }

    fn match_distinct_or_join(
        &self,
        executor: &mut dyn Executor,
    ) -> Result<Outcome<'_, Groundings>> {
        self.match_or_join(executor, Repeats::Unneeded, |run, plan, executor| {
            let all = self.match_all(run, plan, executor)?;
            if self.pattern.may_repeat() {
                Ok(all.distinct())
            } else {
                Ok(all)
            }
        })
    }

    /// How many different rows there are. The matcher stores them only if one can come twice.
    pub fn count(&self, executor: &mut dyn Executor) -> Result<usize> {
        let _isolation = executor.space().isolate()?;
        let outcome = self.match_or_join(executor, Repeats::Unneeded, |run, plan, executor| {
            if self.pattern.may_repeat() || self.pattern.always.is_some() {
                return Ok(self.match_all(run, plan, executor)?.distinct().rows);
            }
            let chunks = run.solve_all(executor, &plan.steps, |count: &mut usize, _| {
                *count += 1;
                Ok(())
            })?;
            Ok(chunks.iter().map(|chunk| chunk.sink).sum())
        })?;
        match outcome {
            Outcome::Matched(count) => Ok(count),
            Outcome::Joinable(join) => join.count(executor),
        }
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

/// Holds the rows of all of the matcher's threads to a memory budget.
struct RowBudget {
    memory: MemoryBudget,
    glob_columns: Vec<usize>,
}

impl RowBudget {
    fn new(pattern: &Pattern, memory: MemoryBudget) -> Self {
        let globs = pattern
            .column_ids()
            .filter(|&id| pattern.variables[id].is_glob());
        Self {
            memory,
            glob_columns: globs.map(TableId::index).collect(),
        }
    }

    /// Plain rows are charged a chunk at a time, so that threads seldom share the counter.
    #[inline]
    fn charge_last_row(&self, groundings: &mut Groundings) -> Result<()> {
        let mut bytes = 0;
        if groundings.rows.is_multiple_of(QUERY_CHUNK) {
            bytes += QUERY_CHUNK * groundings.width.max(1) * BYTES_PER_GROUNDING;
            groundings.reserve(QUERY_CHUNK)?;
        }
        for &column in &self.glob_columns {
            let list = &groundings.row(groundings.rows - 1)[column];
            bytes += BYTES_PER_GLOB + size_of_val(list.members());
        }
        if bytes > 0 {
            self.memory.charge(bytes)?;
        }
        Ok(())
    }
}
