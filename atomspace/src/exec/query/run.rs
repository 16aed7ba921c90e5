//! One run of a pattern over one space: its constants, counts and tables, which its threads share.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rayon::prelude::*;

use super::Pattern;
use super::candidates::{Start, unwrapped};
use super::kept::Outline;
use super::search::{Flow, Halt, Search};
use super::table::{Index, Table};
use super::term::Term;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::store::{Atom, AtomChange, AtomSpace, Id, Interest, TypeFilter, ValueFilter};
use crate::types::Type;

/// Candidates or rows that one core takes at a time. With fewer than two shares, a run stays on its thread.
pub const SHARE: usize = 1024;
/// What one climb costs besides its holders, in holders.
pub(super) const COST_OF_A_CLIMB: usize = 4;
/// What listing and indexing one match of a clause costs, in holders.
pub(super) const COST_OF_A_ROW: usize = 3;
/// Checking that a kept table is still right costs one holder for this many rows.
const ROWS_CHECKED_FOR_ONE: usize = 64;

pub struct Run<'a> {
    pub pattern: &'a Pattern,
    pub space: AtomSpace,
    /// The copies that the space sees, where it has one.
    pub constants: Vec<Atom>,
    /// Whether the space has no frames, so that equal atoms have equal ids.
    pub has_one_copy: bool,
    pub is_filter: bool,
    pub counts_rows: bool,
    pub deadline: Option<Instant>,
    pub stop: Option<&'a AtomicBool>,
    clauses: Vec<Shared>,
}

#[derive(Default)]
struct Shared {
    /// The anchor without variables that has the fewest holders, and their number.
    start: OnceLock<(Option<usize>, usize)>,
    climbed: AtomicUsize,
    table: OnceLock<Arc<Table>>,
    /// On the variables that are grounded when the clause is first reached, and on all of them.
    indexes: [OnceLock<Arc<Index>>; 2],
}

impl Pattern {
    /// Whether a clause could match an atom of this type.
    pub(super) fn may_match(&self, clause: usize, ty: Type) -> bool {
        match unwrapped(&self.clauses[clause].term) {
            Term::Link(link) => link.ty == ty,
            Term::Variable(variable) | Term::Glob(variable) => {
                self.variables[*variable].restriction.admits_type(ty)
            }
            Term::Wildcard(restriction) => restriction.admits_type(ty),
            _ => true,
        }
    }
}

impl<'a> Run<'a> {
    /// `given` replaces the first of the pattern's constants.
    pub fn new(
        pattern: &'a Pattern,
        given: &[Atom],
        space: &AtomSpace,
        deadline: Option<Instant>,
    ) -> Self {
        let constants: Vec<Atom> = (given.iter().chain(&pattern.constants[given.len()..]))
            .map(|constant| space.find(constant).unwrap_or_else(|| constant.clone()))
            .collect();
        Self {
            pattern,
            space: space.clone(),
            has_one_copy: space.is_flat() && constants.iter().all(|it| space.contains_directly(it)),
            constants,
            is_filter: false,
            counts_rows: false,
            deadline,
            stop: None,
            clauses: pattern.clauses.iter().map(|_| Shared::default()).collect(),
        }
    }

    pub fn for_filter(pattern: &'a Pattern, context: &Context) -> Self {
        let (space, constants) = (context.space().clone(), pattern.constants.clone());
        Self {
            pattern,
            space,
            constants,
            has_one_copy: false,
            is_filter: true,
            counts_rows: false,
            deadline: None,
            stop: None,
            clauses: Vec::new(),
        }
    }

    #[inline]
    pub fn same(&self, a: &Atom, b: &Atom) -> bool {
        a == b
            || (!self.has_one_copy
                && (a.same_content(b)
                    || a.shim_value()
                        .zip(b.shim_value())
                        .is_some_and(|(a, b)| a == b)))
    }

    pub fn check(&self, context: &Context) -> Flow {
        context.check_interrupt()?;
        if self
            .deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
        {
            return Err(Error::Deadline.into());
        }
        if self.stop.is_some_and(|stop| stop.load(Relaxed)) {
            Err(Halt::Failed(Box::new(crate::WaitError::Interrupted.into())))
        } else {
            Ok(())
        }
    }

