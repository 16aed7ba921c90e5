//! k-nearest-neighbour search among a matrix's rows. It is exact here, and `index` approximates it.
//!
//! Queries go in batches, whose scores fit in memory. Dense rows are scored by brute force. Sparse
//! rows are multiplied with the transposed matrix, which serves as an inverted index.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use tensor::backend::Scored;
use tensor::index::Rows;
use tensor::tuning::{COLUMNS_PER_WORK, MAX_BATCH_SCORES, WORK_PER_ENTRY};
use tensor::{
    Aggregate, Csr, Data, NO_INDEX, Ranked, Runtime, SparseTensor, Tensor, Unary, Vector, Workload,
};

use super::layout::{Layout, Side, check_extent};
use super::progress::Progress;
use super::ranking::atoms_or_numbers;
use super::sparse::SparseLayout;
use super::{Axis, Matrix, Metric, VectorIndex};
use crate::Context;
use crate::error::{MatrixError, Result};
use crate::store::Atom;
use crate::tuning::{MAX_BATCH_QUERIES, MAX_BATCH_RESULTS, MAX_DEVICE_QUERIES};

/// The rows that were found for one query, the nearest first.
pub(super) type Ranking = Vec<Scored>;

/// What to search for.
#[derive(Clone, Debug)]
pub struct Nearest {
    k: usize,
    metric: Option<Metric>,
    among: Option<Axis>,
    index: Option<Arc<str>>,
}

/// A search of a dense matrix, with its queries side by side.
#[derive(Clone, Copy)]
pub(super) struct DenseSearch<'a> {
    pub queries: Rows<'a>,
    /// The rows to search, ascending, unless that is all of them.
    pub candidates: Option<&'a Vector<u32>>,
    pub metric: Metric,
    /// From 1 to the number of those rows.
    pub k: usize,
}

impl Nearest {
    /// The `k` rows with the greatest cosine, or all if there are fewer.
    pub fn new(k: usize) -> Self {
        Self {
            k,
            metric: None,
            among: None,
            index: None,
        }
    }

    /// Another measure of nearness. Sparse rows have no `Euclidean`.
    #[must_use]
    pub fn metric(self, metric: Metric) -> Self {
        Self {
            metric: Some(metric),
            ..self
        }
    }

    /// Searches only the rows of these atoms. Atoms that have no row are passed over.
    #[must_use]
    pub fn among(self, atoms: Axis) -> Self {
        Self {
            among: Some(atoms),
            ..self
        }
    }

    /// Searches with the [`VectorIndex`] of this name, by its metric. That is quicker, and may miss
    /// rows. Each row of the matrix must be a present value under the index's key.
    #[must_use]
    pub fn index(self, name: &str) -> Self {
        Self {
            index: Some(name.into()),
            ..self
        }
    }

    /// The rows to search, in order, unless that is all of them.
    fn candidates(&self, matrix: &Matrix) -> Result<Option<Vector<u32>>> {
        let Some(among) = &self.among else {
            return Ok(None);
        };
        let mut candidates = matrix
            .operand()
            .expect_rows("a search among some atoms")?
            .known_positions(among);
        candidates.par_sort_unstable();
        candidates.dedup();
        Ok(Some(candidates.into()))
    }
}

/// Results have the nearest first, and of equally near rows the earlier. A row whose score is NaN
/// is left out, and so is a sparse row whose score is 0.
impl Matrix {
    /// The rows of this dense matrix that are nearest to a vector, as a vector of scores with their
    /// atoms. For a dense matrix of queries, the result is a sparse matrix with such a row for each.
    /// Queries are rounded to this matrix's type.
    pub fn nearest(&self, context: &Context, queries: &Self, search: &Nearest) -> Result<Self> {
        self.operand().expect_dense("a search by vector")?;
        queries.operand().expect_dense("the query of a search")?;
        let [height, width] = self.shape();
        let is_single = matches!(queries.layout, Layout::Vector { .. });
        let [query_count, query_width] = if is_single {
            [1, queries.layout.height()]
        } else {
            queries.shape()
        };
        if query_width != width && height > 0 {
            return Err(MatrixError::Search {
                matrix: format!("{self:?}"),
                queries: format!("{queries:?}"),
            }
            .into());
        }

        // Each query's numbers are matched with the columns by their atoms.
        let mut aligned = queries.lazy();
        if is_single {
            aligned = aligned.reordered_as(self.columns())?;
        } else if queries.columns().is_some() {
            aligned = aligned
                .transpose()?
                .reordered_as(self.columns())?
                .transpose()?;
        }
        let aligned = aligned.compute(context)?;

        let rankings = self.search_dense(context, &aligned.data, query_count, search)?;
        match queries.rows() {
            _ if is_single => self.vector_of(&rankings[0]),
            Some(atoms) => self.sparse_of(atoms.clone(), &rankings),
            None => self.sparse_of(Axis::of_numbers(0..query_count as u32)?, &rankings),
        }
    }

