//! Launches scoring, selection and sorting.

use atomspace::Vector;
use atomspace::backend::{Data, Metric, Ranking, Scoring};

use super::launch::{Library, MAX_GROUP, arguments, fresh, room, wide_if};
use crate::{Array, ElementType, Error, Result};

/// `COLUMNS` of `score.cl`: the queries of one tile.
const QUERY_TILE: usize = 64;
/// From this many queries on, a tile is quicker than scoring each alone.
const FEWEST_TILED: usize = 4;
/// `MOST_SORTED` of `order.cl`.
const RUN: usize = 2048;
/// `MOST_SELECTED` of `select.cl`: so many can be selected without a sort of all.
pub const MAX_SELECTED: usize = RUN / 2;
/// `MERGED` of `sort.cl`.
const MERGED: usize = 8;

/// Each query's scores, padded to whole blocks.
pub struct Scores {
    pub all: Array,
    /// The best of each block.
    bests: Array,
    /// The scores in a block.
    block: usize,
}

impl Library {
    pub(super) fn nearest_rows(&self, scoring: &Scoring<'_>, k: usize) -> Result<Vec<Ranking>> {
        let (width, lists) = (scoring.width, scoring.queries.count() / scoring.width);
        let metric = match scoring.metric {
            Metric::Cosine => "COSINE",
            Metric::Euclidean => "EUCLIDEAN",
            _ => "",
        };
        let count = scoring.count();
        // Tiles pad the queries, and so their scores, for which the budget may have no room.
        let padded = count.next_multiple_of(MAX_GROUP) * lists.next_multiple_of(QUERY_TILE);
        let sizes =
            [scoring.matrix.count(), padded].map(|len| len * scoring.matrix.element().size());
        let is_tiled = lists >= FEWEST_TILED && self.can_take(&sizes);
        let (kernel, queries) = match scoring.queries {
            Data::F32(queries) if is_tiled => ("score_tiles", as_columns(queries, width)),
            Data::F64(queries) if is_tiled => ("score_tiles", as_columns(queries, width)),
            few => ("score_rows", fresh(few)),
        };
        let matrix = self.numbers(scoring.matrix)?;
        let Scores { all, bests, block } =
            self.score(kernel, metric, [&matrix, &queries], scoring.listed, width)?;
        self.select(
            &all,
            Some((bests, block)),
            [lists, count, count.next_multiple_of(block)],
            k,
        )
    }

    pub(super) fn score(
        &self,
        kernel: &str,
        metric: &'static str,
        [matrix, queries]: [&Array; 2],
        listed: Option<&Vector<u32>>,
        width: usize,
    ) -> Result<Scores> {
        let (element, lists) = (matrix.element_type(), queries.len() / width);
        let program = self.program("score.cl", element, &[metric, wide_if(&[width])])?;
        let block = program.group;
        let count = listed.map_or(matrix.len() / width, |it| it.len());
        let blocks = lists * count.div_ceil(block);
        let (scores, bests) = (room(element, blocks * block)?, room(element, blocks)?);
        let (is_listed, groups) = (
            u32::from(listed.is_some()),
            if kernel == "score_tiles" {
                blocks / QUERY_TILE
            } else {
                blocks
            },
        );
        // A kernel needs some buffer even for a list that it does not read.
        let listed =
            listed.map_or_else(|| matrix.cast(ElementType::U32), |it| self.uploaded(it))?;
        let arguments = arguments![
            &scores, &bests, matrix, listed, queries, is_listed, count, width, lists
        ];
        program.run(kernel, groups * block, arguments)?;
        Ok(Scores {
            all: scores,
            bests,
            block,
        })
    }

    /// The best of equally long lists that lie one after another.
    pub(super) fn best_of_lists(
        &self,
        scores: &Array,
        lists: usize,
        k: usize,
    ) -> Result<Vec<Ranking>> {
        self.select(
            scores,
            None,
            [lists, scores.len() / lists, scores.len() / lists],
            k,
        )
    }

