//! Relations as bit matrices.
//!
//! One column is *packed*: its numbers are the bits of a row. The other columns are the *keys*, which
//! together number the row. A *packed table* lists some words of a matrix. Its columns are the keys,
//! the word's place in its row, and the word.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::row::{OwnedRow, Row};
use crate::error::Result;

/// The layout of one relation's matrix.
#[derive(Clone, Debug)]
pub struct BitShape {
    /// The position of the packed column among the relation's.
    pub packed: usize,
    /// How many numbers each key has.
    pub key_lens: Vec<u32>,
    /// The words of a row.
    pub row_words: u32,
}

impl BitShape {
    pub(super) fn new(lens: impl Iterator<Item = usize>, packed: usize) -> Self {
        let mut key_lens: Vec<u32> = lens.map(|len| len.max(1) as u32).collect();
        let row_words = key_lens.remove(packed).div_ceil(u32::BITS);
        Self {
            packed,
            key_lens,
            row_words,
        }
    }

    /// It saturates.
    pub(super) fn row_count(&self) -> usize {
        let lens = self.key_lens.iter().map(|&len| len as usize);
        lens.fold(1, usize::saturating_mul)
    }

    /// The words of the whole matrix. It saturates.
    pub fn word_count(&self) -> usize {
        self.row_count().saturating_mul(self.row_words as usize)
    }

    /// The number of the row with these keys.
    #[inline]
    pub(super) fn row_of(&self, keys: impl Iterator<Item = u32>) -> u32 {
        let digits = keys.zip(&self.key_lens);
        digits.fold(0, |row, (key, len)| row * len + key)
    }

    #[inline]
    pub(super) fn keys_of(&self, mut row: u32) -> SmallVec<[u32; 4]> {
        let mut keys = SmallVec::from_elem(0, self.key_lens.len());
        for (key, len) in keys.iter_mut().zip(&self.key_lens).skip(1).rev() {
            *key = row % len;
            row /= len;
        }
        if let Some(first) = keys.first_mut() {
            *first = row;
        }
        keys
    }

    /// Puts the packed one of some columns last.
    pub(super) fn keys_first<T: Clone>(&self, columns: &[T]) -> Vec<T> {
        let mut columns = columns.to_vec();
        columns[self.packed..].rotate_left(1);
        columns
    }
}

/// The positions of a word's bits.
#[inline]
pub(super) fn bits_of(mut word: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros());
        word &= word.wrapping_sub(1);
        bit
    })
}

type Download = Box<dyn Fn() -> Result<Vec<u32>> + Send + Sync>;

/// The words of a matrix. Those on a device stay there until they are read, which a count never does.
pub struct Words {
    on_host: OnceLock<Vec<u32>>,
    download: Mutex<Option<Arc<Download>>>,
}

impl Words {
    pub(super) fn on_host(words: Vec<u32>) -> Self {
        Self {
            on_host: words.into(),
            download: Mutex::default(),
        }
    }

    /// Words that `download` fetches.
    pub fn on_device(download: impl Fn() -> Result<Vec<u32>> + Send + Sync + 'static) -> Self {
        Self {
            on_host: OnceLock::new(),
            download: Mutex::new(Some(Arc::new(Box::new(download)))),
        }
    }

    pub(super) fn get(&self) -> Result<&[u32]> {
        if let Some(words) = self.on_host.get() {
            return Ok(words);
        }
        // No lock is held meanwhile, since a download may use all cores.
        let download = self.download.lock().clone();
        if let Some(download) = download {
            let words = download()?;
            self.on_host.get_or_init(|| words);
            self.download.lock().take();
        }
        Ok(self
            .on_host
            .get()
            .expect("it is set before the download goes"))
    }
}

/// The rows of one matrix.
pub(super) enum BitRows {
    Whole(Words),
    /// Equal rows are stored once.
    Shared {
        rows: Arc<Vec<OwnedRow>>,
        index_of_row: Vec<u32>,
    },
}

impl BitRows {
    #[inline]
    pub fn row(&self, shape: &BitShape, row: usize) -> Result<Row<'_>> {
        Ok(match self {
            Self::Whole(words) => {
                let len = shape.row_words as usize;
                Row::Dense {
                    first_word: 0,
                    words: &words.get()?[row * len..][..len],
                }
            }
            Self::Shared { rows, index_of_row } => rows[index_of_row[row] as usize].as_row(),
        })
    }
}
