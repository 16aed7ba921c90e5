//! One row of a bit matrix, as words or as a list of its bits, whichever is smaller.

use super::bits::bits_of;
use crate::simd::vectorized;
use crate::tuning::WORDS_PER_SORTED_BIT;

#[derive(Clone, Copy)]
pub(super) enum Row<'a> {
    /// The words before and after these are 0.
    Dense { first_word: usize, words: &'a [u32] },
    /// The positions of its bits, ascending.
    Sparse(&'a [u32]),
}

#[derive(Default)]
pub(super) struct OwnedRow {
    /// `None` if it is sparse.
    first_word: Option<u32>,
    /// The number of its bits.
    pub len: u32,
    items: Box<[u32]>,
}

impl Row<'_> {
    #[inline]
    pub fn contains(self, bit: u32) -> bool {
        match self {
            Self::Dense { first_word, words } => {
                let word = words.get((bit as usize / 32).wrapping_sub(first_word));
                word.is_some_and(|word| word >> (bit % 32) & 1 == 1)
            }
            Self::Sparse(bits) => bits.binary_search(&bit).is_ok(),
        }
    }

    /// Appends what `map` makes of the position of each bit.
    #[inline]
    pub fn append_to(self, list: &mut Vec<u32>, map: impl Fn(u32) -> u32) {
        match self {
            Self::Dense { first_word, words } => {
                for (place, &word) in (first_word as u32..).zip(words) {
                    list.extend(bits_of(word).map(|bit| map(32 * place + bit)));
                }
            }
            Self::Sparse(bits) => list.extend(bits.iter().copied().map(map)),
        }
    }

    /// The places of its first and its last word, unless it has none.
    fn ends(self) -> Option<[usize; 2]> {
        Some(match self {
            Self::Dense { first_word, words } => {
                [first_word, first_word + words.len().checked_sub(1)?]
            }
            Self::Sparse(bits) => [bits.first()?, bits.last()?].map(|&bit| bit as usize / 32),
        })
    }

    /// Sets its bits among words that begin at the place `start`.
    #[inline(always)]
    fn add_to(self, union: &mut [u32], start: usize) {
        match self {
            Self::Dense { first_word, words } => {
                for (word, own) in union[first_word - start..].iter_mut().zip(words) {
                    *word |= own;
                }
            }
            Self::Sparse(bits) => {
                for &bit in bits {
                    union[bit as usize / 32 - start] |= 1 << (bit % 32);
                }
            }
        }
    }
}

impl OwnedRow {
    #[inline]
    pub fn as_row(&self) -> Row<'_> {
        match self.first_word {
            Some(first_word) => Row::Dense {
                first_word: first_word as usize,
                words: &self.items,
            },
            None => Row::Sparse(&self.items),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.items)
    }

    fn sparse(bits: Vec<u32>) -> Self {
        Self {
            first_word: None,
            len: bits.len() as u32,
            items: bits.into(),
        }
    }

    /// The bits of some rows, and those of an ascending list.
    pub fn union<'a>(owned: impl Iterator<Item = &'a Self> + Clone, seeds: &'a [u32]) -> Self {
        let most = seeds.len() + owned.clone().map(|row| row.len as usize).sum::<usize>();
        let rows = owned.map(Self::as_row).chain([Row::Sparse(seeds)]);
        let ends = rows.clone().filter_map(Row::ends).flatten();
        let (Some(first_word), Some(last_word)) = (ends.clone().min(), ends.max()) else {
            return Self::default();
        };

        let width = last_word - first_word + 1;
        if most * WORDS_PER_SORTED_BIT < width {
            let mut bits = Vec::with_capacity(most);
            rows.for_each(|row| row.append_to(&mut bits, |bit| bit));
            // This sort merges the runs that ascend already.
            bits.sort();
            bits.dedup();
            return Self::sparse(bits);
        }

        let mut words = vec![0; width];
        let len = vectorized(
            #[inline(always)]
            || {
                for row in rows {
                    row.add_to(&mut words, first_word);
                }
                words.iter().map(|word| word.count_ones()).sum::<u32>()
            },
        );
        let dense = Self {
            first_word: Some(first_word as u32),
            len,
            items: words.into(),
        };
        if 2 * len as usize >= width {
            return dense;
        }
        let mut bits = Vec::with_capacity(len as usize);
        dense.as_row().append_to(&mut bits, |bit| bit);
        Self::sparse(bits)
    }
}
