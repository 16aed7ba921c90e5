//! A derived relation that can change: an immutable base, under a hash table of the rows that differ.

use std::sync::{Arc, OnceLock};

use relation::fixpoint::Derived;
use relation::{MemoryBudget, Relation, RowSet};
use smallvec::SmallVec;

use crate::error::Result;
use crate::select::run::{Dictionary, is_atom};
use crate::store::{Atom, IdSet};
use crate::unique_id::unique_id;

pub(super) type Row = SmallVec<[u32; 4]>;

const END: u32 = u32::MAX;

#[derive(Clone)]
pub(super) struct Layered {
    /// It gives the cells of the ids that are no atoms.
    pub cells: Arc<Dictionary>,
    base: Arc<Base>,
    /// The rows that have changed since the base was derived.
    changed: RowSet,
    is_present: Vec<bool>,
    /// For each column, those rows by their ids there.
    chains: Vec<Chains>,
    /// Keeps the atoms of those rows alive.
    atoms: foldhash::HashMap<u32, Atom>,
    /// The number of each row that has come or gone, in order.
    log: Vec<u32>,
    len: u64,
    listed: OnceLock<Arc<Relation>>,
}

struct Base {
    rows: Derived,
    /// Keeps its atoms alive. They ascend by id.
    atoms: Vec<Atom>,
    epoch: u64,
}

/// Linked lists of rows.
#[derive(Clone, Default)]
struct Chains {
    first: foldhash::HashMap<u32, u32>,
    next: Vec<u32>,
}

/// A state of a relation.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    epoch: u64,
    changes: usize,
}

/// How a relation differs from an earlier version.
pub(super) struct Difference {
    pub added: Arc<Relation>,
    pub removed: Arc<Relation>,
}

pub(super) fn row_of(rows: &Relation, row: usize) -> Row {
    rows.columns().iter().map(|ids| ids[row]).collect()
}

pub(super) fn push_row(columns: &mut [Vec<u32>], row: &[u32]) {
    for (ids, &id) in columns.iter_mut().zip(row) {
        ids.push(id);
    }
}

impl Layered {
    /// The caller has kept the atoms of the rows alive so far.
    pub fn new(rows: Derived, arity: usize, cells: Arc<Dictionary>) -> Self {
        let mut sets = Vec::new();
        for ids in rows.ids() {
            if ids.iter().all(|id| is_atom(*id)) {
                sets.push(IdSet::of(ids));
            } else {
                sets.push(IdSet::of(&Vec::from_iter(
                    ids.iter().copied().filter(|id| is_atom(*id)),
                )));
            }
        }
        let atoms = IdSet::union(&sets)
            .into_iter()
            .filter_map(Atom::from_number);
        Self {
            cells,
            len: rows.len(),
            base: Arc::new(Base {
                rows,
                atoms: atoms.collect(),
                epoch: unique_id(),
            }),
            changed: RowSet::new(arity),
            is_present: Vec::new(),
            chains: vec![Chains::default(); arity],
            atoms: Default::default(),
            log: Vec::new(),
            listed: OnceLock::new(),
        }
    }

    pub fn empty(arity: usize, cells: Arc<Dictionary>) -> Self {
        let rows = Relation::new(vec![Vec::new(); arity]);
        Self::new(Derived::of_rows(rows), arity, cells)
    }

    /// The same rows, all in the base.
    pub fn compacted(&self, budget: &MemoryBudget) -> Result<Self> {
        let rows = Relation::new(self.rows(budget)?.columns().into());
        Ok(Self::new(
            Derived::of_rows(rows),
            self.arity(),
            Arc::clone(&self.cells),
        ))
    }

