//! Chooses between the matcher and the join engine, before any relation is built.
//!
//! The join engine must first read the links of each clause, where the matcher reads only those
//! that it reaches. So it gets a query if the matcher's work is a good part of that reading.
//!
//! The matcher's estimates know no fan-out, so they can be far too low. It therefore counts its
//! work too, and gives a query up when that has reached the same mark. This is the break-even rule
//! of the ski rental problem. Only a query without side effects can start over in this way.

use super::Conjunction;
use crate::catalog::Catalog;
use crate::query::Executor;
use crate::query::plan::{Statistics, Step};
use crate::query::run::Run;
use crate::tuning::{LINKS_LOADED_PER_ROW, MIN_JOINED_ROWS, RESIDENT_ROWS_PER_LINK};

/// Which engine runs the queries that both can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// The one that is expected to be quicker.
    #[default]
    Cheaper,
    /// The backtracking matcher.
    Matcher,
    /// The join engine.
    Join,
}

/// What a caller needs of a row that can be found in several ways.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeats {
    /// It must come once for each. Only the matcher can tell how often that is.
    Needed,
    Unneeded,
}

impl Repeats {
    /// Whether the join engine may give the rows of a run.
    pub fn allows_join(self, run: &Run<'_>) -> bool {
        self == Self::Unneeded || !run.pattern.may_repeat()
    }
}

/// The query for the join engine, if that is to run in place of the matcher's `steps`.
#[inline]
pub(crate) fn choose_join<'a>(
    run: &Run<'a>,
    steps: &[Step<'_>],
    executor: &dyn Executor,
) -> Option<Conjunction<'a>> {
    match executor.engine() {
        Engine::Matcher => None,
        Engine::Join => Conjunction::of(run, steps),
        Engine::Cheaper => {
            let rows: f64 = steps.iter().map(|step| step.estimated_rows).sum();
            if rows < MIN_JOINED_ROWS {
                return None;
            }
            let conjunction = Conjunction::of(run, steps)?;
            conjunction.pays(run, executor, rows).then_some(conjunction)
        }
    }
}

/// Whether the matcher should give a run up, after it has tried so many candidates and rows.
pub(crate) fn is_matcher_outpaced(run: &Run<'_>, executor: &dyn Executor, work: usize) -> bool {
    executor.engine() == Engine::Cheaper
        && Conjunction::of(run, &run.plan().steps)
            .is_some_and(|conjunction| conjunction.pays(run, executor, work as f64))
}

impl<'a> Conjunction<'a> {
    /// The query of a run, if the join engine can take it, whatever that costs.
    pub fn of_run(run: &Run<'a>) -> Option<Self> {
        Self::of(run, &run.plan().steps)
    }

    /// Whether joining is likely to be quicker than a search that goes through so many rows.
    fn pays(&self, run: &Run<'_>, executor: &dyn Executor, rows: f64) -> bool {
        if self.clauses.len() < 2 || self.has_early_test {
            return false;
        }

        // A test of one variable runs for all of its atoms, which costs as much as loading them.
        let mut tests = self.tests.iter();
        let tests_domains = tests.any(|&test| run.pattern.tests[test].variables.len() == 1);

        let catalog = executor.session().extension::<Catalog>();
        let mut links = 0;
        for clause in &self.clauses {
            let size = run.clause_size(clause.id);
            links += if !tests_domains && catalog.is_resident(&run.space, &clause.shape) {
                size / RESIDENT_ROWS_PER_LINK
            } else {
                size
            };
        }
        rows * LINKS_LOADED_PER_ROW >= links as f64
    }
}
