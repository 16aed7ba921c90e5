//! A growing relation as a few immutable levels, as in a log-structured merge tree.
//!
//! Each level is some times as large as the next. So a row is sorted again only a logarithmic number
//! of times, and not in every round.

use std::sync::Arc;

use super::rounds::Tables;
use crate::error::Result;
use crate::plan::{Action, Lookup, Plan, Step};
use crate::query::Variable;
use crate::relation::ColumnOrder;
use crate::trie::Trie;
use crate::tuning::{LEVEL_RATIO, MAX_SUBTRACTED_LEVELS};

pub(super) struct Level<T: Tables> {
    pub table: T::Table,
    tries: Vec<(ColumnOrder, Arc<Trie>)>,
}

pub(super) struct Levels<T: Tables> {
    /// The largest is first.
    pub older: Vec<Level<T>>,
    /// The rows of the last round, if it found any.
    pub newest: Option<Level<T>>,
}

impl<T: Tables> Level<T> {
    pub fn new(table: T::Table) -> Self {
        Self {
            table,
            tries: Vec::new(),
        }
    }

    pub fn trie(&mut self, tables: &T, order: &ColumnOrder) -> Result<Arc<Trie>> {
        if let Some((_, trie)) = self.tries.iter().find(|(own, _)| own == order) {
            return Ok(Arc::clone(trie));
        }
        let trie = Arc::new(tables.index(&self.table, order)?);
        self.tries.push((order.clone(), Arc::clone(&trie)));
        Ok(trie)
    }
}

impl<T: Tables> Default for Levels<T> {
    fn default() -> Self {
        Self {
            older: Vec::new(),
            newest: None,
        }
    }
}

impl<T: Tables> Levels<T> {
    /// Makes the newest rows old. `compact` gets the rows of levels that are merged.
    pub fn retire(
        &mut self,
        tables: &T,
        compact: impl FnOnce(T::Table) -> Result<T::Table>,
    ) -> Result<()> {
        let Some(newest) = self.newest.take() else {
            return Ok(());
        };
        let mut len = T::len(&newest.table);
        let mut parts = Vec::new();
        while let Some(level) = self
            .older
            .pop_if(|level| T::len(&level.table) < LEVEL_RATIO * len)
        {
            len += T::len(&level.table);
            parts.push(level.table);
        }
        if parts.is_empty() {
            self.older.push(newest);
        } else {
            parts.push(newest.table);
            self.older.push(Level::new(compact(tables.concat(parts)?)?));
        }
        Ok(())
    }

    /// The rows of some tables that no older level has, each once.
    pub fn subtract_from(
        &mut self,
        tables: &T,
        mut parts: Vec<T::Table>,
        arity: usize,
    ) -> Result<Option<T::Table>> {
        let order: ColumnOrder = (0..arity).collect();
        let mut known = Vec::new();
        for level in &mut self.older {
            known.push(level.trie(tables, &order)?);
        }
        while !parts.is_empty() {
            let rows = Arc::new(tables.index(&tables.concat(parts)?, &order)?);
            let some = known.split_off(known.len().saturating_sub(MAX_SUBTRACTED_LEVELS));
            parts = tables.join(&difference(&rows, &some), None)?;
            if known.is_empty() {
                break;
            }
        }
        if parts.is_empty() {
            return Ok(None);
        }
        tables.concat(parts).map(Some)
    }

    pub fn into_tables(self) -> Vec<T::Table> {
        let levels = self.older.into_iter().chain(self.newest);
        levels.map(|level| level.table).collect()
    }
}

/// An anti join that lists the rows of a trie which none of the others has.
fn difference(rows: &Arc<Trie>, others: &[Arc<Trie>]) -> Plan {
    let arity = rows.levels().len();
    let mut steps = Vec::new();
    for column in 0..arity {
        let lookup = |trie: &Arc<Trie>| Lookup {
            trie: Arc::clone(trie),
            keys: (0..column).collect(),
        };
        let others = if column + 1 == arity { others } else { &[] };
        steps.push(Step {
            variable: Variable::new(column),
            action: Action::Extend {
                carried: (0..column).collect(),
            },
            sources: vec![lookup(rows)],
            exclusions: others.iter().map(lookup).collect(),
            not_equal: Vec::new(),
            factors: Vec::new(),
            estimated_rows: 0.0,
        });
    }
    Plan {
        messages: Vec::new(),
        steps,
        output: (0..arity).collect(),
    }
}
