//! Keeps the rows of a stratum current, by deleting and rederiving (Gupta, Mumick and Subrahmanian).
//!
//! An added fact is propagated like any new row. For any other change, the rules are joined loosely
//! around it, which gives the *keys* of the heads that it may affect. The rows with those keys are
//! deleted, and so on for the rows that those may affect. The rules then run for just those keys.
//!
//! Deleting too much is harmless, so one method serves removals, negations, aggregates and values.
//! It costs what the deleted rows do. In a large cycle those are nearly all, and it starts over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use relation::{Relation, RowSet, VariableSet};

use super::changes::{Changes, Watch};
use super::evaluator::{Evaluator, Tables};
use super::layered::{Difference, Layered, Row, Version, push_row, row_of};
use super::program::{RelationId, StratumId};
use super::reasoner::{Found, Reader, Reasoner};
use super::rule::{Target, Use};
use crate::error::Result;
use crate::select::run::{Change, Owners, is_atom};
use crate::store::Atom;
use crate::tuning::{MAX_UPDATED_ROWS, MIN_UPDATED_ROWS, ROWS_PER_UPDATED_ROW};

/// How long a thread of a pool waits for another to derive a stratum. The other may be waiting for
/// this very thread, so it then derives its own.
const MAX_WAIT_IN_POOL: Duration = Duration::from_secs(5);

/// Where a session keeps the rows of a stratum.
#[derive(Default)]
pub(super) struct Slot {
    state: Mutex<Option<Maintained>>,
    is_derived: AtomicBool,
}

struct Maintained {
    tables: Tables,
    watch: Watch,
    /// The versions of the stratum's lower relations that the tables follow from.
    lower: Vec<Version>,
}

/// Facts that were there when the tables were last current.
#[derive(Default)]
pub(super) struct Removed {
    pub links: Vec<Atom>,
    pub rows: foldhash::HashMap<RelationId, Arc<Relation>>,
}

/// What has changed in one source of a rule.
enum Delta {
    Atoms(Vec<Atom>),
    Rows(Found),
}

/// A delta, with its rule and the place of its source.
struct Trigger {
    rule: usize,
    place: usize,
    delta: Delta,
}

/// The heads of one relation that have one of some rows in some columns.
struct Keys {
    relation: RelationId,
    columns: Vec<usize>,
    rows: Relation,
}

/// One update of a stratum.
struct Update<'a> {
    evaluator: Evaluator<'a>,
    changes: Changes,
    lower: foldhash::HashMap<RelationId, (Arc<Layered>, Difference)>,
    /// Deltas that can only add rows.
    additions: Vec<Trigger>,
    /// All others.
    doubts: Vec<Trigger>,
    /// Keeps the atoms of keys alive.
    owners: Owners,
}

impl Slot {
    /// Whether the stratum has been derived whole, so that keeping it current is the cheaper way.
    pub fn is_derived(&self) -> bool {
        self.is_derived.load(Relaxed)
    }

    fn lock(&self, reasoner: &Reasoner<'_>) -> Result<Option<MutexGuard<'_, Option<Maintained>>>> {
        let start = Instant::now();
        loop {
            let guard = self.state.try_lock_for(Duration::from_millis(10));
            let is_in_pool = rayon::current_thread_index().is_some();
            if guard.is_some() || (is_in_pool && start.elapsed() > MAX_WAIT_IN_POOL) {
                return Ok(guard);
            }
            reasoner.setting.runtime.monitor().check()?;
        }
    }
}

impl Reasoner<'_> {
    /// The relations of a stratum as they are now. After an error, it has none.
    pub(super) fn bring_up_to_date(&self, id: StratumId) -> Result<Arc<[Arc<Layered>]>> {
        let stratum = self.program.stratum(id);
        let mut guard = stratum.slot.lock(self)?;
        let lower = stratum.lower.iter().map(|&relation| self.whole(relation));
        let lower: Vec<Arc<Layered>> = lower.collect::<Result<_>>()?;

        let mut current = None;
        if let Some(old) = guard.as_mut().and_then(|state| state.take()) {
            current = self
                .updated(id, old, &lower)
                .inspect_err(|_| stratum.slot.is_derived.store(false, Relaxed))?;
        }
        let mut current = match current {
            Some(current) => current,
            None => {
                stratum.slot.is_derived.store(false, Relaxed);
                let watch = Watch::new(self, stratum)?;
                let mut evaluator = Evaluator::new(self, id, Tables::empty(self, stratum));
                evaluator.derive()?;
                Maintained {
                    tables: evaluator.tables,
                    watch,
                    lower: Vec::new(),
                }
            }
        };
        current.lower = lower.iter().map(|table| table.version()).collect();
        let relations = current.tables.relations[..].into();
        if let Some(state) = &mut guard {
            **state = Some(current);
            stratum.slot.is_derived.store(true, Relaxed);
        }
        Ok(relations)
    }