    /// `bests` has the best score of each block, and the size of a block, if they are known.
    fn select(
        &self,
        scores: &Array,
        bests: Option<(Array, usize)>,
        [lists, count, pitch]: [usize; 3],
        k: usize,
    ) -> Result<Vec<Ranking>> {
        let sort_each = || {
            (0..lists)
                .map(|at| self.select_many(&scores.slice(at * pitch..at * pitch + count)?, k))
                .collect()
        };
        if k > MAX_SELECTED {
            return sort_each();
        }
        let element = scores.element_type();
        let program = match self.program("select.cl", element, &[]) {
            // A sort needs less local memory.
            Err(Error::Unsupported { .. }) => return sort_each(),
            other => other?,
        };
        let blocks = lists * count.div_ceil(program.group);
        let find_bests = || {
            let bests = room(element, blocks)?;
            program
                .run(
                    "find_bests",
                    8 * blocks,
                    arguments![&bests, scores, count, pitch, lists],
                )
                .map(|()| bests)
        };
        let bests = match bests {
            Some((bests, block)) if block == program.group => bests,
            _ => find_bests()?,
        };
        let found = room(
            if element == ElementType::F32 {
                ElementType::U32
            } else {
                ElementType::U64
            },
            2 * k * lists,
        )?;
        program.run(
            "select_best",
            lists * program.group,
            arguments![&found, scores, bests, count, pitch, k],
        )?;
        let pairs: Vec<(u32, f64)> = match element {
            ElementType::F32 => found
                .read::<u32>()?
                .chunks(2)
                .map(|it| (it[1], f32::from_bits(it[0]).into()))
                .collect(),
            _ => found
                .read::<u64>()?
                .chunks(2)
                .map(|it| (it[1] as u32, f64::from_bits(it[0])))
                .collect(),
        };
        Ok(pairs
            .chunks(k)
            .map(|list| list.iter().copied().filter(|it| it.0 != u32::MAX).collect())
            .collect())
    }

    fn select_many(&self, scores: &Array, k: usize) -> Result<Ranking> {
        let own = Array::in_buffer(
            scores.element_type(),
            scores.len(),
            scores.leading_buffer(self.device)?,
        );
        let [sorted, places] = self.sorted(&own, 1)?;
        let (sorted, places) = (
            sorted.slice(..k)?.scalars()?,
            places.slice(..k)?.read::<u32>()?,
        );
        Ok(places
            .iter()
            .copied()
            .zip(sorted.map(|it| it.to_f64()))
            .filter(|it| !it.1.is_nan())
            .collect())
    }

    /// The numbers and their places, the greatest first if `sign` is 1, and the least if it is -1.
    pub(super) fn sorted(&self, numbers: &Array, sign: i32) -> Result<[Array; 2]> {
        let (element, count) = (numbers.element_type(), numbers.len());
        let program = self.program("sort.cl", element, &[])?;
        let pair = || -> Result<_> { Ok([room(element, count)?, room(ElementType::U32, count)?]) };
        let (mut sorted, mut run) = (pair()?, RUN);
        program.run(
            "sort_runs",
            count.div_ceil(RUN) * program.group,
            arguments![&sorted[0], &sorted[1], numbers, count, sign],
        )?;
        while run < count {
            let [keys, places] = std::mem::replace(&mut sorted, pair()?);
            program.run(
                "merge_runs",
                count.div_ceil(MERGED),
                arguments![&sorted[0], &sorted[1], keys, places, count, run, sign],
            )?;
            run *= 2;
        }
        Ok(sorted)
    }
}

/// The queries as the columns of a matrix, with zeros up to whole tiles.
fn as_columns<T: crate::Element>(queries: &[T], width: usize) -> Array {
    let across = (queries.len() / width).next_multiple_of(QUERY_TILE);
    let mut columns = vec![T::zeroed(); width * across];
    for (query, numbers) in queries.chunks(width).enumerate() {
        numbers
            .iter()
            .enumerate()
            .for_each(|(at, number)| columns[at * across + query] = *number);
    }
    columns.into()
}
