//! Runs the rules of one stratum a batch at a time, and keeps what they derive in hash tables.
//!
//! This can evaluate any rule, and its cost follows the rows that change. Its joins are placed one
//! by one, like those of any `select`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relation::{Clause, Relation, RowSet};

use super::agenda::Agenda;
use super::demand::Demands;
use super::layered::{Layered, Row, push_row, row_of};
use super::program::{RelationId, Stratum, StratumId};
use super::reasoner::{Found, Progress, Reader, Reasoner};
use super::rule::Rule;
use crate::error::Result;
use crate::limits::MAX_OPEN_ROUNDS;
use crate::select::Cell;
use crate::select::error::Fault;
use crate::select::run::{Change, Dictionary, Owners, RuleWork, is_atom};
use crate::select::syntax::{ExprKind, Extremum};
use crate::tuning::BYTES_PER_HASHED_ID;

/// The rows of a stratum.
pub(super) struct Tables {
    /// In the order of its relations.
    pub relations: Vec<Arc<Layered>>,
    /// For each of those that has an extremum, its best values.
    best: Vec<Option<Best>>,
    pub cells: Arc<Dictionary>,
}

/// The id of the best value for each row of the other columns.
struct Best {
    keys: RowSet,
    values: Vec<Option<u32>>,
}

/// Rows for a rule's head, some perhaps known or repeated.
pub(super) struct HeadRows {
    pub rows: Relation,
    pub owners: Owners,
}

/// The rows that have been added to each relation, and whose consequences are still to be drawn.
pub(super) type Fresh = Vec<Vec<Vec<u32>>>;

pub(super) struct Evaluator<'a> {
    pub reasoner: &'a Reasoner<'a>,
    id: StratumId,
    pub stratum: &'a Stratum,
    pub tables: Tables,
    /// Set if only a part of the stratum is wanted.
    pub demands: Option<Demands>,
    fresh: Fresh,
    /// The rule that last added a row.
    last_productive: usize,
    /// How many rows rules have given.
    pub rows_seen: usize,
    /// With so many, it is better given up.
    pub max_rows: usize,
    pub rounds: usize,
    /// For each rule, the rows that it gave and its time.
    pub work: Vec<(usize, Duration)>,
    start: Instant,
    progress: Progress<'a>,
}

impl Tables {
    pub fn empty(reasoner: &Reasoner<'_>, stratum: &Stratum) -> Self {
        let cells = Arc::<Dictionary>::default();
        let definitions = stratum
            .relations
            .iter()
            .map(|&relation| &reasoner.program[relation]);
        let empty = |arity| Arc::new(Layered::empty(arity, Arc::clone(&cells)));
        let best = |arity: usize| Best {
            keys: RowSet::new(arity - 1),
            values: Vec::new(),
        };
        Self {
            relations: definitions.clone().map(|own| empty(own.arity())).collect(),
            best: definitions
                .map(|own| own.extremum.map(|_| best(own.arity())))
                .collect(),
            cells,
        }
    }

    pub fn len(&self) -> u64 {
        self.relations.iter().map(|table| table.len()).sum()
    }
}

impl Best {
    fn value_of(&mut self, row: &[u32], extremum: Extremum) -> &mut Option<u32> {
        let mut key = Row::from(row);
        key.remove(extremum.column);
        let number = self.keys.insert(&key);
        self.values.resize(self.keys.len(), None);
        &mut self.values[number]
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(reasoner: &'a Reasoner<'a>, id: StratumId, tables: Tables) -> Self {
        let stratum = reasoner.program.stratum(id);
        Self {
            reasoner,
            id,
            stratum,
            fresh: tables
                .relations
                .iter()
                .map(|own| vec![Vec::new(); own.arity()])
                .collect(),
            tables,
            demands: None,
            last_productive: 0,
            rows_seen: 0,
            max_rows: usize::MAX,
            rounds: 0,
            work: vec![Default::default(); stratum.rules.len()],
            start: Instant::now(),
            progress: Progress::new(reasoner, id),
        }
    }

    pub fn progress(&self) -> &Progress<'a> {
        &self.progress
    }

    /// The place of a relation among the tables, if it is one of this stratum.
    pub fn position(&self, relation: RelationId) -> Option<usize> {
        let definition = &self.reasoner.program[relation];
        (definition.stratum == self.id).then_some(definition.position)
    }

    pub fn head_position(&self, rule: &Rule) -> usize {
        self.reasoner.program[rule.head].position
    }

    pub fn is_recursive(&self, rule: &Rule) -> bool {
        rule.derived_uses()
            .any(|(relation, _)| self.position(relation).is_some())
    }

