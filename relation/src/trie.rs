//! Tries: a relation's rows, sorted by some order of its columns, with shared prefixes.
//!
//! A trie of two columns is a doubly compressed sparse row matrix (DCSR). Each level has sorted
//! values, and offsets that say where each value's children start in the next level. The first
//! level's values are the *keys*. A bitmap with running counts gives the rank of a key in one load.
//!
//! All of it lies in one vector of words, so that a device takes a trie as one buffer.

use std::ops::Range;

use rayon::prelude::*;
use tensor::Vector;

use crate::error::{Error, Result};
use crate::tuning::{MAX_RANK_WORDS_PER_KEY, MIN_COUNTING_SORT_ROWS};

/// Where one level lies among a trie's words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    /// The start of its values.
    pub values: u32,
    /// The number of its values.
    pub len: u32,
    /// The start of its `len + 1` offsets. The last level has none.
    pub offsets: u32,
}

/// The keys' bitmap, which a trie's words start with. Each 32 ids have two words: their bits, and the keys before them.
#[derive(Clone, Copy, Debug, Default)]
pub struct RankTable {
    /// The number of pairs. With none, keys are found by binary search.
    pub len: u32,
    /// The id of the first bit.
    pub first_id: u32,
}

/// An immutable index of a relation.
#[derive(Debug)]
pub struct Trie {
    words: Vector<u32>,
    levels: Vec<Level>,
    rank_table: RankTable,
}

/// A trie's words as a slice, for inner loops.
#[derive(Clone, Copy)]
pub(crate) struct TrieView<'a> {
    words: &'a [u32],
    levels: &'a [Level],
    rank_table: RankTable,
}

/// A level while it is built.
#[derive(Default)]
struct LevelParts {
    values: Vec<u32>,
    offsets: Vec<u32>,
}

impl Trie {
    /// Indexes rows, given as one column or more, in this order. Equal rows count once.
    pub(crate) fn build(columns: &[&[u32]]) -> Result<Self> {
        let rows = columns[0].len();
        // A level has at most two words a row, and the rank table 2^28 in all.
        let limit = (u32::MAX - (1 << 29)) as usize / (2 * columns.len());
        if rows > limit {
            return Err(Error::TooManyRows { limit });
        }
        let keys = distinct(columns[0]);
        let mut words = Vec::new();
        let rank_table = write_rank_table(&keys, &mut words);

        let parts = match columns {
            [_] => vec![LevelParts {
                values: keys,
                offsets: Vec::new(),
            }],
            [first, second] if rank_table.len > 0 && rows >= MIN_COUNTING_SORT_ROWS => {
                let ranks = TrieView {
                    words: &words,
                    levels: &[],
                    rank_table,
                };
                counting_sort(ranks, keys, first, second)
            }
            _ => comparison_sort(columns),
        };

        words.reserve_exact(
            parts
                .iter()
                .map(|part| part.values.len() + part.offsets.len())
                .sum(),
        );
        let mut levels = Vec::with_capacity(parts.len());
        for part in parts {
            levels.push(Level {
                values: words.len() as u32,
                len: part.values.len() as u32,
                offsets: (words.len() + part.values.len()) as u32,
            });
            words.extend(part.values);
            words.extend(part.offsets);
        }
        Ok(Self {
            words: words.into(),
            levels,
            rank_table,
        })
    }

    /// All of its memory.
    pub fn words(&self) -> &Vector<u32> {
        &self.words
    }

    /// One for each column.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// Where the keys' bitmap lies.
    pub fn rank_table(&self) -> RankTable {
        self.rank_table
    }

    /// The distinct ids of the first column, ascending.
    pub fn keys(&self) -> &[u32] {
        self.view().list(&[])
    }

    /// The distinct ids that follow `prefix` in some row, ascending.
    pub fn list(&self, prefix: &[u32]) -> &[u32] {
        self.view().list(prefix)
    }

    #[inline]
    pub(crate) fn view(&self) -> TrieView<'_> {
        TrieView {
            words: &self.words,
            levels: &self.levels,
            rank_table: self.rank_table,
        }
    }
}