    /// At most how many atoms a clause matches.
    #[inline]
    pub fn size(&self, clause: usize) -> usize {
        self.counted(clause).1
    }

    #[inline]
    fn counted(&self, number: usize) -> (Option<usize>, usize) {
        *self.clauses[number].start.get_or_init(|| {
            let clause = &self.pattern.clauses[number];
            let counts = clause
                .anchors
                .iter()
                .enumerate()
                .filter_map(|(at, anchor)| {
                    let Term::Constant(constant) = clause.part(anchor) else {
                        return None;
                    };
                    let holders = anchor.path.last().map_or(1, |rung| {
                        rung.fan_out(&self.space, &self.constants[*constant])
                    });
                    Some((Some(at), holders))
                });
            counts
                .min_by_key(|(_, holders)| *holders)
                .unwrap_or_else(|| {
                    (
                        None,
                        self.space
                            .estimate_count(|ty| self.pattern.may_match(number, ty)),
                    )
                })
        })
    }

    /// The way to a clause's candidates when none of its variables is grounded.
    pub fn first_start(&self, number: usize) -> Start<'a> {
        let clause = &self.pattern.clauses[number];
        let Some(anchor) = self.counted(number).0.map(|at| &clause.anchors[at]) else {
            return Start::Scan;
        };
        let Term::Constant(constant) = clause.part(anchor) else {
            return Start::Scan;
        };
        self.space
            .find(&self.constants[*constant])
            .map_or(Start::Nowhere, |atom| Start::Climb(atom, anchor))
    }

    #[inline]
    pub fn indexed_rows(&self, clause: usize, bound: &[Option<Id>]) -> Option<&[Id]> {
        let (shared, variables) = (
            &self.clauses[clause],
            &self.pattern.clauses[clause].variables,
        );
        let table = shared.table.get()?;
        let is_grounded = |column: &usize| bound[variables[*column]].is_some();
        let grounded = (0..variables.len()).filter(is_grounded);
        let slot = match grounded.clone().count() {
            0 => return Some(&table.cells),
            count => &shared.indexes[usize::from(count == variables.len())],
        };
        let index = slot.get_or_init(|| table.index(variables.len(), grounded.collect(), false));
        index.key.iter().all(is_grounded).then(|| {
            index.rows(
                index
                    .key
                    .iter()
                    .filter_map(|&column| bound[variables[column]]),
            )
        })
    }

    /// Lists a clause's matches once climbing has cost as much as that will.
    #[inline]
    pub fn note_climb(&self, clause: usize, holders: usize, search: &mut Search<'_, '_>) -> Flow {
        let (shared, cost) = (&self.clauses[clause], holders + COST_OF_A_CLIMB);
        let (earlier, size) = (shared.climbed.fetch_add(cost, Relaxed), self.size(clause));
        // One thread crosses a line. The others go on climbing until it is done.
        let crosses = |budget: usize| {
            (earlier..earlier + cost).contains(&(64 + COST_OF_A_CLIMB + budget))
                && self.pattern.clauses[clause].is_tabular
        };
        if crosses(COST_OF_A_ROW * size) {
            self.tabulate(clause, search.context, false)?;
        } else if crosses(size / ROWS_CHECKED_FOR_ONE) {
            self.reuse_table(clause, search.context)?;
        }
        Ok(())
    }

    fn outline(&self, clause: usize) -> Option<Outline> {
        Outline::of(self.pattern, &self.constants, clause)
    }

    /// If the clause's table may be kept: the type of its candidates, which all hold a constant.
    fn keepable(&self, clause: usize) -> Option<Type> {
        if !self.has_one_copy || self.size(clause) < 2 * SHARE {
            return None;
        }
        let Start::Climb(_, anchor) = self.first_start(clause) else {
            return None;
        };
        let [rung] = anchor.path[..] else { return None };
        Some(rung.ty)
    }

    /// Takes the table of a clause like this one, from this run or an earlier one, if it is right.
    fn reuse_table(&self, clause: usize, context: &mut Context) -> Result<Option<&Table>, Halt> {
        let slot = &self.clauses[clause].table;
        let Some(outline) = self.outline(clause) else {
            return Ok(slot.get().map(|it| &**it));
        };
        let twin = (0..self.clauses.len()).find_map(|other| {
            self.clauses[other]
                .table
                .get()
                .filter(|_| self.outline(other).as_ref() == Some(&outline))
        });
        if let Some(table) = twin {
            return Ok(Some(slot.get_or_init(|| table.clone())));
        }
        let kept = self.keepable(clause).and_then(|_| {
            context
                .session()
                .extension::<super::KeptTables>()
                .get(&outline)
        });
        let Some(kept) = kept else { return Ok(None) };
        // Reading the changes uses them up, so nobody may trust the table until they are checked.
        let mut guard = kept.changes.lock();
        let Some(subscription) = guard.take() else {
            return Ok(None);
        };
        let Some(changes) = subscription.changes() else {
            return Ok(None);
        };
        let changed: Vec<Atom> = changes
            .atoms
            .iter()
            .map(AtomChange::atom)
            .cloned()
            .collect();
        match Search::new(self, context)
            .each_candidate(clause, &changed, &mut |_| Err(Halt::Enough))
        {
            Ok(()) => {
                *guard = Some(subscription);
                Ok(Some(slot.get_or_init(|| kept.table.clone())))
            }
            Err(Halt::Enough) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    pub(super) fn tabulate(
        &self,
        clause: usize,
        context: &mut Context,
        in_parallel: bool,
    ) -> Result<&Table, Halt> {
        if let Some(table) = self.reuse_table(clause, context)? {
            return Ok(table);
        }
        let variables = &self.pattern.clauses[clause].variables;
        let to_keep = self
            .keepable(clause)
            .zip(self.outline(clause))
            .map(|(ty, outline)| {
                let interest =
                    Interest::for_cache(TypeFilter::only(ty), ValueFilter::None, self.size(clause));
                (outline, self.space.subscribe(interest))
            });
        let mut held = Search::new(self, context).candidates(clause, self.first_start(clause));
        let list = |context: &mut Context, candidates: &[Atom]| {
            let mut part = Table::default();
            Search::new(self, context)
                .each_candidate(clause, candidates, &mut |search| {
                    part.cells.extend(
                        variables
                            .iter()
                            .filter_map(|&variable| search.bound[variable]),
                    );
                    if !self.has_one_copy {
                        part.held.extend(
                            variables
                                .iter()
                                .filter_map(|&variable| search.grounding(variable)),
                        );
                    }
                    Ok(())
                })
                .map(|()| part)
        };
        let mut cells = Vec::new();
        for mut part in in_shares(context, &held, SHARE, in_parallel, list)? {
            cells.append(&mut part.cells);
            held.append(&mut part.held);
        }
        let table = Arc::new(Table::new(cells, held));
        if let Some((outline, changes)) = to_keep {
            context.session().extension::<super::KeptTables>().keep(
                outline,
                table.clone(),
                changes,
            );
        }
        Ok(self.clauses[clause].table.get_or_init(|| table))
    }

    pub fn was_listed(&self, clause: usize) -> bool {
        self.clauses[clause].table.get().is_some()
    }
}

pub(super) fn in_shares<T: Sync, R: Send>(
    context: &mut Context,
    items: &[T],
    share: usize,
    in_parallel: bool,
    work: impl Fn(&mut Context, &[T]) -> Result<R, Halt> + Sync,
) -> Result<Vec<R>, Halt> {
    if !in_parallel || items.len() < 2 * share {
        return Ok(vec![work(context, items)?]);
    }
    items
        .par_chunks(share)
        .map_init(|| context.fork(), &work)
        .collect()
}

pub fn finished(flow: Flow) -> Result<()> {
    if let Err(Halt::Failed(error)) = flow {
        Err(*error)
    } else {
        Ok(())
    }
}