    /// `None` if the stratum must be derived anew, or is quicker derived so.
    fn updated(
        &self,
        id: StratumId,
        mut old: Maintained,
        lower: &[Arc<Layered>],
    ) -> Result<Option<Maintained>> {
        let space = self.setting.space;
        let Some(changes) = old.watch.take(space, &old.tables.relations) else {
            return Ok(None);
        };
        if lower.len() != old.lower.len() {
            return Ok(None);
        }
        let mut differences = foldhash::HashMap::default();
        for ((&relation, table), &version) in self
            .program
            .stratum(id)
            .lower
            .iter()
            .zip(lower)
            .zip(&old.lower)
        {
            if table.version() != version {
                let Some(difference) = table.since(version) else {
                    return Ok(None);
                };
                differences.insert(relation, (Arc::clone(table), difference));
            }
        }
        if changes.is_empty() && differences.is_empty() {
            return Ok(Some(old));
        }

        // Rows that have come and gone stay in the hash tables, so those are cleared out in time.
        let len = old.tables.len() as usize;
        let allowance = (len / ROWS_PER_UPDATED_ROW).clamp(MIN_UPDATED_ROWS, MAX_UPDATED_ROWS);
        let so_far: usize = old
            .tables
            .relations
            .iter()
            .map(|table| table.change_count())
            .sum();
        if so_far > ROWS_PER_UPDATED_ROW * allowance {
            return Ok(None);
        }
        let mut update = Update {
            evaluator: Evaluator::new(self, id, old.tables),
            changes,
            lower: differences,
            additions: Vec::new(),
            doubts: Vec::new(),
            owners: Owners::new(),
        };
        update.evaluator.max_rows = allowance;
        // Links that went during the loose joins were neither in the space nor among the removed.
        let is_done = update.find_triggers()? && {
            let has_doubts = !update.doubts.is_empty();
            update.run()? && !(has_doubts && old.watch.has_new_removals(space))
        };
        Ok(is_done.then_some(Maintained {
            tables: update.evaluator.tables,
            ..old
        }))
    }
}

impl Keys {
    /// Keys of one kind can be rederived together.
    fn kind(&self) -> (RelationId, &[usize]) {
        (self.relation, &self.columns)
    }
}

impl Delta {
    fn as_change(&self) -> Change<'_> {
        match self {
            Self::Atoms(atoms) => Change::Atoms(atoms),
            Self::Rows(found) => Change::Rows(found),
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Atoms(atoms) => atoms.is_empty(),
            Self::Rows(found) => found.rows.is_empty(),
        }
    }
}

