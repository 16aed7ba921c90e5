//! Values that are rows of a matrix outside the store, such as one on a device.
//!
//! Scattering such a matrix *lends* its rows to atoms, and copies nothing. Readers never see that:
//! a row is copied out when it is read. Once few atoms still have a row, those rows are copied into
//! the store, so that the matrix can be freed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::column::Layout;
use super::shard::{SHARDS, lock_shard};
use crate::Context;
use crate::error::Result;
use crate::store::Atom;
use crate::tuning::RECLAIM_RATIO;
use crate::types::Type;
use crate::value::{ForeignValue, Value};

/// A matrix of `f32` or `f64`. Reading it may wait for a device, so it is read under no lock.
pub(crate) trait RowSource: Send + Sync {
    fn row_type(&self) -> Type;

    /// These rows, each as a plain value.
    fn rows(&self, rows: &[u32]) -> Result<Vec<Value>>;

    /// All numbers and the width of a row, if they can be read without waiting.
    fn on_host(&self) -> Option<(&Value, usize)> {
        None
    }
}

pub(super) struct LentMatrix {
    pub source: Box<dyn RowSource>,
    key: Atom,
    height: usize,
    rows_in_use: AtomicUsize,
    is_reclaimed: AtomicBool,
}

impl LentMatrix {
    pub fn new(source: Box<dyn RowSource>, key: &Atom, height: usize) -> Arc<Self> {
        Arc::new(Self {
            source,
            key: key.clone(),
            height,
            rows_in_use: height.into(),
            is_reclaimed: false.into(),
        })
    }

    pub fn layout(self: &Arc<Self>) -> Layout {
        Layout::Lent(Arc::as_ptr(self).addr())
    }

    /// Whether every row is still some atom's value.
    pub fn is_whole(&self) -> bool {
        self.rows_in_use.load(Relaxed) == self.height
    }

    /// Counts rows that no atom has any more. The result must be dropped under no lock.
    pub fn release(self: &Arc<Self>, rows: usize) -> Option<Reclaim> {
        let rows_left = self.rows_in_use.fetch_sub(rows, Relaxed) - rows;
        let is_due =
            rows_left * RECLAIM_RATIO < self.height && !self.is_reclaimed.swap(true, Relaxed);
        is_due.then(|| Reclaim {
            matrix: self.clone(),
        })
    }

    /// Makes ordinary values of these rows, for the atoms that still have them.
    fn copy_into_store(self: &Arc<Self>, atoms: &[Atom], rows: &[u32]) -> Result<()> {
        for (atom, value) in atoms.iter().zip(self.source.rows(rows)?) {
            let mut shard = lock_shard(atom.id());
            if let Some(cell) = shard.find(atom.id(), &self.key)
                && shard.columns[cell.column].layout == self.layout()
            {
                let garbage = shard.set(atom.id(), &self.key, &value);
                drop(shard);
                drop(garbage);
            }
        }
        Ok(())
    }

    /// Each atom that has a row, with that row.
    fn borrowers(self: &Arc<Self>) -> Vec<(Atom, u32)> {
        let mut borrowers = Vec::new();
        for shard in &SHARDS {
            let shard = shard.lock();
            for column in shard
                .columns
                .of_key(&self.key)
                .filter(|column| column.layout == self.layout())
            {
                for (&owner, &row) in column.owners.iter().zip(&column.lent_rows) {
                    borrowers.extend(Atom::from_id(owner).map(|atom| (atom, row)));
                }
            }
        }
        borrowers.retain(|(atom, _)| !atom.is_stale());
        borrowers
    }
}

/// When it is dropped, it copies the rows that are still lent into the store.
pub(super) struct Reclaim {
    matrix: Arc<LentMatrix>,
}

impl Drop for Reclaim {
    fn drop(&mut self) {
        let (atoms, rows): (Vec<Atom>, Vec<u32>) = self.matrix.borrowers().into_iter().unzip();
        if !rows.is_empty() {
            // After a failure the rows stay where they are, and nothing is lost.
            let _ = self.matrix.copy_into_store(&atoms, &rows);
        }
    }
}

pub(super) struct LentRow {
    pub matrix: Arc<LentMatrix>,
    pub row: u32,
}

impl LentRow {
    /// If the device fails, the result is a foreign value that gives the error to whoever reads it.
    pub fn read(self) -> Value {
        self.contents(None).unwrap_or_else(|_| Value::foreign(self))
    }

    /// Makes an ordinary value of the row, if `owner` still has it.
    pub fn copy_into_store(&self, owner: &Atom) -> Result<()> {
        self.matrix
            .copy_into_store(std::slice::from_ref(owner), &[self.row])
    }
}

impl ForeignValue for LentRow {
    fn value_type(&self) -> Type {
        self.matrix.source.row_type()
    }

    fn contents(&self, _: Option<&mut Context>) -> Result<Value> {
        Ok(self.matrix.source.rows(&[self.row])?.remove(0))
    }
}
