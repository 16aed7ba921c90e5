//! Launches `sift.cl`: an exact search of many queries, through matrix units.

use tensor::backend::{Scored, Search};
use tensor::{Data, NO_INDEX};

use super::blocks::UNIT_GROUP_SIZE;
use super::library::{Library, arguments, uninitialized};
use super::search::{Rows, SORTED_RUN, read_results, score_macros};
use crate::ElementType::{F32, U32};
use crate::tuning::{MAX_SIFTING_GROWTH, MIN_SIFTED_QUERIES};
use crate::{Array, Result};

/// The terms of a step, and the rows of a tile.
const STEP_LEN: usize = 64;
const TILE_ROWS: usize = 128;
/// The work-items of `pack` for each line.
const ITEMS_PER_LINE: usize = 16;
/// The survivors of a round should fill half of their list at most.
const MAX_SIFTED_RESULTS: usize = SORTED_RUN / 4;
/// With longer rows, the bound on the error is so wide that too many survive.
const MAX_SIFTED_WIDTH: usize = 1 << 13;

/// Rows or queries, of length 1 and rounded.
struct Packed {
    blocks: Array,
    lengths: Array,
}

/// A step that visits all numbers below `count`, and leaves no large gap at any time.
fn golden_stride(count: usize) -> usize {
    let is_coprime = |&stride: &usize| {
        let mut pair = [count, stride];
        while pair[1] > 0 {
            pair = [pair[1], pair[0] % pair[1]];
        }
        pair[0] == 1
    };
    ((count as f64 * 0.618_033_988_749_895) as usize..)
        .find(is_coprime)
        .unwrap_or(1)
}

impl Library {
    /// The ranking for each query, or `None` where it needs the plain search: if too many rows are nearly as
    /// good as its best, or if some numbers are extreme.
    pub(super) fn sift(
        &self,
        rows: &Rows,
        queries: &Data,
        search: Search,
    ) -> Result<Vec<Option<Vec<Scored>>>> {
        let Search { width, k, .. } = search;
        let query_count = queries.len() / width;
        let steps = width.div_ceil(STEP_LEN);
        let padded_rows = rows.count.next_multiple_of(TILE_ROWS);
        let padded_queries = query_count.next_multiple_of(UNIT_GROUP_SIZE);
        let block_words = |lines: usize| lines * steps * STEP_LEN / 2;
        let words = [
            rows.array.len(),
            block_words(padded_rows),
            padded_queries * SORTED_RUN,
        ];
        let pays = query_count >= MIN_SIFTED_QUERIES
            && rows.count >= MAX_SIFTING_GROWTH * k
            && k <= MAX_SIFTED_RESULTS
            && width <= MAX_SIFTED_WIDTH
            && queries.element() == tensor::Element::F32
            && self.can_run(&words.map(|words| words * size_of::<u32>()));
        let macros = score_macros(search.metric, width, rows.format);
        let Some(file) = pays.then(|| self.unit_file("sift.cl", &macros)).flatten() else {
            return Ok(vec![None; query_count]);
        };

        let queries = &self.transient(queries)?;
        let has_unsafe_row = &Array::from(vec![0_u32]);
        let candidates = &rows.candidates_or_any()?;
        let has_candidates = u32::from(rows.candidates.is_some());
        let stride = golden_stride(rows.count);
        let pack =
            |numbers: &Array, count: usize, padded: usize, is_query: bool| -> Result<Packed> {
                let blocks = uninitialized(U32, block_words(padded))?;
                let lengths = uninitialized(F32, padded)?;
                let stride = if is_query { 1 } else { stride };
                let is_query = u32::from(is_query);
                let arguments = arguments![
                    &blocks,
                    &lengths,
                    numbers,
                    candidates,
                    has_candidates,
                    count,
                    stride,
                    width,
                    steps,
                    is_query,
                    has_unsafe_row
                ];
                file.run_items("pack", padded * ITEMS_PER_LINE, arguments)?;
                Ok(Packed { blocks, lengths })
            };
        let packed_rows = pack(&rows.array, rows.count, padded_rows, false)?;
        let packed_queries = pack(
            &queries.cast(rows.array.element_type())?,
            query_count,
            padded_queries,
            true,
        )?;

        let found = &uninitialized(U32, 2 * k * padded_queries)?;
        let bars = &uninitialized(F32, padded_queries)?;
        let counts = &uninitialized(U32, padded_queries)?;
        let survivors = &uninitialized(U32, padded_queries * SORTED_RUN)?;
        let keep_best = |kept: usize, is_first: bool| {
            let arguments = arguments![
                found,
                bars,
                counts,
                survivors,
                &rows.array,
                candidates,
                has_candidates,
                rows.count,
                stride,
                width,
                queries,
                &packed_queries.lengths,
                k,
                kept,
                u32::from(is_first)
            ];
            file.run_groups("keep_best", padded_queries, arguments)
        };
        keep_best(0, true)?;

        let query_tiles = padded_queries / UNIT_GROUP_SIZE;
        let run_count = {
            // The groups should fill their last wave.
            let units = self.device.info().compute_units;
            let idle = |&count: &usize| {
                100 * ((count * query_tiles).next_multiple_of(units) - count * query_tiles)
                    / (count * query_tiles)
            };
            (1..=units).min_by_key(idle).unwrap_or(1)
        };
        let growth = (SORTED_RUN / 2 / k).min(MAX_SIFTING_GROWTH);
        let mut tiles = 0..k.div_ceil(TILE_ROWS);
        while !tiles.is_empty() {
            let run = tiles.len().div_ceil(run_count);
            let arguments = arguments![
                survivors,
                counts,
                &packed_queries.blocks,
                &packed_rows.blocks,
                &packed_queries.lengths,
                &packed_rows.lengths,
                bars,
                rows.count,
                width,
                steps,
                query_tiles,
                tiles.start,
                tiles.end,
                run
            ];
            file.run_groups("sift", query_tiles * tiles.len().div_ceil(run), arguments)?;
            keep_best(if tiles.start == 0 { 0 } else { k }, false)?;
            tiles = tiles.end..(growth * tiles.end).min(padded_rows / TILE_ROWS);
        }

        let results = read_results(found)?;
        let is_safe = has_unsafe_row.read::<u32>()?[0] == 0;
        let ranking =
            |list: &[Scored]| (is_safe && list[0].index != NO_INDEX).then(|| list.to_vec());
        Ok(results.chunks(k).take(query_count).map(ranking).collect())
    }
}
