//! Batches: the rows that pass from one step of a join to the next.

use std::ops::Range;

/// Rows of ids, as columns. Each row stands for as many matches as its weight says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// Each is as long as `weights`.
    pub columns: Vec<Vec<u32>>,
    /// Weights saturate, so `u64::MAX` means that many or more.
    pub weights: Vec<u64>,
}

impl Batch {
    /// One row with no columns.
    pub fn unit(weight: u64) -> Self {
        Self {
            columns: Vec::new(),
            weights: vec![weight],
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.weights.is_empty()
    }

    /// The sum of the weights, which saturates too.
    pub fn total_weight(&self) -> u64 {
        self.weights.iter().copied().fold(0, u64::saturating_add)
    }

    /// A copy of some rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let mut columns = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            columns.push(column[rows.clone()].to_vec());
        }
        Self {
            columns,
            weights: self.weights[rows].to_vec(),
        }
    }

    /// Removes the rows whose weight is 0.
    pub fn drop_unmatched(&mut self) {
        if !self.weights.contains(&0) {
            return;
        }
        for column in &mut self.columns {
            let mut kept = 0;
            for (row, &weight) in self.weights.iter().enumerate() {
                column[kept] = column[row];
                kept += usize::from(weight > 0);
            }
            column.truncate(kept);
        }
        self.weights.retain(|weight| *weight > 0);
    }
}

/// The ids of `column` at these rows.
pub(crate) fn gather(column: &[u32], rows: &[u32]) -> Vec<u32> {
    rows.iter().map(|&row| column[row as usize]).collect()
}
