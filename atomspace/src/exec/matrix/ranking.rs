//! Sorts vectors, and picks their greatest numbers, with the atoms that these belong to.

use super::sparse::Entries;
use super::{Axis, Matrix, check_extent};
use crate::error::Result;
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::library::{Ranking, Structure};

/// What sorting costs the CPU for each number, in operations on elements.
const COST_OF_SORTING: usize = 200;

impl Matrix {
    /// A vector's numbers from the least up, then NaN. Equal ones keep their order, and all their atoms.
    pub fn sort(&self, context: &Context) -> Result<Self> {
        self.expect_vector("sorting")?;
        let count = self.data.count();
        if count == 0 {
            return Ok(self.clone());
        }
        let site = context.site(
            count * COST_OF_SORTING,
            &[&self.data],
            4 * self.data.bytes(),
        )?;
        let [sorted, places] = site.engine().sort(&site.bring(self.data.clone())?)?;
        let rows = self.rows().map(|rows| -> Result<Axis> {
            let places = places.to_plain(Some(context.session()))?.to_floats()?;
            Ok(rows.at(places.iter().map(|&at| at as u32)))
        });
        Ok(Self::of_rows(sorted, count, None, rows.transpose()?))
    }

    /// A vector's `k` greatest numbers, or all if it has fewer, from the greatest down. Of equal
    /// ones the earlier comes first, and NaN is left out. The result's rows are their atoms; or if
    /// the vector has none, their positions as `Number`s.
    pub fn top(&self, context: &Context, k: usize) -> Result<Self> {
        self.expect_vector("picking the top")?;
        let k = k.min(self.data.count());
        if k == 0 {
            return self.ranked(&Ranking::new());
        }
        let site = context.site(self.data.count(), &[&self.data], self.data.bytes())?;
        self.ranked(&site.engine().top(&site.bring(self.data.clone())?, k)?)
    }

    /// Some of this matrix's rows with a score each, as a vector.
    pub(super) fn ranked(&self, ranking: &Ranking) -> Result<Self> {
        let (places, scores): (Vec<u32>, Vec<f64>) = ranking.iter().copied().unzip();
        let rows = match self.rows() {
            Some(rows) => rows.at(places),
            None => Axis::of_numbers(places)?,
        };
        Ok(Self::vector(
            Data::from_numbers(self.element(), &scores),
            rows,
        ))
    }

    /// A sparse matrix with one ranking of this matrix's rows in each row.
    pub(super) fn ranked_for(&self, queries: Axis, rankings: &[Ranking]) -> Result<Self> {
        check_extent(rankings.iter().map(Vec::len).sum())?;
        let all = || Axis::of_numbers(0..self.shape()[0] as u32);
        let columns = self.rows().cloned().map_or_else(all, Ok)?;
        let ends = rankings.iter().scan(0, |end, ranking| {
            *end += ranking.len() as u32;
            Some(*end)
        });
        let (places, scores): (Vec<u32>, Vec<f64>) = rankings.iter().flatten().copied().unzip();
        let structure = Structure::new(
            [0].into_iter().chain(ends).collect(),
            places.into(),
            columns.len(),
        );
        Ok(Entries::new(queries, columns, structure.into())
            .holding(Data::from_numbers(self.element(), &scores)))
    }
}
