//! Launches scoring (`score.cl`), top-k selection (`select.cl`), and the merge sort (`sort.cl`).

use tensor::backend::{Scored, Search};
use tensor::tuning::MAX_BATCH_SCORES;
use tensor::{Data, Metric, Monitor, NO_INDEX, Narrow};

use super::library::{BuiltFile, Library, arguments, stored_as, uninitialized, wide_loads};
use crate::backend::loop_bounds;
use crate::tuning::{GROUP_SIZE, MAX_SHORT_SORT_LEN, MIN_TILED_QUERIES, SHORT_SORT_RUN};
use crate::{Array, ElementType, Error, Result};

/// `COLUMNS` of `score.cl`: the queries of one tile.
const QUERY_TILE: usize = 64;
/// `MAX_SORTED` of `order.cl`: the length of the runs that the merge sort starts from.
pub(super) const SORTED_RUN: usize = 2048;
/// `MAX_SELECTED` of `select.cl`. A larger top-k takes a full sort.
pub const MAX_SELECTED: usize = SORTED_RUN / 2;
/// `WAYS` of `sort.cl`.
const MERGE_WAYS: usize = 8;
/// `MERGED` of `sort.cl`: the results of one work-item in a merge.
const MERGED_PER_ITEM: usize = 8;
/// The work-items of `find_block_maxima` for each block.
const ITEMS_PER_BLOCK: usize = 8;

/// Equally long lists of scores.
pub(super) struct ScoreLists {
    pub scores: Array,
    list_count: usize,
    list_len: usize,
    /// The distance between the starts of two lists.
    pitch: usize,
    block_maxima: Option<BlockMaxima>,
}

/// The greatest score in each block of each list.
struct BlockMaxima {
    maxima: Array,
    block_len: usize,
}

impl ScoreLists {
    /// Lists that lie one after another.
    pub fn contiguous(scores: Array, list_count: usize) -> Self {
        let list_len = scores.len() / list_count;
        Self {
            scores,
            list_count,
            list_len,
            pitch: list_len,
            block_maxima: None,
        }
    }
}

/// The rows that are scored. Narrow ones are packed in words.
pub(super) struct Rows {
    pub array: Array,
    pub format: Option<Narrow>,
    /// Without them, all rows are scored.
    pub candidates: Option<Array>,
    pub count: usize,
}

impl Rows {
    /// A kernel needs some buffer even for a parameter that it does not read.
    pub fn candidates_or_any(&self) -> Result<Array> {
        self.candidates
            .clone()
            .map_or_else(|| self.array.cast(ElementType::U32), Ok)
    }
}

#[derive(Clone, Copy)]
enum ScoreKernel {
    /// Dot products, for a few queries that lie one after another.
    Rows,
    /// GEMM, for queries that are the columns of a matrix.
    Tiles,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    Ascending,
    Descending,
}

pub(super) struct Sorted {
    pub keys: Array,
    /// Where each key came from.
    pub indices: Array,
}

impl Sorted {
    fn uninitialized(element: ElementType, len: usize) -> Result<Self> {
        Ok(Self {
            keys: uninitialized(element, len)?,
            indices: uninitialized(ElementType::U32, len)?,
        })
    }
}

impl Library {
    /// The ranking for each of the `queries`, which are on the host.
    pub(super) fn nearest(
        &self,
        matrix: &Data,
        queries: &Data,
        candidates: Option<Array>,
        search: Search,
        monitor: Monitor<'_>,
    ) -> tensor::Result<Vec<Vec<Scored>>> {
        let rows = Rows {
            array: self.array_of(matrix)?,
            format: match matrix {
                Data::Narrow(rows) => Some(rows.packing.format),
                _ => None,
            },
            count: candidates
                .as_ref()
                .map_or(matrix.len() / search.width, Array::len),
            candidates,
        };
        let mut rankings = self.sift(&rows, queries, search)?;
        let unanswered =
            Vec::from_iter((0..rankings.len()).filter(|&query| rankings[query].is_none()));
        let mut batch_len = (MAX_BATCH_SCORES / rows.count.max(GROUP_SIZE)).max(1);
        if batch_len > QUERY_TILE {
            batch_len -= batch_len % QUERY_TILE;
        }
        for batch in unanswered.chunks(batch_len) {
            monitor.check()?;
            let scores = match queries {
                Data::F32(queries) => self.score_queries(&rows, queries, batch, search)?,
                Data::F64(queries) => self.score_queries(&rows, queries, batch, search)?,
                _ => unreachable!("the queries are floats on the host"),
            };
            for (&query, ranking) in batch.iter().zip(self.top_k(scores, search.k)?) {
                rankings[query] = Some(ranking);
            }
        }
        Ok(rankings.into_iter().flatten().collect())
    }

