//! Gives one question the derived relations that it reads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use relation::{MemoryBudget, Relation};

use super::demand::{Demands, Partial};
use super::layered::Layered;
use super::maintain::Removed;
use super::program::{Program, RelationId, StratumId};
use super::rule::Rule;
use crate::error::Result;
use crate::select::run::{Dictionary, Owners, Resolved, RuleWork, Run, Setting};
use crate::store::Atom;
use crate::tuning::{MAX_UNSELECTED_DEMAND, SEMI_JOIN_RATIO};

/// How often a long derivation reports its progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

pub struct Reasoner<'a> {
    pub(super) setting: &'a Setting<'a>,
    pub(super) program: Arc<Program>,
    /// It is charged for derived rows.
    pub(super) budget: MemoryBudget,
    /// The strata that have been brought up to date. The question sees them as they were then.
    wholes: Mutex<foldhash::HashMap<StratumId, Arc<[Arc<Layered>]>>>,
    /// The strata of which parts have been derived for this question alone.
    pub(super) partials: Mutex<foldhash::HashMap<StratumId, Partial>>,
    /// The atoms of each rule that has run, by the address of its statement.
    resolved: Mutex<foldhash::HashMap<usize, Arc<[Resolved]>>>,
    pub(super) log: Mutex<Vec<RuleWork>>,
}

/// The atoms that a read needs in one column.
#[derive(Clone, Copy)]
pub struct Anchor<'a> {
    pub column: usize,
    /// Ascending.
    pub ids: &'a [u32],
    /// Whether they are a selection, and not all that some relation has.
    pub is_selective: bool,
}

/// Rows of a derived relation.
#[derive(Clone)]
pub struct Found {
    pub rows: Arc<Relation>,
    /// It gives the cells of the ids that are no atoms.
    pub cells: Arc<Dictionary>,
}

/// How one run reads derived relations.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub(super) reasoner: &'a Reasoner<'a>,
    /// The stratum that is being evaluated, with its relations so far.
    pub(super) own: Option<(StratumId, &'a [Arc<Layered>])>,
    /// Takes the anchors of reads in that stratum.
    pub(super) demands: Option<&'a Demands>,
    /// Whether other strata are derived whole, even where a part would do.
    pub(super) reads_whole: bool,
    /// Facts that are read although they have been removed.
    pub(super) removed: Option<&'a Removed>,
}

impl<'a> Reasoner<'a> {
    pub fn new(setting: &'a Setting<'a>) -> Self {
        Self {
            setting,
            program: Program::of(setting.session, setting.space),
            budget: setting.budget(),
            wholes: Mutex::default(),
            partials: Mutex::default(),
            resolved: Mutex::default(),
            log: Mutex::default(),
        }
    }

    /// The reader for the question itself.
    pub fn reader(&'a self) -> Reader<'a> {
        Reader {
            reasoner: self,
            own: None,
            demands: None,
            reads_whole: false,
            removed: None,
        }
    }

    /// What keeps the atoms of all rows alive that have been read.
    pub(super) fn owners(&self) -> Owners {
        let wholes = Vec::from_iter(self.wholes.lock().values().cloned());
        let partials = Vec::from_iter(self.partials.lock().values().map(Partial::tables));
        vec![Arc::new(wholes), Arc::new(partials)]
    }

    /// All rows of a relation.
    pub(super) fn whole(&self, relation: RelationId) -> Result<Arc<Layered>> {
        let definition = &self.program[relation];
        let known = self.wholes.lock().get(&definition.stratum).cloned();
        let tables = match known {
            Some(tables) => tables,
            None => {
                self.program.check(relation)?;
                let tables = crate::stack::deep(|| self.bring_up_to_date(definition.stratum))?;
                self.wholes
                    .lock()
                    .insert(definition.stratum, Arc::clone(&tables));
                tables
            }
        };
        Ok(Arc::clone(&tables[definition.position]))
    }

    /// A run of a rule's body that reads only stored facts.
    pub(super) fn run_of<'r>(&'r self, rule: &'r Rule) -> Result<Run<'r>> {
        let statement = rule.statement();
        let key = Arc::as_ptr(statement).addr();
        let known = self.resolved.lock().get(&key).cloned();
        if let Some(atoms) = known {
            return Ok(Run::with_atoms(statement, &rule.plans, self.setting, atoms));
        }
        let run = Run::new(statement, &rule.plans, self.setting, &[]);
        let run = run.map_err(|error| rule.blame(error))?;
        self.resolved.lock().insert(key, run.atoms());
        Ok(run)
    }
}

impl<'a> Reader<'a> {
    pub fn program(&self) -> &'a Program {
        &self.reasoner.program
    }

