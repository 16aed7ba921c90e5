//! Derives only the rows that have certain atoms, by magic sets that are made as the rules run.
//!
//! A *demand* is a column of a relation with some atoms. Each rule of the relation runs for those
//! heads. Where it reads its own stratum, the atoms that it reads by become demands in turn. New rows
//! are propagated as always, but only those that meet a demand are kept.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use relation::Relation;

use super::evaluator::{Evaluator, Tables};
use super::layered::Layered;
use super::program::RelationId;
use super::reasoner::{Anchor, Reasoner};
use crate::error::Result;
use crate::tuning::{DEMANDED_ROWS_PER_LINK, MIN_DEMANDED_ROWS};
use crate::types::Link;

/// A stratum of which a part is derived.
pub(super) struct Partial {
    tables: Tables,
    demands: Demands,
    rows_seen: usize,
}

pub(super) struct Demands {
    /// For each relation of the stratum and each column, the atoms whose rules have run.
    met: Vec<Vec<foldhash::HashSet<u32>>>,
    pending: Mutex<Vec<Demand>>,
    /// Set by a read that has no anchor.
    wants_all: AtomicBool,
}

struct Demand {
    relation: RelationId,
    column: usize,
    ids: Vec<u32>,
}

impl Partial {
    pub fn tables(&self) -> Vec<Arc<Layered>> {
        self.tables.relations.clone()
    }
}

impl Demands {
    pub fn note(&self, relation: RelationId, anchor: Option<Anchor<'_>>) {
        match anchor {
            Some(Anchor { column, ids, .. }) => self.pending.lock().push(Demand {
                relation,
                column,
                ids: ids.into(),
            }),
            None => self.wants_all.store(true, Relaxed),
        }
    }

    pub fn wants_all(&self) -> bool {
        self.wants_all.load(Relaxed)
    }

    /// Whether a row of the relation at this position meets a demand.
    pub fn admits(&self, position: usize, row: &[u32]) -> bool {
        self.met[position]
            .iter()
            .zip(row)
            .any(|(ids, id)| ids.contains(id))
    }
}

impl Reasoner<'_> {
    /// At least the rows of a relation that have one of the anchor's atoms. `None` if all of its rows
    /// are needed for that, or would hardly cost more.
    pub(super) fn part(
        &self,
        relation: RelationId,
        anchor: Anchor<'_>,
    ) -> Result<Option<Arc<Layered>>> {
        self.program.check(relation)?;
        let definition = &self.program[relation];
        let stratum = self.program.stratum(definition.stratum);
        let known = self.partials.lock().remove(&definition.stratum);
        let partial = known.unwrap_or_else(|| {
            let tables = Tables::empty(self, stratum);
            let met = tables
                .relations
                .iter()
                .map(|own| vec![Default::default(); own.arity()]);
            let demands = Demands {
                met: met.collect(),
                pending: Mutex::default(),
                wants_all: false.into(),
            };
            Partial {
                tables,
                demands,
                rows_seen: 0,
            }
        });

        partial.demands.note(relation, Some(anchor));
        let mut evaluator = Evaluator::new(self, definition.stratum, partial.tables);
        evaluator.demands = Some(partial.demands);
        evaluator.rows_seen = partial.rows_seen;
        // Only the join engine derives all rows so much faster that giving up can pay.
        let is_plain = |&own: &RelationId| {
            let definition = &self.program[own];
            (0..definition.arity()).all(|column| definition.is_key(column))
        };
        if stratum.relations.iter().all(is_plain) {
            evaluator.max_rows = MIN_DEMANDED_ROWS;
        }
        let mut is_met = evaluator.meet_demands()?;
        if !is_met && !stratum.is_non_linear() {
            // Counting the links costs more than most demands do.
            let links = self.setting.space.estimate_count(|ty| ty.is_a(Link));
            evaluator.max_rows = evaluator
                .max_rows
                .saturating_add(DEMANDED_ROWS_PER_LINK * links);
            is_met = !evaluator.is_given_up() && evaluator.meet_all_again()?;
        }
        if is_met && evaluator.rows_seen > partial.rows_seen {
            evaluator.log("derive what is needed of", "", None);
        }

        let table = Arc::clone(&evaluator.tables.relations[definition.position]);
        let partial = Partial {
            rows_seen: evaluator.rows_seen,
            demands: evaluator.demands.take().expect("it was set above"),
            tables: evaluator.tables,
        };
        // It stays even if it was given up, since earlier reads have its ids.
        self.partials.lock().insert(definition.stratum, partial);
        Ok(is_met.then_some(table))
    }
}

impl Evaluator<'_> {
    fn demands(&mut self) -> &mut Demands {
        self.demands.as_mut().expect("only a part is wanted")
    }

    /// Says whether it has, and was not given up.
    fn meet_demands(&mut self) -> Result<bool> {
        if !self.meet_pending()? {
            return Ok(false);
        }
        // Where a rule reads its stratum twice, the rows of one read are the demands of the other.
        if self.stratum.is_non_linear() {
            self.meet_all_again()
        } else {
            Ok(true)
        }
    }

    fn meet_pending(&mut self) -> Result<bool> {
        while !self.is_given_up() {
            let Some(mut demand) = self.demands().pending.get_mut().pop() else {
                if !self.has_fresh_rows() {
                    return Ok(true);
                }
                self.propagate()?;
                continue;
            };
            let position = self.reasoner.program[demand.relation].position;
            let met = &mut self.demands().met[position][demand.column];
            demand.ids.retain(|id| met.insert(*id));
            self.run_for(demand)?;
        }
        Ok(false)
    }

    /// Runs the rules for all demands so far, until that finds no new row and no new demand.
    fn meet_all_again(&mut self) -> Result<bool> {
        loop {
            let before = self.state();
            for (position, &relation) in self.stratum.relations.iter().enumerate() {
                for column in 0..self.tables.relations[position].arity() {
                    let ids = self.demands().met[position][column]
                        .iter()
                        .copied()
                        .collect();
                    self.run_for(Demand {
                        relation,
                        column,
                        ids,
                    })?;
                }
            }
            if !self.meet_pending()? {
                return Ok(false);
            }
            if self.state() == before {
                return Ok(true);
            }
        }
    }

    /// A number that grows with each row and each demand.
    fn state(&mut self) -> usize {
        let rows: usize = self
            .tables
            .relations
            .iter()
            .map(|table| table.change_count())
            .sum();
        rows + self
            .demands()
            .met
            .iter()
            .flatten()
            .map(|ids| ids.len())
            .sum::<usize>()
    }

    fn run_for(&mut self, demand: Demand) -> Result<()> {
        if demand.ids.is_empty() {
            return Ok(());
        }
        self.reasoner.setting.runtime.monitor().check()?;
        let ids = Arc::new(Relation::new(vec![demand.ids]));
        for (index, rule) in self.stratum.rules.iter().enumerate() {
            if rule.head == demand.relation {
                self.apply(index, rule.input(&[demand.column], &ids), None)?;
            }
        }
        Ok(())
    }
}
