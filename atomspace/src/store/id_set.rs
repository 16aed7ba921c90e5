//! A set of atoms' ids as a bitmap with running counts, which gives the rank of an id in two loads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::tuning::NUMBERING_CHUNK;

pub(crate) struct IdSet {
    /// The id of the first bit.
    first: u32,
    words: Vec<u64>,
    /// The ids before each word, and then all of them.
    ranks: Vec<u32>,
}

impl IdSet {
    /// The different ids of a column, marked on all cores.
    pub fn of(ids: &[u32]) -> Self {
        let chunks = || ids.par_chunks(NUMBERING_CHUNK);
        let least = chunks().filter_map(|ids| ids.iter().copied().min()).min();
        let greatest = chunks().filter_map(|ids| ids.iter().copied().max()).max();
        let first = least.unwrap_or(0);
        let word_count = (greatest.unwrap_or(0) - first) as usize / 64 + 1;

        let words: Vec<AtomicU64> = (0..word_count).map(|_| AtomicU64::new(0)).collect();
        chunks().for_each(|chunk| {
            for id in chunk {
                let bit = id - first;
                let word = &words[bit as usize / 64];
                // Storing what is there already would take the cache line from every other core.
                if word.load(Relaxed) & 1 << (bit % 64) == 0 {
                    word.fetch_or(1 << (bit % 64), Relaxed);
                }
            }
        });

        let words: Vec<u64> = words.into_iter().map(AtomicU64::into_inner).collect();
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

    /// The ids that are in any of these sets, ascending.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Vec<u32> {
        let mut ids = Vec::new();
        for set in sets {
            for (index, mut word) in set.words.iter().copied().enumerate() {
                while word != 0 {
                    ids.push(set.first + 64 * index as u32 + word.trailing_zeros());
                    word &= word - 1;
                }
            }
        }
        // A stable sort merges the sets' runs.
        ids.sort();
        ids.dedup();
        ids
    }

    pub fn len(&self) -> usize {
        self.ranks[self.words.len()] as usize
    }

    #[inline]
    pub fn contains(&self, id: u32) -> bool {
        let bit = id.wrapping_sub(self.first);
        let word = self.words.get(bit as usize / 64);
        word.is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    /// How many of the set's ids are less than this one, if it is in the set.
    #[inline]
    pub fn rank(&self, id: u32) -> Option<usize> {
        let bit = id.wrapping_sub(self.first);
        let index = bit as usize / 64;
        let word = self.words.get(index)?;
        let mask = 1 << (bit % 64);
        let rank = self.ranks[index] + (word & (mask - 1)).count_ones();
        (word & mask != 0).then_some(rank as usize)
    }
}
