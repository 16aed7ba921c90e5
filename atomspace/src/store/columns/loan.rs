//! Values that are rows of a matrix outside the store, such as one on a device.
//!
//! Readers never see that: a row is copied out when it is read. Once few atoms still have a row of
//! a matrix, those rows are *recalled* into the store, so that the rest can be freed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::column::Layout;
use super::{SHARDS, shard};
use crate::Context;
use crate::error::Result;
use crate::store::Atom;
use crate::types::Type;
use crate::value::{ForeignValue, Value};

/// A matrix is recalled when fewer than one in so many of its rows are in use.
const RECALL_RATIO: usize = 4;

/// A matrix of `f32` or `f64`. Reading it may wait for a device, so it is read under no lock.
pub(crate) trait RowSource: Send + Sync {
    fn row_type(&self) -> Type;

    /// These rows, each as a plain value.
    fn rows(&self, rows: &[u32]) -> Result<Vec<Value>>;

    /// All numbers and the width of a row, if they can be read at once.
    fn on_host(&self) -> Option<(&Value, usize)> {
        None
    }
}

pub(super) struct Loan {
    pub source: Box<dyn RowSource>,
    key: Atom,
    height: usize,
    rows_in_use: AtomicUsize,
    is_recalled: AtomicBool,
}

impl Loan {
    pub fn new(source: Box<dyn RowSource>, key: &Atom, height: usize) -> Arc<Self> {
        let key = key.clone();
        Arc::new(Self {
            source,
            key,
            height,
            rows_in_use: height.into(),
            is_recalled: false.into(),
        })
    }

    pub fn layout(self: &Arc<Self>) -> Layout {
        Layout::Lent(Arc::as_ptr(self).addr())
    }

    pub fn rows_in_use(&self) -> usize {
        self.rows_in_use.load(Relaxed)
    }

    /// Counts rows that no atom has any more. The result must be dropped under no lock.
    pub fn release(self: &Arc<Self>, rows: usize) -> Option<Recall> {
        let left = self.rows_in_use.fetch_sub(rows, Relaxed) - rows;
        let is_due = left * RECALL_RATIO < self.height && !self.is_recalled.swap(true, Relaxed);
        is_due.then(|| Recall(self.clone()))
    }

    /// If the device fails, the value gives that error to whoever reads it.
    pub fn read(self: Arc<Self>, row: u32) -> Value {
        let row = LentRow { loan: self, row };
        row.contents(None).unwrap_or_else(|_| Value::foreign(row))
    }

    /// Makes ordinary values of these rows, for the atoms that still have them.
    pub fn take_back(self: &Arc<Self>, atoms: &[Atom], rows: &[u32]) -> Result<()> {
        for (atom, value) in atoms.iter().zip(self.source.rows(rows)?) {
            let mut shard = shard(atom.id());
            let cell = shard.find(atom.id(), &self.key);
            let is_still_lent =
                cell.is_some_and(|cell| shard.columns[cell.column].layout == self.layout());
            let released = is_still_lent.then(|| shard.set(atom.id(), &self.key, &value));
            drop(shard);
            drop(released);
        }
        Ok(())
    }
}

/// Recalls a matrix when it is dropped.
pub(super) struct Recall(Arc<Loan>);

impl Drop for Recall {
    fn drop(&mut self) {
        let loan = &self.0;
        let mut users = Vec::new();
        for shard in &SHARDS {
            let shard = shard.0.lock();
            for column in shard
                .columns
                .of(&loan.key)
                .filter(|column| column.layout == loan.layout())
            {
                let rows = column.owners.iter().zip(&column.lent);
                users.extend(rows.filter_map(|(&owner, &row)| Some((Atom::from_id(owner)?, row))));
            }
        }
        let (atoms, rows): (Vec<Atom>, Vec<u32>) = users
            .into_iter()
            .filter(|(atom, _)| !atom.is_stale())
            .unzip();
        if !rows.is_empty() {
            // After a failure the rows stay where they are, and nothing is lost.
            let _ = loan.take_back(&atoms, &rows);
        }
    }
}

struct LentRow {
    loan: Arc<Loan>,
    row: u32,
}

impl ForeignValue for LentRow {
    fn value_type(&self) -> Type {
        self.loan.source.row_type()
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(self.loan.source.rows(&[self.row])?.remove(0))
    }
}