    pub fn arity(&self) -> usize {
        self.chains.len()
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// How often a row has come or gone since the base was derived.
    pub fn change_count(&self) -> usize {
        self.log.len()
    }

    /// Whether a row has, or once had, this very atom.
    pub fn holds(&self, atom: &Atom) -> bool {
        self.atoms.contains_key(&atom.id().number())
            || self
                .base
                .atoms
                .binary_search_by_key(&atom.id(), Atom::id)
                .is_ok()
    }

    pub fn contains(&self, row: &[u32]) -> Result<bool> {
        match self.changed.find(row) {
            Some(number) => Ok(self.is_present[number]),
            None => Ok(!self.base.rows.is_empty() && self.base.rows.contains(row)?),
        }
    }

    /// How many other rows had changed when this one first did.
    pub fn number_of(&self, row: &[u32]) -> Option<usize> {
        self.changed.find(row)
    }

    /// Adds or removes a row, and says whether that is a change. Its atoms must be alive.
    pub fn set(&mut self, row: &[u32], is_present: bool) -> Result<bool> {
        if self.contains(row)? == is_present {
            return Ok(false);
        }
        let number = self.changed.insert(row);
        if number == self.is_present.len() {
            self.is_present.push(false);
            for (chains, &id) in self.chains.iter_mut().zip(row) {
                let next = chains.first.insert(id, number as u32);
                chains.next.push(next.unwrap_or(END));
                if next.is_none() && is_atom(id) {
                    self.atoms
                        .extend(Atom::from_number(id).map(|atom| (id, atom)));
                }
            }
        }
        self.is_present[number] = is_present;
        self.log.push(number as u32);
        self.len = if is_present {
            self.len + 1
        } else {
            self.len - 1
        };
        self.listed.take();
        Ok(true)
    }

    /// Some rows of the base, without those that have changed.
    fn unchanged(&self, rows: &Relation) -> Vec<Vec<u32>> {
        let mut columns = vec![Vec::with_capacity(rows.len()); self.arity()];
        for row in (0..rows.len()).map(|row| row_of(rows, row)) {
            if self.changed.find(&row).is_none() {
                push_row(&mut columns, &row);
            }
        }
        columns
    }

    pub fn rows(&self, budget: &MemoryBudget) -> Result<Arc<Relation>> {
        let base = self.base.rows.rows(budget)?;
        if self.changed.is_empty() {
            return Ok(Arc::clone(base));
        }
        let list = || {
            let mut columns = self.unchanged(base);
            for number in (0..self.changed.len()).filter(|&number| self.is_present[number]) {
                push_row(&mut columns, self.changed.row(number));
            }
            Arc::new(Relation::new(columns))
        };
        Ok(Arc::clone(self.listed.get_or_init(list)))
    }

    /// The rows that have one of `ids` in a column. The ids must ascend.
    pub fn select(&self, column: usize, ids: &[u32], budget: &MemoryBudget) -> Result<Relation> {
        let mut columns = vec![Vec::new(); self.arity()];
        if !self.base.rows.is_empty() {
            let base = self.base.rows.select(column, ids, budget)?;
            if self.changed.is_empty() {
                return Ok(base);
            }
            columns = self.unchanged(&base);
        }
        let chains = &self.chains[column];
        for id in ids {
            let mut number = chains.first.get(id).copied().unwrap_or(END);
            while number != END {
                if self.is_present[number as usize] {
                    push_row(&mut columns, self.changed.row(number as usize));
                }
                number = chains.next[number as usize];
            }
        }
        Ok(Relation::new(columns))
    }

    pub fn version(&self) -> Version {
        Version {
            epoch: self.base.epoch,
            changes: self.log.len(),
        }
    }

    /// `None` if the relation has been derived anew since that version.
    pub fn since(&self, old: Version) -> Option<Difference> {
        let mut numbers = self
            .log
            .get(old.changes..)
            .filter(|_| old.epoch == self.base.epoch)?
            .to_vec();
        numbers.sort_unstable();
        let mut added = vec![Vec::new(); self.arity()];
        let mut removed = added.clone();
        for flips in numbers
            .chunk_by(u32::eq)
            .filter(|flips| flips.len() % 2 == 1)
        {
            let number = flips[0] as usize;
            let columns = if self.is_present[number] {
                &mut added
            } else {
                &mut removed
            };
            push_row(columns, self.changed.row(number));
        }
        Some(Difference {
            added: Arc::new(Relation::new(added)),
            removed: Arc::new(Relation::new(removed)),
        })
    }
}
