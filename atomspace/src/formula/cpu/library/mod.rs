//! The CPU's twin of each kernel of the library.

mod dense;
mod graph;
mod packs;
mod search;
mod sparse;

use std::ops::Range;

use rayon::prelude::*;

use self::packs::Packed;
use super::lanes::Lane;
use crate::error::Result;
use crate::formula::Element;
use crate::formula::backend::Data;
use crate::formula::library::{Engine, Fold, Pace, Ranking, Scoring, Sparse, Structure};
use crate::session::{Session, WaitError};
use crate::value::Vector;

/// About how many elements one core takes at a time.
const SHARE: usize = 1 << 15;

/// An interrupt of the session ends its work.
#[derive(Clone, Copy)]
pub struct Cpu<'a>(pub Option<&'a Session>);

/// Evaluates an expression with a type name bound to the Rust type of some numbers.
macro_rules! with_real {
    ($data:expr, $name:ident => $body:expr) => {
        if $data.element() == Element::F32 {
            type $name = f32;
            $body
        } else {
            type $name = f64;
            $body
        }
    };
}

impl Cpu<'_> {
    fn check(self) -> Result<()> {
        if self.0.is_some_and(Session::is_interrupted) {
            Err(WaitError::Interrupted.into())
        } else {
            Ok(())
        }
    }

    /// A matrix that `fill` makes so many `rows` at a time. It gets the first of them too.
    fn make_rows<T: Packed>(
        self,
        [height, width]: [usize; 2],
        rows: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Data> {
        let fill =
            |(share, made): (usize, &mut [T])| self.check().map(|()| fill(share * rows, made));
        let made = Vector::filled(height.saturating_mul(width), |all| {
            all.par_chunks_mut(rows * width)
                .enumerate()
                .try_for_each(fill)
        });
        made.map(T::share)
    }
}

impl Engine for Cpu<'_> {
    fn fold_rows(&self, matrix: Sparse<'_>, fold: Fold) -> Result<Data> {
        with_real!(matrix.entries, T => self.fold_sparse::<T>(matrix, None, 1, fold))
    }

    fn multiply_sparse(&self, a: Sparse<'_>, b: &Data, width: usize, fold: Fold) -> Result<Data> {
        with_real!(b, T => self.fold_sparse(a, Some(T::slice(b)), width, fold))
    }

    fn multiply(&self, a: &Data, b: &Data, inner: usize) -> Result<Data> {
        with_real!(a, T => self.multiply_dense(T::slice(a), T::slice(b), inner))
    }

    fn transpose(&self, matrix: &Data, width: usize) -> Result<Data> {
        with_real!(matrix, T => self.transpose_dense(T::slice(matrix), width))
    }

    fn take_rows(&self, matrix: &Data, width: usize, listed: &Vector<u32>) -> Result<Data> {
        with_real!(matrix, T => {
            let matrix = T::slice(matrix);
            self.make_rows([listed.len(), width], SHARE.div_ceil(width), |first, made: &mut [T]| {
                let rows = listed[first..].iter().map(|&row| row as usize);
                if width == 1 {
                    return made.iter_mut().zip(rows).for_each(|(to, row)| *to = matrix[row]);
                }
                let pairs = made.chunks_mut(width).zip(rows);
                pairs.for_each(|(to, row)| to.copy_from_slice(&matrix[row * width..][..width]));
            })
        })
    }

    fn put_rows(&self, matrix: Data, listed: &Vector<u32>, rows: &Data) -> Result<Data> {
        with_real!(rows, T => {
            let (mut matrix, width) = (T::take(matrix), rows.count() / listed.len());
            if matrix.get_mut().is_none() {
                matrix = Vector::filled(matrix.len(), |copy| {
                    copy.copy_from_slice(&matrix);
                    Ok(())
                })?;
            }
            let own = matrix.get_mut().expect("a new copy has no other readers");
            for (&row, new) in listed.iter().zip(T::slice(rows).chunks(width)) {
                own[row as usize * width..][..width].copy_from_slice(new);
            }
            Ok(T::share(matrix))
        })
    }

    fn fetch(&self, numbers: &Data, range: Range<usize>) -> Result<Data> {
        with_real!(numbers, T => Ok(T::share(T::slice(numbers)[range].into())))
    }

    fn sort(&self, numbers: &Data) -> Result<[Data; 2]> {
        with_real!(numbers, T => Ok(search::sort(T::slice(numbers))))
    }

    fn top(&self, numbers: &Data, k: usize) -> Result<Ranking> {
        with_real!(numbers, T => self.top_numbers(T::slice(numbers), k))
    }

    fn nearest(&self, scoring: &Scoring<'_>, k: usize) -> Result<Vec<Ranking>> {
        with_real!(scoring.matrix, T => self.nearest_rows::<T>(scoring, k))
    }

    fn top_of_product(
        &self,
        a: Sparse<'_>,
        listed: &Vector<u32>,
        b: Sparse<'_>,
        k: usize,
    ) -> Result<Vec<Ranking>> {
        with_real!(a.entries, T => self.top_of_rows::<T>(a, listed, b, k))
    }

    fn distances(&self, graph: &Structure, sources: &[u32], pace: Pace<'_>) -> Result<Vector<u32>> {
        graph::distances(graph, sources, pace)
    }

    fn components(&self, graph: &Structure) -> Result<Vector<u32>> {
        self.join_trees(graph)
    }
}
