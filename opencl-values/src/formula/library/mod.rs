//! The kernel library on a device: what is launched, at which sizes, for each operation on matrices.

mod graphs;
mod launch;
mod products;
mod search;

use std::ops::Range;

use atomspace::backend::{Data, Engine, Fold, Ranking, Scoring, Sparse, Structure};
use atomspace::{Result, Vector};

use self::launch::arguments;
pub(super) use self::launch::{Library, MIN_GROUP};
pub(super) use self::search::MAX_SELECTED;
use super::rounds;
use crate::ElementType;

impl Engine for Library {
    fn fold_rows(&self, matrix: Sparse<'_>, fold: Fold) -> Result<Data> {
        rounds::check(self.device, "sparse.cl", rounds::sparse_product(matrix))?;
        Ok(self.result(self.fold_sparse(matrix, None, 1, fold)?))
    }

    fn multiply_sparse(&self, a: Sparse<'_>, b: &Data, width: usize, fold: Fold) -> Result<Data> {
        rounds::check(self.device, "sparse.cl", rounds::sparse_product(a))?;
        Ok(self.result(self.fold_sparse(a, Some(b), width, fold)?))
    }

    fn multiply(&self, a: &Data, b: &Data, inner: usize) -> Result<Data> {
        rounds::check(self.device, "dense.cl", rounds::dense_product(inner))?;
        Ok(self.result(self.multiply_dense(&self.numbers(a)?, &self.numbers(b)?, inner)?))
    }

    fn transpose(&self, matrix: &Data, width: usize) -> Result<Data> {
        let (matrix, height) = (self.numbers(matrix)?, matrix.count() / width);
        let (out, tiles) = (
            launch::room(matrix.element_type(), matrix.len())?,
            height.div_ceil(32) * width.div_ceil(32),
        );
        let program = self.program("rows.cl", matrix.element_type(), &[])?;
        program.run(
            "transpose",
            tiles * program.group,
            arguments![&out, matrix, height, width],
        )?;
        Ok(self.result(out))
    }

    fn take_rows(&self, matrix: &Data, width: usize, listed: &Vector<u32>) -> Result<Data> {
        let (matrix, total) = (self.numbers(matrix)?, listed.len() * width);
        let (out, program) = (
            launch::room(matrix.element_type(), total)?,
            self.program("rows.cl", matrix.element_type(), &[])?,
        );
        program.run(
            "take_rows",
            total,
            arguments![&out, matrix, self.uploaded(listed)?, width, total],
        )?;
        Ok(self.result(out))
    }

    fn put_rows(&self, matrix: Data, listed: &Vector<u32>, rows: &Data) -> Result<Data> {
        let (out, total) = (self.numbers(&matrix)?, rows.count());
        // The job copies the buffer first, unless that was its only other user.
        drop(matrix);
        let arguments = arguments![
            &out,
            launch::fresh(rows),
            crate::Array::from(listed.clone()),
            total / listed.len(),
            total
        ];
        self.program("rows.cl", out.element_type(), &[])?
            .run("put_rows", total, arguments)?;
        Ok(self.result(out))
    }

    fn fetch(&self, numbers: &Data, range: Range<usize>) -> Result<Data> {
        let Data::Resident(resident) = numbers else {
            unreachable!("the host has its own numbers")
        };
        let held = super::DeviceVector::of(&**resident);
        let whole = match held.array.element_type() == held.element_type() {
            true => held.array.reshape(&[held.len()])?,
            false => self.numbers(numbers)?,
        };
        let part = whole.slice(range)?;
        Ok(if part.element_type() == ElementType::F32 {
            Data::F32(part.read()?)
        } else {
            Data::F64(part.read()?)
        })
    }

    fn sort(&self, numbers: &Data) -> Result<[Data; 2]> {
        Ok(self
            .sorted(&self.numbers(numbers)?, -1)?
            .map(|it| self.result(it)))
    }

    fn top(&self, numbers: &Data, k: usize) -> Result<Ranking> {
        rounds::check(
            self.device,
            "select.cl",
            rounds::selection(numbers.count(), k),
        )?;
        Ok(self.best_of_lists(&self.numbers(numbers)?, 1, k)?.remove(0))
    }

    fn nearest(&self, scoring: &Scoring<'_>, k: usize) -> Result<Vec<Ranking>> {
        rounds::check(self.device, "score.cl", rounds::scoring(scoring.width))?;
        rounds::check(
            self.device,
            "select.cl",
            rounds::selection(scoring.count(), k),
        )?;
        Ok(self.nearest_rows(scoring, k)?)
    }

    fn top_of_product(
        &self,
        a: Sparse<'_>,
        listed: &Vector<u32>,
        b: Sparse<'_>,
        k: usize,
    ) -> Result<Vec<Ranking>> {
        rounds::check(self.device, "overlap.cl", rounds::rows_of_product(a, b))?;
        rounds::check(
            self.device,
            "select.cl",
            rounds::selection(b.structure.width, k),
        )?;
        Ok(self.best_of_lists(&self.multiply_rows(a, listed, b)?, listed.len(), k)?)
    }

    fn distances(
        &self,
        graph: &Structure,
        sources: &[u32],
        pace: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Vector<u32>> {
        rounds::check(self.device, "graph.cl", rounds::breadth_first_search(graph))?;
        self.search_levels(graph, sources, pace)
    }

    fn components(&self, graph: &Structure) -> Result<Vector<u32>> {
        Ok(self.join_trees(graph)?)
    }
}