    /// What rules have done for the question so far.
    pub fn take_log(&self) -> Vec<RuleWork> {
        std::mem::take(&mut self.reasoner.log.lock())
    }

    pub fn removed_links(&self) -> &'a [Atom] {
        self.removed.map_or(&[], |removed| &removed.links)
    }

    /// A run of a rule's body that reads through this.
    pub(super) fn run_of(&'a self, rule: &'a Rule) -> Result<Run<'a>> {
        let run = self.reasoner.run_of(rule)?;
        Ok(if rule.reads_stored {
            run
        } else {
            run.reading(self)
        })
    }

    fn own_table(&self, relation: RelationId) -> Option<&'a Layered> {
        let definition = &self.program()[relation];
        let (stratum, tables) = self.own?;
        (stratum == definition.stratum).then(|| &*tables[definition.position])
    }

    /// The number of a relation's rows, unless it is still being derived.
    pub fn count(&self, relation: RelationId) -> Result<Option<u64>> {
        if self.own_table(relation).is_some() {
            return Ok(None);
        }
        Ok(Some(self.reasoner.whole(relation)?.len()))
    }

    /// At least the rows that have one of the anchor's atoms.
    pub fn read(&self, relation: RelationId, anchor: Option<Anchor<'_>>) -> Result<Found> {
        let reasoner = self.reasoner;
        let few = anchor.filter(|own| own.is_selective || own.ids.len() <= MAX_UNSELECTED_DEMAND);
        if let Some(table) = self.own_table(relation) {
            if let Some(demands) = self.demands {
                demands.note(relation, few);
            }
            return self.select(table, anchor);
        }

        let stratum = self.program().stratum(self.program()[relation].stratum);
        if let Some(few) = few
            && !self.reads_whole
            && !stratum.slot.is_derived()
            && let Some(table) = crate::stack::deep(|| reasoner.part(relation, few))?
        {
            return self.select(
                &table,
                Some(Anchor {
                    is_selective: true,
                    ..few
                }),
            );
        }
        let mut found = self.select(&*reasoner.whole(relation)?, anchor)?;
        if let Some(old) = self.removed.and_then(|removed| removed.rows.get(&relation)) {
            let arity = old.columns().len();
            found.rows = Arc::new(Relation::concat(
                arity,
                &[found.rows.columns(), old.columns()],
            ));
        }
        Ok(found)
    }

    fn select(&self, table: &Layered, anchor: Option<Anchor<'_>>) -> Result<Found> {
        let budget = self.reasoner.setting.budget();
        let is_worthwhile = |own: &Anchor<'_>| {
            own.is_selective
                || (own.ids.len() * SEMI_JOIN_RATIO * SEMI_JOIN_RATIO) as u64 <= table.len()
        };
        Ok(Found {
            rows: match anchor.filter(is_worthwhile) {
                Some(anchor) => Arc::new(table.select(anchor.column, anchor.ids, &budget)?),
                None => table.rows(&budget)?,
            },
            cells: Arc::clone(&table.cells),
        })
    }
}

/// Tells the session of a long derivation's rounds. Dropping it reports the end.
pub(super) struct Progress<'a> {
    reasoner: &'a Reasoner<'a>,
    name: &'a str,
    state: Mutex<ProgressState>,
}

struct ProgressState {
    last_report: Instant,
    has_reported: bool,
    rows: u64,
}

impl<'a> Progress<'a> {
    pub fn new(reasoner: &'a Reasoner<'a>, stratum: StratumId) -> Self {
        let program = &reasoner.program;
        Self {
            reasoner,
            name: &program[program.stratum(stratum).relations[0]].name,
            state: Mutex::new(ProgressState {
                last_report: Instant::now(),
                has_reported: false,
                rows: 0,
            }),
        }
    }

    pub fn report(&self, round: usize, new_rows: u64) {
        let mut state = self.state.lock();
        state.rows += new_rows;
        if state.last_report.elapsed() >= PROGRESS_INTERVAL {
            state.last_report = Instant::now();
            state.has_reported = true;
            let name = self.name.escape_debug();
            let task = format!("Deriving {name}: round {round}, {new_rows} new facts, in all");
            let session = self.reasoner.setting.session;
            session.report_progress(&task, state.rows as usize, usize::MAX);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if self.state.get_mut().has_reported {
            let task = format!("Deriving {}", self.name.escape_debug());
            self.reasoner.setting.session.report_progress(&task, 0, 0);
        }
    }
}
