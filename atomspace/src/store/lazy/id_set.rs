//! A set of atoms' ids, as a bitmap over the range that they span.

use rayon::prelude::*;

pub(super) struct IdSet {
    /// The word of the first id, counted from id 0.
    first_word: usize,
    words: Vec<u64>,
}

impl IdSet {
    pub fn of(ids: &[u32]) -> Self {
        let word_of = |id: Option<&u32>| id.map_or(0, |&id| id as usize / 64);
        let first_word = word_of(ids.par_iter().min());
        let mut words = vec![0; word_of(ids.par_iter().max()) - first_word + 1];
        for &id in ids {
            words[id as usize / 64 - first_word] |= 1 << (id % 64);
        }
        Self { first_word, words }
    }

    #[inline]
    pub fn contains(&self, id: u32) -> bool {
        let index = (id as usize / 64).wrapping_sub(self.first_word);
        self.words
            .get(index)
            .is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let words = (self.first_word as u32..).zip(&self.words);
        words
            .filter(|(_, word)| **word != 0)
            .flat_map(|(index, word)| {
                let bits = (0..64).filter(move |bit| word >> bit & 1 == 1);
                bits.map(move |bit| 64 * index + bit)
            })
    }
}
