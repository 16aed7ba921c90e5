//! Runs a call of the kernel library on a device, and on the CPU if it is beyond the device.
//!
//! Only the call itself finds out what its kernels need: padded and partial results, and groups of
//! a size that the built kernels may not take.

use std::ops::Range;

use super::Site;
use super::backend::{Data, Engine, Fold, Ranking, Scoring, Sparse, Structure};
use super::library::Pace;
use super::run::bring;
use crate::error::Result;
use crate::value::Vector;

impl Site<'_> {
    fn device_engine(&self) -> Option<&dyn Engine> {
        self.device.as_ref()?.engine(&[], None)
    }

    /// `call` gets the `inputs` as its engine takes them.
    fn attempt<T, const N: usize>(
        &self,
        inputs: [&Data; N],
        mut call: impl FnMut(&dyn Engine, [&Data; N]) -> Result<T>,
    ) -> Result<T> {
        let Some(device) = &self.device else {
            return call(&self.cpu, inputs);
        };
        match self.device_engine().map(|engine| call(engine, inputs)) {
            Some(Err(error)) if device.is_beyond_device(&error) => {}
            Some(outcome) => return outcome,
            None => {}
        }
        let mut on_host = inputs.map(Data::clone);
        for input in &mut on_host {
            bring(input, None, self.cpu.0)?;
        }
        call(&self.cpu, on_host.each_ref())
    }
}

impl Engine for Site<'_> {
    fn fold_rows(&self, matrix: Sparse<'_>, fold: Fold) -> Result<Data> {
        self.attempt([matrix.entries], |engine, [entries]| {
            engine.fold_rows(Sparse { entries, ..matrix }, fold)
        })
    }

    fn multiply_sparse(&self, a: Sparse<'_>, b: &Data, width: usize, fold: Fold) -> Result<Data> {
        self.attempt([a.entries, b], |engine, [entries, b]| {
            engine.multiply_sparse(Sparse { entries, ..a }, b, width, fold)
        })
    }

    fn multiply(&self, a: &Data, b: &Data, inner: usize) -> Result<Data> {
        self.attempt([a, b], |engine, [a, b]| engine.multiply(a, b, inner))
    }

    fn transpose(&self, matrix: &Data, width: usize) -> Result<Data> {
        self.attempt([matrix], |engine, [matrix]| engine.transpose(matrix, width))
    }

    fn take_rows(&self, matrix: &Data, width: usize, listed: &Vector<u32>) -> Result<Data> {
        self.attempt([matrix], |engine, [matrix]| {
            engine.take_rows(matrix, width, listed)
        })
    }

    /// Keeping the matrix for a second try would force a copy, so after an error the caller
    /// makes it anew.
    fn put_rows(&self, matrix: Data, listed: &Vector<u32>, rows: &Data) -> Result<Data> {
        self.device_engine()
            .unwrap_or(&self.cpu)
            .put_rows(matrix, listed, rows)
    }

    fn fetch(&self, numbers: &Data, range: Range<usize>) -> Result<Data> {
        self.attempt([numbers], |engine, [numbers]| {
            engine.fetch(numbers, range.clone())
        })
    }

    fn sort(&self, numbers: &Data) -> Result<[Data; 2]> {
        self.attempt([numbers], |engine, [numbers]| engine.sort(numbers))
    }

    fn top(&self, numbers: &Data, k: usize) -> Result<Ranking> {
        self.attempt([numbers], |engine, [numbers]| engine.top(numbers, k))
    }

    fn nearest(&self, scoring: &Scoring<'_>, k: usize) -> Result<Vec<Ranking>> {
        self.attempt([scoring.matrix], |engine, [matrix]| {
            engine.nearest(&Scoring { matrix, ..*scoring }, k)
        })
    }

    fn top_of_product(
        &self,
        a: Sparse<'_>,
        listed: &Vector<u32>,
        b: Sparse<'_>,
        k: usize,
    ) -> Result<Vec<Ranking>> {
        self.attempt([a.entries, b.entries], |engine, [left, right]| {
            let a = Sparse { entries: left, ..a };
            engine.top_of_product(
                a,
                listed,
                Sparse {
                    entries: right,
                    ..b
                },
                k,
            )
        })
    }

    fn distances(&self, graph: &Structure, sources: &[u32], pace: Pace<'_>) -> Result<Vector<u32>> {
        self.attempt([], |engine, []| engine.distances(graph, sources, pace))
    }

    fn components(&self, graph: &Structure) -> Result<Vector<u32>> {
        self.attempt([], |engine, []| engine.components(graph))
    }
}
