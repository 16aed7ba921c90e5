//! Exact search for the rows that are nearest to a vector, or to another row.

use std::ops::Range;

use super::algebra::{COST_OF_AN_ENTRY, apply, divided, fold_rows, take_rows};
use super::progress::Progress;
use super::sparse::Entries;
use super::{Axis, Matrix, Metric, check_extent};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::library::{Fold, Ranking, Scoring, Sparse};
use crate::formula::{Binary, Graph, Site, Unary};
use crate::store::Atom;
use crate::value::Vector;

/// The most scores of one batch of queries, which a device keeps until it has picked the best.
const MOST_SCORES: usize = 1 << 27;
/// The queries of one batch are a multiple of this, if there is room for so many.
const QUERY_TILE: usize = 64;

/// What to search for.
#[derive(Clone, Debug)]
pub struct Nearest {
    k: usize,
    metric: Metric,
    among: Option<Axis>,
}

impl Nearest {
    /// The `k` rows with the greatest cosine, or all if there are fewer.
    pub fn new(k: usize) -> Self {
        Self {
            k,
            metric: Metric::default(),
            among: None,
        }
    }

    /// Another measure of nearness. Sparse rows have no `Euclidean`.
    #[must_use]
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Searches only the rows of these atoms. Atoms that have no row are passed over.
    #[must_use]
    pub fn among(self, atoms: Axis) -> Self {
        Self {
            among: Some(atoms),
            ..self
        }
    }

    /// The rows to search, in order, if not all.
    fn listed(&self, matrix: &Matrix) -> Result<Option<Vector<u32>>> {
        let Some(among) = &self.among else {
            return Ok(None);
        };
        let rows = matrix.expect_rows("a search among some atoms")?;
        let mut listed = Vec::from_iter(
            among
                .iter()
                .filter_map(|it| rows.position(it))
                .map(|at| at as u32),
        );
        listed.sort_unstable();
        listed.dedup();
        Ok(Some(listed.into()))
    }
}

/// Results have the nearest first, and of equally near rows the earlier. A row whose score is NaN
/// is left out, and so is a sparse row whose score is 0.
impl Matrix {
    /// The rows of this dense matrix that are nearest to a vector, as a vector of scores with their
    /// atoms. For a dense matrix of queries, a sparse matrix with such a row for each.
    /// Queries are rounded to this matrix's type.
    pub fn nearest(&self, context: &Context, queries: &Self, search: &Nearest) -> Result<Self> {
        self.expect_dense("a search by vector")?;
        let (height, query_width) = queries.expect_dense("the query of a search")?;
        let ([rows, width], count) = (self.shape(), query_width.map_or(1, |_| height));
        if query_width.unwrap_or(height) != width && rows > 0 {
            return Err(Error::foreign(format!(
                "{self:?} cannot be searched for {queries:?}"
            )));
        }
        let matched = match (query_width, queries.columns()) {
            (None, _) => queries.reordered(context, self.columns())?,
            (_, Some(_)) => queries
                .transpose(context)?
                .reordered(context, self.columns())?
                .transpose(context)?,
            (_, None) => queries.clone(),
        };
        let rankings = self.search_dense(context, &matched.data, count, search)?;
        match (query_width, queries.rows()) {
            (None, _) => self.ranked(&rankings[0]),
            (_, Some(atoms)) => self.ranked_for(atoms.clone(), &rankings),
            (_, None) => self.ranked_for(Axis::of_numbers(0..height as u32)?, &rankings),
        }
    }

    /// The other rows that are nearest to an atom's own, as a vector of scores with their atoms.
    pub fn nearest_to(&self, context: &Context, atom: &Atom, search: &Nearest) -> Result<Self> {
        self.ranked(&self.search_rows(context, std::slice::from_ref(atom), search)?[0])
    }

    /// Like [`Self::nearest_to`] for many atoms: a sparse matrix with a row for each.
    pub fn nearest_to_each(
        &self,
        context: &Context,
        atoms: &Axis,
        search: &Nearest,
    ) -> Result<Self> {
        self.ranked_for(atoms.clone(), &self.search_rows(context, atoms, search)?)
    }

    fn search_rows(
        &self,
        context: &Context,
        atoms: &[Atom],
        search: &Nearest,
    ) -> Result<Vec<Ranking>> {
        let rows = self.expect_rows("a search by atom")?;
        let has_a_row = |atom: &&Atom| rows.position(atom).is_some();
        // An atom without entries scores 0 with every sparse row.
        let own = match self.entries() {
            Some(_) => atoms
                .iter()
                .filter_map(|atom| Some(rows.position(atom)? as u32))
                .collect(),
            None => rows.positions_of(atoms, "rows of the matrix")?,
        };
        let with_own = Nearest {
            k: search.k.saturating_add(1),
            ..search.clone()
        };
        let mut rankings = match self.entries() {
            Some(entries) => self.search_sparse(context, entries, &own, &with_own)?,
            None => {
                let site = Site::of(&self.data, Some(context.session()));
                let queries = take_rows(&site, self.data.clone(), self.shape()[1], &own)?;
                self.search_dense(context, &queries, own.len(), &with_own)?
            }
        };
        for (ranking, &own) in rankings.iter_mut().zip(&own) {
            ranking.retain(|found| found.0 != own);
            ranking.truncate(search.k);
        }
        let mut rankings = rankings.into_iter();
        Ok(atoms
            .iter()
            .map(|atom| {
                has_a_row(&atom)
                    .then(|| rankings.next())
                    .flatten()
                    .unwrap_or_default()
            })
            .collect())
    }

