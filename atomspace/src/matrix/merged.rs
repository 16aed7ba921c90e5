//! Sorts `[row, column]` pairs into CSR, with one entry for equal ones.

use std::sync::Arc;

use tensor::{Csr, PermutedCsr, Tensor, Vector};

use super::Combine;
use super::lazy::combine_sparse_rows;
use crate::error::Result;

/// The structure with one entry for each different pair of some list.
pub(super) struct Merged {
    pub csr: Arc<Csr>,
    /// For each pair, in the order of the entries, the position of its number. At first that is the pair's own.
    pub sources: Vector<u32>,
    /// If some pair comes twice, a row for each entry, which holds its pairs.
    pub runs: Option<Arc<Csr>>,
}

impl Merged {
    pub fn new(pairs: &[[u32; 2]], [height, width]: [usize; 2]) -> Result<Self> {
        let PermutedCsr {
            mut csr,
            permutation,
        } = Csr::from_pairs(pairs, height, width)?;
        let mut runs = None;
        if let Some((coalesced, offsets)) = csr.coalesced() {
            runs = Some(Arc::new(Csr::new(offsets, csr.columns().clone(), width)));
            csr = Arc::new(coalesced);
        }
        Ok(Self {
            csr,
            sources: permutation,
            runs,
        })
    }

    /// The number of each entry, from those of its pairs.
    pub fn combine(&self, numbers: Tensor, combine: Combine) -> Result<Tensor> {
        let numbers = numbers.gather(self.sources.clone().into());
        match &self.runs {
            Some(runs) => combine_sparse_rows(runs, numbers, combine),
            None => Ok(numbers),
        }
    }

    /// The number of pairs that each entry has, as doubles.
    pub fn counts(&self) -> Result<Tensor> {
        Ok(match &self.runs {
            Some(runs) => {
                Vec::from_iter((0..runs.height()).map(|run| runs.row(run).len() as f64)).into()
            }
            None => self.csr.map_entries(|_, _| 1.0_f64)?.into(),
        })
    }
}