impl<'a> TrieView<'a> {
    /// The position of `id` among the keys.
    #[inline(always)]
    pub fn rank(self, id: u32) -> Option<usize> {
        let table = self.rank_table;
        if table.len == 0 {
            return self.values(0, self.all_keys()).binary_search(&id).ok();
        }
        let bit = id.wrapping_sub(table.first_id);
        if bit / 32 >= table.len {
            return None;
        }
        let pair = 2 * (bit / 32) as usize;
        let bits = self.words[pair];
        let mask = 1 << (bit % 32);
        let rank = self.words[pair + 1] + (bits & (mask - 1)).count_ones();
        (bits & mask != 0).then_some(rank as usize)
    }

    #[inline(always)]
    pub fn all_keys(self) -> Range<usize> {
        0..self.levels[0].len as usize
    }

    /// The positions in the next level of the children of one value.
    #[inline(always)]
    pub fn children(self, level: usize, position: usize) -> Range<usize> {
        let offset = self.levels[level].offsets as usize + position;
        self.words[offset] as usize..self.words[offset + 1] as usize
    }

    #[inline(always)]
    pub fn values(self, level: usize, positions: Range<usize>) -> &'a [u32] {
        let start = self.levels[level].values as usize;
        &self.words[start + positions.start..start + positions.end]
    }

    /// The offsets of a level that is not the last.
    pub fn offsets(self, level: usize) -> &'a [u32] {
        let Level { len, offsets, .. } = self.levels[level];
        &self.words[offsets as usize..=(offsets + len) as usize]
    }

    /// The positions in the level `prefix.len()` of what follows `prefix`.
    #[inline(always)]
    pub fn descend(self, prefix: &[u32]) -> Range<usize> {
        let Some((&first, rest)) = prefix.split_first() else {
            return self.all_keys();
        };
        let Some(rank) = self.rank(first) else {
            return 0..0;
        };
        let mut positions = self.children(0, rank);
        for (level, id) in (1..).zip(rest) {
            let Ok(index) = self.values(level, positions.clone()).binary_search(id) else {
                return 0..0;
            };
            positions = self.children(level, positions.start + index);
        }
        positions
    }

    #[inline(always)]
    pub fn list(self, prefix: &[u32]) -> &'a [u32] {
        self.values(prefix.len(), self.descend(prefix))
    }
}