    pub fn is_given_up(&self) -> bool {
        self.rows_seen > self.max_rows || self.demands.as_ref().is_some_and(Demands::wants_all)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            own: Some((self.id, &self.tables.relations)),
            reads_whole: self.demands.is_none(),
            ..self.reasoner.reader()
        }
    }

    pub fn found(&self, rows: Arc<Relation>) -> Found {
        Found {
            rows,
            cells: Arc::clone(&self.tables.cells),
        }
    }

    /// What a rule gives: for some heads, for a change in the source at some place, or else in all.
    pub fn run(
        &mut self,
        index: usize,
        input: Option<Clause>,
        change: Option<(usize, Change<'_>)>,
    ) -> Result<HeadRows> {
        let start = Instant::now();
        let rule = &self.stratum.rules[index];
        let reader = Reader {
            demands: self.demands.as_ref().filter(|_| change.is_none()),
            ..self.reader()
        };
        let mut run = reader.run_of(rule)?;
        if let Some((place, change)) = change {
            run = run.with_change(place, change);
        }
        let rows = run.head_rows(input, &self.tables.cells, &rule.factors);
        let mut rows = rows.map_err(|error| rule.blame(error))?;
        let owners = run.take_owners();
        drop(run);

        rows = self.with_plain_numbers(rows, &self.reasoner.program[rule.head].has_cells)?;
        self.rows_seen += rows.len();
        self.work[index].0 += rows.len();
        self.work[index].1 += start.elapsed();
        Ok(HeadRows { rows, owners })
    }

    /// Replaces each `Number` in a computed column by its number.
    fn with_plain_numbers(&self, rows: Relation, has_cells: &[bool]) -> Result<Relation> {
        let mut computed = rows
            .columns()
            .iter()
            .zip(has_cells)
            .filter(|(_, has_cells)| **has_cells);
        if !computed.any(|(ids, _)| ids.iter().any(|id| is_atom(*id))) {
            return Ok(rows);
        }
        let cells = &self.tables.cells;
        let mut columns = rows.columns().to_vec();
        for (ids, _) in columns
            .iter_mut()
            .zip(has_cells)
            .filter(|(_, has_cells)| **has_cells)
        {
            for id in ids.iter_mut().filter(|id| is_atom(**id)) {
                if let Some(number) = cells.decode(*id).as_number() {
                    *id = cells.encode([Cell::Number(number)], &self.reasoner.budget)?[0];
                }
            }
        }
        Ok(Relation::new(columns))
    }

    /// Runs a rule, and adds what it gives.
    pub fn apply(
        &mut self,
        index: usize,
        input: Option<Clause>,
        change: Option<(usize, Change<'_>)>,
    ) -> Result<()> {
        let found = self.run(index, input, change)?;
        self.add(index, found)
    }

    /// Adds what a rule has given.
    pub fn add(&mut self, index: usize, HeadRows { rows, owners }: HeadRows) -> Result<()> {
        let rule = &self.stratum.rules[index];
        let position = self.head_position(rule);
        let mut added = 0;
        for row in (0..rows.len()).map(|row| row_of(&rows, row)) {
            if self.is_given_up() {
                break;
            }
            let is_wanted = self
                .demands
                .as_ref()
                .is_none_or(|own| own.admits(position, &row));
            if is_wanted && self.insert(rule, &row)? {
                push_row(&mut self.fresh[position], &row);
                self.last_productive = index;
                added += row.len();
            }
        }
        drop(owners);
        Ok(self.reasoner.budget.charge(added * BYTES_PER_HASHED_ID)?)
    }

    /// Says whether the row is new, and better than that which it replaces.
    fn insert(&mut self, rule: &Rule, row: &[u32]) -> Result<bool> {
        let definition = &self.reasoner.program[rule.head];
        let Tables {
            relations,
            best,
            cells,
        } = &mut self.tables;
        let table = Arc::make_mut(&mut relations[definition.position]);
        if let (Some(best), Some(extremum)) = (&mut best[definition.position], definition.extremum)
        {
            let known = best.value_of(row, extremum);
            if let Some(old_id) = *known {
                let [old, new] = [old_id, row[extremum.column]].map(|id| cells.decode(id));
                if old.kind() != new.kind() {
                    let [left, right] = [old, new].map(|cell| cell.describe());
                    let span = &rule.parsed.head[extremum.column].span;
                    return Err(rule.error(span, Fault::Unlike { left, right }).into());
                }
                let order = new.sort_order(&old);
                if order.is_eq() || order.is_lt() != extremum.is_min {
                    return Ok(false);
                }
                // A product can overflow long before the rounds show that it has no end.
                if new.as_number().is_some_and(f64::is_infinite)
                    && rule
                        .derived_uses()
                        .any(|(read, _)| self.reasoner.program[read].stratum == self.id)
                {
                    let name = definition.name.clone();
                    return Err(rule
                        .error(&rule.parsed.head_span, Fault::EndlessImprovement { name })
                        .into());
                }
                let mut worse = Row::from(row);
                worse[extremum.column] = old_id;
                table.set(&worse, false)?;
            }
            *known = Some(row[extremum.column]);
        }
        table.set(row, true)
    }

    pub fn remove(&mut self, position: usize, row: &[u32]) -> Result<()> {
        let extremum = self.reasoner.program[self.stratum.relations[position]].extremum;
        if let (Some(best), Some(extremum)) = (&mut self.tables.best[position], extremum) {
            *best.value_of(row, extremum) = None;
        }
        Arc::make_mut(&mut self.tables.relations[position]).set(row, false)?;
        Ok(())
    }

    pub fn has_fresh_rows(&self) -> bool {
        self.fresh.iter().any(|columns| !columns[0].is_empty())
    }

    /// Draws the consequences of the fresh rows, round by round, unless it is given up.
    pub fn propagate(&mut self) -> Result<()> {
        let program = &self.reasoner.program;
        let mut agenda = Agenda::new(
            self.stratum
                .relations
                .iter()
                .map(|&own| program[own].extremum),
        );
        let first_round = self.rounds;
        let mut unordered_rounds = 0;
        loop {
            if let Some(own) = &mut agenda
                && !own.next_round(&mut self.fresh, &self.tables)?
            {
                agenda = None;
            }
            if !self.has_fresh_rows() || self.is_given_up() {
                return Ok(());
            }
            unordered_rounds += usize::from(agenda.is_none());
            self.check_rounds(self.rounds - first_round, unordered_rounds)?;
            self.run_round(Self::add)?;
        }
    }

    /// Runs the rules on the fresh rows. `take` gets what each rule gives, with its number.
    pub fn run_round(
        &mut self,
        mut take: impl FnMut(&mut Self, usize, HeadRows) -> Result<()>,
    ) -> Result<()> {
        let mut fresh = Vec::new();
        for position in 0..self.fresh.len() {
            let columns = self.fresh[position]
                .iter_mut()
                .map(std::mem::take)
                .collect();
            fresh.push(self.found(Arc::new(Relation::new(columns))));
        }
        self.rounds += 1;
        let new_rows = fresh.iter().map(|found| found.rows.len() as u64).sum();
        self.progress.report(self.rounds, new_rows);

        for (index, rule) in self.stratum.rules.iter().enumerate() {
            for (relation, own) in rule.derived_uses() {
                let found = self.position(relation).map(|position| &fresh[position]);
                if let Some(found) = found.filter(|found| !found.rows.is_empty()) {
                    let change = (own.span.start, Change::Rows(found));
                    let given = self.run(index, None, (!own.is_path).then_some(change))?;
                    take(self, index, given)?;
                }
            }
        }
        Ok(())
    }

    /// Refuses recursion that would never end.
    fn check_rounds(&self, rounds: usize, unordered_rounds: usize) -> Result<()> {
        self.reasoner.setting.runtime.monitor().check()?;
        let rule = &self.stratum.rules[self.last_productive];
        let definition = &self.reasoner.program[rule.head];
        // As in Bellman and Ford's algorithm, a chain longer than the rows has a cycle in it.
        if unordered_rounds as u64 > self.tables.len() + 1 {
            let name = definition.name.clone();
            return Err(rule
                .error(&rule.parsed.head_span, Fault::EndlessImprovement { name })
                .into());
        }

        let computes_a_key = |rule: &&Rule| {
            let extremum = self.reasoner.program[rule.head].extremum;
            let mut members = rule.parsed.head.iter().enumerate();
            self.is_recursive(rule)
                && members.any(|(column, member)| {
                    matches!(member.kind, ExprKind::Call(..))
                        && extremum.is_none_or(|own| own.column != column)
                })
        };
        if rounds >= MAX_OPEN_ROUNDS
            && let Some(rule) = self.stratum.rules.iter().find(computes_a_key)
        {
            let fault = Fault::Limit {
                what: "rounds of computing new members",
                limit: MAX_OPEN_ROUNDS,
            };
            let error = rule.error(&rule.parsed.head_span, fault);
            return Err(error
                .with_help("bound the member with a test, or keep only its `min`")
                .into());
        }
        Ok(())
    }

    /// Notes in the question's log what was done, and each rule's part in it.
    pub fn log(&self, verb: &str, detail: &str, device: Option<&str>) {
        let program = &self.reasoner.program;
        let names = Vec::from_iter(
            self.stratum
                .relations
                .iter()
                .map(|&own| &*program[own].name),
        );
        let mut log = self.reasoner.log.lock();
        for (rule, &(rows, time)) in self.stratum.rules.iter().zip(&self.work) {
            if !rule.reads_stored && !time.is_zero() {
                let is_counted = rows > 0 || !self.is_recursive(rule);
                log.push(RuleWork {
                    step: rule.text().into(),
                    rows: is_counted.then_some(rows),
                    time,
                    device: device.filter(|_| self.is_recursive(rule)).map(String::from),
                });
            }
        }
        let rounds = self.rounds.max(1);
        let plural = if rounds == 1 { "" } else { "s" };
        log.push(RuleWork {
            step: format!(
                "{verb} {}, in {rounds} round{plural}{detail}",
                names.join(", ")
            ),
            rows: Some(self.tables.len() as usize),
            time: self.start.elapsed(),
            device: device.map(String::from),
        });
    }
}
