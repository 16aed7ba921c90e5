//! Tries: a relation's rows, sorted by some order of its columns, with shared prefixes.
//!
//! A trie of two columns is a doubly compressed sparse row matrix (DCSR). Each level has sorted
//! values, and offsets that say where each value's children start in the next level. The first
//! level's values are the *keys*. A bitmap with running counts gives the rank of a key in one load.
//!
//! All of it lies in one vector of words, so that a device takes a trie as one buffer.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use tensor::Vector;

use crate::error::{Error, Result};
use crate::tuning::MAX_RANK_WORDS_PER_KEY;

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

/// The keys' bitmap, which a trie's words start with. Each 32 ids have two words: their bits, and
/// the number of keys before them.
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
    /// Empty if they lie only on a device.
    words: Vector<u32>,
    device_words: Option<Arc<dyn Any + Send + Sync>>,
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

/// Where the parts of a trie lie among its words: the rank table, and then each level.
#[derive(Debug)]
pub struct TrieLayout {
    /// One for each column.
    pub levels: Vec<Level>,
    /// The keys' bitmap.
    pub rank_table: RankTable,
    /// The words of the whole trie.
    pub word_count: usize,
}

impl TrieLayout {
    /// The layout of levels of these lengths, whose keys run from `first_key` to `last_key`.
    pub fn new(lens: &[u32], first_key: u32, last_key: u32) -> Self {
        let mut rank_table = RankTable {
            len: (last_key - first_key) / 32 + 1,
            first_id: first_key,
        };
        if 2 * rank_table.len as usize > (lens[0] as usize).saturating_mul(MAX_RANK_WORDS_PER_KEY) {
            rank_table = RankTable::default();
        }

        let mut levels = Vec::with_capacity(lens.len());
        let mut word_count = 2 * rank_table.len;
        for &len in lens {
            levels.push(Level {
                values: word_count,
                len,
                offsets: word_count + len,
            });
            word_count += len;
            if levels.len() < lens.len() {
                word_count += len + 1;
            }
        }
        Self {
            levels,
            rank_table,
            word_count: word_count as usize,
        }
    }
}

impl Trie {
    /// Refuses more rows than the words of one trie can be counted for.
    pub fn check_size(rows: usize, columns: usize) -> Result<()> {
        // A level has at most two words a row, and the rank table 2^28 in all.
        let limit = (u32::MAX - (1 << 29)) as usize / (2 * columns);
        if rows > limit {
            return Err(Error::TooManyRows { limit });
        }
        Ok(())
    }

    /// The trie that a back end has written.
    pub fn from_words(layout: TrieLayout, words: Vector<u32>) -> Self {
        Self {
            words,
            device_words: None,
            levels: layout.levels,
            rank_table: layout.rank_table,
        }
    }

    /// A trie that only a device can read. `words` is the device's own handle to them.
    pub fn on_device(layout: TrieLayout, words: Arc<dyn Any + Send + Sync>) -> Self {
        Self {
            device_words: Some(words),
            ..Self::from_words(layout, Vector::default())
        }
    }

    /// The handle that [`Self::on_device`] was given.
    pub fn device_words(&self) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.device_words.as_ref()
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