    /// A list of scores for each of the `chosen` queries.
    fn score_queries<T: crate::Element>(
        &self,
        rows: &Rows,
        queries: &[T],
        chosen: &[usize],
        search: Search,
    ) -> Result<ScoreLists> {
        let width = search.width;
        let queries = Vec::from_iter(
            chosen
                .iter()
                .map(|query| &queries[query * width..][..width]),
        );

        // Tiles pad the queries, and so their scores, for which the budget may have no room.
        let padded_len =
            rows.count.next_multiple_of(GROUP_SIZE) * queries.len().next_multiple_of(QUERY_TILE);
        let sizes = [
            rows.array.len() * rows.array.element_type().size(),
            padded_len * size_of::<T>(),
        ];
        let (kernel, numbers) = if queries.len() >= MIN_TILED_QUERIES && self.can_run(&sizes) {
            (ScoreKernel::Tiles, to_padded_columns(&queries))
        } else {
            (ScoreKernel::Rows, queries.concat().into())
        };
        let lists = self.score(kernel, search.metric, rows, &numbers, width)?;
        Ok(ScoreLists {
            list_count: queries.len(),
            ..lists
        })
    }

    /// The product of a matrix with a vector, in the leading elements of the result.
    pub(super) fn dot_each_row(&self, matrix: Array, vector: &Array) -> Result<Array> {
        let width = vector.len();
        let rows = Rows {
            count: matrix.len() / width,
            array: matrix,
            format: None,
            candidates: None,
        };
        let lists = self.score(ScoreKernel::Rows, Metric::Dot, &rows, vector, width)?;
        Ok(lists.scores)
    }

    /// `score.cl`, for rows of this width, which may be narrow.
    pub(super) fn score_file(
        &self,
        element: ElementType,
        metric: Metric,
        width: usize,
        format: Option<Narrow>,
    ) -> Result<BuiltFile> {
        self.file("score.cl", element, &score_macros(metric, width, format))
    }

    fn score(
        &self,
        kernel: ScoreKernel,
        metric: Metric,
        rows: &Rows,
        queries: &Array,
        width: usize,
    ) -> Result<ScoreLists> {
        let element = queries.element_type();
        let file = self.score_file(element, metric, width, rows.format)?;
        let matrix = &rows.array;
        let block_len = file.group_size;
        let list_count = queries.len() / width;
        let list_len = rows.count;
        let block_count = list_count * list_len.div_ceil(block_len);
        let scores = uninitialized(element, block_count * block_len)?;
        let maxima = uninitialized(element, block_count)?;

        let has_candidates = u32::from(rows.candidates.is_some());
        let candidates = rows.candidates_or_any()?;
        let arguments = arguments![
            &scores,
            &maxima,
            matrix,
            candidates,
            queries,
            has_candidates,
            list_len,
            width,
            list_count
        ];
        match kernel {
            ScoreKernel::Rows => file.run_groups("score_rows", block_count, arguments)?,
            ScoreKernel::Tiles => {
                file.run_groups("score_tiles", block_count / QUERY_TILE, arguments)?
            }
        }
        let block_maxima = Some(BlockMaxima { maxima, block_len });
        Ok(ScoreLists {
            scores,
            list_count,
            list_len,
            pitch: list_len.next_multiple_of(block_len),
            block_maxima,
        })
    }

    /// The `k` best of each list. This waits for them.
    pub(super) fn top_k(&self, lists: ScoreLists, k: usize) -> Result<Vec<Vec<Scored>>> {
        loop_bounds::check(
            self.device,
            "select.cl",
            loop_bounds::top_k(lists.list_len, k),
        )?;
        if k > MAX_SELECTED {
            return self.top_k_by_sorting(&lists, k);
        }
        let element = lists.scores.element_type();
        let file = match self.file("select.cl", element, &[]) {
            // A sort needs less local memory.
            Err(Error::Unsupported { .. }) => return self.top_k_by_sorting(&lists, k),
            other => other?,
        };

        let ScoreLists {
            ref scores,
            list_count,
            list_len,
            pitch,
            block_maxima,
        } = lists;
        let maxima = match block_maxima {
            Some(known) if known.block_len == file.group_size => known.maxima,
            _ => {
                let block_count = list_count * list_len.div_ceil(file.group_size);
                let maxima = uninitialized(element, block_count)?;
                let arguments = arguments![&maxima, scores, list_len, pitch, list_count];
                file.run_items(
                    "find_block_maxima",
                    ITEMS_PER_BLOCK * block_count,
                    arguments,
                )?;
                maxima
            }
        };

        // Each result is a score's bits and an index, side by side, so one download gets both.
        let word = if element == ElementType::F32 {
            ElementType::U32
        } else {
            ElementType::U64
        };
        let found = uninitialized(word, 2 * k * list_count)?;
        file.run_groups(
            "select_best",
            list_count,
            arguments![&found, scores, maxima, list_len, pitch, k],
        )?;
        let results = read_results(&found)?;
        let without_padding = |list: &[Scored]| {
            list.iter()
                .copied()
                .filter(|result| result.index != NO_INDEX)
                .collect()
        };
        Ok(results.chunks(k).map(without_padding).collect())
    }