    fn search_dense(
        &self,
        context: &Context,
        queries: &Data,
        count: usize,
        search: &Nearest,
    ) -> Result<Vec<Ranking>> {
        let (listed, [height, width], metric) = (search.listed(self)?, self.shape(), search.metric);
        let rows = listed.as_ref().map_or(height, |it| it.len());
        let k = search.k.min(rows);
        if k.min(width).min(count) == 0 {
            return Ok(vec![Ranking::new(); count]);
        }
        check_extent(k * count)?;
        let queries = queries.to_plain(Some(context.session()))?.to_floats()?;
        let (batch, work) = (
            batch_size(rows, count),
            (rows * width).saturating_mul(count.div_ceil(4)),
        );
        let site = context.site(work, &[&self.data], rows * batch * self.element().size())?;
        let matrix = &site.bring(self.data.clone())?;
        let mut rankings = in_batches(context, count, batch, |batch| {
            let mut numbers = queries[batch.start * width..batch.end * width].to_vec();
            if metric == Metric::Cosine {
                numbers.chunks_mut(width).for_each(make_unit);
            }
            let queries = &Data::from_numbers(self.element(), &numbers);
            site.engine().nearest(
                &Scoring {
                    matrix,
                    width,
                    listed: listed.as_ref(),
                    queries,
                    metric,
                },
                k,
            )
        })?;
        for (place, score) in rankings.iter_mut().flatten() {
            *place = listed
                .as_ref()
                .map_or(*place, |listed| listed[*place as usize]);
            // Adding zero takes the sign from a zero.
            *score = 0.0
                + if metric == Metric::Euclidean {
                    -*score
                } else {
                    *score
                };
        }
        Ok(rankings)
    }

    fn search_sparse(
        &self,
        context: &Context,
        entries: &Entries,
        own: &[u32],
        search: &Nearest,
    ) -> Result<Vec<Ranking>> {
        if search.metric == Metric::Euclidean {
            return Err(self.refusal("a Euclidean search", "a dense matrix"));
        }
        let (listed, rows, structure) = (
            search.listed(self)?,
            entries.rows.len(),
            &*entries.structure,
        );
        let (k, batch) = (search.k.min(rows), batch_size(rows, own.len()));
        if self.data.count().min(own.len()) == 0 {
            return Ok(vec![Ranking::new(); own.len()]);
        }
        let work = (self.data.count() * COST_OF_AN_ENTRY).saturating_add(own.len() * rows);
        let site = context.site(
            work,
            &[&self.data],
            (rows * batch * self.element().size()).max(self.data.bytes()),
        )?;
        let by_row =
            |vector: Data| self.spread(context, &Self::vector(vector, entries.rows.clone()), 0);

        let mut scaled = self.graph();
        if search.metric == Metric::Cosine {
            // With each row's greatest entry at 1, its squares neither overflow nor vanish.
            let sizes = context.run_at(&site, self.flat().unary(Unary::Abs))?;
            scaled = divided(
                scaled,
                by_row(fold_rows(&site, structure, &sizes, Fold::Greatest)?)?,
            );
            let squares = context.run_at(
                &site,
                apply(scaled.clone(), Binary::Multiply, scaled.clone()),
            )?;
            let lengths =
                Graph::input(fold_rows(&site, structure, &squares, Fold::Sum)?).unary(Unary::Sqrt);
            let scales = context.run_at(
                &site,
                divided(Graph::constant(self.element(), 1.0), lengths),
            )?;
            scaled = apply(scaled, Binary::Multiply, by_row(scales)?);
        }
        let a = Sparse {
            structure,
            entries: &context.run_at(&site, scaled)?,
        };
        let mut searched = self.with_data(a.entries.clone()).graph();
        if let Some(listed) = listed {
            let mut mask = vec![0.0; rows];
            listed.iter().for_each(|&row| mask[row as usize] = 1.0);
            searched = apply(
                searched,
                Binary::Multiply,
                by_row(Data::from_numbers(self.element(), &mask))?,
            );
        }
        let (structure, before) = structure.transposed()?;
        let b = Sparse {
            structure,
            entries: &take_rows(&site, context.run_at(&site, searched)?, 1, before)?,
        };
        in_batches(context, own.len(), batch, |batch| {
            site.engine().top_of_product(a, &own[batch].into(), b, k)
        })
    }
}

fn make_unit(query: &mut [f64]) {
    // Its squares must neither overflow nor vanish.
    let largest = query
        .iter()
        .fold(0.0, |largest: f64, it| largest.max(it.abs()));
    if largest != 0.0 {
        let length = query
            .iter()
            .map(|it| (it / largest).powi(2))
            .sum::<f64>()
            .sqrt();
        query.iter_mut().for_each(|it| *it = *it / largest / length);
    }
}

fn batch_size(rows: usize, queries: usize) -> usize {
    let most = (MOST_SCORES / rows.max(1)).clamp(1, 16 * QUERY_TILE);
    queries.min(if most < QUERY_TILE {
        most
    } else {
        most / QUERY_TILE * QUERY_TILE
    })
}

fn in_batches(
    context: &Context,
    count: usize,
    batch: usize,
    mut search: impl FnMut(Range<usize>) -> Result<Vec<Ranking>>,
) -> Result<Vec<Ranking>> {
    let (progress, mut rankings, mut found) =
        (Progress::new(context, "nearest", count), Vec::new(), 0);
    for first in (0..count).step_by(batch) {
        progress.reach(first)?;
        rankings.append(&mut search(first..count.min(first + batch))?);
        found += rankings[first..].iter().map(Vec::len).sum::<usize>();
        check_extent(found)?;
    }
    Ok(rankings)
}
