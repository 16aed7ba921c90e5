//! The ways to run a query: for its rows, their number, the first of them, or as a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use super::plan::Planner;
use super::reuse::pattern_of;
use super::run::{Run, SHARE, finished};
use super::search::{Halt, Search, Then};
use super::{Groundings, Pattern};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::limits::MAX_GROUNDINGS;
use crate::store::{Atom, ByContent};

/// What the List of a Glob takes besides its members, in groundings.
const CELLS_OF_A_LIST: usize = 12;

/// A query that is ready to run in a context's space.
pub struct Prepared {
    pub pattern: Arc<Pattern>,
    constants: Vec<Atom>,
    pub deadline: Option<Instant>,
}

impl Prepared {
    pub fn new(context: &mut Context, query: &Atom) -> Result<Self> {
        query.mark_as_run();
        let (pattern, constants) = pattern_of(context, query)?;
        Ok(Self {
            pattern,
            constants,
            deadline: None,
        })
    }

    /// A pattern that has its own constants, with this one's deadline.
    pub(super) fn with_pattern(&self, pattern: Arc<Pattern>) -> Self {
        Self {
            pattern,
            constants: Vec::new(),
            deadline: self.deadline,
        }
    }

    pub(super) fn run(&self, context: &Context) -> Run<'_> {
        Run::new(
            &self.pattern,
            &self.constants,
            context.space(),
            self.deadline,
        )
    }

    /// Whether the same row can come twice.
    pub fn may_repeat(&self) -> bool {
        self.pattern.may_repeat(&self.pattern.root)
    }

    /// Shows `then` each solution in turn, on this thread. It may end the search.
    pub(super) fn stream(
        &self,
        context: &mut Context,
        stop: Option<&AtomicBool>,
        may_end_early: bool,
        then: Then<'_>,
    ) -> Result<()> {
        let _isolation = context.space().isolate()?;
        let mut run = self.run(context);
        run.stop = stop;
        let steps = Planner::new(&run).plan(&run.pattern.root);
        let mut search = Search::new(&run, context);
        search.may_end_early = may_end_early;
        finished(search.solve(&steps, then))
    }

    pub fn has_solution(&self, context: &mut Context) -> Result<bool> {
        if self.pattern.always.is_some() {
            return Ok(self.groundings(context)?.rows > 0);
        }
        let mut is_found = false;
        self.stream(context, None, true, &mut |_| {
            is_found = true;
            Err(Halt::Enough)
        })?;
        Ok(is_found)
    }

    /// Every row, as often as it is found.
    pub fn groundings(&self, context: &mut Context) -> Result<Groundings> {
        let _isolation = context.space().isolate()?;
        let (run, total) = (self.run(context), AtomicUsize::new(0));
        let mut planner = Planner::new(&run);
        let steps = planner.plan(&run.pattern.root);
        let always = run
            .pattern
            .always
            .as_ref()
            .map(|(goal, group)| (planner.plan(goal), group));
        let width = run.pattern.columns;
        let globs = Vec::from_iter((0..width).filter(|&at| run.pattern.variables[at].is_glob()));
        let parts = run.gather(
            context,
            &steps,
            |(part, failed): &mut (Groundings, Vec<usize>), search| {
                if always.as_ref().map_or(Ok(false), |(steps, _)| {
                    search.has_solution(steps).map(|holds| !holds)
                })? {
                    failed.push(part.rows);
                }
                search.append_row(&mut part.cells);
                part.width = width;
                part.rows += 1;
                let mut added = if part.rows.is_multiple_of(SHARE) {
                    SHARE * width.max(1)
                } else {
                    0
                };
                for &glob in &globs {
                    added += CELLS_OF_A_LIST + part.row(part.rows - 1)[glob].members().len();
                }
                if added > 0 && total.fetch_add(added, Relaxed) > MAX_GROUNDINGS {
                    return Err(Error::Limit {
                        what: "groundings from one query",
                        limit: MAX_GROUNDINGS,
                    }
                    .into());
                }
                Ok(())
            },
        )?;
        let (mut all, mut failed) = (
            Groundings {
                width,
                ..Groundings::default()
            },
            Vec::new(),
        );
        for ((mut part, failures), _) in parts {
            failed.extend(failures.into_iter().map(|row| all.rows + row));
            all.rows += part.rows;
            if all.cells.is_empty() {
                all.cells = part.cells
            } else {
                all.cells.append(&mut part.cells)
            }
        }
        if let Some((_, group)) = always {
            let key = |row: &[Atom]| {
                group
                    .iter()
                    .filter_map(|&column| row.get(column).cloned().map(ByContent))
                    .collect::<Vec<_>>()
            };
            let dropped: foldhash::HashSet<_> =
                failed.into_iter().map(|row| key(all.row(row))).collect();
            all.retain(|row| !dropped.contains(&key(row)));
        }
        Ok(all)
    }

    /// How many different rows there are. If none can come twice, none is kept.
    pub fn count(&self, context: &mut Context) -> Result<usize> {
        if self.may_repeat() || self.pattern.always.is_some() {
            return Ok(self.groundings(context)?.distinct().rows);
        }
        let _isolation = context.space().isolate()?;
        let run = self.run(context);
        let (steps, mut pairs) = (Planner::new(&run).plan(&run.pattern.root), None);
        finished(run.count_pairs(context, &steps).map(|count| pairs = count))?;
        if let Some(count) = pairs {
            return Ok(count);
        }
        let parts = run.gather(context, &steps, |count: &mut usize, _| {
            *count += 1;
            Ok(())
        })?;
        Ok(parts.into_iter().map(|(count, _)| count).sum())
    }
}

impl Search<'_, '_> {
    #[inline]
    pub fn append_row(&self, cells: &mut Vec<Atom>) {
        let columns = self.run.pattern.columns().iter().enumerate();
        cells.extend(
            columns
                .map(|(at, variable)| self.grounding(at).unwrap_or_else(|| variable.node.clone())),
        );
    }
}
