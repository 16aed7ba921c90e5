//! Sparse products and folds, shared out by entries and rows together.

use std::ops::Range;

use pulp::Arch;
use rayon::prelude::*;

use super::{Cpu, Packed, SHARE};
use crate::error::Result;
use crate::formula::backend::Data;
use crate::formula::library::{Fold, STRIDE, Sparse};
use crate::value::Vector;

/// Below so many entries in a row on average, mispredicting where rows end costs more than the sums.
const SHORT_ROW: usize = 6;

impl Cpu<'_> {
    /// Without a dense side, the terms are the entries themselves.
    pub(super) fn fold_sparse<T: Packed>(
        self,
        matrix: Sparse<'_>,
        dense: Option<&[T]>,
        width: usize,
        fold: Fold,
    ) -> Result<Data> {
        let (structure, arch) = (matrix.structure, Arch::new());
        let marks = structure
            .marks()
            .iter()
            .step_by((SHARE / STRIDE).div_ceil(width));
        let bounds = Vec::from_iter(marks.map(|&row| row as usize).chain([structure.height()]));
        let made =
            Vector::filled(structure.height().saturating_mul(width), |mut rest| {
                let share = |rows: &[usize]| {
                    let made = rest
                        .split_off_mut(..(rows[1] - rows[0]) * width)
                        .unwrap_or_default();
                    Share {
                        matrix,
                        dense,
                        width,
                        rows: rows[0]..rows[1],
                        made,
                    }
                };
                Vec::from_iter(bounds.windows(2).map(share))
                    .into_par_iter()
                    .try_for_each(|share| {
                        self.check()?;
                        arch.dispatch(
                            #[inline(always)]
                            || match fold {
                                Fold::Sum if share.has_short_rows() => share.add_short_rows(),
                                Fold::Sum => share.fold(T::zero(), |a, b| a + b),
                                Fold::Greatest => share.fold(T::neg_infinity(), |a, b| {
                                    if a > b || a.is_nan() { a } else { b }
                                }),
                                Fold::Least => share.fold(T::infinity(), |a, b| {
                                    if a < b || a.is_nan() { a } else { b }
                                }),
                            },
                        );
                        Ok(())
                    })
            });
        made.map(T::share)
    }
}

struct Share<'a, T> {
    matrix: Sparse<'a>,
    dense: Option<&'a [T]>,
    width: usize,
    rows: Range<usize>,
    made: &'a mut [T],
}

impl<T: Packed> Share<'_, T> {
    fn entries(&self) -> Range<usize> {
        let starts = &self.matrix.structure.starts;
        starts[self.rows.start] as usize..starts[self.rows.end] as usize
    }

    fn has_short_rows(&self) -> bool {
        self.width == 1
            && self.dense.is_some()
            && self.entries().len() < SHORT_ROW * self.rows.len()
    }

    /// Gives the bits that `fold` does, with no branch at the end of a row.
    #[inline(always)]
    fn add_short_rows(self) {
        let (structure, own, x) = (
            self.matrix.structure,
            self.entries(),
            self.dense.unwrap_or_default(),
        );
        // Of the rows that start at one entry, only the last is not empty.
        let mut starting = vec![0_u32; own.len() + 1];
        for (&start, row) in structure.starts[self.rows].iter().zip(0..) {
            starting[start as usize - own.start] = row;
        }
        let entries = T::slice(self.matrix.entries)[own.clone()].iter();
        let mut row = 0;
        for ((&entry, &column), &starting) in entries.zip(&structure.columns[own]).zip(&starting) {
            row = row.max(starting as usize);
            self.made[row] = self.made[row] + entry * x[column as usize];
        }
    }

    #[inline(always)]
    fn fold(self, nothing: T, combine: impl Fn(T, T) -> T + Copy) {
        let (structure, width) = (self.matrix.structure, self.width);
        let (entries, columns) = (T::slice(self.matrix.entries), &structure.columns[..]);
        let rows = structure.starts[self.rows.start..=self.rows.end].windows(2);
        let rows = rows.map(|ends| ends[0] as usize..ends[1] as usize);
        let terms = |row: Range<usize>| entries[row.clone()].iter().zip(&columns[row]);
        if width == 1 {
            for (made, row) in self
                .made
                .iter_mut()
                .zip(rows)
                .filter(|(_, row)| !row.is_empty())
            {
                *made = match self.dense {
                    Some(x) => terms(row)
                        .map(|(&entry, &at)| entry * x[at as usize])
                        .fold(nothing, combine),
                    None => entries[row].iter().copied().fold(nothing, combine),
                };
            }
            return;
        }
        let dense = self.dense.unwrap_or_default();
        for (made, row) in self
            .made
            .chunks_mut(width)
            .zip(rows)
            .filter(|(_, row)| !row.is_empty())
        {
            made.fill(nothing);
            for (&entry, &column) in terms(row) {
                for (made, &x) in made
                    .iter_mut()
                    .zip(&dense[column as usize * width..][..width])
                {
                    *made = combine(*made, entry * x);
                }
            }
        }
    }
}