    /// The other rows that are nearest to an atom's own, as a vector of scores with their atoms.
    pub fn nearest_to(&self, context: &Context, atom: &Atom, search: &Nearest) -> Result<Self> {
        self.vector_of(&self.search_by_atoms(context, std::slice::from_ref(atom), search)?[0])
    }

    /// Like [`Self::nearest_to`] for many atoms: a sparse matrix with a row for each.
    pub fn nearest_to_each(
        &self,
        context: &Context,
        atoms: &Axis,
        search: &Nearest,
    ) -> Result<Self> {
        self.sparse_of(
            atoms.clone(),
            &self.search_by_atoms(context, atoms, search)?,
        )
    }

    fn search_by_atoms(
        &self,
        context: &Context,
        atoms: &[Atom],
        search: &Nearest,
    ) -> Result<Vec<Ranking>> {
        let rows = self.operand().expect_rows("a search by atom")?;
        // Each query may find its own row, which is then dropped.
        let with_own_row = Nearest {
            k: search.k.saturating_add(1),
            ..search.clone()
        };
        let found = match &self.layout {
            // An atom that has no row there scores 0 with everything.
            Layout::Sparse(sparse) => {
                self.search_sparse(context, sparse, &rows.known_positions(atoms), &with_own_row)?
            }
            _ => {
                let own_rows = rows.expect_positions(atoms, "rows of the matrix")?;
                let queries = self.lazy().shaped().take_rows(own_rows.into())?;
                let queries = Runtime::beside(&self.data)
                    .with_monitor(context.monitor())
                    .evaluate(queries)?;
                self.search_dense(context, &queries, atoms.len(), &with_own_row)?
            }
        };

        let mut found = found.into_iter();
        let mut rankings = Vec::with_capacity(atoms.len());
        for atom in atoms {
            let mut ranking = Ranking::new();
            if let Some(own_row) = rows.position(atom) {
                ranking = found.next().unwrap_or_default();
                ranking.retain(|result| result.index as usize != own_row);
                ranking.truncate(search.k);
            }
            rankings.push(ranking);
        }
        Ok(rankings)
    }

    fn search_dense(
        &self,
        context: &Context,
        queries: &Data,
        query_count: usize,
        search: &Nearest,
    ) -> Result<Vec<Ranking>> {
        let [height, width] = self.shape();
        let index = search
            .index
            .as_ref()
            .map(|name| VectorIndex::open(context, name))
            .transpose()?;
        let metric = match &index {
            Some(index) => index.metric_for(search.metric)?,
            None => search.metric.unwrap_or_default(),
        };
        let candidates = search.candidates(self)?;
        let k = search
            .k
            .min(candidates.as_ref().map_or(height, |rows| rows.len()));
        if k == 0 || width == 0 || query_count == 0 {
            return Ok(vec![Ranking::new(); query_count]);
        }
        check_extent(k * query_count)?;

        let data = match queries.to_host(context.monitor())? {
            floats @ (Data::F32(_) | Data::F64(_)) => floats,
            other => other.to_f64s(context.monitor())?.into(),
        };
        let search = DenseSearch {
            queries: Rows { data: &data, width },
            candidates: candidates.as_ref(),
            metric,
            k,
        };
        let mut rankings = match index {
            Some(index) => index.search(context, self, search)?,
            None => self.search_exactly(context, search)?,
        };
        for result in rankings.iter_mut().flatten() {
            if metric == Metric::Euclidean {
                result.score = -result.score;
            }
            // This turns -0 into 0.
            result.score += 0.0;
        }
        Ok(rankings)
    }