    fn top_k_by_sorting(&self, lists: &ScoreLists, k: usize) -> Result<Vec<Vec<Scored>>> {
        let k = k.min(lists.list_len);
        let mut rankings = Vec::with_capacity(lists.list_count);
        for list in 0..lists.list_count {
            let start = list * lists.pitch;
            let buffer = lists
                .scores
                .slice(start..start + lists.list_len)?
                .leading_buffer(self.device)?;
            let scores = Array::in_buffer(lists.scores.element_type(), lists.list_len, buffer);
            let sorted = self.sort(&scores, Order::Descending)?;

            let indices = sorted.indices.slice(..k)?.read::<u32>()?;
            let scores = sorted.keys.slice(..k)?.scalars()?;
            let results = indices.iter().zip(scores).map(|(&index, score)| Scored {
                index,
                score: score.to_f64(),
            });
            rankings.push(results.filter(|result| !result.score.is_nan()).collect());
        }
        Ok(rankings)
    }

    /// A stable sort, with NaN last.
    pub(super) fn sort(&self, numbers: &Array, order: Order) -> Result<Sorted> {
        let element = numbers.element_type();
        let len = numbers.len();
        let sign = match order {
            Order::Ascending => -1,
            Order::Descending => 1,
        };
        let file = self.file("sort.cl", element, &[])?;

        let is_short = len <= MAX_SHORT_SORT_LEN;
        let mut run_len = if is_short { SHORT_SORT_RUN } else { SORTED_RUN };
        let mut sorted = Sorted::uninitialized(element, len)?;
        file.run_groups(
            "sort_runs",
            len.div_ceil(run_len),
            arguments![&sorted.keys, &sorted.indices, numbers, len, run_len, sign],
        )?;
        while run_len < len {
            let merged = Sorted::uninitialized(element, len)?;
            let arguments = arguments![
                &merged.keys,
                &merged.indices,
                sorted.keys,
                sorted.indices,
                len,
                run_len,
                sign
            ];
            if is_short && len > 2 * run_len {
                file.run_items("merge_many", len, arguments)?;
                run_len *= MERGE_WAYS;
            } else {
                file.run_items("merge_runs", len.div_ceil(MERGED_PER_ITEM), arguments)?;
                run_len *= 2;
            }
            sorted = merged;
        }
        Ok(sorted)
    }
}

/// The macros of `metric.cl`, for rows of this width, which may be narrow.
pub(super) fn score_macros(
    metric: Metric,
    width: usize,
    format: Option<Narrow>,
) -> [Option<&'static str>; 3] {
    let metric = match metric {
        Metric::Cosine => Some("COSINE"),
        Metric::Euclidean => Some("EUCLIDEAN"),
        _ => None,
    };
    [metric, wide_loads(&[width]), format.map(stored_as)]
}

/// Downloads pairs of a score's bits and an index.
pub(super) fn read_results(found: &Array) -> Result<Vec<Scored>> {
    if found.element_type() == ElementType::U32 {
        let words = found.read::<u32>()?;
        let (pairs, _) = words.as_chunks();
        return Ok(pairs
            .iter()
            .map(|&[bits, index]| Scored {
                index,
                score: f32::from_bits(bits).into(),
            })
            .collect());
    }
    let words = found.read::<u64>()?;
    let (pairs, _) = words.as_chunks();
    Ok(pairs
        .iter()
        .map(|&[bits, index]| Scored {
            index: index as u32,
            score: f64::from_bits(bits),
        })
        .collect())
}

/// The queries as the columns of a matrix, padded with zeros to whole tiles.
fn to_padded_columns<T: crate::Element>(queries: &[&[T]]) -> Array {
    let column_count = queries.len().next_multiple_of(QUERY_TILE);
    let mut matrix = vec![T::zeroed(); queries[0].len() * column_count];
    // One tile's queries stay in the cache.
    for (tile, queries) in queries.chunks(QUERY_TILE).enumerate() {
        for (row, numbers) in matrix.chunks_mut(column_count).enumerate() {
            for (place, query) in numbers[tile * QUERY_TILE..].iter_mut().zip(queries) {
                *place = query[row];
            }
        }
    }
    matrix.into()
}