/// The distinct ids, ascending. Dense ids are marked in a bitmap, and sparse ones are sorted.
pub(crate) fn distinct(ids: &[u32]) -> Vec<u32> {
    let first = ids.iter().copied().min().unwrap_or(0);
    let last = ids.iter().copied().max().unwrap_or(0);
    let word_count = (last - first) as usize / 64 + 1;
    if word_count > 4 * ids.len() {
        let mut sorted = ids.to_vec();
        sorted.par_sort_unstable();
        sorted.dedup();
        return sorted;
    }

    let mut bitmap = vec![0_u64; word_count];
    for id in ids {
        let bit = id - first;
        bitmap[bit as usize / 64] |= 1 << (bit % 64);
    }
    let mut sorted = Vec::new();
    for (index, mut bits) in bitmap.into_iter().enumerate() {
        while bits != 0 {
            sorted.push(first + 64 * index as u32 + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
    sorted
}

/// Writes the table into `words`, which is empty, unless the keys are too sparse for one.
fn write_rank_table(keys: &[u32], words: &mut Vec<u32>) -> RankTable {
    let (Some(&first_id), Some(&last_id)) = (keys.first(), keys.last()) else {
        return RankTable::default();
    };
    let len = (last_id - first_id) / 32 + 1;
    if 2 * len as usize > keys.len().saturating_mul(MAX_RANK_WORDS_PER_KEY) {
        return RankTable::default();
    }

    words.resize(2 * len as usize, 0);
    for key in keys {
        let bit = key - first_id;
        words[2 * (bit as usize / 32)] |= 1 << (bit % 32);
    }
    let mut count = 0;
    for pair in words.chunks_exact_mut(2) {
        pair[1] = count;
        count += pair[0].count_ones();
    }
    RankTable { len, first_id }
}

/// Two levels, by a counting sort on the first column and then a sort of each key's list.
fn counting_sort(
    ranks: TrieView<'_>,
    keys: Vec<u32>,
    first: &[u32],
    second: &[u32],
) -> Vec<LevelParts> {
    let rank_of = |&id: &u32| ranks.rank(id).expect("each id is a key") as u32;
    let row_ranks: Vec<u32> = first
        .par_iter()
        .with_min_len(MIN_COUNTING_SORT_ROWS)
        .map(rank_of)
        .collect();

    // Each offset starts at its list's end, and has moved to its start once the list is filled.
    let mut offsets = vec![0_u32; keys.len() + 1];
    for &rank in &row_ranks {
        offsets[rank as usize] += 1;
    }
    for rank in 1..offsets.len() {
        offsets[rank] += offsets[rank - 1];
    }
    let mut values = vec![0; second.len()];
    for (&rank, &id) in row_ranks.iter().zip(second).rev() {
        let offset = &mut offsets[rank as usize];
        *offset -= 1;
        values[*offset as usize] = id;
    }

    if sort_lists(&offsets, &mut values) {
        remove_repeats(&mut offsets, &mut values);
    }
    vec![
        LevelParts {
            values: keys,
            offsets,
        },
        LevelParts {
            values,
            offsets: Vec::new(),
        },
    ]
}

/// Sorts each list, and says whether any has an id twice. `values` starts with the first list.
fn sort_lists(offsets: &[u32], values: &mut [u32]) -> bool {
    let base = offsets[0];
    if offsets.len() > 2 && values.len() > 8 * MIN_COUNTING_SORT_ROWS {
        let middle = offsets.len() / 2;
        let (early, late) = values.split_at_mut((offsets[middle] - base) as usize);
        let (in_early, in_late) = rayon::join(
            || sort_lists(&offsets[..=middle], early),
            || sort_lists(&offsets[middle..], late),
        );
        return in_early || in_late;
    }

    let mut has_repeats = false;
    for ends in offsets.windows(2) {
        let list = &mut values[(ends[0] - base) as usize..(ends[1] - base) as usize];
        list.sort_unstable();
        has_repeats |= list.windows(2).any(|pair| pair[0] == pair[1]);
    }
    has_repeats
}

fn remove_repeats(offsets: &mut [u32], values: &mut Vec<u32>) {
    let mut kept = 0;
    let mut start = 0;
    for offset in &mut offsets[1..] {
        let end = *offset as usize;
        for position in start..end {
            if position == start || values[position] != values[kept - 1] {
                values[kept] = values[position];
                kept += 1;
            }
        }
        start = end;
        *offset = kept as u32;
    }
    values.truncate(kept);
}

/// Any number of levels, by sorting the rows' numbers.
fn comparison_sort(columns: &[&[u32]]) -> Vec<LevelParts> {
    let ids_of = |row: u32| columns.iter().map(move |column| column[row as usize]);
    let mut rows: Vec<u32> = (0..columns[0].len() as u32).collect();
    rows.par_sort_unstable_by(|&left, &right| ids_of(left).cmp(ids_of(right)));

    let mut parts: Vec<LevelParts> = columns.iter().map(|_| LevelParts::default()).collect();
    let mut previous = None;
    for row in rows {
        let shared_levels = match previous {
            Some(previous) => ids_of(previous)
                .zip(ids_of(row))
                .take_while(|(a, b)| a == b)
                .count(),
            None => 0,
        };
        for level in shared_levels..columns.len() {
            if let Some(next) = parts.get(level + 1) {
                let start = next.values.len() as u32;
                parts[level].offsets.push(start);
            }
            parts[level].values.push(columns[level][row as usize]);
        }
        previous = Some(row);
    }
    for level in 1..parts.len() {
        let end = parts[level].values.len() as u32;
        parts[level - 1].offsets.push(end);
    }
    parts
}