    /// The greatest score is the nearest, so a distance is negated.
    pub(super) fn search_exactly(
        &self,
        context: &Context,
        search: DenseSearch<'_>,
    ) -> Result<Vec<Ranking>> {
        let DenseSearch {
            queries,
            candidates,
            metric,
            k,
        } = search;
        let [height, width] = self.shape();
        let element = self.data.element();
        let row_count = candidates.map_or(height, |rows| rows.len());
        let query_count = queries.height();
        let runtime = context.runtime().placed_for(&Workload {
            name: "dense search",
            rounds: 1,
            work: (row_count * width).saturating_mul(query_count.div_ceil(COLUMNS_PER_WORK)),
            inputs: std::slice::from_ref(&self.data),
            scratch_bytes: row_count
                .saturating_mul(query_count)
                .min(MAX_BATCH_SCORES.max(row_count))
                * element.size(),
        })?;
        let max_len = if runtime.is_on_cpu() {
            MAX_BATCH_QUERIES
        } else {
            MAX_DEVICE_QUERIES
        };
        let batches = Batches::new(query_count, max_len.min(MAX_BATCH_RESULTS / k));
        let matrix = Tensor::from(self.data.clone()).reshape(&[height, width])?;
        let mut rankings = batches.run(context, &runtime, |batch| {
            let numbers = queries.as_queries(batch.clone(), element, metric);
            let queries = Tensor::from(numbers).reshape(&[batch.len(), width])?;
            Ok(matrix
                .clone()
                .nearest(queries, candidates.cloned().map(Tensor::from), metric, k)?)
        })?;

        if let Some(candidates) = candidates {
            for result in rankings.iter_mut().flatten() {
                result.index = candidates[result.index as usize];
            }
        }
        Ok(rankings)
    }

    fn search_sparse(
        &self,
        context: &Context,
        sparse: &SparseLayout,
        query_rows: &[u32],
        search: &Nearest,
    ) -> Result<Vec<Ranking>> {
        if search.index.is_some() {
            return Err(self
                .operand()
                .refuse("a search with an index", "a dense matrix"));
        }
        let metric = search.metric.unwrap_or_default();
        if metric == Metric::Euclidean {
            return Err(self
                .operand()
                .refuse("a Euclidean search", "a dense matrix"));
        }
        let candidates = search.candidates(self)?;
        if self.data.is_empty() || query_rows.is_empty() {
            return Ok(vec![Ranking::new(); query_rows.len()]);
        }
        let height = sparse.rows.len();
        let element = self.data.element();
        let batches = Batches::new(
            query_rows.len(),
            MAX_BATCH_QUERIES.min(MAX_BATCH_SCORES / height),
        );
        let runtime = context.runtime().placed_for(&Workload {
            name: "sparse search",
            rounds: 1,
            work: (self.data.len() * WORK_PER_ENTRY).saturating_add(query_rows.len() * height),
            inputs: std::slice::from_ref(&self.data),
            scratch_bytes: (height * batches.batch_len * element.size()).max(self.data.bytes()),
        })?;

        let mut values = Tensor::from(self.data.clone());
        if metric == Metric::Cosine {
            values = normalize_sparse_rows(sparse, values)?;
        }
        let mut searched = values.clone();
        if let Some(candidates) = candidates {
            let mut mask = vec![0.0; height];
            for &row in &candidates {
                mask[row as usize] = 1.0;
            }
            searched =
                searched.times(sparse.expand(Tensor::from_f64s(element, &mask), Side::Rows)?)?;
        }
        let transposed = sparse.csr.transposed()?;
        let searched = searched.gather(transposed.permutation.clone().into());
        let [values, searched] = runtime.evaluate_all([values, searched])?;

        let rows = SparseTensor::new(&sparse.csr, values.into())?;
        let index = SparseTensor::new(&transposed.csr, searched.into())?;
        batches.run(context, &runtime, |batch| {
            let batch = &query_rows[batch];
            let k =
                search
                    .k
                    .min(height)
                    .min(max_product_entries(&sparse.csr, &transposed.csr, batch));
            Ok(rows
                .clone()
                .product_top_k(index.clone(), batch.to_vec().into(), k)?)
        })
    }

