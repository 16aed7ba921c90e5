//! Sorting and top-k, with the atoms that the numbers belong to.
//!
//! The atoms of a result depend on its indices, so those are computed at once. The numbers stay a
//! node of the graph.

use tensor::{NO_INDEX, Ranked, Runtime};

use super::layout::{Layout, Side};
use super::{Axis, LazyMatrix, Matrix};
use crate::Context;
use crate::error::Result;

impl Matrix {
    /// A vector's numbers from the least up, then NaN. Equal ones keep their order, and all their atoms.
    pub fn sort(&self, context: &Context) -> Result<Self> {
        self.lazy().sort(&context.runtime())?.compute(context)
    }

    /// A vector's `k` greatest numbers, or all if it has fewer, from the greatest down. Of equal
    /// ones the earlier comes first, and NaN is left out. The result's rows are their atoms. If the
    /// vector has none, they are their positions, as `Number`s.
    pub fn top(&self, context: &Context, k: usize) -> Result<Self> {
        self.lazy().top(&context.runtime(), k)?.compute(context)
    }
}

impl LazyMatrix {
    pub fn sort(self, runtime: &Runtime<'_>) -> Result<Self> {
        self.operand().expect_vector("sorting")?;
        let Ranked { values, indices } = self.numbers.sort()?;
        let rows = match self.layout.atoms(Side::Rows) {
            Some(rows) => {
                Some(rows.select(&runtime.evaluate(indices)?.to_indices(runtime.monitor())?))
            }
            None => None,
        };
        Ok(Self::new(
            values,
            Layout::vector(self.layout.height(), rows),
        ))
    }

    pub fn top(self, runtime: &Runtime<'_>, k: usize) -> Result<Self> {
        self.operand().expect_vector("picking the top")?;
        let Ranked { values, indices } = self.numbers.top_k(k)?;
        let indices = runtime.evaluate(indices)?.to_indices(runtime.monitor())?;
        let found = indices.partition_point(|&index| index != NO_INDEX);
        let rows = atoms_or_numbers(&self.layout, &indices[..found])?;
        Ok(Self::new(
            values.resize(found, 0.0),
            Layout::vector(found, Some(rows)),
        ))
    }
}

/// The atoms of these rows. Where rows have none, `Number`s of their positions stand in.
pub(super) fn atoms_or_numbers(layout: &Layout, rows: &[u32]) -> Result<Axis> {
    match layout.atoms(Side::Rows) {
        Some(atoms) => Ok(atoms.select(rows)),
        None => Axis::of_numbers(rows.iter().copied()),
    }
}
