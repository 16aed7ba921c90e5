//! A set of atoms' ids as a bitmap with running counts, which gives the rank of an id in two loads.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::tuning::NUMBERING_CHUNK;

pub(super) struct IdSet {
    /// The id of the first bit.
    first: u32,
    words: Vec<u64>,
    /// The ids before each word, and then all of them.
    ranks: Vec<u32>,
}

impl IdSet {
    /// The different ids of a column, marked on all cores. All must lie within `range`.
    pub fn new(ids: &[u32], range: &RangeInclusive<u32>) -> Self {
        let first = *range.start();
        let word_count = (range.end() - first) as usize / 64 + 1;
        let words: Vec<AtomicU64> = (0..word_count).map(|_| AtomicU64::new(0)).collect();
        ids.par_chunks(NUMBERING_CHUNK).for_each(|chunk| {
            for id in chunk {
                let bit = id - first;
                let word = &words[bit as usize / 64];
                // Storing what is there already would take the cache line from every other core.
                if word.load(Relaxed) & 1 << (bit % 64) == 0 {
                    word.fetch_or(1 << (bit % 64), Relaxed);
                }
            }
        });
        Self::from_words(
            first,
            words.into_iter().map(AtomicU64::into_inner).collect(),
        )
    }

    fn from_words(first: u32, words: Vec<u64>) -> Self {
        let mut ranks = Vec::with_capacity(words.len() + 1);
        let mut count = 0;
        for word in &words {
            ranks.push(count);
            count += word.count_ones();
        }
        ranks.push(count);
        Self {
            first,
            words,
            ranks,
        }
    }

    /// Both sets must have been made with one range.
    pub fn union(&self, other: &Self) -> Self {
        let words = self.words.iter().zip(&other.words);
        Self::from_words(self.first, words.map(|(own, other)| own | other).collect())
    }

    pub fn len(&self) -> usize {
        self.ranks[self.words.len()] as usize
    }

    /// How many of the set's ids are less than this one, if it is in the set.
    #[inline]
    pub fn rank(&self, id: u32) -> Option<usize> {
        let bit = id - self.first;
        let index = bit as usize / 64;
        let word = self.words[index];
        let mask = 1 << (bit % 64);
        let rank = self.ranks[index] + (word & (mask - 1)).count_ones();
        (word & mask != 0).then_some(rank as usize)
    }

    /// The ids, ascending.
    pub fn to_vec(&self) -> Vec<u32> {
        let mut ids = Vec::with_capacity(self.len());
        for (index, mut word) in self.words.iter().copied().enumerate() {
            while word != 0 {
                ids.push(self.first + 64 * index as u32 + word.trailing_zeros());
                word &= word - 1;
            }
        }
        ids
    }
}

/// The least and the greatest id of some columns, unless they are empty.
pub(super) fn range_of(columns: [&[u32]; 2]) -> Option<RangeInclusive<u32>> {
    let chunks = || {
        columns
            .par_iter()
            .flat_map(|ids| ids.par_chunks(NUMBERING_CHUNK))
    };
    let least = chunks()
        .filter_map(|chunk| chunk.iter().copied().min())
        .min()?;
    let greatest = chunks()
        .filter_map(|chunk| chunk.iter().copied().max())
        .max()?;
    Some(least..=greatest)
}