    /// One ranking, as a vector of its scores.
    fn vector_of(&self, ranking: &[Scored]) -> Result<Self> {
        let rows: Vec<u32> = ranking.iter().map(|result| result.index).collect();
        let scores: Vec<f64> = ranking.iter().map(|result| result.score).collect();
        Ok(Self::vector(
            Data::from_f64s(self.data.element(), &scores),
            atoms_or_numbers(&self.layout, &rows)?,
        ))
    }

    /// A sparse matrix with one ranking in each row.
    fn sparse_of(&self, queries: Axis, rankings: &[Ranking]) -> Result<Self> {
        let mut offsets = vec![0];
        let mut indices = Vec::new();
        let mut scores = Vec::new();
        for ranking in rankings {
            indices.extend(ranking.iter().map(|result| result.index));
            scores.extend(ranking.iter().map(|result| result.score));
            offsets.push(indices.len() as u32);
        }
        let columns = match self.rows() {
            Some(rows) => rows.clone(),
            None => Axis::of_numbers(0..self.layout.height() as u32)?,
        };
        let csr = Csr::new(offsets.into(), indices.into(), columns.len());
        Ok(Self {
            data: Data::from_f64s(self.data.element(), &scores),
            layout: SparseLayout::new(queries, columns, Arc::new(csr)).into(),
        })
    }
}

/// Scales each row to length 1. Dividing by its largest entry first keeps its squares in range.
fn normalize_sparse_rows(sparse: &SparseLayout, values: Tensor) -> Result<Tensor> {
    let largest = SparseTensor::new(&sparse.csr, values.clone().unary(Unary::Abs))?
        .reduce_rows(Aggregate::Max);
    let scaled = values.divided_or_zero(sparse.expand(largest, Side::Rows)?)?;
    let squares = SparseTensor::new(&sparse.csr, scaled.clone().times(scaled.clone())?)?;
    let lengths = squares.reduce_rows(Aggregate::Sum).unary(Unary::Sqrt);
    let reciprocals = Tensor::from(1.0).divided_or_zero(lengths)?;
    Ok(scaled.times(sparse.expand(reciprocals, Side::Rows)?)?)
}

/// An upper bound on the entries in any of these rows of a product. Rankings are padded to `k`, so
/// a larger `k` than this would only cost time.
fn max_product_entries(a: &Csr, b: &Csr, rows: &[u32]) -> usize {
    let mut most = 0;
    for &row in rows {
        let inner = &a.columns()[a.row(row as usize)];
        most = most.max(
            inner
                .iter()
                .map(|&column| b.row(column as usize).len())
                .sum(),
        );
    }
    most
}

/// Cuts the queries into batches.
struct Batches {
    query_count: usize,
    batch_len: usize,
}

impl Batches {
    fn new(query_count: usize, max_len: usize) -> Self {
        Self {
            query_count,
            batch_len: max_len.min(query_count).max(1),
        }
    }

    /// Computes what `search` builds for each batch, and strips the padding from the rankings.
    fn run(
        &self,
        context: &Context,
        runtime: &Runtime<'_>,
        search: impl Fn(Range<usize>) -> Result<Ranked>,
    ) -> Result<Vec<Ranking>> {
        let progress = Progress::new(context.session(), "nearest", self.query_count);
        let mut rankings = Vec::with_capacity(self.query_count);
        let mut result_count = 0;
        for first in (0..self.query_count).step_by(self.batch_len) {
            progress.report(first);
            let batch = first..self.query_count.min(first + self.batch_len);
            let Ranked { values, indices } = search(batch.clone())?;
            let [scores, indices] = runtime.evaluate_all([values, indices])?;
            let scores = scores.to_f64s(runtime.monitor())?;
            let indices = indices.to_indices(runtime.monitor())?;

            let k = indices.len() / batch.len();
            for query in 0..batch.len() {
                let found =
                    (query * k..(query + 1) * k).take_while(|&slot| indices[slot] != NO_INDEX);
                let mut ranking = Ranking::with_capacity(found.clone().count());
                ranking.extend(found.map(|slot| Scored {
                    index: indices[slot],
                    score: scores[slot],
                }));
                result_count += ranking.len();
                rankings.push(ranking);
            }
            check_extent(result_count)?;
        }
        Ok(rankings)
    }
}
