//! The backtracking matcher: it solves a plan depth first, so that rows come as a stream.
//!
//! A [`Run`] holds what all threads share while one pattern runs over one space. Each thread has a
//! [`Search`], which holds the present row.
//!
//! A clause gets its matches in one of two ways:
//!
//! - By an **index lookup** ([`candidates`]). It starts at the known atom with the smallest
//!   incoming set. Each candidate that it reaches is matched against the clause ([`matching`]).
//! - By a **hash join** ([`hash_join`]). One scan puts all matches of the clause in a [`table`],
//!   and each row probes a hash index on that.
//!
//! Every clause starts with lookups, and becomes a hash join when that is cheaper. So a selective
//! query never scans a hub, and a broad one scans it once.

mod candidates;
mod facts;
mod filter;
mod hash_join;
mod join;
mod matching;
mod parallel;
mod relation_cache;
mod search;
mod table;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use self::candidates::ConstantAccess;
pub(super) use self::candidates::prefetch_members;
pub(crate) use self::filter::first_match;
use self::hash_join::JoinState;
pub(super) use self::search::{Flow, Halt, OnSolution, Search, finish, is_compared_by_id};
use super::Executor;
use super::compile::Pattern;
use super::ids::{ClauseId, ConstantId, IdVec};
use super::plan::{Plan, Statistics};
use crate::error::{Error, Result, WaitError};
use crate::store::{Atom, AtomSpace};
use crate::tuning::MIN_WORK_BEFORE_HANDOVER;

/// Says whether a run should be given up, after so many candidates and rows.
type IsOutpaced = fn(&Run<'_>, &dyn Executor, usize) -> bool;

/// One run of a pattern over one space. Its threads share it.
pub(crate) struct Run<'a> {
    pub pattern: &'a Pattern,
    pub space: AtomSpace,
    /// The pattern's constants, as the copies that the space sees where it has one.
    pub constants: IdVec<ConstantId, Atom>,
    /// Whether equal atoms have equal ids. That holds if the space has no frames, and has all of
    /// the constants.
    pub has_unique_ids: bool,
    /// Whether the pattern is matched against a given input, and the space is not searched.
    pub is_filter: bool,
    /// Whether the rows of each step are counted, to explain the plan.
    pub counts_rows: bool,
    pub deadline: Option<Instant>,
    /// Set by the reader of the rows when it wants no more.
    pub stop: Option<&'a AtomicBool>,
    /// Set if another engine could start the query over.
    pub is_outpaced: Option<IsOutpaced>,
    /// The candidates and rows that all threads have tried, if `is_outpaced` is set.
    work: AtomicUsize,
    has_given_up: AtomicBool,
    clauses: IdVec<ClauseId, ClauseState>,
}

/// What a run has learnt about one clause.
#[derive(Default)]
struct ClauseState {
    constant_access: OnceLock<ConstantAccess>,
    join: JoinState,
}

impl<'a> Run<'a> {
    /// Starts a search of a space. `parameters` replace the first of the pattern's constants.
    pub fn new(pattern: &'a Pattern, parameters: &[Atom], space: &AtomSpace) -> Self {
        let constants: IdVec<ConstantId, Atom> = parameters
            .iter()
            .chain(pattern.constants.iter().skip(parameters.len()))
            .map(|constant| space.find(constant).unwrap_or_else(|| constant.clone()))
            .collect();
        let has_unique_ids =
            space.is_flat() && constants.iter().all(|atom| space.contains_directly(atom));
        Self {
            pattern,
            space: space.clone(),
            constants,
            has_unique_ids,
            is_filter: false,
            counts_rows: false,
            deadline: None,
            stop: None,
            is_outpaced: None,
            work: AtomicUsize::new(0),
            has_given_up: AtomicBool::new(false),
            clauses: pattern
                .clauses
                .ids()
                .map(|_| ClauseState::default())
                .collect(),
        }
    }

    /// Starts matching against a given input. Such a run has no plan, and finds no candidates.
    fn for_filter(pattern: &'a Pattern, space: &AtomSpace) -> Self {
        Self {
            pattern,
            space: space.clone(),
            constants: pattern.constants.clone(),
            has_unique_ids: false,
            is_filter: true,
            counts_rows: false,
            deadline: None,
            stop: None,
            is_outpaced: None,
            work: AtomicUsize::new(0),
            has_given_up: AtomicBool::new(false),
            clauses: IdVec::default(),
        }
    }

    /// Plans the pattern by the counts of this run's space.
    pub fn plan(&self) -> Plan<'a> {
        Plan::new(self.pattern, self)
    }

    /// Whether two atoms have the same content, or are shims of equal values.
    #[inline]
    fn are_same(&self, a: &Atom, b: &Atom) -> bool {
        a == b || (!self.has_unique_ids && (a.same_content(b) || are_equal_shims(a, b)))
    }

    /// Counts work that a thread has done. Each time the sum has doubled, the run may be given up.
    fn add_work(&self, executor: &dyn Executor, work: usize) {
        let Some(is_outpaced) = self.is_outpaced else {
            return;
        };
        let before = self.work.fetch_add(work, Relaxed);
        let mark = (before + 1)
            .next_power_of_two()
            .max(MIN_WORK_BEFORE_HANDOVER);
        if before + work >= mark && is_outpaced(self, executor, mark) {
            self.has_given_up.store(true, Relaxed);
        }
    }

    /// Whether the search was ended so that another engine can start over.
    pub fn has_given_up(&self) -> bool {
        self.has_given_up.load(Relaxed)
    }

    /// Fails if the run was interrupted, given up or stopped by its reader, or is past its deadline.
    pub fn check_for_stop(&self, executor: &dyn Executor) -> Result<()> {
        executor.check_interrupt()?;
        if let Some(deadline) = self.deadline
            && Instant::now() >= deadline
        {
            return Err(Error::Deadline);
        }
        if self.has_given_up() || self.stop.is_some_and(|stop| stop.load(Relaxed)) {
            return Err(WaitError::Interrupted.into());
        }
        Ok(())
    }
}

impl Statistics for Run<'_> {
    #[inline]
    fn clause_size(&self, clause: ClauseId) -> usize {
        self.constant_access(clause).estimate
    }
}

fn are_equal_shims(a: &Atom, b: &Atom) -> bool {
    a.shim_value().is_some() && a.shim_value() == b.shim_value()
}