impl Update<'_> {
    /// Says whether all changes can be followed. Those in a `path` cannot.
    fn find_triggers(&mut self) -> Result<bool> {
        for (index, rule) in self.evaluator.stratum.rules.iter().enumerate() {
            for own in &rule.uses {
                let Some([added, removed]) = self.deltas(index, own)? else {
                    continue;
                };
                if own.is_path && !(added.is_empty() && removed.is_empty()) {
                    return Ok(false);
                }
                let trigger = |delta: Delta| {
                    (!delta.is_empty()).then_some(Trigger {
                        rule: index,
                        place: own.span.start,
                        delta,
                    })
                };
                self.doubts.extend(trigger(removed));
                if own.is_monotone && !rule.has_aggregates() {
                    self.additions.extend(trigger(added));
                } else {
                    self.doubts.extend(trigger(added));
                }
            }
        }
        Ok(true)
    }

    /// What a source has gained, and what it may have lost.
    fn deltas(&self, rule: usize, source: &Use) -> Result<Option<[Delta; 2]>> {
        let Changes {
            added,
            removed,
            values,
        } = &self.changes;
        let run = self
            .evaluator
            .reasoner
            .run_of(&self.evaluator.stratum.rules[rule])?;
        Ok(match &source.target {
            Target::Derived { relation, .. } => {
                self.lower.get(relation).map(|(table, difference)| {
                    [&difference.added, &difference.removed].map(|rows| {
                        Delta::Rows(Found {
                            rows: Arc::clone(rows),
                            cells: Arc::clone(&table.cells),
                        })
                    })
                })
            }
            Target::Stored(term) => run.shape(term).map(|shape| {
                let matching = |atoms: &Vec<Atom>| {
                    atoms
                        .iter()
                        .filter(|link| shape.matches(link))
                        .cloned()
                        .collect()
                };
                [added, removed].map(|atoms| Delta::Atoms(matching(atoms)))
            }),
            Target::Attribute { key, scans } => {
                let key = key.map(|key| run.atom(key).content_hash());
                let mut subjects = Vec::new();
                for (_, atoms) in values.iter().filter(|(own, _)| Some(*own) == key) {
                    subjects.extend_from_slice(atoms);
                }
                if *scans {
                    subjects.extend(added.iter().chain(removed).cloned());
                }
                Some([Vec::new(), subjects].map(Delta::Atoms))
            }
        })
    }

    /// Says whether it has finished.
    fn run(&mut self) -> Result<bool> {
        if self.additions.is_empty() && self.doubts.is_empty() {
            return Ok(true);
        }
        let Some(mut all_keys) = self.delete()? else {
            return Ok(false);
        };
        let evaluator = &mut self.evaluator;
        all_keys.sort_by(|left, right| left.kind().cmp(&right.kind()));
        for alike in all_keys.chunk_by(|left, right| left.kind() == right.kind()) {
            let keys = &alike[0];
            let parts = Vec::from_iter(alike.iter().map(|keys| keys.rows.columns()));
            let rows = Arc::new(Relation::concat(keys.columns.len(), &parts));
            for (index, rule) in evaluator.stratum.rules.iter().enumerate() {
                if rule.head == keys.relation {
                    evaluator.apply(index, rule.input(&keys.columns, &rows), None)?;
                }
            }
        }
        for trigger in &self.additions {
            let change = (trigger.place, trigger.delta.as_change());
            evaluator.apply(trigger.rule, None, Some(change))?;
        }
        evaluator.propagate()?;
        evaluator.log("update", "", None);
        Ok(!evaluator.is_given_up())
    }

    /// Deletes the rows that are in doubt, and returns their keys. `None` if they are too many.
    fn delete(&mut self) -> Result<Option<Vec<Keys>>> {
        let mut removed = Removed {
            links: std::mem::take(&mut self.changes.removed),
            ..Removed::default()
        };
        for (&relation, (_, difference)) in self
            .lower
            .iter()
            .filter(|(_, (_, own))| !own.removed.is_empty())
        {
            removed
                .rows
                .insert(relation, Arc::clone(&difference.removed));
        }

        let tables = &self.evaluator.tables.relations;
        let mut deleted = Vec::from_iter(tables.iter().map(|table| RowSet::new(table.arity())));
        let mut all_keys: Vec<Keys> = Vec::new();
        while let Some(trigger) = self.doubts.pop() {
            let Some(keys) = self.affected_keys(&trigger, &removed)? else {
                continue;
            };
            if keys.columns.is_empty() || self.evaluator.is_given_up() {
                return Ok(None);
            }
            let rows = self.rows_with(&keys, &mut deleted)?;
            self.evaluator.rows_seen += keys.rows.len().max(rows.len());
            if !rows.is_empty() && !self.doubt_consequences(keys.relation, rows) {
                return Ok(None);
            }
            all_keys.push(keys);
        }

        // The loose joins have needed these rows until now.
        for (position, rows) in deleted.iter().enumerate() {
            for number in 0..rows.len() {
                self.evaluator.remove(position, rows.row(number))?;
            }
        }
        Ok(Some(all_keys))
    }

    /// `None` if there is no such head.
    fn affected_keys(&mut self, trigger: &Trigger, removed: &Removed) -> Result<Option<Keys>> {
        let start = Instant::now();
        let evaluator = &self.evaluator;
        let rule = &evaluator.stratum.rules[trigger.rule];
        let definition = &evaluator.reasoner.program[rule.head];
        let variable_of = |column: usize| {
            rule.head_variable(column)
                .filter(|_| definition.is_key(column))
        };
        let wanted: VariableSet = (0..definition.arity()).filter_map(variable_of).collect();

        let reader = Reader {
            removed: Some(removed),
            ..evaluator.reader()
        };
        let run = reader
            .run_of(rule)?
            .with_change(trigger.place, trigger.delta.as_change());
        let affected = run.affected(wanted).map_err(|error| rule.blame(error))?;
        self.owners.extend(run.take_owners());
        drop(run);
        self.evaluator.work[trigger.rule].1 += start.elapsed();
        let Some(affected) = affected else {
            return Ok(None);
        };

        let mut columns = Vec::new();
        let mut ids = Vec::new();
        for column in 0..definition.arity() {
            if let Some(found) = variable_of(column).and_then(|own| affected.column_of(own)) {
                columns.push(column);
                ids.push(affected.relation.columns()[found].clone());
            }
        }
        ids.resize_with(ids.len().max(1), Vec::new);
        Ok(Some(Keys {
            relation: rule.head,
            columns,
            rows: Relation::new(ids),
        }))
    }

    /// The rows that have some keys, and are not among the `deleted` yet. They are added to those.
    fn rows_with(&self, keys: &Keys, deleted: &mut [RowSet]) -> Result<Relation> {
        let position = self.evaluator.reasoner.program[keys.relation].position;
        let table = &self.evaluator.tables.relations[position];
        let deleted = &mut deleted[position];
        let mut columns = vec![Vec::new(); table.arity()];
        let mut delete = |row: &[u32]| {
            if deleted.len() == deleted.insert(row) {
                push_row(&mut columns, row);
            }
        };

        let all_keys = (0..keys.rows.len()).map(|row| row_of(&keys.rows, row));
        if keys.columns.len() == table.arity() {
            for row in all_keys {
                if table.contains(&row)? {
                    delete(&row);
                }
            }
            return Ok(Relation::new(columns));
        }
        let mut wanted = RowSet::new(keys.columns.len());
        all_keys.for_each(|key| _ = wanted.insert(&key));
        let trie = keys.rows.trie(&[0])?;
        let ids = Vec::from_iter(trie.keys().iter().copied().filter(|id| is_atom(*id)));
        let rows = table.select(keys.columns[0], &ids, &self.evaluator.reasoner.budget)?;
        for row in (0..rows.len()).map(|row| row_of(&rows, row)) {
            let key: Row = keys.columns.iter().map(|&column| row[column]).collect();
            if wanted.find(&key).is_some() {
                delete(&row);
            }
        }
        Ok(Relation::new(columns))
    }

    /// Puts in doubt what deleted rows may have derived. Says whether that can be followed.
    fn doubt_consequences(&mut self, relation: RelationId, rows: Relation) -> bool {
        let found = self.evaluator.found(Arc::new(rows));
        for (index, rule) in self.evaluator.stratum.rules.iter().enumerate() {
            for (_, own) in rule.derived_uses().filter(|(read, _)| *read == relation) {
                if own.is_path {
                    return false;
                }
                self.doubts.push(Trigger {
                    rule: index,
                    place: own.span.start,
                    delta: Delta::Rows(found.clone()),
                });
            }
        }
        true
    }
}
